"""What is known of a picture besides its vector, and how that is stored."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self

import orjson

from searchannot.files import relative
from searchannot.mining.tokens import Text
from searchannot.sources.item import Item

DIGEST_BYTES = 16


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

    @property
    def place(self) -> tuple[str, ...]:
        """Tells apart the pictures that have one key, as those in different shards may."""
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
        return cls._of_fields(_parsed(packed))

    @classmethod
    def _of_fields(cls, fields: list[Any]) -> Self:
        name, file, member, offset, texts, url = fields
        return cls(name, file, member, offset, tuple(map(Text._make, texts)), url)


class Record(NamedTuple):
    digest: bytes
    entries: tuple[Entry, ...]

    @staticmethod
    def pack(digest: bytes, packed_entries: Iterable[bytes]) -> bytes:
        return b"%b[%b]" % (digest, b",".join(packed_entries))

    @staticmethod
    def first_id(packed: bytes) -> str:
        """Quicker than unpacking it all."""
        return str(_parsed(packed[DIGEST_BYTES:])[0][0])

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls(packed[:DIGEST_BYTES], tuple(map(Entry._of_fields, _parsed(packed[DIGEST_BYTES:]))))


def id_digest(name: str) -> bytes:
    return hashlib.sha256(name.encode(errors="surrogatepass")).digest()[:DIGEST_BYTES]


def _parsed(text: bytes) -> Any:
    try:
        return orjson.loads(text)
    except ValueError:  # As in `Entry.packed`
        return json.loads(text)
