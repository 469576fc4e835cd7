"""One JSON object a line."""

from collections.abc import Iterator
from pathlib import Path

import orjson

from searchannot.outputs.rows import Row, rename_whole, whole_rows
from searchannot.sources.fields import Columns
from searchannot.sources.tables import jsonl_rows


def line_of(row: Row) -> bytes:
    return orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)


def header(*, marked: bool) -> bytes:
    return b""


def encode(rows: list[Row], *, marked: bool) -> bytes:
    return b"".join(map(line_of, rows))


seal = rename_whole


def read(path: Path) -> Iterator[Row]:
    return whole_rows(path, jsonl_rows(path, Columns()))


def is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            row = orjson.loads(file.readline(1 << 24))
        except ValueError:
            return False
    return isinstance(row, dict) and list(row)[:2] == ["id", "keywords"] and bool(row.keys() & {"pages", "error"})
