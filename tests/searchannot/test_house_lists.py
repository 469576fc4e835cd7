"""A nested word list, from the option to the sidecar."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import searchannot
from searchannot import Collection, Location, read_annotations, write_annotations
from searchannot.annotation.house_lists import joined, warn_if_unreadable
from searchannot.annotation.vocabulary import built_in
from searchannot.sources.photos.xmp import LISTS, Packet
from searchannot.word_lists import terms_of

# The collection says "heron", "reeds" and "pond" of the first query.
HOUSE = ["[POND]", "\tWader", "\t\tArdea", "\t\t\t{herons}", "\tTarn", "[PLANTS]", "\tReed", "Desert"]
GERMAN = ["Boot", "Hund", "Kirche", "Möwe", "Brücke"]


@pytest.fixture
def heron(topics):
    return np.load(topics.queries)[0]


def paths(annotation):
    return {(*keyword.parents, keyword.text) for keyword in annotation.keywords}


def listed(*lines):
    """Return, for each way to read an entry, the path of its term and the broader terms."""
    thesaurus, terms = joined(built_in(), terms_of(lines), "english")
    first = [thesaurus.names[entry] for entry in thesaurus.senses.searchsorted(range(len(thesaurus.broader)))]
    return {
        thesaurus.readings[entry]: (
            "|".join((*term.parents, term.text)),
            {first[sense] for sense in thesaurus.broader[thesaurus.senses[entry]] if sense >= 0},
        )
        for entry, term in terms.items()
    }


def test_a_synonym_finds_its_term_which_carries_its_parent_but_no_category(topics, heron):
    found = Collection(topics.collection).annotate(heron, vocabulary=HOUSE, min_score=0.2)
    assert paths(found) == {("POND", "Wader", "Ardea"), ("POND", "Wader"), ("PLANTS", "Reed")}


def test_an_excluded_term_takes_its_synonyms_with_it_but_not_its_category(topics, heron):
    collection = Collection(topics.collection)
    assert paths(collection.annotate(heron, top=3)) == {("heron",), ("reeds",), ("pond",)}
    for exclude in (["pond|heron", "pond|reeds"], ["[pond]", "\tArdea", "\t\t{heron}", "\treed"]):
        assert paths(collection.annotate(heron, exclude=exclude, min_score=0.2)) == {("pond",)}


def test_a_curators_keyword_is_filed_too(topics, heron, tmp_path):
    collection = Collection(shutil.copytree(topics.collection, tmp_path / "collection"))
    collection.decide(heron, accept=["tarns", "heron", "ardea", "unlisted"])
    assert paths(collection.annotate(heron, vocabulary=HOUSE, top=2)) == {("POND", "Tarn"), ("POND", "Wader", "Ardea")}


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
def test_export_writes_the_whole_path_without_the_list(topics, heron, tmp_path, suffix):
    Image.new("RGB", (8, 8)).save(photo := tmp_path / "a.jpg")
    annotation = Collection(topics.collection).annotate(heron, vocabulary=["[A; B]|Ardea|{heron}", "pond"])
    write_annotations([replace(annotation, location=Location(photo))], file := tmp_path / f"rows{suffix}")
    assert paths(next(iter(read_annotations(file)))) == {("A; B", "Ardea"), ("pond",)}
    searchannot.export(file, "xmp")
    assert [set(Packet.read(tmp_path / "a.jpg.xmp")[name]) - {"pond"} for name in LISTS] == [
        {"Ardea"},
        {"A; B/Ardea"},
        {"A; B|Ardea"},
    ]


def test_the_levels_above_a_term_tell_its_sense():
    assert {reading: path for reading, (path, _) in listed("Birds|crane", "Fruit|orange", "Colors|orange").items()} == {
        "crane (bird)": "Birds|crane",
        "orange (fruit)": "Fruit|orange",
        "orange (color)": "Colors|orange",
    }


def test_the_lists_levels_join_the_built_in_ones():
    found = listed("Our pets", "\t[Large]", "\t\tdog", "\t\t\t{puppy}", "\t\t\t{Bello}", "puppy")
    assert {reading: path for reading, (path, _) in found.items()} == {
        "Our pets": "Our pets",
        "dog": "Our pets|Large|dog",
        "Bello": "Our pets|Large|dog",
        "puppy": "puppy",
    }
    assert {"Our pets", "animal"} <= found["dog"][1] <= found["puppy"][1]
    assert found["Bello"][1] == {"Our pets"}


def test_a_name_that_recurs_is_the_first_terms_and_speaks_for_no_other_branch():
    found = listed(*(line for town in ("Graz", "Linz") for line in (town, "\tchurch", "\tRathaus")))
    assert (found["Rathaus"], found["church"][0]) == (("Graz|Rathaus", {"Graz"}), "Graz|church")
    assert found["church"][1] & {"Graz", "Linz"} == {"Graz"}


def test_a_foreign_word_is_not_taken_for_the_english_one():
    assert (listed(*GERMAN)["Boot"], "boot" in listed(*GERMAN)) == (("Boot", set()), False)
    translated = listed("Boot|{boat}", *GERMAN[1:])
    assert (translated["boat"][0], "Boot" in translated) == ("Boot", False)


@pytest.mark.parametrize(
    ("words", "model", "is_told"),
    [
        (GERMAN, "google/siglip-base-patch16-224", True),
        (["狗", "猫", "教堂"], "google/siglip-base-patch16-224", True),
        (GERMAN, "google/siglip2-base-patch16-224", False),
        ([f"{word}|{{dog}}" for word in GERMAN], "google/siglip-base-patch16-224", False),
        (["dogs", "polar bear", "Zürich", "4x4", "Paris"], "google/siglip-base-patch16-224", False),
    ],
)
def test_a_list_that_the_model_cannot_read_names_the_preset_that_can(words, model, is_told, caplog):
    warn_if_unreadable(terms_of(words), model)
    assert ("--config multilingual" in caplog.text) == is_told
