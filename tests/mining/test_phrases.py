"""The compiled miner against a plain statement of each formula."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchannot.mining.arrays import best_first
from searchannot.mining.clusters import cluster_count, merge_clusters
from searchannot.mining.keys import phrase_keys
from searchannot.mining.salience import GENERAL_WEIGHTS, phrase_properties
from searchannot.mining.tokens import Text, prose_runs
from searchannot.mining.vocabulary import Tokeniser

WORDS = ["dog", "cat", "red", "ball", "of", "the", "."]
STOP = {"of", "the"}
documents = st.lists(st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join), min_size=1, max_size=70)


def occurrences(document):
    """Each n-gram, with the word before and the word after it."""
    for run in (sentence.split() for sentence in document.split(".")):
        padded = [None, *run, None]
        for start in range(len(run)):
            for stop in range(start + 1, min(start + 3, len(run)) + 1):
                yield " ".join(run[start:stop]), padded[start], padded[stop + 1]


def entropy(sides):
    counts = Counter(side or object() for side in sides)
    return -sum(n / len(sides) * math.log(n / len(sides)) for n in counts.values())


@given(documents, st.integers(0, 100))
def test_candidates_votes_and_the_five_properties(prepare, documents, seed):
    pooled, random = [*documents, "dog"], np.random.default_rng(seed)
    miner, texts = prepare(pooled)
    # Φ is some of the pool's texts, in an order of its own.
    chosen = np.append(random.permutation(len(documents))[: random.integers(len(pooled))], len(documents))
    documents, weights = [pooled[text] for text in chosen], random.uniform(-0.2, 1, len(chosen))
    pool, chosen = miner.pool(texts), chosen.astype(np.uint32)
    mined = miner.mine(pool, chosen, weights, GENERAL_WEIGHTS)
    found = [(number, *use) for number, document in enumerate(documents) for use in occurrences(document)]
    holders = {}
    for number, phrase, _, _ in found:
        words = phrase.split()
        if not {words[0], words[-1]} & STOP and "the" not in words:
            holders.setdefault(phrase, set()).add(number)
    holders = {phrase: held for phrase, held in holders.items() if " " not in phrase or len(held) > 1}
    spelled = [miner.spell(mined, phrase) for phrase in range(len(mined.salience))]
    assert sorted(spelled) == sorted(holders)

    idf = {
        w: math.log((sum(bool(d.strip(". ")) for d in pooled) + 1) / (sum(w in d for d in pooled) + 0.5))
        for w in WORDS[:4]
    }
    vectors = np.array([[document.split().count(word) * idf[word] for word in idf] for document in documents])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-30
    properties = phrase_properties(pool, chosen, mined.phrases, mined.shared, miner.usage.idf)
    for index, phrase in enumerate(spelled):
        held, uses = holders[phrase], [use for use in found if use[1] == phrase]
        centroid = vectors[list(held)].mean(axis=0)
        shares = [len(held & other) / len(held) for other in holders.values() if held & other]
        expected = [
            len(uses) * math.log(len(documents) / len(held)),
            len(phrase.split()),
            (vectors[list(held)] @ centroid / np.linalg.norm(centroid)).mean(),
            -sum(p * math.log(p) for p in shares),
            (entropy([use[2] for use in uses]) + entropy([use[3] for use in uses])) / 2,
        ]
        assert properties[index, :5] == pytest.approx(expected, abs=1e-4)
        assert set(mined.phrases.texts_of(index)) == held
        assert mined.phrases.votes[index] == pytest.approx(max(0, weights[list(held)].sum()))


@given(st.lists(st.sampled_from([-np.inf, *range(-3, 40)]), max_size=400), st.integers(1, 40))
def test_the_best_come_first_and_ties_go_to_the_earlier(values, count):
    expected = sorted((at for at, value in enumerate(values) if value > -np.inf), key=lambda at: -values[at])
    assert best_first(np.array(values, float), count).tolist() == expected[:count]


def test_a_wanted_phrase_is_a_candidate_though_only_one_text_has_it(prepare):
    miner, texts = prepare(["polar bear", "a seal"])
    wanted = phrase_keys(np.array([[*miner.vocabulary.terms[texts.tokens[1:3]], -1]]))
    mined = miner.mine(
        miner.pool(texts, whole=True), np.arange(2, dtype=np.uint32), np.ones(2), GENERAL_WEIGHTS, wanted
    )
    assert miner.spell_all(mined, np.arange(len(mined.salience))) == ["polar", "bear", "seal", "polar bear"]


def test_names_come_out_whole_and_as_written(keywords):
    captions = [
        "The Golden Gate Bridge in fog",
        "Golden Gate Bridge",
        "a bridge",
        "bridges",
        "Statue of Liberty, in fog",
        "The Statue of Liberty",
    ]
    assert sorted(keywords(captions)) == ["Golden Gate Bridge", "Statue of Liberty", "bridge", "fog"]


def test_forms_of_a_word_are_one_keyword_in_its_dictionary_form(keywords):
    assert keywords(["puppies", "Puppies!", "a puppy"]) == ["puppy"]


def test_a_persons_keywords_are_units_and_are_not_cleaned(keywords):
    found = keywords([["F-16", "close-up", "outside", "air show"]] * 3)
    assert sorted(found) == ["F-16", "air show", "close-up", "outside"]


def test_a_merge_loses_no_word(prepare, mine, keywords):
    captions = ["a dog on the grass"] * 6 + ["a cat"] * 3
    assert sorted(keywords(captions)) == ["cat", "dog", "grass"]
    miner, texts = prepare(captions)
    mined = mine(miner, texts, np.ones(9))
    clusters = {frozenset(miner.spell(mined, p) for p in c.phrases): c.texts.tolist() for c in merge_clusters(mined, 5)}
    assert clusters == {frozenset({"dog", "grass"}): [0, 1, 2, 3, 4, 5], frozenset({"cat"}): [6, 7, 8]}


def test_one_neighbour_gives_keywords_and_stop_words_give_none(prepare, mine, keywords):
    assert sorted(keywords(["A heron in the reeds"])) == ["heron", "reeds"]  # As the vocabulary has it
    miner, texts = prepare(["this is it"])
    assert mine(miner, texts, np.ones(1)) is None


def test_cluster_count():
    assert [cluster_count(size) for size in (1, 1199, 1200, 2000)] == [5, 5, 6, 10]


def test_runs_end_at_punctuation_numbers_and_addresses():
    runs = list(prose_runs("Zoë’s T-shirt, 2 dogs see http://a.example/b.jpg नमस्ते"))
    assert runs == [["zoë", "t-shirt"], ["dogs", "see"], ["नमस्ते"]]


@given(st.lists(st.text(max_size=30), max_size=5), st.lists(st.text(max_size=30), max_size=5))
def test_ids_only_grow(first, second):
    texts = [Text("caption", content) for content in first]
    before = Tokeniser("english")
    tokens, known = before(texts, 1000), before.vocabulary()
    after = Tokeniser("english", known)
    after([Text("caption", content) for content in second], 1000)
    assert after(texts, 1000) == tokens
    assert after.vocabulary().terms[: len(known.terms)].tolist() == known.terms.tolist()
