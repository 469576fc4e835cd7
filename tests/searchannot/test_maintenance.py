"""Adding to, removing from, compacting and verifying a collection, and all of them cut short."""

import json
import os
import shutil
import signal
import tarfile
from collections import Counter
from contextlib import nullcontext, suppress

import numpy as np
import pytest
from filelock import FileLock
from typer.testing import CliRunner

import searchannot
from searchannot import BuildReport, Collection, CollectionError, RemoveReport, build, compact, remove, verify
from searchannot.annotation.queries import Stored
from searchannot.cli import app
from searchannot.encoders.global_feature import GlobalFeature
from searchannot.indexing.build import build_segment
from searchannot.indexing.growing_index import GrowingIndex
from searchannot.indexing.plan import Plan
from searchannot.store import records
from searchannot.store.opening import open_store, read_manifest
from searchannot.store.records import Entry, Record
from searchannot.store.writer import Writer

VECTORS = np.random.default_rng(0).normal(size=(4000, 16)).astype(np.float16)
WORDS = ("dog", "cat", "hen", "owl", "elk", "yak", "emu", "cod")
#: Large enough to keep a segment of its own, with too little text to spend time tuning on.
BASE = {f"n{n}": (VECTORS[n], f"{WORDS[n % 8]}, {WORDS[n % 5]}" if n < 120 else "") for n in range(2100)}
SECRET = {"zqprivate": (VECTORS[3000], "xylophonist quagga")}


def source(path, pictures):
    np.save(path := path.with_suffix(".npy"), np.array([vector for vector, _ in pictures.values()]))
    rows = (json.dumps({"id": name, "caption": text}) for name, (_, text) in pictures.items())
    path.with_suffix(".jsonl").write_text("\n".join(rows))
    return path


def keywords(folder, vector):
    """Of a picture that is all but this one, which would be no evidence for itself."""
    return [keyword.text for keyword in Collection(folder).annotate(vector + 0.01, top=50).keywords]


def nearest(folder, vector):
    return Collection(folder).search(vector).neighbours[0].id


def frequencies(folder):
    model = open_store(folder).model
    used = np.flatnonzero(model.usage.frequencies)
    return {model.vocabulary.spelling(model.usage.usual_tokens[t]): model.usage.frequencies[t] for t in used}


def contents(folder):
    """The checksums of all its parts, having seen that they are true and that nothing else is there."""
    manifest = read_manifest(folder)
    files = {path for path in folder.rglob("*") if path.is_file()} - {
        folder / "writer.lock",
        folder / "last-build.json",
    }
    files.remove(backup := folder / "collection.backup.json")
    assert backup.read_bytes() == (folder / "collection.json").read_bytes()
    assert verify(folder) == searchannot.VerifyReport(len(files), {})
    return [part.checksums for part in manifest.parts]


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    build(source(folder / "base", BASE | SECRET), folder / "c")
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path, dirs_exist_ok=True) / "c"


def test_a_small_add_fits_nothing_and_its_words_are_mined(folder, tmp_path):
    before, expected = read_manifest(folder), dict(BASE | SECRET)
    for number in range(3):
        expected |= (new := {f"new{number}": (VECTORS[3001 + number], f"dog, {'ox' * (number + 2)}")})
        assert build(source(tmp_path / f"more{number}", new), folder).added == 1
    expected["n0"] = VECTORS[0], "walrus"
    assert build(source(tmp_path / "base", BASE | SECRET | {"n0": expected["n0"]}), folder).updated == 1
    remove(["base/n1", "more1/new1"], folder)
    del expected["n1"], expected["new1"]

    after = read_manifest(folder)
    assert (after.segments[0], len(after.segments)) == (before.segments[0], 2)
    assert after.model.checksums["lexicon.npz"] == before.model.checksums["lexicon.npz"]
    assert frequencies(folder) == Counter(w for _, t in expected.values() for w in set(t.replace(",", "").split()))
    assert "oxoxoxox" in keywords(folder, VECTORS[3003])
    assert "walrus" in keywords(folder, VECTORS[0])
    assert Collection(folder).info()["images_without_text"] == 1980


def test_a_few_scattered_pictures_are_found_beside_many_within_the_budget(tmp_path):
    random = np.random.default_rng(0)
    centres = 10 * random.normal(size=(60, 16))
    many, few = ((centres[np.arange(n) % 60] + random.normal(size=(n, 16))).astype(np.float32) for n in (30_000, 30))
    for name, vectors in (("many", many), ("few", few)):
        (tmp_path / name).mkdir()
        labels = build_segment(vectors, tmp_path / name)
    index = GrowingIndex([tmp_path / "many", tmp_path / "few"])
    for plan in (Plan(3), Plan(12, least_yield=0.1)):
        found = index.search(few[labels], 50, plan)
        assert found.rows[:, 0].tolist() == list(range(30_000, 30_030))
        assert found.pages.max() <= plan.budget
        assert all(len(set(rows)) == 50 for rows in found.rows.tolist())


@pytest.mark.parametrize(("count", "text"), [(800, ""), (45, "walrus")])
def test_an_outgrown_collection_is_merged_and_fitted_again(folder, tmp_path, count, text):
    build(source(tmp_path / "more", {f"m{n}": (VECTORS[3100 + n], text) for n in range(count)}), folder)
    info = Collection(folder).info()
    assert (info["images"], info["segments"], info["changes_since_fitting"]) == (2101 + count, 1, 0)


def test_a_removed_picture_is_in_no_result_and_stays_out_until_restored(folder, tmp_path, caplog):
    assert "quagga" in " ".join(keywords(folder, VECTORS[3000]))
    assert remove("base/zqprivate", folder) == RemoveReport(removed=1, already_removed=0, images=2100)
    assert "quagga" not in " ".join(keywords(folder, VECTORS[3000]))
    assert nearest(folder, VECTORS[3000]) != "base/zqprivate"
    assert remove("base/zqprivate", folder) == RemoveReport(removed=0, already_removed=1, images=2100)
    compact(folder)

    edited, copied = {"zqprivate": (VECTORS[3001], "edited")}, {"copy": SECRET["zqprivate"]}
    report = build(base := source(tmp_path / "base", BASE | edited | copied), folder)
    assert (report.added, report.unchanged, report.removed, report.images) == (0, 2100, 2, 2100)
    assert "--restore" in caplog.text
    assert build(source(base, BASE | SECRET), folder, restore=True).added == 1
    assert nearest(folder, VECTORS[3000]) == "base/zqprivate"
    assert "quagga" in " ".join(keywords(folder, VECTORS[3000]))
    assert build(base, folder).unchanged == 2101


def test_a_removed_word_does_not_come_in_by_its_concept(folder):
    assert any("cod" in concept.keywords for concept in Collection(folder).concepts())
    remove([f"base/{name}" for name, (_, text) in BASE.items() if "cod" in text], folder)
    assert {keyword for concept in Collection(folder).concepts() for keyword in concept.keywords} == set(WORDS[:7])
    assert all("cod" not in keywords(folder, vector) for vector in VECTORS[:8])


def test_exact_copies_go_together_and_near_copies_speak_up(folder, tmp_path):
    vector, text = SECRET["zqprivate"]
    build(source(tmp_path / "web", {"same": (vector, text), "near": (vector + np.float16(0.004), text)}), folder)
    build(source(tmp_path / "late", {"n5": (VECTORS[5] + np.float16(0.004), BASE["n5"][1])}), folder)
    assert (open_store(folder).model.near_copies.silent.tolist(), frequencies(folder)["quagga"]) == ([True, True], 1)

    report = remove(["web/same", "base/n5"], folder)
    assert (report.copies, set(report.near_copies)) == (("base/zqprivate",), {"web/near", "late/n5"})
    assert (len(open_store(folder).model.near_copies.rows), frequencies(folder)["quagga"]) == (0, 1)
    assert Collection(folder).annotate(VECTORS[5] + 0.01).keywords[0].evidence[0] == "late/n5"


def test_a_removed_id_is_not_given_to_another_shards_picture(sample, tmp_path):
    (shards := tmp_path / "sh").mkdir()
    for name in ("brick", "coffee", "coins"):
        with tarfile.open(shards / f"{name}.tar", "w") as archive:
            archive.add(sample / f"views/{name}.jpg", "000.jpg")
    build(shards, folder := tmp_path / "c", "li2006")
    remove("sh/000", folder)
    assert build(shards, folder) == BuildReport(unchanged=2, removed=1, images=2, images_without_text=2)
    with pytest.raises(CollectionError, match="empty"):
        remove(["sh/000~2", "sh/000~3"], folder)


def test_an_unknown_id_changes_nothing(folder, tmp_path):
    before = contents(folder)
    with pytest.raises(CollectionError, match=r"'base/typo'.*nothing was removed"):
        remove(["base/n1", "base/typo"], folder)
    assert contents(folder) == before
    for call in (lambda path: remove("a", path), compact, verify):
        with pytest.raises(CollectionError, match="no collection"):
            call(tmp_path / "nowhere")
    assert not (tmp_path / "nowhere").exists()


def test_compact_leaves_no_trace(folder, tmp_path):
    build(source(tmp_path / "more", {"a": (VECTORS[3001], "narwhal")}), folder)
    build(source(tmp_path / "base", BASE | SECRET | {"n1": (VECTORS[3002], "ibex")}), folder)
    build(source(tmp_path / "base", BASE | SECRET | {"n1": (VECTORS[3003], "dog")}), folder)
    (kept := folder / "curation/notes").write_text("mine")
    remove("base/zqprivate", folder)
    traces = [b"zqprivate", b"xylophonist", b"quagga", b"ibex", VECTORS[3000].tobytes(), VECTORS[1].tobytes()]
    assert all(trace in on_disk(folder) for trace in traces)
    for path in tmp_path.glob("*.npy"):
        path.unlink()

    report = compact(folder)
    assert (report.erased, report.images, report.segments_before) == (2, 2101, 2)
    assert [trace for trace in traces if trace in on_disk(folder)] == []
    assert (nearest(folder, VECTORS[3003]), kept.read_text()) == ("base/n1", "mine")
    assert "narwhal" in keywords(folder, VECTORS[3001])
    settled = read_manifest(folder)
    assert (compact(folder).erased, read_manifest(folder)) == (0, settled)


def test_readers_go_on_through_a_compact(folder, tmp_path):
    build(source(tmp_path / "more", {"a": (VECTORS[3001], "narwhal")}), folder)
    images = len(reader := Collection(folder))
    remove("more/a", folder)
    with pytest.raises(CollectionError, match="old data is still in") if os.name == "nt" else nullcontext():
        compact(folder)
    assert reader.search(VECTORS[3001]).neighbours[0].id == "more/a"
    assert reader.annotate(VECTORS[3001]).keywords[0].evidence
    assert reader.info()["images"] == images
    assert len(reader.store.segments.index.vectors[:]) == len(reader.store.segments.index)
    del reader
    compact(folder)
    assert b"narwhal" not in on_disk(folder)


def test_curated_pictures_are_checked_removed_and_erased_too(folder):
    collection = Collection(folder)
    name = collection.decide(VECTORS[3001], accept=["pangolin"], confirm=True).confirmed_as
    collection.decide(Stored("base/n4"), accept=["aardvark"])
    collection.decide(Stored("base/n5"), accept=["capybara"])
    assert remove([name, "base/n4"], folder).removed == 2
    compact(collection)
    assert [word in on_disk(folder) for word in (b"pangolin", b"aardvark", b"capybara")] == [False, False, True]
    assert verify(folder).ok


class Towered(GlobalFeature):
    def text_tower(self, text):
        return np.random.default_rng(list(text.encode())).normal(size=64)


def test_compact_needs_no_encoder_and_clears_what_builds_left(sample, tmp_path):
    photos = shutil.copytree(sample / "views", tmp_path / "photos")
    for path in list(photos.iterdir()):
        path.with_suffix(".txt").write_text(path.stem)
    (photos / "chelsea.json").write_text("{broken")
    build(photos, folder := tmp_path / "c", sample / "settings.toml", encoder=Towered())
    with pytest.raises(KeyboardInterrupt):  # Its log now has the picture too.
        build(photos, tmp_path / "d", "li2006", progress=lambda stage, _: interrupt() if stage == "Indexing" else int)
    shutil.copy(tmp_path / "d/unfinished.lmdb", folder)
    old = open_store(folder)
    vector = old.segments.index.vectors.take(np.array([old.segments.row_of_id("photos/chelsea.jpg")]))
    before = old.model.lexicon
    del old
    remove("photos/chelsea.jpg", folder)
    compact(folder)
    assert b"chelsea" not in on_disk(folder)
    assert vector.astype(np.float16).tobytes() not in on_disk(folder)
    lexicon = open_store(folder).model.lexicon
    assert 0 < len(lexicon.keys) < len(before.keys)
    assert (lexicon.descriptions == before.descriptions[np.isin(before.keys, lexicon.keys)]).all()


def interrupt():
    raise KeyboardInterrupt


@pytest.fixture(params=["first", "add", "remove", "compact"])
def job(request, folder, tmp_path):
    """A writer, as a function of the folder and a progress callback, with `folder` ready for it."""
    more = source(tmp_path / "more", {f"m{n}": (VECTORS[3100 + n], "walrus") for n in range(20)})
    if request.param == "first":
        shutil.rmtree(folder)
        folder.mkdir()
    elif request.param == "compact":
        remove("base/n7", folder)
    calls = {
        "remove": lambda path, **options: remove("base/n3", path, **options),
        "compact": compact,
    }
    return calls.get(request.param, lambda path, **options: build(more, path, **options))


def test_a_writer_that_is_killed_at_any_stage_goes_on_to_the_same_end(job, folder, tmp_path, monkeypatch):
    """A copy of the folder, taken while the writer is at work, is what SIGKILL would leave."""
    wrecks, write = [], Writer.commit
    temporary = shutil.ignore_patterns("tmp*")  # Only Windows names these, and deletes them when their process dies.

    def wreck(*_):
        wrecks.append(shutil.copytree(folder, tmp_path / f"wreck{len(wrecks)}", ignore=temporary))
        return int

    with monkeypatch.context() as patch:
        patch.setattr(Writer, "commit", lambda *arguments: (wreck(), write(*arguments), wreck()))
        job(folder, progress=lambda stage, _: wreck() if stage in ("Reading pictures", "Storing texts") else int)
    for path in wrecks:
        (path / ".collection.json.0123abcd.partial").write_text("half")
        job(path)
        assert contents(path) == contents(folder)


def test_a_full_disk_is_a_clear_error_that_loses_nothing(job, folder, tmp_path):
    resource = pytest.importorskip("resource")
    job(clean := shutil.copytree(folder, tmp_path / "clean"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    for size in (0, 300, 3000):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            with pytest.raises(CollectionError, match="If the disk is full"):
                job(folder)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    job(folder)
    assert contents(folder) == contents(clean)


def test_a_build_that_fails_while_gathering_can_be_run_again_at_once(tmp_path, monkeypatch):
    path = source(tmp_path / "few", dict(list(BASE.items())[:5]))
    with monkeypatch.context() as patch:
        patch.setattr(Record, "pack", lambda *_: interrupt())
        with pytest.raises(KeyboardInterrupt) as caught:  # It keeps the dead build's frames alive, as a notebook does.
            build(path, tmp_path / "c")
    assert (build(path, tmp_path / "c").added, caught.type) == (5, KeyboardInterrupt)


def test_a_second_writer_is_refused(job, folder):
    with FileLock(folder / "writer.lock"), pytest.raises(CollectionError, match="Another process"):
        job(folder)


def test_a_damaged_byte_is_found_and_is_never_a_wrong_answer(folder):
    def answers():
        collection = Collection(folder)
        return collection.annotate(VECTORS[3000]), collection.search(VECTORS[9]), collection.store.entry_of("base/n9")

    expected, random = answers(), np.random.default_rng(0)
    for path in (folder / "collection.json", *sorted(folder.glob("*/*/*"))):
        sound = path.read_bytes()
        for place in (0, random.integers(len(sound)), len(sound) - 1):
            path.write_bytes(sound[:place] + bytes([sound[place] ^ 1]) + sound[place + 1 :])
            assert list(verify(folder).damaged) == [path]
            with suppress(CollectionError, searchannot.IndexingError):
                assert answers() == expected
        path.write_bytes(sound)


def test_every_byte_of_the_manifest_is_checked(folder):
    sound = (path := folder / "collection.json").read_bytes()
    for place in (*range(40), *range(40, len(sound), 13), *range(len(sound) - 90, len(sound))):
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 1]) + sound[place + 1 :])
        assert list(verify(folder).damaged) == [path]


def test_records_are_found_by_row_id_and_digest(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "_KEYS_SORTED_AT_ONCE", 500)
    random = np.random.default_rng(0)
    digests = [random.bytes(9) + bytes(7) if row % 3 else random.bytes(16) for row in range(1200)]
    entries = [Entry(f"é/{row}", "\udcff" * (row % 2) + "x" * 9 * row, None, row, ()) for row in range(1200)]
    with records.write_records(tmp_path) as add:
        for rows in (range(1), range(1, 700), range(700, 1200)):
            keys = (records.keys_of(Record(digests[row], {"": entries[row]}), row) for row in rows)
            add([Record.pack(digests[row], [entries[row].packed()]) for row in rows], b"".join(keys))
    pages = records.RecordPages(tmp_path)
    for row, (digest, entry) in enumerate(zip(digests, entries, strict=True)):
        assert Record.unpack(pages.packed(row)) == (digest, {entry.id: entry})
        assert pages.row_of_id(entry.id) == pages.row_of_identity(digest) == row
    assert {pages.row_of_id("é/1200"), *map(pages.row_of_identity, (b"", bytes(16), b"\xff" * 16))} == {None}


def test_the_commands(run, folder):
    def invoke(*arguments, **options):
        result = CliRunner().invoke(app, [*arguments, "-c", str(folder)], **options)
        assert result.exit_code == 0
        return result.stderr

    assert "Removed 3." in invoke("remove", "base/n1", "--from", "-", input="\ufeffbase/n2\r\n\r\nbase/n3\n")
    assert "Erased 3." in invoke("compact")
    assert "sound" in invoke("verify")
    (lost := next(folder.glob("segments/*/va.pages"))).unlink()
    result = run("verify", "-c", folder)
    assert (result.returncode, str(lost) in result.stderr, "Traceback" in result.stderr) == (1, True, False)
