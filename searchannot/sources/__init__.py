"""Paths in, a stream of pictures with their texts out."""

import os
import re
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import NamedTuple, TypeVar

from searchannot.errors import SourceError
from searchannot.files import printable
from searchannot.pictures import SUFFIXES
from searchannot.sources.counting import estimate_items as estimate_items
from searchannot.sources.fetch import contents_at as contents_at
from searchannot.sources.fetch import pictures_at as pictures_at
from searchannot.sources.fields import Columns
from searchannot.sources.folder import read_folder, read_picture_file
from searchannot.sources.img2dataset import is_crawl_shard, read_crawl_shard
from searchannot.sources.item import Item
from searchannot.sources.shard import is_shard, read_shard
from searchannot.sources.tables import TABLES
from searchannot.sources.tables.manifest import read_manifest
from searchannot.sources.tables.parquet import holds_pictures, read_parquet
from searchannot.sources.vectors import dimensions_of, matrices, read_vectors
from searchannot.sources.web.pages import is_page, read_page
from searchannot.sources.web.warc import is_warc, read_warcs

Reader = Callable[[Path, Columns], Iterator[Item]]
_Other = TypeVar("_Other")


class Kind(NamedTuple):
    recognises: Callable[[Path, Columns], bool]
    read: Reader
    #: Completes "Looked for …".
    sought: str


_FILES = f"{' '.join(sorted(SUFFIXES))} files"
_VECTORS = Kind(lambda path, _: bool(matrices(path)), read_vectors, "finite vectors, one for each row of their table")
_WARC = Kind(
    lambda path, _: is_warc(path.name),
    lambda path, columns: read_warcs([path], columns),
    "responses that are pictures, other than spacers (a crawl of pages alone has none)",
)
_PICTURE = Kind(lambda path, _: path.is_file(), read_picture_file, "a picture, whatever its extension")
_FOLDER = Kind(
    lambda path, _: path.is_dir(),
    read_folder,
    f"{_FILES}, tar and Parquet shards, WARC files and saved pages (to read a manifest, give its own path)",
)
_CRAWL_SHARD = Kind(lambda path, _: is_crawl_shard(path), read_crawl_shard, _FILES)
_SHARD = Kind(lambda path, _: is_shard(path.name), read_shard, _FILES)
_PARQUET = Kind(holds_pictures, partial(read_parquet, alone=True), "rows with a picture's bytes")
#: The first kind that recognises a path reads it.
_KINDS = (
    _VECTORS,
    _FOLDER,
    _CRAWL_SHARD,
    _SHARD,
    _WARC,
    Kind(lambda path, _: is_page(path.name), read_page, "the pictures that it shows, in its folder and below"),
    _PARQUET,
    Kind(lambda path, _: path.suffix.lower() in TABLES, read_manifest, "the files that its rows name, relative to it"),
    _PICTURE,
)


@dataclass(frozen=True)
class Source:
    path: Path
    #: The first part of its items' ids.
    name: str
    kind: Kind
    columns: Columns
    #: The paths that it was opened from.
    given: tuple[Path, ...]
    #: The folder whose name it has, if it is a part of one.
    within: Path | None = None

    @classmethod
    def at(cls, path: str | os.PathLike[str], columns: Columns) -> "Source":
        """A single picture is named after its folder, so that it has the id that the folder gives it."""
        whole = Path(os.path.abspath(path))  # A link keeps its own name.
        kind = next((k for k in _KINDS if (whole.is_file() or whole.is_dir()) and k.recognises(whole, columns)), None)
        if kind is None:
            raise SourceError(f"There is no file or folder at {path}.")
        return cls._of_kind(whole, kind, columns)

    @classmethod
    def of_picture(cls, path: str | os.PathLike[str]) -> "Source":
        return cls._of_kind(Path(os.path.abspath(path)), _PICTURE, Columns())

    @classmethod
    def _of_kind(cls, whole: Path, kind: Kind, columns: Columns) -> "Source":
        name = whole.parent.name if kind is _PICTURE else whole.name if whole.is_dir() else whole.stem
        return cls(whole, printable(re.sub(r"\.(tar|warc)$", "", name)) or "root", kind, columns, (whole,))

    @property
    def is_one_picture(self) -> bool:
        return self.kind is _PICTURE

    @property
    def is_folder(self) -> bool:
        return self.kind is _FOLDER

    @property
    def can_be_a_part(self) -> bool:
        """Whether a folder above it reads it in the same way."""
        return self.kind in (_PICTURE, _FOLDER, _CRAWL_SHARD, _SHARD, _PARQUET)

    def as_part_of(self, folder: Path, name: str) -> "Source":
        kind = _PARQUET._replace(read=read_parquet) if self.kind is _PARQUET else self.kind
        return replace(self, name=name, kind=kind, within=folder)

    @cached_property
    def root(self) -> Path:
        """What the name stands for."""
        return self.within or (self.path.parent if self.is_one_picture else self.path)

    @property
    def dimensions(self) -> int | None:
        """Those of its vectors, if it has vectors in place of pictures."""
        return dimensions_of(self.path) if self.kind is _VECTORS else None

    def named_apart_from(self, taken: Container[str]) -> "Source":
        names = (self.name if number == 1 else f"{self.name}-{number}" for number in count(1))
        return replace(self, name=next(name for name in names if name not in taken))

    def __iter__(self) -> Iterator[Item]:
        """The items, with their whole ids as keys. Ends in a SourceError if they have all failed."""
        usable, failure = False, None
        steps = (
            (self.path if self.is_folder else self.path.parent).relative_to(self.within).parts if self.within else ()
        )
        prefix = "/".join((self.name, *steps, ""))
        try:
            for item in self.kind.read(self.path, self.columns):
                item = item.named(printable(prefix + item.key))
                usable, failure = usable or not item.error, failure or (item if item.error else None)
                yield item
        except OSError as error:
            raise SourceError(f"Cannot read {self.path}: {error.strerror}.") from error
        if not usable and (error_of_all := self.failure(failure)):
            raise error_of_all

    def failure(self, first: Item | None) -> SourceError | None:
        """For a source that gave nothing. One bad file among those that a shell's * gave is only a skipped input."""
        return None if self.is_one_picture else self.unusable(first)

    def unusable(self, failure: Item | None) -> SourceError:
        example = f" The first failure was {failure.key}: {str(failure.error).rstrip('.')}." if failure else ""
        return SourceError(f"Found no usable picture in {self.path}. Looked for {self.kind.sought}.{example}")


def pooled(inputs: Iterable[Source | _Other]) -> list[Source | _Other]:
    """WARC files that are given together are one crawl, named after their folder, so that they pair up."""
    result = list(inputs)
    warcs = [source for source in result if isinstance(source, Source) and source.kind is _WARC]
    if len(paths := tuple(dict.fromkeys(source.path for source in warcs))) < 2:
        return result
    folder = Path(os.path.commonpath(paths))
    kind = _WARC._replace(read=lambda _, columns: read_warcs(paths, columns))
    crawl = Source(folder, printable(folder.name) or "root", kind, warcs[0].columns, paths)
    absorbed = set(map(id, warcs[1:]))
    return [crawl if given is warcs[0] else given for given in result if id(given) not in absorbed]
