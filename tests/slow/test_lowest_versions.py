"""The lowest version of each dependency that pyproject.toml allows, in a new environment, from the package index."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.checkpoints import write_siglip

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]


def call(*command, folder):
    environment = os.environ | {"PYTHONPATH": ""}
    done = subprocess.run(list(map(str, command)), cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder, uv = tmp_path_factory.mktemp("lowest"), (sys.executable, "-m", "uv")
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build")
    shutil.copytree(ROOT, folder / "source", symlinks=True, ignore=ignored)
    call(*uv, "venv", "--python", sys.executable, "venv", folder=folder)
    python = folder / "venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
    extras = (f"--extra={extra}" for extra in ("web", "cluster", "plots"))
    # Only what a requirements file names is direct. The dependencies of a package that it names are not.
    lowest = "--resolution", "lowest-direct", "-r", "source/pyproject.toml", *extras
    call(*uv, "pip", "install", "--python", python, *lowest, "./source", folder=folder)
    return python


def test_the_versions_are_the_lowest(python, tmp_path):
    version = call(python, "-c", "import numpy; print(numpy.__version__.removesuffix('.0'))", folder=tmp_path)
    assert f'"numpy>={version.strip()}"' in (ROOT / "pyproject.toml").read_text("utf-8")


@pytest.mark.parametrize("config", ["li2006", "cheng2004", "tiny.toml"])
def test_the_main_path(python, sample, tmp_path, config):
    def searchannot(*arguments):
        return call(python, "-m", "searchannot", *arguments, folder=tmp_path)

    write_siglip(tmp_path / "siglip")
    (tmp_path / "tiny.toml").write_text('[encoder]\nmodel = "siglip"')
    searchannot("build", sample / "reference", "-c", "collection", "--config", config)
    for output in ("keywords.jsonl", "keywords.csv", "keywords.parquet"):
        searchannot("annotate", sample / "views", "-c", "collection", "--top", 20, "-o", output)
    rows = {
        Path(row["id"]).name: row for row in map(json.loads, (tmp_path / "keywords.jsonl").read_bytes().splitlines())
    }
    assert len(rows) == len(list((sample / "views").glob("*.jpg")))
    assert "cat" in json.dumps(rows["chelsea.jpg"]["keywords"])
    searchannot("verify", "-c", "collection")


def test_the_default_model_whose_kernels_name_instructions_that_each_llvm_must_know(python, sample, tmp_path):
    row = json.loads(call(python, "-m", "searchannot", "annotate", sample / "views/chelsea.jpg", folder=tmp_path))
    assert "cat" in [keyword["text"] for keyword in row["keywords"]]
