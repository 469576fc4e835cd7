"""Files of 8 KB pages, and the one reader that checks and counts every page read."""

import mmap
import threading
import zlib
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .arrays import Bytes, Ints
from .errors import DamagedPageError

PAGE_BYTES = 8192
_LONGEST_RUN = 16
_MOST_RESIDENT_PAGES = 1 << 14


class PageWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.checksums = array("I")

    def write(self, content: bytes) -> None:
        """Append one page, padded with zeros."""
        page = content + bytes(PAGE_BYTES - len(content))
        self.checksums.append(zlib.crc32(page))
        self._file.write(page)


@contextmanager
def write_pages(path: Path) -> Iterator[PageWriter]:
    """Write a page file. Its checksums go beside it, so that data can fill each page."""
    with path.open("wb") as file:
        writer = PageWriter(file)
        yield writer
    path.with_suffix(".crc").write_bytes(np.array(writer.checksums, "<u4").tobytes())


def mapped(path: Path) -> mmap.mmap:
    """Map a file. It takes no memory until it is read, and can be read even after a writer has deleted it."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


class PageFile:
    """A page file, mapped into memory with read-ahead off, so that the disk sees what we count."""

    def __init__(self, path: Path) -> None:
        self.path = path
        #: The pages asked for since the file was opened.
        self.reads = 0
        self._lock = threading.Lock()
        self._checksums = np.fromfile(path.with_suffix(".crc"), "<u4")
        self._checked = np.zeros(len(self), bool)
        if path.stat().st_size != len(self) * PAGE_BYTES:
            raise DamagedPageError(f"{path} should hold {len(self)} pages, but its size differs. Restore it.")
        self._map = mapped(path)
        self._advise("MADV_RANDOM", 0, len(self))
        #: Shape (pages, PAGE_BYTES). Look only at pages that were passed to `read`.
        self.pages: Bytes = np.frombuffer(self._map, np.uint8).reshape(-1, PAGE_BYTES)

    def __len__(self) -> int:
        return len(self._checksums)

    def read(self, numbers: Ints) -> None:
        """Count these distinct, rising pages, and check those that this process has not seen before."""
        with self._lock:
            self.reads += len(numbers)
        if not len(fresh := numbers[~self._checked[numbers]]):
            return
        # Announced together and in runs, the reads overlap in the device's queue.
        starts = np.flatnonzero((np.diff(fresh, prepend=-2) != 1) | (fresh % _LONGEST_RUN == 0))
        for first, count in zip(fresh[starts].tolist(), np.diff(starts, append=len(fresh)).tolist(), strict=True):
            self._advise("MADV_WILLNEED", first, count)
        for number in fresh.tolist():
            self._check(number, self.pages[number])
        self._checked[fresh] = True

    def release(self) -> None:
        """Leave a large file's pages to the system's cache, so that they stop counting as this process's memory."""
        if len(self) > _MOST_RESIDENT_PAGES:
            self._advise("MADV_DONTNEED", 0, len(self))

    def stream(self, first: int, stop: int) -> Bytes:
        """Count, check and copy a run of pages, without keeping them in this process's memory."""
        with self._lock:
            self.reads += stop - first
        # From the map, not the path: a writer may have deleted the file since it was opened.
        self._advise("MADV_WILLNEED", first, stop - first)
        pages = self.pages[first:stop].copy()
        if len(self) > _MOST_RESIDENT_PAGES:
            self._advise("MADV_DONTNEED", first, stop - first)
        for number, page in enumerate(pages, first):
            self._check(number, page)
        return pages

    def _check(self, number: int, page: Bytes) -> None:
        if zlib.crc32(page.data) != self._checksums[number]:
            raise DamagedPageError(f"Page {number} of {self.path} is damaged. Restore the file or build again.")

    def _advise(self, advice: str, first: int, count: int) -> None:
        if hasattr(mmap, advice):  # Windows takes no advice.
            lead = first * PAGE_BYTES % mmap.PAGESIZE
            self._map.madvise(getattr(mmap, advice), first * PAGE_BYTES - lead, count * PAGE_BYTES + lead)
