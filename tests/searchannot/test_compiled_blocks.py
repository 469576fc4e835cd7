"""The kernels that run a transformer's blocks, against NumPy and against the graphs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba.core import config
from scipy.linalg import hadamard
from scipy.special import erf, softmax

from searchannot.encoders import compiled
from searchannot.encoders.compiled import attention, blocks, layers
from searchannot.encoders.compiled.packing import packed_blocks
from searchannot.encoders.devices import CompiledSession, Session
from searchannot.encoders.families import FAMILIES
from searchannot.encoders.graph import Graph, Linear
from searchannot.encoders.merging import Tokens
from searchannot.encoders.transformer import Block, Norm, Stream
from tests.searchannot.test_fewer_tokens import merged_one_by_one

BASE = FAMILIES["siglip"].vision
WIDTH, HEADS, HIDDEN = 192, 3, 3072
needs_the_processor = pytest.mark.skipif(
    not compiled.suits_processor(), reason="this processor does not run the kernels"
)
seeds = st.integers(0, 999)


@pytest.mark.parametrize(
    ("features", "changes", "expected"),
    [
        ("+avx512vnni,+avx512bf16,-amx-int8", {}, True),
        ("+avx512vnni,-avx512bf16", {}, False),
        ("+avx512vnni,+avx512bf16,+amx-int8", {}, False),
        ("", {}, False),
        ("+avx512vnni,+avx512bf16", {"hidden_size": 1024}, False),
        ("+avx512vnni,+avx512bf16", {"hidden_act": "quick_gelu"}, False),
    ],
)
def test_the_kernels_are_only_for_their_processors_and_shape(monkeypatch, features, changes, expected):
    monkeypatch.setattr(config, "CPU_FEATURES", features)
    assert (compiled.suits_processor() and compiled.suits_tower(BASE | changes)) is expected


@needs_the_processor
@given(seed=seeds, rows=st.integers(1, 35), steps=st.integers(1, 64), is_extreme=st.booleans(), adding=st.booleans())
def test_integers_give_exactly_the_plain_product(seed, rows, steps, is_extreme, adding):
    random, values = np.random.default_rng(seed), [-63, 63] if is_extreme else range(-63, 64)
    x, weights = random.choice(values, (rows, 48 * steps)), random.choice(values, (48 * steps, 64))
    x[:, -1], bias, room = 63, random.integers(-9, 9, 64), np.full((rows + 8, 64), 5, np.float32)
    parts = *layers.packed(weights), np.ones(64, np.float32), bias.astype(np.float32)
    layers.apply(layers.Layers(*(part[None] for part in parts)), 0, x.astype(np.float32), room[:rows], -1.0, adding)
    np.testing.assert_array_equal(room[:rows], x @ weights + bias + 5 * adding)
    assert (room[rows:] == 5).all()


@needs_the_processor
@given(seed=seeds, count=st.integers(1, 70), steepness=st.sampled_from([0.1, 0.3]))
def test_attention_is_the_plain_formula(seed, count, steepness):
    random = np.random.default_rng(seed)
    x, sizes = random.standard_normal((count, 3 * WIDTH), np.float32), random.integers(1, 9, count)
    x[:, :WIDTH] *= steepness
    query, key, value = x.reshape(count, 3, HEADS, -1).transpose(1, 2, 0, 3)
    shares = softmax(query @ key.swapaxes(1, 2) * np.log(2) + np.log(sizes), axis=-1)
    attended, importance = np.empty((count, WIDTH), np.float32), np.empty(count, np.float32)
    attention.attend(x, np.log2(sizes, dtype=np.float32), attended, importance)
    np.testing.assert_allclose(attended, np.hstack(list(shares @ value)), atol=0.04)
    np.testing.assert_allclose(importance, (shares.sum(1) * np.linalg.norm(value, axis=2)).sum(0), rtol=0.02)


@needs_the_processor
def test_the_activation_is_gelu_even_far_out():
    x = np.float32([[-1e4, -50, 50, 1e4, *np.linspace(-8, 8, HIDDEN - 4)]])
    for own in (x.clip(-8, 8), x):
        blocks._activate(mixed := own.copy())
        rows = hadamard(64) @ mixed.reshape(64, -1)
        np.testing.assert_allclose(rows.ravel() / 64, own[0] * (1 + erf(own[0] / 2**0.5)) / 2, atol=2e-3)


@needs_the_processor
@given(seed=seeds, count=st.integers(4, 11), registers=st.integers(0, 3))
def test_tokens_merge_as_they_would_one_by_one(seed, count, registers):
    random = np.random.default_rng(seed)
    x, importance = random.standard_normal((12, 16), np.float32), random.random(12, np.float32)
    sizes, registers = random.integers(1, 5, 12).astype(np.float32), random.permutation(12) < registers
    found = blocks._means(x, sizes, blocks._groups(x @ x.T, importance, registers, count), count)
    expected = [*merged_one_by_one(x, sizes, registers, importance, count)]
    np.testing.assert_allclose(np.column_stack(found), expected, atol=1e-4)


def random_block(random):
    def linear(inputs, outputs):
        return Linear(random.standard_normal((inputs, outputs), "f") / inputs**0.5, random.random(outputs, "f") / 9)

    def norm():
        return Norm(0.5 + random.random(WIDTH, "f"), random.random(WIDTH, "f") / 9)

    square = (linear(WIDTH, WIDTH) for _ in range(4))
    return Block(norm(), *square, norm(), linear(WIDTH, HIDDEN), linear(HIDDEN, WIDTH))


@needs_the_processor
@pytest.mark.parametrize("counts", [None, [30, 9, 9]])
def test_a_compiled_tower_gives_what_its_graph_does_in_float32(tmp_path, counts):
    """Merging is given nine kinds of token, so that no rounding can change its groups. It may change their order."""
    random = np.random.default_rng(0)
    x = random.standard_normal((2, 9, WIDTH), "f").repeat(5, 1) + random.standard_normal((2, 45, WIDTH), "f") / 50
    own = [random_block(random) for _ in range(3)]

    def saved(graph):
        tokens = Tokens.plain(graph.op("Identity", graph.input(np.float32, [1, 45, WIDTH])), 45)
        tokens = Stream(graph, WIDTH, HEADS, "FastGelu", 1e-6).run(tokens, own, counts)
        (path := tmp_path / str(graph.compiled)).write_bytes(graph.finish(tokens.values))
        return path

    found = CompiledSession(saved(Graph(quantised=True, compiled=True)))(x)
    expected = Session(saved(Graph(quantised=False)))(x)
    assert found.shape == expected.shape == (2, 9 if counts else 45, WIDTH)
    errors = np.linalg.norm(found[:, None] - expected[:, :, None], axis=3).min(axis=2)
    assert (errors < 0.06 * np.linalg.norm(expected, axis=2)).all()


@pytest.mark.parametrize(
    "changes",
    [{"key": (WIDTH, 64)}, {"expand": (WIDTH, 2 * HIDDEN)}, {"expand": (WIDTH, 1536), "contract": (1536, WIDTH)}],
)
def test_weights_of_a_shape_that_the_kernels_would_overrun_are_refused(changes):
    block = Stream(None, WIDTH, HEADS, "FastGelu", 1e-6).folded(random_block(np.random.default_rng(0)))
    block = block._replace(**{name: Linear(np.ones(own, "f"), np.ones(own[1], "f")) for name, own in changes.items()})
    with pytest.raises(ValueError, match="not those of its config"):
        packed_blocks([block], [9], np.zeros(9, bool), 1e-6)
