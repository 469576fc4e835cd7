"""Change a collection: one writer at a time, and nothing visible until the manifest is swapped."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from searchannot.collection import manifest, vector_log
from searchannot.collection.manifest import Manifest
from searchannot.errors import CollectionError

SEGMENTS, MODELS = "segments", "models"
_LOCK = "writer.lock"


@contextmanager
def exclusive(root: Path) -> Iterator[None]:
    """Hold the collection's lock, and afterwards clear away the parts that its manifest does not name."""
    if root.exists() and not _is_ours(root):
        raise CollectionError(f"{root} exists and is not a collection. Choose a new or empty folder for -c.")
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
        _sweep(root)
        lock.release()


def _is_ours(root: Path) -> bool:
    if not root.is_dir():
        return False
    names = {path.name for path in root.iterdir() if not path.name.startswith(".")}
    return bool(names & {manifest.FILE, vector_log.FILE}) or names <= {_LOCK}


def _sweep(root: Path) -> None:
    if (root / manifest.FILE).exists():
        current = Manifest.read(root)
        named = {root / part.folder for part in (*current.segments, current.model)}
    elif (root / vector_log.FILE).exists():
        named = set()
    else:
        return
    for folder in (*root.glob(f"{SEGMENTS}/*"), *root.glob(f"{MODELS}/*")):
        if folder not in named:
            shutil.rmtree(folder, ignore_errors=True)  # Windows keeps files that a reader has open.
