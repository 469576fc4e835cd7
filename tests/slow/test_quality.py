"""Full-size runs of the default preset, scored by the evaluation sets' own scorer.

Encoding takes half an hour on two cores. SEARCHANNOT_WORK names a folder that keeps the vectors between runs.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import skimage.data

import searchannot
from bench import judged
from bench.ambient import Ambient
from bench.concepts import described, f_at, read_categories
from bench.sets import Sets
from searchannot.mining.concepts import agglomerate, choose_level
from searchannot.sources import Source

pytestmark = pytest.mark.slow
#: The least image F1 and word F1 of the first five keywords. The goals are 0.54 for Corel's words, 0.44 for Flickr8k,
#: and release 0.2.0's 0.275 and 0.597 for dishes and fashion. An unmet one has a floor just under today's figure.
SUBJECTS = [
    ("corel5k", {"top": 5}, 0.64, 0.54),
    ("flickr8k", {"top": 5}, 0.44, 0.19),
    ("dishes", {"top": 5}, 0.275, 0.15),
    ("fashion", {"top": 5}, 0.58, 0.185),
    ("corel5k", {}, 0.615, 0.515),
    ("flickr8k", {}, 0.44, 0.19),
    ("dishes", {}, 0.25, 0.15),
    ("fashion", {}, 0.52, 0.14),
]


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return Path(os.environ.get("SEARCHANNOT_WORK") or tmp_path_factory.mktemp("work"))


@pytest.fixture(scope="module")
def sets(data, work):
    return Sets(data, work)


@pytest.fixture(scope="module")
def alone(sets):
    return judged.judged(sets, judged.opened(sets, None).annotator({}))


def test_keywords_are_true_with_no_collection(alone):
    assert alone["f1"] >= 0.74
    assert alone["precision"] >= 0.8
    assert alone["error"] <= 0.05


@pytest.mark.parametrize("name", judged.COLLECTIONS[1:])
def test_no_collection_makes_them_worse(sets, alone, name):
    figures = judged.judged(sets, sets.collection(name).annotator({}))
    assert figures["f1"] >= alone["f1"] - 0.02
    # With Corel-5k, builds have given 0.048 to 0.065.
    assert figures["error"] <= (0.075 if name == "corel5k" else 0.05)


def test_a_list_works_against_an_unrelated_collection(sets):
    image_f1, word_f1 = judged.scored(sets, judged.with_corels_list(sets, "flickr8k"), "corel5k")
    assert image_f1 >= 0.45
    assert word_f1 >= 0.39


def test_colours_do_not_make_handwriting_a_likely_dog(sets):
    given = sets.collection("flickr8k", "li2006").annotate(skimage.data.text(), top=10).keywords
    assert max(keyword.score for keyword in given) < 0.3


@pytest.mark.parametrize(("name", "options", "image_f1", "word_f1"), SUBJECTS)
def test_a_collection_that_knows_its_subject_leads(sets, name, options, image_f1, word_f1):
    by_image, by_word = judged.scored(sets, sets.collection(name).annotator(options), name)
    assert by_image >= image_f1
    assert by_word >= word_f1


@pytest.mark.parametrize("name", judged.SUBJECTS)
def test_evaluate_agrees_with_the_sets_own_scorer(data, sets, tmp_path, name):
    collection, truth = sets.collection(name), data / name / "truth.jsonl"
    # As `evaluate` does, leave out the collection's near-copies of a query.
    items, annotator = (
        Source.at(data / name / "queries", searchannot.Columns()),
        collection.annotator({"top": 10}, unseen=True),
    )
    searchannot.write_annotations(collection.annotate_items(items, annotator), tmp_path / "out.jsonl")
    scores = json.loads(
        subprocess.check_output([sys.executable, data.parent / "tools/score.py", tmp_path / "out.jsonl", truth])
    )
    assert scores.pop("images_without_keywords") == 0
    ours = searchannot.evaluate(collection, data / name / "queries", truth).scores[4]
    assert {figure: getattr(ours, figure) for figure in scores} == pytest.approx(scores, abs=5e-4)


def test_clusters_on_ambient(data):
    assert Ambient(data / "ambient").ours(30) >= 0.70


def test_concepts_at_the_automatic_cut(data, work):
    words, classes = read_categories(data)
    tree = agglomerate(described(words, work), "average")
    assert f_at(tree, classes, len(words) - choose_level(tree)) >= 0.61
