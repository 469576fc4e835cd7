"""The pre-norm transformer that SigLIP, CLIP and DINOv2 share, arranged to quantise well.

A few channels of these models carry huge values, which 8 bits cannot share with the others.
So the residual stream is kept in a randomly rotated basis, where every channel is about as large
as any other. The rotation is folded into the weights: it is exact, needs no calibration pictures
and costs nothing to run.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from searchannot.encoders.graph import Graph, Linear
from searchannot.encoders.merging import SIZE_POWER, Tokens, merged, watched_attention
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

    def attention(self, query: str, key: str, value: str, bias: str | None = None, *, causal: bool = False) -> str:
        mask, biases = {"unidirectional": 1} if causal else {}, ("", "", bias) if bias else ()
        return self.graph.op("MultiHeadAttention", query, key, value, *biases, num_heads=self._heads, **mask)

    def run(self, x: str, blocks: Sequence[Block], wanted: slice | None = None) -> str:
        """Apply the blocks. The last computes only the tokens that are `wanted`: of a causal model, the last one."""
        for block in blocks:
            x = self._feed_forward(self._attend(x, block, wanted if block is blocks[-1] else None), block)
        return x

    def run_merging(self, tokens: Tokens, blocks: Sequence[Block], counts: Sequence[int]) -> Tokens:
        """Apply the blocks. Between its attention and its MLP, each merges the tokens down to its count."""
        graph = self.graph
        for block, count in zip(blocks, counts, strict=True):
            x, bias = self.normalised(tokens.values), tokens.bias(graph, len(tokens), SIZE_POWER)
            query, key, value = self._projections(x, x, block)
            if count < len(tokens):
                query = graph.op("Mul", query, np.array((self._heads / len(self._ones)) ** 0.5, np.float32))
                attended, importance = watched_attention(graph, query, key, value, self._heads, bias)
                tokens = replace(tokens, values=self._written(tokens.values, attended, block))
                tokens = merged(graph, tokens, value, importance, count)
                x = tokens.values
            else:
                x = self._written(tokens.values, self.attention(query, key, value, bias), block)
            tokens = replace(tokens, values=self._feed_forward(x, block))
        return tokens

    def _attend(self, x: str, block: Block, wanted: slice | None) -> str:
        asking = asked = self.normalised(x)
        if wanted:
            bounds = [np.array([bound]) for bound in (wanted.start, wanted.stop, 1)]
            x, asking = self.graph.op("Slice", x, *bounds), self.graph.op("Slice", asked, *bounds)
        attended = self.attention(*self._projections(asking, asked, block), causal=self._causal and not wanted)
        return self._written(x, attended, block)

    def _projections(self, asking: str, asked: str, block: Block) -> tuple[str, str, str]:
        """Return the queries, the keys and the values. Each head's values are rotated, to quantise well."""
        graph, norm = self.graph, block.attention_norm
        return (
            graph.linear(asking, self.reading(norm, block.query)),
            graph.linear(asked, self.reading(norm, block.key)),
            graph.linear(asked, self.reading(norm, block.value).then(self._mixing)),
        )

    def _written(self, x: str, attended: str, block: Block) -> str:
        unmixed = Linear(self._mixing.T @ block.attended.weight, block.attended.bias).then(self.entry)
        return self.graph.op("Add", x, self.graph.linear(attended, unmixed))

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
