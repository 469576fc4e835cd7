"""Write groups of copies as one HTML page of thumbnails."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from searchannot.annotation.copy_groups import CopyGroups
from searchannot.files import PathLike
from searchannot.outputs.html import check_page, rendered, thumbnails, warn_of_blanks, write_page
from searchannot.results import CopyGroup

_MEMBERS_SHOWN, _SIDE = 7, 136


def write_copies(groups: Sequence[CopyGroup], path: PathLike, *, limit: int = 200) -> None:
    """Write a page of the first `limit` of some groups from `Collection.copies`. Only an earlier page is replaced."""
    check_page(page := Path(path))
    shown = [(own.members[:_MEMBERS_SHOWN], len(own.members[_MEMBERS_SHOWN:])) for own in islice(groups, limit)]
    locations = {own.id: own.location for members, _ in shown for own in members if own.location}
    warn_of_blanks(locations, pictures := thumbnails(locations, _SIDE), "the pictures")
    copies = groups.copies if isinstance(groups, CopyGroups) else sum(len(group.members) - 1 for group in groups)
    values = {"groups": shown, "pictures": pictures, "total": len(groups), "copies": copies}
    write_page(page, rendered("copies.html", title="Copies and near-copies", **values))
