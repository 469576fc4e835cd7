"""The graph that merges tokens, against plain loops."""

import numpy as np
import pytest

from searchannot.encoders.graph import Graph
from searchannot.encoders.runtime import Session
from searchannot.encoders.tokens import Attention, Tokens, merge_schedule, merged


def run(x, build):
    graph = Graph(quantised=False)
    output = build(graph, graph.input(np.float32, [1, *x.shape]))
    return Session(graph.finish(output))(x[None].astype(np.float32))[0]


def plainly_merged(x, drawn, count):
    lengths = np.linalg.norm(x, axis=1)
    cosines = x @ x.T / np.outer(lengths, lengths)
    losses = [own * (1 - max(cosines[token][drawn > own], default=-1)) for token, own in enumerate(drawn)]
    staying = np.argsort(losses)[::-1][:count]
    for group in range(count):
        members = cosines[staying].argmax(axis=0) == group
        mean = np.average(x[members], 0, drawn[members])
        yield mean / np.linalg.norm(mean) * np.average(lengths[members], 0, drawn[members])


@pytest.mark.parametrize("has_class", [False, True])
def test_merging(has_class):
    random = np.random.default_rng(0)
    x, shares = random.normal(size=(20, 8)), random.dirichlet(np.ones(20), (1, 2, 20)).astype(np.float32)
    found = run(x, lambda g, x: merged(g, Tokens(x, 20, has_class=has_class), g.constant(shares), 7).values)
    patches = plainly_merged(x[has_class:], shares.mean(axis=(0, 1, 2))[has_class:], 7 - has_class)
    assert found == pytest.approx(np.array([*x[:has_class], *patches]), abs=1e-5)


@pytest.mark.parametrize("count", [4, 6])
def test_merging_copies_leaves_attention_as_it_was(count):
    random = np.random.default_rng(0)
    x = np.repeat(random.normal(size=(4, 8)), [1, 2, 3, 4], axis=0)
    shares, query = random.dirichlet(np.ones(10), (1, 2, 10)), random.normal(size=(1, 3, 8))

    def attend(graph, tokens):
        asking = graph.constant(query.astype(np.float32))
        return Attention(graph, 8, 2)(asking, tokens.values, tokens.values, tokens.sizes)

    after = run(x, lambda g, x: attend(g, merged(g, Tokens(x, 10), g.constant(shares.astype(np.float32)), count)))
    assert after == pytest.approx(run(x, lambda g, x: attend(g, Tokens(x, 10))), abs=1e-5)


def test_the_schedule_is_frozen_since_collections_depend_on_it():
    assert merge_schedule(256, 1 / 16, 12) == {3: 128, 4: 64, 5: 32, 7: 16}
    assert merge_schedule(256, 1, 12) == {}
