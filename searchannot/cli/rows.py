"""Show the rows and the summary of `annotate` and `mine`."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from searchannot.batch.running import JobReport
from searchannot.cli.terminal import duration, messages, print_table
from searchannot.outputs import read_annotations
from searchannot.results import Annotation

_ROWS_PER_TABLE = 500


@contextmanager
def rows_to(output: str | None) -> Iterator[str | Path | BinaryIO]:
    """Yield the file that was named, a pipe, or else a scratch file that is shown as a table afterwards."""
    if output or not sys.stdout.isatty():
        yield output or sys.stdout.buffer
        return
    with TemporaryDirectory() as scratch:
        yield (path := Path(scratch, "rows.jsonl"))
        print_keywords(read_annotations(path))


def print_keywords(annotations: Iterable[Annotation]) -> None:
    rows = ((annotation.id, _described(annotation)) for annotation in annotations)
    while table := list(islice(rows, _ROWS_PER_TABLE)):
        print_table(("picture", "keywords"), table)


def _described(annotation: Annotation) -> str:
    keywords = ", ".join(f"{k.text} {k.score:.2f}{' (new)' * bool(k.new)}" for k in annotation.keywords)
    unsupported = f"; unsupported: {', '.join(annotation.unsupported)}" if annotation.unsupported else ""
    match = "" if annotation.match is None else f"; match: {annotation.match:.2f}"
    return f"error: {annotation.error}" if annotation.error else keywords + unsupported + match


def print_pace(report: JobReport) -> None:
    rows = report.annotated + report.skipped - report.resumed
    earlier = f" An earlier run had done {report.resumed:,}." if report.resumed else ""
    if rows > 1 or earlier:
        messages.print(f"It took {duration(report.seconds)}, at {rows / report.seconds:,.1f} a second.{earlier}")
