"""`match`, with the shipped vocabulary's vectors. A picture is a blend of its words, and so is a text."""

import numpy as np
import pytest
from PIL import Image

import searchannot
from searchannot.mining.matching import _WEIGHTS, probabilities, sentence_of, shares_in
from tests.searchannot.test_ranking import SCENES, Painter, _own_cache  # noqa: F401

COUNT, WRONG = 140, range(0, 140, 10)


class Reading(Painter):
    def text_tower(self, sentence):
        self.read.append(sentence)
        return np.mean([self._own(word) for word in sentence.removeprefix("a photo of ").split()], axis=0)


@pytest.fixture
def collection(tmp_path):
    """Every tenth picture has another scene's text, picture 1 has none, and `again` is picture 2 under a wrong one."""
    (folder := tmp_path / "set").mkdir()
    for number, name in [*enumerate(range(COUNT)), (2, "again")]:
        Image.new("RGB", (8, 8), (number % len(SCENES), 0, number)).save(folder / f"{name}.png")
        if name != 1:
            scene = SCENES[(number + 3 * (name in [*WRONG, "again"])) % len(SCENES)]
            (folder / f"{name}.txt").write_text(scene.replace(" ", "-"))
    (tmp_path / "settings.toml").write_text("[mining]\ndrop_reposts = false")  # Their pixels are all but black.
    searchannot.build(folder, tmp_path / "c", tmp_path / "settings.toml", encoder=Reading())
    return searchannot.Collection(tmp_path / "c", encoder=Reading())


def test_wrong_texts_are_improbable_in_every_format_and_only_on_request(collection, tmp_path):
    wrong = {f"{name}.png" for name in [*WRONG, "again"]}
    searchannot.mine(collection, tmp_path / "out.csv", workers=1)
    assert {row.match for row in searchannot.read_annotations(tmp_path / "out.csv")} == {None}
    assert not collection.encoder.read
    [alone] = collection.mine(["set/again.png"], match=True)
    for suffix in (".jsonl", ".csv", ".parquet"):
        report = searchannot.mine(collection, tmp_path / f"out{suffix}", match=True)
        found = {row.key: row.match for row in searchannot.read_annotations(tmp_path / f"out{suffix}")}
        assert found.pop("1.png") is None
        assert set(sorted(found, key=found.get)[: len(wrong)]) == wrong
        assert len(wrong) - 2 <= report.mismatched == sum(match < 0.5 for match in found.values()) <= len(wrong)
        assert found["again.png"] == pytest.approx(alone.match, rel=0.01)


def test_a_collection_without_a_text_tower_says_so_before_any_work(built, tmp_path):
    with pytest.raises(searchannot.SettingsError, match="needs a collection that uses a text tower"):
        searchannot.mine(built, tmp_path / "out.jsonl", match=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("truth", [(0.97, 0.02, 0.01), (0.7, 0.1, 0.2), (0.35, 0.05, 0.6)])
def test_the_shares_are_recovered_from_signals_that_follow_the_weights(truth):
    """Between Gaussians of unit variance, the log-likelihood ratio is linear, with their difference as its slope."""
    draw = np.random.default_rng(0)
    kinds, centres = draw.choice(3, 20_000, p=truth), np.array([[0, 0], [2, 0], [1, 4]])
    logits = (centres[kinds] + draw.standard_normal((len(kinds), 2))) @ centres[1:].T - (centres[1:] ** 2).sum(1) / 2
    shares = shares_in(signals := logits @ np.linalg.pinv(_WEIGHTS).T)
    assert shares == pytest.approx(truth, abs=0.02)
    found = probabilities(signals, shares)[:, 0]
    assert np.abs(np.bincount((found * 10).astype(int), found - (kinds == 0))).sum() / len(kinds) < 0.02


def test_a_dense_collection_without_unrelated_texts_is_not_taken_for_a_swapped_one():
    """Each of its texts fits a neighbour a little better than it does its own picture."""
    logits = np.random.default_rng(0).normal([0.5, -6], 1, (200, 2))
    signals = logits @ np.linalg.pinv(_WEIGHTS).T
    assert (probabilities(signals, shares_in(signals))[:, 0] < 0.5).mean() < 0.02


def test_a_text_without_words_has_no_match(collection, tmp_path):
    assert not any(map(sentence_of, ["IMG_0042.JPG", "image", "Untitled 3", "😀", "https://a.example/b", "404"]))
    (tmp_path / "set/3.txt").write_text("DSC_2481")
    searchannot.build(tmp_path / "set", tmp_path / "c", encoder=Reading())
    wordless, sound = collection.refreshed().mine(["set/3.png", "set/4.png"], match=True)
    assert (wordless.text, wordless.match) == ("DSC_2481", None)
    assert sound.match > 0.5


def test_the_tower_reads_a_slug_and_markup_as_words():
    assert sentence_of("banana-flax_muffins") == sentence_of("<b>Banana</b> flax muffins") == "banana flax muffins"
