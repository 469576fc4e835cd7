"""Array types, and the small array helpers that the package shares."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

#: Always float32. NumPy's stubs cannot follow that through arithmetic.
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]

_CHUNK_VALUES = 1 << 23
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Vectors(Protocol):
    """A matrix of shape (count, dimensions) that is only ever read a slice of rows at a time."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, rows: slice, /) -> NDArray[Any]: ...


def kernel(function: _Function) -> _Function:
    """Compile a function. Sums may be reordered, which SIMD needs; infinities keep their meaning."""
    options = {"reassoc", "contract", "arcp", "nsz"}
    return cast(_Function, numba.njit(cache=True, nogil=True, fastmath=options, error_model="numpy")(function))


def chunks(vectors: Vectors) -> Iterator[tuple[int, NDArray[Any]]]:
    """The first row and the contents of each bounded slice of `vectors`."""
    count, dimensions = vectors.shape
    step = _CHUNK_VALUES // dimensions
    for start in range(0, count, step):
        yield start, vectors[start : start + step]


def offsets(sizes: Ints) -> NDArray[np.int64]:
    """Where each of a run of pieces starts, followed by where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def groups(labels: Ints) -> list[Ints]:
    """The positions that hold each label, for the labels that occur, in rising order."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else []


def squared_distances(points: Floats, others: Floats) -> Floats:
    """All pairs, by one matrix product. Centre both first: an offset costs precision."""
    distances: Floats = points @ (-2 * others.T)
    distances += np.einsum("ij,ij->i", others, others)
    distances += np.einsum("ij,ij->i", points, points)[:, None]
    return distances
