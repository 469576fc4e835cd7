"""Stream a Parquet file's records. Importing this imports pyarrow, which is slow."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from searchannot.errors import SourceError


@contextmanager
def open_parquet(path: Path) -> Iterator[Any]:
    try:
        # With a buffer, a column is read a page at a time, not a row group at a time.
        with path.open("rb") as handle, pq.ParquetFile(handle, buffer_size=1 << 20, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise SourceError(f"{path} is cut off, damaged or not Parquet: {error}") from error


def records(file: Any, names: Sequence[str], batch: int = 1024, group: int | None = None) -> Iterator[dict[str, Any]]:
    for rows in file.iter_batches(batch, None if group is None else [group], names, use_threads=False):
        yield from rows.to_pylist()


def binary_columns(file: Any) -> list[str]:
    """Those of plain bytes, or of Hugging Face's {bytes, path}."""

    def holds_bytes(kind: Any) -> bool:
        if pa.types.is_struct(kind):
            return bool(kind.get_field_index("bytes") >= 0)
        return kind in (pa.binary(), pa.large_binary(), pa.binary_view())

    return [field.name for field in file.schema_arrow if holds_bytes(field.type)]


def class_names(file: Any) -> dict[str, list[str]]:
    """For each column of Hugging Face class labels, the names that its numbers stand for."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        features = json.loads(file.schema_arrow.metadata[b"huggingface"])["info"]["features"]
        return {name: kind["names"] for name, kind in features.items() if isinstance(kind, dict) and "names" in kind}
    return {}
