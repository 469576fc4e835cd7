"""Parquet, with the same nested rows as JSON Lines."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from searchannot.files import rename_over, replacing
from searchannot.outputs.rows import JOINING, Row
from searchannot.sources.tables.arrow import open_parquet, records

_ROWS_PER_GROUP = 8192
_MARK = {b"writer": b"searchannot"}


@cache
def _schema(*, marked: bool) -> pa.Schema:
    number, text, texts = pa.float64(), pa.string(), pa.list_(pa.string())
    keyword = {"text": text, "score": number, "evidence": texts, "p1": number, "p2": number, "concept": text}
    columns = {
        "id": text,
        "keywords": pa.list_(
            pa.struct(keyword | ({"new": pa.bool_()} if marked else {}) | {"origin": text, "parents": texts})
        ),
        "file": text,
        "member": text,
        "offset": pa.int64(),
        "pages": pa.struct({"vectors": pa.int64(), "text": pa.int64()}),
        "error": text,
    }
    if not marked:
        return pa.schema(columns | {"identity": text}, _MARK)
    joining = dict.fromkeys(JOINING, text) | {"match": number}
    return pa.schema(columns | {"unsupported": texts, "identity": text} | joining, _MARK)


def header(*, marked: bool) -> bytes:
    """Return the start of an unfinished file.

    A Parquet file cannot be added to, so until it is sealed it is an Arrow stream: a schema, then batches.
    """
    return bytes(_schema(marked=marked).serialize())


def encode(rows: list[Row], *, marked: bool) -> bytes:
    return bytes(pa.RecordBatch.from_pylist(rows, _schema(marked=marked)).serialize())


def seal(joined: Path, path: Path) -> None:
    with (
        replacing(joined.with_suffix(".sealed")) as partial,
        joined.open("rb") as file,
        pa.ipc.open_stream(file) as batches,
        pq.ParquetWriter(partial, batches.schema, compression="zstd") as writer,
    ):
        for group in _groups(batches):
            writer.write_table(pa.Table.from_batches(group, batches.schema))
    rename_over(joined.with_suffix(".sealed"), path)


def _groups(batches: Iterable[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    group: list[pa.RecordBatch] = []
    for batch in batches:
        if sum(map(len, group)) >= _ROWS_PER_GROUP:
            yield group
            group = []
        group.append(batch)
    yield group


def read(path: Path) -> Iterator[Row]:
    with open_parquet(path) as file:
        yield from records(file, file.schema_arrow.names)


def is_ours(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return bool(pq.read_schema(file).metadata == _MARK)
    except pa.ArrowException:
        return False
