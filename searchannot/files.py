"""Write a file so that it is whole or absent whenever the process dies, and name one so that it can move."""

import errno
import gc
import glob
import os
import posixpath
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import cast

from platformdirs import user_data_path, user_state_path

from searchannot.addresses import Address, is_address, path_of
from searchannot.hashing import hash_of

PathLike = str | os.PathLike[str]
# A scratch file's name must fit in 255 bytes, however long its file's is.
_NAME_START = 50
_WAITS = 0.01, 0.03, 0.1, 0.3, 1, 2


def paths_in(given: PathLike | Iterable[PathLike]) -> list[PathLike]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def user_folder() -> Path:
    """Return the folder of the decisions that are made without a collection."""
    return user_data_path("searchannot", appauthor=False)


def stand_in(path: Path) -> Path:
    """Return where a file is made: at its own path or, for one that is then uploaded, in the user's state folder."""
    if not isinstance(path, Address):
        return path
    folder = user_state_path("searchannot", appauthor=False, ensure_exists=True)
    return folder / f"{hash_of(str(path))[:12]}-{path.name[-_NAME_START:]}"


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
    with scratch_beside(stand_in(path)) as partial:
        yield partial
        flush_to_disk(partial)
        rename_over(partial, path)


def waits() -> Iterator[None]:
    """Yield, and sleep after it, for a few seconds in all. Only Windows makes a writer wait for a file's readers."""
    for seconds in _WAITS if os.name == "nt" else ():
        yield
        time.sleep(seconds)


def rename_over(source: Path, target: Path) -> None:
    """Rename a file in place of another. Windows refuses while a reader has that open, so wait a little for it."""
    if isinstance(target, Address):
        target.upload(source)
        source.unlink()
        return
    for _ in waits():
        with suppress(PermissionError):
            source.replace(target)
            return
    source.replace(target)


def delete_folder(folder: Path) -> bool:
    """Delete as much of a folder as the system allows, and return whether it is gone."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # Windows keeps a file while it is mapped, even by an object of ours that is garbage.
        gc.collect()
        shutil.rmtree(folder, ignore_errors=True)
    return not folder.exists()


@contextmanager
def scratch_folder(prefix: str, parent: Path | None = None) -> Iterator[Path]:
    """Yield a temporary folder for files that get mapped. No variable may still hold those at the end."""
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    try:
        yield folder
    finally:
        delete_folder(folder)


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
    """Return a file's path from `start`, or its whole path or address if there is none. `joined` undoes it."""
    if isinstance(path, Address):
        is_near = isinstance(start, Address) and start.origin == path.origin
        return _relative_address(str(path.inside), str(cast(Address, start).inside)) if is_near else str(path)
    if (inside := str(path).removeprefix(f"{start}{os.sep}")) != str(path):
        return inside.replace(os.sep, "/")
    return _relative_outside(str(path), str(start)) if path.anchor == start.anchor else path.as_posix()


def joined(start: Path, name: str) -> Path:
    """Return the file that `relative` gave this name to."""
    if "://" in name and is_address(name):  # With one slash, it is a path through a folder named "https:".
        return path_of(name)
    return start / name if isinstance(start, Address) else Path(os.path.normpath(start / name))


@lru_cache(maxsize=16)  # `relpath` is slow, and all the rows of a shard ask the same.
def _relative_outside(path: str, start: str) -> str:
    return os.path.relpath(path, start).replace(os.sep, "/")


_relative_address = lru_cache(maxsize=16)(posixpath.relpath)  # Windows' own would ignore letter case.


def reason(error: OSError) -> str:
    """Return why a file cannot be used, to follow a colon. A missing one reads the same on every system."""
    said = os.strerror(errno.ENOENT) if isinstance(error, FileNotFoundError) else error.strerror or str(error)
    return said[:1].lower() + said[1:].rstrip(".")


def printable(name: str) -> str:
    """Return a file name as valid Unicode: bytes that were not UTF-8 become escapes."""
    return name if name.isascii() else name.encode(errors="backslashreplace").decode()
