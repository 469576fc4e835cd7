"""How points lie in a page, and how a page of codes turns back into points.

A page of codes is a stack of planes, each one byte per point, so that a scan runs along rows.
The first plane holds the gains: a point is its cell's centroid plus gain x levels. The codes'
bytes come next. Last, in the VA+ member only, come four planes with each point's row.
A page without codes holds whole points, one after another.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Bytes, Floats, Ints, kernel
from .directory import Directory, parent
from .pages import PAGE_BYTES

ROW_BYTES = 4
_GAIN_STEPS_PER_OCTAVE = 8
GAINS = np.exp2((np.arange(256) - 255) / _GAIN_STEPS_PER_OCTAVE).astype(np.float32)


class Layout(NamedTuple):
    #: 0 where pages hold whole points.
    code_bytes: int
    row_bytes: int
    #: The most points in a page.
    capacity: int

    @classmethod
    def coded(cls, code_bytes: int, *, with_rows: bool) -> "Layout":
        row_bytes = ROW_BYTES * with_rows
        return cls(code_bytes, row_bytes, PAGE_BYTES // (1 + code_bytes + row_bytes))

    @classmethod
    def whole(cls, point_bytes: int) -> "Layout":
        return cls(0, 0, PAGE_BYTES // point_bytes)

    def pack(self, gains: Bytes, codes: Bytes, rows: Ints) -> bytes:
        row_planes = rows.astype("<u4")[:, None].view(np.uint8)[:, : self.row_bytes]
        planes = np.zeros((1 + self.code_bytes + self.row_bytes, self.capacity), np.uint8)
        planes[:, : len(rows)] = np.column_stack([gains, codes, row_planes]).T
        return planes.tobytes()


def quantise_gains(squared_lengths: Floats) -> Bytes:
    """Indices into GAINS, by which the residuals divide to about one length."""
    relative = np.maximum(squared_lengths / max(squared_lengths.max(), 1e-30), GAINS[0] ** 2)
    gains: Bytes = np.rint(255 + _GAIN_STEPS_PER_OCTAVE / 2 * np.log2(relative)).astype(np.uint8)
    return gains


@kernel
def stored_row(page: Bytes, layout: Layout, entry: int) -> int:
    first, row = (1 + layout.code_bytes) * layout.capacity + entry, 0
    for byte in range(ROW_BYTES):
        row |= np.int64(page[first + byte * layout.capacity]) << (8 * byte)  # type: ignore[assignment]
    return row


@kernel
def decode(
    page: Bytes, layout: Layout, directory: Directory, number: int, levels: Floats, entries: Ints, points: Floats
) -> tuple[int, Floats]:
    """Fill `points`, of shape (2, entries, dimensions), with centroids and residuals, in their frame.

    Returns that frame and the gains. `entries` rise. `levels` is the directory's, or a table like it.
    """
    region = parent(directory.page_starts, number)
    frame, dimensions = parent(directory.region_starts, region), points.shape[2]
    bits, first_bits = directory.frame_bits[frame], directory.frame_places[frame]
    tables, origin = directory.level_starts[frame * dimensions :], directory.region_origins[region]
    cell, point_starts, cell_codes = directory.cell_starts[number], directory.point_starts, directory.cell_codes
    first, gains = point_starts[cell], np.empty(len(entries), np.float32)
    for index in range(len(entries)):
        while point_starts[cell + 1] <= first + entries[index]:
            cell += 1
        gains[index], scale = GAINS[page[entries[index]]], directory.cell_scales[cell]
        for dimension in range(dimensions):
            points[0, index, dimension] = origin[dimension] + scale * np.float32(cell_codes[cell, dimension])
        for dimension in range(dimensions):
            byte = page[np.uint64((1 + (first_bits[dimension] >> 3)) * layout.capacity + entries[index])]
            code = np.int64(byte) >> (first_bits[dimension] & 7) & (1 << np.int64(bits[dimension])) - 1
            points[1, index, dimension] = gains[index] * levels[np.uint64(tables[dimension] + code)]
    return frame, gains
