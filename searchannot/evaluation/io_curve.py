"""Measure approximation error against the pages read, for each member and for both together."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from searchannot.indexing.arrays import Flags, Floats, Ints
from searchannot.indexing.brute_force import brute_force
from searchannot.indexing.multi_index import MultiIndex
from searchannot.indexing.plan import Plan
from searchannot.indexing.refinement import true_distances
from searchannot.indexing.tuning import unfitted, without_own

_Result = TypeVar("_Result")
REFINED = "K, refined"
# Recall has levelled off when it gains less than this share of itself while the effort doubles.
_LEVEL = 0.002


@dataclass(frozen=True, kw_only=True)
class Point:
    """One row of curve.json. Programs read the CSV by position, so a new field goes last."""

    #: "K", "V", "K+V", another split such as "K+V 5:5", "K, refined", or another index's name.
    index: str
    #: Our budget, which every query spends in full unless it runs out of pages. Another index's mean.
    pages: float
    recall: float
    #: Li et al.'s E, or None if any query got fewer than k back.
    error: float | None
    #: The mean time a query, in one warm batch on all cores. None for results from a file.
    latency_ms: float | None = None
    va_pages: int = 0
    #: The fewest pages that could hold k answers, where that is known.
    least_pages: int | None = None
    #: On a collection, if asked for: the per-image F1 of five keywords.
    keyword_f1: float | None = None
    #: Half the width of the 95% confidence intervals, over queries.
    recall_margin: float
    error_margin: float | None
    #: What a scanned page holds for each vector, where that is known.
    code_bytes: int | None = None
    #: The part of `pages` that is for refinement.
    refine_pages: float = 0
    #: Another index's parameters.
    setting: str = ""
    #: What a reader must know about the whole curve.
    note: str = ""

    @property
    def label(self) -> str:
        return f"{self.index} ({self.note})" if self.note else self.index


@dataclass(frozen=True)
class Experiment:
    """Queries with their true distances, which come from the full vectors and never from a search."""

    index: MultiIndex
    queries: Floats
    k: int
    excluded: Flags | None
    #: For queries that are rows of the index, those rows, which do not count as their own neighbours.
    own_rows: Ints | None
    truth: Floats

    @classmethod
    def prepare(
        cls, index: MultiIndex, queries: Floats, k: int, excluded: Flags | None = None, own_rows: Ints | None = None
    ) -> "Experiment":
        distances, rows = brute_force(index.vectors, queries, k + (own_rows is not None), excluded)
        truth = distances if own_rows is None else without_own(distances, rows, own_rows)
        return cls(index, queries, k, excluded, own_rows, truth)

    @property
    def wanted(self) -> int:
        """The neighbours to ask an index for: k, and one more if a query may find itself."""
        return self.k + (self.own_rows is not None)

    def timed(self, search: Callable[[], _Result]) -> tuple[_Result, float]:
        """Return the result of a search for all the queries, and its milliseconds a query when it is repeated."""
        search()
        started = time.perf_counter()
        return search(), 1000 * (time.perf_counter() - started) / len(self.queries)

    def score(self, rows: Ints, **facts: Any) -> Point:
        """Judge the rows that any index gave for each query. A neighbour that ties with the k-th counts as found."""
        rows = rows if self.own_rows is None else without_own(rows, rows, self.own_rows)
        distances = true_distances(self.index.vectors, self.queries, rows)
        recalls = (distances <= self.truth[:, -1:]).mean(axis=1)
        found, best = distances.sum(axis=1, dtype=float), self.truth.sum(axis=1, dtype=float)
        # A query with k exact copies has no scale to be wrong on, so E leaves it out.
        errors = found[best > 0] / best[best > 0] if best.any() else np.ones(1)
        error, error_margin = _mean_and_margin(errors) if (rows >= 0).all() else (None, None)
        recall, recall_margin = _mean_and_margin(recalls)
        return Point(recall=recall, recall_margin=recall_margin, error=error, error_margin=error_margin, **facts)


def _mean_and_margin(values: Floats) -> tuple[float, float]:
    return float(values.mean()), 1.96 * float(values.std()) / max(len(values) - 1, 1) ** 0.5


def sweep(measure: Callable[[int], Point], is_last: Callable[[int], bool], neighbours: int) -> Iterator[Point]:
    """Measure efforts from 1 up, in steps of one or at most a quarter, until recall levels off.

    `neighbours` is the number that all the queries seek. Where few are found, a doubling can add none by chance, so
    recall must then stay level for longer.
    """
    recalls: dict[int, float] = {}
    effort = 1
    while True:
        yield (point := measure(effort))
        span = max(2, 1 / (_LEVEL * max(point.recall * neighbours, 1)))
        earlier = max((recall for less, recall in recalls.items() if span * less <= effort), default=-1.0)
        is_level = point.recall >= 0.9995 or point.recall - earlier < _LEVEL * point.recall
        if is_last(effort) or (point.error is not None and is_level):
            return
        recalls[effort] = point.recall
        effort += max(1, effort // 4)


def trace(
    experiment: Experiment, name: str, va_share: float, keyword_f1: Callable[[Plan], float] | None = None
) -> Iterator[Point]:
    """Yield the points of one of our curves. The refined one spends its budget as `Index.search` does."""
    index, k = experiment.index, experiment.wanted
    members = ([index.kmeans] if va_share < 1 else []) + ([index.va] if va_share else [])
    least = min(-(-experiment.k // layout.capacity) for member in members for layout in member.layouts)
    layout, whole = members[0].layouts[0], index.vectors.shape[1] * index.vectors.dtype.itemsize
    code_bytes = 1 + layout.code_bytes + layout.row_bytes if layout.code_bytes else whole
    plan_for = partial(unfitted, index, k) if name == REFINED else partial(Plan.split, va_share=va_share)

    def measure(budget: int) -> Point:
        plan = plan_for(budget)
        found, latency = experiment.timed(lambda: index.search(experiment.queries, k, plan, experiment.excluded))
        return experiment.score(
            found.rows,
            index=name,
            pages=budget,
            latency_ms=latency,
            va_pages=plan.va_pages,
            refine_pages=plan.refine_pages,
            least_pages=least,
            code_bytes=code_bytes,
            keyword_f1=keyword_f1(plan) if keyword_f1 else None,
        )

    def has_seen_all(budget: int) -> bool:
        plan = plan_for(budget)
        if name == REFINED and index.coded:
            return plan.refine_pages >= index.vectors.page_count
        return plan.kmeans_pages >= index.kmeans.page_count or plan.va_pages >= index.va_page_count

    return sweep(measure, has_seen_all, experiment.truth.size)


def with_note_on_va(points: Sequence[Point]) -> list[Point]:
    """Return a K+V curve's points, which say so if V has no page in all or several of them."""
    first = next((point.pages for point in points if point.va_pages), None)
    note = "V gets no page" if first is None else f"V gets no page below {first:,}" if first > 2 else ""
    return [replace(point, note=note) for point in points]


def curves(va_share: float, splits: Sequence[tuple[int, int]], *, refine: bool) -> dict[str, float]:
    """Return the name of each curve to trace, and the VA+ member's share in it."""
    shares = {"K": 0.0, "V": 1.0, "K+V": va_share} | {f"K+V {k}:{v}": v / (k + v) for k, v in splits}
    return shares | {REFINED: 0.0} if refine else shares
