"""How a collection chooses the pages that a query reads."""

import logging

import numpy as np

from searchannot import Collection


def test_a_query_unlike_the_collection_reads_on_unless_it_has_a_budget(topics):
    collection, base = Collection(topics.collection), np.load(topics.base)
    queries = np.random.default_rng(0).standard_normal((30, 16))
    recalls = []
    for query in queries:
        found = collection.search(query, top=100, recall=0.9)
        ids = [int(neighbour.id.rpartition("/")[2].rpartition(":")[2]) for neighbour in found.neighbours]
        recalls.append(np.isin(((base - query) ** 2).sum(axis=1).argsort()[:100], ids).mean())
        assert collection.search(query, io_budget=2).pages.vectors <= 2
    assert np.mean(recalls) > 0.97


def test_the_plan_for_another_recall_is_announced_and_fitted_once(topics, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    caplog.set_level(logging.INFO)
    first, second = (Collection(topics.collection).annotate(np.load(topics.queries)[0], recall=0.97) for _ in range(2))
    assert first == second
    assert caplog.text.count("Fitting a plan for recall 0.97") == 1
