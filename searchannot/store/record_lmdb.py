"""Read the records of a segment of format 1, which are in an LMDB."""

import threading
from pathlib import Path
from typing import ClassVar
from weakref import WeakValueDictionary

from searchannot.errors import CollectionError
from searchannot.store.records import id_digest

FILE = "records.lmdb"


class RecordLmdb:
    """Use `open`: LMDB allows a process only one handle on a file. Check the file first: LMDB trusts it."""

    _handles: ClassVar[WeakValueDictionary[tuple[int, int], "RecordLmdb"]] = WeakValueDictionary()
    _opening = threading.Lock()

    def __init__(self, path: Path) -> None:
        import lmdb

        try:
            self._database = lmdb.open(str(path), subdir=False, readonly=True, lock=False, readahead=False)
        except lmdb.Error as error:
            raise CollectionError(f"Cannot open {path}: {error}. Restore it, or build again.") from error

    @classmethod
    def open(cls, folder: Path) -> "RecordLmdb":
        status = (folder / FILE).stat()
        with cls._opening:
            key = status.st_dev, status.st_ino
            return cls._handles.get(key) or cls._handles.setdefault(key, cls(folder / FILE))

    def packed(self, row: int) -> bytes:
        return self._get(b"r" + row.to_bytes(4, "big"))

    def row_of_id(self, name: str) -> int | None:
        return self._row(b"i" + id_digest(name))

    def row_of_digest(self, digest: bytes) -> int | None:
        return self._row(b"d" + digest)

    def _row(self, key: bytes) -> int | None:
        value = self._get(key)
        return int.from_bytes(value[1:], "big") if value else None

    def _get(self, key: bytes) -> bytes:
        with self._database.begin() as transaction:
            return bytes(transaction.get(key) or b"")
