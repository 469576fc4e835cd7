"""Measure queries against the points of pages, decoding each page once for all who want it."""

from typing import NamedTuple

import numpy as np

from indexing.arrays import Bytes, Flags, Floats, Ints, kernel
from indexing.best import Best, offer, within
from indexing.directory import Directory, parent, rotate
from indexing.layout import Layout, decode_page, stored_row


class Visits(NamedTuple):
    """Which query reads which page, in order of page."""

    pages: Ints
    queries: Ints


class Filter(NamedTuple):
    """The rows that a scan passes over."""

    #: By row, for all queries. Empty if there are none.
    excluded: Flags
    #: Shape (queries, any): the sorted bounds of the runs of rows that a query has met already.
    seen: Ints


class Placement(NamedTuple):
    """Where one segment's pages, rows and positions begin in the whole."""

    page: int
    row: int
    position: int


@kernel
def scan_codes(
    pages: Bytes,
    layout: Layout,
    directory: Directory,
    start: Placement,
    visits: Visits,
    queries: Floats,
    skip: Filter,
    best: Best,
) -> None:
    points = np.zeros((queries.shape[1], layout.capacity), np.float32)
    errors, distances = np.empty((2, layout.capacity), np.float32)
    rotated, rotated_for = np.empty_like(queries), np.full(len(queries), -1)
    slots, number, frame, first, size = np.empty(layout.capacity, np.int64), -1, 0, 0, 0
    for visit in range(len(visits.pages)):
        query, page = visits.queries[visit], pages[visits.pages[visit] - start.page]
        if visits.pages[visit] != number:
            number = visits.pages[visit]
            decode_page(page, number, layout, directory, directory.levels, points, errors)
            frame = parent(directory.region_starts, parent(directory.page_starts, number))
            first = directory.point_starts[directory.cell_starts[number]]
            size = directory.point_starts[directory.cell_starts[number + 1]] - first
        if rotated_for[query] != frame:
            rotate(queries[query], directory.frame_centres[frame], directory.frame_axes[frame], rotated[query])
            rotated_for[query] = frame
        _measure(rotated[query], points, errors, distances)
        count = within(distances, size, best.limits[query], slots)
        if layout.row_bytes or len(skip.excluded):
            near, count = count, 0
            for slot in slots[:near]:
                row = start.row + stored_row(page, layout, slot) if layout.row_bytes else first + slot
                slots[count] = slot
                count += not _passed_over(skip, query, row)
        offer(best, query, distances, slots, count, start.position + first)


@kernel
def scan_points(points: Floats, rows: Ints, visits: Visits, queries: Floats, excluded: Flags, best: Best) -> None:
    """Scan whole points of shape (pages, capacity, dimensions). `rows` bounds each page's rows."""
    distances, slots = np.empty(points.shape[1], np.float32), np.empty(points.shape[1], np.int64)
    for visit in range(len(visits.pages)):
        page, query, count = visits.pages[visit], visits.queries[visit], 0
        for slot in range(rows[page, 1] - rows[page, 0]):
            distances[slot] = squared_distance(queries[query], points[page, slot])
            slots[count] = slot
            count += not (len(excluded) and excluded[rows[page, 0] + slot])
        offer(best, query, distances, slots, count, rows[page, 0])


@kernel
def squared_distance(query: Floats, point: Floats) -> float:
    """The one definition of a true distance. Summed in double precision, it ranks reliably."""
    total = 0.0
    for dimension in range(len(query)):
        total += (np.float64(query[dimension]) - point[dimension]) ** 2
    return total


@kernel
def _passed_over(skip: Filter, query: int, row: int) -> bool:
    if len(skip.excluded) and skip.excluded[row]:
        return True
    return bool(np.searchsorted(skip.seen[query], row, side="right") % 2)


@kernel
def _measure(query: Floats, points: Floats, errors: Floats, distances: Floats) -> None:
    """Expected squared distances: to each decoded point, plus that point's own error."""
    for slot in range(len(distances)):
        distances[slot] = errors[slot]
    fours = len(query) // 4 * 4
    for d in range(0, fours, 4):  # Four dimensions a pass quarters the traffic to `distances`.
        q0, q1, q2, q3 = query[d], query[d + 1], query[d + 2], query[d + 3]
        for slot in range(len(distances)):
            a, b = points[d, slot] - q0, points[d + 1, slot] - q1
            c, e = points[d + 2, slot] - q2, points[d + 3, slot] - q3
            distances[slot] += a * a + b * b + c * c + e * e
    for d in range(fours, len(query)):
        for slot in range(len(distances)):
            a = points[d, slot] - query[d]
            distances[slot] += a * a
