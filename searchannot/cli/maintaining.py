"""The commands that change or check a collection: `build`, `remove`, `compact`, `verify` and `repair`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

import searchannot
from searchannot.cli.options import (
    CollectionFolder,
    ImageColumn,
    KeywordColumns,
    Scheduler,
    TextColumns,
    Workers,
)

_MOST_SHOWN = 10


def build(
    collection: CollectionFolder,
    sources: Annotated[
        list[str] | None,
        Argument(
            metavar="SOURCE",
            help="Pictures, folders, img2dataset crawls, tar or Parquet shards, WARC files, saved pages, "
            "CSV, JSON or Parquet manifests, COCO captions, clip-retrieval folders, or .npy or .npz vectors. "
            "A source may be at an s3://, gs://, hf:// or https:// address.",
        ),
    ] = None,
    config: Annotated[
        str | None,
        Option(
            metavar="PRESET|FILE",
            help="default or fast (SigLIP, an 813 MB download), multilingual (1.5 GB), li2006 or cheng2004 (none), "
            "or a TOML file that extends one. Default: the collection's own, or else default.",
        ),
    ] = None,
    model: Annotated[
        str | None,
        Option(
            metavar="FOLDER|NAME",
            help="The model, in place of the config's. For vectors: the one that made them, so that the collection "
            "takes pictures and reads words. Without SOURCE, it is given to the collection.",
        ),
    ] = None,
    image_column: ImageColumn = None,
    text_columns: TextColumns = None,
    keyword_columns: KeywordColumns = None,
    retry: Annotated[
        bool, Option("--retry", help="In place of SOURCE: read again the sources that had inputs skipped.")
    ] = False,
    restore: Annotated[
        bool, Option("--restore", help="Take back the pictures of SOURCE that `remove` took out.")
    ] = False,
    replace: Annotated[
        bool, Option("--replace", help="Let SOURCE's pictures replace the old ones, even if most have changed.")
    ] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Create, add to or resume a collection of captioned pictures.

    A picture's text comes from a .txt, .json or .xmp file of the same name, from the XMP and IPTC in
    it, from its manifest rows or from the pages that show it. Unreadable inputs are skipped, and listed
    in DIR/skipped.jsonl. A second run encodes only what is new.

    \b
    searchannot build crawl/ -c collection/
    searchannot build photos.csv -c collection/ --config fast
    searchannot build embeddings/ -c collection/ --model openai/clip-vit-base-patch32
    """
    from searchannot.cli.terminal import reporting

    if retry == bool(sources or model):
        raise BadParameter(
            "give either SOURCE or --retry, which takes no --model." if model else "give either SOURCE or --retry."
        )
    if not sources and (restore or replace):
        raise BadParameter("--restore and --replace need SOURCE.")
    columns = searchannot.Columns(image_column, tuple(text_columns or ()), tuple(keyword_columns or ()))
    try:
        with reporting(resumable=True) as progress:
            report = (
                searchannot.build(
                    sources or [],
                    collection,
                    config,
                    model=model,
                    columns=columns,
                    restore=restore,
                    replace=replace,
                    workers=workers,
                    scheduler=scheduler,
                    progress=progress,
                )
                if not retry
                else searchannot.retry_skipped(
                    collection, config, workers=workers, scheduler=scheduler, progress=progress
                )
            )
    except searchannot.PartialBuildError as error:
        _print_report(error.report, collection)
        raise
    _print_report(report, collection)


def _print_report(report: "searchannot.BuildReport | None", collection: Path) -> None:
    from searchannot.cli.terminal import harmless, messages
    from searchannot.maintenance.skipped import FILE

    if report is None:
        messages.print("There is nothing to retry.")
        return
    name = harmless(str(collection))
    left_out = f", left out as removed {report.removed:,}" if report.removed else ""
    messages.print(
        f"Added {report.added:,}, updated {report.updated:,}, unchanged {report.unchanged:,}, "
        f"duplicates {report.duplicates:,}, skipped {report.skipped:,}{left_out}.\n"
        f"{name} holds {report.images:,} images, {report.images_without_text:,} of them without text."
    )
    if report.skipped:
        messages.print(f"{Path(name, FILE)} lists the skipped inputs. Once they are mended, run `build --retry`.")
    if report.images_without_text == report.images:
        messages.print("No text was found, so there is nothing to mine: see `searchannot build -h`.", style="yellow")


def remove(
    collection: CollectionFolder,
    ids: Annotated[list[str] | None, Argument(metavar="ID", help="Ids, as `search` and `annotate` give them.")] = None,
    listed: Annotated[
        Path | None, Option("--from", metavar="FILE", help="A UTF-8 file with one id on each line, or - for stdin.")
    ] = None,
) -> None:
    """Take pictures out of all results, and out of later builds.

    Exact copies go with them. If an id is unknown, nothing is removed. The sources are not touched,
    and the collection's own data stays on disk until `compact`. `build --restore` takes pictures back.

    \b
    searchannot remove crawl/000012345 -c collection/
    searchannot remove --from ids.txt -c collection/
    """
    from searchannot.cli.terminal import harmless, messages, reporting

    if not (ids or listed):
        raise BadParameter("give ID or --from.")
    with reporting() as progress:
        report = searchannot.remove(
            [*(ids or ()), *(_read_ids(listed) if listed else ())], collection, progress=progress
        )
    earlier = f", and {report.already_removed:,} had been already" if report.already_removed else ""
    messages.print(f"Removed {report.removed:,}{earlier}. {harmless(str(collection))} holds {report.images:,} images.")
    for label, names in (("Exact copies went too", report.copies), ("Near-copies have stayed", report.near_copies)):
        if names:
            more = f" and {len(names) - _MOST_SHOWN:,} more" if len(names) > _MOST_SHOWN else ""
            messages.print(harmless(f"{label}: {', '.join(names[:_MOST_SHOWN])}{more}"))
    if report.removed:
        messages.print("To erase them from the disk, run `searchannot compact`.")


def _read_ids(path: Path) -> list[str]:
    try:
        text = (sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()).decode("utf-8-sig")
    except (OSError, UnicodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise searchannot.SettingsError(f"Cannot read the ids in {path}: {reason}.") from None
    return [line.removesuffix("\r") for line in text.split("\n") if line.strip()]


def compact(collection: CollectionFolder) -> None:
    """Erase removed pictures, merge the segments, and fit again.

    It needs neither the sources nor the model, but does need room for a second copy of the collection.
    Readers go on meanwhile, and if it is interrupted the collection is as it was.
    """
    from rich.filesize import decimal

    from searchannot.cli.terminal import harmless, messages, reporting

    with reporting() as progress:
        report = searchannot.compact(collection, progress=progress)
    messages.print(
        f"Erased {report.erased:,}. {harmless(str(collection))} holds {report.images:,} images in one segment of "
        f"{decimal(report.bytes_after)}; it was {report.segments_before} of {decimal(report.bytes_before)}."
    )


def verify(collection: CollectionFolder) -> None:
    """Check every byte of a collection. Names each damaged, missing or unexplained file, and then exits 1."""
    from searchannot.cli.terminal import harmless, messages, reporting

    with reporting() as progress:
        report = searchannot.verify(collection, progress=progress)
    if not report.ok:
        from searchannot.store.manifest import DamageError

        raise DamageError(collection, report.damaged)
    messages.print(f"All {report.files:,} files of {harmless(str(collection))} are sound.")


def repair(collection: CollectionFolder) -> None:
    """Make a damaged collection usable again, where that is possible. It deletes nothing.

    Restores collection.json from its backup, saves the decisions that can still be read, and moves
    damaged and unexplained files to DIR/set-aside. If you have a copy of what is damaged, restore that instead.
    """
    from searchannot.cli.terminal import harmless, messages, reporting

    with reporting() as progress:
        report = searchannot.repair(collection, progress=progress)
    if report.restored_manifest:
        messages.print("Restored collection.json from its backup.")
    for path in report.set_aside:
        messages.print(harmless(f"Set aside {path}"))
    if report.lost_decisions:
        messages.print(
            "Some decisions could not be read, so earlier ones may stand again. Review them.", style="yellow"
        )
    messages.print(harmless(f"{collection} is sound, and has decisions on {report.decisions:,} pictures."))
