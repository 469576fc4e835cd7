"""Rank a member's pages by how rich in a query's k nearest each is expected to be.

The squared distance from a query to a point of a cell has a known mean: the squared distance to the
centroid plus the cell's spread. It is taken to vary as a logistic about that mean. That gives the
radius which should hold k points, and the share of each page's points that should lie within it: the
page's yield. A share, not a count, so that a page of a few new pictures is not passed over for being small.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Floats, Ints, kernel, leaf
from .best import EMPTY, Best, Keys, key_of, offer, position_of, select_smallest, unpack, within
from .directory import Directory, distances_to_cells, fill_offset, parent
from .lanes import aligned_zeros, prefetch_run
from .products import UNIT, as_rows, products_with
from .turned import Turned

# A funnel: the nearest regions, then their nearest pages, and only then those pages' cells.
_FEWEST_REGIONS, _PAGES_SEEN_PER_WANTED = 16, 12
_SHORTLIST_PER_WANTED, _SHORTLIST_EXTRA = 1.1, 16
_PAGES_AHEAD = 3
# The logistic's scale, as a share of sqrt(spread x squared distance).
_WIDTH, _MOST_NARROWING = 0.1, 4.0
_CELLS_AROUND = 8


class Ranking(NamedTuple):
    #: Shape (queries, count): each query's best pages, best first, and their yields. Gaps are -1 and 0.
    pages: Ints
    yields: Floats
    #: By query: how far it lies outside the cells, as a squared distance in units of a near cell's spread.
    away: Floats


@leaf
def farthest_within(dimensions: int) -> float:
    """Return the `Ranking.away` past which a query is remote from any vectors.

    A cell's own points are about one spread away, and in few dimensions that varies more.
    """
    return 2.5 + 8 / dimensions


class PageRanker:
    def __init__(self, directory: Directory) -> None:
        self.directory = directory
        self._middle = np.median(directory.region_centres, axis=0)
        offsets = directory.region_centres - self._middle
        self._squares = np.einsum("rd,rd->r", offsets, offsets)
        self._scales = np.maximum(np.sqrt(self._squares) / UNIT, np.float32(1e-30))
        self._regions = as_rows(offsets / self._scales[:, None], np.int16)

    def __call__(self, turned: Turned, k: int, count: int, fewest_seen: int = 0) -> Ranking:
        """Return each query's best `count` pages, out of the nearest regions, which hold `fewest_seen` or more."""
        directory, queries = self.directory, turned.queries
        count = min(count, len(directory.page_scales))
        keys, away = np.full((len(queries), count), EMPTY), np.zeros(len(queries))
        if count:
            turned.towards(shortlists := self._shortlists(queries, count, fewest_seen))
            # A radius that takes in much of the index would leave the nearest pages tied.
            k = min(k, int(directory.point_starts[-1]) // 8 + 1)
            _rank(directory, turned.rows, turned.coordinates, shortlists, k, keys, away)
        costs, numbers = unpack(np.sort(keys))
        return Ranking(numbers, 1 / costs, away)

    def _shortlists(self, queries: Floats, wanted: int, fewest_seen: int = 0) -> Ints:
        """Return, for each query, the nearest pages of its nearest regions. They rise, after any gaps of -1."""
        products = np.empty((len(queries), len(self._regions)), np.float32)
        products_with(self._regions, self._middle, queries, np.arange(len(queries)), products)
        regions = np.argsort(self._squares - 2 * self._scales * products)
        listed = min(int(_SHORTLIST_PER_WANTED * wanted + _SHORTLIST_EXTRA), len(self.directory.page_scales))
        seen = max(_PAGES_SEEN_PER_WANTED * wanted, fewest_seen)
        _offer_pages(self.directory, queries, regions, seen, best := Best.empty(len(queries), listed))
        return np.sort(best.nearest(listed))


@kernel
def _offer_pages(directory: Directory, queries: Floats, regions: Ints, seen: int, best: Best) -> None:
    """Offer each query the pages of its first few `regions`. Queries that share a region are multiplied together."""
    page_starts = directory.page_starts
    askers, counts = np.empty((regions.shape[1], len(queries)), np.int64), np.zeros(regions.shape[1], np.int64)
    for query in range(len(queries)):
        pages = 0
        for visit, region in enumerate(regions[query]):
            if visit >= _FEWEST_REGIONS and pages >= seen:
                break
            pages += page_starts[region + 1] - page_starts[region]
            askers[region, counts[region]] = query
            counts[region] += 1
    for region in range(len(counts)):
        first, stop, own = page_starts[region], page_starts[region + 1], askers[region, : counts[region]]
        if len(own):
            products, entries = np.empty((len(own), stop - first), np.float32), np.empty(stop - first, np.int64)
            scales, squares = directory.page_scales[first:stop], directory.page_squares[first:stop]
            centre = directory.region_centres[region]
            to_centre = products_with(directory.page_codes[first:stop], centre, queries, own, products)
            for index, query in enumerate(own):
                distances = products[index]
                for page in range(len(distances)):
                    distance = to_centre[index] + squares[page] - np.float32(2) * scales[page] * distances[page]
                    distances[page] = max(distance, np.float32(0))
                count = within(distances, len(distances), best.limits[query], entries)
                offer(best, query, distances, entries, count, first)


@kernel
def _rank(
    directory: Directory, rows: Ints, coordinates: Floats, shortlists: Ints, k: int, ranked: Keys, away: Floats
) -> None:
    cell_starts, dimensions = directory.cell_starts, coordinates.shape[1]
    offset, keys = aligned_zeros(dimensions, np.float32), np.empty(shortlists.shape[1], np.int64)
    for query, shortlist in enumerate(shortlists):
        pages, cells = shortlist[parent(shortlist, -1) + (shortlist[0] < 0) :], 0
        for page in pages:
            cells += cell_starts[page + 1] - cell_starts[page]
        means, spreads, sizes = np.empty(cells, np.float32), np.empty(cells, np.float32), np.empty(cells, np.float32)
        _measure_cells(directory, rows[query], coordinates, pages, offset, means, spreads, sizes)

        away[query] = _spreads_away(means, spreads)
        is_far = away[query] > farthest_within(dimensions)
        # Most of a far query's offset lies in directions in which the points hardly vary.
        width = _WIDTH / min(away[query], _MOST_NARROWING) if is_far else _WIDTH
        yields, at = _yields(means, spreads, sizes, k, width), 0
        for entry, page in enumerate(pages):
            total, size = np.float32(1e-30), np.float32(0)
            for _ in range(cell_starts[page], cell_starts[page + 1]):
                total += yields[np.uint64(at)]
                size += sizes[np.uint64(at)]
                at += 1
            keys[entry] = key_of(size / total, page)
        select_smallest(keys[: len(pages)], ranked.shape[1])
        for entry in range(ranked.shape[1]):
            ranked[query, entry] = keys[entry]


@leaf
def _measure_cells(
    directory: Directory,
    rows: Ints,
    coordinates: Floats,
    pages: Ints,
    offset: Floats,
    distances: Floats,
    spreads: Floats,
    sizes: Floats,
) -> None:
    """Fill in, for the cells of one query's `pages`, the squared distance to the centroid, the spread and the size."""
    cell_starts, point_starts, at, region = directory.cell_starts, directory.point_starts, 0, 0
    for entry, page in enumerate(pages):
        ahead = pages[min(entry + _PAGES_AHEAD, len(pages) - 1)]
        first, stop = cell_starts[ahead], cell_starts[ahead + 1]
        prefetch_run(directory.cell_codes, first * len(offset), stop * len(offset))
        prefetch_run(directory.cell_scales, first, stop)
        prefetch_run(directory.cell_spreads, first, stop)
        prefetch_run(point_starts, first, stop + 1)

        if not entry or not directory.page_starts[region] <= page < directory.page_starts[region + 1]:
            region = parent(directory.page_starts, page)
            frame = parent(directory.region_starts, region)
            fill_offset(coordinates[rows[frame]], directory.region_origins[region], offset)
        first, stop = cell_starts[page], cell_starts[page + 1]
        distances_to_cells(offset, directory.cell_codes, directory.cell_scales, first, stop, distances[at:])
        for cell in range(np.uint64(first), np.uint64(stop)):
            spreads[np.uint64(at)] = directory.cell_spreads[cell]
            sizes[np.uint64(at)] = np.int32(point_starts[cell + np.uint64(1)] - point_starts[cell])
            at += 1


@kernel
def _spreads_away(distances: Floats, spreads: Floats) -> float:
    """Return the least squared distance to a centroid, in units of its cell's spread, among the nearest few cells."""
    keys, around, least = np.empty(len(distances), np.int64), min(_CELLS_AROUND, len(distances)), np.inf
    for cell in range(len(keys)):
        keys[cell] = key_of(distances[cell] + spreads[cell], cell)
    select_smallest(keys, around)
    for key in keys[:around]:
        least = min(least, distances[position_of(key)] / (spreads[position_of(key)] + 1e-30))
    return least


@kernel
def _yields(distances: Floats, spreads: Floats, sizes: Floats, k: int, width: float) -> Floats:
    """Return each cell's expected points within the radius at which these add up to about k."""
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
