"""SigLIP's blocks as kernels of our own, for the processors on which they outrun ONNX Runtime."""

from collections.abc import Mapping
from typing import Any

from numba.core import codegen
from numba.core import config as numba_config

#: The shape of the blocks that the kernels have been shown to run well: those of SigLIP's base models.
_SHAPE = {"hidden_size": 768, "num_attention_heads": 12, "intermediate_size": 3072, "hidden_act": "gelu_pytorch_tanh"}


def suits_tower(config: Mapping[str, Any]) -> bool:
    return all(config[key] == value for key, value in _SHAPE.items())


def suits_processor() -> bool:
    """Tell whether numba may use the kernels' instructions here. With AMX, ONNX Runtime needs no help."""
    host: Any = codegen.get_host_cpu_features
    features = set((host() if numba_config.CPU_FEATURES is None else numba_config.CPU_FEATURES).split(","))
    return {"+avx512vnni", "+avx512bf16"} <= features and "+amx-int8" not in features
