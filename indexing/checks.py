"""The limits on the vectors that an index takes."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Vectors, as_floats
from .errors import IndexingError

MOST_DIMENSIONS = 2048  # One point of 4-byte numbers fills a page.
MOST_ROWS = (1 << 31) - 1  # Both members' positions share 32 bits.
MOST_NEIGHBOURS = 100_000
LARGEST_VALUE = 1e12  # Sums of squares must stay within float32.
_SMALLEST_STEP = 1e-17  # Its square must not vanish in float32.
_SAMPLED_RUNS, _SAMPLED_ROWS, _FEWEST_FOR_A_SPREAD = 64, 4, 16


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
        usable = np.abs(as_floats(chunk)) <= LARGEST_VALUE
    if not usable.all():
        row, column = np.argwhere(~usable)[0]
        value = "NaN" if np.isnan(chunk[row, column]) else chunk[row, column]
        raise IndexingError(
            f"{name} {first_row + row} has {value} in dimension {column}. "
            f"Values must be finite and within ±{LARGEST_VALUE:g}: remove or repair that row."
        )


@dataclass(frozen=True)
class Spread:
    """Where most of a matrix's vectors lie, judged from a sample in a way that a few odd rows cannot sway."""

    sample: NDArray[np.float64]
    centre: NDArray[np.float64]
    #: Nine vectors in ten are this near the centre. For vectors that are few or all alike, it is their length.
    radius: float

    @classmethod
    def of(cls, vectors: Vectors) -> Self:
        step = max(_SAMPLED_ROWS, vectors.shape[0] // _SAMPLED_RUNS)
        runs = [vectors[start : start + _SAMPLED_ROWS] for start in range(0, vectors.shape[0], step)]
        sample = np.concatenate(runs).astype(np.float64)
        sample = sample[np.abs(sample).max(axis=1) <= LARGEST_VALUE]
        if not len(sample):
            return cls(sample, np.zeros(vectors.shape[1]), 0.0)
        centre = np.median(sample, axis=0)
        radius = np.quantile(np.linalg.norm(sample - centre, axis=1), 0.9, method="lower")
        if not radius or len(sample) < _FEWEST_FOR_A_SPREAD:
            radius = max(radius, np.linalg.norm(centre))
        return cls(sample, centre, float(radius))

    @property
    def step(self) -> float:
        """How much one value usually differs between vectors."""
        return self.radius / float(np.sqrt(len(self.centre)))

    def rounding(self, dtype: type[np.floating[Any]]) -> float:
        """Return how far storing them as `dtype` moves the vectors that fit it, in radii."""
        fitting = self.sample[np.abs(self.sample).max(axis=1) <= np.finfo(dtype).max]
        moves = np.linalg.norm(fitting.astype(dtype) - fitting, axis=1)
        return float(np.quantile(moves, 0.9, method="lower")) / self.radius if self.radius and len(moves) else 0.0

    def outliers(self, chunk: NDArray[Any], farthest: float) -> dict[int, str]:
        """Return the rows of `chunk` that are over `farthest` radii from the centre, each with a phrase for it."""
        # Among unit vectors that are mostly near-copies, the other ones are not outliers.
        radius = max(self.radius, 10 * float(np.linalg.norm(self.centre)) / farthest)
        with np.errstate(all="ignore"):
            gaps = chunk.astype(np.float32, copy=False) - self.centre.astype(np.float32)
            distances = np.sqrt(np.einsum("ij,ij->i", gaps, gaps), dtype=np.float64)
        return {
            row: f"an outlier, {distances[row] / self.radius:.2g} times as far from the middle as most of the vectors"
            for row in (np.flatnonzero(distances > farthest * radius).tolist() if self.radius else ())
        }


def check_scale(vectors: Vectors) -> None:
    """Refuse vectors so tiny that their distances vanish. An outlier only makes searches read more pages."""
    check_shape(vectors)
    spread = Spread.of(vectors)
    if 0 < spread.step < _SMALLEST_STEP:
        raise IndexingError(
            f"The vectors' values differ by about {spread.step:.1g}, which is too little for distances in float32. "
            "Scale them, and the queries, to about 1."
        )


def checked_count(name: str, count: object, most: float = np.inf) -> int:
    """Return an argument as one of Python's integers, since NumPy's narrow ones would overflow in sums."""
    if not isinstance(count, int | np.integer) or not 1 <= int(count) <= most:
        limits = f"from 1 to {most:,}" if most < np.inf else "at least 1"
        raise IndexingError(f"{name} must be {limits}, and a whole number, not {count!r}.")
    return int(count)


def checked_queries(queries: NDArray[Any], dimensions: int) -> Floats:
    """Return one query or a batch of them, as a float32 matrix."""
    matrix = np.atleast_2d(queries)
    if matrix.ndim != 2 or matrix.shape[1] != dimensions or matrix.dtype.kind not in "fiu":
        raise IndexingError(
            f"Expected queries of {dimensions} numbers each, got {matrix.dtype} of shape {matrix.shape}."
        )
    check_values(matrix, name="Query")
    return np.array(matrix, np.float32, order="C")


def checked_path(given: str | os.PathLike[str]) -> Path:
    """Return a path on a disk. An address is refused without being quoted, since it may hold a credential."""
    if re.match(r"(s3|gc?s|hf|https?):[/\\]|[a-z][a-z0-9+.-]+://", os.fspath(given), re.IGNORECASE):
        raise IndexingError("An index and its vectors must be on a disk, not at an address.")
    return Path(given)
