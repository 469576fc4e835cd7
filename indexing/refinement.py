"""Replace estimated distances by true ones, where that is likeliest to change the k nearest.

A candidate's true distance is taken to lie round its estimate: at first as widely as the codes' error for this query
suggests, and then as those already measured do. That gives the distance of the true k-th, and each candidate's
*doubt*: its chance of lying on the other side of that. Half of all the doubt is the neighbours that a query should
expect to miss.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Flags, Floats, Ints, kernel, leaf
from .best import key_of, position_of
from .vector_pages import VectorPages

# Real errors are larger than those of independent axes. That guess counts for as much as this many measurements.
_UNDERSTATEMENT, _GUESS_WEIGHT = 1.6, 4
# At a scale of 0.5, `_doubt`'s curve has the area of a unit Gaussian's tail. Real errors have longer tails.
_SCALE = 0.75
# A round aims a little below the misses allowed, so that what it learns seldom calls for another.
_AIM = 0.9
_HALVINGS, _FIRST_PAGES, _MOST_CANDIDATES = 16, 12, 1 << 14


def candidates_to_refine(k: int, pages: int = 0) -> int:
    """Return how many candidates to settle the k nearest from: more if the usual ones cannot use so many `pages`."""
    usual = 2 * k + 32
    return max(usual, min(usual + 4 * (pages - usual), _MOST_CANDIDATES))


class Candidates(NamedTuple):
    """Arrays of shape (queries, candidates), in the order of the estimates. Gaps are -1 and inf."""

    rows: Ints
    positions: Ints
    estimates: Floats
    #: The true distance where it `is_measured`, and otherwise the estimate.
    distances: Floats
    is_measured: Flags

    @classmethod
    def of(cls, rows: Ints, estimates: Floats, positions: Ints) -> "Candidates":
        return cls(rows, positions, estimates, estimates.copy(), np.zeros(rows.shape, bool))


class Limits(NamedTuple):
    pages: int
    #: By query: it stops when it expects no more misses than this; and it gives up, to come back with more candidates,
    #: when more doubt than this lies beyond its last.
    misses: Floats
    beyond: Floats

    @classmethod
    def of_pages(cls, pages: int, queries: int) -> "Limits":
        return cls(pages, np.full(queries, -1.0), np.full(queries, np.inf))

    @classmethod
    def of_misses(cls, misses: Floats, candidates: int) -> "Limits":
        beyond = np.maximum(misses, 0.01 if candidates < _MOST_CANDIDATES else np.inf)
        return cls(np.iinfo(np.int64).max, misses.astype(float), beyond.astype(float))


def refine(
    vectors: VectorPages, queries: Floats, k: int, found: Candidates, errors: Floats, limits: Limits
) -> tuple[Ints, Flags]:
    """Measure candidates in place, in growing rounds, from the pages that hold most doubt.

    `errors` are the estimates' standard errors. Returns each query's pages, and whether it needs more candidates.
    """
    by_page = np.sort(vectors.pages_of(found.rows) << 32 | np.arange(found.rows.shape[1]))
    used, is_short = np.zeros(len(queries), np.int64), np.zeros(len(queries), bool)
    active: Ints = np.arange(len(queries))
    allowed = 0
    while len(active) and allowed < limits.pages:
        allowed = min(max(_FIRST_PAGES, 3 * allowed), limits.pages)
        round_ = limits._replace(pages=allowed)
        pairs, active = _choose(found, by_page, active, k, _UNDERSTATEMENT * errors, round_, used, is_short)
        askers, columns = np.divmod(pairs, by_page.shape[1])
        found.distances[askers, columns] = vectors.distances(queries, askers, found.rows[askers, columns])
        found.is_measured[askers, columns] = True
    return used, is_short


def true_distances(vectors: VectorPages, queries: Floats, rows: Ints) -> Floats:
    """Return the squared distances from each query to its row of `rows`; inf where that is -1."""
    distances = np.full(rows.shape, np.inf, np.float32)
    distances[rows >= 0] = vectors.distances(queries, np.nonzero(rows >= 0)[0], rows[rows >= 0], release=True)
    return distances


@kernel
def _choose(
    found: Candidates,
    by_page: Ints,
    active: Ints,
    k: int,
    errors: Floats,
    limits: Limits,
    used: Ints,
    is_short: Flags,
) -> tuple[Ints, Ints]:
    """Return the flat positions of the candidates to measure next, and the queries that have some.

    `by_page` has each query's sorted keys: a page above a candidate's column. A gap's page is negative.
    """
    width = by_page.shape[1]
    pairs, spenders, count, spending = np.empty(len(active) * width, np.int64), np.empty_like(active), 0, 0
    doubts, heap, worths = np.zeros(width, np.float32), np.empty(width, np.int64), np.empty(width, np.float32)
    for query in active:
        keys, is_measured, size = by_page[query], found.is_measured[query], width
        while size and found.rows[query, size - 1] < 0:
            size -= 1
        if size <= k:
            continue
        _fill_doubts(found.estimates[query], found.distances[query, :size], is_measured, k, errors[query], doubts)
        # The candidates beyond the list are taken to hold as much doubt as its last quarter, measured or not.
        pages, first, left = 0, 0, np.float64(doubts[3 * width // 4 :].sum() if size == width else 0)
        is_short[query] = left > limits.beyond[query]
        for index, key in enumerate(keys):
            if key >= 0 and not is_measured[position_of(key)]:
                if not pages or key >> 32 != keys[first] >> 32:
                    first, worths[index], pages = index, 0, pages + 1
                worths[first] += doubts[position_of(key)]
                heap[pages - 1] = key_of(worths[first], first)
                left += doubts[position_of(key)]
        if is_short[query] or not pages or left <= 2 * limits.misses[query]:
            continue
        spenders[spending], spending = query, spending + 1
        for root in range(pages // 2 - 1, -1, -1):
            _sift_down(heap[:pages], root)
        while pages and used[query] < limits.pages and left > 2 * _AIM * limits.misses[query]:
            first = index = position_of(heap[0])
            while index < width and keys[index] >> 32 == keys[first] >> 32:
                pairs[count] = query * width + position_of(keys[index])
                count, index = count + 1, index + 1
            pages, left, used[query] = pages - 1, left - worths[first], used[query] + 1
            heap[0] = heap[pages]
            _sift_down(heap[:pages], 0)
    return pairs[:count], spenders[:spending]


@leaf
def _fill_doubts(
    estimates: Floats, distances: Floats, is_measured: Flags, k: int, error: float, doubts: Floats
) -> None:
    """Fill in each candidate's doubt, as it was before it was measured.

    Estimates that are too high and too low are judged apart: the very nearest are often much too low, and few others.
    """
    over = under = np.float64(_GUESS_WEIGHT * error * error)
    count, low, high = _GUESS_WEIGHT, np.float32(np.inf), np.float32(0)
    for index in range(len(distances)):
        gap = np.float64(estimates[index] - distances[index])
        over, under = over + 2 * max(gap, 0.0) ** 2, under + 2 * min(gap, 0.0) ** 2
        count += is_measured[index]
    for distance in distances[: k + 1]:
        low, high = min(low, distance), max(high, distance)
    floor = 1e-6 * high + 1e-30
    inwards = np.float32(1 / (_SCALE * np.sqrt(over / count) + floor))
    outwards = np.float32(1 / (_SCALE * np.sqrt(under / count) + floor))
    low, high = low - np.float32(12) / inwards, high + np.float32(12) / outwards
    for _ in range(_HALVINGS):
        edge, expected = np.float32(0.5) * (low + high), np.float32(0)
        for index in range(len(distances)):
            gap = estimates[index] - edge
            doubt = doubts[index] = _doubt(gap * (inwards if gap > 0 else outwards))
            chance = doubt if gap > 0 else np.float32(1) - doubt
            expected += np.float32(distances[index] <= edge) if is_measured[index] else chance
        low, high = (edge, high) if expected < k else (low, edge)


@leaf
def _doubt(gap: float) -> float:
    """Return a logistic's tail. (1 + z/16)^16 stands in for exp(z): it needs no library call, so loops are SIMD."""
    odds = np.float32(1) + np.minimum(abs(gap), np.float32(1000)) * np.float32(1 / 16)
    for _ in range(4):
        odds *= odds
    return np.float32(1) / (np.float32(1) + odds)  # type: ignore[no-any-return]


@leaf
def _sift_down(heap: Ints, seat: int) -> None:
    while 2 * seat + 1 < len(heap):
        child = 2 * seat + 1
        child += child + 1 < len(heap) and heap[child + 1] > heap[child]
        if heap[child] <= heap[seat]:
            return
        heap[seat], heap[child], seat = heap[child], heap[seat], child
