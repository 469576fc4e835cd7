import json
import os
import shutil
import subprocess
import sys

import pytest

import searchannot
from searchannot.cli.terminal import print_table


def test_build_annotate_search_and_info(run, sample, tmp_path):
    queries = shutil.copytree(sample / "views", tmp_path / "views")
    (queries / "bad.jpg").write_text("no picture")
    collection = ("-c", tmp_path / "c")
    result = run("build", sample / "reference", queries / "bad.jpg", *collection, "--config", "li2006")
    assert (result.returncode, result.stdout) == (0, "")
    assert "Skipped views/bad.jpg: not an image" in result.stderr
    assert "Added 288, updated 0, unchanged 0, duplicates 0, skipped 1" in result.stderr

    result = run("annotate", queries, *collection, "--top", 3)
    rows = {row["id"]: row for row in map(json.loads, result.stdout.splitlines())}
    assert (result.returncode, len(rows)) == (0, 13)
    assert rows["views/chelsea.jpg"]["keywords"][0]["text"] == "tabby cat"
    assert len(rows["views/chelsea.jpg"]["keywords"]) == 3
    assert "not an image" in rows["views/bad.jpg"]["error"]

    result = run("search", queries / "coins.jpg", *collection, "--top", 2)
    assert [json.loads(line)["id"][:15] for line in result.stdout.splitlines()] == ["reference/coins"] * 2
    assert json.loads(run("info", *collection, "--json").stdout)["images"] == 288
    assert "288" in run("info", *collection).stdout


@pytest.mark.parametrize("before", ["", "info -c c"])
def test_a_usage_error_shows_no_credential(run, before):
    result = run(*before.split(), "s3://key:secret@bucket/a?token=secret")
    assert (result.returncode, "s3://bucket/a" in result.stderr, "secret" in result.stderr) == (2, True, False)


def test_without_the_model_the_demo_says_so_and_shows_the_offline_one(run, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    result = run("demo", cwd=tmp_path, env=offline)
    assert "tabby cat" in result.stdout
    assert "So this is the offline demo" in result.stderr
    assert (tmp_path / "searchannot-demo.html").read_text("utf-8").count("<article>") == 12


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("info -c nowhere", "no collection in nowhere"),
        ("build missing -c new", "no file or folder at missing"),
        ("build {sample}/views -c new --config li2007", "The presets are"),
        ("build {sample}/views -c new --config fast", "--config li2006"),
        ("annotate {sample}/views -c {built} -o out.xlsx", "ends in .jsonl, .csv, .parquet"),
        ("search missing.jpg -c {built}", "missing.jpg: no such file"),
    ],
)
def test_failures_are_one_clear_message(run, sample, built, tmp_path, arguments, message):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    result = run(*(part.format(sample=sample, built=built) for part in arguments.split()), cwd=tmp_path, env=offline)
    assert result.returncode == 1
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_crawled_text_is_inert_in_a_terminal(capsys):
    print_table(["text"], [["\x1b[2J[red]x[/red]"]])
    printed = capsys.readouterr().out
    assert "[red]x[/red]" in printed
    assert "\x1b[2J" not in printed


def test_annotating_nothing_usable_fails(run, built, tmp_path):
    (tmp_path / "z.zip").write_bytes(b"PK")
    result = run("annotate", tmp_path / "z.zip", "-c", built, "-o", tmp_path / "k.csv")
    assert (result.returncode, (tmp_path / "k.csv").exists()) == (1, False)
    assert "no usable picture" in result.stderr


def test_what_is_piped_is_utf_8_whatever_the_code_page(run, sample, tmp_path):
    photo = shutil.copy(sample / "views/chelsea.jpg", tmp_path / "кот.jpg")
    row = searchannot.Annotation(
        photo.name, (searchannot.Keyword("猫", 1.0, (), 0.0, 0.0),), searchannot.Location(photo)
    )
    searchannot.write_annotations([row], rows := tmp_path / "k.jsonl")
    result = run("export", rows, "--to", "xmp", "--preview", env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (result.returncode, "кот" in result.stdout, "猫" in result.stdout) == (0, True, True), result.stderr


@pytest.mark.parametrize("name", ["info", "concepts", "copies"])
def test_a_command_that_only_lists_starts_neither_scipy_nor_numbas_compiler(name, built):
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "searchannot", name, "-c", built], capture_output=True, check=True
    ).stderr
    assert b"searchannot.store.opening" in imports
    assert b"scipy.linalg" not in imports
    assert b"numba.cpython.charseq" not in imports
