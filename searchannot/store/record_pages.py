"""A segment's records in checked pages, to be found by row, by id or by digest."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from searchannot.indexing.pages import PAGE_BYTES, PageFile, write_pages
from searchannot.store.records import Record, id_digest

_RECORDS, _STARTS, _KEYS, _FIRST_KEYS = "records.pages", "starts.pages", "keys.pages", "keys.npy"
# A key is the start of a digest, and is followed by its row. Both are big-endian, so that they sort as bytes.
_KEY_BYTES, _KEYED_ROW = 12, struct.Struct(">12sI")
_KEYS_SORTED_AT_ONCE = 1 << 23


@contextmanager
def write_records(folder: Path) -> Iterator[Callable[[bytes], Record]]:
    """Yields a function that stores the next row's packed record, and returns it unpacked."""
    with _stream(folder / _RECORDS) as records, _stream(folder / _STARTS) as starts, TemporaryFile(dir=folder) as keys:
        row = end = 0

        def add(packed: bytes) -> Record:
            nonlocal row, end
            record, end = Record.unpack(packed), end + len(packed)
            records(packed)
            starts(end.to_bytes(8, "little"))
            keys.write(_KEYED_ROW.pack(record.digest, row))
            for entry in record.entries:
                keys.write(_KEYED_ROW.pack(id_digest(entry.id), row))
            row += 1
            return record

        starts(bytes(8))
        yield add
        _write_sorted(keys, folder)


def _write_sorted(keys: IO[bytes], folder: Path) -> None:
    """Keys are spread evenly, so a range of first bytes at a time bounds the memory."""
    passes = min(keys.tell() // _KEYED_ROW.size // _KEYS_SORTED_AT_ONCE + 1, 256)
    with _stream(folder / _KEYS) as write:
        for turn in range(passes):
            keys.seek(0)
            wanted = bytearray()
            while run := keys.read(1 << 24):
                first_bytes = np.frombuffer(run, np.uint8)[:: _KEYED_ROW.size].astype(int)
                wanted += np.frombuffer(run, "S16")[first_bytes * passes >> 8 == turn].tobytes()
            np.frombuffer(wanted, "S16").sort()
            write(wanted)
    with (folder / _KEYS).open("rb") as pages:
        firsts = [page[:_KEY_BYTES] for page in iter(lambda: pages.read(PAGE_BYTES), b"")]
    np.save(folder / _FIRST_KEYS, np.array(firsts, f"S{_KEY_BYTES}"))


@contextmanager
def _stream(path: Path) -> Iterator[Callable[[bytes | bytearray], None]]:
    """Write bytes that run on from one page to the next."""
    pending = bytearray()
    with write_pages(path) as pages:

        def write(content: bytes | bytearray) -> None:
            pending.extend(content)
            while len(pending) >= PAGE_BYTES:
                pages.write(bytes(pending[:PAGE_BYTES]))
                del pending[:PAGE_BYTES]

        yield write
        if pending:
            pages.write(bytes(pending))


class _Stream:
    def __init__(self, path: Path) -> None:
        self._file = PageFile(path)
        # A look-up must cost less than a call to NumPy does, so pages that are known to be sound bypass it.
        self._bytes, self._sound, self._reads = self._file.pages.reshape(-1).data, bytearray(len(self._file)), 0

    def read(self, start: int, stop: int) -> bytes:
        for page in range(start // PAGE_BYTES, (stop - 1) // PAGE_BYTES + 1):
            if not self._sound[page]:
                self._file.read(np.array([page]))
                self._sound[page] = True
        self._reads += 1
        if not self._reads % 100_000:
            self._file.release()
        return bytes(self._bytes[start:stop])


class RecordPages:
    def __init__(self, folder: Path) -> None:
        self._records, self._starts, self._keys = (_Stream(folder / name) for name in (_RECORDS, _STARTS, _KEYS))
        self._first_keys = np.load(folder / _FIRST_KEYS)

    def packed(self, row: int) -> bytes:
        return self._records.read(*struct.unpack("<QQ", self._starts.read(8 * row, 8 * row + 16)))

    def row_of_id(self, name: str) -> int | None:
        return self.row_of_digest(id_digest(name))

    def row_of_digest(self, digest: bytes) -> int | None:
        key = digest[:_KEY_BYTES]
        if len(key) < _KEY_BYTES or not (stop := PAGE_BYTES * int(self._first_keys.searchsorted(key, "right"))):
            return None
        page = self._keys.read(stop - PAGE_BYTES, stop)
        return None if (at := page.find(key)) < 0 else int(_KEYED_ROW.unpack_from(page, at)[1])
