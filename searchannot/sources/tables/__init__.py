"""Stream the rows of a table, in the format that its extension names."""

import codecs
import json
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from searchannot.errors import SourceError
from searchannot.sources.fields import Columns
from searchannot.sources.item import NOT_UTF8
from searchannot.sources.tables.delimited import csv_rows
from searchannot.sources.tables.rows import TOO_LONG, Row, bounded_lines, check_columns, not_utf8

_DEEPEST = 100


def jsonl_rows(path: Path, columns: Columns) -> Iterator[Row]:
    for number, line in _filled_lines(path):
        try:
            if line is None:
                yield Row(number, [], TOO_LONG)
            else:
                # Encoding it again fails on bytes that were not UTF-8, which then cost only their own row.
                yield _object_row(number, json.loads(line if line.isascii() else line.encode()), columns)
        except UnicodeError:
            yield Row(number, [], NOT_UTF8)
        except (ValueError, RecursionError) as error:
            yield Row(number, [], f"not one JSON object in UTF-8: {error}")


def _filled_lines(path: Path) -> Iterator[tuple[int, str | None]]:
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(bounded_lines(file), 1):
            if number == 1 and "\0" in (line or ""):  # No row of such a file could be read.
                raise not_utf8(path)
            if line is None or not line.isspace():
                yield number, line


def json_rows(path: Path, columns: Columns, member: str | None = None) -> Iterator[Row]:
    """Yield the objects of the list that is the whole file, or that is one `member` of it."""
    import ijson

    try:
        with codecs.EncodedFile(path.open("rb"), "utf-8", "utf-8-sig") as file:
            records = ijson.items(_Shallow(file.read), f"{member}.item" if member else "item", use_float=True)
            yield from (_object_row(number, record, columns) for number, record in enumerate(records, 1))
    except UnicodeError:
        raise not_utf8(path) from None
    except RecursionError:
        raise SourceError(f"{path} has lists or objects nested more than {_DEEPEST} deep.") from None
    except (ijson.JSONError, ValueError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise SourceError(
            f"{path} is not JSON in UTF-8: {reason}. Save it as UTF-8, and name it .jsonl if each line is JSON."
        ) from None


class _Shallow:
    """A stream of JSON that refuses deep nesting, for which ijson's memory grows with the square of the depth."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read, self._depth, self._in_string, self._escape = read, 0, False, b""

    def read(self, size: int) -> bytes:
        content = self._read(size)
        plain = (self._escape + content).replace(b"\\\\", b"").replace(b'\\"', b"")
        pieces, self._escape = plain.split(b'"'), b"\\" * plain.endswith(b"\\")
        outside = (
            np.frombuffer(b"".join([b" ", *pieces[self._in_string :: 2]]), np.uint8) | 0x20
        )  # [ becomes {, and ] }.
        depths = self._depth + np.cumsum((outside == ord("{")).astype(int) - (outside == ord("}")))
        if depths.max() > _DEEPEST:
            raise RecursionError
        self._depth, self._in_string = int(depths[-1]), self._in_string == bool(len(pieces) % 2)
        return content


def _object_row(number: int, record: object, columns: Columns) -> Row:
    if not isinstance(record, dict):
        return Row(number, [], "not a JSON object")
    columns.note(record)
    return Row(number, list(record.items()))


def parquet_rows(path: Path, columns: Columns) -> Iterator[Row]:
    from searchannot.sources.tables.arrow import described_records, open_parquet

    with open_parquet(path) as file:
        names = file.schema_arrow.names
        if not columns.is_header(names) and {"status", "error_message"} <= set(names):
            raise SourceError(f"{path} only lists a shard's rows. Give the crawl's folder, {path.parent}.")
        check_columns(path, names, columns)
        records = described_records(file, columns, [columns.image_column(names) or ""])
        yield from (Row(number, list(record.items())) for number, record in enumerate(records, 1))


TABLES: dict[str, Callable[[Path, Columns], Iterator[Row]]] = {
    ".csv": csv_rows,
    ".tsv": csv_rows,
    **{f".tsv{part:03}": csv_rows for part in range(20)},  # Unsplash's datasets come in numbered parts.
    ".jsonl": jsonl_rows,
    ".ndjson": jsonl_rows,
    ".parquet": parquet_rows,
    ".json": json_rows,
    ".txt": csv_rows,
}


def row_count(path: Path, columns: Columns) -> int:
    read = TABLES[path.suffix.lower()]
    return sum(1 for _ in (_filled_lines(path) if read is jsonl_rows else read(path, columns)))
