"""Guess how many pictures some sources hold, without reading them, so that a job can tell the time left."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

import searchannot.sources.tar as tar
from searchannot.errors import SourceError
from searchannot.pictures import has_picture_suffix
from searchannot.sources.fields import Columns
from searchannot.sources.shard import is_shard
from searchannot.sources.tables import TABLES
from searchannot.sources.tables.parquet import holds_pictures
from searchannot.sources.vectors import matrices
from searchannot.sources.walk import walk
from searchannot.sources.web.pages import is_page
from searchannot.sources.web.warc import is_warc

_TARS_SAMPLED, _PICTURES_SAMPLED, _BYTES_SAMPLED = 4, 200, 1 << 20


class _UnknownError(Exception):
    """Only reading it all would tell."""


def estimate_items(paths: Iterable[str | os.PathLike[str]], columns: Columns) -> int | None:
    """None for compressed archives, pages and JSON, and for what cannot be read, which is reported in its turn."""
    tars: list[Path] = []
    with suppress(_UnknownError, SourceError, OSError, ValueError, *tar.DAMAGE):
        return round(sum(_count(Path(path), columns, tars) for path in paths) + _count_in_tars(tars)) or None
    return None


def _count(path: Path, columns: Columns, tars: list[Path]) -> float:
    if found := matrices(path):
        return sum(len(np.atleast_2d(np.lib.format.open_memmap(file, "r"))) for file in found)
    if not path.is_dir():
        return _count_in_file(path, tars)
    total = 0.0
    for listing in walk(path):
        for name in listing.files:
            if has_picture_suffix(name):
                total += 1
            elif is_shard(name) or is_warc(name) or _has_rows_of_pictures(listing.folder, name, columns):
                total += _count_in_file(listing.folder / name, tars)
    return total


def _has_rows_of_pictures(folder: Path, name: str, columns: Columns) -> bool:
    return name.lower().endswith(".parquet") and holds_pictures(folder / name, columns)


def _count_in_file(path: Path, tars: list[Path]) -> float:
    suffix = path.suffix.lower()
    if suffix == ".tar":
        tars.append(path)
        return 0
    if is_shard(path.name) or is_warc(path.name) or is_page(path.name) or suffix == ".json":
        raise _UnknownError
    if suffix == ".parquet":
        from searchannot.sources.tables.arrow import open_parquet

        with open_parquet(path) as table:
            return int(table.metadata.num_rows)
    if suffix in TABLES:
        with path.open("rb") as file:
            start = file.read(_BYTES_SAMPLED)
        return start.count(b"\n") * path.stat().st_size / max(len(start), 1)
    return 1


def _count_in_tars(paths: list[Path]) -> float:
    """From how closely the pictures lie at the start of a few."""
    pictures, span = 0, 1
    for path in paths[:: len(paths) // _TARS_SAMPLED + 1]:
        with tar.open_tar(path) as file:
            found, end = 0, path.stat().st_size
            for member in tar.members(file):
                if (is_picture := has_picture_suffix(member.name)) and found == _PICTURES_SAMPLED:
                    end = member.offset
                    break
                found += is_picture
        pictures, span = pictures + found, span + end
    return pictures / span * sum(path.stat().st_size for path in paths)
