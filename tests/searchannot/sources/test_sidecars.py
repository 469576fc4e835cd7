"""Which files describe which picture, in folders and in archives."""

import json
import time
from unicodedata import normalize

import pytest

from tests.searchannot.sources.making import read, texts_by_content, write_folder, write_shard

LONG = "Screenshot_2020-05-17-10-11-12-345_com.android.x"[:47]


def takeout(description):
    return json.dumps({"title": "IMG_1.jpg", "description": description})


PAIRS = [
    ("a.jpg", "a.caption", "dog"),
    ("a.jpg", "a.TAGS", "dog"),
    ("a.jpg", "a.caption.txt", "dog"),
    ("old.title.jpg", "old.title.txt", "dog"),
    ("1979.486.1.jpg", "1979.486.1.txt", "dog"),
    (normalize("NFD", "café.jpg"), "café.txt", "dog"),
    ("café.jpg", normalize("NFD", "café.jpg.txt"), "dog"),
    ("a.jpg", "a.jpg.supplemental-metadata.json", takeout("dog")),
    ("a.jpg", "a.jpg.suppl.json", takeout("dog")),
    ("a.jpg", "a.jpg..json", takeout("dog")),
    ("a(2).jpg", "a.jpg(2).json", takeout("dog")),
    ("a(2).jpg", "a.jpg.supplemental-metadata(2).json", takeout("dog")),
    ("a (2).jpg", "a (2).jpg.supplemental-metadata.json", takeout("dog")),
    ("a-ha editado.jpg", "a.jpg.json", takeout("dog")),
    ("a-edited.jpg", "a.jpg.supplemental-metadata.json", takeout("dog")),
    (f"{LONG}.jpg", f"{LONG[:46]}.json", takeout("dog")),
]


@pytest.mark.parametrize(("picture", "sidecar", "content"), PAIRS)
def test_a_picture_finds_its_sidecar(packed, picture, sidecar, content):
    source = packed({f"x/{picture}": "A", f"x/{sidecar}": content, "x/b.jpg": "B"})
    assert texts_by_content(source) == {"A": ["dog"], "B": []}
    if source.is_dir():
        assert texts_by_content(source / "x" / picture) == {"A": ["dog"]}


def test_a_picture_takes_no_other_pictures_sidecar(packed):
    files = {
        "1979.486.1.jpg": "A",
        "1979.486.2.txt": "lost",
        "a.jpg": "B",
        "a(1).jpg": "C",
        "a.jpg.s.json": takeout("b"),
    }
    files |= {"john.doe.jpg": "D", "john.doe.txt": "doe", "john.roe.jpg": "E"}
    assert texts_by_content(packed(files)) == {"A": [], "B": ["b"], "C": [], "D": ["doe"], "E": []}


def test_a_name_of_the_greatest_length_can_be_read_alone(tmp_path):
    name = "x" * 251
    assert texts_by_content(write_folder(tmp_path, {f"{name}.jpg": "A", f"{name}.txt": "dog"}) / f"{name}.jpg") == {
        "A": ["dog"]
    }


def test_webdataset_keys_end_at_the_first_dot(tmp_path):
    files = {"v1.0/a.input.jpg": "A", "v1.0/a.txt": "a", "b.jpg": "B", "b.en.txt": "b", "c.0.jpg": "C", "c.1.jpg": "D"}
    files |= {"c.txt": "c", "e.left.png": "E", "e.info.json": '{"caption": "e"}'}
    expected = {"A": ["a"], "B": ["b"], "C": ["c"], "D": ["c"], "E": ["e"]}
    assert texts_by_content(write_shard(tmp_path / "s.tar", files)) == expected


def test_a_repeated_key_keeps_its_own_text_in_linear_time(tmp_path):
    files = [pair for n in range(4000) for pair in [("k.jpg", str(n)), ("k.txt", f"text {n}")][:: 1 if n % 2 else -1]]
    shard, start = write_shard(tmp_path / "s.tar", [*files, ("k.jpg", "bare")]), time.process_time()
    assert texts_by_content(shard) == {str(n): [f"text {n}"] for n in range(4000)} | {"bare": []}
    assert time.process_time() - start < 3


@pytest.mark.parametrize(
    "folder",
    [
        "#recycle",
        "@Recycle",
        "$RECYCLE.BIN/S-1-5",
        "#snapshot/1",
        "@eaDir",
        ".Trash-1000",
        ".thumbnails",
        "__MACOSX",
        "@GMT-2020.01.01-00.00.00",
    ],
)
def test_bins_snapshots_and_thumbnails_are_passed_over(packed, folder):
    assert texts_by_content(packed({"home/trash/a.jpg": "A", f"home/{folder}/b.jpg": "B"})) == {"A": []}


def test_a_shard_may_have_been_packed_from_a_hidden_folder(tmp_path):
    files = {".cache/set/a.jpg": "A", ".cache/set/a.txt": "dog", ".cache/set/sub/b.jpg": "B"}
    assert texts_by_content(write_shard(tmp_path / "s.tar", files)) == {"A": ["dog"], "B": []}


def test_an_unknown_extension_is_a_column_that_can_be_named(packed):
    source = packed({"a.jpg": "A", "a.prompt": "a heron", "a.psd": b"\0layers", "b.jpg": "B", "b.cls": "7"})
    phrase = 'the files "*.prompt" (--text-column prompt would read them)'
    assert [item.passed_over for item in read(source)] == [(phrase,), ()]
    assert texts_by_content(source, text="prompt") == {"A": ["a heron"], "B": []}


def test_a_text_file_that_no_picture_has_is_named(tmp_path):
    folder = write_folder(tmp_path, {"a.jpg": "A", "a.de.txt": "Hund", "captions.txt": "a.jpg dog"})
    assert read(folder)[0].passed_over == (
        'the file "a.de.txt" (--text-column de would read it)',
        'the file "captions.txt" (no picture has its name)',
    )
    assert texts_by_content(folder, text="de") == {"A": ["Hund"]}


def test_a_table_that_a_folder_does_not_read_is_named_for_pictures_without_text(tmp_path):
    files = {"labels.csv": "path,text\nx/a.jpg,dog", "x/a.jpg": "A", "x/b.jpg": "B", "x/b.json": '{"text": "cat"}'}
    phrase = 'the file "labels.csv" (if it is a manifest, give its own path as the source)'
    assert [item.passed_over for item in read(write_folder(tmp_path, files))] == [(phrase,), ()]
