"""`searchannot annotate`."""

import logging
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Option

import searchannot
from searchannot.cli.options import CollectionFolder, Exclude, ImageColumn, IoBudget, Model, Recall, Sources, Vocabulary
from searchannot.progress import Advance

_ROWS_PER_TABLE = 500


def annotate(
    sources: Sources,
    collection: CollectionFolder,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .jsonl, .csv or .parquet file. Default: a table on a terminal, JSON Lines in a pipe.",
        ),
    ] = None,
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="Keywords for each picture. Default: 10, or 5 to 10 for li2006.")
    ] = None,
    min_score: Annotated[
        float, Option(metavar="P", help="Leave out the keywords whose probability is below this.")
    ] = 0.0,
    vocabulary: Vocabulary = None,
    exclude: Exclude = None,
    io_budget: IoBudget = None,
    recall: Recall = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace OUT even if it is not a file of annotations.")
    ] = False,
    image_column: ImageColumn = None,
    model: Model = None,
) -> None:
    """Give keywords to pictures, from the text of similar ones.

    Every input gets one row. An unreadable one has an error in place of keywords.

    \b
    searchannot annotate photo.jpg -c collection/
    searchannot annotate photos/ -c collection/ --top 5 -o keywords.csv
    """
    from searchannot.cli.terminal import messages, reporting

    opened = searchannot.Collection(collection, model=model)
    with reporting() as progress:
        annotations = opened.annotate_all(
            sources,
            top=top,
            min_score=min_score,
            vocabulary=vocabulary,
            exclude=exclude,
            io_budget=io_budget,
            recall=recall,
            columns=searchannot.Columns(image_column),
        )
        tally = _Tally(annotations, progress("Annotating", None))
        if output:
            searchannot.write_annotations(tally, output, overwrite=overwrite)
        elif sys.stdout.isatty():
            shown = list(tally)
        else:
            _print_lines(tally)
    if not output and sys.stdout.isatty():
        print_keywords(shown)
    messages.print(f"Annotated {tally.annotated:,}, skipped {tally.skipped:,}.")


def print_keywords(annotations: "Iterable[searchannot.Annotation]") -> None:
    from searchannot.cli.terminal import print_table

    rows = (
        (a.id, f"error: {a.error}" if a.error else ", ".join(f"{k.text} {k.score:.2f}" for k in a.keywords))
        for a in annotations
    )
    while table := list(islice(rows, _ROWS_PER_TABLE)):
        print_table(("picture", "keywords"), table)


def _print_lines(annotations: "Iterable[searchannot.Annotation]") -> None:
    from searchannot.outputs.json_lines import line_of
    from searchannot.outputs.rows import row_of

    for annotation in annotations:
        sys.stdout.buffer.write(line_of(row_of(annotation)))
        sys.stdout.buffer.flush()


class _Tally:
    """Counts annotations as they pass, and reports those that failed."""

    def __init__(self, annotations: "Iterable[searchannot.Annotation]", advance: Advance) -> None:
        self._annotations, self._advance = annotations, advance
        self.annotated = self.skipped = 0

    def __iter__(self) -> "Iterator[searchannot.Annotation]":
        for annotation in self._annotations:
            if annotation.error:
                logging.getLogger(__name__).warning("Skipped %s: %s", annotation.id, annotation.error)
                self.skipped += 1
            else:
                self.annotated += 1
            self._advance(1)
            yield annotation
        if not self.annotated:
            raise searchannot.SourceError("Found no usable picture in what was given.")
