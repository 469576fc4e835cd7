"""Collections that released programs wrote must work for ever. `stored/make.py` tells their history."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from searchannot import (
    Collection,
    CollectionError,
    Decisions,
    IndexingError,
    Stored,
    build,
    compact,
    export,
    remove,
    repair,
    verify,
)
from searchannot.encoders.global_feature import GlobalFeature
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
    assert Collection(stored).annotate(alike, vocabulary=["histology"], top=1).keywords[0].evidence == ("new/ihc.jpg",)

    assert compact(stored).images == check_answers(stored, sample)["images"] == 289
    assert not any(b"retina-3.jpg" in path.read_bytes() for path in stored.rglob("*.*"))


def test_damaged_records_are_an_error(stored, sample):
    for path in stored.glob("segments/*/records.[lp]*"):
        path.write_bytes(path.read_bytes().replace(b"tabby", b"tubby"))
    assert not verify(stored).ok
    with pytest.raises((CollectionError, IndexingError), match="records"):
        Collection(stored).search(sample / "views/chelsea.jpg")


@pytest.fixture(params=range(2, FORMAT + 1))
def curated(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("stored") / f"curated-{request.param}.zip", tmp_path)
    return tmp_path / "collection"


class Unused(GlobalFeature):
    def encode(self, picture):
        raise AssertionError


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != "writer.lock"}


def check_decisions(folder, size=25):
    collection = Collection(folder)
    [outsider] = [hit.id for hit in collection.find("Chelsea") if hit.origin == "curator"]
    names = "photos/ihc-0.jpg", "photos/brick-0.jpg", "photos/brick-again.jpg", "photos/grass-0.jpg", outsider
    assert [collection.decisions(Stored(name)) for name in names] == [
        Decisions(("histology",), ("tissue",)),
        Decisions(("clinker",)),
        Decisions(("clinker",)),
        Decisions(("fescue",), (), "photos/grass-0.jpg"),
        Decisions(("Chelsea",), ("eyes",), outsider),
    ]
    assert Image.open(collection.query(Stored(outsider)).location.file).size == (48, 48)
    assert collection.find("secret") == []
    # Format 2 took two files that differ only in their metadata for two pictures.
    assert len(collection) == size - (not collection.store.manifest.inherited and collection.info()["format"] > 2)
    assert verify(folder).ok


def test_decisions_open_whole_without_the_sources_and_outlast_every_change(curated, tmp_path):
    for name in ("photos", "new", "later"):
        shutil.rmtree(tmp_path / name)
    before = files_in(curated)
    check_decisions(curated)
    assert files_in(curated) == before

    Collection(curated).decide(Stored("photos/coins-0.jpg"), accept=["drachma"])
    assert Collection(curated).info()["format"] == FORMAT
    check_decisions(curated)
    compact(curated)
    check_decisions(curated)
    assert len(list(curated.rglob("*.jpg"))) == 1
    assert not any(b"secret" in content for content in files_in(curated).values())


def test_pictures_are_known_again_and_nothing_is_encoded_twice(curated, tmp_path):
    (tmp_path / "photos/retina-0.jpg").rename(tmp_path / "photos/renamed.jpg")
    report = build([tmp_path / "photos", tmp_path / "later"], curated, encoder=Unused())
    assert (report.added, report.unchanged, report.removed) == (4, 24, 1)
    assert not (curated / "unfinished.lmdb").exists()
    check_decisions(curated, 29)


def test_decisions_follow_an_old_picture_through_an_edit_of_its_metadata(curated, tmp_path):
    for name in ("photos/ihc-0.jpg", "photos/grass-0.jpg", "new/coffee.jpg"):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes() + b"a comment")
    build(tmp_path / "photos", curated)
    check_decisions(curated)
    assert Collection(curated).decisions(tmp_path / "new/coffee.jpg").accepted == ("breakfast",)

    folder = export(tmp_path / "keywords.jsonl", "txt", collection=curated).path
    firsts = {path.stem: path.read_text().split(",")[0] for path in folder.rglob("*.txt")}
    assert firsts.items() >= {"chelsea": "Chelsea", "coffee": "breakfast", "ihc-0": "histology"}.items()


@pytest.mark.parametrize("share", [None, 0.5])
def test_a_lost_or_cut_log_is_found_and_costs_no_confirmed_picture(curated, share):
    [log] = curated.glob("curation/decisions.*")
    if share:
        log.write_bytes(log.read_bytes()[: int(share * log.stat().st_size)])
    else:
        log.unlink()
    before = files_in(curated)
    assert not verify(curated).ok
    with pytest.raises(CollectionError, match="searchannot repair"):
        compact(curated)
    assert files_in(curated) == before

    repair(curated)
    compact(curated)
    assert verify(curated).ok
    chelsea = {content for path, content in before.items() if path.suffix == ".jpg"}
    assert chelsea & set(files_in(curated).values())


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("stored") / "curated-2.zip", tmp_path)
    return tmp_path / "collection"


@pytest.mark.parametrize("in_place_of_the_new", [False, True])
def test_an_old_log_that_is_restored_after_converting_is_taken_in(released, tmp_path, in_place_of_the_new):
    backup = shutil.copytree(released / "curation", tmp_path / "backup")
    with (backup / "decisions.jsonl").open("ab") as log:  # As if the older program had gone on deciding.
        log.write((backup / "decisions.jsonl").read_bytes().splitlines(keepends=True)[1])
    (released / "curation/tail/._litter.jpg").write_bytes(b"")
    compact(released)
    if in_place_of_the_new:
        shutil.rmtree(released / "curation")
    shutil.copytree(backup, released / "curation", dirs_exist_ok=True)
    with pytest.raises(CollectionError, match="searchannot repair"):
        compact(released)
    repair(released)
    compact(released)
    check_decisions(released)


def test_an_old_picture_is_known_after_an_edit_and_a_move_and_is_encoded_once(released, tmp_path):
    for path in (photos := tmp_path / "photos").glob("*.jpg"):
        path.write_bytes(path.read_bytes() + b"a comment")
    row = Collection(released).annotate(photos / "coins-0.jpg", top=20)
    assert row.id not in {name for keyword in row.keywords for name in keyword.evidence}

    (photos / "moved").mkdir()
    for name in ("retina-0.jpg", "coins-0.jpg"):
        (photos / name).rename(photos / "moved" / name)
    report = build(photos, released)
    assert (report.added, report.removed, report.images) == (
        0,
        1,
        24,
    )  # The two files of the brick are now one picture.
    (photos / "moved/retina-0.jpg").unlink()
    assert build(photos, released, encoder=Unused()).unchanged == 24
    check_decisions(released, 24)


def test_an_old_collection_without_its_manifest_is_named_and_can_be_built_again(released, tmp_path):
    (released / "collection.json").unlink()
    with pytest.raises(CollectionError, match=r"collection\.json is missing"):
        build(tmp_path / "photos", released)
    with pytest.raises(CollectionError, match="Build it again"):
        repair(released)
    build(tmp_path / "photos", released, "li2006")
    assert repair(released).decisions >= 4


def test_its_inputs_have_rows_and_its_copies_are_listed(stored):
    collection = Collection(stored)
    [row] = collection.mine("reference/twin.jpg")
    assert (row.key, row.text, row.duplicate_of) == ("twin.jpg", "A falcon", "reference/rocket-0.jpg")
    for groups in (collection.copies(), collection.copies(0.5)):
        assert any({row.id, row.duplicate_of} <= {member.id for member in group.members} for group in groups)


def test_look_alikes_that_an_old_release_grouped_are_exported_and_true_copies_are_not(tmp_path, monkeypatch):
    monkeypatch.setattr("searchannot.caches._user_cache", lambda: tmp_path / "cache")
    shutil.unpack_archive(Path(__file__).with_name("stored") / "look-alikes-2.zip", folder := tmp_path / "collection")
    assert len(Collection(folder).store.model.near_copies.rows) == 24

    def check(output, count):
        groups = {frozenset(member.key for member in group.members) for group in Collection(folder).copies()}
        assert groups == {frozenset({str(row), str(100 + row)}) for row in range(3)}
        report = export(None, "vectors", tmp_path / output, collection=folder, no_copies=True)
        assert (report.pictures, report.copies) == (count, 3)

    before = files_in(folder)
    check("as-it-was", 103)
    assert files_in(folder) == before
    remove("shop/50", folder)
    check("converted", 102)
    assert Collection(folder).store.model.usage.frequencies.max() == 102
    compact(folder)
    check("compacted", 102)


def test_an_older_format_goes_without_the_kernels_whose_vectors_would_hide_its_pictures(stored, sample, tmp_path):
    is_older = Collection(stored).info()["format"] < FORMAT
    (config := tmp_path / "own.toml").write_text('[encoder]\nmodel = "global64"\nkernels = true')
    for name in ("coffee", "rocket"):  # The first build converts it.
        build(sample / f"views/{name}.jpg", stored, config)
        assert Collection(stored).settings.encoder.kernels is not is_older
