"""Read a folder tree: its pictures, and whatever the registry knows of its other files."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from searchannot.addresses import Address
from searchannot.errors import SourceError
from searchannot.pictures import SUFFIXES, has_picture_suffix
from searchannot.results import Location
from searchannot.sources import ours
from searchannot.sources.fields import Columns, option_for
from searchannot.sources.item import Item, folded, merged
from searchannot.sources.kind import Kind, files_of
from searchannot.sources.mentions import Mentions
from searchannot.sources.photos.pairs import Pairs
from searchannot.sources.registry import KINDS
from searchannot.sources.sidecars import Sidecars
from searchannot.sources.walk import Listing, walk
from searchannot.sources.web import web_item

_SURVEYED = [kind for kind in KINDS if kind.mentions or kind.read_together]
_PARTS = [kind for kind in KINDS if kind.read_part]
_HOLDING_PICTURES = [kind for kind in KINDS if kind.read_part or kind.read_together]
_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx", ".xls", ".ods", ".txt")
_MOST_TABLES_NAMED = 3
#: Names the tables that a folder does not read. It is called only for a picture without text.
_Advice = Callable[[], tuple[str, ...]]


def survey(root: Path, columns: Columns, mentions: Mentions) -> dict[Kind, list[Path]]:
    """Add what the tree's pages and manifests say to `mentions`, and return the files that are read together."""
    together = defaultdict(list)
    for listing in walk(root):
        for name, kind in files_of(_SURVEYED, listing, columns).items():
            if kind.mentions:
                mentions.extend(kind.mentions(listing.folder / name, columns, root))
            else:
                together[kind].append(listing.folder / name)
    return together


def _read_folder(root: Path, columns: Columns) -> Iterator[Item]:
    """Yield a folder's items. It takes two walks, since a page or a manifest may describe a picture anywhere."""
    with Mentions() as mentions:
        together = survey(root, columns, mentions)
        at_root: _Advice = tuple
        for listing in walk(root):
            for claim in (kind.claim for kind in KINDS if kind.claim):
                yield from (item.named(listing.prefix + item.key) for item in claim(listing, columns))
            sidecars = Sidecars(listing.folder, listing.files, columns)
            tables = cache(partial(_tables_passed_over, listing, sidecars, columns))
            at_root = at_root if listing.prefix else tables
            yield from _read_listing(listing, sidecars, columns, mentions, (tables, at_root))
        yield from mentions.items()
    for kind, paths in together.items():
        yield from kind.read_together(paths, columns) if kind.read_together else ()


def _read_listing(
    listing: Listing, sidecars: Sidecars, columns: Columns, mentions: Mentions, advice: Iterable[_Advice]
) -> Iterator[Item]:
    folder, prefix, parts = listing.folder, listing.prefix, files_of(_PARTS, listing, columns)
    inside = f"{folder}/" if isinstance(folder, Address) else os.path.join(folder, "")
    if listing.error:
        yield Item(prefix, Location(folder), error=listing.error)
    pairs = Pairs(folder, listing.files)
    for name in listing.files:
        if has_picture_suffix(name):
            first, *others = files = pairs.files_of(name)
            if name != first:
                continue
            said = [mention.description for file in files for mention in mentions.take(inside + file)]
            known = merged([*said, *map(sidecars.description, others)])
            item = sidecars.item(prefix + name, name, known)
            if not (item.texts or item.error or item.passed_over):
                item = replace(item, passed_over=next(filter(None, (tables() for tables in advice)), ()))
            yield web_item(item) if known.from_page else item
        elif name in parts and (read := parts[name].read_part):
            yield folded(read, folder / name, columns, prefix=prefix)


def _tables_passed_over(listing: Listing, sidecars: Sidecars, columns: Columns) -> tuple[str, ...]:
    """Return a phrase of advice for each table here that was not read.

    A table in a folder may be anything, so it is read only if it has a usual name or is given by its path.
    """
    owned = {sidecar for name in filter(has_picture_suffix, listing.files) for sidecar in sidecars.of(name)}
    phrases = []
    for name in [n for n in listing.files if n.lower().endswith(_TABLES) and n not in owned][:_MOST_TABLES_NAMED]:
        if not files_of(_SURVEYED + _PARTS, listing._replace(files=[name]), columns):
            phrases.append(f'the file "{listing.prefix}{name}" ({_advice_on(listing.folder / name)})')
    return tuple(phrases)


def _advice_on(table: Path) -> str:
    if table.suffix.lower() in (".xlsx", ".xls", ".ods"):
        return "save it as CSV, and give that file as the source"
    if table.suffix.lower() == ".txt":
        column = Path(table.stem).suffix[1:]
        return f"{option_for(column)} would read it" if column.isalpha() else "no picture has its name"
    with suppress(OSError, SourceError):
        if table.is_file() and ours.is_annotation_file(table):
            return f"it is {ours.ANNOTATIONS}"
    return "if it is a manifest, give its own path as the source"


def count_by_kind(files: Iterable[tuple[Path, Kind]], columns: Columns) -> float | None:
    """Add up what each kind estimates for its own files, or return None if any cannot tell."""
    by_kind = defaultdict(list)
    for path, kind in files:
        by_kind[kind].append(path)
    counts = [kind.count(paths, columns) for kind, paths in by_kind.items()]
    return None if None in counts else sum(filter(None, counts))


def _count_in_folders(roots: Sequence[Path], columns: Columns) -> float | None:
    pictures, files = 0, []
    for listing in (listing for root in roots for listing in walk(root)):
        pictures += sum(map(has_picture_suffix, listing.files)) - Pairs(listing.folder, listing.files).spare
        files += [(listing.folder / name, kind) for name, kind in files_of(_HOLDING_PICTURES, listing, columns).items()]
    return None if (inside := count_by_kind(files, columns)) is None else pictures + inside


def _read_picture(path: Path, columns: Columns) -> Iterator[Item]:
    yield Sidecars.beside(path, columns).item(path.name, path.name)


FOLDER = Kind(
    sought=f"{' '.join(sorted(SUFFIXES))} files, tar and Parquet shards, WARC files and saved pages "
    "(to read a manifest, give its own path)",
    read=_read_folder,
    read_part=_read_folder,
    count=_count_in_folders,
)
PICTURE = Kind(
    sought="a picture, whatever its extension",
    read=_read_picture,
    read_part=_read_picture,
    count=lambda paths, columns: len(paths),
)
