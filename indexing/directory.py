"""What a member keeps in memory: where its pages lie in space, and how to decode them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Bytes, Floats, Ints, leaf, offsets
from .products import UNIT, as_rows


class Directory(NamedTuple):
    """Frames hold regions, regions hold pages, pages hold cells, and cells hold points.

    A frame is a run of regions with one rotation and one quantiser. A cell is a dozen or two points
    round a centroid, which both ranks its page and predicts its points: codes hold only the rest.
    Each `*_starts` array gives every parent's first child, and ends with the number of children.
    """

    frame_centres: Floats  # (frames, dimensions)
    frame_axes: NDArray[np.int16]  # (frames, dimensions, padded dimensions): a KLT axis, times UNIT, in each row
    frame_bits: Bytes  # (frames, dimensions)
    frame_places: NDArray[np.uint16]  # the same shape: each dimension's first bit in a code
    frame_errors: Floats  # the same shape: a code's mean squared error, at a gain of 1
    levels: Floats
    level_starts: Ints  # by frame and dimension
    region_starts: Ints  # by frame
    region_centres: Floats  # (regions, dimensions)
    region_origins: Floats  # the same points, in their frames
    page_starts: Ints  # by region
    page_codes: NDArray[np.int8]  # (pages, padded dimensions): times the scale, its mean less the region's centre
    page_scales: Floats
    page_squares: Floats  # that offset's squared length
    cell_starts: Ints  # by page
    cell_codes: NDArray[np.int8]  # (cells, dimensions): the same for cells, but from the origin, in the frame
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
            return cls(**(arrays if "page_squares" in arrays else _from_format_1(**arrays)))

    def axes(self, frame: int) -> Floats:
        return self.frame_axes[frame, :, : self.frame_axes.shape[1]] * np.float32(1 / UNIT)

    @classmethod
    def join(cls, parts: Sequence["Directory"]) -> "Directory":
        """Return one directory that numbers everything in `parts` end to end."""
        if len(parts) == 1 and parts[0].page_starts.dtype == np.int32:
            return parts[0]
        joined: list[np.ndarray] = []
        for name, arrays in zip(cls._fields, zip(*parts, strict=True), strict=True):
            if name.endswith("_starts"):
                joined.append(offsets(np.concatenate([np.diff(array) for array in arrays])).astype(np.int32))
            else:
                joined.append(np.concatenate(arrays))
        return cls(*joined)


def to_bytes(vectors: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Return each vector as bytes, and the scale that turns them back."""
    scales = np.maximum(np.abs(vectors).max(axis=1) / 127, np.float32(1e-30))
    return np.rint(vectors / scales[:, None]).astype(np.int8), scales


def page_fields(page_offsets: Floats) -> dict[str, Any]:
    """Return the directory's fields for pages whose means lie at these offsets from their regions' centres."""
    codes, scales = to_bytes(page_offsets)
    squares = np.square(codes * scales[:, None]).sum(axis=1)
    return {"page_codes": as_rows(codes, np.int8), "page_scales": scales, "page_squares": squares}


def _from_format_1(frame_distortions: Floats, **fields: Any) -> dict[str, Any]:
    """Convert a directory's fields to today's.

    Format 1 had axes in floats, its pages' means in their frames, and one error for all of a frame's dimensions.
    """
    axes, cuts = fields["frame_axes"], fields["page_starts"][fields["region_starts"]][1:-1]
    means = np.split(fields["page_codes"] * fields["page_scales"][:, None], cuts)
    return {
        **fields,
        **page_fields(np.concatenate(list(map(np.matmul, means, axes)))),
        "frame_axes": as_rows(UNIT * axes, np.int16),
        "frame_errors": np.repeat(frame_distortions[:, None] / axes.shape[1], axes.shape[1], axis=1),
    }


@leaf
def parent(starts: Ints, child: int) -> int:
    """Return the last position in `starts` that is at most `child`, or 0. The halving has no branch to mispredict."""
    low, size = 0, len(starts)
    while size > 1:
        half = size >> 1
        low, size = low + half * (starts[np.uint64(low + half)] <= child), size - half
    return low


@leaf
def locate(directory: Directory, position: int) -> tuple[int, int, int, int, int]:
    """Return a point's frame, region, page and cell, and its entry in the page."""
    cell = parent(directory.point_starts, position)
    page = parent(directory.cell_starts, cell)
    region = parent(directory.page_starts, page)
    entry = position - directory.point_starts[directory.cell_starts[page]]
    return parent(directory.region_starts, region), region, page, cell, entry


@leaf
def fill_offset(point: Floats, origin: Floats, offset: Floats) -> None:
    for dimension in range(len(offset)):
        offset[dimension] = point[dimension] - origin[dimension]


@leaf
def distances_to_cells(
    offset: Floats, codes: NDArray[np.int8], scales: Floats, first: int, stop: int, distances: Floats
) -> None:
    """Fill in the squared distances to a run of cells, from a point at `offset` from their region's origin."""
    for index in range(stop - first):
        cell = np.uint64(first + index)
        total, scale = np.float32(0), scales[cell]
        for dimension in range(len(offset)):
            gap = offset[dimension] - scale * np.float32(codes[cell, dimension])
            total += gap * gap
        distances[index] = total
