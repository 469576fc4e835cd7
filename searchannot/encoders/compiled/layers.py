"""Dense layers in 7-bit integers, which take a third fewer multiplications than their definition has.

Winograd's identity is x₀w₀ + x₁w₁ = (x₀ + w₁)(x₁ + w₀) − x₀x₁ − w₀w₁, whose last two terms belong to a row alone and to
a column alone. So two additions can replace a multiplication, and Zen has adders that would otherwise idle. Two thirds
of each sum are done so, which keeps both kinds of unit busy. Seven bits let the inner sums fit in a byte. The integers
are exactly those of the plain product.
"""

from typing import NamedTuple

import numpy as np

from searchannot.encoders.compiled.tiles import COLUMNS, FETCHED, ROWS, STEP, multiply_bytes
from searchannot.indexing.arrays import Floats, Ints, kernel
from searchannot.indexing.lanes import (
    LANES,
    aligned_empty,
    larger,
    largest,
    load,
    spread,
    store,
    to_floats,
    to_integers,
    total,
)

#: Inputs and weights are rounded to integers of at most this size. `_SHIFT` makes them positive.
LARGEST, _SHIFT = 63, 64


class Layers(NamedTuple):
    """The same layer of every block. Each array's first axis is for the blocks."""

    #: In the panels of `multiply_bytes`: of shape (blocks, panels, words, COLUMNS).
    weights: Ints
    #: For each output: what its weights alone add to the sum, the unit of those weights, and its bias.
    excess: Ints
    scales: Floats
    biases: Floats


def packed(weights: Ints) -> tuple[Ints, Ints]:
    """Return the panels and the excess of one layer's rounded weights, whose shape is (inputs, outputs)."""
    first, second, third = weights.astype(np.int16).reshape(-1, 3, LANES, weights.shape[1]).swapaxes(0, 1)
    excess = ((second + 2 * _SHIFT) * first + _SHIFT * third).sum(axis=(0, 1), dtype=np.int32)
    shifted = np.stack([first - _SHIFT, second + _SHIFT, third], axis=1).astype(np.int8)
    panels = shifted.reshape(-1, 4, len(excess) // COLUMNS, COLUMNS).transpose(2, 0, 3, 1)
    return np.ascontiguousarray(panels).view(np.int32)[..., 0], excess


@kernel
def apply(layers: Layers, block: int, inputs: Floats, outputs: Floats, eps: float, adding: bool) -> None:
    """Put the layer's outputs for each row of `inputs` in `outputs`, or add them to it.

    Unless `eps` is negative, each row is first divided by its root mean square.
    """
    (count, width), panels = outputs.shape, layers.weights[block]
    words, row_excess, row_scales = _rounded(inputs, np.float32(eps))
    excess, scales, biases = layers.excess[block], layers.scales[block], layers.biases[block]
    sums, depth, steps = aligned_empty(ROWS * COLUMNS, np.int32), panels.shape[1], inputs.shape[1] // STEP
    for column in range(0, width, COLUMNS):
        left = load(excess, column), load(scales, column), load(biases, column)
        right = load(excess, column + LANES), load(scales, column + LANES), load(biases, column + LANES)
        for first in range(0, count, ROWS):
            # The weights come from main memory, so a panel's first tiles fetch the next panel.
            ahead = int(depth * COLUMNS * (1 + min(first // ROWS * FETCHED, 1 - FETCHED)))
            multiply_bytes(words, first * depth, panels, column * depth, sums, 0, steps, ahead)
            for row in range(first, min(first + ROWS, count)):
                own_excess, own_scale = spread(row_excess[row]), spread(row_scales[row])
                for lane, (column_excess, column_scales, column_biases) in ((0, left), (LANES, right)):
                    at = row * width + column + lane
                    exact = load(sums, (row - first) * COLUMNS + lane) - column_excess - own_excess
                    value = to_floats(exact) * column_scales * own_scale + column_biases
                    store(outputs, at, value + load(outputs, at) if adding else value)


@kernel
def _rounded(inputs: Floats, eps: np.float32) -> tuple[Ints, Ints, Floats]:
    """Return the rows as `multiply_bytes` reads them; and for each, what it alone adds to a sum, and its unit."""
    count, width = inputs.shape
    codes = aligned_empty((count + ROWS) * width, np.uint8)
    excess, scales = np.empty(count, np.int32), np.empty(count, np.float32)
    for row in range(count):
        peaks, squares, products = spread(1e-12), spread(0.0), spread(0)
        for at in range(row * width, (row + 1) * width, STEP):
            x, y, z = load(inputs, at), load(inputs, at + LANES), load(inputs, at + 2 * LANES)
            peaks, squares = larger(peaks, larger(larger(x * x, y * y), z * z)), squares + (x * x + y * y + z * z)
        scale = np.sqrt(largest(peaks)) / np.float32(LARGEST)
        scales[row] = scale / np.sqrt(total(squares) / np.float32(width) + eps) if eps >= 0 else scale
        factor, to = spread(1 / scale), (row - row % ROWS) * width + row % ROWS * STEP
        for at in range(row * width, (row + 1) * width, STEP):
            first = to_integers(load(inputs, at) * factor + (_SHIFT + 0.5))
            second = to_integers(load(inputs, at + LANES) * factor + (_SHIFT + 0.5))
            store(codes, to, first)
            store(codes, to + LANES, second)
            store(codes, to + 2 * LANES, to_integers(load(inputs, at + 2 * LANES) * factor + (_SHIFT + 0.5)))
            products, to = products + (first + _SHIFT) * (second - _SHIFT), to + ROWS * STEP
        excess[row] = total(products)
    return codes.view(np.int32), excess, scales
