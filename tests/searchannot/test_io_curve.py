import csv
import json
from itertools import pairwise

import numpy as np
import pytest

from searchannot import Index
from searchannot.evaluation.io_curve import Experiment
from searchannot.indexing.plan import Plan

BASE, QUERIES = np.split(np.random.default_rng(0).standard_normal((6050, 24), np.float32), [6000])


def test_recall_and_error_are_the_papers(tmp_path):
    index = Index.build(BASE, tmp_path)
    stored = index.members.vectors[:]
    distances = ((stored - QUERIES[:, None]) ** 2).sum(axis=2)
    found = np.take_along_axis(distances, index.members.search(QUERIES, 20, Plan(2, 1)).rows, 1)
    best = np.sort(distances)[:, :20]
    recall, error, _ = Experiment.prepare(index.members, QUERIES, 20).measure(Plan(2, 1))
    assert recall == pytest.approx(np.mean(found <= best[:, -1:]))
    assert error == pytest.approx(np.mean(found.sum(axis=1) / best.sum(axis=1)))
    assert 0.2 < recall < 0.9


def test_the_command_on_bare_vectors(run, tmp_path):
    np.save(tmp_path / "base.npy", BASE)
    np.save(tmp_path / "queries.npy", QUERIES)
    result = run(
        "io-curve", "base.npy", "--queries", "queries.npy", "-k", 600, "-o", "out", "--split", "5:5", cwd=tmp_path
    )
    assert result.returncode == 0, result.stderr
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "curve.csv",
        "curve.json",
        "curve.pdf",
        "curve.png",
    ]
    points = json.loads((tmp_path / "out/curve.json").read_text())
    assert len(list(csv.DictReader((tmp_path / "out/curve.csv").read_text().splitlines()))) == len(points)
    for name in ("K", "V", "K+V", "K+V 5:5"):
        curve = [point for point in points if point["index"] == name]
        assert (curve[0]["pages"], curve[0]["error"]) == (1, None)
        assert min(point["pages"] for point in curve if point["error"]) >= curve[0]["least_pages"] >= 2
        assert all(0 < b["pages"] - a["pages"] <= max(1, a["pages"] / 4) for a, b in pairwise(curve))
        assert curve[0]["recall"] < 0.5 < 0.93 < curve[-1]["recall"]
        assert 1 <= curve[-1]["error"] < 1.01


def test_the_command_on_a_collection(run, built, tmp_path):
    assert run("io-curve", "-c", built, "-k", 20, "-o", tmp_path, "--keywords", "--sample", 40).returncode == 0
    last = [point for point in json.loads((tmp_path / "curve.json").read_text()) if point["index"] == "K"][-1]
    assert last["recall"] > 0.999
    assert last["error"] == pytest.approx(1, abs=1e-3)
    assert last["keyword_f1"] > 0.2
    assert "at most 287 neighbours" in run("io-curve", "-c", built, "-k", 500, "-o", tmp_path).stderr
