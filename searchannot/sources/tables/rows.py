"""What the readers of tables share: rows, lines of bounded length, and the check of a header."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from searchannot.errors import SourceError
from searchannot.sources.fields import Cells, Columns, listed
from searchannot.sources.item import MOST_RECORD_BYTES, NOT_UTF8

TOO_LONG = f"the row is over the limit of {MOST_RECORD_BYTES:,} characters"


class Row(NamedTuple):
    number: int
    cells: Cells
    error: str | None = None


class NoImageColumnError(SourceError):
    """A table that names no pictures, and so may not be meant as a manifest at all."""

    def __init__(self, path: Path, names: Sequence[str], columns: Columns) -> None:
        super().__init__(
            f"{path} has no column {' or '.join(columns.image_names)} (found: {listed(names)}). "
            "Name the one that holds the pictures' paths with --image-column."
        )


def not_utf8(path: Path) -> SourceError:
    return SourceError(f"{path} is {NOT_UTF8}.")


def bounded_lines(file: IO[str]) -> Iterator[str | None]:
    """Yield a file's lines, with None for one over the limit, which is passed over without being held."""
    while line := file.readline(MOST_RECORD_BYTES):
        whole = True
        while len(line) == MOST_RECORD_BYTES and not line.endswith("\n"):
            line, whole = file.readline(MOST_RECORD_BYTES), False
        yield line if whole else None


def check_columns(path: Path, names: Sequence[str], columns: Columns) -> None:
    if not columns.is_header(names):
        raise NoImageColumnError(path, names, columns)
    columns.require(path, names)
