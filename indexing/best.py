"""Keep each query's k nearest candidates, out of a stream of them.

A candidate is one 64-bit key: its distance's bits above its position. Distances are not negative,
so keys sort as distances do, with ties in order of position.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Ints, kernel, leaf

Keys = NDArray[np.int64]
_POSITION = (1 << 32) - 1
_INFINITY = int(np.float32(np.inf).view(np.int32))
EMPTY = _INFINITY << 32 | _POSITION


class Best(NamedTuple):
    k: int
    #: Shape (queries, room). When a row fills, its better k stay.
    keys: Keys
    counts: Ints
    #: The distance above which a candidate cannot be among a query's best.
    limits: Floats

    @classmethod
    def empty(cls, queries: int, k: int) -> "Best":
        keys = np.full((queries, 2 * k + 64), EMPTY)
        return cls(k, keys, np.zeros(queries, np.int64), np.full(queries, np.inf, np.float32))

    def result(self) -> tuple[Floats, NDArray[np.int64]]:
        """Return distances and positions, of shape (queries, k), nearest first. Gaps are inf and -1."""
        return unpack(np.sort(np.partition(self.keys, self.k - 1)[:, : self.k]))

    def nearest(self, count: int, queries: Ints | slice = slice(None)) -> NDArray[np.int64]:
        """Return the positions of some queries' `count` nearest so far, in no order. Gaps are -1."""
        return unpack(np.partition(self.keys[queries], count - 1)[:, :count])[1]


def pack(distances: Floats, positions: Ints) -> Keys:
    return distances.view(np.int32).astype(np.int64) << 32 | positions & _POSITION


def unpack(keys: Keys) -> tuple[Floats, NDArray[np.int64]]:
    distances = (keys >> 32).astype(np.int32).view(np.float32)
    return distances, np.where(keys == EMPTY, -1, keys & _POSITION)


@kernel
def key_of(distance: np.floating[Any], position: int) -> int:
    return np.int64(np.float32(distance).view(np.int32)) << 32 | position  # type: ignore[return-value]


@kernel
def position_of(key: int) -> int:
    return key & _POSITION


@leaf
def offer(best: Best, query: int, distances: Floats, entries: Ints, count: int, first_position: int) -> None:
    """Add `distances[entry]`, at `first_position + entry`, for each of the first `count` entries."""
    keys, held = best.keys[query], best.counts[query]
    for index in range(count):
        if held == len(keys):
            select_smallest(keys, best.k)
            best.limits[query] = np.int32(keys[best.k - 1] >> 32).view(np.float32)
            held = best.k
        keys[held] = key_of(distances[entries[index]], first_position + entries[index])
        held += 1
    best.counts[query] = held


@leaf
def within(distances: Floats, count: int, limit: float, entries: Ints) -> int:
    """List in `entries` those of the first `count` distances that are at most `limit`."""
    found = 0
    for entry in range(count):
        entries[np.uint64(found)] = entry
        found += distances[entry] <= limit
    return found


@leaf
def select_smallest(keys: Keys, k: int) -> None:
    """Move the k smallest of distinct keys to the front, the k-th of them last (quickselect)."""
    low, high = 0, len(keys) - 1
    while low < high:
        middle = (low + high) // 2
        keys[middle], keys[high] = keys[high], keys[middle]
        pivot, smaller = keys[high], np.uint64(low)
        for index in range(np.uint64(low), np.uint64(high)):  # No branch, since none would predict.
            key = keys[index]
            keys[index], keys[smaller] = keys[smaller], key
            smaller += np.uint64(key < pivot)
        settled = int(np.int64(smaller))
        keys[settled], keys[high] = pivot, keys[settled]
        if settled >= k - 1:
            high = settled - 1
        if settled <= k - 1:
            low = settled + 1
