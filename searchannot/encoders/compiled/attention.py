"""Attention, with its products in bfloat16."""

import numpy as np

from searchannot.encoders.compiled.tiles import (
    COLUMNS,
    ROWS,
    halves_in_order,
    halves_in_pairs,
    multiply_halves,
    power_of_two,
)
from searchannot.indexing.arrays import Floats, Ints, kernel, leaf
from searchannot.indexing.lanes import (
    LANES,
    aligned_empty,
    aligned_matrix,
    aligned_zeros,
    larger,
    largest,
    load,
    spread,
    store,
    total,
)

#: The number of channels in a head.
HEAD = 2 * COLUMNS
_NEVER = -1e30


@kernel
def attend(projected: Floats, biases: Floats, attended: Floats, importance: Floats) -> None:
    """Fill `attended`, from each token's query, key and value, which stand side by side in `projected`.

    Scores are powers of 2, to which each key adds its one of `biases`. Unless `importance` is empty, it is filled with
    how much each token adds to the output.
    """
    count, width = attended.shape
    padded, pairs = count + -count % COLUMNS, (count + 1) // 2
    queries, keys = _halved(projected, 0, width), _panels(_halved(projected, width, width))
    added, received = aligned_empty(padded, np.float32), aligned_empty(padded, np.float32)
    added[:count], added[count:], importance[:] = biases, _NEVER, 0
    values, totals = aligned_empty(pairs * HEAD, np.int32), np.empty(ROWS, np.float32)
    scores = aligned_matrix(ROWS, padded, np.float32)
    shares = aligned_zeros(ROWS * padded // 2, np.int32).reshape(ROWS, -1)
    sums = aligned_matrix(ROWS, HEAD, np.float32)
    for head in range(0, width, HEAD):
        _pair_rows(projected, 2 * width + head, values)
        received[:] = 0
        for first in range(0, count, ROWS):
            rows, own = min(ROWS, count - first), (first * width + head) // 2
            for key in range(0, count, COLUMNS):
                multiply_halves(queries, own, keys, (key * width + head * COLUMNS) // 2, scores, key, HEAD // 2)
            _weigh(scores, rows, added, shares, totals)
            for channel in range(0, HEAD, COLUMNS):
                multiply_halves(shares, 0, values, channel * pairs, sums, channel, pairs)
            for row in range(rows):
                share = spread(1 / totals[row])
                for at in range(0, HEAD, LANES):
                    store(attended, (first + row) * width + head + at, load(sums, row * HEAD + at) * share)
                for at in range(0, len(importance), LANES):
                    store(received, at, load(received, at) + load(scores, row * padded + at) * share)
        for token in range(len(importance)):
            importance[token] += received[token] * length(projected, 3 * token * width + 2 * width + head, HEAD)


@leaf
def _weigh(scores: Floats, rows: int, biases: Floats, shares: Ints, totals: Floats) -> None:
    """Turn scores into the numerators of their softmax, in place and as `shares`. `totals` gets the denominators."""
    padded = len(biases)
    for row in range(rows):
        peaks = spread(_NEVER)
        for at in range(0, padded, LANES):
            peaks = larger(peaks, load(scores, row * padded + at) + load(biases, at))
        totals[row] = largest(peaks)
    for row in range(rows):
        peak, sums = spread(totals[row]), spread(0.0)
        for key in range(0, padded, 2 * LANES):
            at = row * padded + key
            first = power_of_two(load(scores, at) + load(biases, key) - peak)
            second = power_of_two(load(scores, at + LANES) + load(biases, key + LANES) - peak)
            store(scores, at, first)
            store(scores, at + LANES, second)
            store(shares, at // 2, halves_in_order(first, second))
            sums = sums + (first + second)
        totals[row] = total(sums)


@kernel
def products_of_rows(matrix: Floats, start: int, width: int) -> Floats:
    """Return the dot product of each two rows' `width` columns from `start`, padded to whole tiles."""
    count, rows = len(matrix), _halved(matrix, start, width)
    products, panels = np.empty((len(rows), len(rows)), np.float32), _panels(rows)
    for column in range(0, count, COLUMNS):
        for row in range(0, count, ROWS):
            at = row * len(rows) + column
            multiply_halves(rows, row * width // 2, panels, column * width // 2, products, at, width // 2)
    return products


@leaf
def length(values: Floats, start: int, count: int) -> np.float32:
    squares = spread(0.0)
    for at in range(start, start + count, LANES):
        squares = squares + load(values, at) * load(values, at)
    return np.float32(np.sqrt(total(squares)))


@kernel
def _halved(matrix: Floats, start: int, width: int) -> Ints:
    """Return `width` columns from `start` as words of bfloat16, with rows of zeros up to a whole panel."""
    count, padded = len(matrix), len(matrix) + -len(matrix) % COLUMNS
    words = aligned_matrix(padded, width // 2, np.int32)
    words[count:] = 0
    for row in range(count):
        for column in range(0, width, 2 * LANES):
            at = row * matrix.shape[1] + start + column
            store(words, (row * width + column) // 2, halves_in_order(load(matrix, at), load(matrix, at + LANES)))
    return words


@kernel
def _panels(rows: Ints) -> Ints:
    """Return the panels of a matrix's transpose."""
    panels = aligned_empty(rows.size, np.int32).reshape(-1, rows.shape[1], COLUMNS)
    for panel in range(len(panels)):
        some = rows[panel * COLUMNS :]
        for word in range(rows.shape[1]):
            for column in range(COLUMNS):
                panels[panel, word, column] = some[column, word]
    return panels


@leaf
def _pair_rows(matrix: Floats, start: int, panels: Ints) -> None:
    """Fill `panels` with a head's columns from `start`. A word holds two rows, and an odd last row stands in both."""
    (count, width), pairs = matrix.shape, len(panels) // HEAD
    for pair in range(pairs):
        upper, lower = 2 * pair * width + start, min(2 * pair + 1, count - 1) * width + start
        for at in range(0, HEAD, LANES):
            words = halves_in_pairs(load(matrix, upper + at), load(matrix, lower + at))
            store(panels, (at // COLUMNS * pairs + pair) * COLUMNS + at % COLUMNS, words)
