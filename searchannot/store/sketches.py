"""The sketches of a collection's pictures, by row. Vectors made elsewhere have none, nor do an older format's rows."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from searchannot.indexing.arrays import Bytes, Floats, Ints, groups
from searchannot.indexing.vector_pages import VectorPages, write_vectors
from searchannot.pictures.sketches import OUTLINE_BYTES, SKETCH_BYTES, outlines_of

_SKETCHES, _OUTLINES = "sketches.pages", "outlines.pages"


def write_sketches(runs: Iterable[Bytes], folder: Path) -> None:
    """Write a segment's sketches, given in runs of rows. One that is missing is all zeros."""
    with write_vectors(folder / _SKETCHES) as sketches, write_vectors(folder / _OUTLINES) as outlines:
        for run in runs:
            sketches.append(run)
            outlines.append(outlines_of(run))


class Sketches:
    """`row_starts` has each segment's first row, and then the number of rows."""

    def __init__(self, folders: Sequence[Path], row_starts: Sequence[int]) -> None:
        self._starts, byte = row_starts, np.dtype(np.uint8)
        self._files = {
            segment: [
                VectorPages([folder / name], [row_starts[segment + 1] - row_starts[segment]], width, byte)
                for name, width in ((_SKETCHES, SKETCH_BYTES), (_OUTLINES, OUTLINE_BYTES))
            ]
            for segment, folder in enumerate(folders)
            if (folder / _SKETCHES).exists()
        }

    def __bool__(self) -> bool:
        return bool(self._files)

    def take(self, rows: Ints) -> Floats:
        """Return these rows' sketches, with zeros for a row that has none or is -1."""
        found = np.zeros((len(rows), SKETCH_BYTES), np.float32)
        segments = np.searchsorted(self._starts, rows, "right") - 1
        for picked in groups(segments):
            if files := self._files.get(segment := int(segments[picked[0]])):
                found[picked] = files[0].take(rows[picked] - self._starts[segment])
        return found

    def outlines(self) -> Bytes:
        """Return every row's outline, with zeros for a row that has none."""
        found = np.zeros((self._starts[-1], OUTLINE_BYTES), np.uint8)
        for segment, (_, outlines) in self._files.items():
            found[self._starts[segment] : self._starts[segment + 1]] = outlines[:]
        return found
