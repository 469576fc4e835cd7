"""A second run on an archive encodes only what is new."""

import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

import searchannot
from searchannot import Collection, pictures
from searchannot.store import query_vectors
from tests.raw_files import jpeg, raw_file


@pytest.fixture
def photos(sample, tmp_path):
    (tmp_path / "photos").mkdir()
    for number, path in enumerate(sorted((sample / "views").rglob("*.jpg"))[:5]):
        shutil.copy(path, tmp_path / f"photos/{number}.jpg")
    return tmp_path / "photos"


@pytest.fixture
def annotate(built, photos, monkeypatch):
    """Return a function that gives the number of pictures that were decoded, and the annotations."""
    decoded, unpadded = [], pictures._unpadded
    monkeypatch.setattr(pictures, "_unpadded", lambda *given: decoded.append(1) or unpadded(*given))

    def annotate(collection=None, **options):
        decoded.clear()
        annotations = list((Collection(built) if collection is None else collection).annotate_all(photos, **options))
        return len(decoded), annotations

    annotate.decoded = decoded
    return annotate


def test_only_what_is_new_is_encoded_whatever_the_options(annotate, photos, built, tmp_path):
    count, first = annotate()
    assert (count, annotate()) == (5, (0, first))
    (photos / "0.jpg").rename(photos / "moved.jpg")
    content = (photos / "1.jpg").read_bytes()
    (photos / "1.jpg").write_bytes(content[:2] + b"\xff\xfe\0\6note" + content[2:])
    Image.new("RGB", (64, 48), "red").save(photos / "new.jpg")
    searchannot.annotate(photos, built, tmp_path / "out.jsonl", workers=1, top=2, exclude=["cat"])
    assert (len(annotate.decoded), len(list(photos.iterdir()))) == (1, 6)


def test_a_turned_picture_is_encoded_again(annotate, photos):
    annotate()
    (exif := Image.Exif())[0x112] = 6
    content, block = (photos / "1.jpg").read_bytes(), exif.tobytes()
    (photos / "1.jpg").write_bytes(content[:2] + b"\xff\xe1" + (len(block) + 2).to_bytes(2) + block + content[2:])
    assert annotate()[0] == 1


def test_so_is_a_raw_file_with_a_new_preview(annotate, photos):
    annotate()
    counts = []
    for colour in ("red", "red", "grey"):
        (photos / "a.dng").write_bytes(raw_file("dng", jpeg(colour)))
        counts.append(annotate()[0])
    assert counts == [1, 0, 1]


def test_each_encoder_has_its_own_vectors(annotate, sample, tmp_path):
    annotate()
    searchannot.build(sorted((sample / "reference").rglob("*.jpg"))[:12], tmp_path / "other", "cheng2004", workers=1)
    assert [annotate(Collection(tmp_path / "other"))[0] for _ in range(2)] == [5, 0]


def test_the_oldest_go_and_the_cache_can_be_cleared_or_turned_off(annotate, monkeypatch):
    monkeypatch.setattr(query_vectors, "MOST_VECTORS", 3)
    assert [annotate()[0], annotate()[0]] == [5, 2]
    (path := Path(os.environ[query_vectors.VARIABLE])).unlink()
    monkeypatch.setenv(query_vectors.VARIABLE, "")
    assert [annotate()[0], annotate()[0], path.exists()] == [5, 5, False]


def test_damage_costs_only_time(annotate, caplog):
    first, path = annotate()[1], Path(os.environ[query_vectors.VARIABLE])
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE query_vectors SET vector = zeroblob(length(vector)) WHERE rowid = 2")
    assert [annotate(), annotate()] == [(1, first), (0, first)]
    path.write_bytes(b"not a database" * 100)
    assert (annotate(), "Delete it" in caplog.text) == ((5, first), True)


def test_processes_share_it(annotate, run, photos, built):
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: run("annotate", photos, "-c", built, "--workers", 1), range(2))
    assert (first.returncode, first.stdout, "Cannot use" in first.stderr + second.stderr) == (0, second.stdout, False)
    assert annotate()[0] == 0


def test_another_precision_is_encoded_again(annotate, tiny_siglip, tmp_path):
    counts = []
    for precision in ("int8", "float32", "int8"):
        (config := tmp_path / "own.toml").write_text(
            f"[encoder]\nmodel = '{tiny_siglip.folder}'\nprecision = '{precision}'"
        )
        counts.append(annotate(Collection(config=config), vocabulary=["cat"])[0])
    assert counts == [5, 5, 0]
