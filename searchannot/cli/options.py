"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Sources = Annotated[
    list[Path],
    Argument(
        metavar="SOURCE...",
        help="Pictures, folders of them, tar shards, folders of shards, or CSV, JSON Lines or Parquet manifests.",
    ),
]
CollectionFolder = Annotated[Path, Option("--collection", "-c", metavar="DIR", help="The collection's folder.")]
IoBudget = Annotated[
    int | None,
    Option(
        min=1,
        metavar="PAGES",
        help="The most 8 KB index pages a query may read. Default: enough for the collection's recall.",
    ),
]
Model = Annotated[
    str | None,
    Option(metavar="FOLDER|NAME", help="Where the collection's model is, if not where it was at build time."),
]
ImageColumn = Annotated[
    str | None,
    Option(metavar="NAME", help="A manifest's column of picture paths. Default: file_name, path or image_path."),
]
TextColumns = Annotated[
    list[str] | None,
    Option(
        "--text-column",
        metavar="NAME",
        help="A column of prose, besides title, caption, alt, text and description. Repeatable.",
    ),
]
KeywordColumns = Annotated[
    list[str] | None,
    Option(
        "--keywords-column", metavar="NAME", help="A column of keyword lists, besides keywords and tags. Repeatable."
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
