"""Tabulate, for one query in one frame, what each part of a code adds to a distance.

A processor can look sixteen codes up at once in a table of sixteen floats. So a code is read in fields of up to four
bits, each of which may hold several narrow dimensions. A wider dimension is a field of its own, with a longer table.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Floats, Ints, kernel, leaf, offsets
from .directory import Directory
from .lanes import LANES, load, pick, store

_COUNTING = np.arange(LANES, dtype=np.uint8)


class Fields(NamedTuple):
    #: Each frame's first field.
    starts: Ints
    #: By field: where it begins in a code, its bits, and where its table begins if all lay end to end.
    first_bits: Ints
    bits: Ints
    table_starts: Ints
    #: Shape (frames, dimensions): the field that holds each dimension that has bits.
    of_dimension: Ints
    #: The most floats that a frame's tables take.
    room: int

    @classmethod
    def of(cls, directory: Directory) -> "Fields":
        order = np.argsort(directory.frame_places, kind="stable")
        starts, first_bits, bits, of_dimension = _gather(directory.frame_bits, directory.frame_places, order)
        table_starts = offsets(np.maximum(1 << bits, LANES))
        return cls(starts, first_bits, bits, table_starts, of_dimension, int(np.diff(table_starts[starts]).max()))


@kernel
def _gather(widths: Ints, starts_in_code: Ints, order: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Group dimensions into fields, and return the `starts`, `first_bits`, `bits` and `of_dimension` of Fields."""
    starts, of_dimension = np.zeros(len(widths) + 1, np.int64), np.zeros(widths.shape, np.int64)
    first_bits, bits, count = np.zeros(widths.size, np.int64), np.zeros(widths.size, np.int64), 0
    for frame in range(len(widths)):
        for dimension in order[frame]:
            width, first_bit = np.int64(widths[frame, dimension]), np.int64(starts_in_code[frame, dimension])
            if width:
                if not first_bit % 8 or bits[count - 1] + width > 4:
                    first_bits[count] = first_bit
                    count += 1
                bits[count - 1] += width
                of_dimension[frame, dimension] = count - 1
        starts[frame + 1] = count
    return starts, first_bits[:count], bits[:count], of_dimension


@leaf
def fill_tables(directory: Directory, fields: Fields, frame: int, query: Floats, tables: Floats) -> None:
    """Fill in -2 q·levels, summed over a field's dimensions, for each value of each field.

    A table repeats above a field's bits.
    """
    origin, counting = fields.table_starts[fields.starts[frame]], load(_COUNTING, 0)
    for at in range(fields.table_starts[fields.starts[frame + 1]] - origin):
        tables[at] = 0
    for dimension in range(len(query)):
        size = 1 << np.int64(directory.frame_bits[frame, dimension])
        if size > 1:
            field, first = fields.of_dimension[frame, dimension], directory.level_starts[frame * len(query) + dimension]
            codes = counting >> np.int64(directory.frame_places[frame, dimension]) - fields.first_bits[field] & size - 1
            weight, table = np.float32(-2) * query[dimension], fields.table_starts[field] - origin
            for at in range(0, size, LANES):
                term = pick(load(directory.levels, first + at), codes) * weight
                store(tables, table + at, load(tables, table + at) + term)
