"""Take one of the collection's own pictures, and its copies, out of its neighbours."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from indexing.arrays import Floats, Ints
from searchannot.collection.reposts import Reposts
from searchannot.retrieval import Neighbours

# Reposts are only grouped within a segment, and only if they have text. So the nearest few are measured too.
_MEASURED = 6
# A copy is within this share of the typical squared distance, or of that to the thousandth neighbour.
_OF_TYPICAL, _OF_SURROUNDINGS, _SURROUNDINGS = 0.002, 0.02, 1000


@dataclass(frozen=True)
class Copies:
    reposts: Reposts
    #: From rows to their full vectors.
    vectors_of: Callable[[Ints], Floats]
    #: T, or 0 if near-copies are to count as other pictures.
    typical_distance: float

    def left_out(self, rows: Ints, found: Iterable[Neighbours], most: int) -> Iterator[Neighbours]:
        """Each row's `most` nearest neighbours that are neither itself nor a copy."""
        batch = list(found)
        nearest = np.repeat(rows[:, None], 1 + _MEASURED, axis=1)
        limits = np.full(len(rows), _OF_TYPICAL)
        for number, neighbours in enumerate(batch):
            nearest[number, 1:][: len(neighbours.rows)] = neighbours.rows[:_MEASURED]
            limits[number] = max(_OF_TYPICAL, _OF_SURROUNDINGS * neighbours.distances[:_SURROUNDINGS][-1:].sum())
        vectors = self.vectors_of(nearest.ravel()).reshape(*nearest.shape, -1)
        distances = np.square(vectors - vectors[:, :1]).sum(axis=2)
        copies = np.where(distances < self.typical_distance * limits[:, None], nearest, rows[:, None])
        for neighbours, originals in zip(batch, self.reposts.original_of(copies).tolist(), strict=True):
            others = np.ones(len(neighbours.rows), bool)
            for row in {row for original in set(originals) for row in self._group(original)}:
                others &= neighbours.rows != row
            yield neighbours.only(others.nonzero()[0][:most])

    def _group(self, original: int) -> list[int]:
        """Without the silent copies, which no search finds."""
        originals, rows = self._heard
        return [original, *rows[slice(*originals.searchsorted((original, original + 1)))].tolist()]

    @cached_property
    def _heard(self) -> tuple[Ints, Ints]:
        heard = np.flatnonzero(~self.reposts.silent)
        heard = heard[np.argsort(self.reposts.originals[heard])]
        return self.reposts.originals[heard], self.reposts.rows[heard]
