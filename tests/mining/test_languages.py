"""Finding each text's language, and reading its words by that language's rules."""

import gzip
import json

import numpy as np
import pytest

from searchannot.mining.keywords import stems_of
from searchannot.mining.languages import all_languages
from searchannot.mining.tokens import MARKERS, Text
from searchannot.mining.vocabulary import Tokeniser
from searchannot.mining.wording import Wording

ENGLISH = ["A dog runs on the beach", "The man in a hat and his son", "Thousands die in the war", "A red car"]
#: A caption, and its words that are no stop words, in their dictionary forms.
CAPTIONS = {
    "german": ("Die Hunde auf dem Weg", "hund weg"),
    "french": ("Une personne et des chiens sur l'herbe en été", "personne chien herbe été"),
    "spanish": ("un perro en la playa con las niñas", "perro playa niña"),
    "italian": ("Le persone vicino all'albero con i cani", "persona albero cane"),
    "portuguese": ("Uma menina com os cães na praia", "menina cão praia"),
    "dutch": ("Een hond op het strand", "hond strand"),
    "swedish": ("En hund och en katt på stranden", "hund katt strand"),
    "polish": ("Pies i kot na plaży", "pies kot plaża"),
    "turkish": ("İstanbul'da bir İnek ve IRMAK", "istanbul inek ırmak"),
    "russian": ("Человек с собакой на пляже", "человек собака пляж"),
    "hindi": ("घर के सामने एक कुत्ता है", "घर कुत्ता"),
    "korean": ("해변의 고양이가 그 마을에서 사과와 함께", "해변 고양이 마을 사과"),
    "arabic": ("الكَلْبُ في البيت والحديقة", "كلب بيت حديقة"),
    "chinese": ("一只狗正在草地上", "狗 草地"),
    "japanese": ("海の上の鳥です", "海 鳥"),
}


def read(tokenise, caption, site=0):
    """Return a caption's language, and its content words."""
    tokens = [token for token in tokenise([Text("caption", caption)], 99, site) if token >= MARKERS]
    vocabulary = tokenise.vocabulary()
    words = [Wording(vocabulary, "auto").spell(t) for t in tokens if not vocabulary.stop[vocabulary.terms[t]]]
    return vocabulary.reading(tokens[0]).language, " ".join(words)


def after(captions, site=0):
    tokenise = Tokeniser("auto")
    for caption in captions:
        tokenise([Text("caption", caption)], 99, site)
    return tokenise


@pytest.mark.parametrize(
    "language",
    [
        language if language in ("german", "french", "chinese") else pytest.param(language, marks=pytest.mark.slow)
        for language in CAPTIONS
    ],
)
@pytest.mark.parametrize("earlier", [0, 5])
def test_a_language_is_found_from_one_caption(language, earlier):
    caption, words = CAPTIONS[language]
    assert read(after(ENGLISH * earlier), caption) == (language, words)


def test_english_stays_english_among_other_languages():
    tokenise = after([CAPTIONS["german"][0], CAPTIONS["french"][0]] * 10)
    assert [read(tokenise, caption) for caption in ENGLISH[1:]] == [
        ("english", "man hat son"),
        ("english", "thousand die war"),
        ("english", "red car"),
    ]


def test_a_caption_with_no_sign_follows_its_collection():
    assert read(Tokeniser("auto"), "Hunde") == ("english", "hunde")
    tokenise = after([CAPTIONS["german"][0]] * 3)
    assert read(tokenise, "Hunde") == read(Tokeniser("auto", tokenise.vocabulary()), "Hunde") == ("german", "hund")
    language = tokenise.vocabulary().language("auto")
    assert (stems_of("Katzen", language), stems_of("women", language)) == (stems_of("Katze", language), ("woman",))


def test_a_caption_that_could_be_in_either_language_follows_its_site():
    tokenise = after(ENGLISH * 5)
    read(tokenise, CAPTIONS["french"][0], site=7)
    assert [read(tokenise, "Chat orange", site)[0] for site in (7, 8)] == ["french", "english"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("language", "nouns"),
    [
        ("italian", "gelato porta torta letto tramonto vestito rosa sale"),
        ("portuguese", "rio vestido"),
        ("french", "allée vue"),
        ("dutch", "boot meer"),
        ("russian", "белка пила"),
    ],
)
def test_a_noun_that_is_also_a_form_of_another_word_stays_itself(language, nouns):
    assert read(Tokeniser(language), nouns)[1] == nouns


@pytest.mark.parametrize(
    ("language", "tags", "singular"),
    [
        ("english", "dogs beach sunset Zürich fiesta", "dog"),
        pytest.param("english", "Ardea cinerea Egretta garzetta", "ardea", marks=pytest.mark.slow),
        pytest.param("german", "Hunde Strand Wolken Katze Wiese", "hund", marks=pytest.mark.slow),
        pytest.param("spanish", "perros playa nubes gato árbol", "perro", marks=pytest.mark.slow),
        pytest.param("polish", "koty plaża chmury pies łąka", "kot", marks=pytest.mark.slow),
    ],
)
def test_tags_alone_show_their_language(language, tags, singular):
    tokenise, texts = Tokeniser("auto"), [Text("keywords", tag) for tag in tags.split()]
    tokenise.foresee(texts)
    token = tokenise(texts, 99)[1]
    reading = tokenise.vocabulary().reading(token)
    assert (reading.language, reading.stems) == (language, *stems_of(singular, language))


def test_shop_titles_with_no_function_words_stay_english():
    """Both "men" and "mens" are function words in Danish."""
    titles = ["Zorba Mens Brown Sandal", "Zorba Men Red Art Flip Flops", "Women Blue Shirt", "Black Leather Belt"] * 20
    tokenise = Tokeniser("auto")
    tokenise.foresee(Text("caption", title) for title in titles)
    assert {read(tokenise, title)[0] for title in titles[:8]} == {"english"}


def test_a_collections_first_language_is_the_most_used():
    tokenise = Tokeniser("auto")
    captions = [ENGLISH[0]] * 9 + [CAPTIONS["german"][0], "Ein Mann und eine Frau mit einem Kind"]
    uses = np.bincount([token for caption in captions for token in tokenise([Text("caption", caption)], 99)])
    vocabulary = tokenise.vocabulary()
    assert (vocabulary.language("auto"), vocabulary.language("auto", uses)) == ("german english", "english german")


def test_a_stray_text_loses_its_function_words():
    assert read(after(ENGLISH * 100), "Ein Hund und eine Katze auf der Wiese")[1] == "hund katze wiese"


def test_the_setting_overrides_what_would_be_found():
    assert read(Tokeniser("german"), "The man and the hat") == ("german", "the and the")


@pytest.mark.parametrize("language", all_languages())
def test_every_language_can_be_set(language):
    if all_languages()[language].code in ("", "en"):  # The others' dictionaries take too long to open.
        assert read(Tokeniser(language), "zebra")[1] == "zebra"
    assert all(word == word.lower() for word in all_languages()[language].function)


@pytest.mark.parametrize(("language", "code"), [("german", "de"), ("french", "fr"), ("chinese", "zh")])
def test_real_captions_mixed_with_english(data, language, code):
    with gzip.open(data / f"flickr8k/captions-{code}.jsonl.gz") as lines:
        foreign = [json.loads(line)["captions"][0] for line in lines][-500:]
    english = (data / "flickr8k/reference-captions.jsonl").read_text("utf-8").splitlines()[-1000:]
    english, tokenise = [json.loads(line)["captions"][0] for line in english], Tokeniser("auto")
    mixed = [caption for three in zip(english[::2], foreign, english[1::2], strict=True) for caption in three]
    firsts = [tokenise([Text("caption", caption)], 99)[1] for caption in mixed]
    found = [reading.language for reading in map(tokenise.vocabulary().reading, firsts)]
    assert sum(map(str.__eq__, found, ["english", language, "english"] * 500)) > 0.99 * len(mixed)
