"""A short sequence of integers for each row, in pages, so that near rows share their reads.

Sequences are written in the k-means member's order. Each is its length in bytes and then its
numbers, all as LEB128 varints, and none crosses from one page to the next.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .arrays import Bytes, Ints, kernel, offsets
from .directory import parent
from .pages import PAGE_BYTES, PageFile, write_pages

Numbers = NDArray[np.int32]
#: Even at five bytes each, this many fit in a page.
LONGEST = 1600
_PAGES_AT_ONCE = 512


@dataclass(frozen=True)
class Ragged:
    """Sequence i is numbers[starts[i] : starts[i + 1]]."""

    numbers: Numbers
    starts: Ints


def write_sequences(sequences: Iterable[Sequence[int]], stem: Path) -> None:
    """Store one sequence, of at most LONGEST numbers from 0 to 2³¹ - 1, for each row."""
    page, used, rows_in_page = np.empty(2 * PAGE_BYTES, np.uint8), 0, [0]
    with write_pages(stem.with_suffix(".pages")) as pages:
        for sequence in sequences:
            end = _append(np.array(sequence, np.int32), page, used)
            if end > PAGE_BYTES:
                pages.write(page[:used].tobytes())
                page[: end - used] = page[used:end].copy()
                end -= used
                rows_in_page.append(0)
            rows_in_page[-1] += 1
            used = end
        pages.write(page[:used].tobytes())
    np.save(stem.with_suffix(".npy"), np.array(rows_in_page, np.uint16))


class SequencePages:
    """The sequences of one or more segments, numbered end to end."""

    def __init__(self, stems: Sequence[Path]) -> None:
        self.files = [PageFile(stem.with_suffix(".pages")) for stem in stems]
        self._row_starts = offsets(np.concatenate([np.load(stem.with_suffix(".npy")) for stem in stems]))
        self._page_starts = offsets(np.array([len(file) for file in self.files]))

    def pages_of(self, rows: Ints) -> Ints:
        return self._row_starts.searchsorted(rows, side="right") - 1

    def take(self, rows: Ints) -> Ragged:
        """Return the sequences of these rows, reading each page once."""
        order = rows.argsort()
        pages, entries, distinct = _locate(rows[order], self._row_starts)
        parts: list[tuple[Numbers, Ints]] = []
        cuts, distinct_cuts = (found.searchsorted(self._page_starts).tolist() for found in (pages, distinct))
        for segment, file in enumerate(self.files):
            if (run := slice(*cuts[segment : segment + 2])).start < run.stop or not segment:
                first = self._page_starts[segment]
                file.read(distinct[slice(*distinct_cuts[segment : segment + 2])] - first)
                parts.append(_decode(file.pages, pages[run] - first, entries[run]))
        numbers, lengths = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        return Ragged(*_reorder(numbers, lengths, order))

    def scan(self) -> Iterator[tuple[int, Ragged]]:
        """Yield every sequence, in bounded runs, each with its first row."""
        for file, first_page in zip(self.files, self._page_starts, strict=False):
            for first in range(0, len(file), _PAGES_AT_ONCE):
                pages = file.stream(first, min(first + _PAGES_AT_ONCE, len(file)))
                bounds = self._row_starts[first_page + first :][: len(pages) + 1]
                local = np.repeat(np.arange(len(pages)), np.diff(bounds))
                numbers, lengths = _decode(pages, local, np.arange(bounds[0], bounds[-1]) - bounds[local])
                yield int(bounds[0]), Ragged(numbers, offsets(lengths))


@kernel
def _put(number: int, page: Bytes, at: int) -> int:
    while number >= 128:
        page[at] = number & 127 | 128
        number >>= 7
        at += 1
    page[at] = number
    return at + 1


@kernel
def _append(numbers: Numbers, page: Bytes, at: int) -> int:
    size = 0
    for number in numbers:
        size += _put(number, page, at) - at
    at = _put(size, page, at)
    for number in numbers:
        at = _put(number, page, at)
    return at


@kernel
def _decode(pages: Bytes, numbers: Ints, entries: Ints) -> tuple[Numbers, Ints]:
    """Return the sequences at these pages and entries, end to end, and their lengths. The entries must be in order."""
    spans, total, start, at, entry = np.empty((len(entries), 2), np.int64), 0, 0, 0, 0
    for index in range(len(entries)):
        page = pages[numbers[index]]
        if index and numbers[index] != numbers[index - 1]:
            at = entry = 0
        while entry <= entries[index]:
            size, start = np.int64(page[np.uint64(at)]), at + 1
            if size >= 128:  # A length needs at most two bytes.
                size, start = size - 128 + (np.int64(page[start]) << 7), start + 1
            at, entry = start + int(size), entry + 1
        spans[index, 0], spans[index, 1] = start, at
        total += at - start
    decoded, lengths, count = np.empty(total + 1, np.int32), np.empty(len(entries), np.int64), 0
    for index in range(len(entries)):
        before, number, shift = count, 0, 0
        for byte in pages[numbers[index], spans[index, 0] : spans[index, 1]]:
            more = -int(np.int64(byte >> 7))  # A mask in place of a branch, which would not predict.
            number |= int(np.int64(byte & 127)) << shift
            decoded[np.uint64(count)] = number
            count, number, shift = count + 1 + more, number & more, (shift + 7) & more
        lengths[index] = count - before
    return decoded[:count], lengths


@kernel
def _locate(rows: Ints, row_starts: Ints) -> tuple[Ints, Ints, Ints]:
    """Return the page and the entry of each of these sorted rows, and the distinct pages."""
    pages, entries, distinct = np.empty((3, len(rows)), np.int64)
    page, count = -1, 0
    for index, row in enumerate(rows):
        if row >= row_starts[page + 1]:
            page = distinct[count] = parent(row_starts, row)
            count += 1
        pages[index], entries[index] = page, row - row_starts[page]
    return pages, entries, distinct[:count]


@kernel
def _reorder(numbers: Numbers, lengths: Ints, positions: Ints) -> tuple[Numbers, Ints]:
    """Move sequence i to positions[i]."""
    moved, starts, source = np.empty(len(numbers), np.int32), np.zeros(len(positions) + 1, np.int64), np.uint64(0)
    for index, position in enumerate(positions):
        starts[position + 1] = lengths[index]
    for position in range(len(positions)):
        starts[position + 1] += starts[position]
    for index, position in enumerate(positions):
        target = np.uint64(starts[position])
        for step in range(np.uint64(lengths[index])):
            moved[target + step] = numbers[source + step]
        source += np.uint64(lengths[index])
    return moved, starts
