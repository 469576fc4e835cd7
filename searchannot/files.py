"""Write a file so that it is whole or absent whenever the process dies, and name one so that it can move."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`, and rename it to `path` if all goes well."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        yield partial
        flush_to_disk(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def flush_to_disk(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def relative(path: Path, start: Path) -> str:
    if (inside := str(path).removeprefix(f"{start}{os.sep}")) != str(path):  # `relpath` is slow.
        return inside.replace(os.sep, "/")
    if path.anchor != start.anchor:  # Another drive
        return path.as_posix()
    return os.path.relpath(path, start).replace(os.sep, "/")
