"""One JSON object a line."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from searchannot.outputs.rows import Row, whole_rows
from searchannot.sources.fields import Columns
from searchannot.sources.tables import jsonl_rows


def line_of(row: Row) -> bytes:
    return json.dumps(row, ensure_ascii=False).encode() + b"\n"


def write(rows: Iterable[Row], path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(map(line_of, rows))


def read(path: Path) -> Iterator[Row]:
    return whole_rows(path, jsonl_rows(path, Columns()))


def is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            row = json.loads(file.readline(1 << 24))
        except ValueError:
            return False
    return isinstance(row, dict) and list(row)[:2] == ["id", "keywords"] and bool(row.keys() & {"pages", "error"})
