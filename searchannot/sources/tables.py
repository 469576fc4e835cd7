"""Stream the rows of CSV, JSON and Parquet files, as people really save them."""

import codecs
import csv
import json
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import IO, AnyStr, NamedTuple

from searchannot.errors import SourceError
from searchannot.pictures import has_picture_suffix
from searchannot.sources.fields import Cells, Columns, plain_name
from searchannot.sources.item import MOST_RECORD_BYTES

_LINES_ABOVE_HEADER = 50
_SEPARATORS = ",;\t|"
_TOO_LONG = f"the row is over the limit of {MOST_RECORD_BYTES:,} bytes"
csv.field_size_limit(max(csv.field_size_limit(), MOST_RECORD_BYTES))


class Row(NamedTuple):
    number: int
    cells: Cells
    error: str | None = None


class NoImageColumnError(SourceError):
    """A table that names no pictures, and so may not be meant as a manifest at all."""

    def __init__(self, path: Path, names: Sequence[str], columns: Columns) -> None:
        found = ", ".join(name[:40].strip() for name in names[:20]) or "none"
        super().__init__(
            f"{path} has no column {' or '.join(columns.image_names)} (found: {found}). "
            "Name the one that holds the pictures' paths with --image-column."
        )


def csv_rows(path: Path, columns: Columns) -> Iterator[Row]:
    """The header is the first line that names the picture's column, under whichever separator."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = (_TOO_LONG if line is None else line for line in _lines(file))
            header, separator, above = _find_header(path, lines, columns)
            reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), above + 1
            too_long = next(csv.reader([_TOO_LONG], delimiter=separator))
            for cells in reader:
                last_line = above + reader.line_num
                if last_line > line:
                    _check_quotes(path, line, cells, separator)
                if cells == too_long:
                    yield Row(line, [], _TOO_LONG)
                elif "".join(cells[len(header) :]).strip():
                    problem = f"{len(cells)} cells under {len(header)} columns: quote any text that holds {separator!r}"
                    yield Row(line, [], problem)
                elif "".join(cells).strip() and cells != header:
                    yield Row(line, list(zip(header, cells, strict=False)))
                line = last_line + 1
    except UnicodeDecodeError as error:
        raise SourceError(f'{path} is not UTF-8 ({error.reason}). Save it as "CSV UTF-8".') from None
    except csv.Error as error:
        raise SourceError(f"{path} is not valid CSV: {error}. Look for a quote that is never closed.") from None


def _lines(file: IO[AnyStr]) -> Iterator[AnyStr | None]:
    """None stands for a line over the limit, which is passed over without being held."""
    while line := file.readline(MOST_RECORD_BYTES):
        whole = True
        while len(line) == MOST_RECORD_BYTES and line[-1:] not in ("\n", b"\n"):
            line, whole = file.readline(MOST_RECORD_BYTES), False
        yield line if whole else None


def _find_header(path: Path, lines: Iterator[str], columns: Columns) -> tuple[list[str], str, int]:
    first: list[str] = []
    for number, line in enumerate(islice(lines, _LINES_ABOVE_HEADER), 1):
        readings = [(next(csv.reader([line], delimiter=s, skipinitialspace=True), []), s) for s in _SEPARATORS]
        for header, separator in sorted(readings, key=lambda reading: -len(reading[0])):
            first = first or header
            if columns.is_header(header):
                check_columns(path, header, columns)
                return header, separator, number
    raise NoImageColumnError(path, first, columns)


def _check_quotes(path: Path, line: int, cells: list[str], separator: str) -> None:
    """A quote that is never closed would swallow the rows below it, silently, as one caption."""
    lines = (text for cell in cells for text in cell.splitlines()[1:] if separator in text)
    if any(has_picture_suffix(piece.strip('" ')) for text in lines for piece in text.split(separator)):
        raise SourceError(f'{path}, line {line}: a quote runs on into the next rows. Close it, or double it ("").')


def jsonl_rows(path: Path, columns: Columns) -> Iterator[Row]:
    with path.open("rb") as file:
        for number, line in enumerate(_lines(file), 1):
            try:
                if line is None:
                    yield Row(number, [], _TOO_LONG)
                elif text := line.decode("utf-8-sig").strip():
                    yield _object_row(number, json.loads(text))
            except (ValueError, RecursionError) as error:
                yield Row(number, [], f"not one JSON object in UTF-8: {error}")


def json_rows(path: Path, columns: Columns, member: str | None = None) -> Iterator[Row]:
    """The objects of the list that is the whole file, or that is one `member` of it."""
    import ijson

    try:
        with codecs.EncodedFile(path.open("rb"), "utf-8", "utf-8-sig") as file:
            # Given the file itself, ijson would use `readinto`, which bypasses the codec.
            records = ijson.items(
                SimpleNamespace(read=file.read), f"{member}.item" if member else "item", use_float=True
            )
            yield from (_object_row(number, record) for number, record in enumerate(records, 1))
    except (ijson.JSONError, ValueError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise SourceError(f"{path} is not JSON in UTF-8: {reason}. Name it .jsonl if each line is JSON.") from None


def _object_row(number: int, record: object) -> Row:
    return Row(number, list(record.items())) if isinstance(record, dict) else Row(number, [], "not a JSON object")


def parquet_rows(path: Path, columns: Columns) -> Iterator[Row]:
    from searchannot.sources.arrow import open_parquet, records

    with open_parquet(path) as file:
        names = file.schema_arrow.names
        check_columns(path, names, columns)
        wanted = [name for name in names if columns.describes(name) or name == columns.image_column(names)]
        yield from (Row(number, list(record.items())) for number, record in enumerate(records(file, wanted), 1))


def check_columns(path: Path, names: Sequence[str], columns: Columns) -> None:
    if not columns.is_header(names):
        raise NoImageColumnError(path, names, columns)
    for wanted in columns.text + columns.keywords:
        if plain_name(wanted) not in map(plain_name, names):
            raise SourceError(f"{path} has no column {wanted}. Its columns are {', '.join(names)}.")


TABLES: dict[str, Callable[[Path, Columns], Iterator[Row]]] = {
    ".csv": csv_rows,
    ".tsv": csv_rows,
    ".jsonl": jsonl_rows,
    ".ndjson": jsonl_rows,
    ".parquet": parquet_rows,
    ".json": json_rows,
    ".txt": csv_rows,
}
