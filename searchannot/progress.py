"""How long jobs tell a caller where they are."""

import logging
from collections.abc import Callable

_log = logging.getLogger(__name__)
_MOST_WARNINGS = 20
Advance = Callable[[int], None]
#: Called as each stage begins, with its name and its size if that is known. Returns its counter.
Progress = Callable[[str, int | None], Advance]


def silent(stage: str, total: int | None) -> Advance:
    return lambda steps: None


class SkipWarnings:
    """Names the first few inputs that are skipped, and then says where to find `the_rest`."""

    def __init__(self, the_rest: str) -> None:
        self._the_rest, self._count = the_rest, 0

    def warn(self, name: str, error: str | None) -> None:
        self._count += 1
        if self._count <= _MOST_WARNINGS:
            _log.warning("Skipped %s: %s", name, error)
        elif self._count == _MOST_WARNINGS + 1:
            _log.warning("More are skipped. %s", self._the_rest)
