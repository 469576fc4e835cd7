"""Any text gives tokens, in bounded time and memory."""

import time
import tracemalloc
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchannot.mining.keywords import stems_in
from searchannot.mining.tokens import MARKERS, Text, prose_runs
from searchannot.mining.vocabulary import Tokeniser
from searchannot.mining.wording import Wording

PIECES = [
    *"aA1 -_.#'’@/\\<>[]&%+:,\n\t\0\xa0\u0307\u200c\ud800\ufffdİIıéÃâ€©™ã狗のก🙂",
    *(
        "a-",
        "Aa",
        "a.",
        "Ab 12 ",
        "l'",
        "#ab",
        "<a",
        "[b",
        "<!--",
        "&amp;",
        ".jpg",
        "â€",
        "Ã©",
        "一个",
        "nikon",
        "1 ",
        "a@",
    ),
    *("dogs", " the ", "null", "http", "canon d1", "digital camera", "%20", "women"),
]
LONGEST = 20_000  # Sources cut a text here.


def use_every_way(text):
    tokenise = Tokeniser("auto")
    tokens = tokenise([Text("caption", text), Text("keywords", text[:100])], 500)
    tokenise.terms_of(text[:100])
    vocabulary = Tokeniser("auto", tokenise.vocabulary()).vocabulary()
    wording = Wording(vocabulary, "auto")
    assert len(tokens) <= 500
    for token in {token for token in tokens if token >= MARKERS}:
        assert wording.spell(token)
        wording.is_filler(token), wording.stems(token)
    assert stems_in(text, "auto")


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_can_be_read(text):
    use_every_way(text)


@given(st.lists(st.sampled_from(["red", "beans", "rice", "soup", "with", "miso"]), min_size=2), st.sampled_from("-_"))
def test_a_slug_has_the_words_of_its_title(words, gap):
    assert prose_runs(gap.join([*words, "23481"])) == prose_runs(gap.join(words) + ".jpg") == [words]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_a_stored_vocabulary_gives_the_same_tokens_again(text):
    texts, first = (
        [Text("caption", text), Text("keywords", text.encode(errors="ignore").decode())],
        Tokeniser("english"),
    )
    assert first(texts, 99) == Tokeniser("english", first.vocabulary())(texts, 99)


@pytest.mark.parametrize("rounds", [15, pytest.param(400, marks=pytest.mark.slow)])
def test_long_repetitive_texts_take_bounded_time_and_memory(rounds):
    random = Random(rounds)
    use_every_way("".join(PIECES))  # It loads what loads once.
    for number in range(rounds):
        unit = "".join(random.choices(PIECES, k=random.randint(1, 3)))
        text = (unit * LONGEST)[: LONGEST - 10] + random.choice(PIECES)
        start = time.process_time()
        use_every_way(text)
        assert time.process_time() - start < 2, unit
        if number % 15 == 0:
            tracemalloc.start()
            use_every_way(text)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert peak < 50e6, unit
