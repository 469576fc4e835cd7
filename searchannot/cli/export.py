"""`searchannot export`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from searchannot.progress import Advance

if TYPE_CHECKING:
    from searchannot.outputs.exporting import Change
    from searchannot.results import Annotation


class Target(StrEnum):
    xmp = "xmp"
    txt = "txt"
    html = "html"


def export(
    annotations: Annotated[
        Path, Argument(metavar="ANNOTATIONS", help="The .jsonl, .csv or .parquet file that `annotate` wrote.")
    ],
    to: Annotated[Target, Option(help="Sidecars beside the photos, caption files, or a gallery.")],
    collection: Annotated[
        Path | None, Option("--collection", "-c", metavar="DIR", help="The collection, which html needs for evidence.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="The folder for txt, or the page. Default: beside ANNOTATIONS."),
    ] = None,
    top: Annotated[int | None, Option(min=1, metavar="N", help="The most keywords for each picture.")] = None,
    min_score: Annotated[float | None, Option(min=0, max=1, metavar="P", help="Leave out lower scores.")] = None,
    preview: Annotated[
        bool, Option("--preview", "--dry-run", help="xmp, txt: list the changes, and write nothing.")
    ] = False,
    undo: Annotated[bool, Option("--undo", help="xmp: take out all that earlier exports put in.")] = False,
    lightroom: Annotated[bool, Option("--lightroom", help="xmp: write a.xmp, not a.jpg.xmp.")] = False,
    limit: Annotated[int, Option(min=1, metavar="N", help="html: the most pictures on the page.")] = 500,
) -> None:
    """Write annotations where other programs read them.

    XMP sidecars keep the owner's keywords and all else in them. Pictures are never changed.
    Exported keywords are marked as ours, so a later build does not take them for reference text.

    \b
    searchannot export keywords.jsonl --to xmp --min-score 0.3 --preview
    searchannot export keywords.jsonl --to txt -o captions/
    searchannot export keywords.jsonl -c collection/ --to html
    """
    from searchannot.cli.terminal import reporting
    from searchannot.outputs import read_annotations
    from searchannot.outputs.captions import export_captions
    from searchannot.outputs.exporting import selected
    from searchannot.outputs.xmp_sidecars import export_xmp

    unfit = {"--undo": undo, "--lightroom": lightroom} if to != Target.xmp else {"--output": output}
    for option, given in (unfit | {"--preview": preview and to == Target.html}).items():
        if given:
            raise BadParameter(f"{option} does not apply to --to {to}.")

    def rows() -> "Iterator[Annotation]":
        return selected(read_annotations(annotations), top, min_score)

    total = sum(1 for _ in rows())  # A bad row is found before anything is written.
    with reporting() as progress:
        if to == Target.xmp:
            changes = export_xmp(rows(), lightroom=lightroom, preview=preview, undo=undo)
            _report(changes, "Sidecars", preview, progress("Exporting", total))
        elif to == Target.txt:
            folder = output or annotations.with_name(f"{annotations.stem}-txt")
            changes = export_captions(rows(), folder, preview=preview)
            _report(changes, f"Captions in {folder}", preview, progress("Exporting", total))
        else:
            _gallery(rows(), total, limit, collection, output or annotations.with_suffix(".html"))


def _gallery(annotations: "Iterable[Annotation]", total: int, limit: int, collection: Path | None, page: Path) -> None:
    from searchannot.cli.terminal import harmless, messages
    from searchannot.collection.store import Store
    from searchannot.outputs.gallery import export_gallery

    if collection is None:
        raise BadParameter("--to html needs -c, the collection that holds the evidence.")
    notes = [f"These are the first {limit:,} of {total:,} pictures; --limit sets how many."] if total > limit else []
    export_gallery(
        islice(annotations, limit), Store.open(collection), page, title=f"Keywords: {page.stem}", notes=notes
    )
    messages.print(harmless(" ".join([f"Wrote {page}.", *notes])))


def _report(changes: "Iterable[Change]", heading: str, preview: bool, advance: Advance) -> None:
    from searchannot.cli.terminal import harmless, messages

    counts = Counter[str]()
    for change in changes:
        counts[change.action] += 1
        if change.action == "skipped":
            messages.print(harmless(f"Skipped {change.id}: {change.detail}"), style="yellow")
        elif preview and change.action != "unchanged":
            print(harmless(f"{change.action} {change.file}: {change.detail}"))
        advance(1)
    summary = ", ".join(
        f"{name} {counts[name]:,}" for name in ("created", "updated", "removed", "unchanged", "skipped")
    )
    messages.print(harmless(f"{heading}: {summary}.") + (" This is a preview: nothing was written." if preview else ""))
