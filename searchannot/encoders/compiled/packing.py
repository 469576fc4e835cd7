"""Lay out a tower's blocks for the kernels, in place of adding them to its graph."""

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from searchannot.encoders.compiled.attention import HEAD
from searchannot.encoders.compiled.blocks import MIXED, Blocks
from searchannot.encoders.compiled.layers import Layers, packed
from searchannot.encoders.graph import Linear
from searchannot.indexing.arrays import Flags
from searchannot.indexing.lanes import LANES

_HADAMARD = reduce(np.kron, [np.array([[1, 1], [1, -1]], np.float32)] * (MIXED.bit_length() - 1))


def packed_blocks(blocks: Iterable[Sequence[Linear]], counts: Sequence[int], registers: Flags, eps: float) -> Blocks:
    """Return blocks as the kernels read them. Each is given as the layers of `transformer.Folded`."""
    each = zip(*(map(_packed, _joined(*_checked(block))) for block in blocks), strict=True)
    project, write, expand, contract = (Layers(*map(np.stack, zip(*layers, strict=True))) for layers in each)
    return Blocks(project, write, expand, contract, np.array(counts, np.int64), registers, np.array([eps]))


def _checked(block: Sequence[Linear]) -> Sequence[Linear]:
    """Return a block, unless the kernels, which check no bounds, would overrun it."""
    (width, hidden), shapes = block[-2].weight.shape, [layer.weight.shape for layer in block]
    if shapes != [*[(width, width)] * 4, (width, hidden), (hidden, width)] or width % HEAD or hidden % (MIXED * LANES):
        raise ValueError(f"a block's layers have the shapes {shapes}, which are not those of its config")
    return block


def _joined(
    query: Linear, key: Linear, value: Linear, write: Linear, expand: Linear, contract: Linear
) -> tuple[Linear, ...]:
    """Return the kernels' four layers. Their attention takes powers of 2, and their MLP mixes its hidden values."""
    three = query.scaled(np.full(1, np.log2(np.e) / HEAD**0.5, np.float32)), key, value
    project = Linear(np.hstack([own.weight for own in three]), np.hstack([own.bias for own in three]))
    unmixed = (_HADAMARD / MIXED @ contract.weight.reshape(MIXED, -1)).reshape(contract.weight.shape)
    return project, write, expand, Linear(unmixed, contract.bias)


def _packed(layer: Linear) -> Layers:
    weights, scales = layer.rounded()
    return Layers(*packed(weights), scales, layer.bias)
