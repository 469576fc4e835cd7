"""Keyword quality on Corel-5k and Flickr8k: the presets, their peers, and what each stage adds."""

from unittest import mock

import numpy as np

from bench.sets import HEADINGS, SETS, figures, refitted, reopened, run, score_lists
from bench.tables import table
from searchannot.indexing.brute_force import brute_force
from searchannot.mining.keys import find_keys
from searchannot.mining.ranker import SIGNALS, candidate_signals
from searchannot.mining.vocabulary import Tokeniser
from searchannot.mining.word_lists import WordList
from searchannot.word_lists import read_words


def presets(sets):
    def rows():
        for preset in ("default", "fast", "cheng2004", "li2006"):
            for name in SETS:
                result = sets.evaluate(sets.collection(name, preset), name)
                yield name, preset, *figures(result), result.scores[3].image_precision, result.calibration_error

    table("Presets, at five keywords", ["set", "preset", *HEADINGS, "image P at 4", "ECE"], rows())


def peer_lists(collection, queries, house=None):
    """What simpler methods give, from the same vectors and the same words, with exact search."""
    store, model = collection.store, collection.store.model
    annotator = collection.annotator({})
    terms = np.flatnonzero((model.usage.frequencies > 0) & ~model.vocabulary.stop)
    words = [annotator.miner.spelling(annotator.miner.usage.usual_tokens[term]) for term in terms]
    if house:
        listed = WordList.of(house, Tokeniser("english", model.vocabulary))
        terms = terms[find_keys(listed.keys, terms)[1]]
        words = [listed.spellings[position] for position in listed.keys.searchsorted(terms)]
    texts, _ = annotator.retriever.texts(np.arange(len(store.segments.index)))
    positions, known = find_keys(terms, model.vocabulary.terms[texts.tokens])
    holds = np.zeros((len(store.segments.index), len(terms)), np.float32)
    holds[texts.owners[known], positions[known]] = 1
    nearest = brute_force(store.segments.index.vectors, queries, 40)[1]
    ten, forty = (np.array([holds[rows[:count]].mean(axis=0) for rows in nearest]) for count in (10, 40))

    def zero_shot(words):
        described = np.array([collection.encoder.text_tower(f"a photo of {word}") for word in words])
        usual = store.segments.index.vectors[:].astype(np.float32) @ described.T
        return queries @ described.T, (queries @ described.T - usual.mean(axis=0)) / usual.std(axis=0)

    def best(scores, words=words):
        return [[words[word] for word in np.argsort(-own)[:10]] for own in scores]

    (raw, standard), (whole_raw, whole_standard) = zero_shot(words), zero_shot(house or words)
    return {
        "zero-shot SigLIP": best(whole_raw, house or words),
        "zero-shot SigLIP, standardised": best(whole_standard, house or words),
        "votes of 10 neighbours": best(ten + 0.01 * forty),
        "votes of 40 less the prior": best(forty - holds.mean(axis=0)),
        "10 neighbours' words by the text tower": best(raw + 10 * (ten > 0)),
        "the same, standardised": best(standard + 100 * (ten > 0)),
    }


def compare(sets, title, reference, queries, vocabulary=None):
    collection, (vectors, truths) = sets.collection(reference), sets.queries(queries)
    rows = [("searchannot", *figures(sets.evaluate(collection, queries, vocabulary=vocabulary)))]
    peers = peer_lists(collection, vectors, vocabulary)
    table(title, ["method", *HEADINGS], rows + [(name, *figures(score_lists(peers[name], truths))) for name in peers])


def peers(sets):
    for name in SETS:
        compare(sets, f"Peers on {name}", name, name)


def open_test(sets):
    title = "Corel's queries against the Flickr8k collection"
    compare(sets, title, "flickr8k", "corel5k")
    compare(
        sets,
        f"{title}, with Corel's vocabulary",
        "flickr8k",
        "corel5k",
        read_words(sets.data / "corel5k/vocabulary.txt"),
    )


def stages(sets):
    """The collection's own words only. Each variant is fitted again, so that the other signals can make up for it."""
    variants = {
        "SRC's salience": ({}, ["salience"]),
        "P2": ({"mining": {"omega": 1.0}}, ["p2"]),
        "ridge weights": ({"neighbours": {"weights": "similarity"}}, []),
        "the text tower": ({"mining": {"text_tower": False}}, []),
        "learned phrase vectors": ({}, ["learned", "learned_excess"]),
    }

    def f1(name, changes, hidden):
        shown, collection = np.array([signal not in hidden for signal in SIGNALS]), sets.collection(name)
        with mock.patch(
            "searchannot.annotation.annotator.candidate_signals", lambda *given: candidate_signals(*given) * shown
        ):
            scores = sets.evaluate(
                refitted(collection, collection.settings.changed(**changes)), name, own_words=True
            ).scores[4]
        return scores.image_f1, scores.word_f1

    headings = ["left out", *(f"{name} {unit} F1" for name in SETS for unit in ("image", "word"))]
    rows = ((left, *(x for name in SETS for x in f1(name, *variant))) for left, variant in variants.items())
    table("What each stage adds", headings, rows)


def alone(sets):
    """Each signal as the only one, which shows what it knows even where the ranker has it from elsewhere."""

    def f1(name, ranking, omega):
        collection = sets.collection(name)
        settings = collection.settings.changed(mining={"ranking": ranking})
        scores = sets.evaluate(reopened(collection, settings), name, omega=omega).scores[4]
        return scores.image_f1, scores.word_f1

    orders = {
        "SRC's salience": ("salience", None),
        "P1": ("concepts", 1),
        "P2": ("concepts", 0),
        "ω·P1 + (1 − ω)·P2": ("concepts", None),
    }
    headings = ["ordered by", *(f"{name} {unit} F1" for name in SETS for unit in ("image", "word"))]
    table("Each signal alone", headings, ((by, *(x for name in SETS for x in f1(name, *orders[by]))) for by in orders))


if __name__ == "__main__":
    run(__doc__, {"presets": presets, "peers": peers, "open": open_test, "stages": stages, "alone": alone})
