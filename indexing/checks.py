"""The limits on the vectors that an index takes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Vectors
from .errors import IndexingError

MOST_DIMENSIONS = 2048  # One point of 4-byte numbers fills a page.
MOST_ROWS = (1 << 31) - 1  # Both members' positions share 32 bits.
MOST_NEIGHBOURS = 100_000
LARGEST_VALUE = 1e12  # Sums of squares must stay within float32.


def check_shape(vectors: Vectors) -> None:
    if len(vectors.shape) != 2 or vectors.dtype.kind not in "fiu":
        raise IndexingError(
            f"Expected a matrix of numbers with one vector a row, got {vectors.dtype} of shape {vectors.shape}."
        )
    count, dimensions = vectors.shape
    if not (1 <= count <= MOST_ROWS and 1 <= dimensions <= MOST_DIMENSIONS):
        raise IndexingError(
            f"Expected 1 to {MOST_ROWS:,} vectors of 1 to {MOST_DIMENSIONS:,} dimensions, "
            f"got {count:,} of {dimensions:,}."
        )


def check_values(chunk: NDArray[Any], first_row: int = 0, name: str = "Vector") -> None:
    with np.errstate(over="ignore"):
        usable = np.abs(chunk.astype(np.float32, copy=False)) <= LARGEST_VALUE
    if not usable.all():
        row, column = np.argwhere(~usable)[0]
        value = "NaN" if np.isnan(chunk[row, column]) else chunk[row, column]
        raise IndexingError(
            f"{name} {first_row + row} has {value} in dimension {column}. "
            f"Values must be finite and within ±{LARGEST_VALUE:g}: remove or repair that row."
        )


def checked_queries(queries: NDArray[Any], dimensions: int) -> Floats:
    """One query or a batch of them, as a float32 matrix."""
    matrix = np.atleast_2d(queries)
    if matrix.ndim != 2 or matrix.shape[1] != dimensions or matrix.dtype.kind not in "fiu":
        raise IndexingError(
            f"Expected queries of {dimensions} numbers each, got {matrix.dtype} of shape {matrix.shape}."
        )
    check_values(matrix, name="Query")
    return np.array(matrix, np.float32, order="C")
