"""The Multi-Index: both members searched under one page budget, and their candidates merged."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Flags, Floats, Ints, groups
from .best import Best, pack
from .brute_force import brute_force
from .directory import Directory
from .member import Member
from .pages import PageFile, mapped
from .plan import Plan
from .ranking import Ranking, farthest_within
from .refinement import Candidates, Limits, candidates_to_refine, refine
from .remote import FEWEST_NEIGHBOURS, first_pages, read_on
from .scan import Filter
from .segment import KMEANS, VA, VECTORS, Segment
from .threads import map_all, share_out
from .turned import Turned
from .vector_pages import VectorPages

_FEWEST_QUERIES_PER_THREAD = 16
_ERROR_SAMPLE = 8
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
    #: Where each was met, for `MultiIndex.coordinates`.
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
        if not len(queries):
            none = np.empty((0, k), np.int64)
            return Found(none, none.astype(np.float32), none, none[:, 0])
        if plan.kmeans_pages >= self.kmeans.page_count and plan.refine_pages >= self.vectors.page_count:
            self.kmeans.read(np.arange(self.kmeans.page_count))  # For `coordinates`
            distances, rows = brute_force(self.vectors, queries, k, excluded)
            return Found(rows, distances, rows, np.full(len(rows), self.kmeans.page_count + self.vectors.page_count))
        excluded = _NOTHING_EXCLUDED if excluded is None else excluded

        def choose(part: Ints) -> _Batch:
            return self._choose_pages(self.kmeans.turned(queries[part]), k, plan)

        batches = share_out(choose, np.arange(len(queries)), _FEWEST_QUERIES_PER_THREAD)
        self.kmeans.read(np.concatenate([batch.kmeans_pages.ravel() for batch in batches]))
        if plan.va_pages:
            self.va.read(np.concatenate([batch.va_pages.ravel() for batch in batches]))
        return Found(*_joined(map_all(lambda batch: self._answer(batch, k, plan, excluded), batches)))

    def coordinates(self, positions: Ints, vectors: Floats) -> Floats:
        """Return the points at some `Found.positions`, decoded from pages that were read, and then `vectors`.

        Lengths and angles between them are true to the codes, but the origin and the axes may be any.
        """
        if not (in_va := positions >= len(self)).any():
            return self.kmeans.coordinates(positions, vectors)
        points = np.empty((len(positions), vectors.shape[1]), np.float32)
        points[~in_va], points[in_va] = self.kmeans.points(positions[~in_va]), self.va.points(positions[in_va])
        return np.vstack([points, vectors])

    def _rank(self, turned: Turned, k: int, count: int) -> Ranking:
        return self.kmeans.rank(turned, k, count)

    def _choose_pages(self, turned: Turned, k: int, plan: Plan) -> "_Batch":
        ranked, yields, away = self._rank(turned, plan.yield_k or k, plan.kmeans_pages)
        sizes = self.kmeans.page_bounds[ranked + 1] - self.kmeans.page_bounds[ranked]
        # However poor its pages look, a query reads enough of them to hold k points.
        counts = ((yields >= plan.least_yield) | (np.cumsum(sizes, axis=1) - sizes < k)).sum(axis=1)
        is_remote = (away > (plan.reach or farthest_within(self.vectors.shape[1]))) & bool(plan.recall)
        batch = _Batch(turned, ranked, counts, is_remote, turned, ranked[:, :0])
        if not plan.va_pages:
            return batch
        in_va = self.va.turned(turned.queries)
        va_counts = np.floor(plan.va_pages * (counts / ranked.shape[1] if ranked.size else np.ones(len(counts))) + 0.5)
        va_pages = first_pages(self.va.rank(in_va, plan.yield_k or k, plan.va_pages).pages, va_counts.astype(np.int64))
        return batch._replace(in_va=in_va, va_pages=va_pages)

    def _answer(self, batch: "_Batch", k: int, plan: Plan, excluded: Flags) -> _Results:
        def answer(chosen: Ints) -> _Results:
            method = self._by_estimate if batch.is_remote[chosen[0]] else self._within_plan
            return method(batch.only(chosen), k, plan, excluded)

        return _in_parts(answer, groups(batch.is_remote))

    def _within_plan(self, batch: "_Batch", k: int, plan: Plan, excluded: Flags) -> _Results:
        if not plan.refine_pages or not self.coded:
            return *self._scan(batch, k, excluded), batch.page_counts
        found = Candidates.of(*self._scan(batch, candidates_to_refine(k, plan.refine_pages), excluded))
        used, _ = self._refine(batch, k, found, Limits.of_pages(plan.refine_pages, len(batch.counts)))
        return *_nearest(k, found), batch.page_counts + used

    def _by_estimate(self, batch: "_Batch", k: int, plan: Plan, excluded: Flags) -> _Results:
        """Search for remote queries. Unread pages may lose half of what the recall allows, and the codes the rest."""
        loss = 1 - plan.recall
        best = Best.empty(len(batch.counts), max(candidates_to_refine(k) if self.coded else k, FEWEST_NEIGHBOURS))
        ranked, missed = read_on(self.kmeans, batch.in_kmeans, k, batch.ranked, batch.counts, excluded, loss / 2, best)
        batch = batch._replace(ranked=ranked, counts=(ranked >= 0).sum(axis=1))
        found = self._with_va(batch, best, excluded)
        if not self.coded:
            return *(array[:, :k] for array in found), batch.page_counts
        *nearest, used = self._settle(batch, k, Candidates.of(*found), k * (loss - missed), excluded)
        return *nearest, batch.page_counts + used

    def _settle(self, batch: "_Batch", k: int, found: Candidates, misses: Floats, excluded: Flags) -> _Results:
        """Refine until each query expects at most its `misses`, taking more candidates while its last are in doubt."""
        width = found.rows.shape[1]
        used, is_short = self._refine(batch, k, found, Limits.of_misses(misses, width))
        results = *_nearest(k, found), used
        if len(short := np.flatnonzero(is_short)):
            more = Candidates.of(*self._scan(some := batch.only(short), 4 * width, excluded))
            more.distances[:, :width], more.is_measured[:, :width] = found.distances[short], found.is_measured[short]
            *nearest, more_used = self._settle(some, k, more, misses[short], excluded)
            for array, better in zip(results, (*nearest, used[short] + more_used), strict=True):
                array[short] = better
        return results

    def _scan(self, batch: "_Batch", k: int, excluded: Flags) -> _Results:
        best, nothing_seen = Best.empty(len(batch.counts), k), np.empty((len(batch.counts), 0), np.int64)
        self.kmeans.scan(batch.kmeans_pages, batch.in_kmeans, Filter(excluded, nothing_seen), best)
        return self._with_va(batch, best, excluded)

    def _with_va(self, batch: "_Batch", best: Best, excluded: Flags) -> _Results:
        if batch.va_pages.size:
            # The k-means member's pages are runs of rows, which the VA+ member need not offer again.
            seen = self.kmeans.runs_of_rows(batch.kmeans_pages)
            self.va.scan(batch.va_pages, batch.in_va, Filter(excluded, seen), best)
        distances, positions = best.result()
        rows = positions
        if batch.va_pages.size:
            rows, in_va = positions.copy(), positions >= len(self)
            rows[in_va] = self.va.rows(positions[in_va])
        return rows, distances, positions

    def _refine(self, batch: "_Batch", k: int, found: Candidates, limits: Limits) -> tuple[Ints, Flags]:
        sample = found.positions[:, np.linspace(0, min(found.rows.shape[1], 2 * k + 8) - 1, _ERROR_SAMPLE).astype(int)]
        variances = self.kmeans.variances(batch.in_kmeans, sample)
        if batch.va_pages.size:
            variances += self.va.variances(batch.in_va, sample)
        errors = np.sqrt(variances.sum(axis=1) / (sample >= 0).sum(axis=1).clip(1))
        return refine(self.vectors, batch.in_kmeans.queries, k, found, errors, limits)


class _Batch(NamedTuple):
    """One thread's queries, as each member takes them, and the pages that they read there."""

    in_kmeans: Turned
    #: The k-means member's best pages, of which each query reads its first `counts`.
    ranked: Ints
    counts: Ints
    is_remote: Flags
    in_va: Turned
    va_pages: Ints

    @property
    def kmeans_pages(self) -> Ints:
        return first_pages(self.ranked, self.counts)

    @property
    def page_counts(self) -> Ints:
        return np.asarray(self.counts + (self.va_pages >= 0).sum(axis=1))

    def only(self, chosen: Ints) -> "_Batch":
        return _Batch(*(field.only(chosen) if isinstance(field, Turned) else field[chosen] for field in self))  # type: ignore[arg-type]


def _nearest(k: int, found: Candidates) -> _Results:
    order = np.argsort(pack(found.distances, found.rows))[:, :k]
    return tuple(np.take_along_axis(array, order, 1) for array in (found.rows, found.distances, found.positions))


def _in_parts(work: Callable[[Ints], _Results], parts: Sequence[Ints]) -> _Results:
    """Do `work` for each part of a batch, and return the results in the order of the batch."""
    if len(parts) == 1:
        return work(parts[0])
    order = np.argsort(np.concatenate(parts))
    return tuple(array[order] for array in _joined(list(map(work, parts))))


def _joined(parts: Sequence[_Results]) -> _Results:
    return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))
