"""Group near-copies by their sketches, comparing each picture with only a few others.

A crop keeps its vector near the original's, and a picture that is saved again keeps its outline, so those two propose
the pairs. Every member of a group has been compared with its original, so look-alikes cannot form a chain.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from searchannot.indexing.arrays import Bytes, Flags, Floats, Ints, kernel, leaf
from searchannot.indexing.plan import Plan
from searchannot.indexing.threads import ordered_map
from searchannot.pictures.sketches import CELLS, differences
from searchannot.store.segments import Segments

_PAGES_PER_SEGMENT, _BY_VECTOR, _BATCH = 8, 3, 4096
# Outlines are put in the order of so many random trees. Each is set against so many on either side, and keeps its two
# nearest that are within this squared distance.
_TREES, _WINDOW, _BY_OUTLINE, _FARTHEST = 6, 16, 2, CELLS * 3**2
# A round joins the groups that the last one made, which leaves a third of them or fewer.
_MOST_ROUNDS = 16


@dataclass(frozen=True)
class SketchGrouping:
    segments: Segments
    outlines: Bytes
    #: By row, its claim to be a group's original. Rows before `first` are grouped already, and stay as they are.
    ranks: Ints
    first: int
    threshold: float

    def group(self, originals: Ints, usable: Flags) -> None:
        """Change `originals`, which has an entry for each row, for the `usable` rows that are near-copies."""
        rows, compared_with = np.arange(len(originals)), originals.copy()
        sought = usable & (rows >= self.first)
        pairs: Ints = np.empty((2, 0), np.int64)
        for _ in range(_MOST_ROUNDS):
            if not sought.any():
                break
            # Where one of a pair has joined another group, the other is compared with that group's original.
            pending = originals[pairs[0]], originals[pairs[1], None]
            pairs = self._alike(chain([pending], self._candidates(sought, usable & (originals == rows))), len(rows))
            _join(pairs, originals, compared_with)
            originals[:] = originals[originals]
            sought = np.isin(rows, originals[pairs])
        moved = np.flatnonzero(originals != compared_with)
        strays = moved[self._differences(originals[moved], moved) > self.threshold]
        originals[strays] = strays

    def _candidates(self, sought: Flags, offered: Flags) -> Iterator[tuple[Ints, Ints]]:
        """Yield runs of sought rows, with a few offered rows or -1 for each."""
        index, rows, excluded = self.segments.index, np.flatnonzero(sought), ~offered
        glance, count = Plan(_PAGES_PER_SEGMENT * len(index.kmeans.files)), min(1 + _BY_VECTOR, len(index))
        by_outline = _nearest_outlines(self.outlines, np.flatnonzero(offered))
        for start in range(0, len(rows), _BATCH):
            run = rows[start : start + _BATCH]
            by_vector = index.search(index.vectors.take(run), count, glance, excluded).rows
            yield run, np.hstack([by_vector, by_outline[run]])

    def _alike(self, candidates: Iterator[tuple[Ints, Ints]], count: int) -> Ints:
        """Return the pairs that are near-copies, each with its better row first, and the best rows' pairs first."""

        def alike(own: Ints, others: Ints) -> Ints:
            lows, highs = np.minimum(own[:, None], others), np.maximum(own[:, None], others)
            keys = np.unique((lows * count + highs)[(lows >= 0) & (lows < highs) & (highs >= self.first)])
            lows, highs = np.divmod(keys, count)
            is_lower = (lows < self.first) | (self.ranks[lows] >= self.ranks[highs])
            pairs = np.where(is_lower, [lows, highs], [highs, lows])
            return np.asarray(pairs[:, self._differences(*pairs) <= self.threshold])

        pairs = np.hstack([alike(*run) for run in candidates])
        return np.asarray(pairs[:, np.lexsort((pairs[0], -self.ranks[pairs[0]], pairs[0] >= self.first))])

    def _differences(self, firsts: Ints, seconds: Ints) -> Floats:
        take, size = self.segments.sketches.take, _BATCH // 4
        runs = (slice(start, start + size) for start in range(0, len(firsts), size))
        found = ordered_map(lambda run: differences(take(firsts[run]), take(seconds[run])), runs)
        return np.concatenate(list(chain([np.empty(0, np.float32)], found)))


@kernel
def _join(pairs: Ints, originals: Ints, compared_with: Ints) -> None:
    for better, other in zip(pairs[0], pairs[1]):  # noqa: B905
        if originals[better] == better and originals[other] == other:
            originals[other] = compared_with[other] = better


def _nearest_outlines(outlines: Bytes, rows: Ints) -> Ints:
    """Return, for every row among `rows`, a few others among them whose outlines are all but its own, or -1."""
    nearest = np.full((len(outlines), _BY_OUTLINE), -1, np.int32)
    distances = np.full(nearest.shape, _FARTHEST, np.int16)
    for tree in range(_TREES):
        _sort_into_leaves(outlines, order := np.random.default_rng(tree).permutation(rows))
        _keep_nearest(outlines, order, nearest, distances)
    return nearest


@kernel
def _sort_into_leaves(outlines: Bytes, order: Ints) -> None:
    """Reorder shuffled rows by a random tree, which splits each range by which of two of its outlines is nearer."""
    ranges = [(0, len(order))]
    while ranges:
        start, stop = ranges.pop()
        if stop - start > _WINDOW:
            one, other, middle = order[start], order[stop - 1], start
            for position in range(start, stop):
                lead = _distance(outlines, order[position], other) - _distance(outlines, order[position], one)
                if lead > 0 or (lead == 0 and position % 2):  # Ties go both ways, so equal outlines are split too.
                    order[middle], order[position] = order[position], order[middle]
                    middle += 1
            ranges.extend([(start, middle), (middle, stop)])


@leaf
def _keep_nearest(outlines: Bytes, order: Ints, nearest: Ints, distances: Ints) -> None:
    for position, row in enumerate(order):
        for other in order[max(position - _WINDOW, 0) : position + _WINDOW + 1]:
            distance = _distance(outlines, row, other)
            if distance < _FARTHEST and other != row:
                worst, is_new = 0, True
                for rank in range(_BY_OUTLINE):
                    worst = rank if distances[row, rank] > distances[row, worst] else worst
                    is_new &= nearest[row, rank] != other
                if is_new and distance < distances[row, worst]:
                    nearest[row, worst], distances[row, worst] = other, distance


@leaf
def _distance(outlines: Bytes, row: int, other: int) -> int:
    total = 0
    for cell in range(CELLS):
        total += int(np.int32(outlines[row, cell]) - np.int32(outlines[other, cell])) ** 2
    return total
