"""What a member keeps in memory: where its pages lie in space, and how to decode them."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Bytes, Floats, Ints, kernel, offsets


class Directory(NamedTuple):
    """Frames hold regions, regions hold pages, pages hold cells, and cells hold points.

    A frame is a run of regions with one rotation and one quantiser. A cell is a dozen or two points
    round a centroid, which both ranks its page and predicts its points: codes hold only the rest.
    Each `*_starts` array gives every parent's first child, and ends with the number of children.
    """

    frame_centres: Floats  # (frames, dimensions)
    frame_axes: Floats  # (frames, dimensions, dimensions): an axis of the KLT in each row
    frame_bits: Bytes  # (frames, dimensions)
    frame_places: NDArray[np.uint16]  # the same shape: each dimension's first bit in a code
    frame_distortions: Floats  # (frames,)
    levels: Floats
    level_starts: Ints  # by frame and dimension
    region_starts: Ints  # by frame
    region_centres: Floats  # (regions, dimensions)
    region_origins: Floats  # the same points, in their frames
    page_starts: Ints  # by region
    page_codes: NDArray[np.int8]  # (pages, dimensions): times the scale, its mean's offset from the origin
    page_scales: Floats
    cell_starts: Ints  # by page
    cell_codes: NDArray[np.int8]  # the same for cells
    cell_scales: Floats
    cell_spreads: Floats  # the mean squared distance of a cell's points from its centroid
    point_starts: Ints  # by cell

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    def save(self, path: Path) -> None:
        np.savez(path, **self._asdict())

    @classmethod
    def load(cls, file: Path | BinaryIO) -> "Directory":
        with np.load(file) as arrays:
            return cls(**arrays)

    @classmethod
    def join(cls, parts: Sequence["Directory"]) -> "Directory":
        """One directory that numbers everything in `parts` end to end."""
        joined: list[np.ndarray] = []
        for name, arrays in zip(cls._fields, zip(*parts, strict=True), strict=True):
            if name.endswith("_starts"):
                joined.append(offsets(np.concatenate([np.diff(array) for array in arrays])).astype(np.int32))
            else:
                joined.append(np.concatenate(arrays))
        return cls(*joined)


@kernel
def parent(starts: Ints, child: int) -> int:
    """The last position in `starts` that is at most `child`, or 0. The halving has no branch to mispredict."""
    low, size = 0, len(starts)
    while size > 1:
        half = size >> 1
        low, size = low + half * (starts[np.uint64(low + half)] <= child), size - half
    return low


@kernel
def rotate(point: Floats, centre: Floats, axes: Floats, rotated: Floats) -> None:
    """Express a point in a frame."""
    offset = np.empty(len(point), np.float32)
    for dimension in range(len(point)):
        offset[dimension] = point[dimension] - centre[dimension]
    for axis in range(len(point)):
        total = np.float32(0)
        for dimension in range(len(point)):
            total += offset[dimension] * axes[axis, dimension]
        rotated[axis] = total


@kernel
def distances_to_centroids(offset: Floats, codes: NDArray[np.int8], scales: Floats, distances: Floats) -> None:
    """Squared distances to pages or cells of one region, from a point at `offset` from its origin."""
    for index in range(len(codes)):
        total, scale = np.float32(0), scales[index]
        for dimension in range(len(offset)):
            gap = offset[dimension] - scale * np.float32(codes[index, dimension])
            total += gap * gap
        distances[index] = total
