import json
import os
import secrets
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings

import searchannot
from searchannot.sample import write_sample
from tests.checkpoints import tiny_dinov2, tiny_siglip  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_user_folder(tmp_path_factory, monkeypatch):
    """Query vectors, and decisions that are made without a collection, must not reach the user's own."""
    for variable in ("XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(variable, str(tmp_path_factory.getbasetemp() / "users" / secrets.token_hex(4)))
    monkeypatch.setenv("SEARCHANNOT_VECTOR_CACHE", os.environ["XDG_DATA_HOME"] + ".sqlite")


@pytest.fixture(scope="session")
def data():
    """The evaluation sets, which are not part of the project."""
    if not os.environ.get("SEARCHANNOT_DATA"):
        pytest.skip("SEARCHANNOT_DATA does not name the folder of evaluation sets")
    return Path(os.environ["SEARCHANNOT_DATA"])


@pytest.fixture(scope="session")
def has_links(tmp_path_factory):
    """Whether symbolic links can be made. Windows lets few users make them."""
    with suppress(OSError):
        (tmp_path_factory.mktemp("links") / "link").symlink_to(__file__)
        return True
    return False


@pytest.fixture
def _links(has_links):
    if not has_links:
        pytest.skip("Symbolic links cannot be made here")


@pytest.fixture
def _mapped_files_stay(monkeypatch):
    """Windows will not delete a file that is mapped. Linux is made to do likewise, for this process's maps."""
    if sys.platform == "linux":
        delete, maps = shutil.rmtree, Path("/proc/self/maps")
        monkeypatch.setattr(shutil, "rmtree", lambda path, **how: str(path) in maps.read_text() or delete(path, **how))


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
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)

    return run


@pytest.fixture(scope="session")
def topics(tmp_path_factory):
    """A collection of vectors round six centres. Each has two of its centre's three words, and a few a stray one."""
    folder, random = tmp_path_factory.mktemp("topics"), np.random.default_rng(0)
    words = "heron reeds pond dune camel sand tram street rails oak moss fern yacht harbour gull snow ski lodge"
    words, centres = np.reshape(words.split(), (6, 3)).tolist(), 3 * random.standard_normal((6, 16))
    right = [set(words[number % 6]) for number in range(3000)]
    own = [set(random.choice(sorted(three), 2, replace=False).tolist()) for three in right]
    for number in range(0, 3000, 500):
        own[number].add(f"stray {number}" if number % 1000 else words[(number + 1) % 6][0])
    for name, count in (("base", 3000), ("queries", 800)):
        np.save(folder / f"{name}.npy", centres[np.arange(count) % 6] + random.standard_normal((count, 16)))
    (folder / "base.jsonl").write_text("".join(json.dumps({"keywords": sorted(some)}) + "\n" for some in own))
    (folder / "settings.toml").write_text("[neighbours]\nmost = 100")
    searchannot.build(folder / "base.npy", folder / "collection", folder / "settings.toml")
    paths = {"base": folder / "base.npy", "queries": folder / "queries.npy", "collection": folder / "collection"}
    return SimpleNamespace(**paths, own=own, right=right)
