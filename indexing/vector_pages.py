"""The full vectors, in the k-means member's order. They define exact search and serve refinement."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Bytes, Floats, Ints, groups, offsets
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
        content, row_bytes = self._pending + vectors.tobytes(), vectors[0].nbytes
        step = PAGE_BYTES // row_bytes * row_bytes
        full = len(content) // step * step
        for start in range(0, full, step):
            self._pages.write(content[start : start + step])
        self._pending = content[full:]

    def flush(self) -> None:
        if self._pending:
            self._pages.write(self._pending)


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
        return np.concatenate(pieces)

    def pages_of(self, rows: Ints) -> Ints:
        segments = np.searchsorted(self.row_starts, rows, side="right") - 1
        pages: Ints = self._page_starts[segments] + (rows - self.row_starts[segments]) // self._capacity
        return pages

    def take(self, rows: Ints) -> Floats:
        """Read these rows, each page once."""
        vectors = np.empty((len(rows), self.shape[1]), np.float32)
        segments = np.searchsorted(self.row_starts, rows, side="right") - 1
        # The system maps many pages round each one that is touched, so a file is taken a stretch at a time.
        for picked in groups(self.pages_of(rows) // _STRETCH_PAGES + segments):
            file = self.files[segment := segments[picked[0]]]
            pages, entries = np.divmod(rows[picked] - self.row_starts[segment], self._capacity)
            file.read(np.unique(pages))
            vectors[picked] = points_in(file.pages, self.shape[1], self.dtype)[pages, entries]
            file.release()
        return vectors
