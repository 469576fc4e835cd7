"""When two keywords are the same, how one is written, and which are filler."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchannot.mining import lemmas
from searchannot.mining.keywords import mentions, stems_of
from searchannot.mining.tokens import MARKERS, Text
from searchannot.mining.vocabulary import Tokeniser, Vocabulary
from searchannot.mining.wording import Wording

SAME = [
    ("auto", "woman", "Women"),
    ("auto", "child", "children's"),
    ("auto", "leaf", "leaves"),
    ("auto", "sky", "skies"),
    ("auto", "runs", "running"),
    ("auto", "plays", "playing"),
    ("auto", "a black dog", "black dogs"),
    ("auto", "close-up", "close up"),
    ("auto", "собака", "собакой"),
    ("german", "Mann", "Männer"),
    ("french", "herbe", "l’herbe"),
    ("french", "cheval", "chevaux"),
    ("italian", "alberi", "all'albero"),
    ("turkish", "inek", "İnekler"),
    ("turkish", "ırmak", "IRMAK"),
    ("turkish", "istanbul", "İstanbul'da"),
]
APART = [
    ("auto", "glass", "glasses"),
    ("auto", "build", "building"),
    ("auto", "fish", "fishing"),
    ("auto", "animal", "animation"),
    ("auto", "universe", "university"),
    ("auto", "rose", "rise"),
    ("spanish", "niño", "niñas"),
]
FORMS = {
    "english": {
        **{"women": "woman", "dogs": "dog", "berries": "berry", "t-shirts": "t-shirt", "buildings": "building"},
        **{"runs": "running", "black dogs": "black dog"},
        **{word: word for word in ("jeans", "stairs", "running", "glasses", "building", "texas", "grilled", "lens")},
        **{name: name for name in ("united states", "rocky mountains", "new york yankees")},
    },
    "german": {"Hunde": "hund", "Wellen": "welle", "springt": "springen", "schwarzer Hund": "schwarzer hund"},
    "french": {"chevaux": "cheval", "vagues": "vague", "côte d'azur": "côte d'azur"},
}
FILLER = {
    "english": ["two", "sitting", "holding", "wearing", "says", "know", "new", "side", "two dogs", "man sitting"],
    "german": ["zwei", "sitzt", "trägt", "kleinen"],
    "french": ["deux", "assise", "regardent"],
    "chinese": ["穿着"],
}
CONTENT = {
    "english": ["dog", "running", "watch", "new york", "tank top", "little girl", "holding hands", "red"],
    "german": ["Weg", "springt"],
    "french": ["personne", "porte"],
    "chinese": ["草地"],
}


def each(table):
    return [(language, entry) for language, entries in table.items() for entry in entries]


def tokenised(language, text, field="caption"):
    tokenise = Tokeniser(language)
    tokens = [token for token in tokenise([Text(field, text)], 99) if token >= MARKERS]
    return tokens, tokenise.vocabulary()


def without_readings(vocabulary):
    """Return the vocabulary as 0.2.0 stored it."""
    return Vocabulary(*dataclasses.astuple(vocabulary)[:6])


@pytest.mark.parametrize(("language", "one", "other"), SAME + APART)
def test_one_rule_says_which_keywords_are_the_same(language, one, other):
    same = (language, one, other) in SAME
    tokenise = Tokeniser(language)
    assert (stems_of(one, language) == stems_of(other, language)) == same
    assert set(tokenise.terms_of(one)).isdisjoint(tokenise.terms_of(other)) != same


def test_a_keyword_mentions_its_words():
    assert mentions("two old women", ["Woman"], "auto")
    assert mentions("草地上的狗", ["狗"], "auto")
    assert not mentions("wine glasses", ["glass"], "auto")


@pytest.mark.parametrize(("language", "written"), each(FORMS))
def test_dictionary_forms(language, written):
    tokens, vocabulary = tokenised(language, written)
    for stored in (vocabulary, without_readings(vocabulary)):
        assert Wording(stored, language).spell(*tokens, -1) == FORMS[language][written]
        assert Wording(stored, language).stems(*tokens, -1) == stems_of(written, language)


@pytest.mark.parametrize(("language", "keyword"), each(FILLER) + each(CONTENT))
def test_filler_is_flagged_and_is_no_stop_word(language, keyword):
    (tokens, vocabulary), expected = tokenised(language, keyword), keyword in FILLER[language]
    assert Wording(vocabulary, language).is_filler(*tokens) == expected
    assert Wording(without_readings(vocabulary), language).is_filler(*tokens) == expected
    assert not vocabulary.stop[vocabulary.terms[tokens]].any()


@pytest.mark.parametrize("keyword", ["Women", "two", "sitting"])
def test_a_listed_keyword_stays_as_it_is(keyword):
    tokens, vocabulary = tokenised("auto", keyword, "keywords")
    wording = Wording(vocabulary, "auto")
    assert (wording.spell(*tokens), wording.is_filler(*tokens)) == (keyword, False)


def test_a_query_opens_no_dictionary(monkeypatch):
    tokens, vocabulary = tokenised("auto", "Die Hunde sitzen auf der Wiese")
    monkeypatch.setattr(lemmas, "_dictionary", None)
    wording = Wording(vocabulary, "auto")
    assert (wording.spell(tokens[1]), wording.stems(tokens[1]), wording.is_filler(tokens[2])) == (
        "hund",
        ("hund",),
        True,
    )


def test_terms_that_an_earlier_rule_kept_apart_stand_and_are_both_found():
    words = [""] * MARKERS + ["woman", "women"]
    old = Vocabulary(
        np.frombuffer("".join(words).encode(), np.uint8),
        np.cumsum([0, *map(len, words)]),
        np.zeros(len(words), bool),
        np.array([-1] * MARKERS + [0, 1], np.int32),
        *[np.zeros(2, bool)] * 2,
    )
    tokenise = Tokeniser("english", old)
    assert tokenise([Text("caption", "women woman")], 9)[1:] == [MARKERS + 1, MARKERS]
    assert set(tokenise.terms_of("Woman")) == {(0,), (1,)}
    assert tokenise.vocabulary().terms[MARKERS : MARKERS + 2].tolist() == [0, 1]


def test_erased_words_leave_no_form_behind():
    tokens, vocabulary = tokenised("auto", "zebras and herons")
    left = vocabulary.keeping(np.arange(len(vocabulary.terms)) != tokens[0])
    assert b"zebra" not in left.spellings.tobytes() + left.readings.tobytes()
    assert Wording(left, "auto").spell(tokens[2]) == "heron"


@given(st.text("abcdeginsy -", min_size=1, max_size=12))
def test_a_dictionary_form_is_the_same_keyword(keyword):
    tokens, vocabulary = tokenised("english", keyword)
    wording = Wording(vocabulary, "english")
    for token in tokens:
        if token >= MARKERS:
            assert stems_of(wording.spell(token), "english") == stems_of(vocabulary.spelling(token), "english")
