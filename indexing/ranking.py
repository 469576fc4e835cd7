"""Rank a member's pages by how many of a query's k nearest each is expected to hold.

The squared distance from a query to a point of a cell has a known mean: the squared distance to the
centroid plus the cell's spread. It is taken to vary as a logistic about that mean. That gives the
radius which should hold k points, and each page's expected share of them: its yield.
"""

import numpy as np

from indexing.arrays import Floats, Ints, kernel, squared_distances
from indexing.best import EMPTY, Keys, key_of, select_smallest, unpack
from indexing.directory import Directory, parent, rotate

# Regions are visited nearest first, until they hold this many times the pages wanted.
_PAGES_LOOKED_AT, _FEWEST_REGIONS = 8, 24
_PARAMETERS = np.array([0.12, 0.25, 1.0], np.float32)


def rank_pages(directory: Directory, queries: Floats, k: int, count: int) -> tuple[Ints, Floats]:
    """The `count` best pages for each query, best first, and their yields. Gaps are -1 and 0."""
    regions, pages = len(directory.region_centres), int(directory.page_starts[-1])
    if not (count := min(count, pages)):
        return np.empty((len(queries), 0), np.int64), np.empty((len(queries), 0), np.float32)
    visits = min(regions, max(_FEWEST_REGIONS, -(-_PAGES_LOOKED_AT * count * regions // pages)))
    middle = directory.frame_centres[0]
    distances = squared_distances(queries - middle, directory.region_centres - middle)
    nearest = np.sort(np.argpartition(distances, visits - 1)[:, :visits])
    keys = np.full((len(queries), count), EMPTY)
    _rank(directory, queries, nearest, k, keys, _PARAMETERS)
    costs, numbers = unpack(np.sort(keys))
    return numbers, 1 / costs


@kernel
def _rank(directory: Directory, queries: Floats, regions: Ints, k: int, ranked: Keys, parameters: Floats) -> None:
    cell_starts, page_starts, point_starts = directory.cell_starts, directory.page_starts, directory.point_starts
    rotated, offset = np.empty(queries.shape[1], np.float32), np.empty(queries.shape[1], np.float32)
    for query in range(len(queries)):
        pages = cells = 0
        for region in regions[query]:
            pages += page_starts[region + 1] - page_starts[region]
            cells += cell_starts[page_starts[region + 1]] - cell_starts[page_starts[region]]
        means, sharpness, sizes = np.empty((3, cells), np.float32)
        at, frame = 0, -1
        for region in regions[query]:
            if frame < 0 or region >= directory.region_starts[frame + 1]:
                frame = parent(directory.region_starts, region)
                rotate(queries[query], directory.frame_centres[frame], directory.frame_axes[frame], rotated)
            for dimension in range(len(offset)):
                offset[dimension] = rotated[dimension] - directory.region_origins[region, dimension]
            first, stop = cell_starts[page_starts[region]], cell_starts[page_starts[region + 1]]
            _distances_to_cells(offset, directory.cell_codes[first:stop], directory.cell_scales[first:], means[at:])
            _describe(
                directory.cell_spreads[first:stop],
                point_starts[first:],
                means[at:],
                sharpness[at:],
                sizes[at:],
                parameters,
            )
            at += stop - first

        yields = _yields(means, sharpness, sizes, k)
        keys, at, listed = np.empty(pages, np.int64), 0, 0
        for region in regions[query]:
            for page in range(page_starts[region], page_starts[region + 1]):
                total = np.float32(1e-35)
                for _ in range(cell_starts[page], cell_starts[page + 1]):
                    total += yields[np.uint64(at)]
                    at += 1
                keys[listed] = key_of(1 / total, page)
                listed += 1
        wanted = min(pages, ranked.shape[1])
        select_smallest(keys, wanted)
        for place in range(wanted):
            ranked[query, place] = keys[place]


@kernel
def _distances_to_cells(offset: Floats, codes: np.ndarray, scales: Floats, distances: Floats) -> None:
    for cell in range(len(codes)):
        total, scale = np.float32(0), scales[cell]
        for dimension in range(len(offset)):
            gap = offset[dimension] - scale * np.float32(codes[cell, dimension])
            total += gap * gap
        distances[cell] = total


@kernel
def _describe(
    spreads: Floats, starts: Ints, means: Floats, sharpness: Floats, sizes: Floats, parameters: Floats
) -> None:
    """Turn distances to centroids, given in `means`, into the logistics of their cells."""
    for cell in range(len(spreads)):
        distance, spread = means[cell], spreads[cell]
        means[cell] = distance + parameters[2] * spread
        # The last term keeps a cell of identical points from having no width.
        width = np.sqrt(spread) * np.sqrt(distance + parameters[1] * spread) + np.float32(0.01) * distance
        sharpness[cell] = np.float32(1) / (parameters[0] * width + np.float32(1e-30))
        sizes[cell] = np.int32(starts[cell + 1] - starts[cell])


@kernel
def _yields(means: Floats, sharpness: Floats, sizes: Floats, k: int) -> Floats:
    """Each cell's expected points within the radius at which these add up to about k."""
    yields, radius, step = np.empty_like(means), np.float32(np.inf), np.float32(2)
    for mean in means:
        radius = min(radius, mean)
    radius = max(radius, np.float32(1e-30))
    bracketed, was_short = False, False
    for attempt in range(200):
        total = np.float32(0)
        for cell in range(len(means)):
            # 1 / (1 + z/8)^8 stands in for exp(-z). It needs no library call, so the loop is SIMD,
            # and its longer tail keeps far pages in order.
            odds = np.float32(1) + np.float32(0.125) * (means[cell] - radius) * sharpness[cell]
            odds = min(max(odds, np.float32(0.1)), np.float32(1e4))
            odds *= odds
            odds *= odds
            yields[cell] = sizes[cell] / (np.float32(1) + odds * odds)
            total += yields[cell]
        short = bool(total < k)
        bracketed |= attempt > 0 and short != was_short
        step = np.sqrt(step) if bracketed else step
        if abs(total - k) < 0.1 * k or step < 1.002 or radius > 1e30:
            break
        radius, was_short = (radius * step if short else radius / step), short
    return yields
