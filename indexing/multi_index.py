"""The Multi-Index: both members searched under one page budget, and their candidates merged."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Flags, Floats, Ints
from .best import Best
from .brute_force import brute_force
from .directory import Directory
from .member import Member
from .pages import PageFile, mapped
from .plan import Plan
from .ranking import rank_pages
from .refinement import candidates_to_refine, refine
from .remote import candidates_for_remote, read_on, refine_until
from .scan import Filter
from .segment import KMEANS, VA, VECTORS, Segment
from .threads import share_out
from .vector_pages import VectorPages

_FEWEST_QUERIES_PER_THREAD = 16
_NOTHING_EXCLUDED = np.zeros(0, bool)
#: Arrays that each have a row for every query.
_Results = tuple[NDArray[Any], ...]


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
        self.coded = bool(segments[0].kmeans.code_bytes)
        self.kmeans = Member(
            [PageFile(folder / f"{KMEANS}.pages") for folder in folders],
            [Directory.load(folder / f"{KMEANS}.npz") for folder in folders],
            [segment.kmeans for segment in segments],
            dtype,
            0,
        )
        self.va_files = [PageFile(folder / f"{VA}.pages") for folder in folders]
        self.va_page_count = sum(map(len, self.va_files))
        self._va_directories = [mapped(folder / f"{VA}.npz") for folder in folders]
        self._va_layouts, self._opening = [segment.va for segment in segments], threading.Lock()
        self._va: Member | None = None

    def __len__(self) -> int:
        return self.vectors.shape[0]

    @property
    def va(self) -> Member:
        """The VA+ member. Its directory is loaded on first use, since most plans give it no page."""
        with self._opening:
            if self._va is None:
                directories = [Directory.load(BytesIO(stored)) for stored in self._va_directories]
                self._va = Member(self.va_files, directories, self._va_layouts, self.vectors.dtype, len(self))
                self._va_directories.clear()
            return self._va

    @property
    def reads(self) -> int:
        """The pages read from all files since the index was opened."""
        return sum(file.reads for file in (*self.kmeans.files, *self.va_files, *self.vectors.files))

    @property
    def directory_bytes(self) -> int:
        return self.kmeans.directory.nbytes + self.va.directory.nbytes

    def search(self, queries: Floats, k: int, plan: Plan, excluded: Flags | None = None) -> Found:
        """Search as `plan` says, for a float32 batch. `excluded` flags the rows to pass over."""
        if plan.kmeans_pages >= self.kmeans.page_count and plan.refine_pages >= self.vectors.page_count:
            self.kmeans.read(np.arange(self.kmeans.page_count))  # For `offsets`
            distances, rows = brute_force(self.vectors, queries, k, excluded)
            return Found(rows, distances, rows, np.full(len(rows), self.kmeans.page_count + self.vectors.page_count))
        excluded = _NOTHING_EXCLUDED if excluded is None else excluded

        in_kmeans, in_va, is_remote = _shared(
            lambda part: self._choose_pages(queries[part], k, plan), np.arange(len(queries))
        )
        if not plan.recall or not is_remote.any():
            return Found(*self._within_plan(queries, k, plan, in_kmeans, in_va, excluded))

        def by_estimate(query: int) -> _Results:
            return self._by_estimate(queries[query], k, plan.recall, in_kmeans[query], in_va[query], excluded)

        parts = [_shared(lambda part: _joined(map(by_estimate, part)), np.flatnonzero(is_remote))]
        if (near := ~is_remote).any():
            parts.insert(0, self._within_plan(queries[near], k, plan, in_kmeans[near], in_va[near], excluded))
        order = np.argsort(np.argsort(is_remote, kind="stable"))
        return Found(*(array[order] for array in _joined(parts)))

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

    def coordinates(self, positions: Ints, vectors: Floats) -> Floats:
        """Return the points at these `Found.positions`, as their codes give them, followed by `vectors`.

        Distances between them are true, but the origin and the axes may be any.
        """
        directory, frames = self.kmeans.directory, positions
        for starts in (directory.point_starts, directory.cell_starts, directory.page_starts, directory.region_starts):
            frames = starts.searchsorted(frames.astype(starts.dtype), side="right") - 1
        origin, points = (
            np.zeros(vectors.shape[1], np.float32),
            np.empty((len(positions), vectors.shape[1]), np.float32),
        )
        if self.coded and len(set(frames.tolist())) == 1 and positions.max() < len(self):
            return np.vstack([self.offsets(origin, positions), vectors @ directory.frame_axes[frames[0]].T])
        in_va = positions >= len(self)
        points[~in_va] = self.kmeans.offsets(origin, positions[~in_va], any_axes=False)
        if in_va.any():
            points[in_va] = self.va.offsets(origin, positions[in_va], any_axes=False)
        return np.vstack([points, vectors])

    def _choose_pages(self, queries: Floats, k: int, plan: Plan) -> tuple[Ints, Ints, Flags]:
        """Return each query's pages of the two members, and whether it is remote."""
        kmeans_pages, yields, is_remote = rank_pages(
            self.kmeans.directory, queries, plan.yield_k or k, plan.kmeans_pages
        )
        va_pages: Ints = np.empty((len(queries), 0), np.int64)
        if plan.va_pages:
            va_pages = rank_pages(self.va.directory, queries, plan.yield_k or k, plan.va_pages).pages
        if plan.least_yield:
            sizes = self.kmeans.page_bounds[kmeans_pages + 1] - self.kmeans.page_bounds[kmeans_pages]
            # However poor its pages look, a query reads enough of them to hold k points.
            worthwhile = (yields >= plan.least_yield) | (np.cumsum(sizes, axis=1) - sizes < k)
            worthwhile[is_remote] = True  # The least yield was not fitted for such a query.
            kmeans_pages[~worthwhile] = -1
            va_pages[np.arange(va_pages.shape[1]) + 0.5 > plan.va_pages * worthwhile.mean(axis=1)[:, None]] = -1
        return kmeans_pages, va_pages, is_remote

    def _within_plan(
        self, queries: Floats, k: int, plan: Plan, kmeans_pages: Ints, va_pages: Ints, excluded: Flags
    ) -> _Results:
        self.kmeans.read(kmeans_pages)
        if va_pages.size:
            self.va.read(va_pages)
        candidates = candidates_to_refine(k) if plan.refine_pages else k
        rows, distances, positions = _shared(
            lambda part: self._scan(queries[part], candidates, kmeans_pages[part], va_pages[part], excluded),
            np.arange(len(queries)),
        )
        pages = (kmeans_pages >= 0).sum(axis=1) + (va_pages >= 0).sum(axis=1)
        if not plan.refine_pages:
            return rows, distances, positions, pages
        pages += refine(self.vectors, queries, k, rows, distances, plan.refine_pages)
        return *_nearest(k, rows, distances, positions), pages

    def _by_estimate(
        self, query: Floats, k: int, recall: float, kmeans_pages: Ints, va_pages: Ints, excluded: Flags
    ) -> _Results:
        """Search for one remote query. Unread pages may lose half of what `recall` allows, and the codes the rest."""
        va_pages, loss = va_pages[va_pages >= 0], 1 - recall
        kmeans_pages, missed = read_on(self.kmeans, query, k, kmeans_pages[kmeans_pages >= 0], excluded, loss / 2)
        if va_pages.size:
            self.va.read(va_pages)
        candidates = candidates_for_remote(k) if self.coded else k
        rows, distances, positions = self._scan(query[None], candidates, kmeans_pages[None], va_pages[None], excluded)
        found = slice(np.count_nonzero(rows >= 0))
        refined = refine_until(self.vectors, query, k, rows[0, found], distances[0, found], loss - missed)
        return *_nearest(k, rows, distances, positions), np.array([len(kmeans_pages) + len(va_pages) + refined])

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


def _nearest(k: int, rows: Ints, distances: Floats, positions: Ints) -> _Results:
    order = np.lexsort((rows, distances))[:, :k]
    return tuple(np.take_along_axis(array, order, 1) for array in (rows, distances, positions))


def _shared(work: Callable[[Ints], _Results], queries: Ints) -> _Results:
    return _joined(share_out(work, queries, _FEWEST_QUERIES_PER_THREAD))


def _joined(parts: Iterable[_Results]) -> _Results:
    return tuple(map(np.concatenate, zip(*parts, strict=True)))
