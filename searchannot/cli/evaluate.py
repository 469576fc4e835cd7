"""`searchannot evaluate`."""

import json
import sys
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Annotated

from typer import Option

import searchannot
from searchannot.cli import options


def evaluate(
    sources: options.Sources,
    collection: options.CollectionFolder,
    truth: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help='JSON Lines of "key" with "keywords" or "captions", in place of the sources\' own text.',
        ),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="A folder for evaluation.json and evaluation.png.")
    ] = None,
    as_json: options.AsJson = False,
    vocabulary: options.Vocabulary = None,
    exclude: options.Exclude = None,
    io_budget: options.IoBudget = None,
    recall: options.Recall = None,
    image_column: options.ImageColumn = None,
    text_columns: options.TextColumns = None,
    keyword_columns: options.KeywordColumns = None,
    model: options.Model = None,
) -> None:
    """Score keywords against the text that pictures already have.

    Gives precision, recall and F1, by image and by word, for the top 1 to 10 keywords. Use pictures
    that are not in the collection.

    \b
    searchannot evaluate held-out/ -c collection/ -o scores/
    """
    from searchannot.cli.terminal import print_table, reporting

    columns = searchannot.Columns(image_column, tuple(text_columns or ()), tuple(keyword_columns or ()))
    opened = searchannot.Collection(collection, model=model)
    if output:
        output.mkdir(parents=True, exist_ok=True)
    with reporting() as progress:
        result = searchannot.evaluate(
            opened,
            sources,
            truth,
            columns=columns,
            progress=progress,
            vocabulary=vocabulary,
            exclude=exclude,
            io_budget=io_budget,
            recall=recall,
        )
    report = json.dumps(asdict(result), indent=1)
    if output:
        from searchannot.evaluation.plots import plot_scores

        (output / "evaluation.json").write_text(report)
        plot_scores(result.scores, output / "evaluation.png")
    if as_json or not sys.stdout.isatty():
        print(report)
        return
    headings = "top", "image P", "image R", "image F1", "word P", "word R", "word F1", "words"
    print_table(
        headings, ((s.top, *(f"{value:.3f}" for value in astuple(s)[2:-1]), s.words_recalled) for s in result.scores)
    )
    print(f"\n{result.scores[0].images:,} pictures. Expected calibration error: {result.calibration_error:.3f}.")
