"""Merging tokens, and the settings that ask for it, on tiny checkpoints."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.numpy import load_file, save_file

import searchannot
from searchannot import EncoderError, SettingsError
from searchannot.encoders import devices, load_encoder, reduction
from searchannot.encoders.graph import Graph
from searchannot.encoders.merging import Tokens, merged, watched_attention
from searchannot.hashing import checksum
from searchannot.maintenance import starting_point
from searchannot.settings import EncoderSettings, load_settings
from searchannot.store.saved_vectors import SavedVectors
from tests.checkpoints import WIDTH, write_dinov2, write_siglip

POSITIONS = "vision_model.embeddings.position_embedding.weight"


@pytest.fixture
def siglip(tmp_path, monkeypatch):
    monkeypatch.setattr("searchannot.caches._user_cache", lambda: tmp_path / "cache")
    monkeypatch.setattr(reduction, "_FILES", tmp_path)
    return write_siglip(tmp_path / "siglip")


@pytest.fixture(scope="module")
def pictures(sample):
    return [Image.open(path) for path in sorted((sample / "views").iterdir())[:4]]


def write_reduction(model, tokens="most", **changes):
    """Without changes, it leaves the model as it is."""
    weights = model / "model.safetensors"
    arrays = {
        "side": 64,
        "counts": [64, 64],
        "positions": load_file(weights)[POSITIONS],
        "registers": np.arange(64) < 2,
    }
    np.savez(model.parent / reduction.FILE.format(tokens, checksum(weights)), **arrays | changes)


def load(model, **settings):
    return load_encoder(EncoderSettings(model=str(model), precision="float32", **settings))


def vectors(encoder, pictures):
    return np.array(encoder.encode_batch(list(map(encoder.prepare, pictures))))


def computed(x, steps):
    graph = Graph(quantised=False)
    return devices.Session(graph.finish(steps(graph, graph.input(np.float32, [1, *x.shape]))))(x[None])[0]


def merged_one_by_one(x, sizes, registers, importance, count):
    units, others = x / np.linalg.norm(x, axis=1, keepdims=True), np.flatnonzero(~registers)

    def cost(token):
        cosines = [units[token] @ units[other] for other in others if importance[other] > importance[token]]
        return importance[token] * (1 - max(cosines, default=-1))

    staying = sorted(others, key=cost, reverse=True)[: count - registers.sum()]
    groups = {token: [token] for token in (*np.flatnonzero(registers), *staying)}
    for token in set(others) - set(staying):
        groups[max(staying, key=lambda other: units[token] @ units[other])].append(token)
    for group in groups.values():
        mean, length = (np.average(own[group], 0, sizes[group]) for own in (x, np.linalg.norm(x, axis=1)))
        yield [*mean / np.linalg.norm(mean) * length, sizes[group].sum()]


@given(seed=st.integers(0, 999), count=st.integers(4, 11), registers=st.integers(0, 3))
def test_tokens_merge_as_they_would_one_by_one(seed, count, registers):
    random = np.random.default_rng(seed)
    x, importance = random.standard_normal((12, 5), np.float32), random.random(12, np.float32)
    sizes, registers = random.integers(1, 5, 12).astype(np.float32), random.permutation(12) < registers

    def steps(graph, name):
        tokens = Tokens(name, registers, graph.constant(sizes[None, None]))
        tokens = merged(graph, tokens, name, graph.constant(importance[None, None]), count)
        assert tokens.registers.tolist() == [position < registers.sum() for position in range(count)]
        return graph.op("Concat", tokens.values, graph.op("Transpose", tokens.sizes, perm=[0, 2, 1]), axis=2)

    np.testing.assert_allclose(
        computed(x, steps), [*merged_one_by_one(x, sizes, registers, importance, count)], atol=1e-4
    )


def test_equal_tokens_leave_none_empty():
    def steps(graph, name):
        return merged(graph, Tokens(name, np.zeros(9, bool)), name, graph.constant(np.ones((1, 1, 9), "f")), 4).sizes

    assert sorted(computed(np.ones((9, 3), np.float32), steps)[0]) == [1, 1, 1, 6]


def test_a_token_of_some_size_is_attended_to_as_so_many_copies():
    x, sizes = np.random.default_rng(0).standard_normal((3, 8), np.float32), [1, 3, 2]

    def sized(graph, name):
        bias = Tokens(name, np.zeros(3, bool), graph.constant(np.float32([[sizes]]))).bias(graph, 3)
        return watched_attention(graph, name, name, name, 2, bias)[0]

    def copied(graph, name):
        return graph.op("MultiHeadAttention", name, name, name, num_heads=2, scale=1.0)

    np.testing.assert_allclose(computed(x, sized), computed(x.repeat(sizes, 0), copied)[[0, 1, 4]], atol=1e-5)


def test_corrections_are_added_to_the_published_weights(siglip, pictures, tmp_path):
    random, layer = np.random.default_rng(0), "vision_model.encoder.layers.0.self_attn.v_proj"
    up, down, bias = (random.standard_normal(shape, np.float32) / 4 for shape in ((WIDTH, 2), (2, WIDTH), WIDTH))
    write_reduction(siglip, **{f"{layer}.weight.up": up, f"{layer}.weight.down": down, f"{layer}.bias": bias})
    tensors = load_file(changed := write_siglip(tmp_path / "changed") / "model.safetensors")
    tensors[f"{layer}.weight"] += up @ down
    tensors[f"{layer}.bias"] += bias
    save_file(tensors, changed)
    found = vectors(load(siglip, tokens="most"), pictures)
    np.testing.assert_allclose(found, vectors(load(changed.parent), pictures), atol=1e-5)
    assert not np.allclose(found, vectors(load(siglip), pictures), atol=1e-2)


def test_each_fit_is_another_encoder_with_the_same_tower(siglip, pictures):
    encoders = [load(siglip)]
    for counts in ([40, 20], [40, 30]):
        write_reduction(siglip, counts=counts)
        encoders.append(load(siglip, tokens="most"))
    whole, *merging = (vectors(encoder, pictures) for encoder in encoders)
    assert len({encoder.identity for encoder in encoders}) == 3
    assert len({encoder.text_tower.identity for encoder in encoders}) == 1
    assert not np.array_equal(*merging)
    assert all((own @ whole.T).argmax(axis=1).tolist() == [0, 1, 2, 3] for own in merging)


@pytest.mark.slow
def test_pytorch_merges_a_batch_as_the_processor_does_each_picture(siglip, pictures, monkeypatch):
    pytest.importorskip("torch")
    positions = np.random.default_rng(0).standard_normal((2 + 36, WIDTH), np.float32)
    write_reduction(siglip, side=48, counts=[20, 9], positions=positions, registers=np.arange(38) < 2)
    expected = vectors(load(siglip, tokens="most"), pictures)
    monkeypatch.setenv(devices.VARIABLE, "torch:cpu")
    np.testing.assert_allclose(vectors(load(siglip, tokens="most"), pictures), expected, atol=1e-4)


@pytest.mark.parametrize(("tokens", "checksum"), [("most", 0x3A10B30A), ("few", 0x101968F3)])
def test_a_shipped_fit_never_changes_since_collections_record_it(tokens, checksum):
    assert reduction.Reduction.find(tokens, "2c63cb7d1f2e95ba").checksum == checksum


def test_fewer_tokens_need_their_own_weights_and_side(siglip):
    write_reduction(siglip)
    with pytest.raises(EncoderError, match='"few" was fitted to other weights'):
        load(siglip, tokens="few")
    with pytest.raises(SettingsError, match=r'side = 56 needs encoder\.tokens = "all"'):
        load(siglip, tokens="most", side=56)


@pytest.mark.parametrize("preset", ["default", "fast"])
@pytest.mark.parametrize("change", ["side = 192", 'model = "some/other"'])
def test_a_file_that_names_a_side_or_a_model_gets_all_tokens(tmp_path, preset, change):
    (path := tmp_path / "own.toml").write_text(f'extends = "{preset}"\n[encoder]\n{change}')
    assert load_settings(path).encoder.tokens == "all"


def config(model, tokens):
    (path := model.parent / f"{model.name}-{tokens}.toml").write_text(
        f'extends = "li2006"\n[encoder]\nmodel = "{model.name}"\ntokens = "{tokens}"'
    )
    return path


@pytest.mark.parametrize("earlier", ["siglip", "dinov2"])
def test_a_collection_with_all_tokens_keeps_its_encoder(sample, siglip, tmp_path, monkeypatch, earlier):
    monkeypatch.setitem(starting_point._EARLIER_MODELS, "few", str(write_dinov2(tmp_path / "dinov2").resolve()))
    write_reduction(siglip, "few", counts=[40, 20])
    searchannot.build(sample / "reference", folder := tmp_path / "c", config(tmp_path / earlier, "all"))
    assert searchannot.build(sample / "views", folder, config(siglip, "few")).added
    assert searchannot.Collection(folder).encoder.identity == load(tmp_path / earlier).identity


def test_a_collection_with_fewer_tokens_refuses_any_others(sample, siglip, tmp_path):
    for tokens in ("most", "few"):
        write_reduction(siglip, tokens, counts=[40, 20])
    searchannot.build(sample / "reference", folder := tmp_path / "c", config(siglip, "most"))
    assert searchannot.Collection(folder).encoder.identity == load(siglip, tokens="most").identity
    for tokens in ("all", "few"):
        with pytest.raises(EncoderError, match="another encoder"):
            searchannot.build(sample / "views", folder, config(siglip, tokens))


def test_the_same_weights_in_another_place_keep_their_tokens(sample, siglip, tmp_path):
    write_reduction(siglip, counts=[40, 20])
    moved, other = (str(write_siglip(tmp_path / str(seed), seed)) for seed in (0, 1))
    fewer, folder = load(siglip, tokens="most").identity, tmp_path / "c"
    searchannot.build(sample / "reference", folder, config(siglip, "most"), model=moved)
    assert searchannot.build(sample / "views", folder, model=str(siglip)).added
    assert searchannot.Collection(folder, model=moved).encoder.identity == fewer
    assert searchannot.Collection(config=config(siglip, "most"), model=moved).encoder.identity == fewer
    assert searchannot.Collection(config=config(siglip, "most"), model=other).encoder.identity == load(other).identity
    with pytest.raises(EncoderError, match="another encoder"):
        searchannot.Collection(folder, model=other).annotate(sample / "views/coffee.jpg")


def test_vectors_made_elsewhere_are_taken_as_the_published_models(siglip, tmp_path):
    write_reduction(siglip, counts=[40, 20])
    np.save(matrix := tmp_path / "vectors.npy", np.random.default_rng(0).standard_normal((20, WIDTH), np.float32))
    searchannot.build(matrix, tmp_path / "c", config(siglip, "most"), model=str(siglip))
    assert searchannot.Collection(tmp_path / "c").encoder.identity == load(siglip).identity


@pytest.mark.parametrize(("kernels", "tokens"), [(False, "all"), (True, "most")])
def test_only_an_earlier_releases_unfinished_build_keeps_all_tokens(sample, siglip, tmp_path, kernels, tokens):
    write_reduction(siglip, counts=[40, 20])
    (folder := tmp_path / "c").mkdir()
    with SavedVectors(folder) as saved:
        saved.remember(load_settings(config(siglip, "all")).changed(encoder={"kernels": kernels}))
        saved.add(bytes(16), load(siglip).identity, bytes(2 * WIDTH))
    searchannot.build(sample / "reference", folder, config(siglip, "most"))
    assert searchannot.Collection(folder).encoder.identity == load(siglip, tokens=tokens).identity
