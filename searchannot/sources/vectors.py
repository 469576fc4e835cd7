"""Read vectors made elsewhere: a `.npy` or `.npz` matrix, row for row with a table of names and texts."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from searchannot.errors import SourceError
from searchannot.indexing.arrays import Floats
from searchannot.indexing.checks import Spread
from searchannot.pictures import has_picture_suffix
from searchannot.results import Location
from searchannot.sources import ours
from searchannot.sources.fields import IMAGE_COLUMNS, Columns, first_present
from searchannot.sources.item import Description, Item
from searchannot.sources.kind import Kind
from searchannot.sources.matrices import ENDINGS, Matrix, is_archive, open_matrix
from searchannot.sources.tables import TABLES, row_count
from searchannot.sources.tables.paths import Paths
from searchannot.sources.tables.rows import Row
from searchannot.sources.walk import list_folder, walk

_ROWS_AT_ONCE = 256  # So few stay in the processor's cache from their checks to their staging.
_LARGEST, _SMALLEST = float(np.finfo(np.float16).max), float(np.finfo(np.float16).smallest_normal)
#: The most that rounding to float16 may move the vectors, as a share of how far they lie apart.
_MOST_ROUNDING = 0.1
#: In radii of the file's vectors. A row beyond it would outweigh all the others in whatever is fitted to them.
_FARTHEST = 1000
#: Pictures are sought for so many rows at the start of so many matrices.
_ROWS_TRIED, _MATRICES_TRIED = 256, 4
_GENERAL_NAMES = "metadata", "manifest"


def matrices(path: Path) -> list[Path]:
    """Return the matrices of a file, of clip-retrieval's folder, or of a folder that has no pictures."""
    if not path.is_dir():
        return [path]
    folder = path / "img_emb" if (path / "img_emb").is_dir() else path
    # An archive may hold anything, so in a folder it counts only with a Parquet file, as DataComp's do.
    archives = (file for file in folder.glob("[!.]*.npz") if file.with_suffix(".parquet").is_file())
    found = sorted([*folder.glob("[!.]*.npy"), *archives], key=lambda file: (len(file.name), file.name))
    for listing in walk(path) if found and folder == path else ():
        # A subfolder may hold pictures in any form, unless it is one of captions that were exported.
        if any(
            name[-4:] != ".txt" if listing.prefix else has_picture_suffix(name) or ".tar" in name
            for name in listing.files
        ):
            return []
    return found


def dimensions_of(path: Path, wanted: int | None = None) -> int:
    """Return the length of a source's vectors, which is `wanted` if it has several kinds and that is one."""
    if not (found := matrices(path)):
        raise SourceError(f"{path} is no longer a folder of .npy matrices alone.")
    with open_matrix(found[0], wanted) as matrix:
        return matrix.shape[1]


def reading(wanted: int | None) -> Kind:
    """Return the kind that reads the vectors of this length, from files that have several kinds."""
    return replace(VECTORS, read=partial(_read, wanted=wanted))


def pictures_at_hand(path: Path, columns: Columns, wanted: int | None) -> Iterator[tuple[Path, Floats]]:
    """Yield some of the picture files that a source's tables name and that are there, each with its vector."""
    for file in matrices(path)[:_MATRICES_TRIED]:
        if not (table := _table_of(file, columns.varied(for_vectors=True))):
            continue
        # clip-retrieval's paths are as it was given them, which is often from the folder that holds its own.
        paths = Paths(table.parent.parent.parent if file.parent.name == "img_emb" else table.parent)
        with open_matrix(file, wanted) as matrix:
            vectors = matrix[:_ROWS_TRIED]
        by_path = _with_name_column(columns.varied(for_vectors=True), table, IMAGE_COLUMNS)
        for vector, row in zip(vectors, _rows_of(table, by_path), strict=False):
            name, is_sound = columns.image_of(row.cells), vector.any() and not _range_error(vector)
            if name and is_sound and has_picture_suffix(found := paths.resolve(name)[1]) and os.path.isfile(found):
                yield Path(found), vector.astype(np.float32)


def _read(path: Path, columns: Columns, wanted: int | None = None) -> Iterator[Item]:
    columns, dimensions = columns.varied(for_vectors=True), dimensions_of(path, wanted)
    for file in matrices(path):
        try:
            with open_matrix(file, dimensions) as matrix:
                if matrix.shape[1] != dimensions:
                    raise SourceError(
                        f"{file} has {matrix.shape[1]}-d vectors, but the first file's have {dimensions}."
                    )
                yield from _read_matrix(file, matrix, columns, f"{file.stem}/" if path.is_dir() else "")
        except SourceError as error:
            yield Item(file.name, Location(file), error=str(error))


def _read_matrix(path: Path, matrix: Matrix, columns: Columns, unnamed: str) -> Iterator[Item]:
    table = _table_of(path, columns)
    passed_over = () if table else tuple(map(_why_passed_over, _tables_of(path)))
    rows: Iterator[Row] = (Row(number, []) for number in count())
    if table:
        if is_archive(path):  # DataComp's rows go by their uid.
            columns = _with_name_column(columns, table, (*columns.image_names, "uid"))
        if (length := row_count(table, columns)) != len(matrix):
            raise SourceError(f"{path} has {len(matrix):,} vectors but {table} has {length:,} rows. They must match.")
        rows = _rows_of(table, columns)
    for number, ((vector, fault), row) in enumerate(zip(_checked_rows(path, matrix), rows, strict=False)):
        name = columns.image_of(row.cells).replace("\\", "/").lstrip("/") or f"{unnamed}{number}"
        location = Location(path, matrix.name or name, number)
        description = columns.describe(row.cells) if table else Description(passed_over=passed_over)
        yield description.item(name, location, error=row.error or fault, vector=vector)


def _rows_of(table: Path, columns: Columns) -> Iterator[Row]:
    return TABLES[table.suffix.lower()](table, columns)


def _with_name_column(columns: Columns, table: Path, wanted: tuple[str, ...]) -> Columns:
    """Let the first of the `wanted` columns that a Parquet file has name its rows, unless the user has chosen one."""
    if table.suffix.lower() != ".parquet" or columns.image:
        return columns
    from searchannot.sources.tables.arrow import open_parquet

    with open_parquet(table) as file:
        return columns.varied(image=first_present(wanted, tuple(file.schema_arrow.names)))


def _checked_rows(path: Path, matrix: Matrix) -> Iterator[tuple[Floats, str | None]]:
    """Yield each vector, with the reason why it cannot be used if there is one."""
    spread = Spread.of(matrix)
    if (rounding := spread.rounding(np.float16)) > _MOST_ROUNDING:
        raise SourceError(
            f"The values of the vectors in {path} differ by only about {spread.step:.1g}, of which float16, in which "
            f"they are stored, would lose {min(rounding, 1):.0%}. Centre them and scale them to about 1, and do the "
            "same to the queries."
        )
    for start in range(0, len(matrix), _ROWS_AT_ONCE):
        with np.errstate(over="ignore"):
            run = np.array(matrix[start : start + _ROWS_AT_ONCE], np.float32, order="C")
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


def _table_of(path: Path, columns: Columns) -> Path | None:
    """Return a matrix's table. Among several matrices, one of a general name goes to the one that has its length."""
    table = _likeliest_table(path)
    if not table or table.stem not in _GENERAL_NAMES or table.stem == path.stem:
        return table
    lengths = dict(_matrices_in(path.parent))
    if lengths.keys() <= {path}:
        return table
    if not (rows := row_count(table, columns)):  # It is no table at all, as a manifest.json often is not.
        return None
    fitting = [file for file, length in lengths.items() if length == rows]
    if fitting and path not in fitting:
        return None
    if (owners := [file for file in fitting if _likeliest_table(file) == table]) == [path]:
        return table
    doubt = f"as {owners[0].name} and {owners[1].name} both do" if fitting else "which no matrix beside it does"
    raise SourceError(
        f"{table} has {rows:,} rows, {doubt}, so it is not clear which vectors it describes. "
        f"Name each table after its matrix, as in {path.stem}{table.suffix}, or move it away."
    )


def _likeliest_table(path: Path) -> Path | None:
    return next((table for table in _tables_of(path) if not ours.is_annotation_file(table)), None)


def _why_passed_over(table: Path) -> str:
    why = f"it is {ours.ANNOTATIONS}" if ours.is_annotation_file(table) else "its rows are not this matrix's"
    return f'the file "{table.name}" ({why})'


def _matrices_in(folder: Path) -> Iterator[tuple[Path, int]]:
    """Yield each file of a folder that is a sound matrix, with its length."""
    for name in list_folder(folder).files:
        if name.lower().endswith(ENDINGS):
            with suppress(SourceError):
                yield folder / name, _length(folder / name)


def _tables_of(path: Path) -> list[Path]:
    """Return the files that may be a matrix's table, the likeliest first."""
    if path.parent.name == "img_emb" and (number := re.fullmatch(r"img_emb_(\d+)", path.stem)):
        return [path.parent.with_name("metadata") / f"metadata_{number[1]}.parquet"]
    stems = dict.fromkeys((path.stem, *_GENERAL_NAMES))
    tables = (f"{path.parent}/{stem}{case(end)}" for stem in stems for end in TABLES for case in (str, str.upper))
    # A shell makes the file that output is sent to, empty, before the command starts.
    return [Path(table) for table in tables if os.path.isfile(table) and os.path.getsize(table)]


def _fetch(path: Path, locations: Sequence[Location]) -> Iterator[Item]:
    with open_matrix(path, name=locations[0].member) as matrix:
        for location in locations:
            if (row := location.offset or 0) < len(matrix):
                yield Item("", location, vector=np.array(matrix[row : row + 1][0], np.float32))


def _length(path: Path) -> int:
    with open_matrix(path) as matrix:
        return len(matrix)


VECTORS = Kind(
    sought="finite vectors, one for each row of their table",
    endings=ENDINGS,
    read=_read,
    fetch=_fetch,
    count=lambda paths, columns: sum(_length(file) for path in paths for file in matrices(path)),
    files=lambda path: [own for file in matrices(path) for own in (file, *_tables_of(file))],
)
