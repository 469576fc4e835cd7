"""Write a file so that it is whole or absent whenever the process dies, and name one so that it can move."""

import glob
import os
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from platformdirs import user_data_path

PathLike = str | os.PathLike[str]
# A scratch file's name must fit in 255 bytes, however long its file's is.
_NAME_START = 50
_WAITS = 0.01, 0.03, 0.1, 0.3, 1, 2


def paths_in(given: PathLike | Iterable[PathLike]) -> list[PathLike]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def user_folder() -> Path:
    """Return the folder of the decisions that are made without a collection."""
    return user_data_path("searchannot", appauthor=False)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield a temporary name, and delete its file afterwards. If the process dies, it is left as .NAME.*.partial."""
    partial = path.with_name(f".{path.name[:_NAME_START]}.{secrets.token_hex(4)}.partial")
    try:
        yield partial
    finally:
        partial.unlink(missing_ok=True)


def sweep_scratch(folder: Path, name: str) -> None:
    """Delete what dead processes left beside the file `name`. The caller must be its only writer."""
    for partial in folder.glob(f".{glob.escape(name[:_NAME_START])}.????????.partial"):
        partial.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`, and rename it to `path` if all goes well."""
    with scratch_beside(path) as partial:
        yield partial
        flush_to_disk(partial)
        rename_over(partial, path)


def rename_over(source: Path, target: Path) -> None:
    """Rename a file in place of another. Windows refuses while a reader has that open, so wait a little for it."""
    for seconds in _WAITS if os.name == "nt" else ():
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(seconds)
    source.replace(target)


def flush_to_disk(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def flush_names(folder: Path) -> None:
    """Make the names in a folder outlive a power cut, where the system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def relative(path: Path, start: Path) -> str:
    if (inside := str(path).removeprefix(f"{start}{os.sep}")) != str(path):
        return inside.replace(os.sep, "/")
    return _relative_outside(str(path), str(start)) if path.anchor == start.anchor else path.as_posix()


@lru_cache(maxsize=16)  # `relpath` is slow, and all the rows of a shard ask the same.
def _relative_outside(path: str, start: str) -> str:
    return os.path.relpath(path, start).replace(os.sep, "/")


def printable(name: str) -> str:
    """Return a file name as valid Unicode: bytes that were not UTF-8 become escapes."""
    return name if name.isascii() else name.encode(errors="backslashreplace").decode()
