"""Choose Φ, the neighbours to mine, and α, the weight of each."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from searchannot.annotation.retrievers import Neighbours
from searchannot.annotation.sharing import runs_of
from searchannot.mining.arrays import Floats, Positions, kernel
from searchannot.settings import NeighbourSettings
from searchannot.store.model import Parameters

# Nearer than this share of the tenth neighbour's squared distance, a neighbour is a copy of the query.
_COPY_SHARE = 0.2
RIDGE_NEIGHBOURS = 200
_LARGEST_EXPONENT = 60
# A fainter link between two neighbours changes nothing, and its products would be subnormal, which is slow.
_FAINTEST_LINK = 20
# Queries share a kernel matrix of at most so many points. Decoding a point costs what twice so many links do.
_MOST_LINKED, _DECODING = 1024, 120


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


def neighbour_weights(
    found: Sequence[Neighbours], sizes: Sequence[int], parameters: Parameters, settings: NeighbourSettings
) -> Iterator[Floats]:
    """Yield α for each Φ of these sizes, adding up to about 1. Ridge weights can be negative, and are 0 past 200."""
    for space, alike in groupby(zip(found, sizes, strict=True), lambda pair: pair[1] and pair[0].space):
        queries, lengths = zip(*alike, strict=True)
        if space and settings.weights == "ridge":
            nearest = [min(size, RIDGE_NEIGHBOURS) for size in lengths]
            for size, own in zip(lengths, ridge_weights(queries, nearest, parameters), strict=True):
                (weights := np.zeros(size))[: len(own)] = own
                yield weights
        else:
            for neighbours, size in zip(queries, lengths, strict=True):
                weights = similarities(neighbours.distances[:size], parameters.similarity_scale)
                yield weights / float(weights.sum())


def ridge_weights(found: Sequence[Neighbours], sizes: Sequence[int], parameters: Parameters) -> Iterator[Floats]:
    """Yield α = (K + ρI)⁻¹k under a Gaussian kernel, so that near-copies share one vote. The queries share a space.

    K does not depend on the query, so a run of them makes it once, for all their neighbours.
    """
    from scipy.linalg import lapack  # A command that annotates nothing is spared the import.

    space, sharpness = found[0].space, parameters.sharpness
    assert space
    nearest = [neighbours.points[:size] for neighbours, size in zip(found, sizes, strict=True)]
    for first, union, positions in runs_of(nearest, _MOST_LINKED, lambda size: (size + _DECODING) ** 2):
        both = space(union, np.array([own.vector for own in found[first : first + len(positions)]], np.float32))
        both -= both[0].copy()  # Products are only as exact as the origin is near.
        points, squares = both[: len(union)], np.einsum("ij,ij->i", both, both)
        links = _gaussian(points @ points.T, squares, squares, sharpness, _FAINTEST_LINK)
        to_queries = _gaussian(
            both[len(union) :] @ points.T, squares[len(union) :], squares, sharpness, _LARGEST_EXPONENT
        )
        for own, to_query in zip(positions, to_queries, strict=True):
            # LAPACK's lower triangle is the upper one of the transpose.
            matrix = _upper_triangle(links, own, 1 + parameters.ridge).T
            yield lapack.sposv(matrix, to_query.take(own), lower=1, overwrite_a=1, overwrite_b=1)[1]


def _gaussian(products: Floats, of_rows: Floats, of_columns: Floats, sharpness: float, largest: int) -> Floats:
    """Turn x·y into exp(-s·|x - y|²), given each |x|² and |y|², with an exponent no larger than `largest`."""
    _to_exponents(products, of_rows, of_columns, np.float32(sharpness), np.float32(-largest))
    return np.exp(products, out=products)


@kernel
def _to_exponents(
    products: Floats, of_rows: Floats, of_columns: Floats, sharpness: np.float32, floor: np.float32
) -> None:
    for row in range(len(products)):
        for column in range(products.shape[1]):
            exponent = sharpness * (products[row, column] + products[row, column] - of_rows[row] - of_columns[column])
            products[row, column] = min(max(exponent, floor), np.float32(0))


@kernel
def _upper_triangle(links: Floats, points: Positions, diagonal: float) -> Floats:
    matrix = np.empty((len(points), len(points)), np.float32)
    for row, point in enumerate(points):
        for column in range(np.uint64(row), np.uint64(len(points))):
            matrix[row, column] = links[point, points[column]]
        matrix[row, row] = diagonal
    return matrix
