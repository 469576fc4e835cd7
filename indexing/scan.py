"""Measure queries against the points of their pages.

For a point x = c + r, a centroid plus a residual, the expected squared distance from q is
|q - c|² - 2 q·r + (2 c·r + |r|² + the code's expected error). The first term is shared by a cell.
The second is one table look-up for each byte of the code. The third does not depend on the query, so
it is worked out once, when a page is first read: the point's bias.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Bytes, Flags, Floats, Ints, kernel
from .best import Best, offer, within
from .directory import Directory, distances_to_centroids, parent, rotate
from .layout import GAINS, Layout, decode, stored_row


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
def compute_biases(
    pages: Bytes, layout: Layout, directory: Directory, start: Placement, numbers: Ints, biases: Floats
) -> None:
    points = np.empty((2, layout.capacity, directory.frame_centres.shape[1]), np.float32)
    for number in numbers:
        first = directory.point_starts[directory.cell_starts[number]]
        entries = np.arange(directory.point_starts[directory.cell_starts[number + 1]] - first)
        frame, gains = decode(pages[number - start.page], layout, directory, number, directory.levels, entries, points)
        for entry in range(len(entries)):
            bias = gains[entry] * gains[entry] * directory.frame_distortions[frame]
            for dimension in range(points.shape[2]):
                residual = points[1, entry, dimension]
                bias += residual * (np.float32(2) * points[0, entry, dimension] + residual)
            biases[first + entry] = bias


@kernel
def scan_codes(
    pages: Bytes,
    layout: Layout,
    directory: Directory,
    start: Placement,
    biases: Floats,
    numbers: Ints,
    queries: Floats,
    skip: Filter,
    best: Best,
) -> None:
    """Offer each query the points of those of its `numbers`, best first, that lie in this segment."""
    cell_starts, point_starts, dimensions = directory.cell_starts, directory.point_starts, queries.shape[1]
    rotated, offset = np.empty((2, dimensions), np.float32)
    products, distances, to_cells = np.empty((3, layout.capacity), np.float32)
    tables, entries = np.empty((layout.code_bytes, 256), np.float32), np.empty(layout.capacity, np.int64)
    regions, frames = np.empty((2, numbers.shape[1]), np.int64)
    for query in range(len(queries)):
        for visit, number in enumerate(numbers[query]):
            regions[visit] = parent(directory.page_starts, number)
            frames[visit] = (
                parent(directory.region_starts, regions[visit]) if 0 <= number - start.page < len(pages) else -1
            )
        # A frame at a time, for its tables; and the best first, so that the limit soon tightens.
        for leader in range(len(frames)):
            frame = frames[leader]
            if frame < 0:
                continue
            rotate(queries[query], directory.frame_centres[frame], directory.frame_axes[frame], rotated)
            _fill_tables(
                rotated,
                directory.frame_bits[frame],
                directory.frame_places[frame],
                directory.levels,
                directory.level_starts[frame * dimensions :],
                tables,
            )
            for visit in range(leader, len(frames)):
                if frames[visit] != frame:
                    continue
                frames[visit], number = -1, numbers[query, visit]
                page, cell, last_cell = pages[number - start.page], cell_starts[number], cell_starts[number + 1]
                for dimension in range(dimensions):
                    offset[dimension] = rotated[dimension] - directory.region_origins[regions[visit], dimension]
                distances_to_centroids(
                    offset, directory.cell_codes[cell:last_cell], directory.cell_scales[cell:], to_cells
                )
                _look_up(page, tables, products)
                first = point_starts[cell]
                _combine(page, point_starts[cell : last_cell + 1], to_cells, products, biases[first:], distances)
                count = within(distances, point_starts[last_cell] - first, best.limits[query], entries)
                if layout.row_bytes or len(skip.excluded):
                    near, count = count, 0
                    for entry in entries[:near]:
                        row = start.row + stored_row(page, layout, entry) if layout.row_bytes else first + entry
                        entries[count] = entry
                        count += not _passed_over(skip, query, row)
                offer(best, query, distances, entries, count, start.position + first)


@kernel
def _fill_tables(query: Floats, bits: Bytes, first_bits: Ints, levels: Floats, starts: Ints, tables: Floats) -> None:
    """For each byte of a code and each of its values: -2 q·levels over the dimensions in that byte.

    A byte's dimensions come lowest bits first, so each extends the part of the table filled so far.
    """
    tables[:, 0] = 0
    for dimension in range(len(query)):
        weight, first = np.float32(-2) * query[dimension], starts[dimension]
        table = tables[first_bits[dimension] >> 3]
        if not bits[dimension]:
            continue
        filled = 1 << (first_bits[dimension] & 7)
        for code in range((1 << bits[dimension]) - 1, -1, -1):
            term, at = weight * levels[first + code], np.uint64(code * filled)
            for low in range(np.uint64(filled)):
                table[at + np.uint64(low)] = table[low] + term


@kernel
def _look_up(page: Bytes, tables: Floats, products: Floats) -> None:
    size, fours = len(products), len(tables) // 4 * 4
    planes = page[size : size * (len(tables) + 1)].reshape(len(tables), size)
    products[:] = 0
    for b in range(0, fours, 4):  # Four planes a pass quarters the traffic to `products`.
        for entry in range(size):
            products[entry] += (tables[b, planes[b, entry]] + tables[b + 1, planes[b + 1, entry]]) + (
                tables[b + 2, planes[b + 2, entry]] + tables[b + 3, planes[b + 3, entry]]
            )
    for b in range(fours, len(tables)):
        for entry in range(size):
            products[entry] += tables[b, planes[b, entry]]


@kernel
def _combine(page: Bytes, starts: Ints, to_cells: Floats, products: Floats, biases: Floats, distances: Floats) -> None:
    cell = np.uint64(0)
    for entry in range(starts[-1] - starts[0]):
        cell += np.uint64(starts[0] + entry >= starts[cell + np.uint64(1)])
        distances[entry] = max(to_cells[cell] + GAINS[page[entry]] * products[entry] + biases[entry], np.float32(0))


@kernel
def scan_points(
    points: Floats, rows: Ints, pages: Ints, askers: Ints, queries: Floats, excluded: Flags, best: Best
) -> None:
    """Offer `points[pages[i]]`, which are whole and whose rows lie within `rows[pages[i]]`, to `askers[i]`."""
    distances, entries = np.empty(points.shape[1], np.float32), np.empty(points.shape[1], np.int64)
    for page, query in zip(pages, askers):  # noqa: B905 (numba has no `strict`)
        count = 0
        for entry in range(rows[page, 1] - rows[page, 0]):
            distances[entry] = squared_distance(queries[query], points[page, entry])
            entries[count] = entry
            count += distances[entry] <= best.limits[query] and not (len(excluded) and excluded[rows[page, 0] + entry])
        offer(best, query, distances, entries, count, rows[page, 0])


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
