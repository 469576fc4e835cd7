"""The full vectors, in the k-means member's order. They define exact search and serve refinement."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Bytes, Floats, Ints, as_floats, distinct, from_half, groups, kernel, leaf, offsets
from .lanes import prefetch_run
from .pages import PAGE_BYTES, PageFile, PageWriter, write_pages

_STRETCH_PAGES = 1 << 14


def points_in(pages: Bytes, dimensions: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """View pages of whole points as (pages, capacity, dimensions)."""
    capacity = PAGE_BYTES // (dimensions * dtype.itemsize)
    return pages.view(dtype)[:, : capacity * dimensions].reshape(len(pages), capacity, dimensions)


class VectorWriter:
    def __init__(self, pages: PageWriter) -> None:
        self._pages, self._pending = pages, b""

    def append(self, vectors: NDArray[Any]) -> None:
        content, step = vectors.reshape(-1).view(np.uint8), PAGE_BYTES // vectors[0].nbytes * vectors[0].nbytes
        for start in range(-len(self._pending), len(content), step):
            self._pending += content[max(start, 0) : start + step].tobytes()
            if len(self._pending) == step:
                self.flush()

    def flush(self) -> None:
        if self._pending:
            self._pages.write(self._pending)
            self._pending = b""


@contextmanager
def write_vectors(path: Path) -> Iterator[VectorWriter]:
    with write_pages(path) as pages:
        writer = VectorWriter(pages)
        yield writer
        writer.flush()


class VectorPages:
    """The vectors of one or more segments, numbered end to end."""

    def __init__(self, paths: Sequence[Path], counts: Sequence[int], dimensions: int, dtype: np.dtype[Any]) -> None:
        self.files = [PageFile(path) for path in paths]
        self.shape, self.dtype = (sum(counts), dimensions), dtype
        self.row_starts = offsets(np.array(counts))
        self._page_starts = offsets(np.array([len(file) for file in self.files]))
        self.page_count = int(self._page_starts[-1])
        self._capacity = PAGE_BYTES // (dimensions * dtype.itemsize)

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        start, stop, _ = rows.indices(self.shape[0])
        pieces = []
        for file, first, last in zip(self.files, self.row_starts, self.row_starts[1:], strict=False):
            low, high = max(start, first) - first, min(stop, last) - first
            if low < high:
                pages = file.stream(low // self._capacity, -(-high // self._capacity))
                points = points_in(pages, self.shape[1], self.dtype).reshape(-1, self.shape[1])
                pieces.append(points[low % self._capacity :][: high - low])
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def pages_of(self, rows: Ints) -> Ints:
        """Return the page that holds each row. That of row -1 is negative."""
        segments = np.searchsorted(self.row_starts[1:-1], rows, side="right") if len(self.files) > 1 else 0
        pages: Ints = self._page_starts[segments] + (rows - self.row_starts[segments]) // self._capacity
        return pages

    def take(self, rows: Ints) -> Floats:
        """Read these rows, each page once."""
        vectors = np.empty((len(rows), self.shape[1]), np.float32)
        for picked, stored, pages, entries in self._read(rows, release=True):
            vectors[picked] = as_floats(points_in(stored, self.shape[1], self.dtype)[pages, entries])
        return vectors

    def distances(self, queries: Floats, askers: Ints, rows: Ints, *, release: bool = False) -> Floats:
        """Return the squared distance from each of `queries[askers]` to its row, reading each page once."""
        distances = np.empty(len(rows), np.float32)
        for picked, stored, pages, entries in self._read(rows, release=release):
            values = stored.view(np.uint16 if self.dtype == np.float16 else np.float32).ravel()
            starts = pages * (PAGE_BYTES // self.dtype.itemsize) + entries * self.shape[1]
            distances[picked] = _distances(queries, askers[picked], values, starts)
        return distances

    def _read(self, rows: Ints, *, release: bool) -> Iterator[tuple[Ints, Bytes, Ints, Ints]]:
        """Yield some positions in `rows`, a file's contents, and the pages and entries there of those rows.

        The system maps many pages round each one that is touched. With `release`, a file is taken a stretch at a
        time, and each is given back, which bounds the memory that is mapped but makes the next read slower.
        """
        segments = np.searchsorted(self.row_starts, rows, side="right") - 1
        for picked in groups(segments + self.pages_of(rows) // _STRETCH_PAGES if release else segments):
            file = self.files[segment := segments[picked[0]]]
            pages, entries = np.divmod(rows[picked] - self.row_starts[segment], self._capacity)
            file.read(distinct(pages, len(file)))
            yield picked, file.pages, pages, entries
            if release:
                file.release()


@kernel
def _distances(queries: Floats, askers: Ints, values: NDArray[Any], starts: Ints) -> Floats:
    """Measure the points at `starts` in `values`: float32, or else the bits of float16, which numba does not know."""
    distances, point = np.empty(len(starts), np.float32), np.empty(queries.shape[1], np.float32)
    for pair, start in enumerate(starts):
        ahead = starts[min(pair + 2, len(starts) - 1)]
        prefetch_run(values, ahead, ahead + len(point))
        for dimension in range(len(point)):
            value = values[np.uint64(start + dimension)]
            point[dimension] = from_half(np.int64(value)) if values.itemsize == 2 else np.float32(value)
        distances[pair] = squared_distance(queries[askers[pair]], point)
    return distances


@leaf
def squared_distance(query: Floats, point: Floats) -> float:
    """Return the true squared distance. It is summed in double precision, so that it ranks reliably."""
    total = 0.0
    for dimension in range(len(query)):
        total += (np.float64(query[dimension]) - point[dimension]) ** 2
    return total
