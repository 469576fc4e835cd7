"""The Multi-Index over one large segment and the smaller ones that were added after it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .directory import Directory
from .multi_index import MultiIndex
from .ranking import PageRanker, Ranking
from .segment import KMEANS
from .turned import Turned

_MOST_RESERVED_EACH, _MOST_RESERVED_SHARE = 8, 1 / 3


class GrowingIndex(MultiIndex):
    """Each later segment's best few pages are read, within the same budget.

    A small segment's page has points from all over the space. Ranked with the dense pages of a large
    one it would never be read, though it may hold the query's very nearest.
    """

    def __init__(self, folders: Sequence[Path]) -> None:
        super().__init__(folders)
        self._later = [PageRanker(Directory.load((folder / KMEANS).with_suffix(".npz"))) for folder in folders[1:]]

    def _rank(self, turned: Turned, k: int, count: int) -> Ranking:
        pages, yields, away = ranking = super()._rank(turned, k, count)
        if not 0 < len(self._later) < pages.shape[1]:
            return ranking
        each = int(np.clip(_MOST_RESERVED_SHARE * pages.shape[1] / len(self._later), 1, _MOST_RESERVED_EACH))
        best = []
        for rank, start in zip(self._later, self.kmeans.placements[1:], strict=True):
            own_k = 1 + k * int(rank.directory.point_starts[-1]) // len(self)
            best.append(start.page + rank(Turned.of(rank.directory, turned.queries), own_k, each).pages)
        reserved = np.hstack(best)
        both = np.hstack([reserved, np.where((pages[:, :, None] == reserved[:, None]).any(axis=2), -1, pages)])
        order = np.argsort(both < 0, axis=1, kind="stable")[:, : pages.shape[1]]
        yields = np.hstack([np.full(reserved.shape, np.inf, np.float32), yields])
        return Ranking(np.take_along_axis(both, order, 1), np.take_along_axis(yields, order, 1), away)
