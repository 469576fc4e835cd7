"""`mine` on pictures whose right keywords are known, since each is drawn round its topic's centre."""

import json
import shutil

import numpy as np
import pytest

import searchannot
from searchannot.annotation.held_out import HeldOut
from searchannot.annotation.retrievers import Neighbours
from searchannot.mining.keys import all_phrases
from searchannot.mining.lexicon import SIGNALS, fit_lexicon


def mined(collection, path, **options):
    searchannot.mine(collection, path, workers=1, **{"top": 3} | options)
    return {row.id: row for row in searchannot.read_annotations(path)}


@pytest.fixture(scope="module")
def rows(topics, tmp_path_factory):
    return mined(topics.collection, tmp_path_factory.mktemp("mined") / "out.jsonl")


def test_every_picture_gets_its_topics_words_marked_against_its_own(topics, rows):
    assert set(rows) == {f"base/{number}" for number in range(len(topics.own))}
    for number, (own, right) in enumerate(zip(topics.own, topics.right, strict=True)):
        row = rows[f"base/{number}"]
        assert {keyword.text for keyword in row.keywords[:3]} == right
        assert [keyword.new for keyword in row.keywords] == [keyword.text not in own for keyword in row.keywords]
        assert row.id not in {name for keyword in row.keywords for name in keyword.evidence}
        assert set(row.unsupported) == own - right


def test_asking_about_a_stored_picture_gives_what_mining_does(topics, rows):
    collection = searchannot.Collection(topics.collection)
    for name in list(rows)[::50]:
        alone, together = collection.annotate(searchannot.Stored(name), top=3).keywords, rows[name].keywords
        assert {k.text: k.score for k in alone} == pytest.approx({k.text: k.score for k in together}, abs=1e-3)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_every_format_keeps_the_marks(topics, rows, tmp_path, suffix):
    def marks(found):
        return {name: ([(k.text, k.new) for k in row.keywords], row.unsupported) for name, row in found.items()}

    assert marks(mined(topics.collection, tmp_path / f"out{suffix}")) == marks(rows)


def test_copies_do_not_vouch_for_each_other_even_from_another_build(topics, tmp_path):
    collection, original = shutil.copytree(topics.collection, tmp_path / "c"), np.load(topics.base)[:1]
    for name in ("early", "late"):
        np.save(tmp_path / f"{name}.npy", original + np.random.default_rng(len(name)).normal(0, 0.002, (3, 16)))
        (tmp_path / f"{name}.jsonl").write_text(
            "".join(json.dumps({"keywords": ["yeti", f"x{n}"]}) + "\n" for n in range(3))
        )
        searchannot.build(tmp_path / f"{name}.npy", collection)
    found = mined(collection, tmp_path / "out.jsonl", top=200)
    copies = {"base/0", *(f"{name}/{number}" for name in ("early", "late") for number in range(3))}
    for name in copies:
        assert "yeti" not in [keyword.text for keyword in found[name].keywords]
        assert copies.isdisjoint(source for keyword in found[name].keywords for source in keyword.evidence)
        assert name == "base/0" or "yeti" in found[name].unsupported
    assert any(keyword.text == "yeti" for row in found.values() for keyword in row.keywords)


def test_a_pictures_own_text_is_taken_out_of_the_lexicon(topics):
    store = searchannot.Collection(topics.collection).store
    held_out, keys = HeldOut.of(store), store.model.lexicon.keys
    row, others = held_out.rows[:1], held_out.rows[1:]
    vector, phrases = (
        store.segments.index.vectors.take(row),
        all_phrases(store.segments.texts(others)[0], store.model.vocabulary),
    )
    without = fit_lexicon(keys, np.empty((len(keys), 0)), store.segments.index.vectors.take(others), *phrases).lexicon
    expected = without.signals(keys, without.appearances(vector)[0])[:, SIGNALS.index("learned")]
    [(_, seen)] = held_out.views([Neighbours(row[:0], np.empty(0), vector[0], own_row=row[0])], store)
    [unaware] = held_out.lexicon.appearances(vector)
    assert held_out.lexicon.signals(keys, seen)[:, 0] == pytest.approx(expected, abs=1e-4)
    assert held_out.lexicon.signals(keys, unaware)[:, 0] != pytest.approx(expected, abs=1e-4)


def test_decisions_and_confirmed_pictures_reach_the_rows(topics, rows, tmp_path):
    collection = searchannot.Collection(shutil.copytree(topics.collection, tmp_path / "c"))
    best = rows["base/1"].keywords[0].text
    collection.decide(searchannot.Stored("base/1"), reject=[best], accept=["moon"], confirm=True)
    joined = collection.decide(np.load(topics.queries)[0], accept=["comet"], confirm=True).confirmed_as
    found = mined(collection, tmp_path / "out.jsonl")
    assert set(found) == {*rows, joined}
    assert found["base/1"].keywords[0].text == "moon"
    assert best not in [keyword.text for keyword in found["base/1"].keywords]
    assert found[joined].keywords[0].text == "comet"
