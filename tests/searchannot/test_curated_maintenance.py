"""Where decisions meet `remove`, `compact`, `mine` and `export`."""

import shutil

import pytest
from PIL import Image

import searchannot
from searchannot import Collection, Stored
from searchannot.results import Decisions

CAT, COPY = "photos/chelsea-0.jpg", "photos/copy.jpg"


@pytest.fixture
def folder(sample, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    for path in (sample / "reference").glob("*-[0-3].*"):
        shutil.copy(path, photos)
    searchannot.build(photos, tmp_path / "collection", "li2006")
    return tmp_path / "collection"


def holds(folder, word):
    return any(word.encode() in path.read_bytes() for path in folder.rglob("*") if path.is_file())


def mined(folder, **options):
    searchannot.mine(folder, path := folder.with_name("mined.jsonl"), overwrite=True, **options)
    return {row.id: row for row in searchannot.read_annotations(path)}


def test_a_copy_with_other_metadata_is_the_same_picture(folder, tmp_path):
    (tmp_path / COPY).write_bytes((tmp_path / CAT).read_bytes() + b"a comment")
    assert searchannot.build(tmp_path / "photos", folder).duplicates == 1
    Collection(folder).decide(Stored(COPY), accept=["Zorblax"], reject=["cat"], confirm=True)
    assert Collection(folder).decisions(Stored(CAT)) == Decisions(("Zorblax",), ("cat",), CAT)
    assert searchannot.remove(COPY, folder).copies == (CAT,)
    searchannot.compact(folder)
    assert not holds(folder, "Zorblax")


@pytest.mark.parametrize("by_bytes", [False, True])
def test_decisions_on_a_files_earlier_version_are_erased_with_it(folder, tmp_path, by_bytes):
    Collection(folder).decide((tmp_path / CAT).read_bytes() if by_bytes else Stored(CAT), accept=["Zorblax"])
    Image.open(tmp_path / CAT).save(tmp_path / CAT, quality=40)
    searchannot.build(tmp_path / "photos", folder)
    searchannot.remove(CAT, folder)
    searchannot.compact(folder)
    assert not holds(folder, "Zorblax")
    assert not holds(folder, CAT)


def test_a_removed_picture_takes_no_more_decisions(folder, tmp_path):
    stale = Collection(folder)
    searchannot.remove(CAT, folder)
    with pytest.raises(searchannot.PictureError, match="was removed"):
        Collection(folder).decide(tmp_path / CAT, accept=["Zorblax"], confirm=True)
    stale.decide(Stored(CAT), accept=["Zorblax"], confirm=True)
    assert Collection(folder).find("Zorblax") == []
    searchannot.compact(stale)
    assert not holds(folder, "Zorblax")


def test_a_confirmed_id_removes_its_picture_after_a_build_has_taken_it_in(folder, sample):
    size, photo = len(Collection(folder)), sample / "views/coins.jpg"
    name = Collection(folder).decide(photo, accept=["Zorblax"], confirm=True).confirmed_as
    searchannot.build(photo, folder)
    report = searchannot.remove(name, folder)
    assert (report.removed, report.images, len(Collection(folder))) == (1, size, size)
    assert Collection(folder).search(photo).neighbours[0].id.startswith("photos/")


def test_every_report_counts_the_confirmed_pictures(folder, sample, tmp_path):
    size, collection = len(Collection(folder)), Collection(folder)
    name, _ = (collection.decide(sample / f"views/{n}.jpg", accept=[n], confirm=True) for n in ("coins", "brick"))
    collection.decide(Stored(CAT), accept=["pet"], confirm=True)
    assert searchannot.build(tmp_path / "photos", folder).images == len(collection) == size + 2
    assert searchannot.remove(name.confirmed_as, folder).images == size + 1
    assert searchannot.compact(folder).images == len(Collection(folder)) == size + 1


def test_an_export_leaves_out_what_has_left_but_can_still_undo(folder, sample, tmp_path):
    collection, older = Collection(folder), tmp_path / "mined.jsonl"
    name = collection.decide(sample / "views/coins.jpg", accept=["drachma"], confirm=True).confirmed_as
    size = len(mined(folder, top=3))
    assert searchannot.export(older, "xmp").skipped == 1
    assert not list(folder.rglob("*.xmp"))
    searchannot.remove([CAT, name], folder)
    report = searchannot.export(older, "txt", collection=folder)
    assert (report.created, report.skipped) == (size - 2, 2)
    assert not (report.path / CAT).with_suffix(".txt").exists()
    assert CAT not in searchannot.export(older, "html", collection=folder).path.read_text()
    assert searchannot.export(older, "xmp", collection=folder, undo=True).removed == size - 1


def test_confirming_a_picture_does_not_change_what_is_mined_for_it(folder):
    *_, own_word = (folder.parent / CAT).with_suffix(".txt").read_text().split()
    Collection(folder).decide(Stored(CAT), accept=["Zorblax"], reject=[own_word])
    before = mined(folder, top=12)[CAT]
    Collection(folder).decide(Stored(CAT), confirm=True)
    after = mined(folder, top=12)[CAT]
    assert [(k.text, k.new) for k in after.keywords] == [(k.text, k.new) for k in before.keywords]
    assert after.unsupported == before.unsupported


def test_mine_agrees_with_annotating_a_stored_picture_whatever_is_confirmed(built, sample, tmp_path):
    collection = Collection(folder := shutil.copytree(built, tmp_path / "collection"))
    pictures = Stored("reference/chelsea-0.jpg"), Stored("reference/coins-1.jpg"), sample / "views/rocket.jpg"
    names = [collection.decide(picture, accept=["Zorblax"], confirm=True).confirmed_as for picture in pictures]
    rows = mined(folder, top=10)
    for name in names:
        expected = {keyword.text: keyword.score for keyword in collection.annotate(Stored(name), top=10).keywords}
        assert {keyword.text: keyword.score for keyword in rows[name].keywords} == pytest.approx(expected, abs=2e-3)
        assert "zorblax" not in map(str.lower, rows[name].unsupported)
