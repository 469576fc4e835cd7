"""`searchannot annotate`."""

import searchannot
from searchannot.cli import options


def annotate(
    sources: options.Sources,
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
    image_column: options.ImageColumn = None,
    model: options.Model = None,
) -> None:
    """Give keywords to pictures, from the text of similar ones.

    Every input gets one row. An unreadable one has an error in place of keywords. After an
    interruption, the same command with -o goes on from where it stopped.

    \b
    searchannot annotate photo.jpg -c collection/
    searchannot annotate photos/ -c collection/ --top 5 -o keywords.csv
    """
    from searchannot.cli.jobs import print_pace, rows_to
    from searchannot.cli.terminal import messages, reporting

    opened = searchannot.Collection(collection, model=model)
    with rows_to(output) as target, reporting() as progress:
        report = searchannot.annotate(
            sources,
            opened,
            target,
            columns=searchannot.Columns(image_column),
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
    messages.print(f"Annotated {report.annotated:,}, skipped {report.skipped:,}.")
    print_pace(report)
