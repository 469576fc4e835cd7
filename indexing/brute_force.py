"""Exact search by reading every vector: the truth that approximate search is measured against."""

import numpy as np

from .arrays import Flags, Floats, Ints, Vectors, as_floats, chunks, kernel
from .best import Best, offer
from .vector_pages import squared_distance

_ROWS_AT_ONCE = 2048


def brute_force(vectors: Vectors, queries: Floats, k: int, excluded: Flags | None = None) -> tuple[Floats, Ints]:
    """Return the squared distances and rows of the true nearest, of shape (queries, k). Ties go to the lower row."""
    best = Best.empty(len(queries), k)
    middle = queries.mean(axis=0)
    centred = queries - middle
    for start, chunk in chunks(vectors):
        for first in range(start, start + len(chunk), _ROWS_AT_ONCE):
            points = as_floats(chunk[first - start :][:_ROWS_AT_ONCE])
            shifted = points - middle
            lengths = np.einsum("ij,ij->i", shifted, shifted)
            barred = np.zeros(len(points), bool) if excluded is None else excluded[first : first + len(points)]
            _keep_near(queries, points, centred, lengths, centred @ shifted.T, barred, first, best)
    return best.result()


@kernel
def _keep_near(
    queries: Floats,
    points: Floats,
    centred: Floats,
    lengths: Floats,
    products: Floats,
    barred: Flags,
    first_row: int,
    best: Best,
) -> None:
    """Offer `best` the points that may be among a query's nearest.

    The matrix product only screens, with room for its rounding; survivors are measured anew.
    """
    distances, entries = np.empty(len(points), np.float32), np.empty(len(points), np.int64)
    for query in range(len(queries)):
        own, limit, count = np.float32(0), best.limits[query], 0
        for value in centred[query]:
            own += value * value
        for entry in range(len(points)):
            screen = np.float32(0.9999) * (own + lengths[entry]) - np.float32(2) * products[query, entry]
            if screen <= limit and not barred[entry]:
                distances[entry] = squared_distance(queries[query], points[entry])
                entries[count] = entry
                count += 1
        offer(best, query, distances, entries, count, first_row)
