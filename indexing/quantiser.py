"""The VA+ quantiser: a KLT, bits shared out by variance, and a Lloyd quantiser per dimension."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from indexing.arrays import Bytes, Floats, Ints, kernel, offsets

MOST_BITS = 8
_LLOYD_ROUNDS = 12
_LLOYD_SAMPLE = 8192


def klt(centred: Floats) -> Floats:
    """The rotation whose columns are the principal axes, widest first."""
    _, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    return np.ascontiguousarray(axes[:, ::-1], np.float32)


def allocate_bits(variances: Floats, total: int) -> Bytes:
    """Give each bit to the dimension with most variance left, which then falls to a quarter."""
    claims = variances[:, None] * 0.25 ** np.arange(MOST_BITS)
    granted = np.argsort(-claims, axis=None, kind="stable")[:total]
    return np.bincount(granted // MOST_BITS, minlength=len(variances)).astype(np.uint8)


@dataclass(frozen=True)
class Quantiser:
    """Quantises points that are already rotated."""

    #: Shape (dimensions,). A dimension with no bits has one level.
    bits: Bytes
    #: Each dimension's 2**bits rising levels, end to end. A value goes to the nearest.
    levels: Floats
    #: The mean squared error of a point.
    distortion: float

    @classmethod
    def fit(cls, points: Floats, code_bytes: int) -> Self:
        columns = np.sort(points[:: -(-len(points) // _LLOYD_SAMPLE)].T.astype(np.float64, order="C"))
        bits = allocate_bits(columns.var(axis=1), 8 * code_bytes)
        fits = [_lloyd(column, 1 << int(width)) for column, width in zip(columns, bits, strict=True)]
        levels = np.concatenate([levels for levels, _ in fits]).astype(np.float32)
        return cls(bits, levels, sum(error for _, error in fits))

    def encode(self, points: Floats, code_bytes: int) -> Bytes:
        """Codes of shape (points, code_bytes): each dimension's bits in turn, lowest bit first."""
        codes = np.zeros((len(points), code_bytes + 1), np.uint8)
        _encode(points, self.bits, self.levels, level_offsets(self.bits), codes)
        return codes[:, :code_bytes]


def level_offsets(bits: Bytes) -> Ints:
    return offsets(1 << bits.ravel().astype(np.int64))


def _lloyd(values: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """The best `count` levels for sorted values, and their mean squared error."""
    sums = np.concatenate([[0], np.cumsum(values)])
    # The best levels lie at a density of the cube root of the data's, so start there.
    knots = values[np.linspace(0, len(values) - 1, 65).astype(int)]
    mass = np.concatenate([[0], np.cumsum(np.diff(knots) ** (2 / 3))])
    levels = np.interp((np.arange(count) + 0.5) / count * mass[-1], mass, knots)
    return levels, _refine_levels(values, sums, levels)


@kernel
def _refine_levels(values: np.ndarray, sums: np.ndarray, levels: np.ndarray) -> float:
    """Move each level to the mean of the values nearest to it, repeatedly. Returns the error."""
    explained = 0.0
    for _ in range(_LLOYD_ROUNDS):
        start, explained = 0, 0.0
        for level in range(len(levels)):
            stop = len(values)
            if level + 1 < len(levels):
                stop = int(np.searchsorted(values, (levels[level] + levels[level + 1]) / 2))
            if stop > start:
                levels[level] = (sums[stop] - sums[start]) / (stop - start)
                explained += levels[level] ** 2 * (stop - start)
                start = stop
    return max(float((values * values).sum()) - explained, 0.0) / len(values)


@kernel
def _encode(points: Floats, bits: Bytes, levels: Floats, starts: Ints, codes: Bytes) -> None:
    for point in range(len(points)):
        bit = 0
        for dimension in range(len(bits)):
            first, twice, code = starts[dimension], 2 * points[point, dimension], 0
            for place in range(np.int64(bits[dimension]) - 1, -1, -1):
                above = first + code + (1 << place)
                code += (twice > levels[above - 1] + levels[above]) << place
            code <<= bit & 7
            if code:
                codes[point, bit >> 3] |= code & 255
                codes[point, (bit >> 3) + 1] |= code >> 8
            bit += bits[dimension]
