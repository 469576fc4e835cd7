"""The commands that write for others to read: `export` and `report`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import searchannot
from searchannot.cli.options import CollectionFolder, Model
from searchannot.errors import OutputError


class Target(StrEnum):
    xmp = "xmp"
    txt = "txt"
    html = "html"
    csv = "csv"
    webdataset = "webdataset"
    imagefolder = "imagefolder"
    vectors = "vectors"


def export(
    to: Annotated[
        Target,
        Option(help="Sidecars beside the photos, caption files, a gallery, a spreadsheet, or a training set's shards."),
    ],
    annotations: Annotated[
        str | None,
        Argument(
            metavar="[ANNOTATIONS]",
            help="The .jsonl, .csv or .parquet file that `annotate` or `mine` wrote. "
            "Without it, a training set is of the whole collection, and has no keywords.",
        ),
    ] = None,
    collection: Annotated[
        Path | None,
        Option(
            "--collection",
            "-c",
            metavar="DIR",
            help="The collection, for its decisions and evidence. vectors needs it.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="OUT",
            help="The folder or file. Default, but for a training set: beside ANNOTATIONS.",
        ),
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
    no_copies: Annotated[
        bool, Option("--no-copies", help="Training sets: one picture of each group of copies and near-copies.")
    ] = False,
    min_match: Annotated[
        float | None, Option(min=0, max=1, metavar="P", help="Training sets: leave out pictures with a lower match.")
    ] = None,
    shard_size: Annotated[
        int | None, Option(min=1, metavar="N", help="Training sets: the pictures in a shard. Default: 10,000.")
    ] = None,
) -> None:
    """Write annotations where other programs read them.

    XMP sidecars keep the owner's keywords and all else in them. Without --embed, pictures are never changed.
    Exported keywords are marked as ours, so a later build does not take them for reference text.
    With -c, accepted keywords are added and rejected ones left out, however old ANNOTATIONS is.
    A picture that was reviewed on the page gets no keyword that was not shown there.
    A training set is webdataset shards, a Hugging Face image folder, or vectors with their ids.
    After an interruption, the same command goes on from the shard where it stopped.
    The exit status is 1 if no picture could be exported, or if a file could not be written.

    \b
    searchannot export keywords.jsonl --to xmp --min-score 0.3 --preview
    searchannot export keywords.jsonl --to txt -o captions/
    searchannot export keywords.jsonl -c collection/ --to html
    searchannot export keywords.jsonl -c collection/ --to csv --reviewed
    searchannot export mined.parquet -c collection/ --to webdataset -o clean/ --no-copies
    searchannot export -c collection/ --to vectors -o vectors/
    """
    from searchannot.cli.terminal import harmless, messages, reporting

    def show(change: "searchannot.Change") -> None:
        if change.action == "skipped":
            messages.print(harmless(f"Skipped {change.id}: {change.detail}"), style="yellow")
        elif preview and change.action != "unchanged":
            print(harmless(f"{change.action} {change.file}: {change.detail}"))

    is_training_set = to in (Target.webdataset, Target.imagefolder, Target.vectors)
    with reporting(resumable=is_training_set) as progress:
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
            no_copies=no_copies,
            min_match=min_match,
            shard_size=shard_size,
            on_change=show,
            progress=progress,
        )
    if to in (Target.html, Target.csv):
        messages.print(harmless(f"Wrote {report.path}."))
        return
    heading = f"Captions in {report.path}" if report.path else "Pictures and sidecars" if embed else "Sidecars"
    actions = ["created", "updated", "removed", "unchanged", "skipped"]
    if is_training_set:
        messages.print(
            f"Exported {report.pictures:,} pictures. Left out: {report.copies:,} copies, "
            f"{report.low_matches:,} low matches, {report.skipped:,} unreadable or removed."
        )
        heading, actions = f"Shards in {report.path}", actions[:-1]
    summary = ", ".join(f"{action} {getattr(report, action):,}" for action in actions)
    messages.print(harmless(f"{heading}: {summary}.") + (" This is a preview: nothing was written." if preview else ""))
    if report.failed:
        raise OutputError(f"{report.failed:,} of the files could not be written. Mend the cause, and export again.")
    if not (report.created or report.updated or report.unchanged or (undo and report.removed)):
        raise OutputError(f"None of the pictures in {annotations or collection} could be exported.")


def report(
    collection: CollectionFolder,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The page.")] = Path("report.html"),
    model: Model = None,
) -> None:
    """Write one HTML page that shows what a collection holds.

    It has groups of pictures with their names and sizes; the commonest keywords, languages and sites;
    and copies, likely wrong texts, outliers and skipped inputs. It is made from a sample of at most
    10,000 pictures, holds its own thumbnails, and fetches nothing when it is opened.

    \b
    searchannot report -c collection/ -o report.html
    """
    from searchannot.cli.terminal import harmless, messages, reporting

    with reporting() as progress:
        searchannot.report(searchannot.Collection(collection, model=model), output, progress=progress)
    messages.print(harmless(f"Wrote {output}."))
