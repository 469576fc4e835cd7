"""Searching by a sentence, against cosines that are worked out here."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import searchannot
from searchannot import Collection, EncoderError, SettingsError
from searchannot.cli import app

SIZES = {"large": 2900, "small": 100}


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


class Gapped:
    """Like SigLIP's, its sentences lie far from all of its pictures."""

    identity, input_side = "gapped", 8

    def encode(self, picture):
        return unit(np.random.default_rng(picture.getpixel((0, 0))).standard_normal(16) + 6 * np.eye(16)[0])

    def text_tower(self, sentence):
        return unit(np.random.default_rng(list(sentence.encode())).standard_normal(16) + 6 * np.eye(16)[1])


@pytest.fixture(scope="module")
def textless(tmp_path_factory):
    """A collection of two sources without text, built one after the other, and each id's vector."""
    root, vectors, encoder = tmp_path_factory.mktemp("textless"), {}, Gapped()
    for blue, (name, size) in enumerate(SIZES.items()):
        (root / name).mkdir()
        for number in range(size):
            (picture := Image.new("RGB", (8, 8), (*divmod(number, 256), blue))).save(root / name / f"{number}.bmp")
            vectors[f"{name}/{number}.bmp"] = encoder.encode(picture)
        searchannot.build(root / name, root / "collection", "fast", encoder=encoder)
    return root / "collection", vectors


@pytest.mark.parametrize("source", [None, *SIZES])
@pytest.mark.parametrize("most_compared", [200, 20_000])
def test_the_top_ten_are_those_of_exact_search(textless, source, most_compared, monkeypatch):
    monkeypatch.setattr("searchannot.annotation.sentences._MOST_COMPARED", most_compared)
    collection, hits = Collection(textless[0], encoder=Gapped()), []
    ids = [name for name in textless[1] if name.startswith(source or "")]
    vectors = np.array([textless[1][name] for name in ids])
    for sentence in (f"sentence {number}" for number in range(20)):
        cosines = dict(zip(ids, vectors @ Gapped().text_tower(sentence), strict=True))
        found = collection.search_text(sentence, source=source).neighbours
        assert [n.similarity for n in found] == pytest.approx(sorted(cosines[n.id] for n in found)[::-1], abs=2e-3)
        hits += [cosines[n.id] >= sorted(cosines.values())[-10] - 1e-3 for n in found]
    assert len(hits) == 200
    assert np.mean(hits) >= (1 if len(ids) <= most_compared else 0.95)


def test_it_follows_removals_copies_and_confirmations(textless, tmp_path):
    folder = shutil.copytree(textless[0], textless[0].with_name(tmp_path.name))
    first, second = (
        n.id for n in Collection(folder, encoder=Gapped()).search_text("a", source="large", top=2).neighbours
    )
    searchannot.remove([first], folder)
    (tmp_path / "again").mkdir()
    shutil.copy(folder.parent / second, tmp_path / "again/copy.bmp")
    searchannot.build(tmp_path / "again", folder, encoder=Gapped())
    collection = Collection(folder, encoder=Gapped())
    assert collection.search_text("a", source="large").neighbours[0].id == second
    assert [n.id for n in collection.search_text("a", source="again").neighbours] == ["again/copy.bmp"]
    confirmed = collection.decide(Image.new("RGB", (8, 8), "white"), accept=["snow"], confirm=True).confirmed_as
    assert confirmed in [n.id for n in collection.search_text("a", top=5000).neighbours]
    assert len(collection.search_text("a", top=5000, source="small").neighbours) == SIZES["small"]


def test_what_cannot_be_searched_says_why(textless, built, topics):
    collection = Collection(textless[0], encoder=Gapped())
    for arguments, message in (
        ({"sentence": " \n"}, "1 to 2,000"),
        ({"sentence": "a" * 2001}, "1 to 2,000"),
        ({"sentence": "a", "top": 0}, "top must be"),
        ({"sentence": "a", "source": "larg"}, "It has large, small"),
    ):
        with pytest.raises(SettingsError, match=message):
            collection.search_text(**arguments)
    for folder in (built, topics.collection):
        with pytest.raises(EncoderError, match="needs a model that reads text"):
            Collection(folder).search_text("a cat")


def test_the_command_takes_a_picture_or_a_sentence(tiny_siglip, sample, tmp_path):
    searchannot.build(sample / "views", tmp_path / "c", tiny_siglip.config)

    def search(*arguments):
        return CliRunner().invoke(app, ["search", "-c", str(tmp_path / "c"), *arguments], catch_exceptions=False)

    rows = map(json.loads, search("--text", "a cat", "--source", "views", "--top", "3").stdout.splitlines())
    assert [row["id"] for row in rows] == [n.id for n in Collection(tmp_path / "c").search_text("a cat").neighbours[:3]]
    for arguments in (
        [],
        ["a.jpg", "--text", "a"],
        ["a.jpg", "--source", "views"],
        ["--text", "a", "--io-budget", "9"],
    ):
        with pytest.raises(SettingsError, match="--text"):
            search(*arguments)
