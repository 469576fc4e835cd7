"""Stream the rows of CSV, JSON Lines and Parquet files, as people really save them."""

import csv
import json
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from searchannot.errors import SourceError
from searchannot.pictures import SUFFIXES
from searchannot.sources.fields import MOST_SIDECAR_BYTES, Columns, plain_name

_LINES_ABOVE_HEADER = 50
_SEPARATORS = ",;\t|"
csv.field_size_limit(max(csv.field_size_limit(), MOST_SIDECAR_BYTES))


class Row(NamedTuple):
    number: int
    #: (column, value) pairs. A name may repeat.
    cells: Sequence[tuple[str, object]]
    error: str | None = None


def csv_rows(path: Path, columns: Columns) -> Iterator[Row]:
    """The header is the first line that names the picture's column, under whichever separator."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, separator, above = _find_header(path, file, columns)
            reader, line = csv.reader(file, delimiter=separator, skipinitialspace=True), above + 1
            for cells in reader:
                last_line = above + reader.line_num
                if last_line > line:
                    _check_quotes(path, line, cells, separator)
                if any(cell.strip() for cell in cells[len(header) :]):
                    problem = f"{len(cells)} cells under {len(header)} columns: quote any text that holds {separator!r}"
                    yield Row(line, [], problem)
                elif any(cell.strip() for cell in cells) and cells != header:
                    yield Row(line, list(zip(header, cells, strict=False)))
                line = last_line + 1
    except UnicodeDecodeError as error:
        raise SourceError(f'{path} is not UTF-8 ({error.reason}). Save it as "CSV UTF-8".') from None
    except csv.Error as error:
        raise SourceError(f"{path} is not valid CSV: {error}. Look for a quote that is never closed.") from None


def _find_header(path: Path, lines: Iterator[str], columns: Columns) -> tuple[list[str], str, int]:
    first: list[str] = []
    for number, line in enumerate(islice(lines, _LINES_ABOVE_HEADER), 1):
        readings = [(next(csv.reader([line], delimiter=s, skipinitialspace=True), []), s) for s in _SEPARATORS]
        for header, separator in sorted(readings, key=lambda reading: -len(reading[0])):
            first = first or header
            if columns.image_column(header):
                check_columns(path, header, columns)
                return header, separator, number
    raise _no_image_column(path, first, columns)


def _check_quotes(path: Path, line: int, cells: list[str], separator: str) -> None:
    """A quote that is never closed would swallow the rows below it, silently, as one caption."""
    lines = (text for cell in cells for text in cell.splitlines()[1:] if separator in text)
    below = (piece for text in lines for piece in text.split(separator))
    if any(Path(piece.strip('" ')).suffix.lower() in SUFFIXES for piece in below):
        raise SourceError(f'{path}, line {line}: a quote runs on into the next rows. Close it, or double it ("").')


def jsonl_rows(path: Path, columns: Columns) -> Iterator[Row]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if text := line.decode("utf-8-sig").strip():
                    record = json.loads(text)
                    yield (
                        Row(number, list(record.items()))
                        if isinstance(record, dict)
                        else Row(number, [], "not a JSON object")
                    )
            except (ValueError, RecursionError) as error:
                yield Row(number, [], f"not one JSON object in UTF-8: {error}")


def parquet_rows(path: Path, columns: Columns) -> Iterator[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            names = file.schema_arrow.names
            check_columns(path, names, columns)
            wanted = [name for name in names if columns.holds_text(name) or name == columns.image_column(names)]
            records = (record for batch in file.iter_batches(1024, columns=wanted) for record in batch.to_pylist())
            yield from (Row(number, list(record.items())) for number, record in enumerate(records, 1))
    except (pa.ArrowException, OSError) as error:
        raise SourceError(f"Cannot read {path} as Parquet: {error}") from error


def check_columns(path: Path, names: Sequence[str], columns: Columns) -> None:
    if not columns.image_column(names):
        raise _no_image_column(path, names, columns)
    for wanted in columns.text + columns.keywords:
        if plain_name(wanted) not in map(plain_name, names):
            raise SourceError(f"{path} has no column {wanted}. Its columns are {', '.join(names)}.")


def _no_image_column(path: Path, names: Sequence[str], columns: Columns) -> SourceError:
    found = ", ".join(name[:40].strip() for name in names[:20]) or "none"
    return SourceError(
        f"{path} has no column {' or '.join(columns.image_names)} (found: {found}). "
        "Name the one that holds the pictures' paths with --image-column."
    )


TABLES: dict[str, Callable[[Path, Columns], Iterator[Row]]] = {
    ".csv": csv_rows,
    ".tsv": csv_rows,
    ".jsonl": jsonl_rows,
    ".ndjson": jsonl_rows,
    ".parquet": parquet_rows,
}
