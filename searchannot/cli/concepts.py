"""`searchannot concepts`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import searchannot
from searchannot.cli.options import AsJson, CollectionFolder
from searchannot.errors import CollectionError, OutputError


def concepts(
    collection: CollectionFolder,
    plot: Annotated[
        Path | None,
        Option("--plot", "-o", metavar="FILE", help="Plot the inter-level distances, as .png, .pdf or .svg."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the concepts: groups of related keywords.

    In a pipe, or with --json, it prints one JSON object for each concept.
    """
    from searchannot.cli.terminal import print_table
    from searchannot.outputs.json_lines import line_of

    opened = searchannot.Collection(collection)
    if not (found := opened.concepts()):
        raise CollectionError(
            f"{collection} has too little text for concepts: they need four words used three times each."
        )
    if plot:
        from searchannot.evaluation.plots import plot_concepts

        if plot.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise OutputError(f"Cannot write {plot}: give a file name that ends in .png, .pdf or .svg.")
        plot.parent.mkdir(parents=True, exist_ok=True)
        plot_concepts(opened.store.model.concepts, plot)
    if as_json or not sys.stdout.isatty():
        sys.stdout.buffer.writelines(line_of(vars(concept)) for concept in found)
    else:
        print_table(("concept", "uses", "keywords"), ((c.name, f"{c.uses:,}", ", ".join(c.keywords)) for c in found))
