"""Array types, and what the compiled loops share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
#: Indexing by an unsigned number spares a compiled loop the check for a negative one.
Places = NDArray[np.uint32]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile a function. Sums may be reordered, which SIMD needs."""
    return cast(_Function, numba.njit(cache=True, nogil=True, fastmath={"reassoc"}, error_model="numpy")(function))


@kernel
def best_first(values: Floats, count: int) -> Ints:
    """The places of the `count` largest values, largest first. Ties go to the earlier, and -inf is never taken."""
    places, kept = np.empty(count + 1, np.int64), np.empty(count + 1)
    held, bar = 0, -np.inf
    for place, value in enumerate(values):
        if value > bar:
            at = held
            while at and kept[at - 1] < value:
                places[at], kept[at] = places[at - 1], kept[at - 1]
                at -= 1
            places[at], kept[at], held = place, value, min(held + 1, count)
            bar = kept[count - 1] if held == count else bar
    return places[:held]
