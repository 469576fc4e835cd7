"""Attention over a picture's tokens, and merging the tokens that add least.

Merging follows ToMe (Bolya et al. 2023) in that a merged token counts in attention once for each patch that
it stands for. It departs in the choice: those stay that draw much attention and are unlike any that draws more.
"""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from searchannot.encoders.graph import Graph

# The depths, in twelfths, at which to merge. Before them, tokens that look alike still differ in what they
# will become; after them, there is little left to save.
_DEPTHS = (3, 4, 5, 7)
_ONE = np.ones((), np.float32)
_LAST_AXIS = np.array([-1])


@dataclass(frozen=True)
class Tokens:
    #: Of shape (pictures, count, width).
    values: str
    count: int
    #: How many patches each stands for, of shape (pictures, 1, count). None until some are merged.
    sizes: str | None = None
    #: Whether the first is a class token, which is never merged.
    has_class: bool = False


def merge_schedule(count: int, kept: float, depth: int) -> dict[int, int]:
    """By block, the number of tokens that it leaves. Each step keeps the same share."""
    steps = enumerate(_DEPTHS, 1) if kept < 1 else ()
    return {at * depth // 12: round(count * kept ** (step / len(_DEPTHS))) for step, at in steps}


@dataclass(frozen=True)
class Attention:
    graph: Graph
    width: int
    heads: int

    def __call__(self, query: str, key: str, value: str, sizes: str | None) -> str:
        if sizes is None:
            return self.graph.op("MultiHeadAttention", query, key, value, num_heads=self.heads)
        return self.gather(self.shares(query, key, sizes), value)

    def shares(self, query: str, key: str, sizes: str | None) -> str:
        """Of shape (pictures, heads, queries, keys)."""
        op = self.graph.op
        query = op("Mul", query, np.array((self.width / self.heads) ** -0.5, np.float32))
        scores = op("MatMul", self._by_head(query, [0, 2, 1, 3]), self._by_head(key, [0, 2, 3, 1]))
        if sizes:
            scores = op("Add", scores, op("Reshape", op("Log", sizes), np.array([0, 1, 1, -1])))
        return op("Softmax", scores)

    def gather(self, shares: str, value: str) -> str:
        op = self.graph.op
        gathered = op("Transpose", op("MatMul", shares, self._by_head(value, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        return op("Reshape", gathered, np.array([0, 0, -1]))

    def _by_head(self, x: str, order: list[int]) -> str:
        return self.graph.op("Transpose", self.graph.op("Reshape", x, np.array([0, 0, self.heads, -1])), perm=order)


def merged(graph: Graph, tokens: Tokens, shares: str, count: int) -> Tokens:
    """Merge down to `count` tokens, given the attention that they have just paid each other."""
    op, x = graph.op, tokens.values
    drawn = op("Reshape", op("ReduceMean", shares, np.array([1, 2])), np.array([0, 1, -1]))
    # A token must be its own nearest even beside an equal one, or its group would be empty.
    favour = np.eye(tokens.count, dtype=np.float32)
    if tokens.has_class:
        drawn = op("Add", drawn, 1000 * favour[0])
        favour[0, 1:] = favour[1:, 0] = -4
    lengths = op("ReduceL2", x, _LAST_AXIS)
    directions = op("Div", x, lengths)
    cosines = op("Add", op("MatMul", directions, _transposed(graph, directions)), favour)

    own = _transposed(graph, drawn)
    nearest_better = op("ReduceMax", op("Where", op("Greater", drawn, own), cosines, -_ONE), _LAST_AXIS)
    staying = op("TopK", op("Mul", op("Sub", _ONE, nearest_better), own), np.array([count]), axis=1)
    groups = op("ArgMax", op("GatherND", cosines, staying, batch_dims=1), axis=1)
    members = op("Cast", op("Equal", groups, np.arange(count)[:, None]), to=TensorProto.FLOAT)

    weights = op("Mul", members, drawn)
    weights = op("Div", weights, op("ReduceSum", weights, _LAST_AXIS))
    means = op("MatMul", weights, x)
    # A mean is shorter than its members, and later blocks would move it further than they moved them.
    stretch = op("Div", op("MatMul", weights, lengths), op("ReduceL2", means, _LAST_AXIS))
    sizes = op("ReduceSum", op("Mul", members, tokens.sizes or _ONE), _LAST_AXIS)
    return Tokens(op("Mul", means, stretch), count, _transposed(graph, sizes), tokens.has_class)


def _transposed(graph: Graph, x: str) -> str:
    return graph.op("Transpose", x, perm=[0, 2, 1])
