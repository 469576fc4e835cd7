"""Read vectors made elsewhere: a `.npy` matrix, row for row with a table of names and texts."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count, repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from searchannot.errors import SourceError
from searchannot.indexing.arrays import Floats
from searchannot.indexing.checks import check_shape
from searchannot.indexing.errors import IndexingError
from searchannot.pictures import has_picture_suffix
from searchannot.results import Location
from searchannot.sources.fields import IMAGE_COLUMNS, Columns
from searchannot.sources.item import Item
from searchannot.sources.tables import TABLES, row_count
from searchannot.sources.tables.rows import Row
from searchannot.sources.walk import list_folder

_ROWS_AT_ONCE = 4096
_LARGEST = float(np.finfo(np.float16).max)


class _VectorColumns(Columns):
    """No file is opened, so any id will do for a name, and the row's number if there is none."""

    @cached_property
    def image_names(self) -> tuple[str, ...]:
        return (self.image,) if self.image else ("id", "key", *IMAGE_COLUMNS)

    def is_header(self, names: Sequence[str]) -> bool:
        return super().is_header(names) or (not self.image and any(map(self.describes, names)))


def matrices(path: Path) -> list[Path]:
    """Those of a `.npy` file, of clip-retrieval's folder, or of a folder that has no pictures to read instead."""
    if not path.is_dir():
        return [path] if path.suffix.lower() == ".npy" else []
    folder = path / "img_emb" if (path / "img_emb").is_dir() else path
    found = sorted(folder.glob("[!.]*.npy"), key=lambda file: (len(file.name), file.name))
    if found and folder == path:
        listing = list_folder(path)
        if listing.folders or any(has_picture_suffix(name) or ".tar" in name for name in listing.files):
            return []
    return found


def dimensions_of(path: Path) -> int:
    return int(_load(matrices(path)[0]).shape[1])


def read_vectors(path: Path, columns: Columns) -> Iterator[Item]:
    columns, dimensions = _VectorColumns(columns.image, columns.text, columns.keywords), dimensions_of(path)
    for file in matrices(path):
        try:
            yield from _read_matrix(file, columns, dimensions, f"{file.stem}/" if path.is_dir() else "")
        except SourceError as error:
            yield Item(file.name, Location(file), error=str(error))


def _read_matrix(path: Path, columns: Columns, dimensions: int, unnamed: str) -> Iterator[Item]:
    matrix, table = _load(path), _table_of(path)
    if matrix.shape[1] != dimensions:
        raise SourceError(f"{path} has {matrix.shape[1]}-d vectors, but the first file's have {dimensions}.")
    rows: Iterator[Row] = (Row(number, []) for number in count())
    if table:
        if (length := row_count(table, columns)) != len(matrix):
            raise SourceError(f"{path} has {len(matrix):,} vectors but {table} has {length:,} rows. They must match.")
        rows = TABLES[table.suffix.lower()](table, columns)
    for number, ((vector, fault), row) in enumerate(zip(_checked_rows(path, len(matrix)), rows, strict=False)):
        name = columns.image_of(row.cells).replace("\\", "/").lstrip("/") or f"{unnamed}{number}"
        location = Location(path, name, number)
        yield columns.describe(row.cells).item(name, location, error=row.error or fault, vector=vector)


def _checked_rows(path: Path, length: int) -> Iterator[tuple[Floats, str | None]]:
    for start in range(0, length, _ROWS_AT_ONCE):
        # A map's pages count as the process's memory until it is closed, so each run has its own.
        with np.errstate(over="ignore"):
            run = np.array((stored := _load(path)[start : start + _ROWS_AT_ONCE]), np.float32, order="C")
        yield from zip(run, map(value_error, stored) if value_error(stored) else repeat(None), strict=False)


def value_error(values: NDArray[Any]) -> str | None:
    if -_LARGEST <= values.min() <= values.max() <= _LARGEST:
        return None
    return f"the vector has NaN, or a value beyond ±{_LARGEST:,.0f}, which is the most that float16 holds"


def _load(path: Path) -> NDArray[Any]:
    try:
        matrix = np.atleast_2d(np.asarray(np.lib.format.open_memmap(path, "r")))
        check_shape(matrix)
    except (ValueError, OSError, IndexingError) as error:
        raise SourceError(f"{path} is cut off, or is not a .npy matrix with one vector a row: {error}") from None
    return matrix


def _table_of(path: Path) -> Path | None:
    if path.parent.name == "img_emb" and (number := re.fullmatch(r"img_emb_(\d+)", path.stem)):
        return path.parent.with_name("metadata") / f"metadata_{number[1]}.parquet"
    # A table of a general name cannot be told to belong to one of several matrices.
    stems = (path.stem, "metadata", "manifest") if len(list(path.parent.glob("*.npy"))) == 1 else (path.stem,)
    tables = (path.with_name(stem + case(end)) for stem in stems for end in TABLES for case in (str.lower, str.upper))
    return next(filter(Path.is_file, tables), None)
