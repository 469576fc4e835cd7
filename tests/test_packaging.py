"""The wheel holds everything that the main job needs."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_of_the_packages(tmp_path):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build")
    source = shutil.copytree(ROOT, tmp_path / "source", symlinks=True, ignore=ignored)
    for link in list(filter(Path.is_symlink, source.glob("searchannot/*"))):
        link.unlink()  # A checkout on Windows may lack them.
    wanted = {
        f"searchannot/{path.relative_to(source).as_posix().removeprefix('searchannot/')}"
        for package in ("indexing", "mining", "searchannot", "configs")
        for path in (source / package).rglob("*.*")
    }
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"PYTHONPATH": ""})
    [wheel] = tmp_path.glob("*.whl")
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == wanted
