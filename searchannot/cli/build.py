"""`searchannot build`."""

from typing import Annotated

from typer import Option

import searchannot
from searchannot.cli.options import CollectionFolder, ImageColumn, KeywordColumns, Sources, TextColumns


def build(
    sources: Sources,
    collection: CollectionFolder,
    config: Annotated[
        str | None,
        Option(
            metavar="PRESET|FILE",
            help="default (SigLIP, an 813 MB download), fast (DINOv2-small, 88 MB), li2006 (no download), "
            "or a TOML file that extends one. An existing collection keeps its own.",
        ),
    ] = None,
    image_column: ImageColumn = None,
    text_columns: TextColumns = None,
    keyword_columns: KeywordColumns = None,
) -> None:
    """Create, add to or resume a collection of captioned pictures.

    A picture's text comes from a .txt or .json file of the same name, or from its manifest row.
    Unreadable pictures are skipped and reported. A second run encodes only what is new.

    \b
    searchannot build crawl/ -c collection/
    searchannot build photos.csv -c collection/ --config fast
    """
    from searchannot.cli.terminal import harmless, messages, reporting

    columns = searchannot.Columns(image_column, tuple(text_columns or ()), tuple(keyword_columns or ()))
    with reporting() as progress:
        report = searchannot.build(sources, collection, config, columns=columns, progress=progress)
    messages.print(
        f"Added {report.added:,}, updated {report.updated:,}, unchanged {report.unchanged:,}, "
        f"duplicates {report.duplicates:,}, skipped {report.skipped:,}.\n"
        f"{harmless(str(collection))} holds {report.images:,} images, {report.images_without_text:,} of them without text."
    )
    if report.images_without_text == report.images:
        messages.print("It needs pictures with text to give keywords: see `searchannot build -h`.", style="yellow")
