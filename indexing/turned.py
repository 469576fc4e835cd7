"""Turn a batch of queries into the frames of the pages that they look at."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .arrays import Floats, Ints, kernel
from .directory import Directory, parent
from .products import UNIT, products_with


@dataclass
class Turned:
    """Queries for one member. Each is turned into a frame once, together with the others that need it then."""

    directory: Directory
    queries: Floats
    #: Shape (queries, frames): the row of `coordinates` that has the query in that frame, or -1.
    rows: Ints
    coordinates: Floats

    @classmethod
    def of(cls, directory: Directory, queries: Floats) -> Self:
        rows = np.full((len(queries), len(directory.frame_centres)), -1)
        return cls(directory, np.ascontiguousarray(queries), rows, np.empty((0, queries.shape[1]), np.float32))

    def only(self, chosen: Ints) -> Self:
        return replace(self, queries=self.queries[chosen], rows=self.rows[chosen])

    def towards(self, pages: Ints) -> None:
        """Turn each query into the frames of its row of `pages`, where -1 is no page."""
        self.coordinates = _turn(self.directory, self.queries, pages, self.rows, self.coordinates)


def in_frame(directory: Directory, frame: int, vectors: Floats) -> Floats:
    coordinates, centre = np.empty(vectors.shape, np.float32), directory.frame_centres[frame]
    products_with(directory.frame_axes[frame], centre, vectors, np.arange(len(vectors)), coordinates)
    return coordinates * np.float32(1 / UNIT)


@kernel
def _turn(directory: Directory, queries: Floats, pages: Ints, rows: Ints, known: Floats) -> Floats:
    askers, counts = np.empty((rows.shape[1], len(queries)), np.int64), np.zeros(rows.shape[1], np.int64)
    filled = count = len(known)
    for query in range(len(queries)):
        for page in pages[query]:
            frame = parent(directory.region_starts, parent(directory.page_starts, page))
            if page >= 0 and rows[query, frame] < 0:
                rows[query, frame], askers[frame, counts[frame]] = 0, query
                counts[frame] += 1
                count += 1
    if count == filled:
        return known
    coordinates = np.empty((count, queries.shape[1]), np.float32)
    for row in range(filled):
        for axis in range(queries.shape[1]):
            coordinates[row, axis] = known[row, axis]
    for frame in range(len(counts)):
        own = askers[frame, : counts[frame]]
        products_with(directory.frame_axes[frame], directory.frame_centres[frame], queries, own, coordinates[filled:])
        for query in own:
            for axis in range(queries.shape[1]):
                coordinates[filled, axis] *= np.float32(1 / UNIT)
            rows[query, frame] = filled
            filled += 1
    return coordinates
