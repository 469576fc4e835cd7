"""One member of the Multi-Index, open for reading across all segments."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from indexing.arrays import Bytes, Floats, Ints, groups, kernel, offsets
from indexing.best import Best
from indexing.directory import Directory, parent
from indexing.layout import GAINS, Layout, stored_row
from indexing.pages import PageFile
from indexing.scan import Filter, Placement, Visits, scan_codes, scan_points
from indexing.vector_pages import points_in

_WHOLE_PAGES_AT_ONCE = 256


class Member:
    """A point's position is its place in this member's order, plus `first_position`."""

    def __init__(
        self, stems: Sequence[Path], layouts: Sequence[Layout], dtype: np.dtype[Any], first_position: int
    ) -> None:
        self.files = [PageFile(stem.with_suffix(".pages")) for stem in stems]
        self.layouts, self._dtype, self.first_position = layouts, dtype, first_position
        self.directory = Directory.join([Directory.load(stem.with_suffix(".npz")) for stem in stems])
        #: Each page's first point, and then the number of points.
        self.page_bounds = self.directory.point_starts[self.directory.cell_starts]
        self._segment_pages = offsets(np.array([len(file) for file in self.files]))
        self.placements = [
            Placement(int(page), int(self.page_bounds[page]), first_position) for page in self._segment_pages[:-1]
        ]
        self.page_count = int(self._segment_pages[-1])

    def read(self, numbers: Ints) -> None:
        """Fetch the pages that a batch will scan, each once. -1 is no page."""
        wanted = np.unique(numbers)
        for segment, run in self._by_segment(wanted):
            self.files[segment].read(wanted[run] - self.placements[segment].page)

    def scan(self, numbers: Ints, queries: Floats, skip: Filter, best: Best) -> None:
        """Offer each query the points of its row of `numbers`, which must have been read."""
        order = np.argsort(numbers, axis=None)
        pages, askers = numbers.ravel()[order], order // max(1, numbers.shape[1])
        for segment, run in self._by_segment(pages):
            file, layout, start = self.files[segment], self.layouts[segment], self.placements[segment]
            visits = Visits(pages[run], askers[run])
            if layout.code_bytes:
                scan_codes(file.pages, layout, self.directory, start, visits, queries, skip, best)
            else:
                self._scan_whole(segment, visits, queries, skip, best)

    def rows(self, positions: Ints) -> Ints:
        """The rows that the VA+ member's pages give for these positions, which were scanned."""
        rows = np.empty(len(positions), np.int64)
        for segment, picked, pages, slots in self._locate(positions):
            start = self.placements[segment]
            found = _stored_rows(self.files[segment].pages, self.layouts[segment], pages - start.page, slots)
            rows[picked] = start.row + found
        return rows

    def points(self, positions: Ints) -> Floats:
        """The points at these positions, which were scanned, as their pages give them."""
        directory = self.directory
        points = np.empty((len(positions), directory.frame_centres.shape[1]), np.float32)
        for segment, picked, pages, slots in self._locate(positions):
            file, layout, local = self.files[segment], self.layouts[segment], pages - self.placements[segment].page
            if not layout.code_bytes:
                points[picked] = points_in(file.pages, points.shape[1], self._dtype)[local, slots]
                continue
            rotated, frames = _decode_points(file.pages, layout, directory, local, pages, slots, points.shape[1])
            for same in groups(frames):
                frame = frames[same[0]]
                points[picked[same]] = rotated[same] @ directory.frame_axes[frame] + directory.frame_centres[frame]
        return points

    def _scan_whole(self, segment: int, visits: Visits, queries: Floats, skip: Filter, best: Best) -> None:
        distinct, which = np.unique(visits.pages, return_inverse=True)
        stored = points_in(self.files[segment].pages, queries.shape[1], self._dtype)
        for first in range(0, len(distinct), _WHOLE_PAGES_AT_ONCE):
            pages = distinct[first : first + _WHOLE_PAGES_AT_ONCE]
            run = slice(*np.searchsorted(which, [first, first + len(pages)]))
            points = stored[pages - self.placements[segment].page].astype(np.float32, order="C")
            rows = np.column_stack([self.page_bounds[pages], self.page_bounds[pages + 1]])
            scan_points(points, rows, Visits(which[run] - first, visits.queries[run]), queries, skip.excluded, best)

    def _by_segment(self, sorted_pages: Ints) -> Iterator[tuple[int, slice]]:
        cuts = np.searchsorted(sorted_pages, self._segment_pages).tolist()
        for segment in range(len(self.files)):
            if cuts[segment] < cuts[segment + 1]:
                yield segment, slice(cuts[segment], cuts[segment + 1])

    def _locate(self, positions: Ints) -> Iterator[tuple[int, Ints, Ints, Ints]]:
        """For each segment: which of `positions` lie in it, and in which pages and slots."""
        places = positions - self.first_position
        pages = np.searchsorted(self.page_bounds, places, side="right") - 1
        segments = np.searchsorted(self._segment_pages, pages, side="right") - 1
        for picked in groups(segments):
            yield segments[picked[0]], picked, pages[picked], places[picked] - self.page_bounds[pages[picked]]


@kernel
def _stored_rows(pages: Bytes, layout: Layout, numbers: Ints, slots: Ints) -> Ints:
    rows = np.empty(len(slots), np.int64)
    for index in range(len(slots)):
        rows[index] = stored_row(pages[numbers[index]], layout, slots[index])
    return rows


@kernel
def _decode_points(
    pages: Bytes, layout: Layout, directory: Directory, local: Ints, numbers: Ints, slots: Ints, dimensions: int
) -> tuple[Floats, Ints]:
    """Single points in their frames, and those frames: `decode_page` for one slot of a page."""
    points, frames = np.empty((len(slots), dimensions), np.float32), np.empty(len(slots), np.int64)
    for index in range(len(slots)):
        planes, region = (
            pages[local[index], slots[index] :: layout.capacity],
            parent(directory.page_starts, numbers[index]),
        )
        frame = frames[index] = parent(directory.region_starts, region)
        first_point = directory.point_starts[directory.cell_starts[numbers[index]]]
        cell, bit = parent(directory.point_starts, first_point + slots[index]), 8
        for dimension in range(dimensions):
            width = np.int64(directory.frame_bits[frame, dimension])
            pair = planes[min(bit >> 3, layout.code_bytes)] | planes[min((bit >> 3) + 1, layout.code_bytes)] << 8
            code = np.int64(pair) >> (bit & 7) & (1 << width) - 1
            points[index, dimension] = (
                directory.region_origins[region, dimension]
                + directory.cell_scales[cell] * directory.cell_codes[cell, dimension]
                + GAINS[planes[0]] * directory.levels[directory.level_starts[frame * dimensions + dimension] + code]
            )
            bit += width  # type: ignore[assignment]
    return points, frames
