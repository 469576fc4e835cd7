"""Run the same graphs with PyTorch, on a batch at a time."""

import threading
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional

from searchannot.indexing.arrays import Floats

# All inputs of these but the first are shapes, bounds or axes, which as tensors would stall a GPU.
_TAKE_NUMBERS = ("Reshape", "Slice", "Reduce", "TopK")


def _attention(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None, *, num_heads: int, unidirectional: int = 0
) -> Tensor:
    query = query.to(key.dtype).expand(len(key), -1, -1)
    query, key, value = (part.unflatten(-1, (num_heads, -1)).transpose(1, 2) for part in (query, key, value))
    bias = None if bias is None else bias.to(key.dtype)
    attended = functional.scaled_dot_product_attention(query, key, value, bias, is_causal=bool(unidirectional))
    return attended.transpose(1, 2).flatten(2)


#: Only as much of each operator as our graphs use.
_OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": torch.add,
    "Cast": lambda x, to: x.float(),
    "Concat": lambda shared, x, axis: torch.cat([shared.expand(len(x), -1, -1), x], axis),
    "Div": torch.div,
    "DynamicQuantizeMatMul": lambda x, weight, bias=None: functional.linear(x.to(weight.dtype), weight, bias),
    "FastGelu": partial(functional.gelu, approximate="tanh"),
    "GatherND": lambda x, positions, batch_dims: x.take_along_dim(positions, 1),
    "Gelu": functional.gelu,
    "Hardmax": lambda x, axis: torch.zeros_like(x).scatter(axis, x.argmax(axis, keepdim=True), 1),
    "LayerNormalization": lambda x, gain, shift, epsilon: functional.layer_norm(x, gain.shape, gain, shift, epsilon),
    "Less": torch.lt,
    "Log": torch.log,
    "MatMul": lambda x, y: x @ y if x.dtype == y.dtype else x.float() @ y.float(),
    "Max": torch.maximum,
    "Mul": torch.mul,
    "MultiHeadAttention": _attention,
    "QuickGelu": lambda x: x * torch.sigmoid(1.702 * x),
    "ReduceL2": lambda x, axes: torch.linalg.vector_norm(x, dim=axes, keepdim=True, dtype=torch.float32),
    "ReduceMax": partial(torch.amax, keepdim=True),
    "ReduceMean": partial(torch.mean, keepdim=True),
    "ReduceSum": partial(torch.sum, keepdim=True),
    "Reshape": lambda x, shape: x.reshape([size or x.shape[axis] for axis, size in enumerate(shape)]),
    "Shape": lambda x, start, end: x.shape[start:end],
    "SimplifiedLayerNormalization": lambda x, gain, epsilon, axis: functional.rms_norm(x, gain.shape, gain, epsilon),
    "Slice": lambda x, start, stop, axes: x[(*[slice(None)] * axes[0], slice(start[0], stop[0]))],
    "Softmax": lambda x, axis: x.softmax(axis),
    "Sub": torch.sub,
    "TopK": lambda x, count, axis: x.topk(count[0], axis).indices,
    "Transpose": lambda x, perm: x.permute(perm),
    "Where": torch.where,
}


class _Step(NamedTuple):
    operator: Callable[..., Tensor]
    #: Earlier steps' outputs by name, and constants.
    inputs: list[Any]
    output: str


def gpu_count() -> int:
    """Return the number of GPUs that PyTorch sees, without starting on any."""
    return int(torch.cuda.device_count())


class TorchSession:
    """Runs a graph on one of PyTorch's devices.

    With `half`, layers that have 8-bit weights multiply in float16. The residual stream is always float32.
    """

    def __init__(self, path: Path, device: str, *, half: bool) -> None:
        self._device, self._lock = torch.device(device), threading.Lock()
        self._quick_dtype = torch.float16 if half else torch.float32
        graph = onnx.load(path).graph
        arrays = {constant.name: numpy_helper.to_array(constant) for constant in graph.initializer}
        self._steps = [self._step(node, arrays) for node in graph.node]
        self._last_use = {name: step for step in self._steps for name in step.inputs if isinstance(name, str)}

    def __call__(self, inputs: NDArray[Any]) -> Floats:
        try:
            vectors: Floats = self._run(inputs).cpu().numpy()
        except torch.cuda.OutOfMemoryError as error:
            raise MemoryError from error
        return vectors

    def _run(self, inputs: NDArray[Any]) -> Tensor:
        # One batch at a time bounds the GPU's memory. The next is queued while this one's result is awaited.
        with self._lock, torch.inference_mode():
            live = {"input": self._tensor(inputs)}
            for step in self._steps:
                result = step.operator(*(live[name] if isinstance(name, str) else name for name in step.inputs))
                live = {name: value for name, value in live.items() if self._last_use[name] is not step}
                live[step.output] = result
        return result

    def _step(self, node: onnx.NodeProto, arrays: Mapping[str, NDArray[Any]]) -> _Step:
        first, *others = (arrays.get(name, name) for name in node.input if name)
        rest: list[Any] = others
        if node.op_type.startswith(_TAKE_NUMBERS):
            rest = [numbers if isinstance(numbers, str) else numbers.tolist() for numbers in rest]
        elif node.op_type == "DynamicQuantizeMatMul":
            weight, scales, *bias = rest
            rest = [self._tensor(array).to(self._quick_dtype) for array in ((weight * scales).T, *bias)]
        inputs = [self._tensor(given) if isinstance(given, np.ndarray) else given for given in (first, *rest)]
        attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        return _Step(partial(_OPERATORS[node.op_type], **attributes), inputs, node.output[-1])

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.tensor(array, device=self._device)
