"""How the VA+ member orders its points: median splits along the axes of the KLT."""

import numpy as np

from .arrays import Floats, Ints
from .quantiser import klt

_VARIANCE_SAMPLE = 256
# A split is across the widest axis, so narrow ones are never used.
_MOST_AXES = 64


def halve(points: Floats, rows: Ints, left_size: int) -> tuple[int, Ints, Ints]:
    """Cut `rows` in two across their widest axis. Returns the axis and both sides."""
    axis = int(points[rows[:: len(rows) // _VARIANCE_SAMPLE + 1]].var(axis=0).argmax())
    order = rows[np.argpartition(points[rows, axis], left_size)]
    return axis, order[:left_size], order[left_size:]


def split_evenly(points: Floats, parts: int, rows: Ints | None = None) -> list[Ints]:
    """Cut `rows`, by default all, into `parts` boxes whose sizes differ by at most one. Needs parts <= len(rows)."""
    # A nested function that called itself would be a cycle, and hold `points` until the garbage collector ran.
    rows = np.arange(len(points)) if rows is None else rows
    if parts == 1:
        return [rows]
    half = parts // 2
    _, left, right = halve(points, rows, len(rows) * half // parts)
    return split_evenly(points, half, left) + split_evenly(points, parts - half, right)


class KdSplit:
    def __init__(self, sample: Floats, regions: int) -> None:
        self._centre = sample.mean(axis=0)
        self._rotation = np.ascontiguousarray(klt([sample - self._centre])[:, :_MOST_AXES])
        self._depth, sample = round(np.log2(regions)), self._rotated(sample)
        # A complete binary tree, in which node n has the children 2n and 2n + 1.
        self._axes, self._cuts = np.zeros(1 << self._depth, np.intp), np.zeros(1 << self._depth, np.float32)
        members: dict[int, Ints] = {1: np.arange(len(sample))}
        for node in range(1, 1 << self._depth):
            rows = members.pop(node)
            self._axes[node], members[2 * node], members[2 * node + 1] = halve(sample, rows, len(rows) // 2)
            self._cuts[node] = sample[members[2 * node + 1][0], self._axes[node]]

    def assign(self, points: Floats) -> Ints:
        rotated, nodes = self._rotated(points), np.ones(len(points), np.intp)
        for _ in range(self._depth):
            nodes = 2 * nodes + (rotated[np.arange(len(points)), self._axes[nodes]] >= self._cuts[nodes])
        return np.asarray(nodes - (1 << self._depth))

    def split(self, points: Floats, parts: int, capacity: int) -> list[Ints]:
        return split_evenly(self._rotated(points), parts)

    def _rotated(self, points: Floats) -> Floats:
        return np.asarray((points - self._centre) @ self._rotation)
