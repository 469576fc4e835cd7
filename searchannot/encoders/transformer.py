"""The pre-norm transformer that SigLIP, CLIP and DINOv2 share, arranged to quantise well.

A few channels of these models carry huge values, which 8 bits cannot share with the others.
So the residual stream is kept in a randomly rotated basis, where every channel is about as large
as any other. The rotation is folded into the weights: it is exact, needs no calibration pictures
and costs nothing to run.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from searchannot.encoders.graph import Graph, Linear
from searchannot.indexing.arrays import Floats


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

    def __init__(
        self, graph: Graph, width: int, heads: int, activation: str, eps: float, *, causal: bool = False
    ) -> None:
        """If the model is `causal`, a token attends to none that come after it."""
        self.graph, self._heads, self._activation, self.eps, self._causal = graph, heads, activation, eps, causal
        self._ones = np.ones(width, np.float32)
        self._rotation = _random_rotation(width)
        self.entry = stream_entry(width)
        self._mixing = np.kron(np.eye(heads, dtype=np.float32), _random_rotation(width // heads))

    def normalised(self, x: str) -> str:
        return self.graph.op("SimplifiedLayerNormalization", x, self._ones, epsilon=self.eps, axis=-1)

    def reading(self, norm: Norm, layer: Linear) -> Linear:
        """Return what `norm` and then `layer` become when they are given `normalised` tokens."""
        weight = self._rotation.T @ (norm.gain[:, None] * layer.weight)
        return Linear(weight, norm.shift @ layer.weight + layer.bias)

    def attention(self, query: str, key: str, value: str, *, causal: bool = False) -> str:
        mask = {"unidirectional": 1} if causal else {}
        return self.graph.op("MultiHeadAttention", query, key, value, num_heads=self._heads, **mask)

    def run(self, x: str, blocks: Sequence[Block], wanted: slice | None = None) -> str:
        """Apply the blocks. The last computes only the tokens that are `wanted`: of a causal model, the last one."""
        for block in blocks:
            x = self._feed_forward(self._attend(x, block, wanted if block is blocks[-1] else None), block)
        return x

    def _attend(self, x: str, block: Block, wanted: slice | None) -> str:
        graph, norm = self.graph, block.attention_norm
        asking = asked = self.normalised(x)
        if wanted:
            bounds = [np.array([bound]) for bound in (wanted.start, wanted.stop, 1)]
            x, asking = graph.op("Slice", x, *bounds), graph.op("Slice", asked, *bounds)
        query = graph.linear(asking, self.reading(norm, block.query))
        key = graph.linear(asked, self.reading(norm, block.key))
        value = graph.linear(asked, self.reading(norm, block.value).then(self._mixing))
        unmixed = Linear(self._mixing.T @ block.attended.weight, block.attended.bias).then(self.entry)
        attended = self.attention(query, key, value, causal=self._causal and not wanted)
        return graph.op("Add", x, graph.linear(attended, unmixed))

    def _feed_forward(self, x: str, block: Block) -> str:
        graph = self.graph
        hidden = graph.linear(self.normalised(x), self.reading(block.mlp_norm, block.expand))
        hidden = graph.op(self._activation, hidden)
        return graph.op("Add", x, graph.linear(hidden, block.contract.then(self.entry), spiky=True))


def stream_entry(width: int) -> Floats:
    """Return the matrix that takes a vector into the stream. Centring here leaves the norms only a length to fix."""
    rotation = _random_rotation(width)
    entry: Floats = rotation - rotation.mean(axis=0)
    return entry


@cache
def _random_rotation(size: int) -> Floats:
    # RandomState's stream is frozen, so every NumPy release builds the same graph.
    rotation, _ = np.linalg.qr(np.random.RandomState(size).standard_normal((size, size)))
    return rotation.astype(np.float32)
