"""Paths in, a stream of pictures with their texts out."""

import os
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from searchannot.errors import SourceError
from searchannot.pictures import SUFFIXES
from searchannot.sources.fields import Columns
from searchannot.sources.folder import read_folder, read_picture_file
from searchannot.sources.item import Item
from searchannot.sources.manifest import read_manifest
from searchannot.sources.shard import is_shard, read_shard
from searchannot.sources.tables import TABLES

Reader = Callable[[Path, Columns], Iterator[Item]]

#: The first kind that recognises a path reads it. A picture's format is told from its bytes.
_KINDS: list[tuple[Callable[[Path], bool], Reader]] = [
    (Path.is_dir, read_folder),
    (lambda path: is_shard(path.name), read_shard),
    (lambda path: path.suffix.lower() in TABLES, read_manifest),
    (Path.is_file, read_picture_file),
]


@dataclass(frozen=True)
class Source:
    path: Path
    #: The first part of its items' ids.
    name: str
    reader: Reader
    columns: Columns

    @classmethod
    def at(cls, path: str | os.PathLike[str], columns: Columns) -> "Source":
        """A single picture is named after its folder, so that it has the id that the folder gives it."""
        whole = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)
        reader = next((reader for knows, reader in _KINDS if whole.exists() and knows(whole)), None)
        if reader is None:
            raise SourceError(f"There is no file or folder at {path}.")
        name = whole.parent.name if reader is read_picture_file else whole.name if whole.is_dir() else whole.stem
        return cls(whole, printable(name.removesuffix(".tar")) or "root", reader, columns)

    @property
    def root(self) -> Path:
        """What the name stands for."""
        return self.path.parent if self.reader is read_picture_file else self.path

    def named_apart_from(self, taken: Container[str]) -> "Source":
        names = (self.name if number == 1 else f"{self.name}-{number}" for number in count(1))
        return replace(self, name=next(name for name in names if name not in taken))

    def __iter__(self) -> Iterator[Item]:
        """The items, with their whole ids as keys."""
        item = None
        for item in self.reader(self.path, self.columns):
            yield replace(item, key=f"{self.name}/{printable(item.key)}")
        if item is None:
            raise SourceError(
                f"Found no pictures in {self.path}. Looked for {' '.join(sorted(SUFFIXES))} files, in folders "
                "and tar shards. To read a manifest, give the manifest's own path."
            )


def printable(name: str) -> str:
    """A file name as valid Unicode: bytes that were not UTF-8 become escapes."""
    return name.encode(errors="backslashreplace").decode()
