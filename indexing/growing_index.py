"""The Multi-Index over one large segment and the smaller ones that were added after it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .arrays import Flags, Floats, Ints
from .directory import Directory
from .multi_index import MultiIndex
from .plan import Plan
from .ranking import rank_pages
from .segment import KMEANS

_MOST_RESERVED_EACH, _MOST_RESERVED_SHARE = 8, 1 / 3


class GrowingIndex(MultiIndex):
    """Each later segment's best few pages are read, within the same budget.

    A small segment's page has points from all over the space. Ranked with the dense pages of a large
    one it would never be read, though it may hold the query's very nearest.
    """

    def __init__(self, folders: Sequence[Path]) -> None:
        super().__init__(folders)
        self._later = [Directory.load((folder / KMEANS).with_suffix(".npz")) for folder in folders[1:]]

    def _choose_pages(self, queries: Floats, k: int, plan: Plan) -> tuple[Ints, Ints, Flags]:
        pages, va_pages, is_remote = super()._choose_pages(queries, k, plan)
        if not 0 < len(self._later) < pages.shape[1]:
            return pages, va_pages, is_remote
        each = int(np.clip(_MOST_RESERVED_SHARE * pages.shape[1] / len(self._later), 1, _MOST_RESERVED_EACH))
        best = []
        for directory, start in zip(self._later, self.kmeans.placements[1:], strict=True):
            own_k = 1 + k * int(directory.point_starts[-1]) // len(self)
            best.append(start.page + rank_pages(directory, queries, own_k, each).pages)
        reserved = np.hstack(best)
        both = np.hstack([reserved, np.where((pages[:, :, None] == reserved[:, None]).any(axis=2), -1, pages)])
        pages = np.take_along_axis(both, np.argsort(both < 0, axis=1, kind="stable")[:, : pages.shape[1]], 1)
        return pages, va_pages, is_remote
