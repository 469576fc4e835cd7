"""CSV for spreadsheets: one row a picture, with its keywords in one cell."""

import csv
from collections.abc import Iterable
from pathlib import Path

from searchannot.outputs.rows import Row

_HEADER = ("id", "keywords", "scores", "file", "member", "offset", "error")
_FORMULA_STARTS = tuple("=+-@\t\r")


def write(rows: Iterable[Row], path: Path) -> None:
    # Without the byte-order mark, Excel reads UTF-8 as another encoding.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_HEADER)
        for row in rows:
            cells = row | {
                "keywords": "; ".join(keyword["text"] for keyword in row["keywords"]),
                "scores": "; ".join(str(keyword["score"]) for keyword in row["keywords"]),
            }
            writer.writerow(_as_text(str(cells.get(name, ""))) for name in _HEADER)


def is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(200).rstrip() == ",".join(_HEADER).encode("utf-8-sig")


def _as_text(cell: str) -> str:
    """A leading apostrophe stops a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell
