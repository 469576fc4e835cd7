"""CSV for spreadsheets: one row a picture, with its keywords in one cell."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from searchannot.errors import SourceError
from searchannot.outputs.rows import JOINING, Row, rename_whole, whole_rows
from searchannot.sources.fields import Columns, plain_name
from searchannot.sources.tables.delimited import csv_rows
from searchannot.sources.tables.rows import NoImageColumnError

_FIRST = ("id", "keywords", "scores", "file", "member", "offset", "error")
_MARKS = ("new", "unsupported")
_LAST = ("identity", "origins", "paths")
_FORMULA = re.compile(r"[ ']*[=+\-@\t\r]")
_SEPARATOR = re.compile(r"(?<!\\);")


def header(*, marked: bool) -> bytes:
    return _line(_columns(marked=marked)) + b"\r\n"


def encode(rows: list[Row], *, marked: bool) -> bytes:
    writer, columns = csv.writer(text := io.StringIO(newline="")), _columns(marked=marked)
    for row in rows:
        keywords = row["keywords"]
        origins = [keyword.get("origin", "") for keyword in keywords]
        paths = ["|".join([*keyword["parents"], keyword["text"]]) for keyword in keywords if keyword.get("parents")]
        cells = row | {
            "keywords": _joined(keyword["text"] for keyword in keywords),
            "scores": _joined(str(keyword["score"]) for keyword in keywords),
            "new": _joined(keyword["text"] for keyword in keywords if keyword.get("new")),
            "unsupported": _joined(row.get("unsupported", ())),
            "origins": _joined(origins) if any(origins) else "",
            "paths": _joined(paths),
        }
        writer.writerow("" if (cell := cells.get(name)) is None else _as_text(str(cell)) for name in columns)
    return text.getvalue().encode()


seal = rename_whole


def read(path: Path) -> Iterator[Row]:
    try:
        for row in whole_rows(path, csv_rows(path, Columns("id", keywords=("keywords",)))):
            yield _row_of({plain_name(name): _as_written(cell.strip()) for name, cell in row.items()})
    except NoImageColumnError:
        raise SourceError(f"{path} is not a file of annotations: it has no column id.") from None


def is_ours(path: Path) -> bool:
    """Tell a file of ours by its header. A column that someone has added holds work that must not be replaced."""
    headers = (_line(_FIRST + marks + last) for marks in ((), _MARKS) for last in ((), _LAST, _LAST + JOINING))
    with path.open("rb") as file:
        return file.readline(200).rstrip() in headers


def _columns(*, marked: bool) -> tuple[str, ...]:
    return _FIRST + _MARKS + _LAST + JOINING if marked else _FIRST + _LAST


def _row_of(cells: dict[str, str]) -> Row:
    # A path ends in its keyword, so the two still pair up after someone has edited the keywords.
    parents = {levels[-1]: levels[:-1] for levels in (path.split("|") for path in _entries(cells.get("paths", "")))}
    texts = filter(None, _entries(cells.get("keywords", "")))
    keywords: list[Row] = [{"text": text, "parents": parents.get(text)} for text in texts]
    scores = [score.replace(",", ".") for score in _entries(cells.get("scores", "")) if score]
    for field, values in (("score", scores), ("origin", _entries(cells.get("origins", "")))):
        if len(values) == len(keywords):  # Otherwise someone has edited one of the lists, and they no longer pair up.
            keywords = [keyword | {field: value or None} for keyword, value in zip(keywords, values, strict=True)]
    row: Row = {name: cell for name, cell in cells.items() if cell}
    if cells.keys() >= set(_MARKS):
        new, row["unsupported"] = (list(filter(None, _entries(cells[name]))) for name in _MARKS)
        keywords = [keyword | {"new": keyword["text"] in new} for keyword in keywords]
    row |= {name: row.get(plain_name(name)) for name in JOINING}
    return row | {"keywords": keywords, "match": row["match"] and row["match"].replace(",", ".")}


def _line(columns: Iterable[str]) -> bytes:
    return ",".join(columns).encode("utf-8-sig")  # Without the byte-order mark, Excel reads another encoding.


def _as_text(cell: str) -> str:
    """Stop a spreadsheet from running a cell as a formula, by a leading apostrophe."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _as_written(cell: str) -> str:
    return cell[1:] if _as_text(cell[1:]) == cell else cell


def _joined(entries: Iterable[str]) -> str:
    """Put a list in a cell. A backslash escapes a semicolon, and a space keeps a last backslash from doing so."""
    return "; ".join(entry.replace(";", r"\;") + " " * entry.endswith("\\") for entry in entries)


def _entries(cell: str) -> list[str]:
    return [entry.replace(r"\;", ";").strip() for entry in _SEPARATOR.split(cell)]
