"""Fit the cheapest plan that reaches a recall, on queries held out of the index's own vectors."""

import json
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .arrays import Flags, Floats, Ints
from .brute_force import brute_force
from .multi_index import MultiIndex
from .plan import Plan
from .ranking import farthest_within
from .refinement import true_distances

_QUERIES = 384
# These bound a fit's cost. A trial has the queries that would read so many pages in all, but at least so many queries.
# Most plans are so far from the recall that a glance decides.
_TRIAL, _GLANCE = (1 << 16, 128), (1 << 13, 32)
_VA_SHARES = (0.05, 0.1, 0.2, 0.35, 0.5)
# A hard query may read this many times the mean. Easy ones, by stopping early, pay for it.
_HEADROOM = 3
# The VA+ member costs memory as soon as it has a page, so it must save this share of the pages.
_LEAST_SAVING = 0.02
_SHARE_WITHIN_REACH, _LEAST_REACH = 0.97, 1.3


@dataclass(frozen=True)
class HeldOut:
    """A sample of the index's rows in random order, each with its true neighbours among the others."""

    rows: Ints
    queries: Floats
    neighbours: Ints
    distances: Floats

    @classmethod
    def draw(cls, index: MultiIndex, k: int, excluded: Flags | None = None) -> Self:
        """Draw a sample that can judge searches for up to `k` neighbours."""
        live = np.arange(len(index)) if excluded is None else np.flatnonzero(~excluded)
        rows = np.random.default_rng(0).choice(live, min(_QUERIES, len(live)), replace=False)
        queries = index.vectors.take(rows)
        # One more for the query itself, and another to see whether the k-th is tied.
        distances, found = brute_force(index.vectors, queries, min(k + 2, len(live)), excluded)
        return cls(rows, queries, without_own(found, found, rows), without_own(distances, found, rows))

    def first(self, count: int) -> Self:
        return type(self)(*(array[:count] for array in vars(self).values()))

    def measure(self, index: MultiIndex, k: int, plan: Plan, excluded: Flags | None) -> tuple[Floats, float]:
        """Return each query's recall, counting a tie with the k-th as found, and the mean pages read."""
        k = min(k, self.neighbours.shape[1])
        found = index.search(self.queries, k + 1, plan, excluded)
        for file in (*index.kmeans.files, *index.va_files, *index.vectors.files):
            file.release()
        rows = without_own(found.rows, found.rows, self.rows)
        merged = np.sort(np.hstack([rows, self.neighbours[:, :k]]))
        hits = ((np.diff(merged) == 0) & (merged[:, 1:] >= 0)).sum(axis=1)
        limits = self.distances[:, k - 1 : k]
        tied = np.flatnonzero((self.distances[:, k : k + 1] == limits).any(axis=1))
        hits[tied] = (true_distances(index.vectors, self.queries[tied], rows[tied]) <= limits[tied]).sum(axis=1)
        return (hits / k).astype(np.float32), float(found.pages.mean())


def without_own(values: NDArray[Any], found: Ints, own_rows: Ints) -> NDArray[Any]:
    """Return `values` less one column a query: that in which it `found` its own row, or else the last."""
    return np.take_along_axis(values, np.argsort(found == own_rows[:, None], axis=1, kind="stable")[:, :-1], 1)


@dataclass(frozen=True)
class Fitted:
    """A plan, and what it did on the held-out queries."""

    plan: Plan
    recall: float
    mean_pages: float

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, content: str) -> Self:
        fields = json.loads(content)
        return cls(**fields | {"plan": Plan(**fields["plan"])})


class Tuner:
    """Fits plans for one index, drawing the held-out sample again only for a larger k."""

    def __init__(self, index: MultiIndex, excluded: Flags | None = None) -> None:
        self._index, self._excluded = index, excluded
        self._drawn: tuple[int, HeldOut] | None = None

    def held_out(self, k: int) -> HeldOut:
        if self._drawn is None or self._drawn[0] < k:
            self._drawn = k, HeldOut.draw(self._index, k, self._excluded)
        return self._drawn[1]

    def fit(self, k: int, recall: float, va_share: float | None = None) -> Fitted:
        """Return the plan that reaches `recall` at `k` with fewest pages. `va_share` fixes the split."""
        kmeans, held_out = self._index.kmeans, self.held_out(k)
        fitted = _fit_plan(self._index, held_out, k, recall, va_share, self._excluded)
        away = np.quantile(kmeans.rank(kmeans.turned(held_out.queries), k, 1).away, _SHARE_WITHIN_REACH)
        reach = np.clip(away, _LEAST_REACH, farthest_within(held_out.queries.shape[1]))
        return replace(fitted, plan=replace(fitted.plan, reach=float(reach)))


def _fit_plan(
    index: MultiIndex, held_out: HeldOut, k: int, recall: float, va_share: float | None, excluded: Flags | None
) -> Fitted:
    if held_out.neighbours.shape[1] <= k:  # Every other row is a neighbour.
        return Fitted(Plan(index.kmeans.page_count), 1.0, index.kmeans.page_count)

    def plan_for(queries: Floats, pages: float, share: float, refine_pages: float) -> Plan:
        """Return a plan that reads about `pages` of both members together, on average."""
        mean = max(1.0, pages * (1 - share))
        most = min(round(_HEADROOM * mean), index.kmeans.page_count)
        plan = Plan(most, min(round(most * share / (1 - share)), index.va_page_count), round(refine_pages))
        if mean >= most:
            return plan
        yields = index.kmeans.rank(index.kmeans.turned(queries), k, most).yields
        return replace(plan, least_yield=float(np.quantile(yields, 1 - mean / most)), yield_k=k)

    @cache
    def measured(count: int, pages: float, share: float, refine_pages: float) -> tuple[Fitted, float]:
        """Return what a plan does for the first `count` queries, and the standard error of its recall."""
        some = held_out.first(count)
        plan = plan_for(some.queries, pages, share, refine_pages)
        recalls, mean_pages = some.measure(index, k, plan, excluded)
        return Fitted(plan, float(recalls.mean(dtype=np.float64)), mean_pages), float(recalls.std()) / count**0.5

    def trial(pages: float, share: float, refine_pages: float, size: tuple[int, int] = _TRIAL) -> tuple[Fitted, float]:
        count = min(max(int(size[0] / (pages + refine_pages)), size[1]), len(held_out.rows))
        return measured(count, pages, share, refine_pages)

    def glance(pages: float, share: float, refine_pages: float) -> float:
        return trial(pages, share, refine_pages, _GLANCE)[0].recall

    def reaches(pages: float, share: float, refine_pages: float) -> bool:
        fitted, error = trial(pages, share, refine_pages, _GLANCE)
        if -2 * error <= fitted.recall - recall <= 4 * error:
            fitted, error = trial(pages, share, refine_pages)
        return fitted.recall - 2 * error >= recall  # The margin lets fresh queries reach the recall too.

    share = va_share or 0.0
    most_pages = index.kmeans.page_count / (1 - share)
    pages, refining = min(most_pages, 1 + k / index.kmeans.layouts[0].capacity), 0.0
    while not reaches(pages, share, refining):
        # Double the spending, on whichever of scanning and refining then gains more.
        step = pages + refining
        options = [(min(pages + step, most_pages), refining)] if pages < most_pages else []
        if index.coded and refining < index.vectors.page_count:
            options.append((pages, refining + step))
        if not options:
            break
        pages, refining = max(options, key=lambda option: glance(option[0], share, option[1]))
        if index.coded and pages > 8 * (k + 4):  # Beside so much scanning, refining about k candidates is cheap.
            refining = max(refining, k + 4)

    def shrink(pages: float, share: float, refining: float) -> tuple[float, float, float]:
        """Bisect, first for the least scanning that still reaches the recall, then the least refining."""
        spend = [pages, share, refining]
        for which in (0, 2):
            low = 0.0
            while spend[which] - low > max(0.5, 0.02 * (spend[0] + spend[2])):
                middle = list(spend)
                middle[which] = (low + spend[which]) / 2
                if reaches(*middle):
                    spend = middle
                else:
                    low = middle[which]
        return spend[0], share, spend[2]

    pages, _, refining = shrink(pages, share, refining)
    fitted = trial(pages, share, refining)[0]
    for larger in _VA_SHARES if va_share is None else ():
        if glance(pages, larger, refining) < glance(pages, share, refining):
            break
        share = larger
    if share != (va_share or 0.0) and reaches(pages, share, refining):
        both = trial(*shrink(pages, share, refining))[0]
        return both if both.mean_pages < (1 - _LEAST_SAVING) * fitted.mean_pages else fitted
    return fitted


def unfitted(index: MultiIndex, k: int, budget: int) -> Plan:
    """Return a plan for a budget in pages: scan a few times k points, and refine with a quarter of what is left."""
    rest = budget - 4 - 4 * k // index.kmeans.layouts[0].capacity
    refine_pages = max(min(rest // 4, 2 * k + 8), budget - index.kmeans.page_count, 0) * index.coded
    return Plan(budget - refine_pages, 0, refine_pages)


def within_budget(index: MultiIndex, fitted: Plan, budget: int) -> Plan:
    """Return a plan that spends `budget` pages, split as the fitted plan's are."""
    all_kmeans = index.kmeans.page_count
    # Far past the fitted budget, the codes' error is what limits recall: refine with half the excess.
    surplus = max(0, budget - 2 * fitted.budget) // 2 * index.coded
    refine_pages = (budget - surplus) * fitted.refine_pages // fitted.budget + surplus
    plan = Plan.split(budget - refine_pages, fitted.va_share)
    if plan.kmeans_pages + plan.va_pages >= all_kmeans:  # The k-means member alone then sees every point.
        return Plan(all_kmeans, 0, (budget - all_kmeans) * index.coded)
    return replace(plan, refine_pages=refine_pages)
