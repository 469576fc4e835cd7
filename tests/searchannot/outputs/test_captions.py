"""Caption files, and the exit status of an export."""

import os
import shutil
import signal
import sys

import pytest

import searchannot
from searchannot import Annotation, Keyword, write_annotations
from searchannot.outputs.captions import export_captions


def row(name, *texts):
    return Annotation(name, tuple(Keyword(text, 0.5, (), 0, 0) for text in texts))


def export(folder, *rows, **options):
    return [change.action for change in export_captions(rows, folder, **options)]


def captions(folder):
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in folder.rglob("*.txt")}


def test_an_edited_caption_is_replaced_only_on_request(tmp_path):
    export(tmp_path, *(row(name, "cat", "dog") for name in "abc"))
    (tmp_path / "a.txt").write_text("cat\n")
    (tmp_path / "b.txt").write_text("")
    for rows in ([row(name, "cat", "dog", "sun") for name in "abc"], [row(name, "sea") for name in "abc"]):
        assert export(tmp_path, *rows) == ["skipped", "skipped", "updated"]
    assert captions(tmp_path) == {"a.txt": "cat\n", "b.txt": "", "c.txt": "sea\n"}
    assert export(tmp_path, *rows, overwrite=True) == ["updated", "updated", "unchanged"]


def test_an_edit_back_to_an_earlier_export_is_still_an_edit(tmp_path):
    export(tmp_path, row("a", "cat"))
    export(tmp_path, row("a", "cat", "dog"))
    (tmp_path / "a.txt").write_bytes(b"cat\n")
    assert export(tmp_path, row("a", "cat", "dog")) == ["skipped"]


def test_nothing_is_written_through_a_hard_link(tmp_path):
    export(folder := tmp_path / "out", row("a", "cat"))
    (theirs := tmp_path / "b.txt").write_text("my own words")
    os.link(theirs, folder / "b.txt")
    os.link(folder / "a.txt", tmp_path / "a.txt")
    assert export(folder, row("a", "dog"), row("b", "dog")) == ["updated", "skipped"]
    assert export(folder, row("b", "dog"), overwrite=True) == ["updated"]
    assert (theirs.read_text(), (tmp_path / "a.txt").read_text()) == ("my own words", "cat\n")


def test_a_folder_without_a_ledger_is_taken_over_as_far_as_it_matches(tmp_path):
    (tmp_path / ".searchannot-captions").write_text("searchannot wrote the .txt files in this folder\n")
    for name, text in {"a": b"cat\n", "b": b"edited\n", "c": b"\n", "gone": b"cat\n"}.items():
        (tmp_path / f"{name}.txt").write_bytes(text)
    changes = export(tmp_path, *(row(name, "cat") for name in "abc"), removed=[row("gone", "cat", "dog")])
    assert changes == ["removed", "unchanged", "skipped", "updated"]
    assert export(tmp_path, row("a", "dog")) == ["updated"]


def test_an_export_that_dies_is_finished_by_the_next(tmp_path):
    next(export_captions([row("p/a", "cat"), row("p/b", "cat")], tmp_path))
    (tmp_path / "p/.searchannot.0123abcd.partial").write_text("ca")
    assert export(tmp_path, row("p/a", "dog"), row("p/b", "dog")) == ["updated", "created"]
    assert not list(tmp_path.rglob("*.partial"))


def test_no_caption_is_empty_or_holds_a_control_character(tmp_path):
    export(tmp_path, row("b", "cat"))
    rows = row("a", "\x1b[2Jcat\0", "\x07", "a\u202e\x9bb", "می\u200cخواهم"), row("b"), row("c", "\0")
    assert export(tmp_path, *rows) == ["created", "removed", "skipped"]
    assert captions(tmp_path) == {"a.txt": "[2Jcat, a b, می\u200cخواهم\n"}


@pytest.mark.skipif(sys.platform == "win32", reason="Whole paths are limited too")
def test_the_longest_names_get_captions(tmp_path):
    names = ["a" * 251 + ".jpg", "a" * 251 + ".png", "é" * 300 + "1", "é" * 300 + "2", "b" * 300 + "/c"]
    assert export(tmp_path, *(row(name, "cat") for name in names)) == ["created"] * 5
    assert len(captions(tmp_path)) == 5
    assert "a" * 251 + ".txt" in captions(tmp_path)


@pytest.mark.parametrize("annotated_again", [False, True])
def test_a_removed_pictures_caption_goes(built, tmp_path, annotated_again):
    collection, file = shutil.copytree(built, tmp_path / "c"), tmp_path / "k.jsonl"
    rows = [row(f"reference/coins-{number}.jpg", "coin") for number in range(2)]
    write_annotations(rows, file)
    searchannot.export(file, "txt", collection=collection)
    searchannot.remove(rows[0].id, collection)
    write_annotations(rows[annotated_again:], file)
    report = searchannot.export(file, "txt", collection=collection)
    assert (report.removed, list(captions(report.path))) == (1, ["reference/coins-1.txt"])
    assert b"coins-0" not in (report.path / ".searchannot-captions").read_bytes()


def test_exporting_nothing_is_a_failure(run, tmp_path):
    write_annotations([row("a", "cat")], file := tmp_path / "k.jsonl")
    assert run("export", file, "--to", "xmp").returncode == 1
    assert run("export", file, "--to", "txt", "--min-score", 0.9).returncode == 1
    assert captions(tmp_path) == {}


@pytest.mark.skipif(sys.platform == "win32", reason="It has no limit on a file's size")
def test_a_refused_write_is_a_failure_and_leaves_the_old_caption(run, tmp_path):
    import resource

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    export(tmp_path / "k-txt", row("a", "cat"))
    write_annotations([row("a", "long" * 2000), row("b", "dog")], file := tmp_path / "k.jsonl")
    result = run("export", file, "--to", "txt", preexec_fn=limit, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    assert (result.returncode, "1 of the files could not be written" in result.stderr) == (1, True)
    assert captions(tmp_path / "k-txt") == {"a.txt": "cat\n", "b.txt": "dog\n"}
