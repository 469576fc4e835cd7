"""The vectors that builds have made and not yet put in a segment. They outlive a crash, and stay until used."""

import os
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Self

import lmdb

from searchannot.files import replacing
from searchannot.hashing import digest_of
from searchannot.pictures.identity import IDENTITY_BYTES
from searchannot.settings import Settings

FILE = "unfinished.lmdb"
_SETTINGS, _SKETCH = b"settings", b"sketch"
_SECONDS_BETWEEN_COMMITS = 2
_READ_ALL = """
import lmdb, os, sys
database = lmdb.open(os.fsencode(sys.argv[1]), subdir=False, lock=False, readonly=True)
for _ in database.begin().cursor(): pass
sys.exit(os.path.getsize(sys.argv[1]) < (database.info()["last_pgno"] + 1) * database.stat()["psize"])
"""


class SavedVectors:
    """An LMDB from an identity and an encoder to a float16 vector and its CRC. Only the collection's writer opens it.

    That is why it needs no lock of LMDB's own, which would be unsafe on a network file system.
    """

    def __init__(self, root: Path) -> None:
        self._path, self._pending, self._committed = root / FILE, dict[bytes, bytes](), time.monotonic()
        self._moved: list[bytes] = []
        if not self._path.exists():
            with replacing(self._path) as partial:
                _open(partial).close()
        self._database = _open(self._path)

    def __len__(self) -> int:
        """Return the number of vectors and sketches that have been committed."""
        with self._database.begin() as transaction:
            return transaction.stat()["entries"] - (transaction.get(_SETTINGS) is not None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        try:
            self.commit()
        finally:
            self._database.close()

    @property
    def settings(self) -> Settings | None:
        """The settings of the build that the vectors are from."""
        return Settings.model_validate_json(stored) if (stored := self._get(_SETTINGS)) else None

    def remember(self, settings: Settings) -> None:
        self._put(_SETTINGS, settings.model_dump_json().encode())
        self.commit()

    def get(self, identity: bytes, encoder: str) -> bytes | None:
        """Return a picture's saved vector, unless it has none or that is damaged."""
        return self._get(_key(identity, encoder))

    def add(self, identity: bytes, encoder: str, vector: bytes) -> None:
        self._put(_key(identity, encoder), vector)
        if time.monotonic() - self._committed > _SECONDS_BETWEEN_COMMITS:
            self.commit()

    def sketch(self, identity: bytes) -> bytes | None:
        return self._get(identity + _SKETCH)

    def add_sketch(self, identity: bytes, sketch: bytes) -> None:
        """Save a picture's sketch. Add its vector next, so that the vector is never committed without it."""
        self._put(identity + _SKETCH, sketch)

    def move(self, old: bytes, new: bytes, encoder: str) -> None:
        """File a vector, if there is one, under another identity."""
        if old != new and (vector := self.get(old, encoder)):
            self._moved.append(_key(old, encoder))
            self.add(new, encoder, vector)

    def commit(self) -> None:
        while self._pending:
            try:
                with self._database.begin(write=True) as transaction:
                    transaction.cursor().putmulti(self._pending.items())
                    for key in self._moved:
                        transaction.delete(key)
                self._pending, self._moved = {}, []
            except lmdb.MapFullError:  # Windows gives the file the map's whole size, so the map starts small.
                self._database.set_mapsize(2 * self._database.info()["map_size"])
        self._committed = time.monotonic()

    @classmethod
    def erase(cls, root: Path, is_unwanted: Callable[[bytes], bool]) -> int:
        """Leave no trace of the vectors of some identities. Return the number that stay."""
        if not (root / FILE).exists():
            return 0
        with cls(root) as saved:
            pictures = groupby(saved._keys(), lambda key: key[:IDENTITY_BYTES])
            wanted = [key for identity, keys in pictures if not is_unwanted(identity) for key in keys]
            has_unwanted = len(wanted) < len(saved)
        if not wanted:
            (root / FILE).unlink()
        elif has_unwanted:  # A deleted value would stay in the file's free pages.
            with replacing(root / FILE) as partial, cls(root) as saved, saved._database.begin() as old:
                size = saved._database.info()["map_size"]
                with _open(partial, size) as copy, copy.begin(write=True) as new:
                    new.cursor().putmulti((key, old.get(key, b"")) for key in (*wanted, _SETTINGS))
        return sum(not key.endswith(_SKETCH) for key in wanted)

    def _keys(self) -> Iterator[bytes]:
        with self._database.begin() as transaction:
            yield from (key for key in transaction.cursor().iternext(values=False) if key != _SETTINGS)

    def _put(self, key: bytes, value: bytes) -> None:
        self._pending[key] = _checked(key, value)

    def _get(self, key: bytes) -> bytes | None:
        with self._database.begin() as transaction:
            stored = self._pending.get(key) or transaction.get(key)
        return stored[:-4] if stored and stored == _checked(key, stored[:-4]) else None


def check_readable(root: Path) -> None:
    """Read the file in another process, since LMDB trusts its pages and a damaged one would kill this one."""
    if (root / FILE).exists() and subprocess.call(
        [sys.executable, "-c", _READ_ALL, root / FILE], stderr=subprocess.DEVNULL
    ):
        raise lmdb.CorruptedError("it cannot be read")


def _open(path: Path, size: int = 1 << 20) -> lmdb.Environment:
    return lmdb.open(os.fsencode(path), size, subdir=False, lock=False, readahead=False, mode=0o666)


def _key(identity: bytes, encoder: str) -> bytes:
    return identity + digest_of(encoder.encode())[:8]


def _checked(key: bytes, value: bytes) -> bytes:
    return value + zlib.crc32(key + value).to_bytes(4)
