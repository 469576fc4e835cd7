"""Change a collection: one writer at a time, and nothing visible until the manifest is swapped."""

import errno
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from searchannot.errors import CollectionError
from searchannot.files import sweep_scratch
from searchannot.store import manifest, skipped, staging, vector_log
from searchannot.store.manifest import Manifest
from searchannot.store.store import Store

SEGMENTS, MODELS = "segments", "models"
_LOCK = "writer.lock"
# NumPy gives no number when a write falls short.
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, None


@contextmanager
def exclusive(root: Path) -> Iterator[None]:
    """Hold the collection's lock. Before and after, clear away what its manifest does not name."""
    if root.exists() and not _is_ours(root):
        raise CollectionError(f"{root} exists and is not a collection. Choose a new or empty folder for -c.")
    with _explaining_failed_writes(root), _locked(root):
        _sweep(root)  # What a killed writer left may be what fills the disk.
        try:
            yield
        finally:
            _sweep(root)


@contextmanager
def changing(root: Path) -> Iterator[Store]:
    """`exclusive`, for a collection that must exist."""
    Manifest.read(root)
    with exclusive(root):
        yield Store.open(root)


@contextmanager
def _locked(root: Path) -> Iterator[None]:
    root.mkdir(parents=True, exist_ok=True)
    lock = FileLock(root / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise CollectionError(
            f"Another process is writing to {root}. Wait for it to end; reading still works."
        ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _explaining_failed_writes(root: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.DatabaseError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_ROOM:
            raise
        if isinstance(error, OSError | sqlite3.OperationalError):
            raise CollectionError(
                f"Cannot write to {root}: {getattr(error, 'strerror', None) or error}. The collection is unharmed. "
                "If the disk is full, make room and run the same command again."
            ) from error
        raise CollectionError(
            f"{root / vector_log.FILE} is damaged: {error}. Delete it and run the same command again."
        ) from error


def _is_ours(root: Path) -> bool:
    if not root.is_dir():
        return False
    names = {path.name for path in root.iterdir() if not path.name.startswith(".")}
    return manifest.FILE in names or names <= {_LOCK} or (vector_log.FILE in names and vector_log.is_ours(root))


def _sweep(root: Path) -> None:
    for name in (manifest.FILE, skipped.FILE, skipped.RETRIES, staging.SCRATCH):
        sweep_scratch(root, name)
    if (root / manifest.FILE).exists():
        current = Manifest.read(root)
        named = {root / part.folder for part in current.parts}
    elif (root / vector_log.FILE).exists():
        named = set()
    else:
        return
    for folder in (*root.glob(f"{SEGMENTS}/{manifest.PART_NAMES}"), *root.glob(f"{MODELS}/{manifest.PART_NAMES}")):
        if folder not in named:
            shutil.rmtree(folder, ignore_errors=True)  # Windows keeps files that a reader has open.
