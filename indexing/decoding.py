"""Turn pages of codes back into points, a run of up to sixteen points of one cell at a time."""

import numpy as np

from .arrays import Bytes, Floats, Ints, kernel, leaf
from .directory import Directory, locate, parent
from .lanes import LANES, Lanes, aligned_zeros, load, pick, spread, store, where_equal
from .layout import GAINS, Layout
from .pages import PAGE_BYTES

#: Lanes are read past the end of a page, so they are read from a copy with this much room.
PAGE_ROOM = PAGE_BYTES + 4 * LANES
_FINE_GAINS, _COARSE_GAINS = GAINS[-LANES:].copy(), GAINS[LANES - 1 :: LANES].copy()


@leaf
def copy_page(pages: Bytes, number: int, page: Bytes) -> None:
    for byte in range(PAGE_BYTES):
        page[byte] = pages[number, byte]


@leaf
def gains_of(page: Bytes, entry: int) -> Lanes:
    """Return GAINS for the points from `entry` on. It is a geometric series, so two short tables make it."""
    codes = load(page, entry)
    return pick(load(_FINE_GAINS, 0), codes) * pick(load(_COARSE_GAINS, 0), codes >> 4)


@leaf
def look_up(table: Floats, first: np.int64, codes: Lanes, bits: np.int64) -> Lanes:
    """Return `table[first + code]` for the lowest `bits` of each code."""
    codes = codes & (1 << bits) - 1
    found = pick(load(table, first), codes)
    for block in range(1, 1 << bits >> 4):
        found = where_equal(codes >> 4, block, pick(load(table, first + LANES * block), codes), found)
    return found


@leaf
def decode(
    page: Bytes, layout: Layout, directory: Directory, frame: int, levels: Floats, entry: int, residuals: Floats
) -> None:
    """Fill `residuals` with LANES for each of as many dimensions as it has room for, for the points from `entry` on.

    `levels` is the directory's, or a table like it, with room for LANES more.
    """
    gains, dimensions = gains_of(page, entry), directory.frame_bits.shape[1]
    for dimension in range(residuals.size // LANES):
        first_bit, bits = np.int64(directory.frame_places[frame, dimension]), directory.frame_bits[frame, dimension]
        codes = load(page, (1 + (first_bit >> 3)) * layout.capacity + entry) >> (first_bit & 7)
        found = look_up(levels, np.int64(directory.level_starts[frame * dimensions + dimension]), codes, np.int64(bits))
        store(residuals, LANES * dimension, gains * found)


@leaf
def fill_centroid(directory: Directory, region: int, cell: int, centroid: Floats) -> None:
    for dimension in range(len(centroid)):
        offset = directory.cell_scales[cell] * np.float32(directory.cell_codes[cell, dimension])
        centroid[dimension] = directory.region_origins[region, dimension] + offset


@kernel
def compute_biases(
    pages: Bytes, layout: Layout, directory: Directory, first_page: int, numbers: Ints, biases: Floats
) -> None:
    """Work out, for each point c + r of these pages, 2 c·r + |r|² + its code's expected squared error."""
    dimensions, page, sums = directory.frame_bits.shape[1], np.zeros(PAGE_ROOM, np.uint8), np.empty(LANES, np.float32)
    residuals, centroid = aligned_zeros(dimensions * LANES, np.float32), np.empty(dimensions, np.float32)
    for number in numbers:
        copy_page(pages, number - first_page, page)
        region = parent(directory.page_starts, number)
        frame, start = parent(directory.region_starts, region), directory.point_starts[directory.cell_starts[number]]
        error, used = directory.frame_errors[frame].sum(), dimensions
        while used and not directory.frame_bits[frame, used - 1]:
            used -= 1
        for cell in range(directory.cell_starts[number], directory.cell_starts[number + 1]):
            fill_centroid(directory, region, cell, centroid[:used])
            stop = directory.point_starts[cell + 1]
            for first in range(directory.point_starts[cell], stop, LANES):
                decode(page, layout, directory, frame, directory.levels, first - start, residuals[: LANES * used])
                bias = gains_of(page, first - start) * gains_of(page, first - start) * error
                for dimension in range(used):
                    residual = load(residuals, LANES * dimension)
                    bias = bias + residual * (residual + spread(centroid[dimension]) * 2)
                store(sums, 0, bias)
                for lane in range(min(LANES, stop - first)):
                    biases[first + lane] = sums[lane]


@kernel
def decode_points(
    pages: Bytes, layout: Layout, directory: Directory, first_page: int, positions: Ints, points: Floats, frames: Ints
) -> None:
    """Fill in the points at these rising positions, each in its frame, and which frame that is."""
    dimensions, page = points.shape[1], np.zeros(PAGE_ROOM, np.uint8)
    residuals, centroid = aligned_zeros(dimensions * LANES, np.float32), np.empty(dimensions, np.float32)
    first = stop = frame = 0
    for index, position in enumerate(positions):
        if position >= stop:
            frame, region, number, cell, entry = locate(directory, position)
            first, stop = position, min(position + LANES, directory.point_starts[cell + 1])
            copy_page(pages, number - first_page, page)
            decode(page, layout, directory, frame, directory.levels, entry, residuals)
            fill_centroid(directory, region, cell, centroid)
        frames[index] = frame
        for dimension in range(dimensions):
            points[index, dimension] = centroid[dimension] + residuals[np.uint64(LANES * dimension + position - first)]
