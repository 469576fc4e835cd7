"""The VA+ quantiser: a KLT, bits shared out by variance, and a Lloyd quantiser per dimension."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .arrays import Bytes, Floats, Ints, groups, kernel, offsets

MOST_BITS = 8
_IMPORTANCE_POWER = 1.7
_LLOYD_ROUNDS = 12


def klt(pieces: Iterable[Floats]) -> Floats:
    """Return the rotation whose columns are the principal axes, widest first, of some pieces of centred points."""
    _, axes = np.linalg.eigh(np.asarray(sum(piece.T @ piece for piece in pieces), np.float64))
    return np.ascontiguousarray(axes[:, ::-1], np.float32)


def allocate_bits(variances: Floats, total: int) -> Bytes:
    """Give each bit to the dimension with most variance left, which then falls to a quarter."""
    claims = variances[:, None] * 0.25 ** np.arange(MOST_BITS)
    granted = np.argsort(-claims, axis=None, kind="stable")[:total]
    return np.bincount(granted // MOST_BITS, minlength=len(variances)).astype(np.uint8)


def pack_into_bytes(importance: Floats, code_bytes: int) -> tuple[Bytes, NDArray[np.uint16]]:
    """Return each dimension's bits, and its first bit in a code, such that none straddles two bytes.

    A search can then look a whole byte up in one table. The widest dimensions go first, each to the
    emptiest byte; then each byte's 8 bits are given out among its own.
    """
    wanted, loads = allocate_bits(importance, 8 * code_bytes), np.zeros(max(code_bytes, 1))
    homes = np.zeros(len(wanted), np.intp)
    for dimension in np.argsort(-importance, kind="stable"):
        homes[dimension] = loads.argmin()
        loads[homes[dimension]] += wanted[dimension] + 0.01  # Even one that wants no bits takes a turn.
    bits, first_bits = np.zeros(len(wanted), np.uint8), np.zeros(len(wanted), np.uint16)
    for members in groups(homes):
        bits[members] = allocate_bits(importance[members], 8 if code_bytes else 0)
        first_bits[members] = 8 * homes[members] + offsets(bits[members])[:-1] % 8
    return bits, first_bits


def importance_of(variances: Floats) -> Floats:
    """Return each dimension's claim to bits.

    An error in one dimension shifts a distance in proportion to the query's offset there, and wide dimensions have wide
    offsets too. So they claim more than their variance alone.
    """
    return np.asarray((variances / max(variances.max(), 1e-300)) ** _IMPORTANCE_POWER)


@dataclass(frozen=True)
class Quantiser:
    """Quantises points that are already rotated."""

    #: By dimension: its bits, and where they begin in a code. With no bits, its one level is 0.
    bits: Bytes
    first_bits: NDArray[np.uint16]
    #: Each dimension's 2**bits rising levels, end to end. A value goes to the nearest.
    levels: Floats
    #: Each dimension's mean squared error.
    errors: Floats

    @classmethod
    def fit(cls, points: Floats, code_bytes: int) -> Self:
        columns = np.sort(np.ascontiguousarray(points.T)).astype(np.float64)
        bits, first_bits = pack_into_bytes(importance_of(columns.var(axis=1)), code_bytes)
        fits = [_lloyd(column, 1 << int(width)) for column, width in zip(columns, bits, strict=True)]
        levels = np.concatenate([levels for levels, _ in fits]).astype(np.float32)
        return cls(bits, first_bits, levels, np.array([error for _, error in fits], np.float32))

    @property
    def axes_used(self) -> int:
        """Past this many, no dimension has bits, and `encode` needs none."""
        return len(np.trim_zeros(self.bits, "b"))

    def encode(self, points: Floats, code_bytes: int) -> Bytes:
        codes = np.zeros((len(points), code_bytes), np.uint8)
        if code_bytes:
            _encode(points, self.bits, self.first_bits, self.levels, level_offsets(self.bits), codes)
        return codes


def level_offsets(bits: Bytes) -> Ints:
    return offsets(1 << bits.ravel().astype(np.int64))


def _lloyd(values: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """Return the best `count` levels for sorted values, and their mean squared error."""
    if count == 1:  # A dimension that has no bits must add nothing to a table.
        return np.zeros(1), float(np.mean(values**2))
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
def _encode(points: Floats, bits: Bytes, first_bits: Ints, levels: Floats, starts: Ints, codes: Bytes) -> None:
    for point in range(len(points)):
        for dimension in range(points.shape[1]):
            first, twice, code = starts[dimension], 2 * points[point, dimension], 0
            for bit in range(np.int64(bits[dimension]) - 1, -1, -1):
                above = np.uint64(first + code + (1 << bit))
                code += (twice > levels[above - np.uint64(1)] + levels[above]) << bit
            codes[point, first_bits[dimension] >> 3] |= code << (first_bits[dimension] & 7)
