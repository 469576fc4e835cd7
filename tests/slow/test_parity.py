"""Our graphs against the `transformers` reference, and on PyTorch against ONNX Runtime. Needs the extra `parity`."""

import numpy as np
import pytest
from PIL import Image

from searchannot.encoders import load_encoder
from searchannot.encoders.devices import VARIABLE
from searchannot.encoding import encode_items
from searchannot.pictures import load_picture
from searchannot.settings import EncoderSettings
from searchannot.sources.item import Item

pytestmark = pytest.mark.slow
SIGLIP = "google/siglip-base-patch16-224"
PRECISIONS = {"float32": 0.999, "int8": 0.98}


@pytest.fixture(scope="module")
def transformers():
    pytest.importorskip("torch").set_grad_enabled(False)
    return pytest.importorskip("transformers")


def mean_cosine(ours, theirs):
    return np.mean(np.sum(ours * theirs, axis=1) / np.linalg.norm(theirs, axis=1))


@pytest.mark.parametrize(
    ("model", "processor"), [(SIGLIP, "SiglipImageProcessorPil"), ("facebook/dinov2-small", "BitImageProcessorPil")]
)
def test_pictures(transformers, sample, model, processor):
    paths, network = sorted((sample / "views").iterdir()), transformers.AutoModel.from_pretrained(model)
    pixels = getattr(transformers, processor).from_pretrained(model)(list(map(Image.open, paths)), return_tensors="pt")
    theirs = getattr(network, "vision_model", network)(**pixels).pooler_output.numpy()
    for precision, least in PRECISIONS.items():
        encoder = load_encoder(EncoderSettings(model=model, precision=precision))
        ours = np.array([encoder.encode(load_picture(path.read_bytes(), encoder.input_side)) for path in paths])
        print(model, precision, cosine := mean_cosine(ours, theirs))
        assert cosine >= least


def test_a_smaller_input(transformers, sample):
    paths, network = sorted((sample / "views").iterdir()), transformers.AutoModel.from_pretrained(SIGLIP).vision_model
    processor = transformers.SiglipImageProcessorPil.from_pretrained(SIGLIP, size={"height": 192, "width": 192})
    pixels = processor(list(map(Image.open, paths)), return_tensors="pt")
    theirs = network(**pixels, interpolate_pos_encoding=True).pooler_output.numpy()
    encoder = load_encoder(EncoderSettings(model=SIGLIP, precision="float32", side=192))
    assert mean_cosine(np.array([encoder.encode(Image.open(path)) for path in paths]), theirs) >= 0.999


def test_sentences(transformers):
    sentences = ["a photo of Golden Gate Bridge", "a photo of f-16", "a photo of café", "a photo of running"]
    tokens = transformers.AutoTokenizer.from_pretrained(SIGLIP)(sentences, padding="max_length", return_tensors="pt")
    theirs = transformers.AutoModel.from_pretrained(SIGLIP).text_model(tokens["input_ids"]).pooler_output.numpy()
    for precision, least in PRECISIONS.items():
        tower = load_encoder(EncoderSettings(model=SIGLIP, precision=precision)).text_tower
        print("text", precision, cosine := mean_cosine(np.array(list(map(tower, sentences))), theirs))
        assert cosine >= least


@pytest.mark.parametrize("model", [SIGLIP, "facebook/dinov2-small"])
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


@pytest.mark.parametrize("model", [SIGLIP, "facebook/dinov2-small"])
def test_half_precision_is_close_to_single(sample, model):
    pytest.importorskip("torch")
    from searchannot.encoders.torch_session import TorchSession

    encoder = load_encoder(EncoderSettings(model=model, precision="int8"))
    pixels = encoder.prepare(Image.open(sample / "views/coffee.jpg"))
    half, single = (TorchSession(encoder._vision._graph, "cpu", half=half)(pixels)[0] for half in (True, False))
    print(model, cosine := mean_cosine(half / np.linalg.norm(half), single))
    assert cosine >= 0.99
