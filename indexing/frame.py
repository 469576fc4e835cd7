"""Cut a block of vectors into pages and cells, and code it with a quantiser of its own."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .arrays import Bytes, Floats, Ints, as_floats, kernel, offsets
from .directory import Directory, page_fields, to_bytes
from .kd_split import split_evenly
from .kmeans import means_by_label
from .layout import GAINS, quantise_gains
from .products import UNIT, as_rows
from .quantiser import Quantiser, klt, level_offsets
from .regions import Block

REGION_PAGES = 128
_FEWEST_CELL_POINTS, _AT_ONCE = 12, 2048
_CENTRE_SAMPLE, _KLT_SAMPLE, _LLOYD_SAMPLE = 1024, 32768, 8192


class Partition(Protocol):
    """What makes one member differ from another: how it divides space."""

    def assign(self, points: Floats) -> Ints:
        """Return each point's region."""

    def split(self, points: Floats, parts: int, capacity: int) -> list[Ints]:
        """Return the rows of at most `parts` compact groups, each of at most `capacity`."""


@dataclass(frozen=True)
class Arrangement:
    """A block's points in the order of their pages, with the starts that a Directory has."""

    order: Ints
    page_starts: Ints
    cell_starts: Ints
    point_starts: Ints


def arrange(block: Block, partition: Partition, capacity: int, cells_per_page: int) -> Arrangement:
    cells: list[Ints] = []
    pages_in_region, cells_in_page = [], []
    for start, stop in pairwise(block.starts):
        points = as_floats(block.vectors[start:stop])
        # Clustering time grows with the square of a region's pages, so a crowded one is cut first.
        pieces = max(1, (stop - start) // (2 * REGION_PAGES * capacity))
        for region in split_evenly(points, pieces):
            pages = partition.split(points[region], -(-len(region) // capacity), capacity)
            pages_in_region.append(len(pages))
            for page in (region[rows] for rows in pages):
                parts = max(1, min(cells_per_page, len(page) // _FEWEST_CELL_POINTS))
                found = partition.split(points[page], parts, 2 * len(page) // parts)
                cells += [start + page[rows] for rows in found]
                cells_in_page.append(len(found))
    sizes = pages_in_region, cells_in_page, [len(cell) for cell in cells]
    return Arrangement(np.concatenate(cells), *(offsets(np.array(size)) for size in sizes))


def encode_frame(points: NDArray[Any], arranged: Arrangement, code_bytes: int) -> tuple[Directory, Bytes, Bytes]:
    """Return the directory, gains and codes of points that are in page order. Only a few are in float32 at a time."""
    sizes, region_cells = np.diff(arranged.point_starts), arranged.cell_starts[arranged.page_starts]
    centre = points[:: len(points) // _CENTRE_SAMPLE + 1].mean(axis=0, dtype=np.float64).astype(np.float32)
    cell_of = np.repeat(np.arange(len(sizes)), sizes)

    def centred(rows: slice) -> Floats:
        values = as_floats(points[rows])
        values -= centre
        return values

    centroids, gaps = np.empty((len(sizes), len(centre)), np.float32), np.empty(len(points), np.float32)
    for first, stop in pairwise(region_cells):
        own = centred(rows := slice(*arranged.point_starts[[first, stop]]))
        centroids[first:stop] = means_by_label(own, cell_of[rows] - first, stop - first)
        gaps[rows] = _squared_gaps(own, centroids, cell_of[rows])
    step = -(-len(points) // _KLT_SAMPLE)
    sample = (slice(start, start + step * _AT_ONCE, step) for start in range(0, len(points), step * _AT_ONCE))
    axes = as_rows(UNIT * klt(centred(run) - centroids[cell_of[run]] for run in sample).T, np.int16)
    rotation = axes[:, : len(axes)].T * np.float32(1 / UNIT)

    page_sizes = np.diff(arranged.point_starts[arranged.cell_starts])[:, None]
    page_means = np.add.reduceat(centroids * sizes[:, None], arranged.cell_starts[:-1]) / page_sizes
    page_means = page_means.astype(np.float32)
    middles = _means(page_means, arranged.page_starts)
    origins = middles @ rotation
    cell_origins = np.repeat(origins, np.diff(region_cells), axis=0)
    cell_codes, scales = to_bytes((turned := centroids @ rotation) - cell_origins)
    rounded = cell_origins + scales[:, None] * cell_codes

    squared_lengths = gaps + np.square(rounded - turned).sum(axis=1)[cell_of]
    gains = quantise_gains(squared_lengths)

    def residuals(rows: slice, axes: int) -> Floats:
        """Return these points' residuals along the first few axes, each divided by its gain."""
        values: Floats = centred(rows) @ rotation[:, :axes]
        values -= rounded[cell_of[rows], :axes]
        return np.divide(values, GAINS[gains[rows], None], out=values)

    quantiser = Quantiser.fit(residuals(slice(None, None, -(-len(points) // _LLOYD_SAMPLE)), len(centre)), code_bytes)
    runs = (slice(start, start + _AT_ONCE) for start in range(0, len(points), _AT_ONCE))
    codes = np.concatenate([quantiser.encode(residuals(run, quantiser.axes_used), code_bytes) for run in runs])
    directory = Directory(
        frame_centres=centre[None],
        frame_axes=axes[None],
        frame_bits=quantiser.bits[None],
        frame_places=quantiser.first_bits[None],
        frame_errors=quantiser.errors[None],
        levels=quantiser.levels,
        level_starts=level_offsets(quantiser.bits),
        region_starts=np.array([0, len(middles)]),
        region_centres=middles + centre,
        region_origins=origins,
        page_starts=arranged.page_starts,
        **page_fields(page_means - np.repeat(middles, np.diff(arranged.page_starts), axis=0)),
        cell_starts=arranged.cell_starts,
        cell_codes=cell_codes,
        cell_scales=scales,
        cell_spreads=_means(squared_lengths[:, None], arranged.point_starts)[:, 0],
        point_starts=arranged.point_starts,
    )
    return directory, gains, codes


@kernel
def _squared_gaps(points: Floats, centroids: Floats, cell_of: Ints) -> Floats:
    squares = np.zeros(len(points), np.float32)
    for point, cell in enumerate(cell_of):
        total = np.float32(0)
        for dimension in range(points.shape[1]):
            total += (points[point, dimension] - centroids[cell, dimension]) ** 2
        squares[point] = total
    return squares


def _means(values: Floats, starts: Ints) -> Floats:
    return means_by_label(values, np.repeat(np.arange(len(starts) - 1), np.diff(starts)), len(starts) - 1)
