"""Annotations in, a file out and back again, in the format that its extension names."""

import os
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Protocol, cast

from searchannot.addresses import named
from searchannot.errors import OutputError, SourceError
from searchannot.files import replacing, stand_in
from searchannot.outputs.rows import Row, annotation_of, row_of
from searchannot.results import Annotation

_MODULES = {".jsonl": "json_lines", ".csv": "spreadsheet", ".parquet": "parquet"}
_ROWS_AT_ONCE = 1024


class Format(Protocol):
    """What each format's module provides. Only `marked` rows, which are from `mine`, have its fields."""

    def header(self, *, marked: bool) -> bytes: ...

    def encode(self, rows: list[Row], *, marked: bool) -> bytes:
        """Encode a run of rows. Workers make these, and they are joined end to end after the header."""

    def seal(self, joined: Path, path: Path) -> None:
        """Make the finished file, all at once, from the file of what was joined."""

    def read(self, path: Path) -> Iterator[Row]: ...

    def is_ours(self, path: Path) -> bool:
        """Tell whether the file holds annotations, and so can be made again."""


def format_of(suffix: str) -> Format:
    return cast(Format, import_module(f"{__name__}.{_MODULES[suffix]}"))


def destination(output: str | os.PathLike[str] | BinaryIO, *, overwrite: bool) -> tuple[Path | BinaryIO, str]:
    """Return where rows may be written, and the suffix of their format. A stream takes JSON Lines."""
    if not isinstance(output, str | os.PathLike):
        return output, ".jsonl"
    if str(path := named(output)).startswith(("http://", "https://")):
        raise OutputError(f"Cannot write {path}: a web server is only read. Give a file on a disk or in a bucket.")
    suffix = _suffix_of(path, "write")
    if path.exists() and path.stat().st_size and not (overwrite or format_of(suffix).is_ours(path)):
        raise OutputError(f"{path} exists and is not a file of annotations. Choose another name, or pass --overwrite.")
    return path, suffix


def write_annotations(
    annotations: Iterable[Annotation], path: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    """Stream to a `.jsonl`, `.csv` or `.parquet` file, which appears only once it is complete.

    Earlier annotations at `path` are replaced; any other file only if `overwrite`.
    """
    output, rows = format_of(destination(path := named(path), overwrite=overwrite)[1]), map(row_of, annotations)
    stand_in(path).parent.mkdir(parents=True, exist_ok=True)
    run = list(islice(rows, _ROWS_AT_ONCE))
    marked = any("unsupported" in row for row in run)
    with replacing(path) as partial:
        with partial.open("wb") as file:
            file.write(output.header(marked=marked))
            while run:
                file.write(output.encode(run, marked=marked))
                run = list(islice(rows, _ROWS_AT_ONCE))
        output.seal(partial, partial)


def read_annotations(path: str | os.PathLike[str]) -> Iterator[Annotation]:
    """Stream what `write_annotations` wrote, which may since have been edited. A CSV has no evidence."""
    path = named(path)
    if not path.is_file():
        raise SourceError(f"There is no file of annotations at {path}. Make one with `searchannot annotate -o`.")
    for number, row in enumerate(format_of(_suffix_of(path, "read")).read(path), 1):
        try:
            yield annotation_of(row, path.absolute().parent)
        except ValueError as error:
            raise SourceError(f"Row {number} of {path} is not an annotation: {error}.") from None


def _suffix_of(path: Path, verb: str) -> str:
    if path.suffix.lower() not in _MODULES or path.is_dir():
        raise OutputError(f"Cannot {verb} {path}: give a file name that ends in {', '.join(_MODULES)}.")
    return path.suffix.lower()
