"""One suite for every encoder. It downloads DINOv2-small (88 MB) if the hub can be reached."""

import subprocess
import sys

import numpy as np
import pytest

from searchannot import EncoderError
from searchannot.encoders import load_encoder
from searchannot.encoders.hub import model_files
from searchannot.pictures import load_picture
from searchannot.settings import EncoderSettings

DINO = "facebook/dinov2-small"


@pytest.fixture(scope="module")
def dino_folder():
    try:
        return model_files(DINO, ["config.json", "preprocessor_config.json", "model.safetensors"])[0].parent
    except EncoderError as error:
        pytest.skip(str(error))


def vectors(model, paths, precision="int8"):
    encoder = load_encoder(EncoderSettings(model=str(model), precision=precision))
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


def test_an_incomplete_folder_is_named(tmp_path):
    with pytest.raises(EncoderError, match=r"lacks config\.json.*li2006"):
        vectors(tmp_path, [])
