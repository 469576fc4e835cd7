"""Read a folder tree and all that it holds: pictures, shards, crawls, saved pages and their manifests."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from searchannot.pictures import has_picture_suffix
from searchannot.results import Location
from searchannot.sources.fields import Columns
from searchannot.sources.img2dataset import take_shards
from searchannot.sources.item import Description, Item, merged
from searchannot.sources.mentions import Mentions
from searchannot.sources.shard import is_shard, read_shard
from searchannot.sources.sidecars import Sidecars
from searchannot.sources.tables.manifest import folder_mentions
from searchannot.sources.tables.parquet import holds_pictures, read_parquet
from searchannot.sources.walk import Listing, walk
from searchannot.sources.web import web_item
from searchannot.sources.web.pages import is_page, page_mentions
from searchannot.sources.web.warc import is_warc, read_warcs

#: Hugging Face's and COCO's. Any other table in a folder may be anything, so it must be asked for by name.
_MANIFEST = re.compile(r"metadata\.(csv|jsonl|parquet)|captions_\w+\.json", re.IGNORECASE)


def read_folder(root: Path, columns: Columns) -> Iterator[Item]:
    """Two walks, since a page or a manifest may describe a picture anywhere in the tree."""
    with Mentions() as mentions:
        warcs = survey(root, columns, mentions)
        for listing in walk(root):
            yield from take_shards(listing, columns)
            yield from _read_listing(listing, columns, mentions)
        yield from mentions.items()
    if warcs:
        yield from read_warcs(warcs, columns)


def survey(root: Path, columns: Columns, mentions: Mentions) -> list[Path]:
    """Add what the tree's pages and manifests say to `mentions`. Returns its WARC files."""
    warcs = []
    for listing in walk(root):
        for name in listing.files:
            if is_warc(name):
                warcs.append(listing.folder / name)
            elif is_page(name):
                mentions.extend(page_mentions(listing.folder / name, root))
            elif _MANIFEST.fullmatch(name) and not holds_pictures(listing.folder / name, columns):
                mentions.extend(folder_mentions(listing.folder / name, columns, root))
    return warcs


def read_picture_file(path: Path, columns: Columns) -> Iterator[Item]:
    yield Sidecars.beside(path, columns).item(path.name, path.name)


def _read_listing(listing: Listing, columns: Columns, mentions: Mentions) -> Iterator[Item]:
    folder, prefix = listing.folder, listing.prefix
    if listing.error:
        yield Item(prefix, Location(folder), error=listing.error)
    sidecars = Sidecars(folder, listing.files, columns)
    for name in listing.files:
        if has_picture_suffix(name):
            said = [mention.description for mention in mentions.take(os.path.join(folder, name))]
            known = merged(said) if said else Description()
            item = sidecars.item(prefix + name, name, known)
            yield web_item(item) if known.from_page else item
        elif is_shard(name):
            yield from read_shard(folder / name, columns, prefix)
        elif name.lower().endswith(".parquet") and holds_pictures(folder / name, columns):
            yield from read_parquet(folder / name, columns, prefix)
