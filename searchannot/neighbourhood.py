"""Choose Φ, the neighbours to mine, and α, the weight of each."""

import numpy as np

from indexing.arrays import squared_distances
from mining.arrays import Floats
from searchannot.parameters import Parameters
from searchannot.retrieval import Neighbours
from searchannot.settings import NeighbourSettings

# Nearer than this share of the tenth neighbour's squared distance, a neighbour is a copy of the query.
_COPY_SHARE = 0.2
RIDGE_NEIGHBOURS = 200
_LARGEST_EXPONENT = 60


def similarities(distances: Floats, scale: float) -> Floats:
    return np.asarray(np.exp(-np.minimum(scale * distances, _LARGEST_EXPONENT)))


def cutoff_size(distances: Floats, scale: float, settings: NeighbourSettings) -> int:
    """|Φ|: those at least λ times as similar as the best. A copy of the query does not set that bar."""
    if not len(distances):
        return 0
    best = distances[np.searchsorted(distances, _COPY_SHARE * distances[:10][-1])]
    passing = np.searchsorted(distances, best - np.log(settings.similarity_cutoff) / scale, side="right")
    return min(max(int(passing), settings.fewest), len(distances))


def neighbour_weights(neighbours: Neighbours, size: int, parameters: Parameters, settings: NeighbourSettings) -> Floats:
    """α for the first `size`, adding up to about 1. Ridge weights can be negative, and are 0 past the nearest 200."""
    if settings.weights == "similarity" or neighbours.offsets is None:
        weights = similarities(neighbours.distances[:size], parameters.similarity_scale)
        return weights / float(weights.sum())
    weights, offsets = np.zeros(size), neighbours.offsets(np.arange(min(size, RIDGE_NEIGHBOURS)))
    weights[: len(offsets)] = ridge_weights(offsets, parameters.sharpness, parameters.ridge)
    return weights


def ridge_weights(offsets: Floats, sharpness: float, ridge: float) -> Floats:
    """α = (K + ρI)⁻¹k under a Gaussian kernel, so that near-copies share one vote."""
    kernel = similarities(np.maximum(squared_distances(offsets, offsets), 0), sharpness)
    np.fill_diagonal(kernel, 1 + ridge)
    return np.linalg.solve(kernel, similarities(np.einsum("ij,ij->i", offsets, offsets), sharpness))
