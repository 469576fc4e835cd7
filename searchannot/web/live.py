"""Follow a collection while other processes build it, remove from it and decide on its pictures."""

import threading
from contextlib import suppress
from pathlib import Path

from searchannot.api import Collection
from searchannot.collection import manifest
from searchannot.curation import log


class Live:
    def __init__(self, collection: Collection) -> None:
        self._collection, self._lock = collection, threading.Lock()
        self._seen: object = None

    def __call__(self) -> Collection:
        """The collection as it is now. While nothing changes, that costs two `stat`s."""
        with self._lock:
            stamps = [_stamp(self._collection.store.root / name) for name in (manifest.FILE, log.FILE)]
            if stamps != self._seen:
                self._collection, self._seen = self._collection.refreshed(), stamps
            return self._collection


def _stamp(path: Path) -> tuple[int, int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None
