"""`mine` on pictures whose right keywords are known, since each is drawn round its topic's centre."""

import itertools
import json
import re
import shutil
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import searchannot
from bench.made_pictures import write_shard
from searchannot.annotation.held_out import HeldOut
from searchannot.annotation.retrievers import Neighbours
from searchannot.mining.keys import all_phrases
from searchannot.mining.lexicon import SIGNALS, fit_lexicon

DOCS = Path(__file__).parents[2] / "docs"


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
    assert sum(row.copy_group != row.id for row in rows.values()) < 60  # Many share a text; few are near by chance.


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


@pytest.fixture(scope="module")
def crawl(sample, tmp_path_factory):
    """An img2dataset crawl of 30 pictures, whose last five inputs are its first five again under other captions."""
    folder, photos = tmp_path_factory.mktemp("joined"), sorted((sample / "reference").glob("*.jpg"))[::7][:30]
    (folder / "crawl/00000").mkdir(parents=True)
    ledger = [
        {"key": f"{n:07}", "url": f"https://example.org/{n}.jpg", "caption": caption, "status": "success"}
        for n, caption in enumerate([*(p.with_suffix(".txt").read_text() for p in photos), *['=a "yeti", again'] * 5])
    ]
    for row, photo in zip(ledger, photos + photos[:5], strict=True):
        shutil.copy(photo, folder / f"crawl/00000/{row['key']}.jpg")
        (folder / f"crawl/00000/{row['key']}.json").write_text(json.dumps(row))
    pq.write_table(pa.Table.from_pylist(ledger), folder / "crawl/00000.parquet")
    searchannot.build(folder / "crawl", folder / "collection", "li2006")
    return folder


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
def test_each_input_has_a_row_that_joins_its_crawl_in_duckdb(crawl, suffix, monkeypatch):
    monkeypatch.chdir(crawl)
    found = mined("collection", Path(f"mined{suffix}"))
    [query] = re.findall(r"^```sql\n(.*?)^```", (DOCS / "mining.md").read_text("utf-8"), re.M | re.S)
    query = query.replace("mined.parquet", f"mined{suffix}")
    joined = duckdb.sql(query.partition("WHERE")[0]).arrow().read_all().to_pylist()
    assert len(joined) == len(found) == 35
    for row in joined:
        own, number = found[f"crawl/{row['key']}"], int(row["key"])
        assert (own.key, own.url, own.text) == (row["key"], row["url"], row["caption"].strip())
        assert row["duplicate_of"] == own.duplicate_of == (f"crawl/{number - 30:07}" if number >= 30 else None)
        assert own.copy_group == found[own.duplicate_of or own.id].copy_group == found[own.copy_group].copy_group
        assert own.location.file.name == f"{row['key']}.jpg"
    assert len(duckdb.sql(query).fetchall()) == len({row.copy_group for row in found.values()}) <= 30
    searchannot.mine("collection", f"mined{suffix}", workers=1)  # It is known for ours, so it is replaced.


def test_a_copy_is_marked_against_its_own_text(crawl):
    first, copy = searchannot.Collection(crawl / "collection").mine(["crawl/0000001", "crawl/0000031"], top=50)
    assert [k.text for k in first.keywords] == [k.text for k in copy.keywords]
    assert not all(k.new for k in first.keywords)
    assert all(k.new for k in copy.keywords if k.text != "yeti")
    assert "yeti" not in first.unsupported


def test_pictures_that_share_a_key_have_it_as_their_source_does(sample, tmp_path):
    photos = [path.read_bytes() for path in sorted((sample / "reference").glob("*.jpg"))[::40]]
    (tmp_path / "shards").mkdir()
    write_shard([("a", photos[0], "a cat"), ("b~2", photos[1], "a dog")], tmp_path / "shards/one.tar")
    write_shard([("a", photos[2], "a hen")], tmp_path / "shards/two.tar")
    searchannot.build(tmp_path / "shards", tmp_path / "c", "li2006")
    keys = {name: row.key for name, row in mined(tmp_path / "c", tmp_path / "out.jsonl").items()}
    assert keys == {"shards/a": "a", "shards/a~2": "a", "shards/b~2": "b~2"}


def test_an_unusual_word_is_no_fault_where_most_captions_have_one(topics, tmp_path):
    """Each caption gets a name of its own, and ten get a word of the next topic."""
    names = ["".join(letters) for letters in itertools.product("bdgkmprt", "aeiou", "lnrvz", "aeiou", "dkp")]
    planted = {n: min(topics.right[n + 1]) for n in range(1, 2999, 301)}
    lines = (json.dumps({"keywords": [*own, names[n], planted.get(n, "")]}) + "\n" for n, own in enumerate(topics.own))
    (tmp_path / "base.jsonl").write_text("".join(lines))
    searchannot.build(shutil.copy(topics.base, tmp_path), tmp_path / "c", topics.base.with_name("settings.toml"))
    found = mined(tmp_path / "c", tmp_path / "out.jsonl")
    assert all(found[f"base/{n}"].unsupported == (word,) for n, word in planted.items())
    assert sum(bool(row.unsupported) for row in found.values()) <= len(planted) + 3
