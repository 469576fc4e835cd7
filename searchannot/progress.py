"""How long jobs tell a caller where they are."""

from collections.abc import Callable

Advance = Callable[[int], None]
#: Called as each stage begins, with its name and its size if that is known. Returns its counter.
Progress = Callable[[str, int | None], Advance]


def silent(stage: str, total: int | None) -> Advance:
    return lambda steps: None
