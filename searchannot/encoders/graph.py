"""Assemble an ONNX graph from NumPy weights, one operator at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from searchannot.indexing.arrays import Floats

_RUNTIME_DOMAIN = "com.microsoft"
_RUNTIME_OPERATORS = {"DynamicQuantizeMatMul", "MultiHeadAttention", "FastGelu", "Gelu", "QuickGelu"}
# AVX2 adds pairs of uint8 x int8 products in 16 bits. Seven-bit weights cannot overflow that,
# so every processor computes the same sums.
_LARGEST_WEIGHT = 63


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


class Graph:
    """A graph under construction. Tensors are passed around by name.

    Their first axis is for pictures. ONNX Runtime is given one at a time, and PyTorch a batch.
    """

    def __init__(self, *, quantised: bool) -> None:
        self._quantised = quantised
        self._nodes: list[onnx.NodeProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._constants: list[onnx.TensorProto] = []

    def input(self, dtype: type[np.generic], shape: Sequence[int | str]) -> str:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info("input", kind, shape))
        return "input"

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
        scales = np.maximum(np.abs(layer.weight).max(axis=0), 1e-12) / _LARGEST_WEIGHT
        weight = np.rint(layer.weight / scales).astype(np.int8)
        if not spiky:
            return self.op("DynamicQuantizeMatMul", x, weight, scales, "", layer.bias)
        peaks = self.op("ReduceMax", x, np.array([-1]))
        peaks = self.op("Max", peaks, np.array(0.25, np.float32))
        product = self.op("DynamicQuantizeMatMul", self.op("Div", x, peaks), weight, scales)
        return self.op("Add", self.op("Mul", product, peaks), layer.bias)

    def finish(self, output: str) -> bytes:
        result = helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "encoder", self._inputs, [result], self._constants)
        versions = [helper.make_opsetid("", 18), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        return bytes(helper.make_model(graph, opset_imports=versions, ir_version=9).SerializeToString())

    def constant(self, array: NDArray[Any]) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name
