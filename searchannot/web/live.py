"""Follow a collection while other processes build it, remove from it and decide on its pictures."""

import copy
import gc
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from searchannot.api import Collection
from searchannot.hashing import hash_of
from searchannot.store import decision_log, manifest
from searchannot.store.segments import Segments


class Live:
    def __init__(self, collection: Collection) -> None:
        self._collection, self._lock = collection, threading.Lock()
        self._seen: list[tuple[int, int, int] | None] = []
        self._superseded = weakref.WeakSet[Segments]()
        #: `let_go` gives each of these the new state, so that it drops what it has of an old one.
        self.followers: list[Callable[[Collection], object]] = []

    def __call__(self) -> Collection:
        """Return the collection as it is now. While nothing changes, that costs two `stat`s."""
        with self._lock:
            stamps = [_stamp(self._collection.store.root / name) for name in (manifest.FILE, decision_log.FILE)]
            if stamps != self._seen:
                old = self._collection.store.segments
                self._collection, self._seen = self._collection.refreshed(), stamps
                if old and old is not self._collection.store.segments:
                    self._superseded.add(old)
            return self._collection

    def let_go(self) -> None:
        """Free the old states that no request uses any more. On Windows, no writer can delete their files till then."""
        with self._lock:
            if not self._superseded:
                return
        for follow in self.followers:
            follow(self._collection)
        gc.collect()  # An old state is few objects and much memory, so it would wait long for this.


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
