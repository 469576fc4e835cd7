"""`searchannot remove`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

import searchannot
from searchannot.cli.options import CollectionFolder

_MOST_SHOWN = 10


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
