"""Which truth each picture is scored against."""

import json
import shutil

import pytest

from searchannot import Location, SourceError, build, evaluate
from searchannot.evaluation.keywords import read_truth


@pytest.fixture
def truth(tmp_path):
    def write(*rows):
        lines = (json.dumps(row if isinstance(row, dict) else {"key": row[0], "keywords": row[1:]}) for row in rows)
        (path := tmp_path / "truth.jsonl").write_text("\n".join(lines))
        return path

    return write


@pytest.fixture
def held(sample, tmp_path):
    for name in ("coins", "rocket"):
        (tmp_path / "held" / name).mkdir(parents=True)
        shutil.copy(sample / f"views/{name}.jpg", tmp_path / "held" / name / "001.jpg")
    return tmp_path / "held"


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("001", "held/cats/001.jpg"),
        ("001.jpg", "held/cats/001.jpg"),
        ("./cats/001", "held/cats/001.jpg"),
        (r"held\cats\001.jpg", "held/cats/001.jpg"),
        ("cafe\u0301", "held/café.jpg"),
        ("1979.486.1", "shard/1979.486.1"),
        (7, "vectors/7"),
    ],
)
def test_a_key_is_the_end_of_an_id(truth, key, name):
    others = [(other, "wrong") for other in ("01", "dogs/001", "1979.486")]
    assert read_truth(truth((key, "right"), *others)).match(name).words == {"right"}


def test_a_key_may_be_a_whole_path(truth, tmp_path):
    truths = read_truth(truth((str(file := tmp_path / "a.jpg"), "right"), ("a", "wrong")))
    assert truths.match("held/a.jpg", Location(file)).words == {"right"}


def test_a_keys_lines_add_up(truth):
    captions = ({"key": "b", "captions": [caption]} for caption in ("a red dog", "a wet dog"))
    truths = read_truth(truth(("a", "dog"), *captions, ("a", "zebra")))
    assert (truths["a"].words, truths["b"].words) == ({"dog", "zebra"}, {"dog"})


@pytest.mark.parametrize("row", [{"key": "a", "klass": ["dog"]}, {"key": None, "keywords": ["dog"]}, {"tags": "dog"}])
def test_a_line_that_is_not_truth_is_refused(truth, row):
    with pytest.raises(SourceError, match="line 1"):
        read_truth(truth(row))


def test_namesakes_have_their_own_truth_or_are_refused(sample, held, truth, tmp_path):
    build(sorted(sample.glob("reference/*-[0-5].jpg")), built := tmp_path / "c", sample / "settings.toml")
    right = evaluate(built, held, truth(("coins/001", "pompeii"), ("rocket/001", "rocket")))
    swapped = evaluate(built, held, truth(("rocket/001", "pompeii"), ("coins/001", "rocket")))
    assert right.scores[2].image_recall > swapped.scores[2].image_recall == 0
    with pytest.raises(SourceError, match=r"fits both held/coins/001\.jpg and held/rocket/001\.jpg"):
        evaluate(built, held, truth(("001", "rocket")))


def test_what_is_not_scored_is_counted(built, held, truth, caplog):
    result = evaluate(built, held, truth(("coins/001", "coin"), ("zebras/001", "zebra")))
    assert (result.scores[0].images, result.without_truth) == (1, 1)
    assert "1 of the 2 keys" in caplog.text
    assert "1 of the pictures have no truth" in caplog.text
