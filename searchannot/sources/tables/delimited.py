"""Stream the rows of a CSV file, as spreadsheets really save it."""

import csv
import os
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from searchannot.errors import SourceError
from searchannot.pictures import has_picture_suffix
from searchannot.sources.fields import Columns
from searchannot.sources.item import MOST_RECORD_BYTES
from searchannot.sources.tables.paths import Paths
from searchannot.sources.tables.rows import TOO_LONG, NoImageColumnError, Row, bounded_lines, check_columns, not_utf8

_LINES_ABOVE_HEADER = 50
_SEPARATORS = ",;\t|"
csv.field_size_limit(max(csv.field_size_limit(), MOST_RECORD_BYTES))


def csv_rows(path: Path, columns: Columns) -> Iterator[Row]:
    """Yield a CSV file's rows. Titles may come before the header, which also decides the separator."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = (TOO_LONG if line is None else line for line in bounded_lines(file))
            top, paths = list(islice(lines, _LINES_ABOVE_HEADER)), Paths(path.parent)
            header, separator, above = _find_header(path, top, columns)
            raw: list[str] = []
            reader = csv.reader(_noting(chain(top[above:], lines), raw), delimiter=separator, skipinitialspace=True)
            line = above + 1
            too_long = next(csv.reader([TOO_LONG], delimiter=separator))
            for cells in reader:
                last_line = above + reader.line_num
                if len(raw) > 1 and (
                    _is_misquoted(raw, separator) or _holds_rows(raw, separator, header, columns, paths)
                ):
                    raise SourceError(
                        f'{path}, line {line}: a quote runs on into the next rows. Close it, or double it ("").'
                    )
                raw.clear()
                if cells == too_long:
                    yield Row(line, [], TOO_LONG)
                elif "".join(cells[len(header) :]).strip():
                    problem = f"{len(cells)} cells under {len(header)} columns: quote any text that holds {separator!r}"
                    yield Row(line, [], problem)
                elif "".join(cells).strip() and cells != header:
                    yield Row(line, list(zip(header, cells, strict=False)))
                line = last_line + 1
    except UnicodeDecodeError:
        raise not_utf8(path) from None
    except csv.Error as error:
        raise SourceError(f"{path} is not valid CSV: {error}. Look for a quote that is never closed.") from None


def _noting(lines: Iterator[str], seen: list[str]) -> Iterator[str]:
    for line in lines:
        seen.append(line)
        yield line


def _find_header(path: Path, lines: list[str], columns: Columns) -> tuple[list[str], str, int]:
    """Return the header's names, its separator and its line number.

    A title may have a column's name in it too, so the line above the rows that names the most columns wins.
    """
    first: list[str] = []
    found, best = None, (0, False)
    for number, line in enumerate(lines, 1):
        readings = [(next(csv.reader([line], delimiter=s, skipinitialspace=True), []), s) for s in _SEPARATORS]
        readings.sort(key=lambda reading: -len(reading[0]))
        first = first or readings[0][0]
        if found and (
            line.count('"') % 2 or any(has_picture_suffix(c.strip()) for cells, _ in readings for c in cells)
        ):
            break
        for header, separator in readings:
            known = sum(columns.describes(name) or columns.is_header([name]) for name in header)
            if columns.is_header(header) and (rank := (known, sum(bool(name.strip()) for name in header) > 1)) > best:
                found, best = (header, separator, number), rank
    if not found:
        raise not_utf8(path) if any("\0" in line for line in lines) else NoImageColumnError(path, first, columns)
    check_columns(path, found[0], columns)
    return found


def _is_misquoted(record: list[str], separator: str) -> bool:
    """Tell whether a record of several lines has a stray quote.

    A quote that is never closed runs to the end of the file, or to the quote that opens a later cell.
    """
    lines = (re.sub(r'" +', '"', line) for line in record)  # A space after a closing quote is harmless.
    try:
        list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    return False


def _holds_rows(record: list[str], separator: str, header: list[str], columns: Columns, paths: Paths) -> bool:
    """Tell whether a quoted cell has swallowed rows.

    Two stray quotes make valid CSV. Only the rows between them, each naming a picture, give them away.
    """
    rows = (cells for line in record[1:] if len(cells := line.split(separator)) == len(header))
    names = (columns.image_of(list(zip(header, cells, strict=True))) for cells in rows)
    return any(os.path.isfile(paths.resolve(name)[1]) for name in names if name)
