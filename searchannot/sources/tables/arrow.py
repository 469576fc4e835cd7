"""Stream a Parquet file's records. Importing this imports pyarrow, which is slow."""

import json
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from searchannot.errors import SourceError
from searchannot.sources.fields import Columns
from searchannot.sources.tag_lists import split_tags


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


def described_records(file: Any, columns: Columns, also: Container[str], batch: int = 1024) -> Iterator[dict[str, Any]]:
    """Yield the columns that describe a picture, and those in `also`. Class labels come as keywords.

    Any other column of strings is not read, and has a stand-in, so that it can be named as passed over.
    """
    labels = {name: feature for name, feature in _features(file).items() if _has_labels(feature)}
    wanted = [name for name in file.schema_arrow.names if columns.describes(name) or name in also or name in labels]
    types = {field.name: str(field.type) for field in file.schema_arrow if field.name not in wanted}
    unread = {
        n: ["words"] if "list<" in t else "words" for n, t in types.items() if "string" in t and "binary" not in t
    }
    columns.note(file.schema_arrow.names)
    for record in records(file, wanted, batch):
        if labels:
            classes = [_labels(feature, record.pop(name, None)) for name, feature in labels.items()]
            own = record.get("keywords")
            record["keywords"] = [split_tags(own) if isinstance(own, str) else own, *classes]
        yield record | unread if unread else record


def binary_columns(file: Any) -> list[str]:
    """Return the names of the columns of plain bytes, or of Hugging Face's {bytes, path}."""

    def holds_bytes(kind: Any) -> bool:
        if pa.types.is_struct(kind):
            return bool(kind.get_field_index("bytes") >= 0)
        return kind in (pa.binary(), pa.large_binary(), pa.binary_view())

    return [field.name for field in file.schema_arrow if holds_bytes(field.type)]


def _features(file: Any) -> dict[str, Any]:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return dict(json.loads(file.schema_arrow.metadata[b"huggingface"])["info"]["features"])
    return {}


def _has_labels(feature: object) -> bool:
    return '"names": [' in json.dumps(feature)


def _labels(feature: Any, value: object) -> list[str]:
    """Return the names of the Hugging Face class labels in a cell, which may be inside lists and structs."""
    match feature, value:
        case ([inner], _) | ({"feature": inner}, _):
            return _labels(inner, value)
        case _, list(entries):
            return [name for entry in entries for name in _labels(feature, entry)]
        case {"names": list(names)}, int(number) if 0 <= number < len(names):
            return str(names[number]).replace("_", " ").split(", ")  # ImageNet's classes are lists of synonyms.
        case dict(), dict(fields):
            return [name for field, entry in fields.items() for name in _labels(feature.get(field), entry)]
    return []
