"""How points lie in a page.

A page of codes is a stack of planes, each one byte per point, so that a scan runs along rows.
The first plane holds the gains: a point is its cell's centroid plus gain x levels. The codes'
bytes come next. Last, in the VA+ member only, come four planes with each point's row.
A page without codes holds whole points, one after another.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Bytes, Floats, Ints, leaf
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
    """Return indices into GAINS, by which the residuals divide to about one length."""
    relative = np.maximum(squared_lengths / max(squared_lengths.max(), 1e-30), GAINS[0] ** 2)
    gains: Bytes = np.rint(255 + _GAIN_STEPS_PER_OCTAVE / 2 * np.log2(relative)).astype(np.uint8)
    return gains


@leaf
def stored_row(page: Bytes, layout: Layout, entry: int) -> int:
    first, row = (1 + layout.code_bytes) * layout.capacity + entry, 0
    for byte in range(ROW_BYTES):
        row |= np.int64(page[first + byte * layout.capacity]) << (8 * byte)  # type: ignore[assignment]
    return row
