"""A build that repeats the last one reads nothing, and one that does not is never taken for it."""

import json
import os
import random
import shutil

import numpy as np
import pytest

from searchannot import BuildReport, Columns, build, compact, remove
from searchannot.maintenance import last_build, new_segment
from searchannot.maintenance.intake import Intake
from searchannot.sources.matrices import Matrix
from searchannot.store.opening import open_store, read_manifest

VECTORS = np.random.default_rng(0).normal(size=(60, 8)).astype(np.float16)


def write(path, numbers, words=None, ids=None):
    """The files keep their times, as they do through `cp -p` or `rsync -t`."""
    np.save(path.with_suffix(".npy"), VECTORS[list(numbers)] if np.ndim(numbers) == 1 else numbers)
    names, words = ids or range(len(numbers)), words or {}
    rows = ({"id": f"n{name}", "caption": words.get(row, "owl"), "note": "elk"} for row, name in enumerate(names))
    path.with_suffix(".jsonl").write_text("\n".join(map(json.dumps, rows)))
    for suffix in (".npy", ".jsonl"):
        os.utime(path.with_suffix(suffix), (1e9, 1e9))
    return path.with_suffix(".npy")


def held(folder):
    segments = open_store(folder).segments
    return sorted(segments.pictures(np.flatnonzero(~segments.removed)))


@pytest.fixture
def readings(monkeypatch):
    calls, read = [], Intake.read
    monkeypatch.setattr(Intake, "read", lambda *arguments: calls.append(0) or read(*arguments))
    return calls


def test_a_repeat_reads_nothing_and_reports_as_if_it_had(tmp_path, readings, caplog):
    vectors = VECTORS[[*range(20), 3, 4]].copy()
    vectors[7] = np.nan
    source, folder = write(tmp_path / "a", vectors, ids=[*range(21), 4]), tmp_path / "c"
    build(source, folder)
    assert build(source, folder) == BuildReport(unchanged=20, duplicates=1, skipped=1, images=19)
    assert len(readings) == 1
    remove(["a/n0"], folder)
    expected = BuildReport(unchanged=19, duplicates=1, skipped=1, removed=1, images=18)
    assert build(source, folder) == expected
    caplog.clear()
    assert build(source, folder) == expected
    assert len(readings) == 2
    assert "build with --restore" in caplog.text
    assert build(source, folder, restore=True).images == 19


def test_a_change_is_seen_though_sizes_and_times_are_the_same(tmp_path):
    source, folder = write(tmp_path / "a", range(20)), tmp_path / "c"
    build(source, folder)
    assert build(write(tmp_path / "a", range(20), {19: "hen"}), folder).updated == 1
    assert build(write(tmp_path / "a", [*range(19), 40], {19: "hen"}), folder).updated == 1
    assert build(source, folder, columns=Columns(text="note")).updated == 20
    build(source, folder, _settings(tmp_path), columns=Columns(text="note"))
    assert read_manifest(folder).settings.neighbours.most == 77


def _settings(folder):
    (path := folder / "own.toml").write_text('extends = "default"\n[neighbours]\nmost = 77\n')
    return path


def test_a_source_that_changes_while_it_is_read_is_read_again(tmp_path, monkeypatch):
    source, folder, read = write(tmp_path / "a", range(20)), tmp_path / "c", Intake.read
    with monkeypatch.context() as patch:
        patch.setattr(
            Intake, "read", lambda *arguments: write(source, range(20), {0: "cormorant"}) and read(*arguments)
        )
        build(source, folder)
    assert build(write(source, range(20)), folder).updated == 1


def test_a_file_that_failed_is_tried_again(tmp_path, monkeypatch):
    (source := tmp_path / "parts").mkdir()
    write(source / "a", range(20)), write(source / "b", range(20, 30), ids=range(20, 30))
    values = Matrix._values

    def failing(matrix, *arguments):
        if len(matrix) == 10:
            raise OSError("The disk was away.")
        return values(matrix, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Matrix, "_values", failing)
        assert build(source, tmp_path / "c").skipped == 1
    assert build(source, tmp_path / "c").added == 10


@pytest.mark.parametrize("damage", [lambda text: text[:9], lambda text: text.replace(": 20", ": 21"), lambda _: "[]"])
def test_a_damaged_note_only_costs_time(tmp_path, readings, damage):
    build(source := write(tmp_path / "a", range(20)), folder := tmp_path / "c")
    (note := folder / last_build.FILE).write_text(damage(note.read_text()))
    assert build(source, folder) == BuildReport(unchanged=20, images=20)
    assert len(readings) == 2


@pytest.mark.parametrize("seed", range(2))
def test_any_history_ends_as_it_would_without_the_note(tmp_path, readings, seed):
    chance, folders = random.Random(seed), (tmp_path / "with", tmp_path / "without")
    sources = [write(tmp_path / "a", range(12)), write(tmp_path / "b", range(10, 20))]
    for _ in range(8):
        if chance.random() < 0.5:
            numbers = chance.choices(range(30), k=12)
            write(chance.choice(sources), numbers, {chance.randrange(12): "hen"}, chance.choice([None, numbers]))
        if chance.random() < 0.3 and folders[0].exists():
            segments = open_store(folders[0]).segments
            name, compacts = segments.id_of(chance.choice(np.flatnonzero(~segments.removed))), chance.random() < 0.5
            for folder in folders:
                remove([name], folder)
                compacts and compact(folder)
        given = chance.sample(sources, chance.randint(1, 2))
        for _ in range(2):
            (folders[1] / last_build.FILE).unlink(missing_ok=True)
            assert len({build(given, folder, replace=True) for folder in folders}) == 1
            assert held(folders[0]) == held(folders[1])
    assert len(readings) <= 24


def test_texts_that_other_processes_cut_are_stored_alike(tmp_path, monkeypatch):
    words = dict(enumerate(["Ein Hund läuft über die Wiese.", "RedFoxInSnow.jpg", "#sunset at Pier 39", "NULL", ""]))
    source = write(tmp_path / "a", range(60), words)
    build(source, tmp_path / "c", workers=1)
    alone = read_manifest(tmp_path / "c").segments[0].checksums
    shutil.rmtree(tmp_path / "c")
    monkeypatch.setattr(new_segment, "_LARGE", 0)
    monkeypatch.setattr(new_segment, "_STEP", 1)
    build(source, tmp_path / "c", workers=2)
    assert read_manifest(tmp_path / "c").segments[0].checksums == alone
