"""One self-contained HTML page that shows what a collection holds."""

from collections.abc import Sequence
from itertools import chain, groupby, zip_longest
from pathlib import Path

import numpy as np

from searchannot.api import Collection
from searchannot.files import PathLike, printable
from searchannot.mining.matching import DOUBTFUL
from searchannot.outputs.html import check_page, rendered, thumbnails, write_page
from searchannot.outputs.survey import Group, survey
from searchannot.progress import Progress, silent

_SIDE, _WRONG_TEXTS, _COPIES_OF_EACH = 192, 12, 4
#: Originals may be huge, compressed together or far away. Those that take longer than this to fetch are left blank.
_SECONDS_FOR_THUMBNAILS = 40
#: The map has so many times as many tiles across as down.
_TILES_ACROSS = 1.5


def report(collection: PathLike, output: PathLike, *, progress: Progress = silent) -> None:
    """Write an overview of a collection as one HTML file, from a sample. Only an earlier page is replaced."""
    check_page(Path(output))
    write_page(Path(output), report_page(Collection.of(collection), progress))


def report_page(collection: Collection, progress: Progress = silent) -> bytes:
    found = survey(collection, progress)
    doubtful = [row for row in found.matched if (row.match or 0) < DOUBTFUL]
    lists = [
        *(group.examples for group in found.groups),
        *(group.members[:_COPIES_OF_EACH] for group in found.copy_groups),
    ]
    # Each list's first few come first, in case time runs out.
    shown = filter(None, chain(doubtful[:_WRONG_TEXTS], found.outliers, *zip_longest(*lists)))
    progress("Making thumbnails", None)
    return rendered(
        "report.html",
        title=printable(collection.store.root.resolve().name),
        model=Path(collection.settings.encoder.model).name,
        survey=found,
        strips=_strips(found.groups),
        doubtful=len(doubtful),
        wrong_texts=doubtful[:_WRONG_TEXTS],
        copies_of_each=_COPIES_OF_EACH,
        small=thumbnails({row.id: row.location for row in shown if row.location}, _SIDE, _SECONDS_FOR_THUMBNAILS),
    )


def _strips(groups: Sequence[Group]) -> list[list[tuple[int, Group]]]:
    """Cut the numbered groups into the strips of a map on which each one's area is its share."""
    # With the same sum of sides in each strip, the tiles have about the same shape.
    sides, count = np.sqrt([group.size for group in groups]), round((len(groups) / _TILES_ACROSS) ** 0.5)
    strips = ((np.cumsum(sides) - sides / 2) / sides.sum() * count).astype(int)
    return [list(strip) for _, strip in groupby(enumerate(groups, 1), lambda numbered: strips[numbered[0] - 1])]
