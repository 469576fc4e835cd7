"""The Multi-Index: both members searched under one page budget, and their candidates merged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Flags, Floats, Ints
from .best import Best
from .brute_force import brute_force
from .member import Member
from .plan import Plan
from .ranking import rank_pages
from .refinement import candidates_to_refine, refine
from .scan import Filter
from .segment import KMEANS, VA, VECTORS, Segment
from .threads import share_out
from .vector_pages import VectorPages

_FEWEST_QUERIES_PER_THREAD = 16
_NOTHING_EXCLUDED = np.zeros(0, bool)


@dataclass(frozen=True)
class Found:
    """Each query's k nearest, nearest first, as arrays of shape (queries, k).

    Where fewer were found, rows are -1 and distances are inf. Ties go to the lower row.
    """

    rows: Ints
    #: Squared Euclidean. They are estimates where they come from codes.
    distances: Floats
    #: Where each was met, for `MultiIndex.offsets`.
    positions: Ints
    #: Shape (queries,): what each query would have read alone. A batch reads a shared page once.
    pages: Ints


class MultiIndex:
    """One or more segments, whose rows are numbered end to end."""

    def __init__(self, folders: Sequence[Path]) -> None:
        segments = [Segment.load(folder) for folder in folders]
        dimensions, dtype = segments[0].dimensions, np.dtype(segments[0].dtype)
        counts = [segment.count for segment in segments]
        self.vectors = VectorPages([folder / VECTORS for folder in folders], counts, dimensions, dtype)
        self.kmeans = Member([folder / KMEANS for folder in folders], [s.kmeans for s in segments], dtype, 0)
        self.va = Member([folder / VA for folder in folders], [s.va for s in segments], dtype, len(self))
        self.coded = bool(segments[0].kmeans.code_bytes)

    def __len__(self) -> int:
        return self.vectors.shape[0]

    @property
    def reads(self) -> int:
        """The pages read from all files since the index was opened."""
        return sum(file.reads for part in (self.kmeans, self.va, self.vectors) for file in part.files)

    @property
    def directory_bytes(self) -> int:
        return self.kmeans.directory.nbytes + self.va.directory.nbytes

    def search(self, queries: Floats, k: int, plan: Plan, excluded: Flags | None = None) -> Found:
        """Search within `plan`, for a float32 batch. `excluded` flags the rows to pass over."""
        if plan.kmeans_pages >= self.kmeans.page_count and plan.refine_pages >= self.vectors.page_count:
            self.kmeans.read(np.arange(self.kmeans.page_count))  # For `offsets`
            distances, rows = brute_force(self.vectors, queries, k, excluded)
            return Found(rows, distances, rows, np.full(len(rows), self.kmeans.page_count + self.vectors.page_count))
        excluded = _NOTHING_EXCLUDED if excluded is None else excluded

        def each(work: Callable[[Ints], tuple[NDArray[Any], ...]]) -> list[NDArray[Any]]:
            results = share_out(work, np.arange(len(queries)), _FEWEST_QUERIES_PER_THREAD)
            return [np.concatenate(arrays) for arrays in zip(*results, strict=True)]

        kmeans_pages, va_pages = each(lambda part: self._choose_pages(queries[part], k, plan))
        self.kmeans.read(kmeans_pages)
        self.va.read(va_pages)
        kept = candidates_to_refine(k) if plan.refine_pages else k
        rows, distances, positions = each(
            lambda part: self._scan(queries[part], kept, kmeans_pages[part], va_pages[part], excluded)
        )
        pages = (kmeans_pages >= 0).sum(axis=1) + (va_pages >= 0).sum(axis=1)
        if plan.refine_pages:
            pages += refine(self.vectors, queries, k, rows, distances, plan.refine_pages)
            order = np.lexsort((rows, distances))[:, :k]
            rows, positions = np.take_along_axis(rows, order, 1), np.take_along_axis(positions, order, 1)
            distances = np.take_along_axis(distances, order, 1)
        return Found(rows, distances, positions, pages)

    def offsets(self, query: Floats, positions: Ints) -> Floats:
        """From a query to the points at its `Found.positions`, decoded from pages that it has read.

        Lengths and angles are true to the codes, but the axes may be any.
        """
        if not (in_va := positions >= len(self)).any():
            return self.kmeans.offsets(query, positions, any_axes=True)
        gaps = np.empty((len(positions), len(query)), np.float32)
        for member, own in ((self.kmeans, ~in_va), (self.va, in_va)):
            gaps[own] = member.offsets(query, positions[own], any_axes=False)
        return gaps

    def _choose_pages(self, queries: Floats, k: int, plan: Plan) -> tuple[Ints, Ints]:
        kmeans_pages, yields = rank_pages(self.kmeans.directory, queries, plan.yield_k or k, plan.kmeans_pages)
        va_pages, _ = rank_pages(self.va.directory, queries, plan.yield_k or k, plan.va_pages)
        if plan.least_yield:
            sizes = self.kmeans.page_bounds[kmeans_pages + 1] - self.kmeans.page_bounds[kmeans_pages]
            # However poor its pages look, a query reads enough of them to hold k points.
            worthwhile = (yields >= plan.least_yield) | (np.cumsum(sizes, axis=1) - sizes < k)
            kmeans_pages[~worthwhile] = -1
            va_pages[np.arange(va_pages.shape[1]) + 0.5 > plan.va_pages * worthwhile.mean(axis=1)[:, None]] = -1
        return kmeans_pages, va_pages

    def _scan(
        self, queries: Floats, k: int, kmeans_pages: Ints, va_pages: Ints, excluded: Flags
    ) -> tuple[Ints, Floats, Ints]:
        best = Best.empty(len(queries), k)
        self.kmeans.scan(kmeans_pages, queries, Filter(excluded, np.empty((len(queries), 0), np.int64)), best)
        if va_pages.size:
            # The k-means member's pages are runs of rows, which the VA+ member need not offer again.
            bounds = self.kmeans.page_bounds[np.hstack([kmeans_pages, kmeans_pages + (kmeans_pages >= 0)])]
            self.va.scan(va_pages, queries, Filter(excluded, np.sort(bounds)), best)
        distances, positions = best.result()
        rows = positions.copy()
        if (in_va := positions >= len(self)).any():
            rows[in_va] = self.va.rows(positions[in_va])
        return rows, distances, positions
