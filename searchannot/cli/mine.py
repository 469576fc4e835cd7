"""`searchannot mine`."""

import searchannot
from searchannot.cli import options


def mine(
    collection: options.CollectionFolder,
    output: options.Output = None,
    top: options.Top = None,
    min_score: options.MinScore = None,
    vocabulary: options.Vocabulary = None,
    exclude: options.Exclude = None,
    io_budget: options.IoBudget = None,
    recall: options.Recall = None,
    overwrite: options.Overwrite = False,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Annotate every image of a collection from the others.

    An image and its copies are left out of its own neighbours. Each keyword is marked if it is new
    to the image, and each row lists the image's own words that the neighbours do not support. After
    an interruption, the same command with -o goes on from where it stopped.

    \b
    searchannot mine -c collection/ -o mined.parquet
    searchannot mine -c /shared/collection -o mined.jsonl --scheduler tcp://head:8786
    """
    from searchannot.cli.jobs import print_pace, rows_to
    from searchannot.cli.terminal import messages, reporting

    with rows_to(output) as target, reporting() as progress:
        report = searchannot.mine(
            collection,
            target,
            overwrite=overwrite,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
            top=top,
            min_score=min_score,
            vocabulary=vocabulary,
            exclude=exclude,
            io_budget=io_budget,
            recall=recall,
        )
    messages.print(
        f"Mined {report.annotated:,} images: {report.keywords:,} keywords, {report.new:,} of them new. "
        f"{report.unsupported:,} of their own words are unsupported."
    )
    print_pace(report)
