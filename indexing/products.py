"""Multiply queries with the rows of a matrix, in 16-bit integers.

That is twice as fast as floats, reads half the memory or less, and is exact once a query is rounded. So a query's
products, unlike BLAS's, do not depend on what else is in its batch.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Ints, kernel
from .lanes import LANES, Lanes, aligned_zeros, load_pairs, multiply_pairs, spread, total

#: The length to which a vector is scaled. Two such have a product that fits in 32 bits.
UNIT = 32767
_STEP, _ROWS_IN_CACHE = 2 * LANES, 16


def as_rows(values: Floats | Ints, dtype: type[np.signedinteger[Any]]) -> NDArray[Any]:
    """Round a matrix, or a stack of them, and pad its rows with zeros to the width that `products_with` reads."""
    return np.pad(
        np.rint(values).astype(dtype, order="C"), [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % _STEP)]
    )


@kernel
def products_with(rows: Ints, centre: Floats, queries: Floats, askers: Ints, products: Floats) -> Floats:
    """Fill `products[i, j]` with (queries[askers[i]] - centre)·rows[j]. Returns each offset's squared length."""
    width, last = rows.shape[1], len(rows) - 1
    rounded = aligned_zeros((len(askers) + 3) * width, np.int16).reshape(-1, width)
    squares, scales = np.empty(len(askers), np.float32), np.empty(len(askers), np.float32)
    for index in range(len(askers)):
        asker, square = askers[index], np.float32(0)
        for dimension in range(len(centre)):
            square += (queries[asker, dimension] - centre[dimension]) ** 2
        squares[index], scales[index] = square, np.sqrt(square) / UNIT
        factor = np.float32(1 / scales[index] if square > 1e-36 else 0)
        for dimension in range(len(centre)):
            rounded[index, dimension] = np.rint((queries[asker, dimension] - centre[dimension]) * factor)

    for tile in range(0, len(rows), _ROWS_IN_CACHE):
        for first in range(0, len(askers), 4):
            for row in range(tile, min(tile + _ROWS_IN_CACHE, len(rows)), 2):
                other, zero = min(row + 1, last), spread(0)
                upper = lower = (zero, zero, zero, zero)
                for at in range(0, width, _STEP):
                    own = first * width + at
                    four = (
                        load_pairs(rounded, own),
                        load_pairs(rounded, own + width),
                        load_pairs(rounded, own + 2 * width),
                        load_pairs(rounded, own + 3 * width),
                    )
                    upper = _add_products(upper, four, load_pairs(rows, row * width + at))
                    lower = _add_products(lower, four, load_pairs(rows, other * width + at))
                for index in range(4):
                    if first + index < len(askers):
                        products[first + index, row] = scales[first + index] * np.float32(total(upper[index]))
                        products[first + index, other] = scales[first + index] * np.float32(total(lower[index]))
    return squares


@kernel
def _add_products(sums: Lanes, four: Lanes, row: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    return (
        sums[0] + multiply_pairs(four[0], row),
        sums[1] + multiply_pairs(four[1], row),
        sums[2] + multiply_pairs(four[2], row),
        sums[3] + multiply_pairs(four[3], row),
    )
