import csv
import json

import pyarrow.parquet as pq
import pytest

from searchannot import Annotation, Keyword, Location, OutputError, SourceError, write_annotations
from searchannot.outputs import read_annotations
from searchannot.outputs.changes import selected


@pytest.fixture
def annotations(tmp_path):
    keywords = (Keyword("=1+1", 0.5, ("r/é",), 0.25, 0.125), Keyword("café", 0.25, (), 0, 0.5))
    return [Annotation("-a/1", keywords, Location(tmp_path / "0.tar", "1.jpg", 512)), Annotation("a/2", error="why")]


def test_json_lines_and_parquet_hold_the_same_rows(annotations, tmp_path):
    write_annotations(annotations, tmp_path / "a.jsonl")
    write_annotations(annotations, tmp_path / "a.parquet")
    rows = [json.loads(line) for line in (tmp_path / "a.jsonl").read_bytes().splitlines()]
    assert rows[0]["keywords"][0].items() >= {"text": "=1+1", "score": 0.5, "evidence": ["r/é"]}.items()
    assert (rows[0]["member"], rows[0]["offset"]) == ("1.jpg", 512)
    assert rows[1] == {"id": "a/2", "keywords": [], "error": "why"}
    table = pq.read_table(tmp_path / "a.parquet").to_pylist()
    for keyword in table[0]["keywords"]:
        assert keyword.pop("concept") is None
    assert [{name: value for name, value in row.items() if value is not None} for row in table] == rows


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
        return [(a.id, [(k.text, k.score) for k in a.keywords], a.location, a.error) for a in rows]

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
