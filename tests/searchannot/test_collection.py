"""Building, adding to, moving and resuming a collection."""

import json
import shutil
import tarfile

import numpy as np
import pytest
from filelock import FileLock

import searchannot
from searchannot import BuildReport, Collection, Columns, build, retry_skipped
from searchannot.encoders.global_feature import GlobalFeature

UNREAD = "labels.npy", "writer.lock", "collection.backup.json"
NAMES = ("chelsea", "coffee", "rocket")


@pytest.fixture
def photos(sample, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for name in NAMES:
        shutil.copy(sample / f"views/{name}.jpg", folder)
        (folder / f"{name}.txt").write_text(name)
    return folder


@pytest.fixture
def folder(photos, tmp_path):
    build(photos, tmp_path / "collection", "li2006")
    return tmp_path / "collection"


class Counting(GlobalFeature):
    def __init__(self, fail_at=None):
        self.calls, self._fail_at = [], fail_at

    def encode(self, picture):
        self.calls.append(picture.size)
        if self._fail_at and len(self.calls) >= self._fail_at:
            raise KeyboardInterrupt
        return super().encode(picture)


def contents(folder, sample):
    return {n.id: n.texts for n in Collection(folder).search(sample / "views/brick.jpg", top=100).neighbours}


def test_one_image_is_a_collection(photos, tmp_path):
    assert build(photos / "coffee.jpg", tmp_path / "one", "li2006").images == 1
    assert [k.text for k in Collection(tmp_path / "one").annotate(photos / "rocket.jpg", top=5).keywords] == ["coffee"]


def test_a_second_build_encodes_and_adds_nothing(photos, folder):
    assert build(photos, folder, encoder=(encoder := Counting())) == BuildReport(unchanged=3, images=3)
    assert (encoder.calls, Collection(folder).info()["segments"]) == ([], 1)


def test_changes_copies_and_bad_files(photos, folder, sample, caplog):
    shutil.copy(sample / "views/coins.jpg", photos / "rocket.jpg")
    (photos / "coffee.txt").write_text("espresso")
    shutil.copy(photos / "chelsea.jpg", photos / "copy.jpg")
    (photos / "copy.txt").write_text("cat")
    shutil.copy(sample / "views/grass.jpg", photos)
    (photos / "cut.jpg").write_bytes((photos / "coffee.jpg").read_bytes()[:2000])
    report = build(photos, folder)
    assert report == BuildReport(
        added=1, updated=2, unchanged=1, duplicates=1, skipped=1, images=4, images_without_text=1
    )
    assert "Skipped photos/cut.jpg: damaged image" in caplog.text
    assert contents(folder, sample) == {
        "photos/chelsea.jpg": ("chelsea", "cat"),
        "photos/coffee.jpg": ("espresso",),
        "photos/rocket.jpg": ("rocket",),
        "photos/grass.jpg": (),
    }
    nearest = Collection(folder).search(sample / "views/coins.jpg").neighbours[0]
    assert (nearest.id, nearest.similarity) == ("photos/rocket.jpg", pytest.approx(1, abs=1e-3))
    assert "coffee" not in [k.text for k in Collection(folder).annotate(photos / "coffee.jpg", top=50).keywords]


def test_a_collection_and_its_source_can_move(photos, folder, tmp_path, sample):
    before = Collection(folder).annotate(sample / "views/coins.jpg")
    (tmp_path / "deep").mkdir()
    moved, renamed = folder.rename(tmp_path / "deep/moved"), photos.rename(tmp_path / "renamed")
    assert Collection(moved).annotate(sample / "views/coins.jpg") == before
    assert build(renamed, moved) == BuildReport(unchanged=3, images=3)
    assert Collection(moved).search(renamed / "coffee.jpg").neighbours[0].location.file == renamed / "coffee.jpg"


def test_another_source_with_the_same_name_and_keys_replaces_nothing(photos, folder, sample, tmp_path):
    (other := tmp_path / "other/photos").mkdir(parents=True)
    shutil.copy(sample / "views/coins.jpg", other / "coffee.jpg")
    shutil.rmtree(photos)
    build(other, folder)
    assert set(contents(folder, sample)) == {"photos-2/coffee.jpg", *(f"photos/{name}.jpg" for name in NAMES)}


def test_an_interrupted_build_resumes(sample, built, tmp_path):
    # One worker loses at most its task of 32. What several lose depends on how far each has run ahead.
    with pytest.raises(KeyboardInterrupt):
        build(sample / "reference", tmp_path / "c", "li2006", encoder=Counting(fail_at=201), workers=1)
    report = build(sample / "reference", tmp_path / "c", "li2006", encoder=(encoder := Counting()))
    assert report.added == report.images == 288
    assert 0 < len(encoder.calls) < 120
    assert contents(tmp_path / "c", sample) == contents(built, sample)


def test_another_encoder_is_refused(photos, folder):
    other = Counting()
    other.identity = "another"
    with pytest.raises(searchannot.EncoderError, match="another encoder"):
        build(photos, folder, encoder=other)
    with pytest.raises(searchannot.EncoderError, match="another encoder"):
        Collection(folder, encoder=other).annotate(photos / "coffee.jpg")


def test_a_folder_of_other_files_is_not_built_into(photos):
    before = sorted(photos.iterdir())
    with pytest.raises(searchannot.CollectionError, match="not a collection"):
        build(photos, photos, "li2006")
    assert sorted(photos.iterdir()) == before


def test_one_writer_at_a_time_and_readers_go_on(photos, folder):
    with FileLock(folder / "writer.lock"):
        with pytest.raises(searchannot.CollectionError, match="Another process"):
            build(photos, folder)
        assert len(Collection(folder)) == 3


def test_every_cut_off_file_is_a_clear_error(folder, tmp_path):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name not in UNREAD]
    assert len(files) > 10
    for number, path in enumerate(files):
        copy = shutil.copytree(folder, tmp_path / str(number))
        (copy / path.relative_to(folder)).write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        with pytest.raises(searchannot.CollectionError, match="Restore"):
            Collection(copy)


def test_a_collection_without_text_searches_but_says_why_it_cannot_annotate(sample, tmp_path):
    build(sample / "views", tmp_path / "c", "li2006")
    assert Collection(tmp_path / "c").search(sample / "views/coins.jpg").neighbours[0].id == "views/coins.jpg"
    with pytest.raises(searchannot.CollectionError, match="has text"):
        Collection(tmp_path / "c").annotate(sample / "views/coins.jpg")


def test_skipped_inputs_are_listed_until_a_retry_reads_them(photos, sample, tmp_path):
    (photos / "m.csv").write_text("photo,story\ncoffee.jpg,cup\nlate.jpg,money\n")
    build(photos / "m.csv", folder := tmp_path / "c", "li2006", columns=Columns("photo", ("story",)))
    build(photos / "rocket.jpg", folder)
    [row] = map(json.loads, (folder / "skipped.jsonl").read_text().splitlines())
    assert (row["id"], row["file"], row["error"][:12]) == ("m/late.jpg", str(photos / "late.jpg"), "no such file")
    shutil.copy(sample / "views/coins.jpg", photos / "late.jpg")
    assert retry_skipped(folder) == BuildReport(added=1, unchanged=1, images=3)
    assert contents(folder, sample)["m/late.jpg"] == ("money",)
    assert (retry_skipped(folder), (folder / "skipped.jsonl").exists()) == (None, False)


def test_an_unusable_source_is_an_error_that_costs_the_others_nothing(photos, tmp_path):
    for name in ("empty", "broken"):
        (tmp_path / name).mkdir()
    (tmp_path / "broken/a.jpg").write_text("no picture")
    sources = [tmp_path / "empty", photos, tmp_path / "broken"]
    with pytest.raises(searchannot.SourceError, match=r"(?s)empty\. Looked for.*broken/a\.jpg: not an image") as caught:
        build(sources, tmp_path / "c", "li2006")
    assert caught.value.report == BuildReport(added=3, skipped=1, images=3)
    assert list(Collection(tmp_path / "c").info()["sources"]) == ["photos"]
    with pytest.raises(searchannot.SourceError, match="empty"):
        Collection(tmp_path / "c").annotate_all([photos, tmp_path / "empty"])


def test_parts_of_a_folder_have_its_ids_and_its_manifests_text(photos, sample, tmp_path):
    (sub := photos / "sub").mkdir()
    shutil.copy(sample / "views/coins.jpg", sub)
    (sub / "coins.txt").write_text("wrong")
    (photos / "metadata.csv").write_text("file_name,story\ncoffee.jpg,cup\nsub/coins.jpg,money\n")
    build(photos, folder := tmp_path / "c", "li2006", columns=Columns(text="story"))
    assert build([*photos.glob("*.jpg"), sub], folder) == BuildReport(unchanged=4, images=4)
    (sub / "coins.txt").write_text("right")
    assert build(sub / "coins.jpg", folder) == BuildReport(updated=1, images=4)
    assert contents(folder, sample)["photos/sub/coins.jpg"] == ("money", "right")
    assert Collection(folder).annotate(sub / "coins.jpg").id == "photos/sub/coins.jpg"
    (other := tmp_path / "other/photos").mkdir(parents=True)
    assert Collection(folder).annotate(shutil.copy(photos / "coffee.jpg", other)).id == "photos-2/coffee.jpg"


def test_one_picture_does_not_claim_the_folders_beside_it(photos, sample, tmp_path):
    build(shutil.copy(sample / "views/coins.jpg", tmp_path), tmp_path / "c", "li2006")
    build(photos, tmp_path / "c")
    assert "photos/coffee.jpg" in contents(tmp_path / "c", sample)


@pytest.mark.parametrize(("name", "text"), [("coffee.txt", "café"), ("metadata.csv", "path,text\ncoffee.jpg,café\n")])
def test_text_that_cannot_be_read_is_kept_listed_and_retried(photos, sample, tmp_path, caplog, name, text):
    (photos / name).write_text(text, "utf-8")
    build(photos, folder := tmp_path / "c", "li2006")
    (photos / name).write_text(text, "cp1252")
    assert (build(photos, folder).unchanged, build(photos / "coffee.jpg", folder).unchanged) == (3, 1)
    assert "Kept the stored text of photos/coffee.jpg" in caplog.text
    assert "not UTF-8" in (folder / "skipped.jsonl").read_text()
    (photos / name).write_text(text.replace("café", "thé"), "utf-8")
    assert retry_skipped(folder).updated == 1
    assert {"café", "thé"} & set(contents(folder, sample)["photos/coffee.jpg"]) == {"thé"}
    assert not (folder / "skipped.jsonl").exists()


def test_removed_text_is_reported(photos, folder, caplog):
    (photos / "coffee.txt").unlink()
    assert build(photos, folder).images_without_text == 1
    assert "Removed text from photos/coffee.jpg" in caplog.text


def test_shards_that_share_keys_keep_their_ids(photos, tmp_path):
    def pack(shard, name):
        with tarfile.open(shards / shard, "w") as archive:
            archive.add(photos / f"{name}.jpg", "000.jpg")
            archive.add(photos / f"{name}.txt", "000.txt")

    (shards := tmp_path / "sh").mkdir()
    pack("b.tar", "coffee")
    build(shards, folder := tmp_path / "c", "li2006")
    pack("a.tar", "rocket")
    assert [a.id for a in Collection(folder).annotate_all(shards)] == ["sh/000~2", "sh/000"]
    assert build(shards, folder) == BuildReport(added=1, unchanged=1, images=2)
    assert Collection(folder).search(photos / "coffee.jpg").neighbours[0].id == "sh/000"
    pack("a.tar", "chelsea")
    assert build(shards / "a.tar", folder) == BuildReport(updated=1, images=2)
    assert Collection(folder).search(photos / "chelsea.jpg").neighbours[0].id == "sh/000~2"


def test_an_unfinished_first_build_says_so_and_keeps_its_settings(photos, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        build(photos, tmp_path / "c", "li2006", encoder=Counting(fail_at=3))
    for call in (Collection, retry_skipped):
        with pytest.raises(searchannot.CollectionError, match="unfinished"):
            call(tmp_path / "c")
    build(photos, tmp_path / "c")
    assert Collection(tmp_path / "c").store.manifest.encoder == GlobalFeature().identity


def test_a_collection_of_vectors_takes_arrays_and_one_row_files(tmp_path):
    np.save(tmp_path / "v.npy", vectors := np.eye(4))
    (tmp_path / "v.csv").write_text("id,caption\na,dog\nb,cat\nc,cow\nd,hen\n")
    build(tmp_path / "v.npy", tmp_path / "c", "li2006")
    np.save(tmp_path / "q.npy", vectors[1:2])
    collection = Collection(tmp_path / "c")
    assert {collection.search(q).neighbours[0].id for q in (tmp_path / "q.npy", vectors[1], vectors[1:2])} == {"v/b"}
    assert [(a.id, a.error) for a in collection.annotate_all(vectors[:2])] == [("0", None), ("1", None)]
    with pytest.raises(searchannot.PictureError, match="several vectors"):
        collection.search(tmp_path / "v.npy")
