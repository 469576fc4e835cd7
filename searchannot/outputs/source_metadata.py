"""Read what a source stores beside each picture, such as its author and licence, so that an export can pass it on."""

import json
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from searchannot.errors import SourceError
from searchannot.results import Location
from searchannot.sources import tar
from searchannot.sources.item import DAMAGE, MOST_RECORD_BYTES, read_file
from searchannot.sources.shard import SHARD

Metadata = dict[str, Any]


class SourceMetadata:
    """A picture's metadata is the JSON object of the same name, or the other columns of its Parquet row."""

    def __init__(self) -> None:
        self._json_members = lru_cache(1)(_json_members)  # One large tar may fill many of an export's shards.

    def at(self, file: Path, locations: Collection[Location]) -> dict[Location, Metadata]:
        """Return the metadata of those pictures of one file that have any."""
        with suppress(SourceError, *DAMAGE):  # If the file is damaged, reading its pictures says so.
            if file.name.lower().endswith(SHARD.endings):
                return self._in_tar(file, locations)
            if file.suffix.lower() == ".parquet":
                return _in_parquet(file, locations)
            if (whole := Location(file)) in locations:
                return {whole: _parsed(read_file(file.with_suffix(".json"), MOST_RECORD_BYTES))}
        return {}

    def _in_tar(self, path: Path, locations: Collection[Location]) -> dict[Location, Metadata]:
        members = self._json_members(path)
        # Where names repeat, as in shards that were joined, a picture's own is the nearest.
        nearest = [
            (min((abs(member.offset - (location.offset or 0)), member) for member in named)[1], location)
            for location in locations
            if (named := members.get((location.member or "").rpartition(".")[0]))
        ]
        with tar.open_tar(path) as file:
            in_order = sorted(nearest, key=lambda pair: pair[0].offset)
            return {location: _parsed(tar.read_at(file, own.offset, own.size)) for own, location in in_order}


def _json_members(path: Path) -> dict[str, list[tar.Member]]:
    by_stem = defaultdict(list)
    with suppress(*DAMAGE), tar.open_tar(path) as file:
        for member in tar.members(file):
            if member.name.lower().endswith(".json") and member.size <= MOST_RECORD_BYTES:
                by_stem[member.name.rpartition(".")[0]].append(member)
    return by_stem


def _in_parquet(path: Path, locations: Collection[Location]) -> dict[Location, Metadata]:
    from searchannot.sources.tables import arrow

    wanted = {location.offset or 0: location for location in locations}
    with arrow.open_parquet(path) as file:
        names = [name for name in file.schema_arrow.names if name not in arrow.binary_columns(file)]
        records = islice(arrow.records(file, names), max(wanted) + 1)
        return {wanted[row]: record for row, record in enumerate(records) if row in wanted}


def _parsed(content: bytes) -> Metadata:
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(content), dict):
            return parsed
    return {}
