"""SigLIP's blocks as kernels of our own, for the processors on which they outrun ONNX Runtime."""

from collections.abc import Mapping
from typing import Any

from numba.core import codegen, config

#: The shape of the blocks that the kernels have been shown to run well: those of SigLIP's base models.
_SHAPE = {"hidden_size": 768, "num_attention_heads": 12, "intermediate_size": 3072, "hidden_act": "gelu_pytorch_tanh"}


def can_run(tower: Mapping[str, Any]) -> bool:
    """Tell whether the kernels suit a tower's config, and this processor. With AMX, ONNX Runtime needs no help."""
    host: Any = codegen.get_host_cpu_features
    features = set((host() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(","))
    has_instructions = {"+avx512vnni", "+avx512bf16"} <= features and "+amx-int8" not in features
    return has_instructions and all(tower[key] == value for key, value in _SHAPE.items())
