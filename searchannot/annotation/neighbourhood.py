"""Choose Φ, the neighbours to mine, and α, the weight of each."""

import math

import numpy as np
from scipy.linalg import blas, lapack

from searchannot.annotation.retrievers import Neighbours
from searchannot.mining.arrays import Floats, kernel
from searchannot.settings import NeighbourSettings
from searchannot.store.model import Parameters

# Nearer than this share of the tenth neighbour's squared distance, a neighbour is a copy of the query.
_COPY_SHARE = 0.2
RIDGE_NEIGHBOURS = 200
_LARGEST_EXPONENT = 60
# A fainter link between two neighbours changes nothing, and its products would be subnormal, which is slow.
_FAINTEST_LINK = 20


def exponents(distances: Floats, scale: float) -> Floats:
    return np.asarray(np.minimum(scale * distances, _LARGEST_EXPONENT))


def similarities(distances: Floats, scale: float) -> Floats:
    return np.exp(-exponents(distances, scale))


def cutoff_size(distances: Floats, scale: float, settings: NeighbourSettings) -> int:
    """Return |Φ|: those at least λ times as similar as the best. A copy of the query does not set that bar."""
    if not len(distances):
        return 0
    best = distances[distances.searchsorted(_COPY_SHARE * distances[:10][-1])]
    passing = distances.searchsorted(best - math.log(settings.similarity_cutoff) / scale, side="right")
    return min(max(int(passing), settings.fewest), len(distances))


def neighbour_weights(neighbours: Neighbours, size: int, parameters: Parameters, settings: NeighbourSettings) -> Floats:
    """Return α for the first `size`, adding up to about 1. Ridge weights can be negative, and are 0 past 200."""
    if settings.weights == "similarity" or neighbours.offsets is None:
        weights = similarities(neighbours.distances[:size], parameters.similarity_scale)
        return weights / float(weights.sum())
    weights, offsets = np.zeros(size), neighbours.offsets(np.arange(min(size, RIDGE_NEIGHBOURS)))
    weights[: len(offsets)] = ridge_weights(offsets, parameters.sharpness, parameters.ridge)
    return weights


def ridge_weights(offsets: Floats, sharpness: float, ridge: float) -> Floats:
    """Return α = (K + ρI)⁻¹k under a Gaussian kernel, so that near-copies share one vote."""
    # One triangle is enough throughout. LAPACK's lower one is the upper one of the transpose.
    products = blas.ssyrk(2 * sharpness, offsets.T, trans=1, lower=1).T
    to_query = _to_exponents(products, math.log1p(ridge))
    _, weights, _ = lapack.sposv(np.exp(products, out=products).T, np.exp(to_query), lower=1, overwrite_a=1)
    return np.asarray(weights)


@kernel
def _to_exponents(products: Floats, on_diagonal: float) -> Floats:
    """Turn the upper triangle of 2s·x·y into -s·|x - y|². Returns -s·|x|²."""
    squares, floor = np.empty(len(products), np.float32), np.float32(-_FAINTEST_LINK)
    for point in range(len(squares)):
        squares[point] = products[point, point] / 2
    for point, row in enumerate(products):
        for other in range(np.uint64(point), np.uint64(len(row))):
            row[other] = min(max(row[other] - squares[point] - squares[other], floor), np.float32(0))
        row[point] = on_diagonal
    for point in range(len(squares)):
        squares[point] = max(-squares[point], -_LARGEST_EXPONENT)
    return squares
