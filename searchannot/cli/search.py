"""`searchannot search`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import searchannot
from searchannot.cli.options import AsJson, CollectionFolder, IoBudget, Model, Recall


def search(
    image: Annotated[
        Path,
        Argument(
            metavar="IMAGE", help="The picture to search with or, for a collection of vectors, a .npy file of one."
        ),
    ],
    collection: CollectionFolder,
    top: Annotated[int, Option(min=1, metavar="N", help="Neighbours to list.")] = 10,
    io_budget: IoBudget = None,
    recall: Recall = None,
    relevant: Annotated[
        list[str] | None, Option(metavar="ID", help="Feedback: a neighbour that is like IMAGE. Repeatable.")
    ] = None,
    irrelevant: Annotated[list[str] | None, Option(metavar="ID", help="A neighbour that is not. Repeatable.")] = None,
    as_json: AsJson = False,
    model: Model = None,
) -> None:
    """List the collection's pictures that are most like one picture.

    Also shows the clusters that their texts form, and the pages read. In a pipe, or with --json,
    it prints one JSON object for each neighbour.
    """
    from searchannot.cli.terminal import harmless, messages, print_table, reporting
    from searchannot.outputs.json_lines import line_of
    from searchannot.outputs.rows import location_fields

    with reporting():
        result = searchannot.Collection(collection, model=model).search(
            image, top=top, io_budget=io_budget, recall=recall, relevant=relevant or (), irrelevant=irrelevant or ()
        )
    if as_json or not sys.stdout.isatty():
        for neighbour in result.neighbours:
            clusters = [cluster.names[0] for cluster in result.clusters if neighbour.id in cluster.ids]
            row = {
                "id": neighbour.id,
                "similarity": neighbour.similarity,
                "texts": neighbour.texts,
                "clusters": clusters,
            }
            sys.stdout.buffer.write(line_of(row | location_fields(neighbour.location) | {"pages": vars(result.pages)}))
    else:
        rows = ((n.id, f"{n.similarity:.3f}", "; ".join(n.texts)[:200]) for n in result.neighbours)
        print_table(("picture", "similarity", "text"), rows)
        if result.clusters:
            messages.print(harmless("Clusters: " + ", ".join(f"{c.names[0]} ({c.size})" for c in result.clusters)))
    messages.print(f"Pages read: {result.pages.vectors:,} of vectors, {result.pages.text:,} of text.")
