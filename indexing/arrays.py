"""Array types, and the small array helpers that the package shares."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast
from zlib import crc32

import numba
import numpy as np
from numba.core import caching, config
from numba.core.serialize import dumps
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


def leaf(function: _Function) -> _Function:
    """Compile a kernel that makes no array, so that it need not count references to those that it is given."""
    return kernel(function, _nrt=False)


def kernel(function: _Function, **options: Any) -> _Function:
    """Compile a function. Sums may be reordered, which SIMD needs; infinities keep their meaning."""
    fast = {"reassoc", "contract", "arcp", "nsz"}
    compiled: Any = numba.njit(nogil=True, fastmath=fast, error_model="numpy", **options)(function)
    with suppress(RuntimeError, AttributeError):  # There is no source file, or numba has changed.
        compiled._cache = _Cache(function)
    return cast(_Function, compiled)


@leaf
def from_half(bits: np.int64) -> np.float32:
    """Return the number that a float16 has these bits for. The product makes up for the exponent's other bias."""
    exponent = 0x7F800000 if bits & 0x7C00 == 0x7C00 else 0  # That of infinities and NaN.
    return np.uint32((bits & 0x8000) << 16 | (bits & 0x7FFF) << 13 | exponent).view(np.float32) * np.float32(2.0**112)


def as_floats(values: NDArray[Any]) -> Floats:
    """Return a C-contiguous copy in float32. From float16, it is several times as fast as NumPy's."""
    if values.dtype != np.float16:
        return np.array(values, np.float32, order="C")
    _widen(np.ravel(values).view(np.uint16), (floats := np.empty(values.shape, np.float32)).ravel())
    return floats


@leaf
def _widen(halves: Ints, floats: Floats) -> None:
    for index in range(len(floats)):
        floats[index] = from_half(np.int64(halves[index]))


def chunks(vectors: Vectors) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield the first row and the contents of each bounded slice of `vectors`."""
    count, dimensions = vectors.shape
    step = _CHUNK_VALUES // dimensions
    for start in range(0, count, step):
        yield start, vectors[start : start + step]


def offsets(sizes: Ints) -> NDArray[np.int64]:
    """Return where each of a run of pieces starts, followed by where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def distinct(numbers: Ints, limit: int) -> Ints:
    """Return, rising, which of the numbers under `limit` occur. -1 is no number."""
    if numbers.size < limit // 64:
        return np.unique(numbers[numbers >= 0])
    occurs = np.zeros(limit + 1, bool)
    occurs[numbers] = True
    return np.flatnonzero(occurs[:-1])


def groups(labels: Ints | Flags) -> list[Ints]:
    """Return the positions that hold each label, for the labels that occur, in rising order."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else []


def squared_distances(points: Floats, others: Floats, squares: Floats | None = None) -> Floats:
    """Return every pair's squared distance, by one product. Centre both first: an offset costs precision.

    `squares` are the points' squared lengths, if they are known.
    """
    distances: Floats = points @ (-2 * others.T)
    distances += np.einsum("ij,ij->i", others, others)
    distances += (np.einsum("ij,ij->i", points, points) if squares is None else squares)[:, None]
    return distances
