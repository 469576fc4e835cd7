"""A collection of vectors made to a known recipe, so that what it should learn is known."""

import json
import subprocess
import sys

import numpy as np
import pytest

from searchannot import Collection, SettingsError, build, evaluate

SUBJECTS = ["heron", "tram", "violin", "glacier", "Golden Gate Bridge", "noodles", "tulip", "camel"]
PLACES = ["dawn", "fog", "snow", "market", "harbour"]
DIRECTIONS = np.random.default_rng(0).standard_normal((13, 32))


def pictures(count, seed):
    """A caption names the subject 9 times in 10, and the place half the time."""
    random = np.random.default_rng(seed)
    subjects, places = random.integers(8, size=count), random.integers(5, size=count)
    vectors = DIRECTIONS[subjects] + 0.7 * DIRECTIONS[8 + places] + 0.6 * random.standard_normal((count, 32))
    named = random.random((count, 2)) < (0.9, 0.5)
    words = zip(np.array(SUBJECTS)[subjects], np.array(PLACES)[places], strict=True)
    return vectors, [", ".join(np.compress(said, pair)) for said, pair in zip(named, words, strict=True)], subjects


def write(path, vectors, captions):
    np.save(path.with_suffix(".npy"), np.array(vectors, np.float32))
    path.with_suffix(".jsonl").write_text("\n".join(json.dumps({"caption": caption}) for caption in captions))
    return path.with_suffix(".npy")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With boilerplate on half the pictures, and one mislabelled picture posted 500 times."""
    folder, (vectors, captions, _) = tmp_path_factory.mktemp("tuned"), pictures(1400, 1)
    captions = [f"{caption} - Zorblax Media" if number % 2 else caption for number, caption in enumerate(captions)]
    reposts = DIRECTIONS[0] + 0.7 * DIRECTIONS[8] + np.random.default_rng(2).normal(0, 0.02, (500, 32))
    build(write(folder / "reference", [*vectors, *reposts], captions + ["buy cheap watches"] * 500), folder / "c")
    write(folder / "queries", *pictures(400, 3)[:2])
    return folder


def keywords(folder, source="queries.npy", **options):
    return [annotation.keywords for annotation in Collection(folder / "c").annotate_all(folder / source, **options)]


def test_the_subject_comes_first_and_whole_despite_boilerplate_and_reposts(folder):
    given, (_, _, subjects) = keywords(folder, top=3), pictures(400, 3)
    assert np.mean([own[0].text == SUBJECTS[subject] for own, subject in zip(given, subjects, strict=True)]) > 0.97
    assert not [k for own in given for k in own if "zorblax" in k.text or ("watches" in k.text and k.score > 0.1)]
    facts = Collection(folder / "c").info()
    assert facts["boilerplate"][0] == "zorblax media"
    assert 495 <= facts["reposts"] <= 530


def test_mined_scores_are_the_probabilities_of_the_recipe(folder):
    given = keywords(folder, top=2)
    # Pictures with no text teach nothing, which lifts both: 0.9 / 0.95 and 0.5 / 0.95.
    assert np.median([[k.mined_score for k in own] for own in given], axis=0) == pytest.approx([0.92, 0.51], abs=0.07)
    assert evaluate(Collection(folder / "c"), folder / "queries.npy").calibration_error < 0.05
    assert {len(own) for own in keywords(folder, min_score=0.97)} == {0, 1}
    assert all(k.evidence or k.concept for own in keywords(folder) for k in own)


def test_a_picture_unlike_any_gets_low_scores(folder):
    write(folder / "strange", np.random.default_rng(4).normal(0, 2, (20, 32)), [""] * 20)
    assert max(k.score for own in keywords(folder, "strange.npy", top=3) for k in own) < 0.1
    assert not any(keywords(folder, "strange.npy"))


def test_word_lists(folder):
    (house := folder / "house.txt").write_bytes(
        b"\xef\xbb\xbfHerons\r\n\r\n Golden Gate Bridge \r\nbridge\r\nunicorn\r\n"
    )
    assert {k.text for own in keywords(folder, vocabulary=house) for k in own} == {
        "Herons",
        "Golden Gate Bridge",
        "bridge",
    }
    allowed = {k.text for own in keywords(folder, exclude=["tulip", "Gate"]) for k in own}
    assert "heron" in allowed
    assert not [text for text in allowed if "tulip" in text or "Gate" in text]
    with pytest.raises(SettingsError, match="Expected a word list"):
        keywords(folder, vocabulary=folder / "missing.txt")


def test_evaluate_and_concepts_commands(run, folder, tmp_path):
    result = run("evaluate", folder / "queries.npy", "-c", folder / "c", "-o", tmp_path)
    assert [score["top"] for score in json.loads(result.stdout)["scores"]] == list(range(1, 11))
    assert json.loads(result.stdout)["scores"][0]["image_precision"] > 0.85
    listed = run("concepts", "-c", folder / "c", "--plot", tmp_path / "concepts.png").stdout.splitlines()
    assert {word for line in listed for word in json.loads(line)["keywords"]} >= set(PLACES)
    assert all((tmp_path / name).read_bytes().startswith(b"\x89PNG") for name in ("evaluation.png", "concepts.png"))
    assert "calibration error" in run("info", "-c", folder / "c").stdout


def test_evaluate_agrees_with_the_independent_scorer(run, folder, data, tmp_path):
    _, captions, _ = pictures(400, 3)
    run("annotate", folder / "queries.npy", "-c", folder / "c", "--top", 10, "-o", tmp_path / "out.jsonl")
    keys = [json.loads(line)["id"].split("/")[-1] for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    truth = [
        {"key": key, "keywords": caption.split(", ")}
        if number % 2 and caption
        else {"key": key, "captions": [caption, f"The {caption}s", "fog"]}
        for number, (key, caption) in enumerate(zip(keys, captions, strict=True))
    ]
    (tmp_path / "truth.jsonl").write_text("\n".join(map(json.dumps, truth)))
    ours = evaluate(Collection(folder / "c"), folder / "queries.npy", tmp_path / "truth.jsonl")
    for top in (1, 5):
        command = [
            sys.executable,
            data.parent / "tools/score.py",
            tmp_path / "out.jsonl",
            tmp_path / "truth.jsonl",
            f"--top={top}",
        ]
        theirs = json.loads(subprocess.check_output(command))
        assert theirs.pop("images_without_keywords") == 0
        assert {name: getattr(ours.scores[top - 1], name) for name in theirs} == pytest.approx(theirs, abs=1e-4)


def test_an_outlier_makes_no_reposts_of_the_rest(tmp_path):
    vectors, captions, _ = pictures(150, 5)
    vectors[7] = 999
    build(write(tmp_path / "reference", vectors, captions), tmp_path / "c")
    assert Collection(tmp_path / "c").info()["reposts"] < 10
