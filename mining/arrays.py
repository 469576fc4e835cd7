"""Array types, and what the compiled loops share."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
import numpy as np
from numba.core.serialize import dumps
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
#: Indexing by an unsigned number spares a compiled loop the check for a negative one.
Positions = NDArray[np.uint32]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _CheckedCache:
    """Wraps numba's store of one function's machine code, which would run a damaged file or fail on it for ever."""

    def __init__(self, files: Any) -> None:
        self._files, self.flush = files, files.flush

    def save(self, key: object, code: object) -> None:
        entry = dumps((key, code))  # type: ignore[no-untyped-call]
        with suppress(OSError):
            self._files.save(key, (crc32(entry), entry))

    def load(self, key: object) -> object:
        try:
            checksum, entry = self._files.load(key) or (None, b"")
            saved_key, code = pickle.loads(entry) if checksum == crc32(entry) else (None, None)
        except Exception:  # A damaged pickle can raise anything.
            with suppress(OSError):
                self.flush()
            return None
        return code if saved_key == key else None


def kernel(function: _Function) -> _Function:
    """Compile a function. Sums may be reordered, which SIMD needs."""
    compiled: Any = numba.njit(nogil=True, fastmath={"reassoc"}, error_model="numpy")(function)
    # With no folder to write to, numba refuses to cache, and each process compiles for itself.
    with suppress(RuntimeError, AttributeError):
        compiled.enable_caching()
        compiled._cache._cache_file = _CheckedCache(compiled._cache._cache_file)
    return cast(_Function, compiled)


@kernel
def best_first(values: Floats, count: int) -> Ints:
    """Return the positions of the `count` largest values, largest first, less any -inf. Ties go to the earlier."""
    positions, best = np.empty(count + 1, np.int64), np.empty(count + 1)
    held, bar = 0, -np.inf
    for position, value in enumerate(values):
        if value > bar:
            at = held
            while at and best[at - 1] < value:
                positions[at], best[at] = positions[at - 1], best[at - 1]
                at -= 1
            positions[at], best[at], held = position, value, min(held + 1, count)
            bar = best[count - 1] if held == count else bar
    return positions[:held]
