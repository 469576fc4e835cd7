"""Tiny SigLIP, CLIP and DINOv2 checkpoints with random weights, laid out as published, without PyTorch or a network.

Alike pictures get alike vectors, but sentences mean nothing.
"""

import io
import json
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import save_file
from sentencepiece import SentencePieceTrainer

WIDTH, TOKENS = 32, 320
_SIZES = {"hidden_size": WIDTH, "num_attention_heads": 2, "num_hidden_layers": 2, "layer_norm_eps": 1e-6}
_MERGES = [("o", "f</w>"), ("p", "h"), ("ph", "o"), ("t", "o</w>"), ("pho", "to</w>")]
_ENDS = ["<|startoftext|>", "<|endoftext|>"]


@pytest.fixture(scope="session")
def tiny_siglip(tmp_path_factory):
    """A model's `folder`, and a `config` file that is the preset `default` on that model. Tests must not change it."""
    return _with_config(write_siglip(tmp_path_factory.mktemp("siglip")))


@pytest.fixture(scope="session")
def tiny_dinov2(tmp_path_factory):
    """A model's `folder`, and a `config` file that is the preset `default` on that model. Tests must not change it."""
    return _with_config(write_dinov2(tmp_path_factory.mktemp("dinov2")))


def _with_config(folder):
    (config := folder / "settings.toml").write_text('[encoder]\nmodel = "."\n')
    return SimpleNamespace(folder=folder, config=config)


def write_siglip(folder, seed=0, side=64, patch=8, text_length=16, tokeniser="spiece.model", resample=3):
    shapes = {"logit_scale": (1,), "logit_bias": (1,)}
    for tower, positions in ("vision_model", (side // patch) ** 2), ("text_model", text_length):
        shapes |= _tower(tower, positions)
    shapes |= _layer("vision_model.embeddings.patch_embedding", WIDTH, 3, patch, patch)
    shapes |= _norms("vision_model", "post_layernorm", "head.layernorm") | _mlp("vision_model.head")
    shapes |= _linears("vision_model.head.attention", "out_proj") | _linears("text_model", "head")
    shapes |= _norms("text_model", "final_layer_norm") | {
        "vision_model.head.probe": (1, 1, WIDTH),
        "vision_model.head.attention.in_proj_weight": (3 * WIDTH, WIDTH),
        "vision_model.head.attention.in_proj_bias": (3 * WIDTH,),
        "text_model.embeddings.token_embedding.weight": (TOKENS, WIDTH),
    }
    sizes = _SIZES | {"intermediate_size": 2 * WIDTH}
    config = {
        "model_type": "siglip",
        "vision_config": sizes | {"image_size": side, "patch_size": patch},
        "text_config": sizes | {"vocab_size": TOKENS, "max_position_embeddings": text_length},
    }
    _write(folder, seed, shapes, config, {"size": {"height": side, "width": side}, "resample": resample})
    (folder / tokeniser).write_bytes(_tokeniser())
    return folder


def write_clip(folder, seed=0, dimensions=24, **changes):
    """Like OpenAI's, it gives its sizes as bare numbers and leaves out the usual activation and epsilon."""
    shapes = _tower("vision_model", 1 + 8**2) | _tower("text_model", 16) | {"logit_scale": ()}
    shapes |= _norms("vision_model", "pre_layrnorm", "post_layernorm") | _norms("text_model", "final_layer_norm")
    shapes |= {
        "vision_model.embeddings.class_embedding": (WIDTH,),
        "vision_model.embeddings.patch_embedding.weight": (WIDTH, 3, 8, 8),
        "text_model.embeddings.token_embedding.weight": (len(pieces := _clip_pieces()), WIDTH),
        "visual_projection.weight": (dimensions, WIDTH),
        "text_projection.weight": (dimensions, WIDTH),
    }
    sizes = {"hidden_size": WIDTH, "num_attention_heads": 2, "num_hidden_layers": 2, "intermediate_size": 2 * WIDTH}
    text = {"vocab_size": len(pieces), "max_position_embeddings": 16, "bos_token_id": 0, "eos_token_id": 2}
    config = {
        "model_type": "clip",
        "projection_dim": dimensions,
        "vision_config": sizes | {"image_size": 64, "patch_size": 8} | changes,
        "text_config": sizes | text | changes,
    }
    _write(folder, seed, shapes, config, {"size": 64, "crop_size": 64, "resample": 3})
    _clip_tokeniser({piece: number for number, piece in enumerate(pieces)}).save(str(folder / "tokenizer.json"))
    return folder


def write_dinov2(folder, seed=0):
    shapes = {"embeddings.cls_token": (1, 1, WIDTH), "embeddings.mask_token": (1, WIDTH)}
    shapes |= {"embeddings.position_embeddings": (1, 1 + 10**2, WIDTH)} | _layer("layernorm", WIDTH)
    shapes |= _layer("embeddings.patch_embeddings.projection", WIDTH, 3, 7, 7)
    for layer in (f"encoder.layer.{number}" for number in range(2)):
        shapes |= _norms(layer, "norm1", "norm2") | _mlp(layer)
        shapes |= _linears(f"{layer}.attention", "attention.query", "attention.key", "attention.value", "output.dense")
        shapes |= {f"{layer}.layer_scale{number}.lambda1": (WIDTH,) for number in (1, 2)}
    config = _SIZES | {"model_type": "dinov2", "image_size": 70, "patch_size": 7, "mlp_ratio": 2}
    _write(folder, seed, shapes, config, {"size": {"shortest_edge": 64}, "crop_size": {"height": 56, "width": 56}})
    return folder


def _tower(name, positions):
    shapes = {f"{name}.embeddings.position_embedding.weight": (positions, WIDTH)}
    for layer in (f"{name}.encoder.layers.{number}" for number in range(2)):
        shapes |= _norms(layer, "layer_norm1", "layer_norm2") | _mlp(layer)
        shapes |= _linears(f"{layer}.self_attn", "q_proj", "k_proj", "v_proj", "out_proj")
    return shapes


def _layer(name, *shape):
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def _norms(prefix, *names):
    return {key: shape for name in names for key, shape in _layer(f"{prefix}.{name}", WIDTH).items()}


def _linears(prefix, *names):
    return {key: shape for name in names for key, shape in _layer(f"{prefix}.{name}", WIDTH, WIDTH).items()}


def _mlp(prefix):
    return _layer(f"{prefix}.mlp.fc1", 2 * WIDTH, WIDTH) | _layer(f"{prefix}.mlp.fc2", WIDTH, 2 * WIDTH)


def _write(folder, seed, shapes, config, pixels):
    random, tensors = np.random.default_rng(seed), {}
    for name, shape in shapes.items():
        noise = random.standard_normal(shape, np.float32)
        is_gain = len(shape) == 1 and not name.endswith("bias")
        tensor = noise / int(np.prod(shape[1:])) ** 0.5 if len(shape) > 1 else noise / 20 + is_gain
        tensors[name] = np.asarray(tensor, np.float32)
    folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(config))
    pixels |= {"image_mean": [0.5, 0.45, 0.4], "image_std": [0.5, 0.4, 0.3]}
    (folder / "preprocessor_config.json").write_text(json.dumps(pixels))


def _clip_pieces():
    from tokenizers.pre_tokenizers import ByteLevel

    letters = sorted(ByteLevel.alphabet())
    return [*letters, *(f"{letter}</w>" for letter in letters), *map("".join, _MERGES), *_ENDS]


def _clip_tokeniser(numbers):
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

    tokeniser = Tokenizer(models.BPE(numbers, _MERGES, end_of_word_suffix="</w>", continuing_subword_prefix=""))
    tokeniser.normalizer = normalizers.Lowercase()
    splits = [pre_tokenizers.Whitespace(), pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]
    tokeniser.pre_tokenizer = pre_tokenizers.Sequence(splits)
    tokeniser.add_special_tokens(_ENDS)
    tokeniser.post_processor = processors.RobertaProcessing(*((end, numbers[end]) for end in reversed(_ENDS)))
    return tokeniser


def _tokeniser():
    text = ["a photo of a quick brown fox", "a photo of the lazy dog that jumps over it"]
    options = {"model_type": "bpe", "byte_fallback": True, "pad_id": 0, "eos_id": 1, "bos_id": -1, "unk_id": 2}
    SentencePieceTrainer.train(
        sentence_iterator=iter(text), model_writer=(model := io.BytesIO()), vocab_size=TOKENS, minloglevel=2, **options
    )
    return model.getvalue()
