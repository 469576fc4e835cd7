"""`searchannot io-curve`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

import searchannot
from searchannot.cli.options import Model


def io_curve(
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder for curve.json, .csv, .png and .pdf.")
    ],
    base: Annotated[
        Path | None,
        Argument(metavar="BASE", help="Bare vectors: .npy, .fvecs, .bvecs, .fbin or ann-benchmarks HDF5."),
    ] = None,
    collection: Annotated[
        Path | None, Option("--collection", "-c", metavar="DIR", help="A collection, in place of BASE.")
    ] = None,
    queries: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Vectors or, with -c, pictures. Default: an HDF5 file's own, or a sample of the collection.",
        ),
    ] = None,
    k: Annotated[int, Option("-k", min=1, metavar="N", help="Neighbours to find.")] = 100,
    splits: Annotated[
        list[str] | None, Option("--split", metavar="K:V", help="Another split to trace, such as 5:5. Repeatable.")
    ] = None,
    sample: Annotated[int, Option(min=1, max=100_000, metavar="N", help="The most queries to use.")] = 500,
    keywords: Annotated[bool, Option("--keywords", help="Also measure keyword quality, on a collection.")] = False,
    config: Annotated[
        str | None, Option(metavar="PRESET|FILE", help="The index settings for BASE. Default: default.")
    ] = None,
    model: Model = None,
) -> None:
    """Measure approximation error and recall against pages read.

    Traces the k-means member (K), the VA+ member (V) and both under one budget (K+V), from one page
    until recall levels off. True distances are computed from the full vectors.

    \b
    searchannot io-curve -c collection/ -k 2000 -o curve/
    searchannot io-curve base.fvecs --queries query.fvecs -k 100 -o curve/ --split 5:5
    """
    from searchannot.cli.terminal import harmless, messages, print_table, reporting
    from searchannot.evaluation.curve_runs import curve_of_collection, curve_of_vectors, write_curve
    from searchannot.settings import load_settings

    if (base is None) == (collection is None):
        raise BadParameter("give either a file of vectors, or a collection with -c.")
    if (base and keywords) or (collection and config):
        raise BadParameter("--keywords is for a collection, and --config is for bare vectors.")
    ratios = [_ratio(split) for split in splits or ()]
    output.mkdir(parents=True, exist_ok=True)
    with reporting() as progress:
        if base:
            points = curve_of_vectors(
                base, queries, k, load_settings(config or "default").index, ratios, sample, output, progress
            )
        elif collection:
            opened = searchannot.Collection(collection, model=model)
            points = curve_of_collection(opened, queries, k, ratios, sample, keywords=keywords, progress=progress)
    write_curve(points, k, output)

    def first_reaching(name: str, recall: float) -> object:
        return next((point.pages for point in points if point.index == name and point.recall >= recall), "never")

    recalls, names = (0.8, 0.9, 0.95), dict.fromkeys(point.index for point in points)
    rows = ((name, *(first_reaching(name, recall) for recall in recalls)) for name in names)
    print_table(("pages for recall", *map(str, recalls)), rows)
    messages.print(f"Wrote curve.json, curve.csv, curve.png and curve.pdf in {harmless(str(output))}.")


def _ratio(split: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,4}):(\d{1,4})", split.strip())
    if not match or not int(match[1]) + int(match[2]):
        raise BadParameter(f"--split takes K's and V's shares as whole numbers, such as 7:3, not {split}.")
    return int(match[1]), int(match[2])
