"""One member of the Multi-Index, open for reading across all segments."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from .arrays import Bytes, Floats, Ints, groups, kernel, offsets
from .best import Best
from .directory import Directory, parent, rotate
from .layout import Layout, decode, stored_row
from .pages import PageFile
from .scan import Filter, Placement, compute_biases, scan_codes, scan_points
from .threads import share_out
from .vector_pages import points_in

_WHOLE_PAGES_AT_ONCE = 256
_FEWEST_PAGES_PER_THREAD = 128


class Member:
    """A point's position is its local position in this member's order, plus `first_position`."""

    def __init__(
        self,
        files: Sequence[PageFile],
        directories: Sequence[Directory],
        layouts: Sequence[Layout],
        dtype: np.dtype[Any],
        first_position: int,
    ) -> None:
        self.files, self.layouts, self._dtype, self.first_position = files, layouts, dtype, first_position
        self.directory = Directory.join(directories)
        #: Each page's first point, and then the number of points.
        self.page_bounds = self.directory.point_starts[self.directory.cell_starts].astype(np.int64)
        self._segment_pages = offsets(np.array([len(file) for file in self.files]))
        self.placements = [
            Placement(int(page), int(self.page_bounds[page]), first_position) for page in self._segment_pages[:-1]
        ]
        self._segment_rows = self.page_bounds[self._segment_pages]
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
        pages, entries = self._pages_and_entries(positions - self.first_position)
        segments = self._segment_pages.searchsorted(pages, side="right") - 1
        for picked in groups(segments):
            start, segment = self.placements[segments[picked[0]]], segments[picked[0]]
            found = _stored_rows(
                self.files[segment].pages, self.layouts[segment], pages[picked] - start.page, entries[picked]
            )
            rows[picked] = start.row + found
        return rows

    def offsets(self, origin: Floats, positions: Ints, *, any_axes: bool) -> Floats:
        """From `origin` to the points at these positions, which were scanned, as their pages give them.

        With `any_axes`, points that share one frame are left in it, which saves turning them back.
        """
        order, gaps = positions.argsort(), np.empty((len(positions), len(origin)), np.float32)
        local = positions[order] - self.first_position
        for segment, (first, stop) in enumerate(pairwise(local.searchsorted(self._segment_rows).tolist())):
            pages, layout, start = self.files[segment].pages, self.layouts[segment], self.placements[segment]
            if first < stop and layout.code_bytes:
                alone = any_axes and stop - first == len(local)
                gaps[order[first:stop]] = _decode_offsets(
                    pages, layout, self.directory, start, local[first:stop], origin, alone
                )
            elif first < stop:
                numbers, entries = self._pages_and_entries(local[first:stop])
                gaps[order[first:stop]] = (
                    points_in(pages, len(origin), self._dtype)[numbers - start.page, entries] - origin
                )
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

    def _pages_and_entries(self, local: Ints) -> tuple[Ints, Ints]:
        pages = self.page_bounds.searchsorted(local, side="right") - 1
        return pages, local - self.page_bounds[pages]


@kernel
def _stored_rows(pages: Bytes, layout: Layout, numbers: Ints, entries: Ints) -> Ints:
    rows = np.empty(len(entries), np.int64)
    for index in range(len(entries)):
        rows[index] = stored_row(pages[numbers[index]], layout, entries[index])
    return rows


@kernel
def _decode_offsets(
    pages: Bytes, layout: Layout, directory: Directory, start: Placement, local: Ints, origin: Floats, any_axes: bool
) -> Floats:
    """From `origin` to the points at these rising local positions, in which those of one frame form a run."""
    gaps, parts = np.empty((len(local), len(origin)), np.float32), np.empty((2, len(local), len(origin)), np.float32)
    frames, ends, entries = np.empty(len(local), np.int64), np.zeros(len(local) + 1, np.int64), np.empty_like(local)
    rotated, runs, done = np.empty(len(origin), np.float32), 0, 0
    while done < len(local):
        number = parent(directory.cell_starts, parent(directory.point_starts, local[done]))
        first, stop = (
            directory.point_starts[directory.cell_starts[number]],
            directory.point_starts[directory.cell_starts[number + 1]],
        )
        count = 0
        while done + count < len(local) and local[done + count] < stop:
            entries[count] = local[done + count] - first
            count += 1
        frame, _ = decode(
            pages[number - start.page], layout, directory, number, directory.levels, entries[:count], parts
        )
        if not runs or frames[runs - 1] != frame:
            rotate(origin, directory.frame_centres[frame], directory.frame_axes[frame], rotated)
            frames[runs], runs = frame, runs + 1
        for index in range(count):
            for axis in range(len(origin)):
                gaps[done + index, axis] = parts[0, index, axis] + parts[1, index, axis] - rotated[axis]
        done = ends[runs] = done + count
    if any_axes and runs == 1:
        return gaps
    turned = np.empty_like(gaps)
    for run in range(runs):
        np.dot(gaps[ends[run] : ends[run + 1]], directory.frame_axes[frames[run]], turned[ends[run] : ends[run + 1]])
    return turned
