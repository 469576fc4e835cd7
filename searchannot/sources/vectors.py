"""Read vectors made elsewhere: a `.npy` matrix, row for row with a table of names and texts."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import count, islice
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from searchannot.errors import SourceError
from searchannot.indexing.arrays import Floats
from searchannot.indexing.checks import Spread, check_shape
from searchannot.indexing.errors import IndexingError
from searchannot.pictures import has_picture_suffix
from searchannot.results import Location
from searchannot.sources import ours
from searchannot.sources.fields import Columns
from searchannot.sources.item import DAMAGE, Description, Item
from searchannot.sources.kind import Kind
from searchannot.sources.tables import TABLES, row_count
from searchannot.sources.tables.rows import Row
from searchannot.sources.walk import walk

_ROWS_AT_ONCE = 4096
_LARGEST, _SMALLEST = float(np.finfo(np.float16).max), float(np.finfo(np.float16).smallest_normal)
#: The most that rounding to float16 may move the vectors, as a share of how far they lie apart.
_MOST_ROUNDING = 0.1
#: In radii of the file's vectors. A row beyond it would outweigh all the others in whatever is fitted to them.
_FARTHEST = 1000


def matrices(path: Path) -> list[Path]:
    """Return the matrices of a `.npy` file, of clip-retrieval's folder, or of a folder that has no pictures."""
    if not path.is_dir():
        return [path]
    folder = path / "img_emb" if (path / "img_emb").is_dir() else path
    found = sorted(folder.glob("[!.]*.npy"), key=lambda file: (len(file.name), file.name))
    for listing in walk(path) if found and folder == path else ():
        # A subfolder may hold pictures in any form, unless it is one of captions that were exported.
        if any(
            name[-4:] != ".txt" if listing.prefix else has_picture_suffix(name) or ".tar" in name
            for name in listing.files
        ):
            return []
    return found


def dimensions_of(path: Path) -> int:
    if not (found := matrices(path)):
        raise SourceError(f"{path} is no longer a folder of .npy matrices alone.")
    return int(_load(found[0]).shape[1])


def _read(path: Path, columns: Columns) -> Iterator[Item]:
    columns, dimensions = columns.varied(for_vectors=True), dimensions_of(path)
    for file in matrices(path):
        try:
            yield from _read_matrix(file, columns, dimensions, f"{file.stem}/" if path.is_dir() else "")
        except SourceError as error:
            yield Item(file.name, Location(file), error=str(error))


def _read_matrix(path: Path, columns: Columns, dimensions: int, unnamed: str) -> Iterator[Item]:
    matrix, tables = _load(path), _tables_of(path)
    table = next((table for table in tables if not ours.is_annotation_file(table)), None)
    passed_over = () if table else tuple(f'the file "{own.name}" (it is {ours.ANNOTATIONS})' for own in tables)
    if matrix.shape[1] != dimensions:
        raise SourceError(f"{path} has {matrix.shape[1]}-d vectors, but the first file's have {dimensions}.")
    rows: Iterator[Row] = (Row(number, []) for number in count())
    if table:
        if (length := row_count(table, columns)) != len(matrix):
            raise SourceError(f"{path} has {len(matrix):,} vectors but {table} has {length:,} rows. They must match.")
        rows = TABLES[table.suffix.lower()](table, columns)
    for number, ((vector, fault), row) in enumerate(zip(_checked_rows(path), rows, strict=False)):
        name = columns.image_of(row.cells).replace("\\", "/").lstrip("/") or f"{unnamed}{number}"
        location = Location(path, name, number)
        description = columns.describe(row.cells) if table else Description(passed_over=passed_over)
        yield description.item(name, location, error=row.error or fault, vector=vector)


def _checked_rows(path: Path) -> Iterator[tuple[Floats, str | None]]:
    """Yield each vector, with the reason why it cannot be used if there is one."""
    length, spread = len(_load(path)), Spread.of(_load(path))
    if (rounding := spread.rounding(np.float16)) > _MOST_ROUNDING:
        raise SourceError(
            f"The values of the vectors in {path} differ by only about {spread.step:.1g}, of which float16, in which "
            f"they are stored, would lose {min(rounding, 1):.0%}. Centre them and scale them to about 1, and do the "
            "same to the queries."
        )
    for start in range(0, length, _ROWS_AT_ONCE):
        # A map's pages count as the process's memory until it is closed, so each run has its own.
        with np.errstate(over="ignore"):
            run = np.array(_load(path)[start : start + _ROWS_AT_ONCE], np.float32, order="C")
        faults = {row: f"the vector is {phrase}" for row, phrase in spread.outliers(run, _FARTHEST).items()}
        if _range_error(run):
            faults |= {row: error for row, error in enumerate(map(_range_error, run)) if error}
        yield from zip(run, map(faults.get, count()), strict=False)


def value_error(values: NDArray[Any]) -> str | None:
    """Return why one vector, which comes without others to compare it with, cannot be used."""
    if 0 < (size := float(np.abs(values, dtype=float).max())) < _SMALLEST / 64:
        return f"the vector's values are at most {size:.1g}, which is too small for float16"
    return _range_error(values)


def _range_error(values: NDArray[Any]) -> str | None:
    if -_LARGEST <= float(values.min()) <= float(values.max()) <= _LARGEST:
        return None
    return f"the vector has NaN, or a value beyond ±{_LARGEST:,.0f}, which is the most that float16 holds"


def _load(path: Path) -> NDArray[Any]:
    try:
        matrix = np.atleast_2d(np.asarray(np.lib.format.open_memmap(path, "r")))
        check_shape(matrix)
    except (*DAMAGE, IndexingError, SyntaxError, TokenError, TypeError) as error:
        raise SourceError(f"{path} is cut off, or is not a .npy matrix with one vector a row: {error}") from None
    return matrix


def _tables_of(path: Path) -> list[Path]:
    """Return the files that may be a matrix's table, the likeliest first."""
    if path.parent.name == "img_emb" and (number := re.fullmatch(r"img_emb_(\d+)", path.stem)):
        return [path.parent.with_name("metadata") / f"metadata_{number[1]}.parquet"]
    # A table of a general name cannot be told to belong to one of several matrices.
    is_alone = len(list(islice(path.parent.glob("*.npy"), 2))) == 1
    stems = (path.stem, "metadata", "manifest") if is_alone else (path.stem,)
    tables = (f"{path.parent}/{stem}{case(end)}" for stem in stems for end in TABLES for case in (str, str.upper))
    # A shell makes the file that output is sent to, empty, before the command starts.
    return [Path(table) for table in tables if os.path.isfile(table) and os.path.getsize(table)]


def _fetch(path: Path, locations: Sequence[Location]) -> Iterator[Item]:
    matrix = _load(path)
    for location in locations:
        if (row := location.offset or 0) < len(matrix):
            yield Item("", location, vector=np.array(matrix[row], np.float32))


VECTORS = Kind(
    sought="finite vectors, one for each row of their table",
    endings=(".npy",),
    read=_read,
    fetch=_fetch,
    count=lambda paths, columns: sum(len(_load(file)) for path in paths for file in matrices(path)),
)
