"""Sort vectors into regions on disk, so that a build can take them a few regions at a time."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Ints, Vectors, as_floats, chunks, groups, offsets
from .threads import ordered_map


class Block(NamedTuple):
    """Successive regions, held in memory together."""

    rows: Ints
    vectors: NDArray[Any]
    #: Where each region starts in the block, and then where the last one ends.
    starts: Ints


def sort_into_blocks(
    vectors: Vectors, assign: Callable[[Floats], Ints], block_rows: int, most_rows: int, scratch: Path
) -> Iterator[Block]:
    """Yield `vectors` in order of region, by a counting sort in two passes through a temporary file.

    Blocks end with the region in which they reach `block_rows`. A region that would take one past
    `most_rows` is cut, so even millions of identical vectors fit in memory.
    """
    labels = np.empty(vectors.shape[0], np.int32)
    sizes = np.zeros(1, np.int64)
    for start, assigned in ordered_map(lambda part: (part[0], assign(as_floats(part[1]))), chunks(vectors), ahead=3):
        labels[start : start + len(assigned)] = assigned
        counts = np.bincount(assigned, minlength=len(sizes))
        sizes = counts + np.pad(sizes, (0, len(counts) - len(sizes)))
    starts = offsets(sizes)
    record = np.dtype([("row", np.uint32), ("vector", vectors.dtype, vectors.shape[1:])])

    with TemporaryFile(dir=scratch) as file:
        cursors = starts.copy()
        for start, chunk in chunks(vectors):
            for picked in groups(labels[start : start + len(chunk)]):
                records = np.empty(len(picked), record)
                records["row"], records["vector"] = start + picked, chunk[picked]
                file.seek(cursors[region := labels[start + picked[0]]] * record.itemsize)
                file.write(records.data)
                cursors[region] += len(picked)
        del labels

        file.seek(0)
        first, total = 0, int(starts[-1])
        while first < total:
            # A short last block would fit its quantiser badly, so it joins the one before.
            goal = total if total - first < 1.5 * block_rows else first + block_rows
            stop = min(int(starts[np.searchsorted(starts, goal)]), first + most_rows)
            records = np.frombuffer(file.read((stop - first) * record.itemsize), record)
            yield Block(records["row"], records["vector"], np.unique(np.clip(starts, first, stop)) - first)
            first = stop
