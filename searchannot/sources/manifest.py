"""Read a manifest: a table whose rows give a picture's path, relative to the table, and its texts."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

from searchannot.sources.fields import Columns
from searchannot.sources.item import Item, Location, file_item
from searchannot.sources.tables import TABLES


def read_manifest(path: Path, columns: Columns) -> Iterator[Item]:
    for row in TABLES[path.suffix.lower()](path, columns):
        column = columns.image_column(name for name, _ in row.cells)
        name = next((value for heading, value in row.cells if heading == column), None)
        if not isinstance(name, str) or not name.strip():
            problem = row.error or f"no path in {column or ' or '.join(columns.image_names)}"
            yield Item(f"row {row.number}", Location(path), error=problem)
        elif "://" in name:
            yield Item(name, Location(path), error="a URL, and nothing is fetched: download it with img2dataset")
        else:
            relative = posixpath.normpath(name.strip().replace("\\", "/"))
            yield file_item(relative.lstrip("/"), path.parent / relative, columns.texts(row.cells))
