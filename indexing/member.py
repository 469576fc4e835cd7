"""One member of the Multi-Index, open for reading across all segments."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from indexing.arrays import Bytes, Floats, Ints, groups, kernel, offsets
from indexing.best import Best
from indexing.directory import Directory
from indexing.layout import Layout, decode, stored_row
from indexing.pages import PageFile
from indexing.scan import Filter, Placement, compute_biases, scan_codes, scan_points
from indexing.threads import share_out
from indexing.vector_pages import points_in

_WHOLE_PAGES_AT_ONCE = 256
_FEWEST_PAGES_PER_THREAD = 128


class Member:
    """A point's position is its place in this member's order, plus `first_position`."""

    def __init__(
        self, stems: Sequence[Path], layouts: Sequence[Layout], dtype: np.dtype[Any], first_position: int
    ) -> None:
        self.files = [PageFile(stem.with_suffix(".pages")) for stem in stems]
        self.layouts, self._dtype, self.first_position = layouts, dtype, first_position
        self.directory = Directory.join([Directory.load(stem.with_suffix(".npz")) for stem in stems])
        #: Each page's first point, and then the number of points.
        self.page_bounds = self.directory.point_starts[self.directory.cell_starts].astype(np.int64)
        self._segment_pages = offsets(np.array([len(file) for file in self.files]))
        self.placements = [
            Placement(int(page), int(self.page_bounds[page]), first_position) for page in self._segment_pages[:-1]
        ]
        self.page_count = int(self._segment_pages[-1])
        # The system gives memory to only those parts of `_biases` that get written.
        self._biases, self._prepared = np.empty(self.page_bounds[-1], np.float32), np.zeros(self.page_count, bool)

    def read(self, numbers: Ints) -> None:
        """Fetch the pages that a batch will scan, each once. -1 is no page."""
        wanted = np.unique(numbers)
        for segment, run in self._by_segment(wanted):
            prepared = self._prepared[wanted[run]]
            self.files[segment].read(wanted[run][prepared] - self.placements[segment].page)
            if not prepared.all():
                share_out(partial(self._read_first_time, segment), wanted[run][~prepared], _FEWEST_PAGES_PER_THREAD)

    def scan(self, numbers: Ints, queries: Floats, skip: Filter, best: Best) -> None:
        """Offer each query the points of its row of `numbers`, which must have been read."""
        if not self.layouts[0].code_bytes:
            self._scan_whole(numbers, queries, skip, best)
        elif numbers.size:
            for file, layout, start in zip(self.files, self.layouts, self.placements, strict=True):
                scan_codes(file.pages, layout, self.directory, start, self._biases, numbers, queries, skip, best)

    def rows(self, positions: Ints) -> Ints:
        """The rows that the VA+ member's pages give for these positions, which were scanned."""
        rows = np.empty(len(positions), np.int64)
        for segment, picked, pages, slots in self._locate(positions):
            start = self.placements[segment]
            found = _stored_rows(self.files[segment].pages, self.layouts[segment], pages - start.page, slots)
            rows[picked] = start.row + found
        return rows

    def offsets(self, origin: Floats, positions: Ints, *, any_axes: bool) -> Floats:
        """From `origin` to the points at these positions, which were scanned, as their pages give them.

        With `any_axes`, points that share one frame are left in it, which saves turning them back.
        """
        directory, gaps = self.directory, np.empty((len(positions), len(origin)), np.float32)
        for segment, picked, pages, slots in self._locate(positions):
            file, layout, start = self.files[segment], self.layouts[segment], self.placements[segment]
            if not layout.code_bytes:
                gaps[picked] = points_in(file.pages, len(origin), self._dtype)[pages - start.page, slots] - origin
                continue
            rotated, frames = _decode_points(file.pages, layout, directory, start, pages, slots)
            for same in groups(frames):
                axes, centre = directory.frame_axes[frames[same[0]]], directory.frame_centres[frames[same[0]]]
                in_frame = rotated[same] - axes @ (origin - centre)
                gaps[picked[same]] = in_frame if any_axes and len(same) == len(positions) else in_frame @ axes
        return gaps

    def _read_first_time(self, segment: int, numbers: Ints) -> None:
        file, layout, start = self.files[segment], self.layouts[segment], self.placements[segment]
        file.read(numbers - start.page)
        if layout.code_bytes:
            compute_biases(file.pages, layout, self.directory, start, numbers, self._biases)
        self._prepared[numbers] = True

    def _scan_whole(self, numbers: Ints, queries: Floats, skip: Filter, best: Best) -> None:
        """Page by page, since each must be widened to float32 first."""
        order = np.argsort(numbers, axis=None)
        distinct, which = np.unique(numbers.ravel()[order], return_inverse=True)
        for segment, run in self._by_segment(distinct):
            stored = points_in(self.files[segment].pages, queries.shape[1], self._dtype)
            for first in range(run.start, run.stop, _WHOLE_PAGES_AT_ONCE):
                pages = distinct[first : min(first + _WHOLE_PAGES_AT_ONCE, run.stop)]
                visits = slice(*np.searchsorted(which, [first, first + len(pages)]))
                points = stored[pages - self.placements[segment].page].astype(np.float32, order="C")
                rows = np.column_stack([self.page_bounds[pages], self.page_bounds[pages + 1]])
                askers = order[visits] // numbers.shape[1]
                scan_points(points, rows, which[visits] - first, askers, queries, skip.excluded, best)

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
    pages: Bytes, layout: Layout, directory: Directory, start: Placement, numbers: Ints, slots: Ints
) -> tuple[Floats, Ints]:
    """Single points in their frames, and those frames."""
    parts = np.empty((2, 1, directory.frame_centres.shape[1]), np.float32)
    points, frames = np.empty((len(slots), parts.shape[2]), np.float32), np.empty(len(slots), np.int64)
    for index, number in enumerate(numbers):
        page, slot = pages[number - start.page], slots[index : index + 1]
        frames[index], _ = decode(page, layout, directory, number, directory.levels, slot, parts)
        for dimension in range(parts.shape[2]):
            points[index, dimension] = parts[0, 0, dimension] + parts[1, 0, dimension]
    return points, frames
