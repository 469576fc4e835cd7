"""`searchannot export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import searchannot
from searchannot.errors import OutputError


class Target(StrEnum):
    xmp = "xmp"
    txt = "txt"
    html = "html"
    csv = "csv"


def export(
    annotations: Annotated[
        str, Argument(metavar="ANNOTATIONS", help="The .jsonl, .csv or .parquet file that `annotate` or `mine` wrote.")
    ],
    to: Annotated[Target, Option(help="Sidecars beside the photos, caption files, a gallery, or a spreadsheet.")],
    collection: Annotated[
        Path | None,
        Option("--collection", "-c", metavar="DIR", help="The collection, for its curators' decisions. html needs it."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="The folder for txt, or the file. Default: beside ANNOTATIONS."),
    ] = None,
    reviewed: Annotated[
        bool, Option("--reviewed", help="Only the pictures that have a decision, with only their accepted keywords.")
    ] = False,
    top: Annotated[int | None, Option(min=1, metavar="N", help="The most keywords for each picture.")] = None,
    min_score: Annotated[float | None, Option(min=0, max=1, metavar="P", help="Leave out lower scores.")] = None,
    preview: Annotated[
        bool, Option("--preview", "--dry-run", help="xmp, txt: list the changes, and write nothing.")
    ] = False,
    undo: Annotated[bool, Option("--undo", help="xmp: take out all that earlier exports put in.")] = False,
    lightroom: Annotated[bool, Option("--lightroom", help="xmp: write a.xmp, not a.CR2.xmp.")] = False,
    embed: Annotated[
        bool, Option("--embed", help="xmp: change JPEG, TIFF, PNG and DNG files themselves, through ExifTool.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="txt, csv: replace files that were edited, too.")] = False,
    limit: Annotated[int, Option(min=1, metavar="N", help="html: the most pictures on the page.")] = 500,
) -> None:
    """Write annotations where other programs read them.

    XMP sidecars keep the owner's keywords and all else in them. Without --embed, pictures are never changed.
    Exported keywords are marked as ours, so a later build does not take them for reference text.
    With -c, accepted keywords are added and rejected ones left out, however old ANNOTATIONS is.
    A picture that was reviewed on the page gets no keyword that was not shown there.
    The exit status is 1 if no picture could be exported, or if a file could not be written.

    \b
    searchannot export keywords.jsonl --to xmp --min-score 0.3 --preview
    searchannot export keywords.jsonl --to txt -o captions/
    searchannot export keywords.jsonl -c collection/ --to html
    searchannot export keywords.jsonl -c collection/ --to csv --reviewed
    """
    from searchannot.cli.terminal import harmless, messages, reporting

    def show(change: "searchannot.Change") -> None:
        if change.action == "skipped":
            messages.print(harmless(f"Skipped {change.id}: {change.detail}"), style="yellow")
        elif preview and change.action != "unchanged":
            print(harmless(f"{change.action} {change.file}: {change.detail}"))

    with reporting() as progress:
        report = searchannot.export(
            annotations,
            to.value,
            output,
            collection=collection,
            reviewed=reviewed,
            top=top,
            min_score=min_score,
            preview=preview,
            undo=undo,
            lightroom=lightroom,
            embed=embed,
            overwrite=overwrite,
            limit=limit,
            on_change=show,
            progress=progress,
        )
    if to in (Target.html, Target.csv):
        messages.print(harmless(f"Wrote {report.path}."))
        return
    heading = f"Captions in {report.path}" if report.path else "Pictures and sidecars" if embed else "Sidecars"
    summary = ", ".join(f"{name} {count:,}" for name, count in vars(report).items() if name not in ("path", "failed"))
    messages.print(harmless(f"{heading}: {summary}.") + (" This is a preview: nothing was written." if preview else ""))
    if report.failed:
        raise OutputError(f"{report.failed:,} of the files could not be written. Mend the cause, and export again.")
    if not (report.created or report.updated or report.unchanged or (undo and report.removed)):
        raise OutputError(f"None of the pictures in {annotations} could be exported.")
