"""Measure approximation error against the pages read, for each member and for both together."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from searchannot.indexing.arrays import Flags, Floats, Ints
from searchannot.indexing.brute_force import brute_force
from searchannot.indexing.multi_index import MultiIndex
from searchannot.indexing.plan import Plan
from searchannot.indexing.refinement import true_distances
from searchannot.indexing.tuning import without_own

# Recall has levelled off when it gains less than this while the budget doubles.
_LEVEL = 0.002


@dataclass(frozen=True)
class Point:
    #: "K", "V", "K+V", or another split such as "K+V 5:5".
    index: str
    #: The budget, which every query spends in full unless the member has fewer pages.
    pages: int
    recall: float
    #: Li et al.'s E, or None if any query got fewer than k back.
    error: float | None
    #: The mean time a query, in one warm batch on all cores.
    latency_ms: float
    va_pages: int
    #: The fewest pages that could hold k answers.
    least_pages: int
    #: On a collection, if asked for: the per-image F1 of five keywords.
    keyword_f1: float | None = None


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

    def measure(self, plan: Plan) -> tuple[float, float | None, float]:
        """Return recall, E and the milliseconds a query. A neighbour that ties with the k-th counts as found."""
        k = self.k + (self.own_rows is not None)
        self.index.search(self.queries, k, plan, self.excluded)
        started = time.perf_counter()
        rows = self.index.search(self.queries, k, plan, self.excluded).rows
        latency = 1000 * (time.perf_counter() - started) / len(rows)
        rows = rows if self.own_rows is None else without_own(rows, rows, self.own_rows)
        distances = true_distances(self.index.vectors, self.queries, rows)
        found, best = distances.sum(axis=1, dtype=float), self.truth.sum(axis=1, dtype=float)
        # A query with k exact copies has no scale to be wrong on, so E leaves it out.
        error = float(np.mean(found[best > 0] / best[best > 0])) if best.any() else 1.0
        return float(np.mean(distances <= self.truth[:, -1:])), error if (rows >= 0).all() else None, latency


def trace(
    experiment: Experiment, name: str, va_share: float, keyword_f1: Callable[[Plan], float] | None = None
) -> Iterator[Point]:
    """Measure budgets from one page up, in steps of one page or at most a quarter, until recall levels off."""
    index = experiment.index
    members = [(index.kmeans, 1 - va_share), (index.va, va_share)]
    least = min(-(-experiment.k // max(l.capacity for l in member.layouts)) for member, share in members if share)  # noqa: E741
    recalls: dict[int, float] = {}
    budget = 1
    while True:
        plan = Plan.split(budget, va_share)
        recall, error, latency = experiment.measure(plan)
        yield Point(
            name, budget, recall, error, latency, plan.va_pages, least, keyword_f1(plan) if keyword_f1 else None
        )
        earlier = max((value for pages, value in recalls.items() if 2 * pages <= budget), default=-1.0)
        seen_all = plan.kmeans_pages >= index.kmeans.page_count or plan.va_pages >= index.va.page_count
        if seen_all or (error is not None and (recall >= 0.9995 or recall - earlier < _LEVEL)):
            return
        recalls[budget] = recall
        budget += max(1, budget // 4)


def curves(va_share: float, splits: Sequence[tuple[int, int]]) -> dict[str, float]:
    """Return the name of each curve to trace, and the VA+ member's share in it."""
    return {"K": 0.0, "V": 1.0, "K+V": va_share} | {f"K+V {k}:{v}": v / (k + v) for k, v in splits}
