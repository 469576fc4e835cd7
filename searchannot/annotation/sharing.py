"""Cut a batch of queries into runs that have neighbours in common, so that the work on a neighbour is done once."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from searchannot.mining.arrays import Floats, Ints, Positions, kernel
from searchannot.mining.keys import number_of, numbering


class Run(NamedTuple):
    #: The position in the batch of its first query.
    first: int
    #: All its queries' neighbours, each once, and for each query the positions of its own among those.
    union: Ints
    positions: list[Positions]


def runs_of(lists: Sequence[Ints], most: int, cost: Callable[[Ints], Floats | Ints]) -> Iterator[Run]:
    """Yield the runs of queries that have these lists of neighbours.

    Each run is as long as makes it cheapest for each query, given the `cost` of a union of each size. Only a run of
    one has a union of more than `most`.
    """
    numbers, first = np.concatenate([np.empty(0, np.int64), *lists]), 0
    bounds = np.cumsum([0, *map(len, lists)])
    while first < len(lists):
        union, positions, sizes = _growing_union(numbers, bounds[first:], most)
        count = 1 + int(np.argmin(cost(sizes) / np.arange(1, len(sizes) + 1)))
        cuts = (bounds[first : first + count + 1] - bounds[first]).tolist()
        yield Run(first, union[: sizes[count - 1]], [positions[start:stop] for start, stop in pairwise(cuts)])
        first += count


@kernel
def _growing_union(numbers: Ints, bounds: Ints, most: int) -> tuple[Ints, Positions, Ints]:
    """Return the distinct numbers as they are met, each number's position there, and their count after each list."""
    longest = 0
    for own in range(len(bounds) - 1):
        longest = max(longest, bounds[own + 1] - bounds[own])
    positions, sizes = np.empty(bounds[-1] - bounds[0], np.uint32), np.empty(len(bounds) - 1, np.int64)
    union = numbering(min(most + longest, len(positions)) + longest)
    for own in range(len(sizes)):
        for at in range(bounds[own], bounds[own + 1]):
            positions[np.uint64(at - bounds[0])] = number_of(numbers[np.uint64(at)], union)
        if own and union.size[0] > most:
            return union.keys, positions, sizes[:own]
        sizes[own] = union.size[0]
    return union.keys, positions, sizes


@kernel
def count_distinct(numbers: Ints, positions: Positions) -> int:
    """Return how many different numbers, other than -1, are at these positions."""
    met = numbering(len(positions) + 1)
    number_of(-1, met)
    for position in positions:
        number_of(numbers[position], met)
    return int(met.size[0] - 1)
