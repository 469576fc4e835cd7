"""Replace estimated distances by true ones, where that is likeliest to change the k nearest."""

import numpy as np

from .arrays import Floats, Ints, kernel
from .scan import squared_distance
from .vector_pages import VectorPages

_VALUES_AT_ONCE = 1 << 24


def candidates_to_refine(k: int) -> int:
    return 2 * k + 32


def refine(vectors: VectorPages, queries: Floats, k: int, rows: Ints, distances: Floats, budget: int) -> Ints:
    """Correct `distances` in place from at most `budget` pages a query. Returns the pages used."""
    doubt = 1 / (1 + ((np.arange(rows.shape[1]) - k + 0.5) / (0.1 * k + 1)) ** 2) ** 2
    chosen, used = np.zeros(rows.shape, bool), np.zeros(len(rows), np.int64)
    for query, candidates in enumerate(rows):
        found = np.count_nonzero(candidates >= 0)
        pages, page_of = np.unique(vectors.pages_of(candidates[:found]), return_inverse=True)
        worth = np.bincount(page_of, doubt[:found])
        chosen[query, :found] = np.argsort(np.argsort(-worth))[page_of] < budget
        used[query] = min(budget, len(pages))
    distances[chosen] = true_distances(vectors, queries, np.where(chosen, rows, -1))[chosen]
    return used


def true_distances(vectors: VectorPages, queries: Floats, rows: Ints) -> Floats:
    """Squared distances from each query to its row of `rows`; inf where that is -1."""
    distances = np.full(rows.size, np.inf, np.float32)
    order = np.argsort(rows, axis=None)[np.count_nonzero(rows < 0) :]
    step = _VALUES_AT_ONCE // queries.shape[1]
    for start in range(0, len(order), step):
        pairs = order[start : start + step]
        distances[pairs] = paired_distances(queries, pairs // rows.shape[1], vectors.take(rows.ravel()[pairs]))
    return distances.reshape(rows.shape)


@kernel
def paired_distances(queries: Floats, askers: Ints, points: Floats) -> Floats:
    distances = np.empty(len(points), np.float32)
    for pair in range(len(points)):
        distances[pair] = squared_distance(queries[askers[pair]], points[pair])
    return distances
