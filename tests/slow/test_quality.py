"""Full-size runs of the default preset, scored by the evaluation sets' own scorer.

Encoding takes half an hour on two cores. SEARCHANNOT_WORK names a folder that keeps the vectors between runs.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import searchannot
from bench.ambient import Ambient
from bench.concepts import described, f_at, read_categories
from bench.encoder_cache import RememberingEncoder
from searchannot.mining.concepts import agglomerate, choose_level
from searchannot.settings import load_settings

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return Path(os.environ.get("SEARCHANNOT_WORK") or tmp_path_factory.mktemp("work"))


@pytest.mark.parametrize(("name", "image_f1", "word_f1"), [("corel5k", 0.64, 0.53), ("flickr8k", 0.47, 0.20)])
def test_keyword_quality(data, work, tmp_path, name, image_f1, word_f1):
    encoder, truth = RememberingEncoder(load_settings("default").encoder, work), data / name / "truth.jsonl"
    searchannot.build(data / name / "reference", tmp_path / "c", encoder=encoder)
    collection = searchannot.Collection(tmp_path / "c", encoder=encoder)
    searchannot.write_annotations(collection.annotate_all(data / name / "queries"), tmp_path / "out.jsonl")
    scores = json.loads(
        subprocess.check_output([sys.executable, data.parent / "tools/score.py", tmp_path / "out.jsonl", truth])
    )
    assert scores.pop("images_without_keywords") == 0
    assert scores["image_f1"] >= image_f1
    assert scores["word_f1"] >= word_f1
    ours = searchannot.evaluate(collection, data / name / "queries", truth).scores[4]
    assert {figure: getattr(ours, figure) for figure in scores} == pytest.approx(scores, abs=1e-4)


def test_clusters_on_ambient(data):
    assert Ambient(data / "ambient").ours(30) >= 0.70


def test_concepts_at_the_automatic_cut(data, work):
    words, classes = read_categories(data)
    tree = agglomerate(described(words, work), "average")
    assert f_at(tree, classes, len(words) - choose_level(tree)) >= 0.61
