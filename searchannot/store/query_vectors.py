"""The vectors of the photos that a user has annotated, so that a later run encodes only what is new."""

import logging
import os
import sqlite3
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from searchannot.encoders import Encoder
from searchannot.encoding import Encoded, encode_here
from searchannot.errors import PictureError
from searchannot.hashing import digest_of
from searchannot.indexing.arrays import Floats
from searchannot.pictures.orientation import presentation_of
from searchannot.sources.item import Item

_log = logging.getLogger(__name__)
#: Names another file for the vectors. If it is empty, none are saved.
VARIABLE = "SEARCHANNOT_VECTOR_CACHE"
#: Beyond this the oldest go. At 768 dimensions it is 1.6 GB.
MOST_VECTORS = 500_000
_SAVED_TOGETHER, _PATIENCE_SECONDS = 32, 10
# Each row is checked when it is read, so no write needs to wait for the disk.
_SET_UP = """
PRAGMA page_size = 16384; PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS query_vectors (key BLOB UNIQUE, vector BLOB, crc INTEGER);
"""
_SELECT = "SELECT vector, crc FROM query_vectors WHERE key = ?"
_EVICT = "DELETE FROM query_vectors WHERE rowid <= (SELECT max(rowid) FROM query_vectors) - ?"


def encode_new(items: Iterable[Item], encoder: Encoder, identify: Callable[[Item], bytes]) -> Iterator[Encoded]:
    """Do what `encode_items` does, but encode a picture that is a file of its own only the first time."""
    asked: deque[tuple[bytes, Floats | None]] = deque()

    def looked_up(item: Item) -> Encoded:
        identity = identify(item)
        key = _key(item, identity, encoder) if saved.is_on else b""
        asked.append((key, vector := saved.get(key) if key else None))
        return Encoded(item, identity, is_needed=vector is None)

    with closing(_Database()) as saved:
        for encoded in encode_here(map(looked_up, items), encoder):
            key, vector = asked.popleft()
            if key and encoded.vector is not None:
                saved.add(key, encoded.vector)
            yield encoded if vector is None else replace(encoded, vector=vector)


def _key(item: Item, identity: bytes, encoder: Encoder) -> bytes:
    """Name all that decides a vector. A crawl's pictures get no key, since they would only push an archive's out."""
    if item.location and item.location.member is None and isinstance(item.content, bytes) and item.content:
        with suppress(PictureError):
            picture = identity, presentation_of(item.content), item.original_size
            return digest_of(repr((picture, encoder.identity, getattr(encoder, "arithmetic", ""), _release())).encode())
    return b""


@cache
def _release() -> str:
    return version("searchannot")


class _Database:
    """An SQLite file, whose locks let processes share it. If it fails, the pictures are merely encoded."""

    def __init__(self) -> None:
        self._path = os.environ.get(VARIABLE, str(user_cache_path("searchannot") / "query-vectors.sqlite"))
        self.is_on, self._rows = bool(self._path), list[tuple[bytes, bytes, int]]()
        self._connection: sqlite3.Connection | None = None

    def get(self, key: bytes) -> Floats | None:
        with self._off_if_failing():
            for vector, crc in self._connected().execute(_SELECT, [key]).fetchall():
                if isinstance(vector, bytes) and crc == zlib.crc32(key + vector):
                    return np.frombuffer(vector, "<f4")
        return None

    def add(self, key: bytes, vector: Floats) -> None:
        self._rows.append((key, content := vector.astype("<f4").tobytes(), zlib.crc32(key + content)))
        if len(self._rows) >= _SAVED_TOGETHER:
            self._save()

    def close(self) -> None:
        self._save()
        if self._connection:
            self._connection.close()

    def _save(self) -> None:
        rows, self._rows = self._rows, []
        if rows and self.is_on:
            with self._off_if_failing(), self._connected() as database:
                database.executemany("REPLACE INTO query_vectors VALUES (?, ?, ?)", rows)
                database.execute(_EVICT, [MOST_VECTORS])

    def _connected(self) -> sqlite3.Connection:
        if not self._connection:
            Path(self._path).parent.mkdir(0o700, parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self._path, _PATIENCE_SECONDS, check_same_thread=False)
            self._connection.executescript(_SET_UP)
        return self._connection

    @contextmanager
    def _off_if_failing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self.is_on = False
            _warn_once(self._path, str(error))


@cache
def _warn_once(path: str, reason: str) -> None:
    _log.warning("Cannot use %s (%s), so photos are encoded again. Delete it, or set %s.", path, reason, VARIABLE)
