"""The command `copies`."""

import sys
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Option

import searchannot
from searchannot.cli.options import AsJson, CollectionFolder, local

_IDS_SHOWN, _GROUPS_SHOWN = 6, 200


def copies(
    collection: CollectionFolder,
    threshold: Annotated[
        float | None,
        Option(metavar="T", help="Find the groups afresh: below 1 is stricter than `build`, and up to 4 is looser."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="PAGE.html", callback=local, help="Write a page of thumbnails instead."),
    ] = None,
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="The most groups. Default: 200 in a table or a page, all in JSON.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the groups of copies and near-copies, the largest first.

    A near-copy is a picture saved again, resized or trimmed. In a pipe, or with --json, it prints
    one JSON object for each member, whose copy_group names its group. It changes nothing.

    \b
    searchannot copies -c collection/ -o copies.html
    searchannot copies -c collection/ --threshold 0.5 --json
    """
    from searchannot.cli.terminal import messages, print_table, reporting
    from searchannot.outputs.html import check_page
    from searchannot.outputs.json_lines import line_of
    from searchannot.outputs.rows import JOINING, location_fields

    if output:
        if output.suffix.lower() not in (".html", ".htm"):
            raise searchannot.OutputError(f"Cannot write {output}: a page's name ends in .html. For rows, use --json.")
        check_page(output)
    with reporting():
        groups = searchannot.Collection(collection).copies(threshold)
        if output:
            searchannot.write_copies(groups, output, limit=limit or _GROUPS_SHOWN)
    if as_json or not (output or sys.stdout.isatty()):
        for member in (member for group in islice(groups, limit) for member in group.members):
            row = {name: getattr(member, name) for name in ("id", *JOINING, "identity") if name != "match"}
            sys.stdout.buffer.write(line_of(row | location_fields(member.location)))
    elif not output and len(groups):
        print_table(("inputs", "group", "copies"), map(_described, islice(groups, limit or _GROUPS_SHOWN)))
    messages.print(f"Groups: {len(groups):,}. Inputs that repeat another: {groups.copies:,}.")


def _described(group: "searchannot.CopyGroup") -> tuple[int, str, str]:
    others = [member.id for member in group.members[1:]]
    return len(group.members), group.id, ", ".join(others[:_IDS_SHOWN] + ["…"] * (len(others) > _IDS_SHOWN))
