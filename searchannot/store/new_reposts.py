"""Find which pictures of a new segment are near-copies, of each other or of the pictures before them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from searchannot.indexing.arrays import Flags, Floats, Ints
from searchannot.indexing.growing_index import GrowingIndex
from searchannot.indexing.multi_index import MultiIndex
from searchannot.indexing.plan import Plan
from searchannot.indexing.refinement import true_distances
from searchannot.store.reposts import RUN, HashesOf, Reposts, copy_limits, find_reposts

# A copy is about as near as a neighbour can be, so a glance finds it.
_PAGES_PER_SEGMENT, _CANDIDATES, _BATCH = 4, 4, 4096


def find_new_reposts(
    folders: Sequence[Path], hashes_of: HashesOf, known: Reposts, ignored: Ints, typical_distance: float
) -> tuple[Ints, Ints]:
    """The rows of the last segment that are copies, and their originals, which are never `ignored` rows."""
    vectors, earlier = MultiIndex(folders[-1:]).vectors, GrowingIndex(folders[:-1]) if folders[:-1] else None
    rows = (len(earlier) if earlier else 0) + (places := np.arange(vectors.shape[0]))
    hashes = hashes_of(rows)
    firsts, originals = find_reposts(vectors, hashes, typical_distance).original_of(places), rows.copy()
    if earlier:
        finder = _Finder(earlier, ignored, hashes_of, typical_distance)
        sought = np.flatnonzero((firsts == places) & (hashes != 0))
        for start in range(0, len(sought), _BATCH):
            found = finder.copied_rows(vectors.take(batch := sought[start : start + _BATCH]), hashes[batch])
            originals[batch[found >= 0]] = known.original_of(found[found >= 0])
    copies = originals[firsts] != rows
    return rows[copies], originals[firsts][copies]


class _Finder:
    def __init__(self, index: MultiIndex, ignored: Ints, hashes_of: HashesOf, typical_distance: float) -> None:
        self._index, self._hashes_of, self._typical_distance = index, hashes_of, typical_distance
        self._excluded: Flags = np.zeros(len(index), bool)
        self._excluded[ignored] = True
        self._limits: dict[int, Floats] = {}

    def copied_rows(self, points: Floats, hashes: Ints) -> Ints:
        """For each point, a row that it is a copy of, or -1."""
        glance = Plan(_PAGES_PER_SEGMENT * len(self._index.kmeans.files))
        rows = self._index.search(points, min(_CANDIDATES, len(self._index)), glance, self._excluded).rows
        found, own = rows >= 0, np.broadcast_to(hashes[:, None], rows.shape)[rows >= 0]
        kinds = np.where(self._hashes_of(rows[found]) == own, 2 - own % 2, 0)
        limits = np.full(rows.shape, -1.0)
        limits[found] = [self._limits_in(run)[kind] for run, kind in zip(rows[found] // RUN, kinds, strict=True)]
        near = true_distances(self._index.vectors, points, rows) <= limits
        return np.where(near.any(axis=1), rows[np.arange(len(rows)), near.argmax(axis=1)], -1)

    def _limits_in(self, run: int) -> Floats:
        if run not in self._limits:
            points = self._index.vectors[run * RUN : (run + 1) * RUN].astype(np.float32)
            self._limits[run] = copy_limits(points, self._typical_distance)
        return self._limits[run]
