"""The commands that ask about pictures: `annotate`, `mine` and `search`."""

import sys
from typing import Annotated, Any, Unpack

from typer import Argument, Option

import searchannot
from searchannot.cli.options import (
    CHOOSING,
    SEARCHING,
    AsJson,
    CollectionFolder,
    Config,
    ImageColumn,
    Model,
    OptionalCollection,
    Output,
    Overwrite,
    Scheduler,
    Sources,
    Workers,
    with_options,
)
from searchannot.options import Options


@with_options(*CHOOSING, *SEARCHING)
def annotate(
    sources: Sources,
    collection: OptionalCollection = None,
    output: Output = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    image_column: ImageColumn = None,
    config: Config = None,
    model: Model = None,
    **options: Unpack[Options],
) -> None:
    """Give keywords to pictures: from a built-in vocabulary, and from the text of similar ones.

    Every input gets one row. An unreadable one has an error in place of keywords. After an
    interruption, the same command with -o goes on from where it stopped.

    \b
    searchannot annotate photos/
    searchannot annotate photos/ -c collection/ --top 5 -o keywords.csv
    """
    from searchannot.cli.rows import print_pace, rows_to
    from searchannot.cli.terminal import messages, reporting

    opened = searchannot.Collection(collection, config=config, model=model)
    with rows_to(output) as target, reporting(resumable=bool(output)) as progress:
        report = searchannot.annotate(
            sources,
            opened,
            target,
            columns=searchannot.Columns(image_column),
            overwrite=overwrite,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
            **options,
        )
    messages.print(f"Annotated {report.annotated:,}, skipped {report.skipped:,}.")
    print_pace(report)


@with_options(*CHOOSING, *SEARCHING)
def mine(
    collection: CollectionFolder,
    output: Output = None,
    match: Annotated[
        bool, Option("--match", help="Give each row the probability that its own text belongs to it. It is slower.")
    ] = False,
    model: Model = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **options: Unpack[Options],
) -> None:
    """Annotate every image of a collection from the others.

    Every input gets one row, with its key, url, text and copy_group. An image's copies are left out
    of its neighbours. Each keyword is marked if it is new to the image, and each row lists the
    image's own words that the others speak against. After an interruption, the same command with -o
    goes on from where it stopped.

    \b
    searchannot mine -c collection/ -o mined.parquet
    searchannot mine -c /shared/collection -o mined.jsonl --scheduler tcp://head:8786
    """
    from searchannot.cli.rows import print_pace, rows_to
    from searchannot.cli.terminal import messages, reporting

    with rows_to(output) as target, reporting(resumable=bool(output)) as progress:
        report = searchannot.mine(
            searchannot.Collection(collection, model=model),
            target,
            match=match,
            overwrite=overwrite,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
            **options,
        )
    messages.print(
        f"Mined {report.annotated:,} images: {report.keywords:,} keywords, {report.new:,} of them new. "
        f"{report.unsupported:,} of their own words are unsupported."
        + f" {report.mismatched:,} have a match below 0.5."
        * match
    )
    print_pace(report)


@with_options(*SEARCHING, "relevant", "irrelevant")
def search(
    collection: CollectionFolder,
    image: Annotated[
        str | None,
        Argument(
            metavar="[IMAGE]", help="The picture to search with or, for a collection of vectors, a .npy file of one."
        ),
    ] = None,
    text: Annotated[str | None, Option(metavar="SENTENCE", help="Search by this, in place of a picture.")] = None,
    source: Annotated[str | None, Option(metavar="NAME", help="With --text: keep to this source.")] = None,
    top: Annotated[int, Option(min=1, metavar="N", help="Neighbours to list.")] = 10,
    as_json: AsJson = False,
    model: Model = None,
    **options: Any,
) -> None:
    """List the collection's pictures that are most like one picture, or that a sentence describes.

    Also shows the clusters that their texts form, and the pages read. In a pipe, or with --json,
    it prints one JSON object for each neighbour. A sentence is compared with the pictures themselves,
    so they need no text.

    \b
    searchannot search photo.jpg -c collection/
    searchannot search --text "a tiger swimming" -c collection/ --source crawl
    """
    from searchannot.cli.terminal import harmless, messages, print_table, reporting
    from searchannot.outputs.json_lines import line_of
    from searchannot.outputs.rows import location_fields

    if (image is None) == (text is None):
        raise searchannot.SettingsError("Give either a picture or --text.")
    for name, value in (options | {"source": source}).items():
        if value and name != "recall" and (name == "source") == (text is None):
            raise searchannot.SettingsError(
                f"--{name.replace('_', '-')} does not apply {'with' if text else 'without'} --text."
            )
    with reporting():
        opened = searchannot.Collection(collection, model=model)
        if image is not None:
            result = opened.search(image, top=top, **options)
        else:
            result = opened.search_text(text or "", top=top, source=source, recall=options["recall"])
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
