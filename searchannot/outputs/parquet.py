"""Parquet, with the same nested rows as JSON Lines."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from searchannot.outputs.rows import Row
from searchannot.sources.arrow import open_parquet, records

_ROWS_PER_GROUP = 8192
_MARK = {b"writer": b"searchannot"}
_KEYWORD = pa.struct(
    {
        "text": pa.string(),
        "score": pa.float64(),
        "evidence": pa.list_(pa.string()),
        "p1": pa.float64(),
        "p2": pa.float64(),
        "concept": pa.string(),
    }
)
_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "keywords": pa.list_(_KEYWORD),
        "file": pa.string(),
        "member": pa.string(),
        "offset": pa.int64(),
        "pages": pa.struct({"vectors": pa.int64(), "text": pa.int64()}),
        "error": pa.string(),
    },
    _MARK,
)


def write(rows: Iterable[Row], path: Path) -> None:
    remaining = iter(rows)
    with pq.ParquetWriter(path, _SCHEMA, compression="zstd") as writer:
        while group := list(islice(remaining, _ROWS_PER_GROUP)):
            writer.write_table(pa.Table.from_pylist(group, _SCHEMA))


def read(path: Path) -> Iterator[Row]:
    with open_parquet(path) as file:
        yield from records(file, file.schema_arrow.names)


def is_ours(path: Path) -> bool:
    try:
        return bool(pq.read_schema(path).metadata == _MARK)
    except pa.ArrowException:
        return False
