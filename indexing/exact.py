"""The VA+-file's exact search: bound each point's distance by its cell, and refine those that could win."""

import numpy as np

from .arrays import Bytes, Floats, Ints, kernel, leaf
from .best import EMPTY, pack, unpack
from .decoding import PAGE_ROOM, copy_page, decode, fill_centroid
from .directory import Directory, parent
from .lanes import LANES, larger, load, spread, store
from .layout import Layout
from .member import Member
from .multi_index import Found, MultiIndex
from .refinement import true_distances
from .turned import in_frame

_BOUNDS_AT_ONCE = 1 << 24
# The outermost cells are open-ended. This is beyond any value, even times the smallest gain.
_FAR = 1e30
# Room for rounding in the rotation, as a share of the lengths involved, for each root of a dimension.
_SLACK = 1e-4


def exact_search(index: MultiIndex, queries: Floats, k: int) -> Found:
    """Return the true k nearest. Each query reads every page of codes, and few of the full vectors."""
    va, edges = index.va, _cell_edges(index.va.directory)
    keys, pages = np.full((len(queries), k), EMPTY), np.full(len(queries), va.page_count)
    step = max(1, _BOUNDS_AT_ONCE // len(index))
    for first in range(0, len(queries), step):
        batch = queries[first : first + step]
        for query, own in enumerate(_bounds(va, edges, batch), first):
            best, refined = _refine_in_order(index, queries[query : query + 1], own, k)
            keys[query, : len(best)] = best
            pages[query] += refined
    distances, rows = unpack(keys)
    return Found(rows, distances, rows, pages)


def _bounds(va: Member, edges: tuple[Floats, Floats], queries: Floats) -> Floats:
    """Return a lower bound on each query's squared distance from each point."""
    bounds, directory = np.empty((len(queries), va.page_bounds[-1]), np.float32), va.directory
    first_pages = directory.page_starts[directory.region_starts]
    for file, layout, start in zip(va.files, va.layouts, va.placements, strict=True):
        file.read(np.arange(len(file)))
        for frame in range(*first_pages.searchsorted([start.page, start.page + len(file)])):
            turned = in_frame(directory, frame, queries)
            _lower_bounds(file.pages, layout, directory, start.page, frame, *edges, turned, bounds)
    return bounds


def _refine_in_order(index: MultiIndex, query: Floats, bounds: Floats, k: int) -> tuple[Ints, int]:
    """Take the lowest bounds in growing rounds, until the next exceeds the k-th true distance."""
    waiting, best, size, pages = np.arange(len(bounds)), np.empty(0, np.int64), 2 * k, set[int]()
    while len(waiting):
        order = np.argpartition(bounds[waiting], min(size, len(waiting) - 1))
        rows, waiting = index.va.rows(len(index) + waiting[order[:size]]), waiting[order[size:]]
        pages.update(index.vectors.pages_of(rows).tolist())
        best = np.sort(np.concatenate([best, pack(true_distances(index.vectors, query, rows[None])[0], rows)]))[:k]
        waiting, size = waiting[bounds[waiting] <= unpack(best)[0][-1]], 2 * size
    return best, len(pages)


def _cell_edges(directory: Directory) -> tuple[Floats, Floats]:
    """Return tables shaped like the levels, holding each level's lower and upper edge."""
    middles = (directory.levels[:-1] + directory.levels[1:]) / 2
    lower, upper = np.pad(middles, (1, 0)), np.pad(middles, (0, 1))
    lower[directory.level_starts[:-1]], upper[directory.level_starts[1:] - 1] = -_FAR, _FAR
    return lower, upper


@kernel
def _lower_bounds(
    pages: Bytes,
    layout: Layout,
    directory: Directory,
    first_page: int,
    frame: int,
    lower: Floats,
    upper: Floats,
    queries: Floats,
    bounds: Floats,
) -> None:
    """Fill in the bounds for the points of one frame, which `queries` are in."""
    dimensions, page, regions = queries.shape[1], np.zeros(PAGE_ROOM, np.uint8), directory.region_starts[frame:]
    lows, highs = np.empty((dimensions, LANES), np.float32), np.empty((dimensions, LANES), np.float32)
    centroid, squares = np.empty(dimensions, np.float32), np.empty(LANES, np.float32)
    slack, lengths = _SLACK * np.sqrt(dimensions), [np.sqrt((query * query).sum()) for query in queries]
    for number in range(directory.page_starts[regions[0]], directory.page_starts[regions[1]]):
        copy_page(pages, number - first_page, page)
        start = directory.point_starts[directory.cell_starts[number]]
        for cell in range(directory.cell_starts[number], directory.cell_starts[number + 1]):
            fill_centroid(directory, parent(directory.page_starts, number), cell, centroid)
            stop = directory.point_starts[cell + 1]
            for first in range(directory.point_starts[cell], stop, LANES):
                decode(page, layout, directory, frame, lower, first - start, lows)
                decode(page, layout, directory, frame, upper, first - start, highs)
                for query in range(len(queries)):
                    _squares_outside(queries[query], centroid, lows, highs, squares)
                    for lane in range(min(LANES, stop - first)):
                        least = (1 - slack) * np.sqrt(squares[lane]) - slack * lengths[query]
                        bounds[query, first + lane] = max(least, 0) ** 2


@leaf
def _squares_outside(query: Floats, centroid: Floats, lows: Floats, highs: Floats, squares: Floats) -> None:
    """Fill in the squared distances from a query to LANES boxes round a centroid."""
    sums = zero = spread(np.float32(0))
    for dimension in range(len(query)):
        value = spread(query[dimension] - centroid[dimension])
        gap = larger(larger(load(lows, LANES * dimension) - value, value - load(highs, LANES * dimension)), zero)
        sums = sums + gap * gap
    store(squares, 0, sums)
