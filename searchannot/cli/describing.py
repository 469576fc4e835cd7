"""The commands that describe a collection: `info` and `concepts`."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import searchannot
from searchannot.cli.options import AsJson, CollectionFolder, local
from searchannot.errors import CollectionError, OutputError


def info(collection: CollectionFolder, as_json: AsJson = False) -> None:
    """Describe a collection, and what was fitted to it."""
    facts = searchannot.Collection(collection).info()
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    from rich.filesize import decimal

    from searchannot.cli.terminal import print_table

    pages, search = facts["pages"], facts["fitted"]["search"]
    parameters, quality = facts["fitted"]["parameters"], facts["fitted"]["quality"]
    salience = parameters.pop("salience")
    rows = [
        (
            "images",
            f"{facts['images']:,} ({facts['images_without_text']:,} without text, {facts['reposts']:,} reposts)",
        ),
        *(("source", f"{name}: {path}") for name, path in facts["sources"].items()),
        ("encoder", f"{facts['encoder']['model']}, {facts['dimensions']} dimensions"),
        ("text", f"{facts['terms']:,} terms, {facts['concepts']:,} concepts"),
        (
            "boilerplate",
            ", ".join(facts["boilerplate"][:20]) + ", …" * (len(facts["boilerplate"]) > 20) or "none found",
        ),
        ("pages", ", ".join(f"{count:,} {name}" for name, count in pages.items())),
        (
            "search",
            f"recall {search['recall']:.2f} on held-out pictures, from {search['mean_pages']:,.1f} pages a query",
        ),
        ("fitted" if quality else "not fitted", _numbers(parameters)),
        ("salience", _numbers(salience)),
        (
            "quality",
            _numbers(quality) if quality else "not measured: too little text to tune on, so general values are used",
        ),
        ("changes", f"{facts['changes_since_fitting']:,} since fitting; {facts['awaiting_erasure']:,} await `compact`"),
        ("on disk", f"{decimal(facts['bytes'])} in {facts['segments']} segment(s), format {facts['format']}"),
    ]
    print_table(("", ""), rows)


def _numbers(values: dict[str, float]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {round(value, 3):g}" for name, value in values.items())


def concepts(
    collection: CollectionFolder,
    plot: Annotated[
        Path | None,
        Option(
            "--plot",
            "-o",
            metavar="FILE",
            callback=local,
            help="Plot the inter-level distances, as .png, .pdf or .svg. Needs [plots].",
        ),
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
