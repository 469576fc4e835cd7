"""SRC's whole names, on texts in which the names are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchannot.annotation.vocabulary import built_in
from searchannot.mining.proposals import Proposer
from searchannot.mining.vocabulary import Texts

SHOP = [f"{brand} men {thing}" for brand in ("acme", "zenith", "orbit") for thing in ("shirt", "belt", "cap")] * 30


@pytest.fixture
def proposed(prepare, mine):
    """Each proposal from the first `near` captions, and its agreement, with the word `blanked` as boilerplate."""

    def proposed(captions, near, blanked=None, distances=None):
        miner, texts = prepare(captions)
        written = texts.tokens[: texts.starts[near]]
        is_blanked = np.array([miner.vocabulary.spelling(token) == blanked for token in written])
        seen = Texts(np.where(is_blanked, written[0], written), texts.starts[: near + 1])
        mined = mine(miner, seen, np.full(near, 1 / near))
        p1, proposer = mined.probabilities.p1, Proposer(miner, "english", built_in())
        best = np.argsort(-p1, kind="stable")[: np.count_nonzero(p1)]
        distances = np.zeros(near) if distances is None else distances
        words, _, _, agreements = proposer.propose(mined, best, p1, distances, written, loose=False)
        return {word.text: agreement for word, agreement in zip(words, agreements, strict=True)}

    return proposed


@pytest.mark.parametrize(
    "name", ["mark taylor", "united colors of benetton", "gini and jony", "order of the silver heron society"]
)
def test_a_name_comes_whole_without_the_common_word_that_always_follows_it(proposed, name):
    given = proposed([f"{name} men {thing}" for thing in ("shirt", "belt", "cap", "sock")] + SHOP, 4)
    assert set(given) == {name, "men", "shirt", "belt", "cap", "socks"}


def test_a_name_may_begin_with_a_word_that_is_boilerplate_elsewhere(proposed):
    captions = ["a lake in new zealand", "new zealand, a glacier", "sheep of a farm, new zealand", *SHOP]
    assert "new zealand" in (given := proposed(captions, 3, blanked="new"))
    assert "zealand" not in given


def test_a_copied_sentence_is_no_name(proposed):
    sentence = "otter kayak glacier tulip violin harbor lantern meadow falcon"
    assert set(sentence.split()) - {"otter"} <= set(proposed([sentence, f"{sentence}.", *SHOP], 2))


@given(st.lists(st.lists(st.sampled_from(["zorb", "quix", "vand", "of", "the", "."]), min_size=1), max_size=9))
def test_whatever_is_proposed_is_written_in_some_text(prepare, mine, documents):
    captions = ["zorb", *map(" ".join, documents)]
    miner, texts = prepare(captions)
    mined = mine(miner, texts, np.ones(len(captions)))
    proposer, every = Proposer(miner, "english", built_in()), np.arange(len(mined.salience))
    for own in proposer.propose(mined, every, mined.probabilities.p1, np.zeros(len(captions)), texts.tokens).words:
        assert any(own.text in caption for caption in captions)
        assert not {own.text.split()[0], own.text.split()[-1]} & {"of", "the"}


def test_filler_goes_and_forms_of_a_word_are_one(proposed):
    given = proposed(["two women sitting near a dog", "a woman holding lamb chops", "three dogs"], 3)
    assert {text for text in given if "lamb" not in text and text != "chop"} == {"woman", "dog"}


def test_agreement_needs_several_neighbours_that_are_very_near(proposed):
    def agreement(holders, distance):
        captions = ["zorb"] * holders + ["quix"] * (6 - holders)
        return proposed(captions, 6, distances=np.full(6, distance))["zorb"]

    assert agreement(6, 0.1) > 0.9
    assert agreement(1, 0.1) < 0.1
    assert agreement(6, 0.7) < 0.1
