"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Sources = Annotated[
    list[Path],
    Argument(
        metavar="SOURCE",
        help="Pictures, folders, crawls, shards, WARC files, saved pages, manifests or vectors made elsewhere.",
    ),
]
CollectionFolder = Annotated[Path, Option("--collection", "-c", metavar="DIR", help="The collection's folder.")]
IoBudget = Annotated[
    int | None,
    Option(
        min=1,
        metavar="PAGES",
        help="The most 8 KB index pages that a query may read.",
    ),
]
Model = Annotated[
    str | None,
    Option(metavar="FOLDER|NAME", help="Where the collection's model is, if not where it was at build time."),
]
ImageColumn = Annotated[
    str | None,
    Option(metavar="NAME", help="A manifest's column of picture paths. Default: file_name, path, image and the like."),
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
Recall = Annotated[
    float | None,
    Option(
        min=0.01,
        max=1,
        metavar="R",
        help="Or else, the share of the true neighbours to find. Default: the collection's own, 0.9.",
    ),
]
Vocabulary = Annotated[
    Path | None, Option(metavar="FILE", help="Give only the keywords in this file, one a line, in its spelling.")
]
Exclude = Annotated[Path | None, Option(metavar="FILE", help="Never give the keywords in this file, one a line.")]
Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="OUT",
        help="A .jsonl, .csv or .parquet file. Default: a table on a terminal, JSON Lines in a pipe.",
    ),
]
Top = Annotated[
    int | None, Option(min=1, metavar="N", help="Keywords for each picture. Default: 10, or 5 to 10 for li2006.")
]
MinScore = Annotated[
    float | None, Option(min=0, max=1, metavar="P", help="Leave out the keywords whose probability is below this.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace OUT even if it is not a file of annotations.")]
Workers = Annotated[int | None, Option(min=1, metavar="N", help="The cores to use. Default: all.")]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers, such as tcp://head:8786. Needs [cluster]."),
]
