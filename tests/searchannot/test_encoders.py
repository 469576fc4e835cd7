"""One suite for every encoder, on tiny checkpoints. tests/slow/test_parity.py has the published ones."""

import gc
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file

import searchannot
from searchannot import EncoderError, SettingsError
from searchannot.encoders import devices, gpus, has_text_tower, load_encoder
from searchannot.encoders.text_tower import Tokeniser
from searchannot.encoding import encode_items
from searchannot.pictures import load_picture
from searchannot.settings import EncoderSettings
from searchannot.sources.item import Item
from tests.checkpoints import WIDTH, write_clip, write_dinov2, write_siglip

MODELS = {
    "siglip": write_siglip,
    "siglip2": lambda folder: write_siglip(folder, tokeniser="tokenizer.model", resample=2),
    "so400m": lambda folder: write_siglip(folder, side=62, patch=14, text_length=12),
    "dinov2": write_dinov2,
    "clip": write_clip,
}
NAMES = "astronaut", "chelsea", "coffee", "rocket", "coins"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("searchannot.caches._user_cache", lambda: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def siglip(tmp_path):
    return write_siglip(tmp_path / "siglip")


@pytest.fixture(scope="module")
def views(sample):
    return [sample / f"views/{name}.jpg" for name in NAMES]


def load(model, identity=None, precision="int8", **settings):
    return load_encoder(EncoderSettings(model=str(model), precision=precision, **settings), identity)


def vectors(encoder, paths):
    """Those of the pictures, and then of two sentences if the encoder reads them."""
    found = [encoder.encode(load_picture(path.read_bytes(), encoder.input_side)) for path in paths]
    tower = getattr(encoder, "text_tower", None)
    return np.array([*found, *(tower.read(["a fox", "a dog, " * 50]) if tower else ())])


@pytest.mark.parametrize("model", ["global64", "siglip", "dinov2"])
def test_a_view_is_nearest_to_its_own_photograph(sample, views, tmp_path, model):
    encoder = load(MODELS[model](tmp_path) if model in MODELS else model)
    stored = vectors(encoder, [sample / f"reference/{name}-0.jpg" for name in NAMES])[:5]
    assert stored.dtype == np.float32
    distances = np.linalg.norm(vectors(encoder, views)[:5, None] - stored, axis=2)
    assert distances.argmin(axis=1).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("model", sorted(MODELS.keys() - {"clip"}))
def test_int8_is_the_same_encoder_as_float32(views, tmp_path, model):
    quick, exact = (load(MODELS[model](tmp_path), precision=precision) for precision in ("int8", "float32"))
    assert quick.identity == exact.identity
    assert 0.98 < (vectors(quick, views) * vectors(exact, views)).sum(axis=1).min() < 1


def test_the_default_pipeline_runs_with_its_tower(sample, siglip, tmp_path, monkeypatch):
    read, tokenise = [], Tokeniser.__call__
    monkeypatch.setattr(Tokeniser, "__call__", lambda self, sentence: read.append(sentence) or tokenise(self, sentence))
    (config := tmp_path / "settings.toml").write_text('[encoder]\nmodel = "siglip"')
    searchannot.build(sample / "reference", tmp_path / "collection", config)
    collection = searchannot.Collection(tmp_path / "collection")
    assert any("a photo of" in sentence for sentence in read)
    assert any("cat" in keyword.text for keyword in collection.annotate(sample / "views/chelsea.jpg", top=20).keywords)


@pytest.mark.parametrize(("model", "dimensions", "distinct"), [("siglip", WIDTH, 4), ("clip", 24, 5)])
def test_a_batch_of_sentences_is_read_as_each_is_alone(tmp_path, monkeypatch, model, dimensions, distinct):
    monkeypatch.setattr(devices.Runner, "batch_size", 4)
    tower = load(MODELS[model](tmp_path)).text_tower
    sentences = ["a dog", "", "Brücke \udc80", "a fox " * 999, "A dog!"]
    read = tower.read(sentences)
    assert np.array_equal(read, [tower(sentence) for sentence in sentences])
    assert len(np.unique(read, axis=0)) == distinct
    assert tower.read([]).shape == (0, dimensions)


@pytest.mark.parametrize("model", ["global64", "siglip", "dinov2", "clip"])
def test_an_identity_tells_whether_there_is_a_tower(tmp_path, model):
    encoder = load(MODELS[model](tmp_path) if model in MODELS else model)
    assert has_text_tower(encoder.identity) == bool(getattr(encoder, "text_tower", None))


def test_clip_ends_a_sentence_only_at_its_end(tmp_path):
    tokenise = load(write_clip(tmp_path)).text_tower._tokeniser
    start, end = tokenise("")
    for tokens in map(tokenise, ("a <|endoftext|> b", "a " * 99)):
        assert (tokens[0], tokens.index(end), len(tokens)) == (start, 15, 16)


def test_clip_names_its_extra(tmp_path, monkeypatch):
    write_clip(tmp_path)
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(SettingsError, match=r"extra \[clip\]"):
        load(tmp_path)


def test_each_tokeniser_pads_as_its_model_was_trained(siglip):
    content = (siglip / "spiece.model").read_bytes()
    first, second = (Tokeniser(name, content, 6) for name in ("spiece.model", "tokenizer.model"))
    a = first("a")[0]
    assert (first("A!"), second("A")) == ([a, 1, 1, 1, 1, 1], [a, 1, 0, 0, 0, 0])
    assert second("a!") != second("a")
    assert first("a " * 9) == second("a " * 9) == [a, a, a, a, a, 1]


def test_another_side_is_another_encoder(tmp_path):
    plain, smaller = (load(write_dinov2(tmp_path), side=side).identity for side in ("published", 49))
    assert plain.endswith("bicubic crop 56 of 64, mean [0.5, 0.45, 0.4], std [0.5, 0.4, 0.3]")
    assert smaller == plain.replace("56 of 64", "49 of 56")
    with pytest.raises(SettingsError, match="multiple of this model's patch of 7, not 48"):
        load(tmp_path, side=48)


@pytest.mark.parametrize("side", [128, 144, 1024])
def test_a_side_that_spoils_the_vectors_is_only_for_a_collection_that_has_it(views, tmp_path, side):
    identity = load(write_siglip(tmp_path, side=224, patch=16)).identity.replace("to 224", f"to {side}")
    with pytest.raises(SettingsError, match=f"side = {side} would spoil .* from 160 to"):
        load(tmp_path, side=side)
    assert load(tmp_path, identity, side=side).identity == identity


def test_a_collection_keeps_the_filter_that_it_was_built_with(views, siglip, tmp_path):
    bicubic, bilinear = load(siglip), load(write_siglip(tmp_path / "bilinear", resample=2))
    assert not np.array_equal(vectors(bicubic, views), vectors(bilinear, views))
    assert np.array_equal(vectors(bicubic, views), vectors(load(tmp_path / "bilinear", bicubic.identity), views))


def change_tensor(name, change):
    def spoil(folder):
        tensors = load_file(folder / "model.safetensors")
        changed = {key: change(tensor) if key.startswith(name) else tensor for key, tensor in tensors.items()}
        save_file({key: tensor for key, tensor in changed.items() if tensor is not None}, folder / "model.safetensors")

    return spoil


def change_config(change):
    def spoil(folder):
        change(config := json.loads((folder / "config.json").read_text()))
        (folder / "config.json").write_text(json.dumps(config))

    return spoil


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (shutil.rmtree, r"lacks config\.json.*li2006"),
        (lambda folder: (folder / "spiece.model").unlink(), r"lacks spiece\.model or tokenizer\.model"),
        (lambda folder: (folder / "spiece.model").write_bytes(b"<html>"), "Cannot use the model"),
        (lambda folder: (folder / "preprocessor_config.json").write_text('{"size": 64}'), "Cannot use the model"),
        (lambda folder: os.truncate(folder / "model.safetensors", 50_000), "Cannot use the model"),
        (change_tensor("text_model.head.bias", lambda tensor: None), r"text_model\.head\.bias"),
        (change_tensor("text_model.head", lambda tensor: tensor[:8]), "32 dimensions, but its sentences have 8"),
        (change_tensor("text_model.embeddings.token", lambda tensor: tensor[:99]), "320 tokens, but .* know 99"),
        (change_tensor("vision_model.head.probe", lambda tensor: tensor * np.nan), "probe is not finite"),
        (change_tensor("vision_model.encoder.layers.1.mlp.fc1", lambda tensor: tensor[:8]), "Cannot use the model"),
        (change_config(lambda config: config["text_config"].update(max_position_embeddings=64)), "Cannot use the"),
        (change_config(lambda config: config["text_config"].update(hidden_act="relu")), "activation is relu"),
        (change_config(lambda config: config.update(model_type="vit")), "is a vit model"),
    ],
)
def test_a_model_is_checked_whole_before_it_encodes(siglip, spoil, message):
    load(siglip)
    spoil(siglip)
    with pytest.raises(EncoderError, match=message):
        load(siglip)


def test_a_collection_encodes_pictures_without_the_tokeniser(siglip):
    identity = load(siglip).identity
    (siglip / "spiece.model").unlink()
    assert len(load(siglip, identity).encode(Image.new("RGB", (9, 9)))) == WIDTH


@pytest.mark.parametrize("damage", [lambda content: content[:-9], lambda content: content.replace(b"\x33", b"\x32", 9)])
def test_damaged_caches_are_made_again(views, siglip, cache, damage):
    expected, files = vectors(first := load(siglip), views), {path: path.read_bytes() for path in cache.glob("*-*")}
    assert {path.suffix for path in files} == {".onnx", ".float32", ".sha256", ".passed"}
    identity = first.identity
    del first
    gc.collect()  # Windows will not write over a file that is mapped.
    for path, content in files.items():
        path.write_bytes(damage(content))
    assert load(siglip).identity == identity
    assert np.array_equal(vectors(load(siglip), views), expected)
    assert {path: path.read_bytes() for path in cache.glob("*-*")} == files


def test_weights_that_decay_are_not_built_into_a_graph(siglip):
    encoder = load(siglip, precision="float32")
    encoder = load(siglip, encoder.identity)
    write_siglip(siglip, seed=1)
    with pytest.raises(EncoderError, match="is damaged"):
        encoder.encode(Image.new("RGB", (9, 9)))


def test_a_model_loads_without_pytorch_sockets_usage_reports_or_a_home(siglip, tmp_path):
    program = """
import os, sys
def watch(event, arguments):
    assert event not in ("socket.connect", "socket.getaddrinfo")
    if event == "import" and arguments[0] in ("onnxruntime", "huggingface_hub"):
        print(os.environ[{"onnxruntime": "ORT", "huggingface_hub": "HF_HUB"}[arguments[0]] + "_DISABLE_TELEMETRY"])
sys.addaudithook(watch)
from searchannot.encoders import load_encoder
from searchannot.settings import EncoderSettings
load_encoder(EncoderSettings(model=sys.argv[1], precision="int8"))
print("torch" in sys.modules, *(oct(entry.stat().st_mode)[-3:] for entry in os.scandir(os.environ["TMPDIR"])))
"""
    (temporary := tmp_path / "temporary").mkdir()
    homes = "HOME", "XDG_CACHE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"
    nowhere = dict.fromkeys(homes, str(siglip / "config.json"))  # Not even root can write there.
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_DISABLE_TELEMETRY")}
    environment |= nowhere | {"TMPDIR": str(temporary)}
    done = subprocess.run([sys.executable, "-c", program, siglip], env=environment, capture_output=True, text=True)
    assert done.stdout.split() == ["1", "1", "False", "777" if os.name == "nt" else "700"], done.stderr
    assert done.stderr.count("XDG_CACHE_HOME") == 1
    assert not list(temporary.iterdir())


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
def gpu(monkeypatch, tmp_path):
    """A machine that seems to have one. Each back end gives its own axis as the vector."""
    monkeypatch.delenv(devices.VARIABLE, raising=False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(gpus, "has_gpu", lambda: True)
    monkeypatch.setattr(gpus, "user_cache_path", lambda name: tmp_path)
    monkeypatch.setattr(gpus, "_claimed", {})
    monkeypatch.setattr(devices, "Session", lambda graph: lambda inputs: inputs * [1, 0])
    module = SimpleNamespace(TorchSession=lambda *given, half: lambda inputs: inputs * [0, 1], gpu_count=lambda: 1)
    monkeypatch.setitem(sys.modules, "searchannot.encoders.torch_session", module)
    return module


def on_gpu(runner, count):
    return bool(runner(np.ones((count, 2)))[0][1])


def test_a_gpu_starts_only_for_many_pictures_or_when_forced(gpu, monkeypatch):
    runner = devices.Runner(Path)
    assert [on_gpu(runner, count) for count in (1, runner.batch_size, 1)] == [False, True, True]
    monkeypatch.setenv(devices.VARIABLE, "cuda")
    assert on_gpu(devices.Runner(Path), 1)
    monkeypatch.setenv(devices.VARIABLE, "cpu")
    assert not on_gpu(devices.Runner(Path), 100)


@pytest.mark.parametrize("error", [RuntimeError, OSError, ValueError])
def test_an_unusable_gpu_is_a_warning_unless_it_was_asked_for(gpu, monkeypatch, caplog, error):
    gpu.TorchSession = Mock(side_effect=error("Found no NVIDIA driver"))
    assert not on_gpu(devices.Runner(Path), 100)
    assert "no NVIDIA driver" in caplog.text
    monkeypatch.setenv(devices.VARIABLE, "cuda")
    with pytest.raises(EncoderError, match="SEARCHANNOT_DEVICE=cuda: Found no NVIDIA driver"):
        on_gpu(devices.Runner(Path), 1)


def test_out_of_memory_halves_the_batch_for_good(gpu):
    sizes, room = [], 11

    def run(inputs):
        sizes.append(len(inputs))
        if len(inputs) > room:
            raise MemoryError
        return inputs

    gpu.TorchSession = lambda *given, half: run
    runner, inputs = devices.Runner(Path), np.eye(32)
    assert np.array_equal([runner(inputs), runner(inputs)], [inputs, inputs])
    assert sizes == [32, 16, *[8] * 8]
    room = 0
    with pytest.raises(EncoderError, match="out of memory, even for one picture"):
        runner(inputs)


@pytest.fixture
def workers(gpu, monkeypatch):
    """Starts workers that each run two graphs, and returns their devices. Each has its own locks, as processes do."""

    def start(count):
        found = []
        for _ in range(count):
            gpu.TorchSession = session = Mock(return_value=lambda inputs: inputs * [0, 1])
            start.alive.append(claims := {})
            monkeypatch.setattr(gpus, "_claimed", claims)
            assert on_gpu(devices.Runner(Path), 100) == on_gpu(devices.Runner(Path), 100)
            [device] = {call.args[1] for call in session.call_args_list} or {"cpu"}
            found.append(device)
        return found

    start.alive = []
    return start


def test_workers_spread_over_the_gpus_and_do_not_crowd_them(gpu, workers, monkeypatch):
    gpu.gpu_count = lambda: 3
    assert workers(16) == ["cuda:0", "cuda:1", "cuda:2"] * 4 + ["cpu"] * 4
    workers.alive[4][1].lock.release()
    assert workers(2) == ["cuda:1", "cpu"]
    monkeypatch.setenv(devices.VARIABLE, "cuda")
    assert workers(2) == ["cuda:0", "cuda:1"]
    monkeypatch.setenv(devices.VARIABLE, "cuda:2")
    assert workers(2) == ["cuda:2", "cuda:2"]


def test_workers_that_are_shown_different_gpus_do_not_share_one(workers, monkeypatch):
    for shown in ("0", "1", "GPU-8932f937"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", shown)
        assert workers(5) == ["cuda:0"] * 4 + ["cpu"]
