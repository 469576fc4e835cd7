import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import searchannot
from searchannot.sample import write_sample

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The evaluation sets, which are not part of the project."""
    if not os.environ.get("SEARCHANNOT_DATA"):
        pytest.skip("SEARCHANNOT_DATA does not name the folder of evaluation sets")
    return Path(os.environ["SEARCHANNOT_DATA"])


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """The demo's pictures, in reference/ and views/. Tests must not change them."""
    folder = tmp_path_factory.mktemp("sample")
    write_sample(folder)
    return folder


@pytest.fixture(scope="session")
def built(sample):
    """A li2006 collection of the sample. Tests must not change it."""
    searchannot.build(sample / "reference", sample / "collection", "li2006")
    return sample / "collection"


@pytest.fixture(scope="session")
def run():
    def run(*arguments, **options):
        command = [sys.executable, "-m", "searchannot", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run
