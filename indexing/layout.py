"""How points lie in a page, and how a page of codes turns back into points.

A page of codes is a stack of planes, each one byte per point, so that decoding runs along rows.
The first plane holds the gains: a point is its cell's centroid plus gain x levels. The codes'
bytes come next. Last, in the VA+ member only, come four planes with each point's row.
A page without codes holds whole points, one after another.
"""

from typing import NamedTuple

import numpy as np

from indexing.arrays import Bytes, Floats, Ints, kernel
from indexing.directory import Directory, parent
from indexing.pages import PAGE_BYTES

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
def stored_row(page: Bytes, layout: Layout, slot: int) -> int:
    first, row = (1 + layout.code_bytes) * layout.capacity + slot, 0
    for place in range(ROW_BYTES):
        row |= np.int64(page[first + place * layout.capacity]) << (8 * place)  # type: ignore[assignment]
    return row


@kernel
def decode_page(
    page: Bytes, number: int, layout: Layout, directory: Directory, levels: Floats, points: Floats, errors: Floats
) -> None:
    """Fill `points`, of shape (dimensions, capacity), with a page's points in their frame.

    `errors` gets each one's expected squared error. `levels` is the directory's, or any table
    shaped like it.
    """
    capacity, dimensions = layout.capacity, len(points)
    region = parent(directory.page_starts, number)
    frame = parent(directory.region_starts, region)
    first_cell, cell_count = directory.cell_starts[number], directory.cell_starts[number + 1]
    cell_count -= first_cell
    starts = directory.point_starts[first_cell : first_cell + cell_count + 1]
    cell_codes, scales = directory.cell_codes[first_cell:], directory.cell_scales[first_cell:]
    origin, bits, level_starts = directory.region_origins[region], directory.frame_bits[frame], directory.level_starts
    distortion = directory.frame_distortions[frame]

    gains, codes = np.empty(capacity, np.float32), np.empty(capacity, np.uint8)
    for slot in range(capacity):
        gains[slot] = GAINS[page[slot]]
        errors[slot] = gains[slot] * gains[slot] * distortion
    bit = 0
    for dimension in range(dimensions):
        # A code can straddle two planes. At the last plane, the second is masked away.
        low = np.uint64(min(1 + (bit >> 3), layout.code_bytes) * capacity)
        high = np.uint64(min(2 + (bit >> 3), layout.code_bytes) * capacity)
        shift, mask = np.uint16(bit & 7), np.uint16((1 << bits[dimension]) - 1)
        for at in range(np.uint64(capacity)):
            pair = np.uint16(page[low + np.uint64(at)]) | np.uint16(np.uint16(page[high + np.uint64(at)]) << 8)
            codes[at] = np.uint16(np.uint16(pair) >> shift) & mask
        table = np.uint64(level_starts[frame * dimensions + dimension])
        for cell in range(cell_count):
            centroid = origin[dimension] + scales[cell] * np.float32(cell_codes[cell, dimension])
            for at in range(np.uint64(starts[cell] - starts[0]), np.uint64(starts[cell + 1] - starts[0])):
                points[dimension, at] = centroid + gains[at] * levels[table + codes[at]]
        bit += bits[dimension]
