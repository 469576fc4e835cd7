"""Save files that are slow to make between runs, and check them whenever they are used."""

import atexit
import logging
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from zlib import crc32

from platformdirs import user_cache_path

from searchannot.errors import OutputError
from searchannot.files import rename_over, scratch_folder
from searchannot.hashing import hash_of

_log = logging.getLogger(__name__)
#: Tells worker processes their parent's temporary folder.
_INHERITED = "_SEARCHANNOT_TEMPORARY"
_until_exit = ExitStack()
atexit.register(_until_exit.close)


def cached(recipe: object, suffix: str, make: Callable[[], bytes | memoryview]) -> Path:
    """Return the file that `make` made for `recipe`. It is made again if it is missing or damaged."""
    stem, usual = hash_of(recipe), _user_cache()
    if path := _intact(usual, stem, suffix):
        return path
    folder = writable(usual, "XDG_CACHE_HOME")
    with lock(stem):
        if path := _intact(folder, stem, suffix):
            return path
        content, partial = make(), folder / f"{stem}.partial"
        try:
            partial.write_bytes(content)
            rename_over(partial, path := folder / f"{stem}-{crc32(content):08x}{suffix}")
            return path
        finally:
            partial.unlink(missing_ok=True)


def writable(folder: Path, variable: str | None = None) -> Path:
    """Return `folder` or, if it cannot be written, a private one that lasts as long as this process.

    `variable` is the environment variable that moves `folder`. With it, the user is told what is being lost.
    """
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        return folder
    if variable:
        _warn_once(folder, variable)
    if not Path(inherited := os.environ.get(_INHERITED, "")).is_dir() or not inherited:
        os.environ[_INHERITED] = str(_until_exit.enter_context(scratch_folder("searchannot-")))
    return Path(os.environ[_INHERITED])


def require_writable() -> None:
    """Raise OutputError unless what is cached now will outlast this process."""
    if writable(folder := _user_cache()) != folder:
        raise OutputError(f"Cannot write to {folder}, so nothing would be kept. XDG_CACHE_HOME can name another.")


def share_with_workers() -> None:
    """Make the temporary folder, if one is needed, so that the processes that start later share its files and locks."""
    with suppress(OSError):
        writable(_user_cache())


@contextmanager
def lock(name: str) -> Iterator[None]:
    """Wait until none of the user's other threads and processes holds `name`, where a file can be locked."""
    from filelock import FileLock

    with ExitStack() as held:
        with suppress(OSError, NotImplementedError):
            held.enter_context(FileLock(writable(_user_cache()) / f"{name}.lock"))
        yield


def _user_cache() -> Path:
    return user_cache_path("searchannot")


def _intact(folder: Path, stem: str, suffix: str) -> Path | None:
    """Return a file whose contents have the checksum that is in its name."""
    with suppress(OSError):
        for path in folder.glob(f"{stem}-*{suffix}"):
            checksum = 0
            with path.open("rb") as file:
                while block := file.read(1 << 18):
                    checksum = crc32(block, checksum)
            if path.name == f"{stem}-{checksum:08x}{suffix}":
                return path
            _log.warning("%s is damaged, so it is made again.", path)
            path.unlink()
    return None


@cache
def _warn_once(folder: Path, variable: str) -> None:
    _log.warning("Cannot write to %s, so each run prepares the model again. %s can name another.", folder, variable)
