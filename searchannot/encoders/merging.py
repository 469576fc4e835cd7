"""Merge alike tokens on their way through a transformer, so that its later blocks have fewer to compute.

As in Token Merging, a token has a size: the number of patches that it stands for, by which attention weighs it.
Here the tokens that go are those that are both little attended to and like another.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from searchannot.encoders.graph import Graph
from searchannot.indexing.arrays import Flags

# Added to a cosine or to a cost, this outweighs any other.
_DECISIVE = np.float32(1000)


@dataclass(frozen=True)
class Tokens:
    """A picture's tokens at one point in a graph."""

    #: Of shape (pictures, tokens, width).
    values: str
    #: Which tokens are registers, where the model keeps notes on the whole picture. They merge with no other.
    registers: Flags
    #: Of shape (pictures, 1, tokens), or None while every token is one patch.
    sizes: str | None = None

    @classmethod
    def plain(cls, values: str, count: int, sizes: str | None = None) -> Self:
        """Return tokens of which none is a register."""
        return cls(values, np.zeros(count, bool), sizes)

    def __len__(self) -> int:
        return len(self.registers)

    def bias(self, graph: Graph, queries: int) -> str | None:
        """Return what attention adds to its scores for the tokens' sizes, of shape (pictures, 1, queries, tokens)."""
        if not self.sizes:
            return None
        logarithms = graph.op("Reshape", graph.op("Log", self.sizes), np.array([0, 1, 1, -1]))
        return graph.op("Mul", logarithms, np.ones((queries, 1), np.float32))


def watched_attention(graph: Graph, query: str, key: str, value: str, heads: int, bias: str | None) -> tuple[str, str]:
    """Return attention's output, and how much each token adds to it, of shape (pictures, 1, tokens).

    `query` is already scaled.
    """
    op = graph.op

    def by_head(x: str, order: list[int]) -> str:
        return op("Transpose", op("Reshape", x, np.array([0, 0, heads, -1])), perm=order)

    scores, value = op("MatMul", by_head(query, [0, 2, 1, 3]), by_head(key, [0, 2, 3, 1])), by_head(value, [0, 2, 1, 3])
    shares = op("Softmax", op("Add", scores, bias) if bias else scores, axis=-1)
    output = op("Reshape", op("Transpose", op("MatMul", shares, value), perm=[0, 2, 1, 3]), np.array([0, 0, -1]))
    lengths = op("Reshape", op("ReduceL2", value, np.array([-1])), np.array([0, 0, 1, -1]))
    added = op("Mul", op("ReduceMean", shares, np.array([2])), lengths)
    return output, op("Reshape", op("ReduceMean", added, np.array([1])), np.array([0, 1, -1]))


def merged(graph: Graph, tokens: Tokens, features: str, importance: str, count: int) -> Tokens:
    """Return `count` tokens: those that would cost most to lose, each averaged with the others that are most like it.

    A token's cost is its `importance` times the cosine distance of its `features` from a more important token's.
    """
    op, last, registers = graph.op, np.array([-1]), tokens.registers

    def turned(x: str) -> str:
        return op("Transpose", x, perm=[0, 2, 1])

    features = op("Div", features, op("ReduceL2", features, last))
    # A token that stays must be nearest to itself, even beside its equal.
    offsets = np.where(np.eye(len(tokens), dtype=bool), 1, -_DECISIVE * (registers | registers[:, None]))
    cosines = op("Add", op("MatMul", features, turned(features)), offsets.astype(np.float32))
    own = turned(importance)
    nearest = op("ReduceMax", op("Where", op("Less", own, importance), cosines, np.array(-1, np.float32)), last)
    costs = op("Mul", op("Sub", np.array(1, np.float32), nearest), own)
    staying = graph.largest(op("Where", registers[:, None], np.array(np.inf, np.float32), costs), count)

    members = op("Hardmax", op("GatherND", cosines, staying, batch_dims=1), axis=1)
    members = op("Mul", members, tokens.sizes) if tokens.sizes else members
    sums, sizes = op("MatMul", members, tokens.values), op("ReduceSum", members, last)
    # A mean is shorter than its parts, so that the next block would change it more. It is given their mean length.
    lengths = op("Div", op("MatMul", members, op("ReduceL2", tokens.values, last)), sizes)
    values = op("Mul", sums, op("Div", lengths, op("ReduceL2", sums, last)))
    return Tokens(values, np.arange(count) < registers.sum(), turned(sizes))
