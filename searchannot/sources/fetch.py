"""Read pictures again from where a source found them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from searchannot.errors import SourceError
from searchannot.results import Location
from searchannot.sources.item import Item, read_file
from searchannot.sources.shard import is_shard, shard_pictures
from searchannot.sources.tables.parquet import parquet_pictures
from searchannot.sources.tar import DAMAGE
from searchannot.sources.web.warc import is_warc, warc_pictures


def pictures_at(locations: Iterable[Location]) -> Iterator[tuple[Location, bytes]]:
    """In one pass over each file. Those that are no longer there are left out."""
    by_file: defaultdict[Path, set[Location]] = defaultdict(set)
    for location in locations:
        by_file[location.file].add(location)
    for path, unordered in by_file.items():
        wanted = sorted(unordered, key=lambda location: location.offset or 0)
        with suppress(SourceError, *DAMAGE):
            if wanted[0].member is None:
                yield wanted[0], read_file(path)
            elif is_shard(path.name):
                yield from shard_pictures(path, wanted)
            elif is_warc(path.name):
                yield from warc_pictures(path, wanted)
            elif path.suffix.lower() == ".parquet":
                yield from parquet_pictures(path, wanted)


def contents_at(locations: Iterable[Location]) -> Iterator[Item]:
    """The pictures and vectors that are still in these places, in any order."""
    pictures = []
    for place in locations:
        if place.file.suffix.lower() != ".npy":
            pictures.append(place)
            continue
        with suppress(OSError, ValueError, IndexError):
            vector = np.atleast_2d(np.lib.format.open_memmap(place.file, "r"))[place.offset or 0]
            yield Item("", place, vector=np.array(vector, np.float32))
    yield from (Item("", place, content) for place, content in pictures_at(pictures))
