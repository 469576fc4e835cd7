"""Run a picture's or a sentence's tokens through every block, in one call that needs no interpreter."""

from typing import NamedTuple

import numpy as np

from searchannot.encoders.compiled.attention import attend, length, products_of_rows
from searchannot.encoders.compiled.layers import Layers, apply
from searchannot.encoders.compiled.tiles import power_of_two
from searchannot.indexing.arrays import Flags, Floats, Ints, kernel, leaf
from searchannot.indexing.lanes import LANES, Lanes, aligned_matrix, load, spread, store

#: A few of an MLP's hidden values are far larger than the rest, which 7 bits cannot share. So `_activate` multiplies
#: each `MIXED` of them by a Hadamard matrix, and the next layer's weights undo that.
MIXED = 64
_AS_THEY_ARE = -1.0


class Blocks(NamedTuple):
    """The layers of `transformer.Folded`. The first gives queries, keys and values at once."""

    project: Layers
    write: Layers
    expand: Layers
    contract: Layers
    #: The most tokens that leave each block.
    counts: Ints
    #: Which of the first tokens are registers.
    registers: Flags
    #: The norms' epsilon, as an array of one.
    eps: Floats


@kernel
def run(blocks: Blocks, given: Floats) -> tuple[Floats, Floats]:
    """Return the tokens that leave the last block, and their sizes."""
    (count, width), eps = given.shape, float(blocks.eps[0])
    tokens, sizes, registers = aligned_matrix(count, width, np.float32), np.ones(count, np.float32), blocks.registers
    projected, attended = aligned_matrix(count, 3 * width, np.float32), aligned_matrix(count, width, np.float32)
    hidden = aligned_matrix(count, blocks.expand.biases.shape[1], np.float32)
    for token in range(count):
        for channel in range(width):
            tokens[token, channel] = given[token, channel]
    for block, most in enumerate(blocks.counts):
        importance = np.empty(count if most < count else 0, np.float32)
        apply(blocks.project, block, tokens, projected[:count], eps, False)
        attend(projected[:count], np.log2(sizes), attended[:count], importance)
        apply(blocks.write, block, attended[:count], tokens, _AS_THEY_ARE, True)
        if most < count:
            products = products_of_rows(projected[:count], 2 * width, width)
            tokens, sizes = _means(tokens, sizes, _groups(products, importance, registers, most), most)
            count, registers = most, np.ones(registers.sum(), np.bool_)
        apply(blocks.expand, block, tokens, hidden[:count], eps, False)
        _activate(hidden[:count])
        apply(blocks.contract, block, hidden[:count], tokens, _AS_THEY_ARE, True)
    return tokens, sizes


@leaf
def _activate(hidden: Floats) -> None:
    """Apply GELU, and mix: a row is taken as a matrix of `MIXED` rows, which the Hadamard matrix multiplies."""
    width = hidden.shape[1]
    for start in range(0, hidden.size, width):
        for at in range(start, start + width, LANES):
            store(hidden, at, _gelu(load(hidden, at)))
        for gap in (width // MIXED, 4 * width // MIXED, 16 * width // MIXED):
            for group in range(start, start + width, 4 * gap):
                for at in range(group, group + gap, LANES):
                    a, b = load(hidden, at), load(hidden, at + gap)
                    c, d = load(hidden, at + 2 * gap), load(hidden, at + 3 * gap)
                    store(hidden, at, (a + b) + (c + d))
                    store(hidden, at + gap, (a - b) + (c - d))
                    store(hidden, at + 2 * gap, (a + b) - (c + d))
                    store(hidden, at + 3 * gap, (a - b) - (c - d))


@leaf
def _gelu(x: Lanes) -> Lanes:
    """Return x (1 + tanh(√(2/π) (x + 0.044715 x³))) / 2, which is within 0.0005 of the exact GELU."""
    return x / (power_of_two(x * (x * x * -0.10294324 + -2.3022082)) + 1.0)


@kernel
def _groups(products: Floats, importance: Floats, registers: Flags, count: int) -> Ints:
    """Return which of `count` tokens each becomes a part of, by the rule of `merging.merged`."""
    tokens = len(importance)
    scales, costs = np.empty(tokens, np.float32), np.empty(tokens, np.float32)
    offsets, groups = np.zeros(tokens, np.float32), np.empty(tokens, np.int64)
    for token in range(tokens):
        scales[token] = 1 / np.sqrt(products[token, token] + np.float32(1e-12))
        offsets[token] = -1000 if token < len(registers) and registers[token] else 0
    for token in range(tokens):
        cosines, nearest = products[token], np.float32(-1)
        for other in range(tokens):
            cosines[other] = cosines[other] * scales[token] * scales[other] + offsets[other]
            nearest = max(nearest, cosines[other] if importance[other] > importance[token] else np.float32(-1))
        cosines[token], costs[token] = 2, np.inf if offsets[token] else (1 - nearest) * importance[token]
    staying = np.zeros(count, np.int64)
    for token in range(tokens):
        rank = 0
        for other in range(tokens):
            rank += (costs[other] > costs[token]) | ((costs[other] == costs[token]) & (other < token))
        if rank < count:
            staying[rank] = token
    for token in range(tokens):
        best = 0
        for group in range(count):
            best = group if products[token, staying[group]] > products[token, staying[best]] else best
        groups[token] = best
    return groups


@kernel
def _means(tokens: Floats, sizes: Floats, groups: Ints, count: int) -> tuple[Floats, Floats]:
    """Return each group's mean by size, at its parts' mean length, and its size."""
    width, means = tokens.shape[1], aligned_matrix(count, tokens.shape[1], np.float32)
    lengths, totals = np.zeros(count, np.float32), np.zeros(count, np.float32)
    means.fill(0)
    for token, group in enumerate(groups):
        totals[group] += sizes[token]
        lengths[group] += sizes[token] * length(tokens, token * width, width)
        for at in range(0, width, LANES):
            own = load(tokens, token * width + at) * sizes[token]
            store(means, group * width + at, load(means, group * width + at) + own)
    for group in range(count):
        factor = spread(lengths[group] / totals[group] / length(means, group * width, width))
        for at in range(group * width, (group + 1) * width, LANES):
            store(means, at, load(means, at) * factor)
    return means, totals
