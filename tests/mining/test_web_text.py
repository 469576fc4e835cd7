import codecs
import gzip
import re
from random import Random

import ftfy.bad_codecs  # noqa: F401 (it registers Windows' own reading of 1252)
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchannot.mining import cleaning, tokens
from searchannot.mining.boilerplate import find_boilerplate
from searchannot.mining.tokens import MARKERS, Text, join_words, prose_runs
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
        ("red-beans-and-rice-234813", "red beans and rice"),
        ("-miso-soup", "miso soup"),
        ("RedFoxInSnow", "red fox in snow"),
        ("McDonald", "mcdonald"),
        ("red+fox%20caf%C3%A9", "red fox café"),
        ("sunset02", "sunset"),
        ("a Boeing-747 and a Boeing 747-400", "a boeing 747 and a boeing 747"),
        ("الكَلْبُ كـــلب", "الكلب كلب"),
        ("Ð¿ÐµÑ€Ð¾ ÑÐ¾Ð±Ð°ÐºÐ°", "перо"),
        ("see red_fox-in-snow-2019 or a state-of-the-art t-shirt", "see red fox in snow|or a state-of-the-art t-shirt"),
        ("images/RedFox_in%20snow02-scaled.JPG", "red fox in snow"),
        (
            "#dog#beach #goldengatebridge #NYCMarathon #instagood #yosemite",
            "dog|beach|golden gate bridge|nyc marathon|yosemite",
        ),
        ("A Boeing 747 over route 66, Airbus A380", "a boeing 747 over route 66|airbus a380"),
        ("Tupolev 154", "tupolev|tupolev 154"),
        ("Top 10 lakes, June 12, Paris 2019, Lake 800 x 600, Rose 12 cm", "top|lakes|june|paris|lake|x|rose|cm"),
        ("L’enfant sur l'herbe, all'albero, five o'clock", "l' enfant sur l' herbe|all' albero|five o'clock"),
        ("a cafÃ© by the dogâ€™s â€œballâ€ game", "a café by the dog|ball|game"),
        ("garã§on caf\ufffd plage", "garçon|plage"),
        ("São Paulo, château, Ñandú, «irmã»", "são paulo|château|ñandú|irmã"),
        ("两个人正在草地上", "两个 人 正在 草地 上"),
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


@pytest.mark.parametrize("encoding", ["sloppy-windows-1252", "latin-1"])
@pytest.mark.parametrize(
    "text", ["Möwe an der Küste", "l’été à Noël", "Собака на пляже", "海边的小狗", "the dog’s “ball”"]
)
def test_garbled_text_gives_the_same_words(text, encoding):
    assert prose_runs(text.encode().decode(encoding)) == prose_runs(text)


@pytest.mark.parametrize(
    "text",
    [
        "NULL",
        "nan",
        "#N/A",
        "\\N",
        "None",
        "<NA>",
        "OLYMPUS DIGITAL CAMERA",
        "SONY DSC",
        "#¡VALOR!",
        "#Н/Д",
        "Sans titre",
        "Без названия 2",
        "oznor",
        "Screenshot 2020-01-01 at 10.11.12",
        "KONICA MINOLTA DIGITAL CAMERA",
    ],
)
@pytest.mark.parametrize("field", ["caption", "keywords"])
def test_a_placeholder_is_no_text(field, text):
    assert Tokeniser("auto")([Text(field, text)], 99) == []


def test_debris_is_never_a_keyword(keywords):
    tags = ["abigfave", "anawesomeshot", "topv111", "nikon", "Canon EOS 400D", "50mm", "geo:lat=48.2", "x", "heron"]
    tags += [".", "???", "IMG_1234", "DSC01234.JPG", "geotagged", "instalike"]
    assert sorted(keywords([tags, "RT @jo: é reeds htt…"] * 2, 20)) == ["heron", "reeds"]


@pytest.mark.parametrize(
    "tag", ["award", "breadwinner", "Mount Fuji", "favela", "art gallery", "Nil", "empty", "狗", "3d"]
)
def test_words_that_resemble_debris_stay(keywords, tag):
    assert keywords([[tag]] * 2) == [tag]


def test_tags_lose_their_underscores_and_escapes(keywords):
    found = keywords([["no_humans", "bow_\\(weapon\\)", "o_o", "#GoldenGate", "MÃ¶we"]] * 2)
    assert set(found) == {"no humans", "bow (weapon)", "o_o", "Golden Gate", "Möwe"}


def test_slurs_are_barred_from_english_prose(keywords):
    slur, in_a_name, also_french = codecs.decode("snttbg fdhnj ergneq", "rot13").split()
    assert keywords([f"{slur} parade, {slur}-like"] * 2) == ["parade"]
    assert keywords([f"{in_a_name} Valley", in_a_name] * 2) == [f"{in_a_name} valley"]
    assert keywords([[in_a_name]] * 2) == [in_a_name]
    tokenise = Tokeniser("auto")
    tokens = tokenise([Text("caption", f"Le train est en {also_french}")], 99)
    assert not tokenise.vocabulary().stop[tokenise.vocabulary().terms[tokens[-1]]]


def offered(texts, language="auto", **how):
    tokenise = Tokeniser(language)
    tokens, vocabulary = tokenise(texts, 99, **how), tokenise.vocabulary()
    return [vocabulary.spelling(t) for t in tokens if t >= MARKERS and not vocabulary.stop[vocabulary.terms[t]]]


def test_a_strangers_tag_or_hashtag_is_never_a_slur():
    worst, in_a_name, also_french = codecs.decode("avttre fdhnj ergneq", "rot13").split()
    innocent = [f"{in_a_name.title()} Valley", f"s{worst}", "Niger"]
    slurs = [worst, f"{worst.upper()}S", f"some {worst}", f"some{worst}", f"{worst}'s", in_a_name, also_french]
    tags = [Text("keywords", tag) for tag in innocent + slurs]
    assert offered(tags, crawled=True) == innocent
    assert offered(tags, "french", crawled=True) == [*innocent, in_a_name, also_french]
    assert offered(tags) == innocent + slurs
    assert offered([Text("keywords", f"#{worst}"), Text("caption", f"#{worst} #zq{worst}s")]) == []
    assert offered([Text("caption", f"Ein Hund und ein {worst}")]) == ["hund"]


def test_another_language_has_its_own_stems_and_stop_words():
    tokenise = Tokeniser("german")
    tokens = tokenise([Text("caption", "Der Hund und die Hunde")], 99)[1:]
    terms, stop = tokenise.vocabulary().terms[tokens], tokenise.vocabulary().stop
    assert (stop[terms].tolist(), terms[1]) == ([True, False, True, True, False], terms[4])


def test_an_excluded_word_takes_its_phrases_and_an_excluded_name_its_fragments(prepare, mine):
    miner, texts = prepare([["black dog", "hot tub"], "New York City taxi", "New York City"])
    mined = mine(miner, texts, np.ones(3))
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
    assert next(keyword for keyword in map(str.lower, found) if word in keyword.split()).startswith(name)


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


def test_a_word_that_is_unrelated_to_its_pictures_but_used_freely_is_no_boilerplate(prepare):
    random = np.random.default_rng(0)
    subjects = random.integers(12, size=1500)
    vectors = random.standard_normal((12, 32))[subjects] + random.standard_normal((1500, 32))
    names = "heron tram violin glacier cliff noodle pepper onion wine lentil cabbage curry".split()  # noqa: SIM905
    before = "fresh sweet crisp warm wild spicy smoky plain rich soft cold thin".split()  # noqa: SIM905
    captions = [
        f"{before[subject]} {'red' * (n % 2)} {names[subject]}{'. Zorblax' * (n % 3 > 0)}"
        for n, subject in enumerate(subjects)
    ]
    miner, texts = prepare(captions)
    rules = find_boilerplate(texts, np.zeros(1500, int), vectors, miner.vocabulary).rules
    assert [miner.vocabulary.spelling(miner.usage.usual_tokens[term]) for term in rules[:, 0]] == ["zorblax"]


def test_the_shortcuts_for_plain_text_change_nothing(monkeypatch):
    parts = (
        "img dsc dcim pxl mg gopr dji pict cimg sam _ - ' 's 1 23 . , / @ (at) www. http ftp: com jpg png r/ xpost "
        "[oc] (os) royalty-free all~rights~reserved click~here copyright getty~images istock alamy dreamstime "
        f"stock~vectors photo pic on~top top~of en~train~de Route 66 st. dog ~ ~ ~ ~ \n \t \x1c {'a' * 39}"
    ).split(" ")
    random = Random(0)
    texts = ["".join(random.choices(parts, k=random.randint(1, 5))).replace("~", " ") for _ in range(5000)]
    quick = [list(tokens.prose_runs(text)) for text in texts]
    for name in ("_MAY_HAVE_ADDRESS", "_MAY_HAVE_FORMULA", "_MAY_HAVE_NUMBER"):
        monkeypatch.setattr(cleaning, name, re.compile(""))
    assert quick == [list(tokens._runs(cleaning.clean_prose(text))) for text in texts]
