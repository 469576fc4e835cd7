"""The commands that measure quality: `evaluate` and `io-curve`."""

import json
import re
import sys
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, BadParameter, Option

import searchannot
from searchannot.cli.options import (
    SEARCHING,
    AsJson,
    Config,
    ImageColumn,
    KeywordColumns,
    Model,
    OptionalCollection,
    Sources,
    TextColumns,
    local,
    with_options,
)
from searchannot.options import Options


@with_options("vocabulary", "exclude", "own_words", *SEARCHING)
def evaluate(
    sources: Sources,
    collection: OptionalCollection = None,
    truth: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help='JSON Lines of "key" with "keywords" or "captions", in place of the sources\' own text.',
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="DIR",
            callback=local,
            help="A folder for evaluation.json and .png. Needs [plots].",
        ),
    ] = None,
    as_json: AsJson = False,
    image_column: ImageColumn = None,
    text_columns: TextColumns = None,
    keyword_columns: KeywordColumns = None,
    config: Config = None,
    model: Model = None,
    **options: Unpack[Options],
) -> None:
    """Score keywords against the text that pictures already have.

    Gives precision, recall and F1, by image and by word, for the top 1 to 10 keywords. Use pictures
    that are not in the collection.

    \b
    searchannot evaluate held-out/ -c collection/ -o scores/
    """
    from searchannot.cli.terminal import print_table, reporting

    columns = searchannot.Columns(image_column, tuple(text_columns or ()), tuple(keyword_columns or ()))
    opened = searchannot.Collection(collection, config=config, model=model)
    if output:
        from searchannot.evaluation.plots import plot_scores  # A missing extra is refused before the work.

        output.mkdir(parents=True, exist_ok=True)
    with reporting() as progress:
        result = searchannot.evaluate(
            opened,
            sources,
            truth,
            columns=columns,
            progress=progress,
            **options,
        )
    report = json.dumps(asdict(result), indent=1)
    if output:
        (output / "evaluation.json").write_text(report, "utf-8")
        plot_scores(result.scores, output / "evaluation.png")
    if as_json or not sys.stdout.isatty():
        print(report)
        return
    headings = "top", "image P", "image R", "image F1", "word P", "word R", "word F1", "words"
    print_table(
        headings, ((s.top, *(f"{value:.3f}" for value in astuple(s)[2:-1]), s.words_recalled) for s in result.scores)
    )
    print(f"\n{result.scores[0].images:,} pictures. Mined scores' calibration error: {result.calibration_error:.3f}.")


def io_curve(
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="DIR",
            callback=local,
            help="The folder for curve.json, .csv, .png and .pdf. Needs [plots].",
        ),
    ],
    base: Annotated[
        Path | None,
        Argument(
            metavar="BASE",
            help="Bare vectors: .npy, .npz, .fvecs, .bvecs, .fbin, .u8bin, .i8bin or ann-benchmarks HDF5.",
        ),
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
    refine: Annotated[bool, Option("--refine", help="Also trace K with refinement from the full vectors.")] = False,
    faiss: Annotated[
        list[str] | None,
        Option(metavar="FACTORY", help="A faiss index to trace too, such as IVF256,PQ16. Repeatable."),
    ] = None,
    results: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="JSON Lines of another index's ids and reads, to plot too. Repeatable."),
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
    searchannot io-curve base.fvecs --queries query.fvecs -k 100 -o curve/ --refine --faiss IVF256,PQ16
    """
    from searchannot.cli.terminal import harmless, messages, print_table, reporting
    from searchannot.evaluation.curve_runs import Request, curve_of_collection, curve_of_vectors, write_curve
    from searchannot.settings import load_settings

    if (base is None) == (collection is None):
        raise BadParameter("give either a file of vectors, or a collection with -c.")
    if (base and keywords) or (collection and (config or results)):
        raise BadParameter("--keywords is for a collection, and --config and --results are for bare vectors.")
    request = Request(k, sample, [_ratio(split) for split in splits or ()], refine, faiss or ())
    output.mkdir(parents=True, exist_ok=True)
    with reporting() as progress:
        if base:
            settings = load_settings(config or "default").index
            measured = curve_of_vectors(base, queries, request, settings, results or (), output, progress)
        elif collection:
            opened = searchannot.Collection(collection, model=model)
            measured = curve_of_collection(opened, queries, request, keywords=keywords, progress=progress)
    write_curve(measured, output)

    def first_reaching(label: str, recall: float) -> object:
        reaching = (point for point in measured.points if point.label == label and point.recall >= recall)
        return next((round(point.pages, 1) for point in reaching), "never")

    recalls, labels = (0.8, 0.9, 0.95, 0.99), dict.fromkeys(point.label for point in measured.points)
    rows = ((label, *(first_reaching(label, recall) for recall in recalls)) for label in labels)
    print_table(("pages for recall", *map(str, recalls)), rows)
    messages.print(f"Wrote curve.json, curve.csv, curve.png and curve.pdf in {harmless(str(output))}.")


def _ratio(split: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,4}):(\d{1,4})", split.strip())
    if not match or not int(match[1]) + int(match[2]):
        raise BadParameter(f"--split takes K's and V's shares as whole numbers, such as 7:3, not {split}.")
    return int(match[1]), int(match[2])
