"""Saved work stays until it is used, nothing is deleted on a guess, and sources may be moved about."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pytest
from PIL import Image

import searchannot
from searchannot import BuildReport, Collection, CollectionError, SourceError, Stored, build, compact, repair, verify
from searchannot.encoders.global_feature import GlobalFeature
from searchannot.store import decision_log, ids, records


class Counting(GlobalFeature):
    def __init__(self):
        self.calls = []

    def encode(self, picture):
        self.calls.append(picture.size)
        return super().encode(picture)


def stopping_at(stage, steps=0):
    def progress(name, total):
        def advance(done):
            nonlocal steps
            if name == stage and (steps := steps - done) < 0:
                raise KeyboardInterrupt

        return advance

    return progress


def copy_of(sample, pattern, folder):
    folder.mkdir(parents=True)
    for path in (sample / "reference").glob(pattern):
        shutil.copy(path, folder)
    return folder


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != "writer.lock"}


@pytest.fixture
def photos(sample, tmp_path):
    copy_of(sample, "*-0.*", tmp_path / "photos/2019")
    return tmp_path / "photos"


@pytest.fixture
def folder(photos, tmp_path):
    build(photos, tmp_path / "c", "li2006")
    return tmp_path / "c"


@pytest.mark.parametrize("meanwhile", ["another build", "unmounted", "another encoder", "compact"])
def test_an_interrupted_builds_encoding_outlasts_other_commands(sample, photos, tmp_path, meanwhile):
    big, folder = copy_of(sample, "*-[12].*", tmp_path / "big"), tmp_path / "c"
    with pytest.raises(KeyboardInterrupt):
        build(big, folder, "li2006", progress=stopping_at("Indexing"))
    if meanwhile == "unmounted":
        big.rename(tmp_path / "away")
        big.mkdir()
        with pytest.raises(SourceError):
            build(big, folder)
        big.rmdir()
        (tmp_path / "away").rename(big)
    elif meanwhile == "another encoder":
        with pytest.raises(KeyboardInterrupt):
            build(photos, folder, "cheng2004", progress=stopping_at("Indexing"))
    else:
        build(photos, folder)
        if meanwhile == "compact":
            searchannot.remove("photos/2019/ihc-0.jpg", folder)
            compact(folder)
    assert build(big, folder, "li2006", encoder=(encoder := Counting())).added == 24
    assert encoder.calls == []
    assert (folder / "unfinished.lmdb").exists() == (meanwhile == "another encoder")


def test_a_damaged_saved_vector_is_made_again_and_a_cut_file_is_named(photos, folder, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        build(photos, other := tmp_path / "other", "li2006", progress=stopping_at("Indexing"))
    sound = (saved := other / "unfinished.lmdb").read_bytes()
    saved.write_bytes(sound[: len(sound.rstrip(b"\0")) * 3 // 4])  # On Windows the file has room to spare.
    with pytest.raises(CollectionError, match=r"unfinished\.lmdb is damaged"):
        build(photos, other)
    vector = Collection(folder).query(Stored("photos/2019/ihc-0.jpg")).vector.astype(np.float16).tobytes()
    saved.write_bytes(sound.replace(vector, vector[::-1]))
    build(photos, other, encoder=(encoder := Counting()))
    assert len(encoder.calls) == 1
    assert (
        Collection(other).store.manifest.segments[0].checksums
        == Collection(folder).store.manifest.segments[0].checksums
    )


@pytest.mark.parametrize("partly", [False, True])
def test_saved_rows_outlast_a_run_without_the_pictures(sample, built, tmp_path, partly):
    drive, output = copy_of(sample, "*-[0-7].jpg", tmp_path / "drive"), tmp_path / "out.jsonl"
    names = [f"drive/{path.name}" for path in sorted(drive.iterdir())] + [str(sample / "views/coins.jpg")] * partly
    (listed := tmp_path / "list.csv").write_text("\n".join(["path", *names]))
    with pytest.raises(KeyboardInterrupt):
        searchannot.annotate(listed, built, output, workers=1, progress=stopping_at("Annotating", 40))
    drive.rename(tmp_path / "away")
    if partly:
        assert searchannot.annotate(listed, built, output).skipped == 96
    else:
        with pytest.raises(SourceError):
            searchannot.annotate(listed, built, output)
    (tmp_path / "away").rename(drive)
    report = searchannot.annotate(listed, built, output)
    assert (report.resumed, report.skipped) == (64, 0)
    assert not (tmp_path / "out.jsonl.unfinished").exists()


@pytest.mark.parametrize("manifest", ["older", "older with its parts", "missing", "cut"])
def test_a_wrong_manifest_costs_nothing_and_is_repaired(folder, sample, tmp_path, manifest):
    older = shutil.copytree(folder, tmp_path / "older")
    build(more := copy_of(sample, "*-1.*", tmp_path / "more"), folder)
    path = folder / "collection.json"
    if manifest == "older with its parts":
        shutil.copytree(older, folder, ignore=shutil.ignore_patterns("*.backup.*"), dirs_exist_ok=True)
    elif manifest == "missing":
        path.unlink()
    else:
        path.write_bytes((older / path.name).read_bytes()[: None if manifest == "older" else 99])
    before = files_in(folder)
    assert not verify(folder).ok
    for change in (lambda: build(more, folder), lambda: compact(folder)):
        with pytest.raises(CollectionError, match="searchannot repair"):
            change()
    assert files_in(folder) == before

    if manifest == "older with its parts":  # Both are whole, so it is the one on disk that stands.
        assert len(repair(folder).set_aside) == 2
        assert build(more, folder).added == 12
    else:
        assert repair(folder).restored_manifest
        assert build(more, folder).unchanged == 12
    assert verify(folder).ok


def test_repair_cannot_mend_a_segment_and_says_so(folder):
    next(folder.glob("segments/*/vectors.pages")).unlink()
    with pytest.raises(CollectionError, match=r"(?s)vectors\.pages.*from a copy"):
        repair(folder)


def test_any_change_to_the_decisions_is_found_and_the_others_are_saved(folder, sample):
    collection = Collection(folder)
    collection.decide(Stored("photos/2019/ihc-0.jpg"), accept=["histology"])
    older = (log := folder / "curation/decisions.sqlite").read_bytes()
    collection.decide(sample / "views/coins.jpg", accept=["drachma"], confirm=True)
    for damaged in (older, log.read_bytes().replace(b"drachma", b"drachmb")):
        log.write_bytes(damaged)
        assert not verify(folder).ok
        with pytest.raises(CollectionError, match="searchannot repair"):
            compact(folder)
    report = repair(folder)
    assert (report.decisions, {path.suffix for path in report.set_aside}) == (1, {".sqlite", ".jpg"})
    assert Collection(folder).decisions(Stored("photos/2019/ihc-0.jpg")).accepted == ("histology",)


def test_compact_says_when_it_could_not_erase_and_can_be_run_again(folder, monkeypatch):
    """Windows will not delete a file that is mapped."""
    searchannot.remove("photos/2019/ihc-0.jpg", folder)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda *arguments, **options: None)
        with pytest.raises(CollectionError, match="old data is still in"):
            compact(folder)
    compact(folder)
    assert not any(b"ihc-0" in content for content in files_in(folder).values())


@pytest.mark.usefixtures("_mapped_files_stay")
@pytest.mark.parametrize("is_given", [False, True], ids=["garbage", "given"])
def test_a_writer_has_let_go_of_what_it_deletes(folder, is_given):
    collection = Collection(folder)
    collection.annotate(Stored("photos/2019/ihc-0.jpg"))
    searchannot.remove("photos/2019/ihc-0.jpg", collection)
    if not is_given:
        collection.cycle, collection = collection, folder
    assert compact(collection).erased == 1
    assert len(list(folder.glob("segments/*"))) == 1
    assert Collection.of(collection).state == Collection(folder).state


def test_a_renamed_subfolder_keeps_its_pictures_and_loses_its_old_ids(photos, folder, tmp_path):
    Collection(folder).decide(Stored("photos/2019/ihc-0.jpg"), accept=["histology"])
    (renamed := (photos / "2019").rename(photos / "holiday")).joinpath("ihc-0.txt").write_text("A biopsy")
    assert build(photos, folder, encoder=(encoder := Counting())) == BuildReport(updated=12, images=12)
    nearest = Collection(folder).search(renamed / "ihc-0.jpg").neighbours[0]
    assert (nearest.id, nearest.texts, nearest.location.file) == (
        "photos/holiday/ihc-0.jpg",
        ("A biopsy",),
        renamed / "ihc-0.jpg",
    )
    assert (encoder.calls, Collection(folder).decisions(Stored(nearest.id)).accepted) == ([], ("histology",))
    searchannot.mine(folder, tmp_path / "mined.jsonl", top=1)
    assert searchannot.export(tmp_path / "mined.jsonl", "xmp", collection=folder).created == 12


def test_a_deleted_copy_gives_way_but_an_unmounted_one_keeps_its_text(photos, folder, tmp_path):
    def nearest():
        return Collection(folder).search(photos / "copy.jpg").neighbours[0]

    shutil.copy(photos / "2019/ihc-0.jpg", photos / "copy.jpg")
    (photos / "copy.txt").write_text("A biopsy")
    assert build(photos, folder).duplicates == 1
    assert (build(photos, folder).unchanged, len(nearest().texts)) == (13, 2)
    (photos / "2019/ihc-0.jpg").unlink()
    build(photos, folder)
    assert (nearest().id, nearest().texts) == ("photos/copy.jpg", ("A biopsy",))

    (other := tmp_path / "other").mkdir()
    shutil.copy(photos / "copy.jpg", other / "again.jpg")
    photos.rename(tmp_path / "away")
    build(other, folder)
    found = Collection(folder).search(other / "again.jpg").neighbours[0]
    assert (found.id, found.texts) == ("other/again.jpg", ("A biopsy",))


def test_another_crawl_at_an_old_path_replaces_nothing_unless_told_to(photos, folder, sample, tmp_path, caplog):
    paths = sorted(photos.glob("*/*.jpg"))
    for path in paths:
        Image.open(path).save(path, quality=50)
    assert build(photos, folder).updated == 12

    for path, other in zip(paths, [*paths[5:], *paths[:5]], strict=True):
        shutil.copy(sample / "reference" / other.name.replace("0", "1"), path)
    with pytest.raises(SourceError, match=r"photos is not what it was.*--replace"):
        build(photos, folder)
    both = shutil.copytree(folder, tmp_path / "both")
    assert build(photos, folder, replace=True, encoder=(encoder := Counting())).images == 12
    assert (encoder.calls, "Replaced photos/2019/" in caplog.text) == ([], True)
    assert build(photos.rename(tmp_path / "crawl"), both).images == 24


@pytest.mark.parametrize("kind", ["one picture", "one key"])
def test_repeats_cost_no_more_for_being_many(tmp_path, monkeypatch, kind):
    def steps(count):
        """The entries unpacked and the ids tried, by a build, an unchanged one, and annotating."""
        (shards := tmp_path / f"shards{count}").mkdir()
        for number in range(count):
            Image.fromarray(
                np.random.default_rng(number * (kind == "one key")).integers(255, size=(8, 8), dtype="u1")
            ).save(file := io.BytesIO(), "PNG")
            with tarfile.open(shards / f"{number}.tar", "w") as archive:
                for suffix, content in (("png", file.getvalue()), ("txt", b"noise")):
                    (member := tarfile.TarInfo(f"{number * (kind == 'one picture')}.{suffix}")).size = len(content)
                    archive.addfile(member, io.BytesIO(content))
        calls.clear()
        build(shards, folder := tmp_path / f"c{count}", "li2006", workers=1)
        assert build(shards, folder, workers=1).unchanged == count
        assert len({annotation.id for annotation in Collection(folder).annotate_all(shards, top=1)}) == count
        return len(calls)

    calls, unpack, next_id = [], records.Entry.of_fields, ids._Namesakes.next_id.fget
    monkeypatch.setattr(records.Entry, "of_fields", lambda fields: calls.append(0) or unpack(fields))
    monkeypatch.setattr(ids._Namesakes, "next_id", property(lambda self: calls.append(0) or next_id(self)))
    assert steps(120) < 4 * steps(40)


def test_a_picture_is_no_evidence_for_itself_nor_is_its_copy_in_an_evaluation(sample, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    (resaved := tmp_path / "resaved").mkdir()
    for path in (sample / "views").iterdir():
        shutil.copy(path, photos)
        Image.open(path).save(resaved / path.name, quality=60)
        for folder in (photos, resaved):
            (folder / f"{path.stem}.json").write_text(json.dumps({"keywords": [f"only {path.stem}"]}))
    build(photos, folder := tmp_path / "c", "li2006")
    for row in Collection(folder).annotate_all(photos, top=20):
        assert row.id not in {name for keyword in row.keywords for name in keyword.evidence}
    assert Collection(folder).annotate(resaved / "coins.jpg", top=1).keywords[0].text == "only coins"
    for queries in (photos, resaved):
        assert searchannot.evaluate(folder, queries).scores[-1].image_recall == 0


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_folders_whose_names_are_not_utf8(photos, tmp_path):
    photos, folder = photos.rename(tmp_path / os.fsdecode(b"f\xf6tos")), tmp_path / os.fsdecode(b"sammlung\xff")
    assert build(photos, folder, "li2006").added == build(photos, folder).unchanged == 12
    Collection(folder).decide(photos / "2019/ihc-0.jpg", accept=["histology"], confirm=True)
    assert Collection(folder).search(photos / "2019/ihc-0.jpg").neighbours[0].location.file.exists()


def test_a_script_can_be_named_like_our_folders(built, tmp_path):
    for name in ("mining", "indexing"):
        (tmp_path / f"{name}.py").write_text("import sys, searchannot\nprint(len(searchannot.Collection(sys.argv[1])))")
    assert subprocess.check_output([sys.executable, tmp_path / "mining.py", built], cwd=tmp_path).strip() == b"288"


def test_ctrl_c_says_how_to_go_on(capsys):
    from searchannot.cli.terminal import reporting

    with pytest.raises(KeyboardInterrupt), reporting(resumable=True):
        raise KeyboardInterrupt
    assert "run the same command" in capsys.readouterr().err


def test_a_failed_first_build_does_not_decide_the_next_ones_settings(photos, tmp_path):
    np.save(tmp_path / "nan.npy", np.full((3, 4), np.nan))
    with pytest.raises(KeyboardInterrupt):
        build(photos, folder := tmp_path / "c", "li2006", progress=stopping_at("Indexing"))
    with pytest.raises(SourceError):
        build(tmp_path / "nan.npy", folder, "cheng2004")
    assert build(photos, folder, encoder=(encoder := Counting())).added == 12
    assert (encoder.calls, Collection(folder).settings.index.coded) == ([], False)


def test_a_picture_that_moves_to_another_source_leaves_its_old_text_behind(photos, folder, tmp_path):
    (other := tmp_path / "other").mkdir()
    (photos / "2019/ihc-0.jpg").rename(moved := other / "biopsy.jpg")
    moved.with_suffix(".txt").write_text("A biopsy")
    build(other, folder)
    nearest = Collection(folder).search(moved).neighbours[0]
    assert (nearest.id, nearest.texts) == ("other/biopsy.jpg", ("A biopsy",))


def test_a_confirmation_that_is_cut_short_leaves_nothing_unexplained(folder, sample, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(decision_log, "_append", lambda database, decisions: stopping_at("")("", None)(1))
        with pytest.raises(KeyboardInterrupt):
            Collection(folder).decide(sample / "views/coins.jpg", accept=["drachma"], confirm=True)
    assert (len(list(folder.rglob("*.jpg"))), verify(folder).ok) == (1, True)
    compact(folder)
    assert [path.name for path in folder.glob("curation/**/*.*")] == ["decisions.sqlite"]
