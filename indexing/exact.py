"""The VA+-file's exact search: bound each point's distance by its cell, and refine those that could win."""

import numpy as np

from .arrays import Bytes, Floats, Ints, kernel
from .best import EMPTY, pack, unpack
from .directory import Directory, rotate
from .layout import Layout, decode
from .multi_index import Found, MultiIndex
from .refinement import true_distances

_BOUNDS_AT_ONCE = 1 << 24
# The outermost cells are open-ended. This is beyond any value, even times the smallest gain.
_FAR = 1e30
# Room for rounding in the rotation, as a share of the lengths involved.
_SLACK = 1e-4


def exact_search(index: MultiIndex, queries: Floats, k: int) -> Found:
    """The true k nearest. Each query reads every page of codes, and few of the full vectors."""
    va, edges = index.va, _cell_edges(index.va.directory)
    keys, pages = np.full((len(queries), k), EMPTY), np.full(len(queries), va.page_count)
    step = max(1, _BOUNDS_AT_ONCE // len(index))
    for first in range(0, len(queries), step):
        batch = queries[first : first + step]
        bounds = np.empty((len(batch), len(index)), np.float32)
        for file, layout, start in zip(va.files, va.layouts, va.placements, strict=True):
            file.read(np.arange(len(file)))
            _lower_bounds(file.pages, layout, va.directory, start.page, *edges, batch, bounds)
        for query, own in enumerate(bounds, first):
            best, refined = _refine_in_order(index, queries[query : query + 1], own, k)
            keys[query, : len(best)] = best
            pages[query] += refined
    distances, rows = unpack(keys)
    return Found(rows, distances, rows, pages)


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
    """Tables shaped like the levels, holding each level's lower and upper edge."""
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
    lower: Floats,
    upper: Floats,
    queries: Floats,
    bounds: Floats,
) -> None:
    lows, highs = np.zeros((2, 2, layout.capacity, queries.shape[1]), np.float32)
    rotated, rotated_for = np.empty_like(queries), -1
    for number in range(first_page, first_page + len(pages)):
        first = directory.point_starts[directory.cell_starts[number]]
        entries = np.arange(directory.point_starts[directory.cell_starts[number + 1]] - first)
        decode(pages[number - first_page], layout, directory, number, lower, entries, lows)
        frame, _ = decode(pages[number - first_page], layout, directory, number, upper, entries, highs)
        for query in range(len(queries)):
            if frame != rotated_for:
                rotate(queries[query], directory.frame_centres[frame], directory.frame_axes[frame], rotated[query])
            slack = _SLACK * np.sqrt(np.sum(rotated[query] ** 2))
            for entry in range(len(entries)):
                total = np.float32(0)
                for dimension in range(queries.shape[1]):
                    value = rotated[query, dimension] - lows[0, entry, dimension]
                    gap = max(lows[1, entry, dimension] - value, value - highs[1, entry, dimension], np.float32(0))
                    total += gap * gap
                bounds[query, first + entry] = max((1 - _SLACK) * np.sqrt(total) - slack, 0) ** 2
        rotated_for = frame
