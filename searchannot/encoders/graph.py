"""Assemble an ONNX graph from NumPy weights, one operator at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from searchannot.encoders.compiled.blocks import Blocks
from searchannot.encoders.compiled.layers import LARGEST
from searchannot.encoders.compiled.tower import Tower
from searchannot.indexing.arrays import Floats

_RUNTIME_DOMAIN = "com.microsoft"
_RUNTIME_OPERATORS = {"DynamicQuantizeMatMul", "MultiHeadAttention", "FastGelu", "Gelu", "QuickGelu"}


@dataclass(frozen=True)
class Linear:
    """The map x @ weight + bias, with weight of shape (inputs, outputs)."""

    weight: Floats
    bias: Floats

    def then(self, matrix: Floats) -> "Linear":
        """Return this map followed by a matrix."""
        return Linear(self.weight @ matrix, self.bias @ matrix)

    def scaled(self, factors: Floats) -> "Linear":
        """Return this map followed by one factor for each output."""
        return Linear(self.weight * factors, self.bias * factors)

    def rounded(self) -> tuple[NDArray[np.int8], Floats]:
        """Return the weights in 7 bits, and the unit of each output's.

        AVX2 adds pairs of uint8 x int8 products in 16 bits, which 8-bit weights could overflow.
        """
        scales = np.maximum(np.abs(self.weight).max(axis=0), 1e-12) / LARGEST
        return np.rint(self.weight / scales).astype(np.int8), scales


class Graph:
    """A graph under construction. Tensors are passed around by name.

    Their first axis is for pictures. ONNX Runtime is given one at a time, and PyTorch a batch.
    """

    def __init__(self, *, quantised: bool, compiled: bool = False) -> None:
        """A `compiled` graph leaves the transformer's blocks to our kernels, so it is in two parts."""
        self._quantised, self.compiled = quantised, compiled
        #: The first part, and the blocks that follow it.
        self._start: tuple[bytes, Blocks] | None = None
        self._nodes: list[onnx.NodeProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._constants: list[onnx.TensorProto] = []

    def input(self, dtype: type[np.generic], shape: Sequence[int | str], name: str = "input") -> str:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def op(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Add an operator, whose inputs are tensors' names or constant arrays."""
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        output = f"{operator}_{len(self._nodes)}"
        domain = _RUNTIME_DOMAIN if operator in _RUNTIME_OPERATORS else ""
        self._nodes.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return output

    def largest(self, x: str, count: int) -> str:
        """Return the positions of the largest values along the second axis, largest first."""
        values = self.op("TopK", x, np.array([count]), axis=1)
        self._nodes[-1].output.append(positions := f"{values}_positions")
        return positions

    def exact_linear(self, x: str, layer: Linear) -> str:
        return self.op("Add", self.op("MatMul", x, layer.weight), layer.bias)

    def linear(self, x: str, layer: Linear, *, spiky: bool = False) -> str:
        """Apply a layer, in 8-bit integers if the graph is quantised.

        The runtime picks one scale for all of `x`. Where a few tokens are far larger than the
        rest (`spiky`), each is first divided by its own peak, so that the small ones survive.
        """
        if not self._quantised:
            return self.exact_linear(x, layer)
        weight, scales = layer.rounded()
        if not spiky:
            return self.op("DynamicQuantizeMatMul", x, weight, scales, "", layer.bias)
        peaks = self.op("ReduceMax", x, np.array([-1]))
        peaks = self.op("Max", peaks, np.array(0.25, np.float32))
        product = self.op("DynamicQuantizeMatMul", self.op("Div", x, peaks), weight, scales)
        return self.op("Add", self.op("Mul", product, peaks), layer.bias)

    def through(self, blocks: Blocks, x: str) -> tuple[str, str]:
        """End the first part at `x`. Returns the second's inputs: the tokens that leave `blocks`, and their sizes."""
        self._start = self._serialised(x), blocks
        self._nodes, self._inputs, self._constants = [], [], []
        count, width = int(blocks.counts[-1]), blocks.write.biases.shape[1]
        return self.input(np.float32, [1, count, width]), self.input(np.float32, [1, 1, count], "sizes")

    def finish(self, output: str) -> bytes:
        """Return the contents of an ONNX file or, if the graph is compiled, of a `Tower`'s."""
        return Tower(*self._start, self._serialised(output)).saved() if self._start else self._serialised(output)

    def _serialised(self, output: str) -> bytes:
        result = helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "encoder", self._inputs, [result], self._constants)
        versions = [helper.make_opsetid("", 18), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        return bytes(helper.make_model(graph, opset_imports=versions, ir_version=9).SerializeToString())

    def constant(self, array: NDArray[Any]) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name
