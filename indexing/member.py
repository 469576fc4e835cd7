"""One member of the Multi-Index, open for reading across all segments."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from .arrays import Bytes, Floats, Ints, as_floats, distinct, groups, kernel, offsets
from .best import Best
from .decoding import compute_biases, decode_points, fill_centroid
from .directory import Directory, locate
from .lanes import LANES
from .layout import GAINS, Layout, stored_row
from .pages import PageFile
from .ranking import PageRanker
from .scan import Filter, Placement, scan_codes, scan_points
from .tables import Fields
from .threads import share_out
from .turned import Turned, in_frame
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
        directory = Directory.join(directories)
        self.directory = directory._replace(levels=np.pad(directory.levels, (0, LANES)))
        self.rank = PageRanker(self.directory)
        #: Each page's first point, and then the number of points.
        self.page_bounds = self.directory.point_starts[self.directory.cell_starts].astype(np.int64)
        self._segment_pages = offsets(np.array([len(file) for file in self.files]))
        self.placements = [
            Placement(int(page), int(self.page_bounds[page]), first_position) for page in self._segment_pages[:-1]
        ]
        self._segment_rows = self.page_bounds[self._segment_pages]
        self.page_count = int(self._segment_pages[-1])
        # The system gives memory to only those parts of `_biases` that get written.
        self._biases = np.empty(self.page_bounds[-1] + LANES, np.float32)
        self._prepared = np.zeros(self.page_count, bool)

    @cached_property
    def _fields(self) -> Fields:
        """Made at the first scan, since the first kernel starts numba, which a command that only lists can skip."""
        return Fields.of(self.directory)

    def turned(self, queries: Floats) -> Turned:
        """Return a batch of queries in the form that `rank` and `scan` take."""
        return Turned.of(self.directory, queries)

    def read(self, numbers: Ints) -> None:
        """Fetch the pages that a batch will scan, each once. -1 is no page."""
        wanted = distinct(numbers, self.page_count)
        for segment, run in self._by_segment(wanted):
            prepared = self._prepared[wanted[run]]
            self.files[segment].read(wanted[run][prepared] - self.placements[segment].page)
            if not prepared.all():
                share_out(partial(self._read_first_time, segment), wanted[run][~prepared], _FEWEST_PAGES_PER_THREAD)

    def scan(self, numbers: Ints, turned: Turned, skip: Filter, best: Best) -> None:
        """Offer each query the points of its row of `numbers`, which must have been read."""
        if not self.layouts[0].code_bytes:
            self._scan_whole(numbers, turned.queries, skip, best)
        elif numbers.size:
            turned.towards(numbers := np.ascontiguousarray(numbers))
            queries, directory = (turned.rows, turned.coordinates), self.directory
            for file, layout, start in zip(self.files, self.layouts, self.placements, strict=True):
                scan_codes(
                    file.pages, layout, directory, self._fields, start, self._biases, numbers, queries, skip, best
                )

    def runs_of_rows(self, numbers: Ints) -> Ints:
        """Return the sorted bounds of the points of each query's pages, as a `Filter` has them. -1 is no page."""
        return np.sort(self.page_bounds[np.hstack([numbers, numbers + (numbers >= 0)])])

    def variances(self, turned: Turned, positions: Ints) -> Floats:
        """Return that of each query's estimated distances at its row of `positions`; 0 where it did not scan one."""
        variances, local = np.zeros(positions.shape), positions - self.first_position
        for file, start, stop in zip(self.files, self.placements, self._segment_rows[1:], strict=True):
            own = np.where((start.row <= local) & (local < stop), local, -1)
            _fill_variances(file.pages, self.directory, start.page, turned.rows, turned.coordinates, own, variances)
        return variances

    def rows(self, positions: Ints) -> Ints:
        """Return the rows that the VA+ member's pages give for these positions, which were scanned."""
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

    def points(self, positions: Ints) -> Floats:
        """Return the points at these positions, which were scanned, as their pages give them."""
        return self._in_own_axes(*self._decoded(positions))

    def coordinates(self, positions: Ints, vectors: Floats) -> Floats:
        """Return `points(positions)` and then `vectors`, in the frame that most are in, which saves turning those."""
        points, frames = self._decoded(positions)
        if not len(frames) or frames[0] < 0:
            return np.vstack([points, vectors])
        others = frames != (frame := int(np.bincount(frames).argmax()))
        turned = in_frame(
            self.directory, frame, np.vstack([self._in_own_axes(points[others], frames[others]), vectors])
        )
        points[others], vectors = np.split(turned, [others.sum()])
        return np.vstack([points, vectors])

    def _decoded(self, positions: Ints) -> tuple[Floats, Ints]:
        """Return points, and the frame that each is in. A whole point is in none, which is -1."""
        local, order = np.unique(positions - self.first_position, return_inverse=True)
        dimensions = self.directory.frame_bits.shape[1]
        points, frames = np.empty((len(local), dimensions), np.float32), np.full(len(local), -1)
        for segment, run in enumerate(starmap(slice, pairwise(local.searchsorted(self._segment_rows)))):
            pages, layout, first_page = self.files[segment].pages, self.layouts[segment], self.placements[segment].page
            if layout.code_bytes:
                decode_points(pages, layout, self.directory, first_page, local[run], points[run], frames[run])
            else:
                numbers, entries = self._pages_and_entries(local[run])
                points[run] = points_in(pages, dimensions, self._dtype)[numbers - first_page, entries]
        return points[order], frames[order]

    def _in_own_axes(self, points: Floats, frames: Ints) -> Floats:
        for own in groups(frames):
            if (frame := frames[own[0]]) >= 0:
                points[own] = points[own] @ self.directory.axes(frame) + self.directory.frame_centres[frame]
        return points

    def _read_first_time(self, segment: int, numbers: Ints) -> None:
        file, layout, start = self.files[segment], self.layouts[segment], self.placements[segment]
        file.read(numbers - start.page)
        if layout.code_bytes:
            compute_biases(file.pages, layout, self.directory, start.page, numbers, self._biases)
        self._prepared[numbers] = True

    def _scan_whole(self, numbers: Ints, queries: Floats, skip: Filter, best: Best) -> None:
        """Scan pages of whole points, a few at a time, since each must be widened to float32 first."""
        order = np.argsort(numbers, axis=None)
        wanted, which = np.unique(numbers.ravel()[order], return_inverse=True)
        for segment, run in self._by_segment(wanted):
            stored = points_in(self.files[segment].pages, queries.shape[1], self._dtype)
            for first in range(run.start, run.stop, _WHOLE_PAGES_AT_ONCE):
                pages = wanted[first : min(first + _WHOLE_PAGES_AT_ONCE, run.stop)]
                visits = slice(*np.searchsorted(which, [first, first + len(pages)]))
                points = as_floats(stored[pages - self.placements[segment].page])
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
def _fill_variances(
    pages: Bytes, directory: Directory, first_page: int, rows: Ints, coordinates: Floats, local: Ints, variances: Floats
) -> None:
    """Fill in the variance of each coded distance.

    A code's error e shifts a distance by 2 (q - c)·e, and its parts along the axes are independent.
    """
    centroid = np.empty(coordinates.shape[1], np.float32)
    for query in range(len(local)):
        for index, position in enumerate(local[query]):
            if position < 0:
                continue
            frame, region, number, cell, entry = locate(directory, position)
            gain = GAINS[pages[number - first_page, entry]]
            fill_centroid(directory, region, cell, centroid)
            turned, errors, total = coordinates[rows[query, frame]], directory.frame_errors[frame], 0.0
            for axis in range(len(centroid)):
                total += np.float64((turned[axis] - centroid[axis]) ** 2) * errors[axis]
            variances[query, index] = 4 * gain * gain * total
