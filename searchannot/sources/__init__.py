"""Paths in, a stream of pictures with their texts out."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, count, groupby
from pathlib import Path
from stat import S_ISDIR
from typing import TypeVar

from searchannot.addresses import Address, expanded, is_address, named, path_of
from searchannot.errors import RemoteError, SettingsError, SourceError
from searchannot.files import PathLike, printable, reason
from searchannot.results import Location
from searchannot.sources import ours
from searchannot.sources.fields import Columns
from searchannot.sources.folder import FOLDER, PICTURE, count_by_kind
from searchannot.sources.item import DAMAGE, Item, Unfold, folded, read_file, unfolded
from searchannot.sources.kind import Kind, kind_of
from searchannot.sources.registry import KINDS, fetcher_of
from searchannot.sources.vectors import VECTORS, dimensions_of, matrices
from searchannot.sources.walk import list_folder

_log = logging.getLogger(__name__)
_Other = TypeVar("_Other")
_OPENED_AT_ONCE = 16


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
    #: Whether columns were named when it was opened, and whether they were named for other sources too.
    has_named_columns: bool = False
    shares_columns: bool = False
    #: What reads its shards.
    unfold: Unfold = field(default=unfolded, compare=False)

    @classmethod
    def at(cls, path: PathLike, columns: Columns) -> "Source":
        """Open a file or folder as the kind that recognises it."""
        if isinstance(whole := _whole(path), Address):
            return cls._at_address(whole, columns)
        if whole.is_file():
            return cls._of_kind(whole, kind_of(whole, columns, KINDS) or PICTURE, columns)
        if not whole.is_dir():
            raise SourceError(f"There is no file or folder at {path}.")
        if work := ours.work_in(whole, list_folder(whole).files):
            raise SourceError(f"{whole} is {work}, not a source. Give the folder of the pictures.")
        return cls._of_kind(whole, VECTORS if matrices(whole) else FOLDER, columns)

    @classmethod
    def all_at(cls, paths: Iterable[PathLike], columns: Columns) -> list["Source"]:
        """Open paths, addresses and ranges of addresses. Each address takes a few requests, so those overlap."""
        each = [path for given in paths for path in (expanded(given) if is_address(given) else [given])]
        if not any(isinstance(path, Address) for path in each):
            return [cls.at(path, columns) for path in each]
        if repeated := [p for p, uses in Counter(each).items() if uses > 1 and isinstance(p, Address)]:
            raise SourceError(f"{repeated[0]} is given twice. Addresses that differ only in their query are one file.")
        with ThreadPoolExecutor(_OPENED_AT_ONCE) as pool:
            return list(pool.map(partial(cls.at, columns=columns), each))

    @classmethod
    def _at_address(cls, address: Address, columns: Columns) -> "Source":
        try:
            is_folder = S_ISDIR(address.stat().st_mode)
        except FileNotFoundError:
            raise SourceError(f"There is no file or folder at {address}.") from None
        except OSError as error:
            raise SourceError(f"Cannot read {address}: {error.strerror}.") from None
        if is_folder:
            kind = VECTORS if (address / "img_emb").is_dir() else FOLDER
        elif not (kind := kind_of(address, columns, KINDS) or PICTURE).endings and not address.suffix:
            raise SourceError(f"{address} has no extension. Name its shards, as in {address}/{{00000..00127}}.tar.")
        if kind is VECTORS:
            raise SourceError(f"Vectors are read only from a disk. Download {address}, and give its path.")
        source = cls._of_kind(address, kind, columns)
        if kind.read_part and kind.endings:  # A shard has the ids that its folder gives it, in any range.
            return source.as_part_of(address.parent, printable(address.parent.name))
        return source

    @classmethod
    def of_picture(cls, path: PathLike) -> "Source":
        return cls._of_kind(_whole(path), PICTURE, Columns())

    @classmethod
    def _of_kind(cls, whole: Path, kind: Kind, columns: Columns) -> "Source":
        # A single picture is named after its folder, so that it has the id that the folder gives it.
        name = whole.parent.name if kind is PICTURE else whole.name if whole.is_dir() else whole.stem
        name = printable(re.sub(r"\.(tar|warc)$", "", name)) or "root"
        return cls(whole, name, kind, columns, (whole,), has_named_columns=bool(columns.text or columns.keywords))

    @property
    def is_one_picture(self) -> bool:
        return self.kind is PICTURE

    @property
    def is_folder(self) -> bool:
        return self.kind is FOLDER

    @property
    def can_be_a_part(self) -> bool:
        """Whether a folder above this source reads it in the same way."""
        return self.kind.read_part is not None

    def as_part_of(self, folder: Path, name: str) -> "Source":
        return replace(self, name=name, within=folder)

    @cached_property
    def root(self) -> Path:
        """The file or folder that the source's name stands for."""
        return self.within or (self.path.parent if self.is_one_picture else self.path)

    @property
    def dimensions(self) -> int | None:
        """The length of the source's vectors, if it has vectors in place of pictures."""
        return dimensions_of(self.path) if self.kind is VECTORS else None

    def named_apart_from(self, taken: Container[str]) -> "Source":
        names = (self.name if number == 1 else f"{self.name}-{number}" for number in count(1))
        return replace(self, name=next(name for name in names if name not in taken))

    def __iter__(self) -> Iterator[Item]:
        """Yield the items, with their whole ids as keys, and raise SourceError if they have all failed."""
        usable, failure = False, None
        folder = self.path if self.is_folder else self.path.parent
        prefix = "/".join((self.name, *(folder.relative_to(self.within).parts if self.within else ()), ""))
        try:
            for item in self._items():
                item = item.named(printable(prefix + item.key))
                usable, failure = usable or not item.error, failure or (item if item.error else None)
                yield item
        except OSError as error:
            raise SourceError(f"Cannot read {self.path}: {reason(error)}.") from error
        if not usable and (error_of_all := self.failure(failure)):
            raise error_of_all

    def _items(self) -> Iterator[Item]:
        """Return the source's items, once it is known to have the columns that were named.

        JSON has no header, so a source is read as far as its named columns before any item is given out.
        """
        is_whole = not self.within or isinstance(self.path, Address)
        if self.has_named_columns and is_whole and not self.is_one_picture:
            seen: dict[str, None] = {}
            for number, item in enumerate(items := unfolded(self._read(self.columns.varied(seen=seen)))):
                if not self.columns.missing_from(seen):
                    if number or self.unfold is not unfolded:
                        return self.unfold(self._read(self.columns))
                    return chain([item], items)
            if seen.keys() - {"txt"} or not self.shares_columns:
                self.columns.require(self.path, seen)
        return self.unfold(self._read(self.columns))

    def _read(self, columns: Columns) -> Iterator[Item]:
        if self.within and (read := self.kind.read_part):
            return (
                (folded(read, path, columns) for path in self.given) if self.kind.endings else read(self.path, columns)
            )
        together = self.kind.read_together
        return together(self.given, columns) if together else self.kind.read(self.path, columns)

    def failure(self, first: Item | None) -> SourceError | None:
        """Return the error of a source that gave nothing. One bad file that a shell's * gave is only skipped."""
        return None if self.is_one_picture else self.unusable(first)

    def unusable(self, failure: Item | None) -> SourceError:
        example = f" The first failure was {failure.key}: {str(failure.error).rstrip('.')}." if failure else ""
        return SourceError(f"Found no usable picture in {self.path}. Looked for {self.kind.sought}.{example}")


def pooled(inputs: Iterable[Source | _Other]) -> list[Source | _Other]:
    """Return the inputs of one command, with files that refer to one another, as WARC files do, as one source."""
    result: list[Source | _Other] = []
    for in_common, run in groupby(inputs, _range_of):
        shards = list(run)
        # A range is one source, so that a cluster reads its shards side by side.
        if in_common and isinstance(first := shards[0], Source):
            shards = [replace(first, given=tuple(p for s in shards if isinstance(s, Source) for p in s.given))]
        result += shards
    for kind in (kind for kind in KINDS if kind.read_together):
        by_origin = defaultdict(list)
        for source in (source for source in result if isinstance(source, Source) and source.kind is kind):
            by_origin[source.path.origin if isinstance(source.path, Address) else None].append(source)
        for parts in by_origin.values():
            if len(paths := tuple(dict.fromkeys(source.path for source in parts))) > 1:
                folder, absorbed = path_of(os.path.commonpath(paths)), set(map(id, parts[1:]))
                whole = replace(parts[0], path=folder, name=printable(folder.name) or "root", given=paths)
                result = [whole if given is parts[0] else given for given in result if id(given) not in absorbed]
    return [replace(s, shares_columns=True) if isinstance(s, Source) and len(result) > 1 else s for s in result]


def _range_of(given: object) -> tuple[Path, Kind] | None:
    """Return what the remote shards of one range have in common."""
    is_remote = isinstance(given, Source) and isinstance(given.within, Address)
    return (given.root, given.kind) if isinstance(given, Source) and is_remote else None


def _whole(path: PathLike) -> Path:
    return named(path) if is_address(path) else Path(os.path.abspath(path))  # A link keeps its own name.


def estimate_items(paths: Iterable[PathLike], columns: Columns) -> int | None:
    """Guess how many inputs some sources hold, or return None if only reading them all would tell."""
    if any(map(is_address, paths := list(paths))):
        return None
    with suppress(SourceError, *DAMAGE):  # Reading reports it in its turn.
        sources = (Source.at(path, columns) for path in paths)
        return round(count_by_kind(((source.path, source.kind) for source in sources), columns) or 0) or None
    return None


def contents_at(locations: Iterable[Location], *, is_patient: bool = False) -> Iterator[Item]:
    """Read again the pictures and vectors that are still at these locations, in one pass over each file.

    A remote file that fails is passed over with a warning. If `is_patient`, it is waited for, and then is an error.
    """
    by_file: defaultdict[Path, set[Location]] = defaultdict(set)
    for location in locations:
        by_file[location.file].add(location)
    unreachable = set[str]()
    for path, wanted in by_file.items():
        if isinstance(path, Address) and (path := replace(path, is_patient=is_patient)).origin in unreachable:
            continue
        try:
            if (kind := fetcher_of(path)) and kind.fetch:
                yield from kind.fetch(path, sorted(wanted, key=lambda location: location.offset or 0))
            elif (whole := Location(path)) in wanted:
                yield Item("", whole, read_file(path))
        except (SourceError, RemoteError, SettingsError, *DAMAGE) as error:
            if isinstance(path, Address):
                if is_patient:
                    raise RemoteError(f"Cannot read {path} again: {error}") from None
                unreachable.update([path.origin] if isinstance(error, RemoteError | SettingsError) else [])
                _log.warning("Cannot fetch a picture from %s: %s", path, error)


def pictures_at(locations: Iterable[Location]) -> Iterator[tuple[Location, bytes]]:
    """Read again the pictures that are still at these locations, in any order."""
    for item in contents_at(locations):
        if item.location and item.vector is None and isinstance(item.content, bytes):
            yield item.location, item.content
