"""Find the near-copies in a collection, or among a new segment's pictures.

Near vectors lie near each other in the index's order, so it is enough to compare rows within short
runs. A second pass, over the first copy of each group, joins the groups that a run's end cut apart.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from searchannot.indexing.arrays import Flags, Floats, Ints, chunks, kernel, squared_distances
from searchannot.indexing.growing_index import GrowingIndex
from searchannot.indexing.multi_index import MultiIndex
from searchannot.indexing.plan import Plan
from searchannot.indexing.refinement import true_distances
from searchannot.indexing.vector_pages import VectorPages
from searchannot.store.near_copies import HashesOf, NearCopies

_RUN = 1024
# Pictures are copies within these shares of the typical squared distance in their run, or in the whole
# collection if that is more: whatever their texts, with the same short text, and with the same sentence.
_RUN_SHARES, _COLLECTION_SHARES = np.array([0.02, 0.1, 0.35]), np.array([0.002, 0.01, 0.05])
# A copy is about as near as a neighbour can be, so a glance finds it.
_PAGES_PER_SEGMENT, _CANDIDATES, _BATCH = 4, 4, 4096


def typical_distance_of(points: Floats) -> float:
    """Return the median squared distance between two points at random, which no outlier can move."""
    gaps = points - points[np.random.default_rng(0).permutation(len(points))]
    distances = np.einsum("ij,ij->i", gaps, gaps)
    return float(np.median(distances[distances > 0])) if distances.any() else 0.0


def copy_limits(run: Floats, typical_distance: float) -> Floats:
    """Return the squared distances within which a run's pictures are near-copies, for each kind of text."""
    limits: Floats = np.maximum(_RUN_SHARES * typical_distance_of(run), _COLLECTION_SHARES * typical_distance)
    return limits


def find_near_copies(vectors: VectorPages, text_hashes: Ints, typical_distance: float) -> NearCopies:
    """Group the rows. `text_hashes` is 0 for a row to leave out, and odd for a text too short to tell by."""
    originals = np.arange(len(text_hashes))

    def group(rows: Ints, points: Floats) -> None:
        for start in range(0, len(rows), _RUN):
            run, centred = rows[start : start + _RUN], points[start : start + _RUN]
            centred = centred - np.median(centred[:: len(run) // 16 + 1], axis=0)
            limits = copy_limits(centred, typical_distance)
            originals[run] = run[_first_copies(squared_distances(centred, centred), text_hashes[run], limits)]

    for start, chunk in chunks(vectors):
        live = np.flatnonzero(text_hashes[start : start + len(chunk)])
        group(start + live, chunk[live].astype(np.float32))
    copied = np.unique(originals[originals != np.arange(len(originals))])
    for start in range(0, len(copied), 16 * _RUN):
        group(rows := copied[start : start + 16 * _RUN], vectors.take(rows))
    originals = originals[originals]
    rows = np.flatnonzero(originals != np.arange(len(originals)))
    return NearCopies.of(rows, originals[rows], text_hashes.__getitem__)


@kernel
def _first_copies(distances: Floats, hashes: Ints, limits: Floats) -> Ints:
    """For each point, the first that it is a copy of and that is no copy itself; or else itself."""
    firsts = np.arange(len(hashes))
    for point in range(len(hashes)):
        with_same_text = limits[2 - hashes[point] % 2]
        for other in range(point):
            limit = with_same_text if hashes[point] == hashes[other] else limits[0]
            if distances[point, other] <= limit and firsts[other] == other:
                firsts[point] = other
                break
    return firsts


@kernel
def hash_texts(tokens: Ints, starts: Ints, terms: Ints) -> Ints:
    """Return a hash of each text, never 0, and even only if it has a run of at least four words."""
    hashes = np.empty(len(starts) - 1, np.int64)
    for text in range(len(hashes)):
        value, run, longest = 0, 0, 0
        for token in tokens[starts[text] : starts[text + 1]]:
            run = run + 1 if terms[token] >= 0 else 0
            value, longest = (
                (value * 0x100000001B3 + terms[token] + 1) * (run > 0) + value * (run == 0),
                max(longest, run),
            )
        hashes[text] = value << 2 | 2 | (longest < 4)
    return hashes


def find_new_near_copies(
    folders: Sequence[Path], hashes_of: HashesOf, known: NearCopies, ignored: Ints, typical_distance: float
) -> tuple[Ints, Ints]:
    """Return the rows of the last segment that are copies, and their originals, which are never `ignored` rows."""
    vectors, earlier = MultiIndex(folders[-1:]).vectors, GrowingIndex(folders[:-1]) if folders[:-1] else None
    rows = (len(earlier) if earlier else 0) + (positions := np.arange(vectors.shape[0]))
    hashes = hashes_of(rows)
    firsts, originals = find_near_copies(vectors, hashes, typical_distance).original_of(positions), rows.copy()
    if earlier:
        finder = _Finder(earlier, ignored, hashes_of, typical_distance)
        sought = np.flatnonzero((firsts == positions) & (hashes != 0))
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
        """Return for each point a row that it is a copy of, or -1."""
        glance = Plan(_PAGES_PER_SEGMENT * len(self._index.kmeans.files))
        rows = self._index.search(points, min(_CANDIDATES, len(self._index)), glance, self._excluded).rows
        found, own = rows >= 0, np.broadcast_to(hashes[:, None], rows.shape)[rows >= 0]
        kinds = np.where(self._hashes_of(rows[found]) == own, 2 - own % 2, 0)
        limits = np.full(rows.shape, -1.0)
        limits[found] = [self._limits_in(run)[kind] for run, kind in zip(rows[found] // _RUN, kinds, strict=True)]
        near = true_distances(self._index.vectors, points, rows) <= limits
        return np.where(near.any(axis=1), rows[np.arange(len(rows)), near.argmax(axis=1)], -1)

    def _limits_in(self, run: int) -> Floats:
        if run not in self._limits:
            points = self._index.vectors[run * _RUN : (run + 1) * _RUN].astype(np.float32)
            self._limits[run] = copy_limits(points, self._typical_distance)
        return self._limits[run]
