"""What is known of a picture besides its vector, in checked pages, to be found by row, by id or by identity."""

import json
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple, Protocol, Self

import numpy as np
import orjson

from searchannot.files import relative
from searchannot.hashing import digest_of
from searchannot.indexing.arrays import Ints
from searchannot.indexing.pages import PAGE_BYTES, PageFile, write_pages
from searchannot.mining.tokens import Text
from searchannot.pictures.identity import IDENTITY_BYTES
from searchannot.sources.item import Item

_RECORDS, _STARTS, _KEYS, _FIRST_KEYS = "records.pages", "starts.pages", "keys.pages", "keys.npy"
# A key is the start of a digest, and is followed by its row. Both are big-endian, so that they sort as bytes.
_KEY_BYTES, _KEYED_ROW = 12, struct.Struct(">12sI")
_KEYS_SORTED_AT_ONCE = 1 << 23


class Entry(NamedTuple):
    """One input of a build. The copies of a picture are several entries of one record."""

    id: str
    #: Relative to the source that the id names.
    file: str
    member: str | None
    offset: int | None
    texts: tuple[Text, ...]
    url: str | None = None
    #: The identity of its file, in hexadecimal, if the collection knows its picture by another.
    alias: str | None = None
    #: How its file says to turn it, as EXIF's number, if that was recorded. Its identity leaves that out.
    orientation: int | None = None

    @classmethod
    def of(cls, item: Item, root: Path, orientation: int | None = None) -> Self:
        assert item.location
        file, member, offset = item.location.file, item.location.member, item.location.offset
        return cls(item.key, relative(file, root), member, offset, item.texts, item.url, None, orientation)

    @property
    def source(self) -> str:
        return self.id.partition("/")[0]

    @property
    def container(self) -> tuple[str, ...]:
        """The file that holds the picture and its name in there. They tell apart the shards that share a key."""
        return () if self.member is None else (self.file, self.member)

    def with_texts_of(self, other: "Entry") -> Self:
        return self._replace(texts=tuple(dict.fromkeys(other.texts + self.texts)), url=other.url or self.url)

    def packed(self) -> bytes:
        try:
            return orjson.dumps(self, default=tuple)
        except TypeError:  # A file's name need not be valid Unicode, and orjson takes nothing else.
            return json.dumps(self).encode()

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls.of_fields(_parsed(packed))

    @classmethod
    def of_fields(cls, fields: list[Any]) -> Self:
        name, file, member, offset, texts, *others = fields
        return cls(name, file, member, offset, tuple(map(Text._make, texts)), *others)


class Record(NamedTuple):
    """One picture of a segment."""

    identity: bytes
    #: By id. The picture goes by the first.
    entries: dict[str, Entry]

    @property
    def texts(self) -> tuple[Text, ...]:
        return tuple(text for entry in self.entries.values() for text in entry.texts)

    def is_turned(self, name: str, orientation: int) -> bool:
        """Return whether a file of this picture is turned otherwise than its id was or, if that is new, than any."""
        known = [self.entries[name]] if name in self.entries else self.entries.values()
        return all(entry.orientation not in (None, orientation) for entry in known)

    @staticmethod
    def pack(identity: bytes, packed_entries: Iterable[bytes]) -> bytes:
        return b"%b[%b]" % (identity, b",".join(packed_entries))

    @staticmethod
    def first_id(packed: bytes) -> str:
        """Return the id that a packed record goes by, more quickly than unpacking it would."""
        return str(_parsed(packed[IDENTITY_BYTES:])[0][0])

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls(packed[:IDENTITY_BYTES], {row[0]: Entry.of_fields(row) for row in _parsed(packed[IDENTITY_BYTES:])})


class Records(Protocol):
    """The records of one segment."""

    def packed(self, row: int) -> bytes: ...

    def row_of_id(self, name: str) -> int | None: ...

    def row_of_identity(self, identity: bytes) -> int | None: ...

    def maybe_copied(self, count: int) -> Ints:
        """Return some of the `count` rows, with all among them that have several entries."""


def id_digest(name: str) -> bytes:
    return digest_of(name.encode(errors="surrogatepass"))


def _parsed(text: bytes) -> Any:
    try:
        return orjson.loads(text)
    except ValueError:  # As in `Entry.packed`
        return json.loads(text)


def keys_of(record: Record, row: int) -> bytes:
    """Return the keys by which a row is found: its identity, and its entries' ids and aliases."""
    keys = [record.identity]
    for entry in record.entries.values():
        keys += (id_digest(entry.id), bytes.fromhex(entry.alias)) if entry.alias else (id_digest(entry.id),)
    return b"".join([_KEYED_ROW.pack(key, row) for key in keys])


@contextmanager
def write_records(folder: Path) -> Iterator[Callable[[Sequence[bytes], bytes], None]]:
    """Yield a function that stores the next rows' packed records, given with their `keys_of`."""
    with _stream(folder / _RECORDS) as records, _stream(folder / _STARTS) as starts, TemporaryFile(dir=folder) as keys:
        end = 0

        def add(packed: Sequence[bytes], keyed: bytes) -> None:
            nonlocal end
            ends = np.cumsum([end, *map(len, packed)], dtype="<u8")
            records(b"".join(packed))
            starts(ends[1:].tobytes())
            keys.write(keyed)
            end = int(ends[-1])

        starts(bytes(8))
        yield add
        _write_sorted(keys, folder)


def _write_sorted(keys: IO[bytes], folder: Path) -> None:
    """Write the keys in order. They are spread evenly, so a range of first bytes at a time bounds the memory."""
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
            for start in range(0, len(content), PAGE_BYTES):
                pending.extend(content[start : start + PAGE_BYTES])
                if len(pending) >= PAGE_BYTES:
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
        return self.row_of_identity(id_digest(name))

    def row_of_identity(self, identity: bytes) -> int | None:
        key = identity[:_KEY_BYTES]
        if len(key) < _KEY_BYTES or not (stop := PAGE_BYTES * int(self._first_keys.searchsorted(key, "right"))):
            return None
        page = self._keys.read(stop - PAGE_BYTES, stop)
        return None if (at := page.find(key)) < 0 else int(_KEYED_ROW.unpack_from(page, at)[1])

    def maybe_copied(self, count: int) -> Ints:
        keys, size = np.zeros(count, np.int64), len(self._first_keys) * PAGE_BYTES
        for start in range(0, size, step := 1 << 24):
            keys += np.bincount(
                np.frombuffer(self._keys.read(start, min(start + step, size)), ">u4")[3::4], None, count
            )
        return np.flatnonzero(keys > 2)  # A row has one key for its identity, and one for each id.
