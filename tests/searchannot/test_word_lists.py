"""Word lists in each program's format."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchannot import SettingsError
from searchannot.word_lists import Term, read_words

LIGHTROOM = "[ANIMALS]\n\t{fauna}\n\tdog\n\t\t{hound}\n\t\tpoodle\n\t\t{mutt}\n\tcat\n[PLACES]\n\tVancouver, BC\nsky\n"
ENTRIES = ["ANIMALS|dog|{hound}|{mutt}", "ANIMALS|dog|poodle", "ANIMALS|cat", "PLACES|Vancouver, BC", "sky"]
LIGHTROOM_CSV = """Include On Export,Export Containing Keywords,Export Synonyms,Person Type Keyword,
N,Y,Y,N,ANIMALS
Y,Y,Y,N,\tdog
,,,,\t\t{hound}
Y,Y,Y,Y,\tDaisy
Y,Y,Y,N,"\tbird, wild"
"""
TURTLE = """@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix : <urn:x:> .
@prefix xl: <http://www.w3.org/2008/05/skos-xl#> .
:all a skos:ConceptScheme ; skos:prefLabel "Alles"@de .
:a skos:prefLabel "Tier"@de, "animal"@en, "bête"@fr ; skos:narrower :b ; skos:broader :all .
:b skos:prefLabel "Hund"@de-AT ; skos:altLabel "Köter"@de, "chien"@fr .
:c xl:prefLabel [ xl:literalForm "Pudel"@de ] ; skos:broader :b .
:d skos:prefLabel "Dackel"@de ; <http://www.w3.org/2002/07/owl#deprecated> true .
:e skos:prefLabel "Ei"@de ; skos:broader :f . :f skos:prefLabel "Huhn"@de ; skos:broader :e .
"""
XML = """<?xml version="1.0"?><!DOCTYPE r [<!ENTITY x "urn:x:">]>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://www.w3.org/2004/02/skos/core#">
<Concept rdf:about="&x;a"><prefLabel>bird</prefLabel></Concept>
<Concept rdf:about="&x;b"><prefLabel>Möwe</prefLabel><altLabel>gull</altLabel><broader rdf:resource="&x;a"/></Concept>
</rdf:RDF>"""
LISTS = {
    "lightroom": (LIGHTROOM, ENTRIES),
    "lightroom on windows": ("\ufeff" + LIGHTROOM.replace("\n", "\r\n"), ENTRIES),
    "lightroom csv": (LIGHTROOM_CSV, ["ANIMALS|dog|{hound}", "ANIMALS|bird, wild"]),
    "lightroom csv from a spreadsheet": ('"Include On Export";;;;\nY;Y;Y;N;dog\nY;Y;Y;N;"\tpug"', ["dog", "dog|pug"]),
    "darktable": ("animals|dog\nin|France\nin|France|Nord", ["animals|dog", "in|France", "in|France|Nord"]),
    "digikam": ("Music\n\tAC/DC\n\t\tlive\n", ["Music", "Music|AC/DC", "Music|AC/DC|live"]),
    "turtle": (TURTLE, ["Tier|{animal}", "Tier|Hund|{Köter}", "Tier|Hund|Pudel", "Huhn|Ei", "Ei|Huhn"]),
    "bare xml": (XML.partition("\n")[2].replace("&x;", "urn:"), ["bird", "bird|Möwe|{gull}"]),
    "xml": (XML, ["bird", "bird|Möwe|{gull}"]),
}  # fmt: skip


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "list").write_bytes(text.encode())
        return read_words(tmp_path / "list")

    return read


@pytest.mark.parametrize(("text", "entries"), LISTS.values(), ids=LISTS)
def test_each_format_from_a_file_and_as_lines(read, text, entries):
    assert read(text) == read_words(text.lstrip("\ufeff").splitlines()) == read_words(entries) == entries


@pytest.mark.parametrize(
    ("text", "entries"),
    [
        ('dog, cat\n"Paris, Texas"\n sky;sea\n', ["dog", "cat", "Paris, Texas", "sky", "sea"]),
        ("dog\tcat\n\tsky\tsea", ["dog", "cat", "sky", "sea"]),
        ("AC/DC\nblack/white\nC [sic]", ["AC/DC", "black/white", "C [sic]"]),
        ("Animals/dog\n/Animals/cat\nsky", ["Animals|dog", "Animals|cat", "sky"]),
        ("Animals\nAnimals/dog\nsky", ["Animals", "Animals|dog", "sky"]),
    ],
)
def test_plain_lists_and_digikams_paths(read, text, entries):
    assert read(text) == entries


def test_an_entry_holds_a_term():
    assert Term.of(ENTRIES[0]) == Term("dog", ("ANIMALS",), ("hound", "mutt"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[ANIMALS]\n\t[PETS]", "only categories"),
        (TURTLE[:-20], "not SKOS"),
        ('{"@context": "http://www.w3.org/2004/02/skos/core#"}', "not JSON-LD"),
        (LIGHTROOM_CSV + "dog", "four flags"),
        ('<?xml version="1.0"?>\n<keywords><k>dog</k></keywords>', "XML, but not SKOS"),
        ("\n".join("\t" * depth + "level" for depth in range(300)), "over 1,000 characters"),
    ],
    ids=range(6),
)
def test_a_bad_list_says_why(read, text, cause):
    with pytest.raises(SettingsError, match=cause):
        read(text)


def test_a_thesaurus_reads_no_other_file(read, tmp_path):
    (tmp_path / "secret").write_text("secret")
    text = XML.replace("]>", f'<!ENTITY s SYSTEM "{(tmp_path / "secret").as_uri()}">]>').replace("bird", "bird&s;")
    assert read(text) == LISTS["xml"][1]


@given(st.lists(st.text("ab |\t[]{}", max_size=9), max_size=6))
def test_entries_read_back_as_they_are(lines):
    entries = read_words(lines)
    assert read_words(entries) == entries
    assert all(all(Term.of(entry).names) for entry in entries)
