"""The pre-norm transformer that SigLIP and DINOv2 share, arranged to quantise well.

A few channels of these models carry huge values, which 8 bits cannot share with the others.
So the residual stream is kept in a randomly rotated basis, where every channel is about as large
as any other. The rotation is folded into the weights: it is exact, needs no calibration pictures
and costs nothing to run.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from indexing.arrays import Floats
from searchannot.encoders.graph import Graph, Linear
from searchannot.encoders.tokens import Attention, Tokens, merge_schedule, merged


@dataclass(frozen=True)
class Norm:
    """A layer norm's learned gain and shift."""

    gain: Floats
    shift: Floats


@dataclass(frozen=True)
class Block:
    attention_norm: Norm
    query: Linear
    key: Linear
    value: Linear
    attended: Linear
    mlp_norm: Norm
    expand: Linear
    contract: Linear


class Stream:
    """Reads from and writes to the rotated, centred residual stream of one model."""

    def __init__(self, graph: Graph, width: int, heads: int, activation: str, eps: float) -> None:
        self.graph, self._activation, self.eps = graph, activation, eps
        self.attention = Attention(graph, width, heads)
        self._ones = np.ones(width, np.float32)
        self._rotation = _random_rotation(width)
        #: Takes a vector into the stream. Centring here leaves the norms only a length to fix.
        self.entry: Floats = self._rotation - self._rotation.mean(axis=0)
        self._mixing = np.kron(np.eye(heads, dtype=np.float32), _random_rotation(width // heads))

    def normalised(self, x: str) -> str:
        return self.graph.op("SimplifiedLayerNormalization", x, self._ones, epsilon=self.eps, axis=-1)

    def reading(self, norm: Norm, layer: Linear) -> Linear:
        """What `norm` and then `layer` become when they are given `normalised` tokens."""
        weight = self._rotation.T @ (norm.gain[:, None] * layer.weight)
        return Linear(weight, norm.shift @ layer.weight + layer.bias)

    def run(self, tokens: Tokens, blocks: Sequence[Block], kept: float = 1, wanted: slice | None = None) -> Tokens:
        """Apply the blocks, merging down to the share `kept` of the tokens. The last computes only those `wanted`."""
        schedule = merge_schedule(tokens.count, kept, len(blocks))
        for depth, block in enumerate(blocks):
            tokens = self._attend(tokens, block, schedule.get(depth), wanted if block is blocks[-1] else None)
            tokens = replace(tokens, values=self._feed_forward(tokens.values, block))
        return tokens

    def _attend(self, tokens: Tokens, block: Block, merge_to: int | None, wanted: slice | None) -> Tokens:
        graph, norm, x = self.graph, block.attention_norm, tokens.values
        asking = asked = self.normalised(x)
        if wanted:
            bounds = [np.array([bound]) for bound in (wanted.start, wanted.stop, 1)]
            x, asking = graph.op("Slice", x, *bounds), graph.op("Slice", asked, *bounds)
        query = graph.linear(asking, self.reading(norm, block.query))
        key = graph.linear(asked, self.reading(norm, block.key))
        value = graph.linear(asked, self.reading(norm, block.value).then(self._mixing))
        unmixed = Linear(self._mixing.T @ block.attended.weight, block.attended.bias).then(self.entry)

        def plus(attended: str) -> Tokens:
            return replace(tokens, values=graph.op("Add", x, graph.linear(attended, unmixed)))

        if merge_to is None:
            return plus(self.attention(query, key, value, tokens.sizes))
        shares = self.attention.shares(query, key, tokens.sizes)
        return merged(graph, plus(self.attention.gather(shares, value)), shares, merge_to)

    def _feed_forward(self, x: str, block: Block) -> str:
        graph = self.graph
        hidden = graph.linear(self.normalised(x), self.reading(block.mlp_norm, block.expand))
        hidden = graph.op(self._activation, hidden)
        return graph.op("Add", x, graph.linear(hidden, block.contract.then(self.entry), spiky=True))


def _random_rotation(size: int) -> Floats:
    # RandomState's stream is frozen, so every NumPy release builds the same graph.
    rotation, _ = np.linalg.qr(np.random.RandomState(size).standard_normal((size, size)))
    return rotation.astype(np.float32)
