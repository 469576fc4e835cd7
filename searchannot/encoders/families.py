"""What is known of each kind of neural model before its weights are read."""

from collections.abc import Mapping
from math import inf
from typing import Any, NamedTuple

_BASE = {"hidden_size": 768, "num_attention_heads": 12, "num_hidden_layers": 12, "layer_norm_eps": 1e-6}
_SIGLIP = _BASE | {"hidden_act": "gelu_pytorch_tanh", "intermediate_size": 3072, "patch_size": 16}
_CLIP = _BASE | {"hidden_act": "quick_gelu", "patch_size": 32, "max_position_embeddings": 77, "layer_norm_eps": 1e-5}


class Family(NamedTuple):
    #: The values that a published config leaves out, for each tower that the model has.
    vision: Mapping[str, Any]
    text: Mapping[str, Any] | None
    #: The files of which one is its tokeniser.
    tokenisers: tuple[str, ...]
    #: The least and the most side that keeps its quality, as a share of the published one. See docs/encoders.md.
    sides: tuple[float, float]
    #: Whether 8-bit products have been shown to keep the vectors of its published weights.
    takes_int8: bool = True

    def completed(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """Return the contents of a `config.json`, with the values that it leaves out."""
        if not self.text:
            return {**self.vision, **config}
        towers = {"vision_config": self.vision, "text_config": self.text}
        return {name: {**usual, **config[name]} for name, usual in towers.items()}


#: By `model_type`, with which an encoder's identity begins.
FAMILIES = {
    "siglip": Family(_SIGLIP, _SIGLIP | {"max_position_embeddings": 64}, ("spiece.model", "tokenizer.model"), (0.7, 2)),
    "clip": Family(
        _CLIP, _CLIP | {"hidden_size": 512, "num_attention_heads": 8}, ("tokenizer.json",), (1, 1), takes_int8=False
    ),
    "dinov2": Family(_BASE | {"hidden_act": "gelu", "patch_size": 14}, None, (), (0.55, inf)),
}
