"""Turn the published SigLIP and DINOv2 weights into graphs from pixels, or words, to one vector."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from safetensors import safe_open

from searchannot.encoders.graph import Graph, Linear
from searchannot.encoders.preprocessing import Preprocessing
from searchannot.encoders.transformer import Block, Norm, Stream, stream_entry
from searchannot.indexing.arrays import Floats

_CLASS_TOKEN = slice(0, 1)


@dataclass(frozen=True)
class Weights:
    """The tensors of a checkpoint whose names begin with `prefix`."""

    read: Callable[[str], Floats]
    prefix: str = ""

    @classmethod
    def open(cls, path: Path) -> "Weights":
        def read(name: str) -> Floats:
            with safe_open(path, "np") as tensors:
                tensor: Floats = tensors.get_tensor(name).astype(np.float32, copy=False)
            if not np.isfinite(tensor).all():
                raise ValueError(f"its tensor {name} is not finite")
            return tensor

        return cls(read)

    def __getitem__(self, name: str) -> Floats:
        return self.read(self.prefix + name)

    def under(self, name: str) -> "Weights":
        return Weights(self.read, f"{self.prefix}{name}.")

    def linear(self, name: str) -> Linear:
        return Linear(self[f"{name}.weight"].T, self[f"{name}.bias"])

    def norm(self, name: str) -> Norm:
        return Norm(self[f"{name}.weight"], self[f"{name}.bias"])


def siglip_vision(graph: Graph, weights: Weights, config: Mapping[str, Any], pixels: Preprocessing) -> str:
    config, weights = config["vision_config"], weights.under("vision_model")
    positions = weights["embeddings.position_embedding.weight"]
    stream, blocks = _siglip_stream(graph, weights, config)
    x = _embed_patches(stream, weights.under("embeddings.patch_embedding"), positions, pixels)
    tokens = stream.run(x, blocks)

    # The head: a learned probe attends to every token, and an MLP refines what it gathered.
    head, final_norm = weights.under("head"), weights.norm("post_layernorm")
    matrices = np.split(head["attention.in_proj_weight"].T, 3, axis=1)
    query, key, value = map(Linear, matrices, np.split(head["attention.in_proj_bias"], 3))
    x = stream.normalised(tokens)
    x = stream.attention(
        graph.constant(head["probe"] @ query.weight + query.bias),
        graph.linear(x, stream.reading(final_norm, key)),
        graph.linear(x, stream.reading(final_norm, value)),
    )
    x = graph.exact_linear(x, head.linear("attention.out_proj"))
    norm = head.norm("layernorm")
    hidden = graph.op("LayerNormalization", x, norm.gain, norm.shift, epsilon=stream.eps)
    hidden = graph.op("FastGelu", graph.exact_linear(hidden, head.linear("mlp.fc1")))
    return graph.op("Add", x, graph.exact_linear(hidden, head.linear("mlp.fc2")))


def siglip_embeddings(weights: Weights) -> Floats:
    """Return each token's embedding, in the basis of the text tower's stream."""
    embeddings = weights["text_model.embeddings.token_embedding.weight"]
    return embeddings @ stream_entry(embeddings.shape[1])


def siglip_text(graph: Graph, weights: Weights, config: Mapping[str, Any]) -> str:
    """Add the steps from a padded sentence's `siglip_embeddings` to its vector, which the last token carries."""
    weights = weights.under("text_model")
    stream, blocks = _siglip_stream(graph, weights, config["text_config"])
    positions = weights["embeddings.position_embedding.weight"]
    x = graph.op("Add", graph.input(np.float32, [1, *positions.shape]), positions @ stream.entry)
    count = len(positions)
    x = stream.normalised(stream.run(x, blocks, slice(count - 1, count)))
    return graph.exact_linear(x, stream.reading(weights.norm("final_layer_norm"), weights.linear("head")))


def dinov2(
    graph: Graph, weights: Weights, config: Mapping[str, Any], pixels: Preprocessing, tokens: slice = _CLASS_TOKEN
) -> str:
    width = config["hidden_size"]
    stream = Stream(graph, width, config["num_attention_heads"], "Gelu", config["layer_norm_eps"])
    positions = weights["embeddings.position_embeddings"][0]
    x = _embed_patches(stream, weights.under("embeddings.patch_embeddings.projection"), positions[1:], pixels)
    x = graph.op("Concat", (weights["embeddings.cls_token"] + positions[0]) @ stream.entry, x, axis=1)
    layers = range(config["num_hidden_layers"])
    blocks = [_dinov2_block(weights.under(f"encoder.layer.{n}")) for n in layers]
    x = stream.normalised(stream.run(x, blocks, tokens))
    unchanged = Linear(np.eye(width, dtype=np.float32), np.zeros(width, np.float32))
    return graph.exact_linear(x, stream.reading(weights.norm("layernorm"), unchanged))


def _siglip_stream(graph: Graph, tower: Weights, config: Mapping[str, Any]) -> tuple[Stream, list[Block]]:
    """A published config leaves out the values that are the base model's."""
    heads, eps = config.get("num_attention_heads", 12), config.get("layer_norm_eps", 1e-6)
    blocks = [_siglip_block(tower.under(f"encoder.layers.{n}")) for n in range(config.get("num_hidden_layers", 12))]
    return Stream(graph, config.get("hidden_size", 768), heads, "FastGelu", eps), blocks


def _siglip_block(weights: Weights) -> Block:
    return Block(
        attention_norm=weights.norm("layer_norm1"),
        query=weights.linear("self_attn.q_proj"),
        key=weights.linear("self_attn.k_proj"),
        value=weights.linear("self_attn.v_proj"),
        attended=weights.linear("self_attn.out_proj"),
        mlp_norm=weights.norm("layer_norm2"),
        expand=weights.linear("mlp.fc1"),
        contract=weights.linear("mlp.fc2"),
    )


def _dinov2_block(weights: Weights) -> Block:
    return Block(
        attention_norm=weights.norm("norm1"),
        query=weights.linear("attention.attention.query"),
        key=weights.linear("attention.attention.key"),
        value=weights.linear("attention.attention.value"),
        attended=weights.linear("attention.output.dense").scaled(weights["layer_scale1.lambda1"]),
        mlp_norm=weights.norm("norm2"),
        expand=weights.linear("mlp.fc1"),
        contract=weights.linear("mlp.fc2").scaled(weights["layer_scale2.lambda1"]),
    )


def _embed_patches(stream: Stream, projection: Weights, positions: Floats, pixels: Preprocessing) -> str:
    """Add the steps from an RGB picture of bytes to tokens. The pixel normalisation is folded into the weights."""
    graph, kernel = stream.graph, projection["weight"].transpose(2, 3, 1, 0)
    patch, width = kernel.shape[0], kernel.shape[-1]
    grid, rest = divmod(pixels.side, patch)
    x = graph.input(np.uint8, [1, pixels.side, pixels.side, 3])
    for axis in (1, 2) if rest else ():  # As published, patches of 14 leave out the last 6 of 384 pixels.
        x = graph.op("Slice", x, *(np.array([bound]) for bound in (0, grid * patch, axis)))
    x = graph.op("Reshape", x, np.array([0, grid, patch, grid, patch * 3]))
    x = graph.op("Reshape", graph.op("Transpose", x, perm=[0, 1, 3, 2, 4]), np.array([0, grid**2, -1]))
    kernel = kernel / np.array(pixels.std, np.float32)[:, None]
    offset = (kernel * np.array(pixels.mean, np.float32)[:, None]).sum(axis=(0, 1, 2))
    layer = Linear(kernel.reshape(-1, width) / 255, projection["bias"] - offset + _resample_grid(positions, grid))
    return graph.exact_linear(graph.op("Cast", x, to=1), layer.then(stream.entry))


def _resample_grid(positions: Floats, side: int) -> Floats:
    """Return the position embeddings for another input size. OpenCV's bicubic kernel is PyTorch's."""
    trained = round(len(positions) ** 0.5)
    planes = np.ascontiguousarray(positions.T).reshape(-1, trained, trained)
    resized = [cv2.resize(plane, (side, side), interpolation=cv2.INTER_CUBIC) for plane in planes]
    return np.array(resized, np.float32).reshape(-1, side * side).T
