"""A segment's full records, in an LMDB that is written once and then read without locks."""

import hashlib
import json
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self
from weakref import WeakValueDictionary

import lmdb

from mining.tokens import Text
from searchannot.errors import CollectionError
from searchannot.files import relative
from searchannot.sources.item import Item

FILE = "records.lmdb"


class Entry(NamedTuple):
    """One input. Exact copies of a picture are several entries of one record."""

    id: str
    #: Relative to the source that the id names.
    file: str
    member: str | None
    offset: int | None
    texts: tuple[Text, ...]
    url: str | None = None

    @classmethod
    def of(cls, item: Item, root: Path) -> Self:
        assert item.location
        file, member, offset = item.location.file, item.location.member, item.location.offset
        return cls(item.key, relative(file, root), member, offset, item.texts, item.url)

    def with_texts_of(self, other: "Entry") -> Self:
        return self._replace(texts=tuple(dict.fromkeys(other.texts + self.texts)), url=other.url or self.url)

    @classmethod
    def from_json(cls, fields: list[Any]) -> Self:
        name, file, member, offset, texts, url = fields
        return cls(name, file, member, offset, tuple(Text(*text) for text in texts), url)


class Record(NamedTuple):
    digest: bytes
    entries: tuple[Entry, ...]


def _row_key(row: int) -> bytes:
    return b"r" + row.to_bytes(4, "big")


def _id_key(name: str) -> bytes:
    return b"i" + hashlib.sha256(name.encode()).digest()[:16]  # An id can be longer than a key may be.


def write_records(records: Iterable[Record], folder: Path) -> None:
    """Store records by row, and the row of each id and each digest."""
    pending: list[tuple[bytes, bytes]] = []
    with lmdb.open(str(folder / FILE), subdir=False, lock=False, sync=False, mode=0o666) as database:

        def commit() -> None:
            while True:
                try:
                    with database.begin(write=True) as transaction:
                        transaction.cursor().putmulti(sorted(pending))
                    return pending.clear()
                except lmdb.MapFullError:
                    database.set_mapsize(2 * database.info()["map_size"])

        for row, record in enumerate(records):
            key = _row_key(row)
            pending.append((key, record.digest + json.dumps(record.entries, separators=(",", ":")).encode()))
            pending += [(b"d" + record.digest, key), *((_id_key(entry.id), key) for entry in record.entries)]
            if len(pending) >= 300_000:
                commit()
        commit()


class Records:
    """Use `open`: LMDB allows a process only one handle on a file."""

    _handles: ClassVar[WeakValueDictionary[tuple[int, int], "Records"]] = WeakValueDictionary()
    _opening = threading.Lock()

    def __init__(self, path: Path) -> None:
        try:
            self._database = lmdb.open(str(path), subdir=False, readonly=True, lock=False, readahead=False)
            # LMDB maps the file, so a page past a cut-off end would crash the process, not raise.
            if path.stat().st_size < (self._database.info()["last_pgno"] + 1) * self._database.stat()["psize"]:
                raise lmdb.CorruptedError("the file is cut off")
        except lmdb.Error as error:
            raise CollectionError(f"Cannot open {path}: {error}. Restore it, or build again.") from error

    @classmethod
    def open(cls, folder: Path) -> "Records":
        status = (folder / FILE).stat()
        with cls._opening:
            key = status.st_dev, status.st_ino
            return cls._handles.get(key) or cls._handles.setdefault(key, cls(folder / FILE))

    def __getitem__(self, row: int) -> Record:
        value = self._get(_row_key(row)) or b""
        return Record(value[:16], tuple(map(Entry.from_json, json.loads(value[16:]))))

    def row_of_id(self, name: str) -> int | None:
        return self._row(_id_key(name))

    def row_of_digest(self, digest: bytes) -> int | None:
        return self._row(b"d" + digest)

    def _row(self, key: bytes) -> int | None:
        value = self._get(key)
        return int.from_bytes(value[1:], "big") if value else None

    def _get(self, key: bytes) -> bytes | None:
        with self._database.begin() as transaction:
            value = transaction.get(key)
            return None if value is None else bytes(value)
