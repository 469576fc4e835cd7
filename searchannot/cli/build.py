"""`searchannot build`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

import searchannot
from searchannot.cli.options import CollectionFolder, ImageColumn, KeywordColumns, Scheduler, TextColumns, Workers


def build(
    collection: CollectionFolder,
    sources: Annotated[
        list[Path] | None,
        Argument(
            metavar="SOURCE",
            help="Pictures, folders, img2dataset crawls, tar or Parquet shards, WARC files, saved pages, "
            "CSV, JSON or Parquet manifests, COCO captions, clip-retrieval folders or .npy vectors.",
        ),
    ] = None,
    config: Annotated[
        str | None,
        Option(
            metavar="PRESET|FILE",
            help="default (SigLIP, an 813 MB download), fast (DINOv2-small, 88 MB), li2006 or cheng2004 (no download), "
            "or a TOML file that extends one. Default: the collection's own, or else default.",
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
    """
    from searchannot import building
    from searchannot.cli.terminal import reporting

    if retry == bool(sources):
        raise BadParameter("give either SOURCE or --retry.")
    if retry and restore:
        raise BadParameter("--restore needs SOURCE.")
    columns = searchannot.Columns(image_column, tuple(text_columns or ()), tuple(keyword_columns or ()))
    try:
        with reporting() as progress:
            report = (
                building.build(
                    sources,
                    collection,
                    config,
                    columns=columns,
                    restore=restore,
                    workers=workers,
                    scheduler=scheduler,
                    progress=progress,
                )
                if sources
                else building.retry_skipped(collection, config, workers=workers, scheduler=scheduler, progress=progress)
            )
    except building.PartialBuildError as error:
        _print_report(error.report, collection)
        raise
    _print_report(report, collection)


def _print_report(report: "searchannot.BuildReport | None", collection: Path) -> None:
    from searchannot.cli.terminal import harmless, messages
    from searchannot.store.skipped import FILE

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
        messages.print("It needs pictures with text to give keywords: see `searchannot build -h`.", style="yellow")
