"""Measure queries against the points of their pages.

For a point x = c + r, a centroid plus a residual, the expected squared distance from q is
|q - c|² - 2 q·r + (2 c·r + |r|² + the code's expected error). The first term is shared by a cell.
The second is one table look-up for each field of the code. The third does not depend on the query, so
it is worked out once, when a page is first read: the point's bias.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Bytes, Flags, Floats, Ints, kernel, leaf
from .best import Best, offer, within
from .decoding import PAGE_ROOM, copy_page, gains_of, look_up
from .directory import Directory, distances_to_cells, fill_offset, parent
from .lanes import (
    CACHE_LINE,
    LANES,
    aligned_zeros,
    larger,
    load,
    pick,
    prefetch,
    prefetch_run,
    spread,
    store,
    where_equal,
)
from .layout import Layout, stored_row
from .pages import PAGE_BYTES
from .tables import Fields, fill_tables
from .vector_pages import squared_distance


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


class _Scratch(NamedTuple):
    page: Bytes
    tables: Floats
    offset: Floats
    to_cells: Floats
    products: Floats
    distances: Floats
    entries: Ints


@kernel
def scan_codes(
    pages: Bytes,
    layout: Layout,
    directory: Directory,
    fields: Fields,
    start: Placement,
    biases: Floats,
    numbers: Ints,
    turned: tuple[Ints, Floats],
    skip: Filter,
    best: Best,
) -> None:
    """Offer each query the points of those of its `numbers`, best first, that lie in this segment."""
    (rows, coordinates), room = turned, layout.capacity + 4 * LANES
    scratch = _Scratch(
        page=aligned_zeros(PAGE_ROOM, np.uint8),
        tables=aligned_zeros(fields.room, np.float32),
        offset=aligned_zeros(coordinates.shape[1], np.float32),
        to_cells=aligned_zeros(room, np.float32),
        products=aligned_zeros(room, np.float32),
        distances=aligned_zeros(room, np.float32),
        entries=np.empty(room, np.int64),
    )
    for query in range(len(numbers)):
        visits = _visits(directory, numbers[query], start.page, len(pages))
        _scan(pages, layout, directory, fields, start, biases, visits, rows, coordinates, query, skip, best, scratch)


@leaf
def _scan(
    pages: Bytes,
    layout: Layout,
    directory: Directory,
    fields: Fields,
    start: Placement,
    biases: Floats,
    visits: Ints,
    rows: Ints,
    coordinates: Floats,
    query: int,
    skip: Filter,
    best: Best,
    scratch: _Scratch,
) -> None:
    page, tables, offset, to_cells, products, distances, entries = scratch
    cell_starts, point_starts = directory.cell_starts, directory.point_starts
    for visit in range(len(visits)):
        number, region, frame = visits[visit, 0], visits[visit, 1], visits[visit, 2]
        if not visit or frame != visits[visit - 1, 2]:
            fill_tables(directory, fields, frame, coordinates[rows[query, frame]], tables)
        first_cell, stop_cell = cell_starts[number], cell_starts[number + 1]
        first, count = point_starts[first_cell], point_starts[stop_cell] - point_starts[first_cell]
        prefetch_run(biases, first, first + count)
        prefetch_run(directory.cell_codes, first_cell * len(offset), stop_cell * len(offset))
        prefetch_run(directory.cell_scales, first_cell, stop_cell)
        upcoming = visits[min(visit + 1, len(visits) - 1), 0]
        prefetch_run(point_starts, cell_starts[upcoming], cell_starts[upcoming + 1] + 1)
        copy_page(pages, number - start.page, page)
        _sum_tables(page, layout.capacity, count, fields, frame, tables, products, pages[upcoming - start.page])

        fill_offset(coordinates[rows[query, frame]], directory.region_origins[region], offset)
        distances_to_cells(offset, directory.cell_codes, directory.cell_scales, first_cell, stop_cell, to_cells)
        for cell in range(first_cell, stop_cell):  # What spills past a cell is overwritten by the next.
            entry = point_starts[cell] - first
            while entry < point_starts[cell + 1] - first:
                store(distances, entry, spread(to_cells[cell - first_cell]))
                store(distances, entry + LANES, spread(to_cells[cell - first_cell]))
                entry += 2 * LANES
        for entry in range(0, count, LANES):
            estimates = load(distances, entry) + load(products, entry) + load(biases, first + entry)
            store(distances, entry, larger(estimates, spread(np.float32(0))))

        count = within(distances, count, best.limits[query], entries)
        if layout.row_bytes or len(skip.excluded):
            near, count = count, 0
            for entry in entries[:near]:
                row = start.row + stored_row(page, layout, entry) if layout.row_bytes else first + entry
                entries[count] = entry
                count += not _passed_over(skip, query, row)
        offer(best, query, distances, entries, count, start.position + first)


@kernel
def _visits(directory: Directory, numbers: Ints, first_page: int, page_count: int) -> Ints:
    """Return (page, region, frame) for those of `numbers` that lie in a segment.

    They come a frame at a time, for its tables; and otherwise best first, so that the limit soon tightens.
    """
    regions, frames = np.empty(len(numbers), np.int64), np.empty(len(numbers), np.int64)
    visits, count = np.empty((len(numbers), 3), np.int64), 0
    for index, number in enumerate(numbers):
        frames[index] = -1
        if 0 <= number - first_page < page_count:
            regions[index] = parent(directory.page_starts, number)
            frames[index] = parent(directory.region_starts, regions[index])
    for leader in range(len(numbers)):
        frame = frames[leader]
        for index in range(leader, len(numbers) if frame >= 0 else 0):
            if frames[index] == frame:
                visits[count, 0], visits[count, 1], visits[count, 2] = numbers[index], regions[index], frame
                frames[index], count = -1, count + 1
    return visits[:count]


@leaf
def _sum_tables(
    page: Bytes, capacity: int, count: int, fields: Fields, frame: int, tables: Floats, products: Floats, ahead: Bytes
) -> None:
    """Fill in -2 q·r for the first `count` points of a page. Meanwhile, bring the page `ahead` into the cache."""
    fetched = entry = 0
    while entry < count:
        first = second = third = fourth = fifth = spread(np.float32(0))
        table, has_fifth = 0, 4 * LANES < count - entry <= 5 * LANES  # A last few points are not worth a pass.
        for field in range(np.uint64(fields.starts[frame]), np.uint64(fields.starts[frame + 1])):
            prefetch(ahead, min(fetched, PAGE_BYTES - 1))
            fetched += CACHE_LINE
            at, shift = (1 + (fields.first_bits[field] >> 3)) * capacity + entry, spread(fields.first_bits[field] & 7)
            a, b = load(page, at) >> shift, load(page, at + LANES) >> shift
            c, d = load(page, at + 2 * LANES) >> shift, load(page, at + 3 * LANES) >> shift
            if has_fifth:
                fifth = fifth + look_up(
                    tables, np.int64(table), load(page, at + 4 * LANES) >> shift, fields.bits[field]
                )
            values, table = load(tables, table), table + LANES
            found = pick(values, a), pick(values, b), pick(values, c), pick(values, d)
            if fields.bits[field] > 4:  # As in `look_up`, but for four at once.
                mask, block = (1 << fields.bits[field]) - LANES, LANES
                while block <= mask:
                    values, table = load(tables, table), table + LANES
                    found = (
                        where_equal(a & mask, block, pick(values, a), found[0]),
                        where_equal(b & mask, block, pick(values, b), found[1]),
                        where_equal(c & mask, block, pick(values, c), found[2]),
                        where_equal(d & mask, block, pick(values, d), found[3]),
                    )
                    block += LANES
            first, second, third, fourth = first + found[0], second + found[1], third + found[2], fourth + found[3]
        for run, sums in enumerate((first, second, third, fourth, fifth)):
            if run < 4 + has_fifth:
                store(products, entry, sums * gains_of(page, entry))
                entry += LANES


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


@leaf
def _passed_over(skip: Filter, query: int, row: int) -> bool:
    if len(skip.excluded) and skip.excluded[row]:
        return True
    return in_runs(skip.seen[query], row)


@leaf
def in_runs(bounds: Ints, row: int) -> bool:
    """Return whether a row lies in one of the runs that have these sorted bounds."""
    return len(bounds) > 0 and bounds[0] <= row and not parent(bounds, row) % 2
