"""Export a file of annotations to the target that is named."""

import logging
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import filterfalse, islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from searchannot.addresses import named, on_disk
from searchannot.errors import OutputError
from searchannot.files import user_folder
from searchannot.outputs import read_annotations, write_annotations
from searchannot.outputs.captions import export_captions
from searchannot.outputs.changes import Change
from searchannot.outputs.xmp_sidecars import export_xmp
from searchannot.progress import Advance, Progress, silent
from searchannot.results import Annotation

if TYPE_CHECKING:
    from searchannot.api import Collection

_log = logging.getLogger(__name__)
_TRAINING_SETS = "webdataset", "imagefolder", "vectors"
_OPTIONS = {
    "xmp": {"preview", "undo", "lightroom", "embed"},
    "txt": {"preview", "output", "overwrite"},
    "html": {"output"},
    "csv": {"output", "overwrite"},
    **{layout: {"output", "no-copies", "min-match", "shard-size"} for layout in _TRAINING_SETS},
}


@dataclass(frozen=True)
class ExportReport:
    """How many files an export changed or, in a preview, would change. Of a training set it counts shards."""

    #: The folder of captions or of shards, the gallery or the CSV file.
    path: Path | None = None
    created: int = 0
    updated: int = 0
    removed: int = 0
    unchanged: int = 0
    skipped: int = 0
    #: How many of those skipped the system refused to write.
    failed: int = 0
    #: For a training set: the pictures in it, and those that were left out as copies and as low matches.
    pictures: int = 0
    copies: int = 0
    low_matches: int = 0


def export(
    annotations: str | os.PathLike[str] | None,
    to: Literal["xmp", "txt", "html", "csv", "webdataset", "imagefolder", "vectors"],
    output: str | os.PathLike[str] | None = None,
    *,
    collection: str | os.PathLike[str] | None = None,
    reviewed: bool = False,
    top: int | None = None,
    min_score: float | None = None,
    preview: bool = False,
    undo: bool = False,
    lightroom: bool = False,
    embed: bool = False,
    overwrite: bool = False,
    limit: int = 500,
    no_copies: bool = False,
    min_match: float | None = None,
    shard_size: int | None = None,
    on_change: Callable[[Change], object] = lambda change: None,
    progress: Progress = silent,
) -> ExportReport:
    """Write a file of annotations as XMP sidecars, caption files, a gallery, CSV or a training set.

    A training set without `annotations` is of the whole collection, and has no keywords.
    `on_change` hears of each sidecar, caption or shard. With the `collection`, its curators' decisions apply,
    and its removed pictures are left out. A gallery needs it to show the evidence. Without it, the decisions that
    were made without a collection apply. `reviewed` keeps to the decided pictures, and to their accepted keywords.
    """
    if to not in _OPTIONS:
        raise OutputError(f"Cannot export to {to}. The targets are {', '.join(_OPTIONS)}.")
    options = {"output": output, "preview": preview, "undo": undo, "lightroom": lightroom, "overwrite": overwrite}
    more = {"embed": embed, "no-copies": no_copies, "min-match": min_match, "shard-size": shard_size}
    for option, given in (options | more).items():
        if given and option not in _OPTIONS[to]:
            raise OutputError(f"--{option} does not apply to --to {to}.")
    if to in _TRAINING_SETS:
        from searchannot.api import Collection
        from searchannot.outputs.samples import Samples
        from searchannot.outputs.training_sets import write_set

        if not output:
            raise OutputError(f"--to {to} needs a folder to write to. Give one with -o.")
        on_disk(output, "An export, whose path -o gives,")
        held = Collection.of(collection).refreshed()
        rows = training_rows(held, None if annotations is None else read_annotations(annotations), to, reviewed)
        rows = selected(_counted(rows, progress("Choosing", None)), top, min_score)
        samples = Samples(rows, no_copies=no_copies, min_match=min_match)
        counts = write_set(samples, to, held.catalogue, Path(output), shard_size, on_change, progress)
        return ExportReport(Path(output), **counts)
    if annotations is None:
        raise OutputError(f"--to {to} needs a file of annotations. Make one with `annotate -o` or `mine -o`.")
    file, opened = named(annotations), None
    if to != "xmp":
        on_disk(output or file, "An export, whose path -o gives,")
    if collection is not None or to == "html" or reviewed or user_folder().exists():
        from searchannot.api import Collection  # Any other export is spared the time that this takes.

        opened = Collection.of(collection).refreshed()

    def is_left_out(row: Annotation) -> bool:
        return collection is not None and opened is not None and not undo and opened.has_lost(row)

    tally = Counter(map(is_left_out, selected(read_annotations(file), top, min_score)))  # Finds any bad row first.
    total, left_out = tally[False], tally[True]
    if left_out:
        _log.warning("Left out %s of the pictures, which the collection no longer holds.", f"{left_out:,}")

    def decided() -> Iterable[Annotation]:
        present = filterfalse(is_left_out, read_annotations(file))
        return present if opened is None else (only_reviewed(opened, present) if reviewed else opened.decided(present))

    if reviewed and not (total := sum(1 for _ in decided())):
        raise OutputError(f"No picture in {file} has been reviewed. Give the collection that `serve` had, with -c.")
    rows = selected(decided(), top, min_score)
    if to == "csv":
        table = Path(output or file.with_name(f"{file.stem}-export.csv"))
        return replace(_table(rows, file, table, overwrite), skipped=left_out)
    if to == "html" and opened is not None:
        return replace(
            _gallery(rows, total, limit, opened, Path(output or file.with_suffix(".html"))), skipped=left_out
        )
    folder = Path(output or file.with_name(f"{file.stem}-txt")) if to == "txt" else None
    removed = filter(is_left_out, read_annotations(file)) if left_out else ()
    changes = (
        export_captions(rows, folder, preview=preview, overwrite=overwrite, removed=removed, is_removed=is_left_out)
        if folder
        else export_xmp(
            rows, lightroom=lightroom, embed=embed, preview=preview, undo=undo, annotated_at=file.stat().st_mtime
        )
    )
    counts, advance = Counter(skipped=left_out), progress("Exporting", total)
    previous = None
    for change in changes:
        counts[change.action] += 1
        counts["failed"] += change.failed
        on_change(change)
        advance(change.id != previous)  # A photo may have several files.
        previous = change.id
    return ExportReport(folder, **counts)


def training_rows(
    collection: "Collection", annotations: Iterable[Annotation] | None, layout: str, reviewed: bool
) -> Iterator[Annotation]:
    """Return the rows of a training set, with the decisions applied. None stands for all the collection's inputs."""
    from searchannot.outputs.training_sets import bare_rows

    if not len(collection) and (annotations is None or layout == "vectors"):
        raise OutputError(f"--to {layout} needs a collection{' or a file of annotations' * (layout != 'vectors')}.")
    rows = bare_rows(collection.catalogue) if annotations is None else annotations
    rows = (replace(row, error="it was removed") if collection.has_lost(row) else row for row in rows)
    return only_reviewed(collection, rows) if reviewed else collection.decided(rows)


def _counted(rows: Iterable[Annotation], advance: Advance) -> Iterator[Annotation]:
    for row in rows:
        advance(1)
        yield row


def only_reviewed(collection: "Collection", annotations: Iterable[Annotation]) -> Iterator[Annotation]:
    """Yield the annotations of the pictures that have a decision, each with its accepted keywords alone."""
    for row in collection.decided(annotations):
        if decision := collection.catalogue.decision_on(bytes.fromhex(row.identity or "")):
            yield replace(row, keywords=row.keywords[: len(decision.accepted)])


def selected(annotations: Iterable[Annotation], top: int | None, min_score: float | None) -> Iterator[Annotation]:
    for annotation in annotations:
        if min_score and any(math.isnan(keyword.score) for keyword in annotation.keywords):
            raise OutputError(f"{annotation.id} does not have a score for each keyword, so --min-score cannot be used.")
        chosen = [keyword for keyword in annotation.keywords if not min_score or keyword.score >= min_score]
        yield replace(annotation, keywords=tuple(chosen[:top]))


def _table(rows: Iterable[Annotation], source: Path, table: Path, overwrite: bool) -> ExportReport:
    existed = table.exists()
    if table.suffix.lower() != ".csv" or (existed and table.samefile(source)):
        raise OutputError(f"Cannot export to {table}: give a name that ends in .csv, and is not that of the input.")
    write_annotations(rows, table, overwrite=overwrite)
    return ExportReport(table, created=int(not existed), updated=int(existed))


def _gallery(rows: Iterable[Annotation], total: int, limit: int, collection: "Collection", page: Path) -> ExportReport:
    from searchannot.outputs.gallery import export_gallery

    notes = [f"These are the first {limit:,} of {total:,} pictures; --limit sets how many."] if total > limit else []
    existed = page.exists()
    export_gallery(islice(rows, limit), collection.catalogue, page, title=f"Keywords: {page.stem}", notes=notes)
    for note in notes:
        _log.warning(note)
    return ExportReport(page, created=int(not existed), updated=int(existed))
