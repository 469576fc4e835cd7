"""Read a Parquet file that holds the pictures themselves, as img2dataset and Hugging Face write it."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from searchannot.errors import SourceError
from searchannot.results import Location
from searchannot.sources.fields import Columns, first_present
from searchannot.sources.item import Item, file_item, size_error

_PICTURE_COLUMNS = ("image", "jpg", "png", "webp", "jpeg", "img", "image_bytes")
_KEY_COLUMNS = ("key", "__key__", "file_name", "image_id", "id")
OUTCOME_COLUMNS = ("key", "url", "status", "error_message")
_BATCH = 32


def holds_pictures(path: Path, columns: Columns) -> bool:
    """A file that cannot be opened might, and reading it will report why."""
    if path.suffix.lower() != ".parquet":
        return False
    from searchannot.sources.tables import arrow

    try:
        with arrow.open_parquet(path) as file:
            return _picture_column(arrow.binary_columns(file), columns.image) is not None
    except SourceError:
        return True


def read_parquet(path: Path, columns: Columns, prefix: str = "", *, alone: bool = False) -> Iterator[Item]:
    """Rows without a key are named after the file, unless it is `alone` and so gives the source its name."""
    from searchannot.sources.tables import arrow

    unnamed = "" if alone else f"{path.stem}/"
    try:
        with arrow.open_parquet(path) as file:
            names, classes = tuple(file.schema_arrow.names), arrow.class_names(file)
            column = _picture_column(arrow.binary_columns(file), columns.image) or ""
            key_column = first_present(_KEY_COLUMNS, names) or ""
            wanted = [n for n in names if columns.describes(n) or n in (column, key_column, *classes, *OUTCOME_COLUMNS)]
            for row, record in enumerate(arrow.records(file, wanted, _BATCH)):
                content, name = _picture(record[column])
                key = str(record[key_column] if record.get(key_column) is not None else f"{unnamed}{name or row}")
                labels = [("keywords", _label(known, record.pop(n, None))) for n, known in classes.items()]
                description = columns.describe([*record.items(), *labels])
                if name and not content:
                    yield file_item(prefix + key, path.parent / name, description)
                    continue
                error = size_error(len(content)) if content else failure(record) or f"no picture in {column}"
                yield description.item(prefix + key, Location(path, column, row), content, error)
    except SourceError as error:
        yield Item(prefix + path.name, Location(path), error=str(error))


def failure(record: dict[str, Any]) -> str | None:
    """Why img2dataset has no picture for a row."""
    status = record.get("status")
    if isinstance(status, str) and status.startswith("failed"):
        return f"img2dataset {status.replace('_', ' ')} {record.get('url')}: {record.get('error_message')}"
    return None


def parquet_pictures(path: Path, locations: Iterable[Location]) -> Iterator[tuple[Location, bytes]]:
    """Reads only the row groups that hold them."""
    from searchannot.sources.tables import arrow

    wanted, start = {location.offset or 0: location for location in locations}, 0
    with arrow.open_parquet(path) as file:
        for group in range(file.num_row_groups):
            stop = start + file.metadata.row_group(group).num_rows
            if rows := [row for row in wanted if start <= row < stop]:
                column = wanted[rows[0]].member or ""
                records = islice(arrow.records(file, [column], _BATCH, group), max(rows) + 1 - start)
                for row, record in enumerate(records, start):
                    if row in wanted:
                        yield wanted[row], _picture(record.get(column))[0]
            start = stop


def _picture_column(binary: list[str], asked: str | None) -> str | None:
    return first_present((asked,) if asked else _PICTURE_COLUMNS, tuple(binary))


def _picture(cell: object) -> tuple[bytes, str | None]:
    content, name = (cell.get("bytes"), cell.get("path")) if isinstance(cell, dict) else (cell, None)
    return content if isinstance(content, bytes) else b"", name if isinstance(name, str) else None


def _label(names: list[str], number: object) -> list[str]:
    return [str(names[number]).replace("_", " ")] if isinstance(number, int) and 0 <= number < len(names) else []
