"""What searchannot wrote never comes back as reference text."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest

import searchannot
from searchannot import Annotation, Keyword, Location, SourceError
from tests.searchannot.sources.making import read, texts_by_content, write_folder

OLD_ROW = {
    "id": "q/0",
    "keywords": [{"text": "dog", "score": 0.5, "evidence": ["r/1"], "p1": 0.1, "p2": 0.2}],
    "file": "a.jpg",
    "pages": {"vectors": 1, "text": 1},
}
OLD_CSV = "\ufeffid,keywords,scores,file,member,offset,error\r\nq/0,dog,0.5,a.jpg,,,\r\n"
SAVED = {
    "old.csv": OLD_CSV,
    "old.jsonl": json.dumps(OLD_ROW),
    "failed.jsonl": json.dumps({"id": "q/0", "keywords": [], "file": "a.jpg", "error": "cut off"}),
    "pretty.json": json.dumps([OLD_ROW], indent=2),
    "sorted.jsonl": json.dumps(OLD_ROW | {"path": "a.jpg"}, sort_keys=True),
    "edited.csv": 'Checked by me;;\n\n"Path";"Keywords";"notes";"Scores";"ID"\na.jpg;dog;fine;0,5;q/0\n',
    "windows.csv": OLD_CSV[1:].replace("dog", "café").encode("cp1252"),
    "unicode.txt": OLD_CSV[1:].replace(",", "\t").encode("utf-16"),
}


@pytest.fixture(params=["new.csv", "new.jsonl", "new.parquet", "resaved.parquet", *SAVED])
def output(request, tmp_path):
    write_folder(tmp_path, {"a.jpg": "A"})
    if (path := tmp_path / request.param).name in SAVED:
        return write_folder(tmp_path, {path.name: SAVED[path.name]}) / path.name
    keyword = Keyword(text="dog", score=0.5, evidence=("r/1",), p1=0.1, p2=0.2)
    searchannot.write_annotations([Annotation("q/0", (keyword,), location=Location(tmp_path / "a.jpg"))], path)
    if path.stem == "resaved":
        pq.write_table(pq.read_table(path).replace_schema_metadata(), path)
    return path


def test_naming_it_as_a_source_says_what_it_is(output):
    with pytest.raises(SourceError, match="searchannot's own output"):
        read(output, image="file")


@pytest.mark.parametrize("stem", ["q", "metadata"])
def test_it_is_not_a_matrixs_table_and_does_not_hide_the_real_one(output, stem):
    np.save(matrix := output.with_name("q.npy"), np.ones((1, 4)))
    output.rename(output.with_stem(stem))
    [item] = read(matrix)
    assert (item.key, item.texts) == ("q/0", ())
    assert "own output" in item.passed_over[0]
    output.with_name("manifest.tsv").write_text("id\tkeywords\nx\tcat\n")
    assert read(matrix)[0].texts == (("keywords", "cat"),)


@pytest.mark.parametrize("name", ["metadata{}", "a.json", "a.txt"])
def test_it_is_not_a_folders_manifest_or_a_sidecar(output, name):
    output.rename(output.with_name(name.format(output.suffix)))
    assert texts_by_content(output.parent) == {"A": []}


def test_an_empty_file_that_a_shell_made_for_the_output_is_no_table(tmp_path):
    np.save(write_folder(tmp_path, {"q.jsonl": ""}) / "q.npy", np.eye(2))
    assert len(read(tmp_path / "q.npy")) == 2


WORK = [("c", "collection.json"), ("c", "writer.lock"), ("out.csv.unfinished", "journal")]


@pytest.mark.parametrize(("folder", "mark"), WORK)
def test_a_folder_that_we_work_in_is_not_read(packed, folder, mark):
    source = packed({"a.jpg": "A", f"{folder}/{mark}": "{}", f"{folder}/confirmed/b.jpg": "B"})
    assert texts_by_content(source) == {"A": []}
    if source.is_dir():
        with pytest.raises(SourceError, match=r"searchannot.*not a source"):
            read(source / folder)


def test_another_tools_collection_json_does_not_hide_its_pictures(packed):
    assert texts_by_content(packed({"art/a.jpg": "A", "art/collection.json": "{}"})) == {"A": []}


def test_a_collection_and_outputs_inside_a_folder_of_vectors(tmp_path):
    np.save(tmp_path / "v.npy", np.random.default_rng(0).normal(size=(30, 8)))
    write_folder(tmp_path, {"v.jsonl": '{"keywords": ["dog"]}\n' * 30})
    assert searchannot.build(tmp_path, tmp_path / "c").added == 30
    write_folder(tmp_path, {"v.csv": OLD_CSV, "o.csv.unfinished/rows": OLD_CSV, "captions/v/0.txt": "dog"})
    assert searchannot.build(tmp_path, tmp_path / "c").unchanged == 30
