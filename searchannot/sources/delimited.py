"""Stream the rows of a CSV file, as spreadsheets really save it."""

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from searchannot.errors import SourceError
from searchannot.pictures import has_picture_suffix
from searchannot.sources.fields import Columns
from searchannot.sources.item import MOST_RECORD_BYTES
from searchannot.sources.rows import TOO_LONG, NoImageColumnError, Row, bounded_lines, check_columns

_LINES_ABOVE_HEADER = 50
_SEPARATORS = ",;\t|"
csv.field_size_limit(max(csv.field_size_limit(), MOST_RECORD_BYTES))


def csv_rows(path: Path, columns: Columns) -> Iterator[Row]:
    """The header is the first line that names the picture's column, under whichever separator."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = (TOO_LONG if line is None else line for line in bounded_lines(file))
            header, separator, above = _find_header(path, lines, columns)
            reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), above + 1
            too_long = next(csv.reader([TOO_LONG], delimiter=separator))
            for cells in reader:
                last_line = above + reader.line_num
                if last_line > line:
                    _check_quotes(path, line, cells, separator)
                if cells == too_long:
                    yield Row(line, [], TOO_LONG)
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
