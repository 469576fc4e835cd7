"""Choose Φ, the neighbours to mine, and α, the weight of each."""

import numpy as np

from mining.arrays import Floats
from searchannot.retrieval import Neighbours
from searchannot.settings import NeighbourSettings

# Nearer than this share of the typical squared distance, a neighbour is a copy of the query.
_COPY_DISTANCE = 0.03
_RIDGE_NEIGHBOURS, _KERNEL_SHARPNESS, _RIDGE = 200, 1.5, 0.35


def cutoff_size(similarities: Floats, settings: NeighbourSettings) -> int:
    """|Φ|: those at least λ times as similar as the best. A copy of the query does not set that bar."""
    if not len(similarities):
        return 0
    others = similarities[similarities < np.exp(-settings.similarity_scale * _COPY_DISTANCE)]
    best = others[0] if len(others) else similarities[0]
    passing = np.count_nonzero(similarities >= settings.similarity_cutoff * best)
    return min(max(int(passing), settings.fewest), len(similarities))


def neighbour_weights(neighbours: Neighbours, size: int, settings: NeighbourSettings) -> Floats:
    """α for the first `size` neighbours. Ridge weights can be negative, and are 0 past the nearest 200."""
    if settings.weights == "similarity" or neighbours.geometry is None:
        return neighbours.similarities[:size] / float(neighbours.similarities[0])
    weights = np.zeros(size)
    weighted = min(size, _RIDGE_NEIGHBOURS)
    weights[:weighted] = ridge_weights(*neighbours.geometry(weighted))
    return weights


def ridge_weights(from_query: Floats, between: Floats) -> Floats:
    """α = (K + ρI)⁻¹k under a Gaussian kernel, so that near-copies share one vote."""
    kernel = np.exp(-_KERNEL_SHARPNESS * np.maximum(between, 0, dtype=float))
    kernel[np.diag_indices_from(kernel)] = 1 + _RIDGE
    # Only the proportions matter, so k is scaled to keep a remote query's from vanishing.
    weights: Floats = np.linalg.solve(kernel, np.exp(-_KERNEL_SHARPNESS * (from_query - from_query.min())))
    return weights
