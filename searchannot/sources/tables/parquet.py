"""Read a Parquet file that holds the pictures themselves, as img2dataset and Hugging Face write it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from searchannot.errors import SourceError
from searchannot.results import Location
from searchannot.sources.fields import Columns, first_present
from searchannot.sources.item import Item, file_item, size_error
from searchannot.sources.kind import Kind

_PICTURE_COLUMNS = ("image", "jpg", "png", "webp", "jpeg", "img", "image_bytes")
_KEY_COLUMNS = ("key", "__key__", "file_name", "image_id", "id")
OUTCOME_COLUMNS = ("key", "url", "status", "error_message")
_BATCH, _SMALL_GROUP = 32, 256


def holds_pictures(path: Path, columns: Columns) -> bool:
    """Tell whether a Parquet file has pictures in it. One that cannot be opened might, and reading it says why."""
    if path.suffix.lower() != ".parquet":
        return False
    from searchannot.sources.tables import arrow

    try:
        with arrow.open_parquet(path) as file:
            return _picture_column(arrow.binary_columns(file), columns.image) is not None
    except SourceError:
        return True


def read_parquet(path: Path, columns: Columns, *, alone: bool = False) -> Iterator[Item]:
    """Yield a Parquet file's items.

    Rows without a key are named after the file, unless it is `alone` and so gives the source its name.
    """
    from searchannot.sources.tables import arrow

    unnamed = "" if alone else f"{path.stem}/"
    try:
        with arrow.open_parquet(path) as file:
            names = tuple(file.schema_arrow.names)
            column = _picture_column(arrow.binary_columns(file), columns.image) or ""
            key_column = first_present(_KEY_COLUMNS, names) or ""
            records = arrow.described_records(file, columns, (column, key_column, *OUTCOME_COLUMNS), _BATCH)
            for row, record in enumerate(records):
                content, name = _picture(record[column])
                key = str(record[key_column] if record.get(key_column) is not None else f"{unnamed}{name or row}")
                description = columns.describe([cell for cell in record.items() if cell[0] != column])
                if name and not content:
                    yield file_item(key, path.parent / name, description)
                    continue
                error = size_error(len(content)) if content else failure(record) or f"no picture in {column}"
                yield description.item(key, Location(path, column, row), content, error)
    except SourceError as error:
        yield Item(path.name, Location(path), error=str(error))


def failure(record: dict[str, Any]) -> str | None:
    """Return why img2dataset has no picture for a row, if it has none."""
    status = record.get("status")
    if isinstance(status, str) and status.startswith("failed"):
        return f"img2dataset {status.replace('_', ' ')} {record.get('url')}: {record.get('error_message')}"
    return None


def _fetch(path: Path, locations: Sequence[Location]) -> Iterator[Item]:
    """Read only the row groups that hold the pictures."""
    from searchannot.sources.tables import arrow

    wanted, start = {location.offset or 0: location for location in locations}, 0
    rows = sorted(wanted)
    with arrow.open_parquet(path) as file:
        for group in range(file.num_row_groups):
            stop = start + file.metadata.row_group(group).num_rows
            if inside := rows[bisect_left(rows, start) : bisect_left(rows, stop)]:
                column = wanted[inside[0]].member or ""
                records = islice(arrow.records(file, [column], _BATCH, group), inside[-1] + 1 - start)
                for row, record in enumerate(records, start):
                    if row in wanted:
                        yield Item("", wanted[row], _picture(record.get(column))[0])
            start = stop


def _has_small_groups(path: Path) -> bool:
    from searchannot.sources.tables import arrow

    with suppress(SourceError), arrow.open_parquet(path) as file:
        return bool(file.metadata.num_rows <= _SMALL_GROUP * file.num_row_groups)
    return False


def count_rows(path: Path) -> int:
    from searchannot.sources.tables import arrow

    with arrow.open_parquet(path) as file:
        return int(file.metadata.num_rows)


def _picture_column(binary: list[str], asked: str | None) -> str | None:
    return first_present((asked,) if asked else _PICTURE_COLUMNS, tuple(binary))


def _picture(cell: object) -> tuple[bytes, str | None]:
    content, name = (cell.get("bytes"), cell.get("path")) if isinstance(cell, dict) else (cell, None)
    return content if isinstance(content, bytes) else b"", name if isinstance(name, str) else None


PARQUET = Kind(
    sought="rows with a picture's bytes",
    endings=(".parquet",),
    confirms=holds_pictures,
    read=partial(read_parquet, alone=True),
    read_part=read_parquet,
    fetch=_fetch,
    can_seek=_has_small_groups,
    count=lambda paths, columns: sum(map(count_rows, paths)),
)
