"""Each extra is named when it is missing, and nothing else needs it."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
OPTIONAL = "matplotlib", "fastapi", "starlette", "uvicorn", "dask", "distributed", "s3fs", "gcsfs", "tokenizers"


def without_extras(program, *arguments, folder):
    program = f"import sys; sys.modules.update(dict.fromkeys({OPTIONAL}))\n{program}"
    command = [sys.executable, "-c", f"import os; import searchannot; os.chdir({str(folder)!r})\n{program}"]
    return subprocess.run([*command, *map(str, arguments)], capture_output=True, encoding="utf-8", check=False)


@pytest.mark.parametrize(
    ("extra", "line"),
    [
        ("web", "serve -c {built}"),
        ("plots", "evaluate {views} -c {built} -o out"),
        ("plots", "io-curve -c {built} -o out"),
        ("cluster", "mine -c {built} --scheduler never-reached"),
    ],
)
def test_a_missing_extra_is_named_before_any_work(extra, line, built, sample, tmp_path):
    arguments = [word.format(built=built, views=sample / "views") for word in line.split()]
    done = without_extras("from searchannot.cli import main; main()", *arguments, folder=tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert done.stderr.strip().endswith(f"Install searchannot with its extra [{extra}].")
    assert extra in PROJECT["optional-dependencies"]


def test_no_public_name_needs_an_extra(tmp_path):
    done = without_extras("for name in searchannot.__all__: getattr(searchannot, name)", folder=tmp_path)
    assert done.returncode == 0, done.stderr
