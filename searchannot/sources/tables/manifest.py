"""Read a manifest: a table whose rows give a picture's path, relative to the table, and its texts."""

import os
from collections.abc import Iterator
from pathlib import Path

from searchannot.errors import SourceError
from searchannot.sources.fields import Columns
from searchannot.sources.item import Item
from searchannot.sources.mentions import Mention, mentioned_items
from searchannot.sources.tables import TABLES
from searchannot.sources.tables.coco import coco_mentions, is_coco
from searchannot.sources.tables.paths import Paths
from searchannot.sources.tables.rows import NoImageColumnError


def read_manifest(path: Path, columns: Columns) -> Iterator[Item]:
    return mentioned_items(manifest_mentions(path, columns))


def manifest_mentions(path: Path, columns: Columns) -> Iterator[Mention]:
    if is_coco(path):
        yield from coco_mentions(path, columns)
        return
    paths, named, names = Paths(path.parent), False, None
    for row in TABLES[path.suffix.lower()](path, columns):
        if row.cells and not named:
            named = columns.is_header(names := [name for name, _ in row.cells])
        if not (name := columns.image_of(row.cells)):
            problem = row.error or f"no path in {' or '.join(columns.image_names)}"
            yield Mention(f"{path.name} row {row.number}", str(path), error=problem, held_text=bool(row.error))
        elif "://" in name:
            yield Mention(name, str(path), error="a URL, and nothing is fetched: download it with img2dataset")
        else:
            yield Mention(*paths.resolve(name), columns.describe(row.cells))
    if names and not named:  # JSON has no header, so only now is it known.
        raise NoImageColumnError(path, names, columns)


def folder_mentions(path: Path, columns: Columns, root: Path) -> Iterator[Mention]:
    """For a manifest that was found under `root`. The folder's pictures are read even if it is not."""
    try:
        for mention in manifest_mentions(path, columns):
            whole = f"{path.parent}{os.sep}{mention.key}" if mention.error else mention.file
            yield mention._replace(key=whole.removeprefix(f"{root}{os.sep}").replace(os.sep, "/").lstrip("/"))
    except (SourceError, OSError) as error:
        yield Mention(path.relative_to(root).as_posix(), str(path), error=str(error), held_text=True)
