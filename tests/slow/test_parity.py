"""Our graphs against the `transformers` reference, and on PyTorch against ONNX Runtime. Needs the extra `parity`."""

import json
from functools import partial

import numpy as np
import pytest
from PIL import Image

from searchannot.encoders import load_encoder
from searchannot.encoders.devices import VARIABLE
from searchannot.encoding import encode_items
from searchannot.pictures import load_picture
from searchannot.settings import EncoderSettings, pinned_revision
from searchannot.sources.item import Item
from tests.checkpoints import write_clip, write_dinov2, write_siglip

pytestmark = pytest.mark.slow
SIGLIP, SIGLIP2, DINO = "google/siglip-base-patch16-224", "google/siglip2-base-patch16-224", "facebook/dinov2-small"
ARITHMETICS = {("float32", False): 0.999, ("int8", False): 0.98, ("int8", True): 0.98}


@pytest.fixture(scope="module")
def transformers():
    pytest.importorskip("torch").set_grad_enabled(False)
    return pytest.importorskip("transformers")


def mean_cosine(ours, theirs):
    return np.mean(np.sum(ours * theirs, axis=1) / np.linalg.norm(theirs, axis=1))


def published(loader, model, **options):
    return loader.from_pretrained(model, revision=pinned_revision(model), **options)


@pytest.mark.parametrize("model", [SIGLIP, SIGLIP2, DINO])
def test_pictures(transformers, sample, model):
    paths, network = sorted((sample / "views").iterdir()), published(transformers.AutoModel, model)
    processor = transformers.BitImageProcessorPil if model == DINO else transformers.SiglipImageProcessorPil
    pixels = published(processor, model)(list(map(Image.open, paths)), return_tensors="pt")
    theirs = getattr(network, "vision_model", network)(**pixels).pooler_output.numpy()
    for (precision, kernels), least in ARITHMETICS.items():
        encoder = load_encoder(EncoderSettings(model=model, precision=precision, kernels=kernels))
        ours = np.array([encoder.encode(load_picture(path.read_bytes(), encoder.input_side)) for path in paths])
        print(model, precision, kernels, cosine := mean_cosine(ours, theirs))
        # SigLIP 2 rounds worst, and the kernels give its tokens one bit less than ONNX Runtime does.
        assert cosine >= (0.97 if model == SIGLIP2 and kernels else least)


@pytest.mark.parametrize(("tokens", "least"), [("most", 0.98), ("few", 0.9)])
def test_fewer_tokens_give_nearly_the_published_vectors_on_each_device(sample, tokens, least):
    pytest.importorskip("torch")
    from searchannot.encoders.torch_session import TorchSession

    pictures = list(map(Image.open, sorted((sample / "views").iterdir())[:6]))
    whole, fewer = (
        load_encoder(EncoderSettings(model=SIGLIP, precision="int8", tokens=own)) for own in ("all", tokens)
    )
    theirs, pixels = np.array(list(map(whole.encode, pictures))), np.concatenate(list(map(fewer.prepare, pictures)))
    for encoder in (fewer, load_encoder(EncoderSettings(model=SIGLIP, precision="int8", tokens=tokens, kernels=True))):
        assert mean_cosine(theirs, np.array(list(map(encoder.encode, pictures)))) >= least
    for half in (False, True):
        assert mean_cosine(theirs, TorchSession(fewer._vision._graph(), "cpu", half=half)(pixels)[:, 0]) >= least


def test_a_smaller_input(transformers, sample):
    paths, network = sorted((sample / "views").iterdir()), published(transformers.AutoModel, SIGLIP).vision_model
    processor = published(transformers.SiglipImageProcessorPil, SIGLIP, size={"height": 192, "width": 192})
    pixels = processor(list(map(Image.open, paths)), return_tensors="pt")
    theirs = network(**pixels, interpolate_pos_encoding=True).pooler_output.numpy()
    encoder = load_encoder(EncoderSettings(model=SIGLIP, precision="float32", side=192))
    assert mean_cosine(np.array([encoder.encode(Image.open(path)) for path in paths]), theirs) >= 0.999


@pytest.mark.parametrize("model", [SIGLIP, SIGLIP2])
def test_sentences(transformers, model):
    sentences = [f"a photo of {words}" for words in ("Golden Gate Bridge", "f-16", "café", "running", "a dog " * 50)]
    sentences += ["ein Foto von Straßenbahnen", "l'herbe", "一只狗", "собака на пляже", "घर"] * (model == SIGLIP2)
    # SigLIP 2 was trained on lower case, which its published tokeniser leaves to the caller.
    options = {"padding": "max_length", "max_length": 64, "truncation": True, "return_tensors": "pt"}
    tokens = published(transformers.AutoTokenizer, model)([sentence.lower() for sentence in sentences], **options)
    theirs = published(transformers.AutoModel, model).text_model(tokens["input_ids"]).pooler_output.numpy()
    for (precision, kernels), least in ARITHMETICS.items():
        tower = load_encoder(EncoderSettings(model=model, precision=precision, kernels=kernels)).text_tower
        assert list(map(tower._tokeniser, sentences)) == tokens["input_ids"].tolist()
        print(model, "text", precision, cosine := mean_cosine(tower.read(sentences), theirs))
        assert cosine >= least


@pytest.mark.parametrize("write", [write_siglip, write_dinov2, partial(write_siglip, side=62, patch=14, text_length=9)])
def test_other_shapes(transformers, sample, tmp_path, write):
    """The last is like so400m: its patch does not divide its side, and its sentences are not 64 tokens long."""
    import torch

    encoder = load_encoder(EncoderSettings(model=str(write(tmp_path)), precision="float32"))
    network, loading = transformers.AutoModel.from_pretrained(tmp_path, output_loading_info=True)
    assert not any(loading.values())
    picture = Image.open(sample / "views/coffee.jpg")
    pixels = (encoder.prepare(picture) / 255 - encoder._pixels.mean) / encoder._pixels.std
    theirs = getattr(network, "vision_model", network)(torch.tensor(pixels).float().permute(0, 3, 1, 2))
    assert mean_cosine(encoder.encode(picture), theirs.pooler_output.numpy()) > 0.9999
    if tower := encoder.text_tower:
        theirs = network.text_model(torch.tensor([tower._tokeniser("a fox")]))
        assert mean_cosine(tower("a fox"), theirs.pooler_output.numpy()) > 0.9999


@pytest.mark.parametrize("device", ["cpu", "torch:cpu"])
@pytest.mark.parametrize("shape", ["tiny", "tiny with LAION's activation", "ViT-B/32"])
def test_clip_with_random_weights(transformers, sample, tmp_path, monkeypatch, shape, device):
    import torch

    write_clip(tmp_path, **({"hidden_act": "gelu"} if "LAION" in shape else {}))
    if shape == "ViT-B/32":  # That is the default, so a config may say nothing of it.
        torch.manual_seed(0)
        transformers.CLIPModel(transformers.CLIPConfig()).save_pretrained(tmp_path)
        transformers.CLIPImageProcessorPil().save_pretrained(tmp_path)
        config = {"model_type": "clip", "vision_config": {}, "text_config": {"eos_token_id": 2}}
        (tmp_path / "config.json").write_text(json.dumps(config))
    network, loading = transformers.CLIPModel.from_pretrained(tmp_path, output_loading_info=True)
    assert not any(loading.values())
    (tokeniser := transformers.CLIPTokenizer.from_pretrained(tmp_path)).save_pretrained(tmp_path)
    pictures = list(map(Image.open, sorted((sample / "views").iterdir())[:4]))
    sentences = ["a photo of F-16's", "", "café 一只狗", "a dog " * 50, "a fox", "a cat"]
    length = network.config.text_config.max_position_embeddings
    theirs = network(
        **transformers.CLIPImageProcessorPil.from_pretrained(tmp_path)(pictures, return_tensors="pt"),
        **tokeniser(sentences, padding="max_length", max_length=length, truncation=True, return_tensors="pt"),
    )
    monkeypatch.setenv(VARIABLE, device)
    monkeypatch.setattr("searchannot.caches._user_cache", lambda: tmp_path / "cache")
    encoder = load_encoder(EncoderSettings(model=str(tmp_path), precision="int8"))
    np.testing.assert_allclose(list(map(encoder.encode, pictures)), theirs.image_embeds, atol=1e-3)
    np.testing.assert_allclose(encoder.text_tower.read(sentences), theirs.text_embeds, atol=1e-5)


@pytest.mark.parametrize("model", [SIGLIP, DINO])
@pytest.mark.parametrize(("precision", "least"), [("float32", 0.9999), ("int8", 0.98)])
def test_pytorch_gives_the_same_vectors(sample, monkeypatch, model, precision, least):
    torch = pytest.importorskip("torch")
    items = [Item(path.name, None, path.read_bytes()) for path in sorted((sample / "views").iterdir())[:3]]

    def vectors(device):
        monkeypatch.setenv(VARIABLE, device)
        encoder = load_encoder(EncoderSettings(model=model, precision=precision))
        found = [encoded.vector for encoded in encode_items(items, encoder)]
        return np.array([*found, encoder.text_tower("a photo of a zebra")] if model == SIGLIP else found)

    cosines = np.sum(vectors("cpu") * vectors("cuda" if torch.cuda.is_available() else "torch:cpu"), axis=1)
    print(model, precision, cosines)
    assert cosines.min() >= least


@pytest.mark.parametrize("model", [SIGLIP, DINO])
def test_half_precision_is_close_to_single(sample, model):
    pytest.importorskip("torch")
    from searchannot.encoders.torch_session import TorchSession

    encoder = load_encoder(EncoderSettings(model=model, precision="int8"))
    pixels = encoder.prepare(Image.open(sample / "views/coffee.jpg"))
    half, single = (TorchSession(encoder._vision._graph(), "cpu", half=half)(pixels)[0] for half in (True, False))
    print(model, cosine := mean_cosine(half / np.linalg.norm(half), single))
    assert cosine >= 0.99
