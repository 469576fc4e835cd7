"""Turn the published SigLIP, CLIP and DINOv2 weights into graphs from pixels, or words, to one vector."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from safetensors import safe_open

from searchannot.encoders.graph import Graph, Linear
from searchannot.encoders.merging import Tokens
from searchannot.encoders.preprocessing import Preprocessing
from searchannot.encoders.reduction import Reduction
from searchannot.encoders.transformer import Block, Norm, Stream, stream_entry
from searchannot.indexing.arrays import Floats

_CLASS_TOKEN, _LAST_TOKEN = slice(0, 1), slice(-1, 1 << 30)
_ACTIVATIONS = {"gelu": "Gelu", "gelu_pytorch_tanh": "FastGelu", "quick_gelu": "QuickGelu"}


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

    def projection(self, name: str) -> Linear:
        """Return a layer that has no bias."""
        weight = self[f"{name}.weight"].T
        return Linear(weight, np.zeros(weight.shape[1], np.float32))

    def norm(self, name: str) -> Norm:
        return Norm(self[f"{name}.weight"], self[f"{name}.bias"])


def siglip_vision(graph: Graph, weights: Weights, config: Mapping[str, Any], pixels: Preprocessing) -> str:
    config, weights = config["vision_config"], weights.under("vision_model")
    positions = weights["embeddings.position_embedding.weight"]
    stream, blocks = _stream(graph, config), _blocks(weights, config)
    patches = weights.under("embeddings.patch_embedding")
    x, layer = _patches(graph, patches["weight"], patches["bias"], positions, pixels)
    tokens = stream.run(Tokens.plain(graph.exact_linear(x, layer.then(stream.entry)), len(layer.bias)), blocks)
    return _siglip_head(stream, weights, tokens.values, None, graph.exact_linear)


def reduced_siglip_vision(
    graph: Graph, weights: Weights, config: Mapping[str, Any], pixels: Preprocessing, reduction: Reduction
) -> str:
    config, read = config["vision_config"], weights.read
    weights = Weights(lambda name: reduction.corrected(name, read(name))).under("vision_model")
    stream, patches = _stream(graph, config), weights.under("embeddings.patch_embedding")
    extra, positions = np.split(reduction.positions, [-((pixels.side // config["patch_size"]) ** 2)])
    x, layer = _patches(graph, patches["weight"], patches["bias"], positions, pixels)
    x = graph.exact_linear(x, layer.then(stream.entry))
    if len(extra):
        x = graph.op("Concat", (extra + patches["bias"])[None] @ stream.entry, x, axis=1)
    tokens = stream.run(Tokens(x, reduction.registers), _blocks(weights, config), reduction.counts)
    # Beside so little other work, the time to read the head's weights in float32 would count.
    return _siglip_head(stream, weights, tokens.values, tokens.bias(graph, 1), graph.linear)


def _siglip_head(
    stream: Stream, weights: Weights, tokens: str, bias: str | None, dense: Callable[[str, Linear], str]
) -> str:
    """Add the head, in which a learned probe attends to every token, and `dense` layers refine what it gathered."""
    graph, head, final_norm = stream.graph, weights.under("head"), weights.norm("post_layernorm")
    matrices = np.split(head["attention.in_proj_weight"].T, 3, axis=1)
    query, key, value = map(Linear, matrices, np.split(head["attention.in_proj_bias"], 3))
    x = stream.normalised(tokens)
    x = stream.attention(
        graph.constant(head["probe"] @ query.weight + query.bias),
        graph.linear(x, stream.reading(final_norm, key)),
        graph.linear(x, stream.reading(final_norm, value)),
        bias,
    )
    x = graph.exact_linear(x, head.linear("attention.out_proj"))
    norm = head.norm("layernorm")
    hidden = graph.op("LayerNormalization", x, norm.gain, norm.shift, epsilon=stream.eps)
    hidden = graph.op("FastGelu", dense(hidden, head.linear("mlp.fc1")))
    return graph.op("Add", x, dense(hidden, head.linear("mlp.fc2")))


def token_embeddings(weights: Weights) -> Floats:
    """Return each token's embedding, in the basis of the text tower's stream."""
    embeddings = weights["text_model.embeddings.token_embedding.weight"]
    return embeddings @ stream_entry(embeddings.shape[1])


def siglip_text(graph: Graph, weights: Weights, config: Mapping[str, Any]) -> str:
    """Add the steps from a padded sentence's `token_embeddings` to its vector, which the last token carries."""
    weights = weights.under("text_model")
    stream, blocks = _stream(graph, config["text_config"]), _blocks(weights, config["text_config"])
    positions = weights["embeddings.position_embedding.weight"]
    x = graph.op("Add", graph.input(np.float32, [1, *positions.shape]), positions @ stream.entry)
    x = stream.normalised(stream.run_for(_LAST_TOKEN, x, len(positions), blocks))
    return graph.exact_linear(x, stream.reading(weights.norm("final_layer_norm"), weights.linear("head")))


def clip_vision(graph: Graph, weights: Weights, config: Mapping[str, Any], pixels: Preprocessing) -> str:
    config, tower = config["vision_config"], weights.under("vision_model")
    stream, positions = _stream(graph, config), tower["embeddings.position_embedding.weight"]
    x, layer = _patches(graph, tower["embeddings.patch_embedding.weight"], 0, positions[1:], pixels)
    x = graph.exact_linear(x, layer)
    x = graph.op("Concat", (tower["embeddings.class_embedding"] + positions[0])[None, None], x, axis=1)
    norm = tower.norm("pre_layrnorm")  # The checkpoints spell it so.
    x = graph.op("MatMul", graph.op("LayerNormalization", x, norm.gain, norm.shift, epsilon=stream.eps), stream.entry)
    x = stream.normalised(stream.run_for(_CLASS_TOKEN, x, 1 + len(layer.bias), _blocks(tower, config)))
    return graph.exact_linear(x, stream.reading(tower.norm("post_layernorm"), weights.projection("visual_projection")))


def clip_text(graph: Graph, weights: Weights, config: Mapping[str, Any]) -> str:
    """Add the steps from a sentence's `token_embeddings` to its vector, which its end token carries.

    No token sees a later one, so a sentence needs none of the padding, which would be nine tenths of the work.
    """
    config, tower = config["text_config"], weights.under("text_model")
    stream, positions = _stream(graph, config, causal=True), tower["embeddings.position_embedding.weight"]
    x = graph.input(np.float32, [1, "tokens", positions.shape[1]])
    count = graph.op("Shape", x, start=1, end=2)
    x = graph.op("Add", x, graph.op("Slice", (positions @ stream.entry)[None], np.array([0]), count, np.array([1])))
    x = stream.normalised(stream.run_for(_LAST_TOKEN, x, len(positions), _blocks(tower, config)))
    return graph.exact_linear(x, stream.reading(tower.norm("final_layer_norm"), weights.projection("text_projection")))


def dinov2(
    graph: Graph, weights: Weights, config: Mapping[str, Any], pixels: Preprocessing, tokens: slice = _CLASS_TOKEN
) -> str:
    width = config["hidden_size"]
    stream, positions = _stream(graph, config), weights["embeddings.position_embeddings"][0]
    patches = weights.under("embeddings.patch_embeddings.projection")
    x, layer = _patches(graph, patches["weight"], patches["bias"], positions[1:], pixels)
    x = graph.exact_linear(x, layer.then(stream.entry))
    x = graph.op("Concat", (weights["embeddings.cls_token"] + positions[0]) @ stream.entry, x, axis=1)
    layers = range(config["num_hidden_layers"])
    blocks = [_dinov2_block(weights.under(f"encoder.layer.{n}")) for n in layers]
    x = stream.normalised(stream.run_for(tokens, x, 1 + len(layer.bias), blocks))
    unchanged = Linear(np.eye(width, dtype=np.float32), np.zeros(width, np.float32))
    return graph.exact_linear(x, stream.reading(weights.norm("layernorm"), unchanged))


#: By the kind of model, what adds each of its towers to a graph.
VISION: dict[str, Callable[..., str]] = {"siglip": siglip_vision, "clip": clip_vision, "dinov2": dinov2}
TEXT = {"siglip": siglip_text, "clip": clip_text}


def _stream(graph: Graph, config: Mapping[str, Any], *, causal: bool = False) -> Stream:
    if not (activation := _ACTIVATIONS.get(config["hidden_act"])):
        raise ValueError(f"its activation is {config['hidden_act']}, not one of {', '.join(_ACTIVATIONS)}")
    width, heads, eps = config["hidden_size"], config["num_attention_heads"], config["layer_norm_eps"]
    return Stream(graph, width, heads, activation, eps, causal=causal)


def _blocks(tower: Weights, config: Mapping[str, Any]) -> list[Block]:
    """Return the blocks of a tower of SigLIP or CLIP."""
    return [_block(tower.under(f"encoder.layers.{n}")) for n in range(config["num_hidden_layers"])]


def _block(weights: Weights) -> Block:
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


def _patches(
    graph: Graph, kernel: Floats, bias: Floats | int, positions: Floats, pixels: Preprocessing
) -> tuple[str, Linear]:
    """Add the steps from an RGB picture of bytes to its patches, and return those with the layer that embeds them.

    The pixel normalisation is folded into that layer.
    """
    kernel = kernel.transpose(2, 3, 1, 0)
    patch, width = kernel.shape[0], kernel.shape[-1]
    grid, rest = divmod(pixels.side, patch)
    x = graph.input(np.uint8, [1, pixels.side, pixels.side, 3])
    for axis in (1, 2) if rest else ():  # As published, patches of 14 leave out the last 6 of 384 pixels.
        x = graph.op("Slice", x, *(np.array([bound]) for bound in (0, grid * patch, axis)))
    x = graph.op("Reshape", x, np.array([0, grid, patch, grid, patch * 3]))
    x = graph.op("Reshape", graph.op("Transpose", x, perm=[0, 1, 3, 2, 4]), np.array([0, grid**2, -1]))
    kernel = kernel / np.array(pixels.std, np.float32)[:, None]
    offset = (kernel * np.array(pixels.mean, np.float32)[:, None]).sum(axis=(0, 1, 2))
    layer = Linear(kernel.reshape(-1, width) / 255, bias - offset + _resample_grid(positions, grid))
    return graph.op("Cast", x, to=1), layer


def _resample_grid(positions: Floats, side: int) -> Floats:
    """Return the position embeddings for another input size. OpenCV's bicubic kernel is PyTorch's."""
    trained = round(len(positions) ** 0.5)
    planes = np.ascontiguousarray(positions.T).reshape(-1, trained, trained)
    resized = [cv2.resize(plane, (side, side), interpolation=cv2.INTER_CUBIC) for plane in planes]
    return np.array(resized, np.float32).reshape(-1, side * side).T
