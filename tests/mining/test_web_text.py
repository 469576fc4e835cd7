import gzip
import re
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchannot.mining import cleaning, tokens
from searchannot.mining.boilerplate import find_boilerplate
from searchannot.mining.salience import GENERAL_WEIGHTS
from searchannot.mining.tokens import Text, join_words, prose_runs
from searchannot.mining.vocabulary import Tokeniser
from searchannot.mining.word_lists import WordList


@pytest.mark.parametrize(
    ("text", "runs"),
    [
        ("<p>Fish &amp;amp; <b>chips</b></p><script>track()</script>caf&eacute;", "fish|chips|café"),
        ("Misty lake [1920x1080] [OC] 4K", "misty lake"),
        ("IMG_2041.JPG sunset DSC00123 P1010042 img_77 f/2.8 35mm", "sunset|f"),
        (
            "heron-at-dawn.jpg via https://example.org/a?b=c and www.example.org or example.com/x",
            "heron at dawn|via|and|or",
        ),
        ("Mail jo.doe@example.org, jo [at] example.org, @handle or +1 (555) 010-9999", "mail|or"),
        ("bit.ly/abcd youtu.be/xyz flowers.ca 1.svg http dog<span>cat</span><a href=x>bird</a>", "dog cat bird"),
        ("St. Louis. Mt. Rainier", "st louis|mt rainier"),
        ("Red fox stock photo, royalty-free", "red fox"),
        ("#GoldenGate #fog F-16 in the 1950s", "golden gate|fog|f-16 in the 1950s"),
        ("Cafe\u0301 Ελλάδα Москва नमस्ते", "café ελλάδα москва नमस्ते"),
        ("北京天安门广场jo@example.org的夜景", "北京 天安门 广场|的 夜景"),
    ],
)
def test_cleaning(text, runs):
    assert "|".join(" ".join(run) for run in prose_runs(text)) == runs


@given(st.text("ab1 .@<>&;[]/#é北-'\n", max_size=60))
def test_words_hold_no_spaces_or_markup(text):
    assert not any(re.search(r"[\s@<>/#]|^$", word) for run in prose_runs(text) for word in run)


def test_unspaced_scripts_are_joined_as_written():
    assert [join_words(words) for words in (["天安门", "广场"], ["new", "york"], ["iphone", "手机"])] == [
        "天安门广场",
        "new york",
        "iphone 手机",
    ]


def test_contact_details_are_never_keywords(keywords):
    assert keywords([["jo@example.org", "+44 20 7946 0000", "1939-1945"]] * 2) == ["1939-1945"]


def test_another_language_has_its_own_stems_and_stop_words():
    tokenise = Tokeniser("german")
    tokens = tokenise([Text("caption", "Der Hund und die Hunde")], 99)[1:]
    terms, stop = tokenise.vocabulary().terms[tokens], tokenise.vocabulary().stop
    assert (stop[terms].tolist(), terms[1]) == ([True, False, True, True, False], terms[4])


def test_an_excluded_word_takes_its_phrases_and_an_excluded_name_its_fragments(prepare):
    miner, texts = prepare([["black dog", "hot tub"], "New York City taxi", "New York City"])
    mined = miner.mine(texts, np.ones(3), GENERAL_WEIGHTS)
    barred = WordList.of(["Dogs", "new york city"], Tokeniser("english", miner.vocabulary)).occurs_in(mined)
    assert sorted(miner.spell(mined, candidate) for candidate in np.flatnonzero(~barred)) == ["hot tub", "taxi"]


def test_no_near_repeats(keywords):
    assert keywords(["dogs", "a dog", ["Dog"], ["a dog"], ["#dog", "dog."], "dog", "dog"], 9) == ["dog"]


@pytest.mark.parametrize(
    ("word", "name"), [("york", "new york"), ("gate", "golden gate bridge"), ("angeles", "los angeles")]
)
def test_names_in_real_photo_titles_come_out_whole(keywords, data, word, name):
    titles = gzip.decompress((data / "web-text/photo-titles.txt.gz").read_bytes()).decode().split("\n")
    found = keywords([title for title in titles if name in title.lower()][:60] + titles[::2000])
    assert next(keyword for keyword in found if word in keyword.split()).startswith(name)


def test_boilerplate_is_found_by_its_statistics(prepare):
    random = np.random.default_rng(0)
    subjects, sites = random.integers(6, size=900), np.zeros(900, int)
    vectors = random.standard_normal((6, 32))[subjects] + random.standard_normal((900, 32))
    names = np.array(["heron", "tram", "violin", "glacier", "white cliffs", "noodles"])[subjects]
    captions = [
        f"{name}. Zorblax {'white label' * (n % 4 == 0)}" if n % 2 == 0 else name for n, name in enumerate(names)
    ]
    for number in np.flatnonzero(subjects == 0)[:60]:  # One site, all of herons, with a footer.
        captions[number], sites[number] = f"{captions[number]}. Visit Wader Weekly", 5
    sites[subjects == 4] = 6  # And one whose captions all begin with its subject.
    miner, texts = prepare(captions)
    clean = find_boilerplate(texts, sites, vectors, miner.vocabulary).blanked(texts, sites, miner.vocabulary)
    left = [
        " ".join(filter(None, map(miner.vocabulary.spelling, own)))
        for own in np.split(clean.tokens, clean.starts[1:-1])
    ]
    assert left == names.tolist()


def test_the_shortcuts_for_plain_text_change_nothing(monkeypatch):
    parts = (
        "img dsc dcim pxl mg gopr dji pict cimg sam _ - ' 's 1 23 . , / @ (at) www. http ftp: com jpg png r/ xpost "
        "[oc] (os) royalty-free all~rights~reserved click~here copyright getty~images istock alamy dreamstime "
        f"stock~vectors photo pic st. dog ~ ~ ~ ~ \n \t \x1c {'a' * 39}"
    ).split(" ")
    random = Random(0)
    texts = ["".join(random.choices(parts, k=random.randint(1, 5))).replace("~", " ") for _ in range(5000)]
    quick = [list(tokens.prose_runs(text)) for text in texts]
    for name in ("_MAY_HAVE_ADDRESS", "_MAY_HAVE_FORMULA"):
        monkeypatch.setattr(cleaning, name, re.compile(""))
    assert quick == [list(tokens._runs(cleaning.clean_prose(text))) for text in texts]
