"""Read img2dataset's shards, and account for every row that it was given.

Shard 00000 is a folder, a tar or a Parquet file. `00000.parquet` lists its rows, failed ones
included, and `00000_stats.json` is written last. Keys are the same in all three layouts.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from searchannot.errors import SourceError
from searchannot.pictures import has_picture_suffix
from searchannot.results import Location
from searchannot.sources.fields import Columns
from searchannot.sources.item import Item, folded
from searchannot.sources.shard import SHARD, read_shard
from searchannot.sources.sidecars import Sidecars
from searchannot.sources.tables.parquet import OUTCOME_COLUMNS, failure, holds_pictures, read_parquet
from searchannot.sources.walk import Listing, list_folder

_PART = re.compile(r"(\d{5,})(|\.tar|\.parquet|_stats\.json)")


def _take_shards(listing: Listing, columns: Columns) -> Iterator[Item]:
    """Read the folder's shards if it is a crawl, and remove their parts from the listing."""
    parts = {match[0]: match[1] for name in listing.folders + listing.files if (match := _PART.fullmatch(name))}
    shards = sorted(set(parts.values()))
    has_stats = any(f"{shard}_stats.json" in parts for shard in shards)
    if not (has_stats or any(f"{s}.parquet" in parts and (s in parts or f"{s}.tar" in parts) for s in shards)):
        return
    for names in (listing.files, listing.folders):
        names[:] = [name for name in names if name not in parts]
    for shard in shards:
        yield folded(partial(_read_crawl_shard, expect_stats=has_stats), listing.folder / shard, columns)


def _is_crawl_shard(path: Path, columns: Columns) -> bool:
    return bool(_PART.fullmatch(path.name)) and path.with_suffix(".parquet").is_file()


def _read_crawl_shard(path: Path, columns: Columns, *, expect_stats: bool = False) -> Iterator[Item]:
    """Yield a shard's items, and an error if it is unfinished.

    Published crawls often leave the statistics out, so they are missed only if other shards have them.
    """
    folder, tar, ledger = (path.with_suffix(suffix) for suffix in ("", ".tar", ".parquet"))
    stats, problem = folder.with_name(f"{folder.name}_stats.json"), None
    if tar.is_file() or folder.is_dir() or not holds_pictures(ledger, columns):
        items = read_shard(tar, columns) if tar.is_file() else _read_files(folder, columns)
        try:
            yield from _with_lost_rows(items, ledger)
        except SourceError:
            problem = f"{ledger.name} is missing or cut off, so its failed rows cannot be counted"
    else:
        yield from read_parquet(ledger, columns)
    if not stats.exists() and (expect_stats or problem):
        problem = f"the shard is unfinished, for it has no {stats.name}: run img2dataset again to resume"
    if problem:
        yield Item(f"shard {folder.name}", Location(ledger), error=problem)


def _read_files(folder: Path, columns: Columns) -> Iterator[Item]:
    names = list_folder(folder).files
    sidecars = Sidecars(folder, names, columns)
    for name in filter(has_picture_suffix, names):
        yield sidecars.item(name.rpartition(".")[0], name, photo=False)


def _with_lost_rows(items: Iterator[Item], ledger: Path) -> Iterator[Item]:
    """Yield the items, then the ledger's other rows. A cut-off shard is reported as the rows that it lost."""
    from searchannot.sources.tables.arrow import open_parquet, records

    seen, damage, explained = set(), None, False
    for item in items:
        if item.error and item.key.endswith(".tar"):
            damage = item
        else:
            seen.add(item.key)
            yield item
    try:
        with open_parquet(ledger) as file:
            for row in records(file, [name for name in OUTCOME_COLUMNS if name in file.schema_arrow.names]):
                if "status" in row and (key := str(row.get("key"))) not in seen:
                    explained |= not failure(row)
                    lost = f"{ledger.stem}: {damage.error}" if damage else f"missing from shard {ledger.stem}"
                    yield Item(key, Location(ledger), error=failure(row) or lost)
    except SourceError:
        yield from filter(None, [damage])
        raise
    if damage and not explained:
        yield damage


CRAWL_SHARD = replace(
    SHARD,
    endings=(".tar",),
    confirms=_is_crawl_shard,
    read=_read_crawl_shard,
    read_part=_read_crawl_shard,
    claim=_take_shards,
)
