import csv
import json
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from searchannot import Annotation, Keyword, Location, OutputError, SourceError, write_annotations
from searchannot.outputs import read_annotations
from searchannot.outputs.exporting import selected


@pytest.fixture
def annotations(tmp_path):
    keywords = (Keyword("=1+1", 0.5, ("r/é",), 0.25, 0.125), Keyword("café", 0.25, (), 0, 0.5, origin="both"))
    location = Location(tmp_path / "0.tar", "1.jpg", 512)
    return [Annotation("-a/1", keywords, location, identity="00ff" * 8), Annotation("a/2", error="why")]


def test_json_lines_and_parquet_hold_the_same_rows(annotations, tmp_path):
    write_annotations(annotations, tmp_path / "a.jsonl")
    write_annotations(annotations, tmp_path / "a.parquet")
    rows = [json.loads(line) for line in (tmp_path / "a.jsonl").read_bytes().splitlines()]
    assert rows[0]["keywords"][0].items() >= {"text": "=1+1", "score": 0.5, "evidence": ["r/é"]}.items()
    assert (rows[0]["member"], rows[0]["offset"]) == ("1.jpg", 512)
    assert rows[1] == {"id": "a/2", "keywords": [], "error": "why"}
    table = pq.read_table(tmp_path / "a.parquet").to_pylist()
    assert (rows[0]["identity"], rows[0]["keywords"][1]["origin"]) == ("00ff" * 8, "both")
    assert (
        json.loads(json.dumps(table), object_hook=lambda row: {n: v for n, v in row.items() if v is not None}) == rows
    )


def test_csv_cells_are_never_formulas(annotations, tmp_path):
    write_annotations(annotations, tmp_path / "a.csv")
    first, second = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert (first["id"], first["keywords"], second["error"]) == ("'-a/1", "'=1+1; café", "why")


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
def test_only_our_own_files_are_replaced_and_only_when_complete(annotations, tmp_path, suffix):
    (path := tmp_path / f"a{suffix}").write_text('{"id": 1, "keywords": ["mine"]}')
    with pytest.raises(OutputError, match="--overwrite"):
        write_annotations(annotations, path)
    write_annotations(annotations[:1], path, overwrite=True)
    write_annotations(annotations, path)
    whole = path.read_bytes()
    with pytest.raises(AttributeError):
        write_annotations([annotations[0], None], path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (whole, [path])


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
def test_annotations_are_read_back(annotations, tmp_path, suffix):
    def essence(rows):
        return [
            (a.id, [(k.text, k.score, k.origin) for k in a.keywords], a.location, a.error, a.identity) for a in rows
        ]

    write_annotations(annotations, path := tmp_path / f"a{suffix}")
    assert essence(read_annotations(path)) == essence(annotations)
    assert suffix == ".csv" or list(read_annotations(path)) == annotations


def test_an_edited_csv_is_read_but_its_scores_are_not_guessed(tmp_path):
    (path := tmp_path / "a.csv").write_text('Checked\nID;Keywords;Scores;File\n007;"cat; dog";"0,5; 0,4; 0,1";a.jpg\n')
    [row] = read_annotations(path)
    assert (row.id, [k.text for k in row.keywords], row.location.file) == ("007", ["cat", "dog"], tmp_path / "a.jpg")
    with pytest.raises(OutputError, match="--min-score"):
        list(selected([row], None, 0.3))


def test_another_file_is_not_read_as_annotations(tmp_path):
    (path := tmp_path / "a.jsonl").write_text('{"file_name": "a.jpg", "keywords": ["cat"]}')
    with pytest.raises(SourceError, match=r"Row 1 .* not an annotation: id"):
        list(read_annotations(path))


@pytest.mark.parametrize("command", ["annotate", "mine"])
@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
def test_files_of_the_last_release_are_read_whole_and_replaced(tmp_path, command, suffix):
    """0.2.0 wrote the archive's files, from the demo's sample."""
    shutil.unpack_archive(Path(__file__).with_name("annotations-0.2.0.zip"), tmp_path)
    expected = [json.loads(line) for line in (tmp_path / f"{command}.jsonl").read_bytes().splitlines()]
    found = list(read_annotations(path := tmp_path / f"{command}{suffix}"))
    assert len(found) == len(expected) > 2
    for annotation, row in zip(found, expected, strict=True):
        assert (annotation.id, annotation.error, annotation.identity) == (row["id"], row.get("error"), None)
        assert annotation.location.file.as_posix().endswith(row["file"])
        keywords = [(k["text"], k["score"], k.get("new"), None) for k in row["keywords"]]
        assert [(k.text, k.score, k.new, k.origin) for k in annotation.keywords] == keywords
    write_annotations(found, path)


@given(st.lists(st.text("a;,\\\"' =\n", min_size=1, max_size=5).map(str.strip).filter(bool), unique=True, max_size=4))
@example(["a;b", "c\\", "d\\;", ";"])
@example(["'=a"])
def test_any_keyword_survives_a_csv(tmp_path_factory, texts):
    keywords = tuple(Keyword(text, 0.5, (), 0, 0, new=True, origin="curator") for text in texts)
    path = tmp_path_factory.getbasetemp() / "any.csv"
    write_annotations([Annotation("a", keywords, unsupported=tuple(texts))], path)
    [row] = read_annotations(path)
    assert (tuple(replace(k, p1=0, p2=0) for k in row.keywords), row.unsupported) == (keywords, tuple(texts))


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems take only Unicode names")
@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
def test_a_name_that_is_not_utf8_leads_back_to_its_file(tmp_path, suffix):
    latin = os.fsdecode(b"caf\xe9")
    (lookalike := tmp_path / r"b\udce9.jpg").touch()
    locations = [Location(tmp_path / latin / "a.tar", f"{latin}.jpg", 512), Location(lookalike)]
    write_annotations([Annotation("a", location=location) for location in locations], path := tmp_path / f"a{suffix}")
    assert [row.location for row in read_annotations(path)] == locations


def test_an_identity_that_a_spreadsheet_took_for_a_number_is_refused(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,keywords,identity\na,cat,1.2E+31\n")
    with pytest.raises(SourceError, match=r"Row 1 .* identity"):
        list(read_annotations(path))
