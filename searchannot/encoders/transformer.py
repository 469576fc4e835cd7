"""The pre-norm transformer that SigLIP, CLIP and DINOv2 share, arranged to quantise well.

A few channels of these models carry huge values, which 8 bits cannot share with the others.
So the residual stream is kept in a randomly rotated basis, where every channel is about as large
as any other. The rotation is folded into the weights: it is exact, needs no calibration pictures
and costs nothing to run.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from searchannot.encoders.compiled.packing import packed_blocks
from searchannot.encoders.graph import Graph, Linear
from searchannot.encoders.merging import Tokens, merged, watched_attention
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


class Folded(NamedTuple):
    """A block's layers, into which its norms' gains and the stream's rotation are folded."""

    query: Linear
    key: Linear
    value: Linear
    write: Linear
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

    def folded(self, block: Block) -> Folded:
        """Return a block's layers in the stream's basis. Each head's values are rotated too, to quantise well."""
        query, key, value = (self.reading(block.attention_norm, own) for own in (block.query, block.key, block.value))
        write = Linear(self._mixing.T @ block.attended.weight, block.attended.bias).then(self.entry)
        expand = self.reading(block.mlp_norm, block.expand)
        return Folded(query, key, value.then(self._mixing), write, expand, block.contract.then(self.entry))

    def run(self, tokens: Tokens, blocks: Sequence[Block], counts: Sequence[int] | None = None) -> Tokens:
        """Apply the blocks. Between its attention and its MLP, each merges the tokens down to its one of `counts`."""
        graph, counts, folded = self.graph, counts or [len(tokens)] * len(blocks), map(self.folded, blocks)
        if graph.compiled:
            values, sizes = graph.through(packed_blocks(folded, counts, tokens.registers, self.eps), tokens.values)
            return Tokens.plain(values, counts[-1], sizes)
        for block, count in zip(folded, counts, strict=True):
            x, bias = self.normalised(tokens.values), tokens.bias(graph, len(tokens))
            query, key, value = (graph.linear(x, layer) for layer in (block.query, block.key, block.value))
            if count < len(tokens):
                query = graph.op("Mul", query, np.array((self._heads / len(self._ones)) ** 0.5, np.float32))
                attended, importance = watched_attention(graph, query, key, value, self._heads, bias)
                tokens = replace(tokens, values=self._written(tokens.values, attended, block))
                tokens = merged(graph, tokens, value, importance, count)
                x = tokens.values
            else:
                x = self._written(tokens.values, self.attention(query, key, value, bias, causal=self._causal), block)
            tokens = replace(tokens, values=self._feed_forward(x, block))
        return tokens

    def run_for(self, wanted: slice, x: str, count: int, blocks: Sequence[Block]) -> str:
        """Apply the blocks to at most `count` tokens, and return the `wanted` ones.

        The last block computes no others. Of a causal model, only the last token may be wanted.
        """
        graph, last = self.graph, self.folded(blocks[-1])
        x = self.run(Tokens.plain(x, count), blocks[:-1]).values
        asked, bounds = self.normalised(x), [np.array([bound]) for bound in (wanted.start, wanted.stop, 1)]
        query = graph.linear(graph.op("Slice", asked, *bounds), last.query)
        attended = self.attention(query, graph.linear(asked, last.key), graph.linear(asked, last.value))
        return self._feed_forward(self._written(graph.op("Slice", x, *bounds), attended, last), last)

    def _written(self, x: str, attended: str, block: Folded) -> str:
        return self.graph.op("Add", x, self.graph.linear(attended, block.write))

    def _feed_forward(self, x: str, block: Folded) -> str:
        hidden = self.graph.op(self._activation, self.graph.linear(self.normalised(x), block.expand))
        return self.graph.op("Add", x, self.graph.linear(hidden, block.contract, spiky=True))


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
