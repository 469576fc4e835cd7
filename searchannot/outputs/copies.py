"""Write groups of copies as one HTML page of thumbnails."""

from itertools import islice
from pathlib import Path

from searchannot.files import PathLike
from searchannot.fitting.copy_groups import CopyGroups
from searchannot.outputs.html import check_page, rendered, thumbnails, write_page

_MEMBERS_SHOWN, _SIDE = 7, 136


def write_copies(groups: CopyGroups, path: PathLike, *, limit: int = 200) -> None:
    """Write a page of the `limit` largest of what `Collection.copies` returned. Only an earlier page is replaced."""
    check_page(page := Path(path))
    shown = [(own.members[:_MEMBERS_SHOWN], len(own.members[_MEMBERS_SHOWN:])) for own in islice(groups, limit)]
    pictures = thumbnails({own.id: own.location for members, _ in shown for own in members if own.location}, _SIDE)
    values = {"groups": shown, "pictures": pictures, "total": len(groups), "copies": groups.copies}
    write_page(page, rendered("copies.html", title="Copies and near-copies", **values))
