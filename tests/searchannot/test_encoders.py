"""One suite for every encoder. It downloads DINOv2-small (88 MB) if the hub can be reached."""

import io
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

from searchannot import EncoderError, SettingsError
from searchannot.encoders import devices, load_encoder
from searchannot.encoders.hub import model_files
from searchannot.encoding import encode_items
from searchannot.pictures import load_picture
from searchannot.settings import EncoderSettings
from searchannot.sources.item import Item

DINO = "facebook/dinov2-small"


@pytest.fixture(scope="module")
def dino_folder():
    try:
        return model_files(DINO, ["config.json", "preprocessor_config.json", "model.safetensors"])[0].parent
    except EncoderError as error:
        pytest.skip(str(error))


def vectors(model, paths, precision="int8", side="published"):
    encoder = load_encoder(EncoderSettings(model=str(model), precision=precision, side=side))
    return np.array([encoder.encode(load_picture(path.read_bytes(), encoder.input_side)) for path in paths])


@pytest.mark.parametrize("model", ["global64", DINO])
def test_a_view_is_nearest_to_its_own_photograph(sample, model, request):
    if model == DINO:
        request.getfixturevalue("dino_folder")
    names = ["astronaut", "chelsea", "coffee", "rocket", "coins"]
    stored = vectors(model, [sample / f"reference/{name}-0.jpg" for name in names])
    queries = vectors(model, [sample / f"views/{name}.jpg" for name in names])
    assert stored.dtype == np.float32
    assert np.linalg.norm(queries[:, None] - stored, axis=2).argmin(axis=1).tolist() == [0, 1, 2, 3, 4]


def test_a_folder_is_the_same_model_and_int8_is_close_to_float32(sample, dino_folder):
    paths = sorted((sample / "views").iterdir())[:4]
    assert (vectors(DINO, paths) * vectors(dino_folder, paths, "float32")).sum(axis=1).min() > 0.98
    identities = {load_encoder(EncoderSettings(model=str(m), precision="int8")).identity for m in (DINO, dino_folder)}
    assert len(identities) == 1


def test_a_cached_model_loads_without_pytorch_sockets_or_usage_reports(dino_folder):
    program = """
import os, sys
def watch(event, arguments):
    assert event not in ("socket.connect", "socket.getaddrinfo")
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ["ORT_DISABLE_TELEMETRY"])
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
sys.addaudithook(watch)
from searchannot.encoders import load_encoder
from searchannot.settings import load_settings
load_encoder(load_settings("fast").encoder)
print("torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["1", "False"]


def test_a_smaller_input_stays_close_and_is_another_encoder(sample, dino_folder):
    paths = sorted((sample / "views").iterdir())[:4]
    assert 0.9 < (vectors(DINO, paths) * vectors(DINO, paths, side=196)).sum(axis=1).mean() < 0.999
    stored = EncoderSettings.model_validate({"model": DINO, "precision": "int8"})
    plain, smaller = (load_encoder(own).identity for own in (stored, stored.model_copy(update={"side": 196})))
    assert plain.endswith("bicubic crop 224 of 256, mean [0.485, 0.456, 0.406], std [0.229, 0.224, 0.225]")
    assert smaller == plain.replace("224 of 256", "196 of 224")
    with pytest.raises(SettingsError, match="multiple of this model's patch of 14, not 192"):
        load_encoder(stored.model_copy(update={"side": 192}))


def png(level):
    Image.new("L", (3, 2), level).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def test_batches_keep_each_vector_with_its_item():
    sizes = []

    def encode_batch(prepared):
        sizes.append(len(prepared))
        return [-level for level in prepared]

    encoder = SimpleNamespace(identity="mock", input_side=4, batch_size=4, encode=len, encode_batch=encode_batch)
    encoder.prepare = lambda picture: np.array(picture, float)[0, 0]
    broken = {1, 4, 5, 6, 7}
    items = [Item(str(n), None, b"?" if n in broken else png(n)) for n in range(10)]
    found = ["error" if e.item.error else -e.vector[0] for e in encode_items(items, encoder)]
    assert found == ["error" if n in broken else n for n in range(10)]
    assert sorted(sizes) == [2, 3]


@pytest.fixture
def gpu(monkeypatch):
    """A machine that seems to have one. Each back end gives its own axis as the vector."""
    monkeypatch.delenv(devices.VARIABLE, raising=False)
    monkeypatch.setattr(devices, "_has_gpu", lambda: True)
    monkeypatch.setattr(devices, "Session", lambda graph: lambda inputs: inputs * [1, 0])
    module = SimpleNamespace(TorchSession=lambda *given, half: lambda inputs: inputs * [0, 1])
    monkeypatch.setitem(sys.modules, "searchannot.encoders.torch_session", module)
    return module


def on_gpu(runner, count):
    return bool(runner(np.ones((count, 2)))[0][1])


def test_a_gpu_starts_only_for_many_pictures_or_when_forced(gpu, monkeypatch):
    runner = devices.Runner(None)
    assert [on_gpu(runner, count) for count in (1, runner.batch_size, 1)] == [False, True, True]
    monkeypatch.setenv(devices.VARIABLE, "cuda")
    assert on_gpu(devices.Runner(None), 1)
    monkeypatch.setenv(devices.VARIABLE, "cpu")
    assert not on_gpu(devices.Runner(None), 100)


def test_an_unusable_gpu_is_a_warning_unless_it_was_asked_for(gpu, monkeypatch, caplog):
    gpu.TorchSession = Mock(side_effect=RuntimeError("Found no NVIDIA driver"))
    assert not on_gpu(devices.Runner(None), 100)
    assert "no NVIDIA driver" in caplog.text
    monkeypatch.setenv(devices.VARIABLE, "cuda")
    with pytest.raises(EncoderError, match="SEARCHANNOT_DEVICE=cuda: Found no NVIDIA driver"):
        on_gpu(devices.Runner(None), 1)


def test_an_incomplete_folder_is_named(tmp_path):
    with pytest.raises(EncoderError, match=r"lacks config\.json.*li2006"):
        vectors(tmp_path, [])
