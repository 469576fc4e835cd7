"""Follow a collection while other processes build it, remove from it and decide on its pictures."""

import copy
import gc
import threading
from contextlib import suppress
from pathlib import Path

from searchannot.api import Collection
from searchannot.hashing import hash_of
from searchannot.store import decision_log, manifest


class Live:
    def __init__(self, collection: Collection) -> None:
        self._collection, self._lock = collection, threading.Lock()
        self._seen: list[tuple[int, int, int] | None] = []

    def __call__(self) -> Collection:
        """Return the collection as it is now. While nothing changes, that costs two `stat`s."""
        with self._lock:
            stamps = [_stamp(self._collection.store.root / name) for name in (manifest.FILE, decision_log.FILE)]
            if stamps != self._seen:
                is_rebuilt = self._seen and stamps[0] != self._seen[0]
                self._collection, self._seen = self._collection.refreshed(), stamps
                if is_rebuilt:
                    gc.collect()  # An old state is few objects and much memory, so it would wait long for this.
            return self._collection


def edition_of(collection: Collection) -> str:
    """Return a hash that changes with each `build`, `remove` and `compact`, but not with decisions."""
    return hash_of(bytes(collection.store.manifest))


def undecided(collection: Collection) -> Collection:
    """Return the collection as it suggests keywords: with its confirmed pictures, but heeding no other decision."""
    other = copy.copy(collection)
    other.catalogue = collection.catalogue.without_decisions()
    return other


def _stamp(path: Path) -> tuple[int, int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None
