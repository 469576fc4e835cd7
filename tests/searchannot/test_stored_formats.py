"""Collections that released programs wrote must work for ever. `stored/make.py` tells their history."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from searchannot import Collection, CollectionError, IndexingError, build, compact, remove, verify
from searchannot.store.manifest import FORMAT


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request, sample, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("stored") / f"format-{request.param}.zip", tmp_path / "collection")
    assert Collection(tmp_path / "collection").info()["format"] == request.param
    return tmp_path / "collection"


def check_answers(folder, sample):
    assert verify(folder).ok
    collection = Collection(folder)
    for name, word in (("chelsea", "cat"), ("coffee", "coffee"), ("rocket", "rocket"), ("brick", "brick")):
        best = collection.annotate(sample / f"views/{name}.jpg", top=3).keywords
        assert word in " ".join(keyword.text for keyword in best)
        assert best[0].evidence[0].startswith(f"reference/{name}-")
    for name, texts in (("coins-0", ("Silver drachmas",)), ("rocket-0", ("A rocket on the launch pad", "A falcon"))):
        nearest = collection.search(sample / f"reference/{name}.jpg").neighbours[0]
        assert (nearest.id, nearest.texts) == (f"reference/{name}.jpg", texts)
    return collection.info()


def test_it_answers_and_can_be_added_to_removed_from_and_compacted(stored, sample, tmp_path):
    info = check_answers(stored, sample)
    assert (info["images"], info["images_without_text"], bool(info["fitted"]["quality"])) == (289, 1, True)

    assert remove("reference/retina-3.jpg", stored).images == 288
    (new := tmp_path / "new").mkdir()
    picture = shutil.copy(sample / "views/ihc.jpg", new)
    (new / "ihc.txt").write_text("Histology")
    assert build(new, stored).added == 1
    assert check_answers(stored, sample)["format"] == FORMAT
    alike = np.asarray(Image.open(picture))
    assert Collection(stored).annotate(alike, vocabulary=["histology"]).keywords[0].evidence == ("new/ihc.jpg",)

    assert compact(stored).images == check_answers(stored, sample)["images"] == 289
    assert not any(b"retina-3.jpg" in path.read_bytes() for path in stored.rglob("*.*"))


def test_damaged_records_are_an_error(stored, sample):
    for path in stored.glob("segments/*/records.[lp]*"):
        path.write_bytes(path.read_bytes().replace(b"tabby", b"tubby"))
    assert not verify(stored).ok
    with pytest.raises((CollectionError, IndexingError), match="records"):
        Collection(stored).search(sample / "views/chelsea.jpg")
