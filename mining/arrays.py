"""Array types, and what the compiled loops share."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast
from zlib import crc32

import numba
import numpy as np
from numba.core import caching, config
from numba.core.serialize import dumps
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
#: Indexing by an unsigned number spares a compiled loop the check for a negative one.
Positions = NDArray[np.uint32]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _AnyFolder(caching.InTreeCacheLocator):  # type: ignore[misc]
    def ensure_cache_path(self) -> None:
        """Refuse no folder. numba passes over one that it cannot write to, with all that `prepare` left there."""


class _CheckedFiles:
    """One function's machine code in several folders. numba would run a damaged file, or fail on it for ever."""

    def __init__(self, stores: list[Any]) -> None:
        self._stores = stores

    def save(self, key: object, code: object) -> None:
        entry = dumps((key, code))  # type: ignore[no-untyped-call]
        for files in self._stores:
            with suppress(OSError):
                Path(files._cache_path).mkdir(parents=True, exist_ok=True)
                files.save(key, (crc32(entry), entry))
                return

    def load(self, key: object) -> object:
        for files in self._stores:
            try:
                checksum, entry = files.load(key) or (None, b"")
                saved_key, code = pickle.loads(entry) if checksum == crc32(entry) else (None, None)
                if saved_key == key:
                    return code
            except Exception:  # A damaged pickle can raise anything.
                with suppress(OSError):
                    files.flush()
        return None


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """numba's cache, which reads from the usual folder even if only the user's own can be written."""

    _impl_class = type("_Saving", (caching.CompileResultCacheImpl,), {"_locator_classes": [_AnyFolder]})

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        usual = caching.UserProvidedCacheLocator if config.CACHE_DIR else caching.InTreeCacheLocator
        locators = (kind(function, function.__code__.co_filename) for kind in (usual, caching.UserWideCacheLocator))
        name, stamp = self._impl.filename_base, self._impl.locator.get_source_stamp()
        stores = [caching.IndexDataCacheFile(locator.get_cache_path(), name, stamp) for locator in locators]
        self._cache_file = _CheckedFiles(stores)


def kernel(function: _Function, **options: Any) -> _Function:
    """Compile a function. Sums may be reordered, which SIMD needs."""
    compiled: Any = numba.njit(nogil=True, fastmath={"reassoc"}, error_model="numpy", **options)(function)
    with suppress(RuntimeError, AttributeError):  # There is no source file, or numba has changed.
        compiled._cache = _Cache(function)
    return cast(_Function, compiled)


def inlined(function: _Function) -> _Function:
    """Compile a step of an inner loop, which makes no array, and so need not count references to any."""
    return kernel(function, forceinline=True, _nrt=False)


@kernel
def best_first(values: Floats, count: int | np.int64) -> Ints:
    """Return the positions of the `count` largest values, largest first, less any -inf. Ties go to the earlier."""
    if len(values) > 4 * count:  # Every eighth value suggests a bar that a few more than enough will pass.
        best = _best_above(values[::8].copy(), count // 5 + 3, -np.inf)
        if len(best):
            found = _best_above(values, count, np.float64(values[8 * best[-1]]))
            if len(found) == count:
                return found
    return _best_above(values, count, -np.inf)


@kernel
def _best_above(values: Floats, count: Any, bar: float) -> Ints:
    positions, best, held = np.empty(count + 1, np.int64), np.empty(count + 1), 0
    for position, value in enumerate(values):
        if value > bar:
            at, one = np.uint64(held), np.uint64(1)
            while at and best[at - one] < value:
                positions[at], best[at] = positions[at - one], best[at - one]
                at -= one
            positions[at], best[at], held = position, value, min(held + 1, count)
            bar = best[count - 1] if held == count else bar
    return positions[:held]


class Scale(NamedTuple):
    mean: float
    deviation: float
    best: float


@kernel
def scale_of(values: Floats) -> Scale:
    total, squares, best = 0.0, 0.0, values[0]
    for position in range(len(values)):
        total, squares = total + values[position], squares + np.float64(values[position]) ** 2
    for position in range(len(values)):  # Apart, since a maximum would keep SIMD from the sums.
        best = max(best, values[position])
    mean = total / len(values)
    return Scale(mean, np.sqrt(max(squares / len(values) - mean**2, 0.0)) + 1e-9, np.float64(best))
