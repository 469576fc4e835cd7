"""Annotations in, a file out and back again, in the format that its extension names."""

import os
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from searchannot.errors import OutputError, SourceError
from searchannot.files import replacing
from searchannot.outputs.rows import Row, annotation_of, row_of
from searchannot.results import Annotation

_MODULES = {".jsonl": "json_lines", ".csv": "spreadsheet", ".parquet": "parquet"}


class Format(Protocol):
    """What each format's module provides."""

    def write(self, rows: Iterable[Row], path: Path) -> None: ...

    def read(self, path: Path) -> Iterator[Row]: ...

    def is_ours(self, path: Path) -> bool:
        """Whether the file holds annotations, and so can be made again."""


def write_annotations(
    annotations: Iterable[Annotation], path: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    """Stream to a `.jsonl`, `.csv` or `.parquet` file, which appears only once it is complete.

    Earlier annotations at `path` are replaced; any other file only if `overwrite`.
    """
    path = Path(path)
    output = _format_of(path, "write")
    if path.exists() and path.stat().st_size and not (overwrite or output.is_ours(path)):
        raise OutputError(f"{path} exists and is not a file of annotations. Choose another name, or pass --overwrite.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        output.write(map(row_of, annotations), partial)


def read_annotations(path: str | os.PathLike[str]) -> Iterator[Annotation]:
    """Stream what `write_annotations` wrote, which may since have been edited. A CSV has no evidence."""
    path = Path(path)
    if not path.is_file():
        raise SourceError(f"There is no file of annotations at {path}. Make one with `searchannot annotate -o`.")
    for number, row in enumerate(_format_of(path, "read").read(path), 1):
        try:
            yield annotation_of(row, path.absolute().parent)
        except ValueError as error:
            raise SourceError(f"Row {number} of {path} is not an annotation: {error}.") from None


def _format_of(path: Path, verb: str) -> Format:
    if path.suffix.lower() not in _MODULES or path.is_dir():
        raise OutputError(f"Cannot {verb} {path}: give a file name that ends in {', '.join(_MODULES)}.")
    return cast(Format, import_module(f"{__name__}.{_MODULES[path.suffix.lower()]}"))
