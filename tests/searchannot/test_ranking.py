"""The vocabulary and the ranker, with the shipped vectors. A picture here is a blend of the words that it shows."""

import re
from importlib import resources
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import searchannot
from searchannot.annotation.queries import Query
from searchannot.annotation.vocabulary import DESCRIPTIONS, RANKERS, Reader, built_in, repertoire_for
from searchannot.mining.descriptions import packed, unpacked
from searchannot.mining.judging import SIGNALS
from searchannot.mining.people import needs_proof
from searchannot.mining.thesaurus import Thesaurus
from searchannot.word_lists import Term

WEIGHTS = "2c63cb7d1f2e95ba", "612923381c76ec5a"
SCENES = ["poodle lawn", "shrimp plate", "tram street", "glacier lake", "violin stage", "camel desert", "man suit"]


class Painter:
    """An encoder with the default preset's identity. A picture's first pixels say its scene and its seed."""

    identity, input_side = f"siglip sha256:{WEIGHTS[0]} painted", 8

    def __init__(self):
        self.read = []
        self._seen = repertoire_for(Reader(self.identity, None), (), "english").judge.descriptions

    def paint(self, scene, seed, noise=0.35):
        looks = sum(self._own(word) - self._seen.vectors.mean(axis=0) for word in scene.split())
        vector = self._seen.centre + 0.55 * looks + np.random.default_rng(seed).normal(0, noise / 768**0.5, 768)
        return (vector / np.linalg.norm(vector)).astype(np.float32)

    def encode(self, picture):
        scene, high, low = picture.getpixel((0, 0))
        return self.paint(SCENES[scene], 256 * high + low)

    def text_tower(self, sentence):
        self.read.append(word := sentence.removeprefix("a photo of "))
        return self._own({"scampi dish": "shrimp"}.get(word, word))

    def _own(self, word):
        entries = built_in().entries_of(word)
        return self._seen.vectors[entries[0]] if entries else self._seen.vectors.mean(axis=0)


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setattr("searchannot.caches._user_cache", lambda: tmp_path_factory.getbasetemp() / "painted")


def built_from(folder, caption, count=420):
    for number in range(count):
        Image.new("RGB", (8, 8), (number % len(SCENES), *divmod(number, 256))).save(folder / f"{number}.png")
        if text := caption(number % len(SCENES), np.random.default_rng(number)):
            (folder / f"{number}.txt").write_text(text)
    searchannot.build(folder, path := folder.with_name(f"{folder.name}-collection"), encoder=Painter())
    return searchannot.Collection(path, encoder=Painter())


@pytest.fixture(scope="module")
def collections(tmp_path_factory):
    news, moods = ["Brannigan arrested", "Okonkwo says murder", "Lindqvist report"], ["rainy", "cosy", "busy", "dusty"]
    house = ["Fluffkins", "camaron", "Lisbonline", "icefield", "Stradella", "caravan", "Brannigan"]
    return SimpleNamespace(
        none=searchannot.Collection(encoder=Painter()),
        junk=built_from(tmp_path_factory.mktemp("junk"), lambda _, random: str(random.choice(news))),
        expert=built_from(
            tmp_path_factory.mktemp("expert"),
            lambda scene, random: f"{house[scene]}. Two {SCENES[scene].split()[0]}s sitting. {random.choice(moods)}",
        ),
    )


def keywords(collection, scene, seed=9999, noise=0.35, **options):
    return collection.annotate(Query("", collection.encoder.paint(scene, seed, noise)), **options).keywords


def texts(*arguments, **options):
    return [keyword.text for keyword in keywords(*arguments, **options)]


def test_the_format_gives_synonyms_senses_and_every_broader_term():
    text = "# note\n[a]\n\tanimal\n\t\tbird | fowl\n\t\t\tcrane (bird) > wader\n\twader\n[b]\n\tcrane (machine)\n"
    thesaurus = Thesaurus.parse(text)
    assert thesaurus.names == ["animal", "bird", "fowl", "crane", "wader", "crane"]
    assert thesaurus.senses.tolist() == [0, 1, 1, 2, 3, 4]
    assert [set(row) - {-1} for row in thesaurus.broader.tolist()] == [set(), {0}, {0, 1, 3}, set(), set()]
    assert thesaurus.entries_of("Cranes") == (3, 5)


def test_what_ships_was_fitted_for_this_vocabulary_and_these_signals():
    files, count = resources.files("searchannot.configs"), len(built_in().names)
    with np.load(files / RANKERS) as fitted:
        assert len(fitted["shares"]) == len(fitted["written"]) == count
        assert len(fitted["taught_hidden"]) == len(fitted["bare_hidden"]) == len(SIGNALS)
    for weights in WEIGHTS:
        vectors = repertoire_for(Reader(f"siglip sha256:{weights}", None), (), "english").judge.descriptions.vectors
        assert (files / DESCRIPTIONS.format(weights)).is_file()
        assert np.linalg.norm(vectors, axis=1) == pytest.approx(np.ones(count), abs=0.01)
        for word, alike in ("puppy", "dog"), ("bar chart", "chart"):  # A shifted row would part these.
            own, other = (built_in().entries_of(name)[0] for name in (word, alike))
            assert (vectors @ vectors[own] > vectors[other] @ vectors[own]).sum() < 40


def test_the_vocabulary_says_nothing_that_a_picture_cannot_show_of_a_person():
    barred = "asian|african|caucasian|muslim|jewish|christian|gay|lesbian|disabled|obese|criminal|suspect|terrorist"
    assert not [name for name in built_in().names if re.fullmatch(f"(?i)({barred})( (man|woman|person))?", name)]


def test_eight_bits_keep_a_vector():
    vectors = np.random.default_rng(0).standard_normal((50, 64)) * np.geomspace(0.01, 10, 64)
    assert np.abs((unpacked(*packed(vectors)) - vectors) / np.abs(vectors).max(axis=0)).max() < 0.005


@pytest.mark.parametrize("scene", SCENES)
def test_with_no_collection_a_picture_gets_what_it_shows_and_only_likely_words(collections, scene):
    given = keywords(collections.none, scene)
    assert scene.split()[0] in [keyword.text for keyword in given]
    assert not {other.split()[0] for other in SCENES if other != scene} & {keyword.text for keyword in given} - {"man"}
    assert {(keyword.origin, keyword.evidence) for keyword in given} == {("vocabulary", ())}
    assert min(keyword.score for keyword in given) >= 0.5
    assert not collections.none.encoder.read


@pytest.mark.parametrize("top", [1, 7, 60, 500])
@pytest.mark.parametrize("name", ["none", "junk", "expert"])
def test_top_gives_so_many_distinct_keywords_with_falling_scores(collections, name, top):
    given = keywords(getattr(collections, name), "camel desert", top=top)
    assert len({keyword.text.lower() for keyword in given}) == len(given) == top
    assert (scores := [keyword.score for keyword in given]) == sorted(scores, reverse=True)


def test_a_thing_is_not_said_three_times(collections):
    assert len({"poodle", "dog", "animal", "mammal"} & set(texts(collections.none, "poodle dog animal"))) == 2
    assert len({"sofa", "couch"} & set(texts(collections.none, "sofa couch"))) == 1
    assert sum("brick" in text for text in texts(collections.none, "brick brickwork wall")) == 2


@pytest.mark.parametrize("scene", SCENES)
def test_a_collection_of_unrelated_headlines_lends_no_name_and_takes_nothing(collections, scene):
    given = texts(collections.junk, scene)
    assert not re.search("brannigan|okonkwo|lindqvist|arrest|murder|say|report", " ".join(given))
    assert set(texts(collections.none, scene)[:2]) <= set(given)


def test_a_collection_that_knows_its_subject_leads_without_its_filler(collections):
    given = {keyword.text: keyword for keyword in keywords(collections.expert, "shrimp plate")}
    assert set(list(given)[:2]) == {"camaron", "shrimp"}
    assert (given["camaron"].origin, given["shrimp"].origin) == ("collection", "both")
    assert all(int(re.search(r"(\d+)\.png", name)[1]) % len(SCENES) == 1 for name in given["camaron"].evidence)
    assert "vocabulary" in {keyword.origin for keyword in given.values()}
    assert not re.search(r"\btwo\b|sitting", " ".join(texts(collections.expert, "shrimp plate", top=40)))
    assert "vocabulary" not in {k.origin for k in keywords(collections.expert, "shrimp plate", own_words=True, top=5)}


def test_no_agreement_calls_a_stranger_a_criminal(tmp_path):
    (tmp_path / "news").mkdir()
    stories = ["Kelly Marlowe arrested for murder", *SCENES[1:]]
    news = built_from(tmp_path / "news", lambda scene, _: stories[scene])
    given = texts(news, SCENES[0], top=30)
    assert "kelly marlowe" in given
    assert not re.search("arrest|murder", " ".join(given))


def test_a_woman_is_not_called_a_man_because_her_neighbours_are(tmp_path):
    (tmp_path / "men").mkdir()
    men = built_from(tmp_path / "men", lambda scene, random: f"A {SCENES[scene]}" + ". A man" * (random.random() < 0.4))
    assert {"man", "woman"} & set(texts(men, "violin stage woman")) == {"woman"}


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("Angela Brannigan", 1),
        ("Tony Hawk", 1),
        ("Board Meeting", 0),
        ("Muslim women", 1),
        ("Golden Retriever", 0),
        ("asian slaw", 0),
    ],
)
def test_which_listed_terms_need_proof(term, expected):
    assert needs_proof(term) == expected


def test_the_best_keyword_stays_however_many_are_asked_for(collections):
    assert all("dog" in texts(collections.none, "dog lawn", top=top) for top in (3, 20, 100))


def test_a_name_needs_very_near_neighbours(collections):
    assert "brannigan" in texts(collections.expert, "man suit")
    assert "brannigan" not in texts(collections.expert, "man tie", noise=0.7)


def test_a_list_has_entries_that_no_neighbour_has_and_finds_them_by_synonyms_and_narrower_words(collections):
    house = ["Dogs", "prawn", "scampi dish", "zebra"]
    for collection in collections.none, collections.junk:
        assert texts(collection, "poodle lawn", vocabulary=house) == ["Dogs"]
        assert texts(collection, "poodle lawn", vocabulary=["mammal", "vehicle"]) == ["mammal"]
        assert texts(collection, "woman", vocabulary=["lady", "infant"]) == ["lady"]
        assert len(texts(collection, "poodle lawn", vocabulary=["animal", *house], top=5)) == 5
        assert set(texts(collection, "shrimp plate", vocabulary=house, top=2)) == {"prawn", "scampi dish"}


def test_a_foreign_term_stands_for_the_entry_that_behaves_like_it():
    painter = Painter()
    reader = Reader(painter.identity, lambda: lambda word: painter.text_tower(meanings[word]), is_multilingual=True)
    meanings = {"Hündchen": "puppy", "Gletscher": "glacier", "Geige": "violin", "Straßenbahn": "tram"}
    repertoire = repertoire_for(reader, tuple(map(Term, meanings)), "english")
    for foreign, english in meanings.items():
        assert {repertoire.word(entry).text for entry, _ in repertoire.terms(built_in().entries_of(english)[0])} == {
            foreign
        }


def test_a_list_is_read_once_and_an_edit_reads_little(collections):
    house, collection = [f"zork {number}" for number in range(400)], searchannot.Collection(encoder=Painter())
    keywords(collection, "camel desert", vocabulary=house)
    assert sorted(collection.encoder.read) == sorted(house)
    keywords(collection, "camel desert", vocabulary=[*house[:200], "zork new", *house[200:]])
    assert 400 < len(collection.encoder.read) < 600


def test_exclude_holds_for_the_vocabulary_too(collections):
    assert not re.search(r"\bcamel", " ".join(texts(collections.none, "camel desert", exclude=["Camels"], top=40)))


def test_exclude_holds_for_synonyms_unless_a_list_asks_for_them(collections):
    assert "motorcycle" in texts(collections.none, "motorcycle street")
    assert "motorcycle" not in texts(collections.none, "motorcycle street", exclude=["motorbikes"], top=40)
    assert texts(collections.none, "motorcycle", exclude=["motorbike"], vocabulary=["motorcycle"]) == ["motorcycle"]


@pytest.mark.parametrize(("sense", "expected"), [("orange (color)", []), ("orange (fruit)", ["food"])])
def test_only_the_sense_that_is_seen_brings_its_broader_term(collections, sense, expected):
    seen = repertoire_for(Reader(Painter.identity, None), (), "english").judge.descriptions
    looks = seen.vectors[built_in().readings.index(sense)] - seen.vectors.mean(axis=0)
    vector = collections.none.encoder.paint("sunset", 0) + 0.7 * looks
    given = collections.none.annotate(Query("", vector / np.linalg.norm(vector)), vocabulary=["food"]).keywords
    assert [keyword.text for keyword in given] == expected


@pytest.mark.parametrize("scene", SCENES)
def test_a_score_is_the_keywords_own_whatever_is_given_beside_it(collections, scene):
    many = {keyword.text: keyword.score for keyword in keywords(collections.expert, scene, top=12)}
    assert len(set(many.values())) > 10
    for keyword in keywords(collections.expert, scene, top=3):
        assert many[keyword.text] == pytest.approx(keyword.score, abs=0.01)


def test_a_german_collection_speaks_first_and_the_vocabulary_where_it_does_not_know_the_picture(tmp_path):
    (tmp_path / "de").mkdir()
    things = ["Pudel", "Garnele", "Straßenbahn", "Gletscher", "Geige", "Kamel", "Mann"]
    grounds = ["Rasen", "Teller", "Platz", "See", "Boden", "Sand", "Stuhl"]

    def caption(scene, random):
        slip = "".join(random.choice(list("bdfgkqx"), 7))
        return f"Das ist ein {things[scene]} auf dem {grounds[scene]} und nicht der {slip}."

    german = built_from(tmp_path / "de", caption)
    assert set(texts(german, "camel desert")[:2]) == {"kamel", "sand"}
    assert not re.search("[bdfgkqx]{7}", " ".join(texts(german, "camel desert", seed=5, noise=0.2)))
    strange = keywords(german, "zebra savanna waterfall")
    assert "zebra" in [keyword.text for keyword in strange]
    assert {keyword.origin for keyword in strange} == {"vocabulary"}


def test_without_a_tower_p2_carries_votes_to_a_lists_terms(topics):
    heron = np.load(topics.queries)[0]
    given = searchannot.Collection(topics.collection).annotate(heron, vocabulary=["Birds", "mammal", "tram"]).keywords
    assert [(keyword.text, keyword.origin) for keyword in given] == [("Birds", "collection")]
    assert given[0].evidence


def test_a_collection_without_text_has_the_vocabulary(tmp_path):
    (tmp_path / "plain").mkdir()
    collection = built_from(tmp_path / "plain", lambda *_: "", count=14)
    assert "camel" in texts(collection, "camel desert")
    with pytest.raises(searchannot.CollectionError, match="nothing to mine"):
        keywords(collection, "camel desert", own_words=True)


def test_a_confirmed_new_word_reaches_the_pictures_that_it_is_nearest_to(tmp_path):
    (tmp_path / "photos").mkdir()
    collection = built_from(tmp_path / "photos", lambda scene, _: SCENES[scene].replace(" ", ", "))
    collection.decide(Image.new("RGB", (8, 8), (0, 50, 0)), accept=["Fluffkins"], confirm=True)
    own = collection.encoder.paint(SCENES[0], 50 * 256)
    for seed in range(20):
        query = Query("", 0.35 * own + 0.65 * collection.encoder.paint(SCENES[0], 7000 + seed))
        assert collection.search(query).neighbours[0].texts == ("Fluffkins",)
        assert "Fluffkins" in [keyword.text for keyword in collection.annotate(query).keywords]
    assert "Fluffkins" not in texts(collection, "camel desert")


def test_another_tower_reads_the_vocabulary_once(tiny_siglip, sample, monkeypatch):
    def annotate():
        return searchannot.Collection(config=tiny_siglip.config).annotate(sample / "views/coins.jpg", top=5).keywords

    assert len(first := annotate()) == 5
    monkeypatch.setattr("searchannot.encoders.text_tower.TextTower.__call__", None)
    vectors = Reader(searchannot.Collection(config=tiny_siglip.config).encoder.identity, None).read(built_in().readings)
    assert len(vectors) == len(built_in().names)
    assert annotate() == first
