"""Rank a member's pages by how rich in a query's k nearest each is expected to be.

The squared distance from a query to a point of a cell has a known mean: the squared distance to the
centroid plus the cell's spread. It is taken to vary as a logistic about that mean. That gives the
radius which should hold k points, and the share of each page's points that should lie within it: the
page's yield. A share, not a count, so that a page of a few new pictures is not passed over for being small.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Flags, Floats, Ints, kernel
from .best import EMPTY, Keys, key_of, position_of, select_smallest, unpack
from .directory import Directory, distances_to_centroids, parent, rotate

# A funnel: the nearest regions, then their nearest pages, and only then those pages' cells.
_FEWEST_REGIONS, _PAGES_SEEN_PER_WANTED = 16, 12
_SHORTLIST_PER_WANTED, _SHORTLIST_EXTRA = 1.5, 32
# The logistic's scale, as a share of sqrt(spread x squared distance).
_WIDTH, _MOST_NARROWING = 0.1, 4.0
# A cell's own points are at a squared distance of about one spread from its centroid, and in few dimensions that
# varies more. A query is remote if it is this many spreads, plus this many over the dimensions, from each near cell.
_REMOTE_SPREADS, _REMOTE_MARGIN, _CELLS_AROUND = 2.5, 8, 8


class Ranking(NamedTuple):
    #: Shape (queries, count): each query's best pages, best first, and their yields. Gaps are -1 and 0.
    pages: Ints
    yields: Floats
    #: By query: whether it lies far outside all the cells.
    is_remote: Flags


def rank_pages(directory: Directory, queries: Floats, k: int, count: int) -> Ranking:
    count = min(count, len(directory.page_scales))
    keys, is_remote = np.full((len(queries), count), EMPTY), np.zeros(len(queries), bool)
    if count:
        middle = directory.frame_centres[0]
        centres = directory.region_centres - middle  # Too small a product to wake BLAS's threads for.
        regions = np.argsort(
            np.einsum("rd,rd->r", centres, centres) - 2 * np.einsum("qd,rd->qr", queries - middle, centres)
        )
        # A radius that takes in much of the index would leave the nearest pages tied.
        _rank(directory, queries, regions, min(k, int(directory.point_starts[-1]) // 8 + 1), keys, is_remote)
    costs, numbers = unpack(np.sort(keys))
    return Ranking(numbers, 1 / costs, is_remote)


@kernel
def _rank(directory: Directory, queries: Floats, regions: Ints, k: int, ranked: Keys, is_remote: Flags) -> None:
    cell_starts, wanted = directory.cell_starts, ranked.shape[1]
    for query in range(len(queries)):
        keys, offsets = _nearest_pages(directory, queries[query], regions[query], wanted)
        listed = min(len(keys), int(_SHORTLIST_PER_WANTED * wanted + _SHORTLIST_EXTRA))
        select_smallest(keys, listed)
        cells = 0
        for key in keys[:listed]:
            cells += cell_starts[position_of(key) + 1] - cell_starts[position_of(key)]
        means, spreads, sizes = np.empty((3, cells), np.float32)
        at = 0
        for key in keys[:listed]:
            first, stop = cell_starts[position_of(key)], cell_starts[position_of(key) + 1]
            offset = offsets[parent(directory.page_starts, position_of(key))]
            distances_to_centroids(offset, directory.cell_codes[first:stop], directory.cell_scales[first:], means[at:])
            for cell in range(first, stop):
                spreads[at] = directory.cell_spreads[cell]
                sizes[at] = directory.point_starts[cell + 1] - directory.point_starts[cell]
                at += 1

        away = _spreads_away(means, spreads)
        is_remote[query] = away > _REMOTE_SPREADS + _REMOTE_MARGIN / queries.shape[1]
        # Most of a remote query's offset lies in directions in which the points hardly vary.
        width = _WIDTH / min(away, _MOST_NARROWING) if is_remote[query] else _WIDTH
        yields, at = _yields(means, spreads, sizes, k, width), 0
        for entry in range(listed):
            page, total, size = position_of(keys[entry]), np.float32(1e-30), np.float32(0)
            for _ in range(cell_starts[page], cell_starts[page + 1]):
                total += yields[at]
                size += sizes[at]
                at += 1
            keys[entry] = key_of(size / total, page)
        select_smallest(keys[:listed], wanted)
        for entry in range(wanted):
            ranked[query, entry] = keys[entry]


@kernel
def _nearest_pages(directory: Directory, query: Floats, regions: Ints, wanted: int) -> tuple[Keys, Floats]:
    """A key for each page of the first few `regions`; and by region, the query's offset from its origin."""
    page_starts, visits, pages = directory.page_starts, 0, 0
    while visits < len(regions) and (visits < _FEWEST_REGIONS or pages < _PAGES_SEEN_PER_WANTED * wanted):
        pages += page_starts[regions[visits] + 1] - page_starts[regions[visits]]
        visits += 1
    offsets, rotated = (
        np.empty((len(regions), len(query)), np.float32),
        np.empty(directory.frame_centres.shape, np.float32),
    )
    is_rotated, distances = np.zeros(len(rotated), np.bool_), np.empty(pages, np.float32)
    keys, at = np.empty(pages, np.int64), 0
    for region in regions[:visits]:
        frame, first, stop = parent(directory.region_starts, region), page_starts[region], page_starts[region + 1]
        if not is_rotated[frame]:
            rotate(query, directory.frame_centres[frame], directory.frame_axes[frame], rotated[frame])
            is_rotated[frame] = True
        for dimension in range(len(query)):
            offsets[region, dimension] = rotated[frame, dimension] - directory.region_origins[region, dimension]
        distances_to_centroids(
            offsets[region], directory.page_codes[first:stop], directory.page_scales[first:], distances
        )
        for page in range(first, stop):
            keys[at] = key_of(distances[page - first], page)
            at += 1
    return keys, offsets


@kernel
def _spreads_away(distances: Floats, spreads: Floats) -> float:
    """The least squared distance to a centroid, in units of its cell's spread, among the nearest few cells."""
    keys, around, least = np.empty(len(distances), np.int64), min(_CELLS_AROUND, len(distances)), np.inf
    for cell in range(len(keys)):
        keys[cell] = key_of(distances[cell] + spreads[cell], cell)
    select_smallest(keys, around)
    for key in keys[:around]:
        least = min(least, distances[position_of(key)] / (spreads[position_of(key)] + 1e-30))
    return least


@kernel
def _yields(distances: Floats, spreads: Floats, sizes: Floats, k: int, width: float) -> Floats:
    """Each cell's expected points within the radius at which these add up to about k."""
    means, sharpness, yields = np.empty((3, len(sizes)), np.float32)
    for cell in range(len(sizes)):
        distance, spread = distances[cell], spreads[cell]
        means[cell] = distance + spread
        # The second term keeps a cell of identical points from having no width.
        scale = np.sqrt(spread) * np.sqrt(means[cell]) + np.float32(0.01) * distance
        sharpness[cell] = np.float32(1) / (np.float32(width) * scale + np.float32(1e-30))
    radius, step = np.float32(np.inf), np.float32(1.5)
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
