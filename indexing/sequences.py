"""A short sequence of integers for each row, in pages, so that near rows share their reads.

Sequences are written in the k-means member's order. Each is its length in bytes and then its
numbers, all as LEB128 varints, and none crosses from one page to the next.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from indexing.arrays import Bytes, Ints, groups, kernel, offsets
from indexing.pages import PAGE_BYTES, PageFile, write_pages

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
        return np.searchsorted(self._row_starts, rows, side="right") - 1

    def take(self, rows: Ints) -> Ragged:
        """The sequences of these rows, reading each page once."""
        distinct, which = np.unique(rows, return_inverse=True)
        pages = self.pages_of(distinct)
        segments = np.searchsorted(self._page_starts, pages, side="right") - 1
        parts: list[tuple[Numbers, Ints]] = [(np.empty(0, np.int32), np.empty(0, np.int64))]
        for picked in groups(segments):
            file, local = self.files[segments[picked[0]]], pages[picked] - self._page_starts[segments[picked[0]]]
            file.read(np.unique(local))
            parts.append(_decode(file.pages, local, distinct[picked] - self._row_starts[pages[picked]]))
        numbers, lengths = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        starts = offsets(lengths[which])
        return Ragged(_gather(numbers, offsets(lengths)[which], starts), starts)

    def scan(self) -> Iterator[tuple[int, Ragged]]:
        """Every sequence, in bounded runs, each with its first row."""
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
def _decode(pages: Bytes, numbers: Ints, slots: Ints) -> tuple[Numbers, Ints]:
    """The sequences at these pages and slots, which rise, end to end; and their lengths."""
    spans, total, at, slot = np.empty((len(slots), 2), np.int64), 0, 0, 0
    for index in range(len(slots)):
        page = pages[numbers[index]]
        if index and numbers[index] != numbers[index - 1]:
            at = slot = 0
        while slot <= slots[index]:
            wide = page[at] >> 7  # A length needs at most two bytes.
            spans[index, 0] = at + 1 + wide
            at = spans[index, 0] + (page[at] & 127) + wide * (page[at + wide] << 7)
            slot += 1
        spans[index, 1] = at
        total += at - spans[index, 0]
    decoded, lengths, count = np.empty(total + 1, np.int32), np.empty(len(slots), np.int64), 0
    for index in range(len(slots)):
        before, number, shift = count, 0, 0
        for byte in pages[numbers[index], spans[index, 0] : spans[index, 1]]:
            more = int(np.int64(byte >> 7))  # Arithmetic in place of a branch, which would not predict.
            number |= int(np.int64(byte & 127)) << shift
            decoded[np.uint64(count)] = number
            count, number, shift = count + 1 - more, number * more, (shift + 7) * more
        lengths[index] = count - before
    return decoded[:count], lengths


@kernel
def _gather(numbers: Numbers, sources: Ints, starts: Ints) -> Numbers:
    gathered = np.empty(starts[-1], np.int32)
    for index in range(len(sources)):
        source, target = np.uint64(sources[index]), np.uint64(starts[index])
        for step in range(np.uint64(starts[index + 1] - starts[index])):
            gathered[target + step] = numbers[source + step]
    return gathered
