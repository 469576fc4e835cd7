"""What every source yields: a picture, its texts and where it is."""

import os
import stat
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

from searchannot.addresses import Address
from searchannot.files import reason
from searchannot.hashing import digest_of
from searchannot.indexing.arrays import Floats
from searchannot.mining.tokens import Text
from searchannot.pictures import MOST_BYTES, Content
from searchannot.pictures.identity import identity_of
from searchannot.pictures.orientation import UPRIGHT, orientation_of
from searchannot.pictures.padding import Size
from searchannot.results import Location

#: For a sidecar, a manifest's row or a web page.
MOST_RECORD_BYTES = 1 << 24
MOST_TEXTS = 1000
#: What reading a damaged archive raises.
DAMAGE = (ValueError, OverflowError, OSError, EOFError, zlib.error)
NOT_UTF8 = 'not UTF-8. Save it again as UTF-8 (in a spreadsheet, as "CSV UTF-8")'


class Fingerprint(NamedTuple):
    """All that is needed of a picture's file until it is encoded."""

    identity: bytes
    digest: bytes
    size: int
    orientation: int

    @classmethod
    def of(cls, item: "Item") -> "Fingerprint":
        content = cast(bytes, item.content)
        return cls(identity_of(content), digest_of(content), len(content), orientation_of(content))


@dataclass(frozen=True)
class Item:
    #: Names the picture within its source.
    key: str
    location: Location | None
    #: The picture, unless `error` says why there is none or `vector` stands for it.
    content: Content = b""
    texts: tuple[Text, ...] = ()
    error: str | None = None
    #: The page that showed it or, failing that, its own address. Its host is the picture's site.
    url: str | None = None
    #: Its size before a crawler resized and padded it.
    original_size: Size | None = None
    #: A vector that was made elsewhere.
    vector: Floats | None = None
    #: Why some of its text could not be read.
    unread: str | None = None
    #: For a failure: it is a row, a page or a whole table, and so may have described any of the source's pictures.
    held_text: bool = False
    #: For a picture without text: the columns and files that were not read, each with what would read it.
    passed_over: tuple[str, ...] = ()
    #: In place of `content`, for a picture that a worker has read and left at its location.
    fingerprint: Fingerprint | None = None
    #: In place of a picture: reads the shard at `location`, whose keys go after this one. A Source unfolds these.
    shard: Callable[[], Iterator["Item"]] | None = None

    @property
    def digest(self) -> bytes | None:
        """A digest of the whole file, if the picture has one."""
        if self.fingerprint:
            return self.fingerprint.digest
        return digest_of(self.content) if isinstance(self.content, bytes) else None

    @property
    def orientation(self) -> int:
        if self.fingerprint:
            return self.fingerprint.orientation
        return orientation_of(self.content) if isinstance(self.content, bytes) else UPRIGHT

    def named(self, key: str) -> "Item":
        return self if key == self.key else self.changed(key=key)

    def changed(self, **changes: object) -> "Item":
        """Return what `dataclasses.replace` would, in a tenth of the time."""
        other = object.__new__(Item)
        vars(other).update(vars(self), **changes)
        return other


Unfold = Callable[[Iterator[Item]], Iterator[Item]]


def folded(read: Callable[..., Iterator[Item]], path: Path, *arguments: object, prefix: str = "") -> Item:
    """Return the item that stands for a shard until `read(path, *arguments)` is called, perhaps on another machine."""
    return Item(prefix, Location(path), shard=partial(read, path, *arguments))


def unfolded(items: Iterable[Item]) -> Iterator[Item]:
    """Yield the items, with each shard's own in place of the one that stands for it."""
    for item in items:
        if item.shard:
            yield from (inner.named(item.key + inner.key) for inner in item.shard()) if item.key else item.shard()
        else:
            yield item


class Description(NamedTuple):
    """What a row, a sidecar or a page says of a picture."""

    texts: tuple[Text, ...] = ()
    url: str | None = None
    original_size: Size | None = None
    from_page: bool = False
    unread: str | None = None
    passed_over: tuple[str, ...] = ()

    def item(
        self, key: str, location: Location, content: bytes = b"", error: str | None = None, vector: Floats | None = None
    ) -> Item:
        if error:
            return Item(key, location, error=error)
        texts, url, size, _, unread, passed_over = self
        return Item(key, location, content, texts, None, url, size, vector, unread, False, () if texts else passed_over)


class Mention(NamedTuple):
    """What a manifest's row or a page says of one picture file."""

    key: str
    #: The picture's normalised path or, if there is an error, that of the file that mentions it.
    file: str
    description: Description = Description()
    error: str | None = None
    #: As for an Item.
    held_text: bool = False


def merged(descriptions: Iterable[Description]) -> Description:
    """Join the descriptions of one picture. A text counts once, however often it is repeated."""
    texts: dict[Text, None] = {}
    url, size, from_page, unread = None, None, False, None
    passed_over: tuple[str, ...] = ()
    for description in descriptions:
        if len(texts) < MOST_TEXTS:
            texts |= dict.fromkeys(description.texts)
        url, size = url or description.url, size or description.original_size
        from_page |= description.from_page
        unread, passed_over = unread or description.unread, passed_over or description.passed_over
    return Description(tuple(texts)[:MOST_TEXTS], url, size, from_page, unread, passed_over)


def size_error(size: int, limit: int = MOST_BYTES) -> str | None:
    return f"{size:,} bytes is over the limit of {limit:,}" if size > limit else None


def read_file(path: str | Path, limit: int = MOST_BYTES) -> bytes:
    """Read a whole file, or raise ValueError with a reason that fits after a colon."""
    try:
        address = path if isinstance(path, Address) else None
        status = address.stat() if address else os.stat(path)
        # A pipe or a device would never end, so only regular files are read.
        if problem := size_error(status.st_size, limit) if stat.S_ISREG(status.st_mode) else "not a regular file":
            raise ValueError(problem)
        if address:
            return address.read_bytes()
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError as error:
        raise ValueError(reason(error)) from error


def file_item(key: str, path: Path, description: Description = Description()) -> Item:
    try:
        return description.item(key, Location(path), read_file(path))
    except ValueError as error:
        return Item(key, Location(path), error=str(error))
