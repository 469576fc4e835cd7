"""A batch shares work between its queries, and each still gets what it would alone."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import searchannot
from searchannot.annotation.neighbourhood import ridge_weights
from searchannot.annotation.retrievers import Neighbours
from searchannot.annotation.sharing import count_distinct, runs_of
from searchannot.store.model import Parameters

PARAMETERS = Parameters({}, sharpness=1.5, ridge=0.35)


def found_among(points, queries, count):
    def space(numbers, vectors):
        return np.vstack([points[numbers], vectors]).astype(np.float32)

    nearest = [np.argsort(((points - query) ** 2).sum(axis=1), kind="stable")[:count] for query in queries]
    return [Neighbours(own, np.zeros(count), query, space, own) for own, query in zip(nearest, queries, strict=True)]


@given(st.lists(st.lists(st.integers(-5, 40), unique=True, max_size=12), max_size=20), st.integers(1, 30))
def test_runs_give_every_list_back_and_keep_to_their_bound(lists, most):
    runs = list(runs_of([np.array(own, np.int64) for own in lists], most, lambda size: size + 3))
    assert [run.union[own].tolist() for run in runs for own in run.positions] == lists
    for first, union, positions in runs:
        assert sorted(union) == sorted({number for own in lists[first : first + len(positions)] for number in own})
        assert len(union) <= most or len(positions) == 1
        assert [count_distinct(union // 4, own) for own in positions] == [
            len(set(union[own] // 4) - {-1}) for own in positions
        ]


def test_only_queries_that_have_neighbours_in_common_share_a_matrix():
    lists = [np.arange(start, start + 200) for start in (0, 10, 20, 1000, 2000, 2010)]
    assert [len(run.positions) for run in runs_of(lists, 1024, lambda size: size**2)] == [3, 1, 2]


@pytest.mark.parametrize("offset", [0, 300])
def test_shared_ridge_weights_are_each_querys_own_even_beside_a_remote_one(offset):
    random = np.random.default_rng(0)
    points, queries = (offset + random.normal(0, 0.2, (count, 8)).astype(np.float32) for count in (60, 30))
    queries[0] += 1e4
    found = found_among(points, queries, 50)
    for neighbours, weights in zip(found, ridge_weights(found, [50] * 30, PARAMETERS), strict=True):
        own = points[neighbours.rows].astype(float)
        links = np.exp(-1.5 * ((own[:, None] - own) ** 2).sum(axis=2))
        to_query = np.exp(-1.5 * ((own - neighbours.vector) ** 2).sum(axis=1))
        assert weights == pytest.approx(np.linalg.solve(links + 0.35 * np.eye(50), to_query), abs=1e-5)


def test_near_copies_share_one_vote():
    found = found_among(np.array([[0.7, 0]] * 50 + [[-0.7, 0]]), np.zeros((1, 2)), 51)
    [weights] = ridge_weights(found, [51], PARAMETERS)
    assert 1 < weights[:50].sum() / weights[50] < 1.5


@pytest.mark.parametrize("confirms", [False, True])
def test_a_batch_gets_the_keywords_that_its_queries_get_alone(topics, tmp_path, confirms):
    collection = searchannot.Collection(shutil.copytree(topics.collection, tmp_path / "c"))
    if confirms:
        collection.decide(collection.store.segments.vector(3) * 1.01, accept=["comet"], confirm=True)
    annotator, queries = collection.annotator({"top": 5}), collection.catalogue.queries(np.arange(40))
    for query, outcome in zip(queries, annotator.annotate(queries), strict=True):
        [alone] = annotator.annotate([query])
        assert replace(outcome.annotation, keywords=()) == replace(alone.annotation, keywords=())
        assert outcome.appraisal.analysis.weights == pytest.approx(alone.appraisal.analysis.weights, abs=1e-4)
        assert {k.text: k.score for k in outcome.keywords} == pytest.approx(
            {k.text: k.score for k in alone.keywords}, abs=1e-3
        )
