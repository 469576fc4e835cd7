"""CSV for spreadsheets: one row a picture, with its keywords in one cell."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

from searchannot.errors import SourceError
from searchannot.outputs.rows import Row, rename_whole, whole_rows
from searchannot.sources.fields import Columns, plain_name
from searchannot.sources.tables.delimited import csv_rows
from searchannot.sources.tables.rows import NoImageColumnError

_HEADER = ("id", "keywords", "scores", "file", "member", "offset", "error")
_MARKS = ("new", "unsupported")
_FORMULA_STARTS = tuple("=+-@\t\r")


def header(*, marked: bool) -> bytes:
    # Without the byte-order mark, Excel reads UTF-8 as another encoding.
    return (",".join(_HEADER + _MARKS * marked) + "\r\n").encode("utf-8-sig")


def encode(rows: list[Row], *, marked: bool) -> bytes:
    writer = csv.writer(text := io.StringIO(newline=""))
    for row in rows:
        cells = row | {
            "keywords": "; ".join(keyword["text"] for keyword in row["keywords"]),
            "scores": "; ".join(str(keyword["score"]) for keyword in row["keywords"]),
            "new": "; ".join(keyword["text"] for keyword in row["keywords"] if keyword.get("new")),
            "unsupported": "; ".join(row.get("unsupported", ())),
        }
        writer.writerow(_as_text(str(cells.get(name, ""))) for name in _HEADER + _MARKS * marked)
    return text.getvalue().encode()


seal = rename_whole


def read(path: Path) -> Iterator[Row]:
    try:
        for row in whole_rows(path, csv_rows(path, Columns("id", keywords=("keywords",)))):
            cells = {plain_name(name): _as_written(cell.strip()) for name, cell in row.items()}
            texts, scores = (_entries(cells.get(name, "")) for name in ("keywords", "scores"))
            keywords = [{"text": text} for text in texts]
            if len(scores) == len(texts):  # Otherwise someone has edited one of them, and they no longer pair up.
                keywords = [k | {"score": score.replace(",", ".")} for k, score in zip(keywords, scores, strict=True)]
            fields: Row = {name: cell for name, cell in cells.items() if cell} | {"keywords": keywords}
            if cells.keys() >= set(_MARKS):
                new, fields["unsupported"] = (_entries(cells[name]) for name in _MARKS)
                fields["keywords"] = [keyword | {"new": keyword["text"] in new} for keyword in keywords]
            yield fields
    except NoImageColumnError:
        raise SourceError(f"{path} is not a file of annotations: it has no column id.") from None


def is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(200).rstrip() in (header(marked=marked).rstrip() for marked in (False, True))


def _as_text(cell: str) -> str:
    """A leading apostrophe stops a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell


def _as_written(cell: str) -> str:
    return cell[1:] if _as_text(cell[1:]) == cell else cell


def _entries(cell: str) -> list[str]:
    return [entry.strip() for entry in cell.split(";") if entry.strip()]
