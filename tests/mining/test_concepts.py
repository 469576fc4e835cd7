from itertools import combinations
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchannot.mining.concepts import Linkage, agglomerate
from searchannot.mining.reranking import Concepts, rerank


@given(st.integers(0, 1000), st.integers(4, 12), st.sampled_from(get_args(Linkage)))
def test_inter_level_distances_follow_equations_9_to_12(seed, size, linkage):
    vectors = np.random.default_rng(seed).standard_normal((size, 5))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    distances, tree = 1 - vectors @ vectors.T, agglomerate(vectors, linkage)
    within, between = [], []
    for merges in range(size - 1):
        labels = tree.labels(merges)
        clusters = [np.flatnonzero(labels == label) for label in set(labels)]
        assert len(clusters) == size - merges
        within.append(np.mean([distances[np.ix_(c, c)].max() for c in clusters]))
        between.append(np.mean([distances[np.ix_(a, b)].min() for a, b in combinations(clusters, 2)]))
    assert tree.inter_level_distances == pytest.approx(np.abs(np.diff(within) / np.diff(between)), rel=1e-4)


@given(st.integers(0, 1000))
def test_p1_and_p2_follow_equations_1_to_5(seed):
    random = np.random.default_rng(seed)
    links = np.array([random.choice(4, 2, replace=False) for _ in range(8)])
    concepts, gamma = (
        Concepts(np.arange(8), links, random.random((8, 2)), links[:, 0], np.arange(4), np.empty(0)),
        np.zeros((8, 4)),
    )
    np.put_along_axis(gamma, links, concepts.strengths, 1)
    mined, w1 = random.choice(8, 3, replace=False), np.zeros(8)
    w1[mined] = random.random(3)
    result = rerank(np.column_stack([mined, [-1] * 3, [-1] * 3]), w1[mined], concepts)
    w2, terms = gamma @ (gamma.T @ w1), result.terms[:, 0]
    assert set(terms) == set(np.flatnonzero(w2))
    assert result.mixed(0.3) == pytest.approx((0.3 * w1 / w1.sum() + 0.7 * w2 / w2.sum())[terms])
