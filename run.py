"""Set up .venv from the lock file, then run `searchannot ARGUMENTS`, or pytest for `test [ARGUMENTS]`."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def set_up():
    recipe = (ROOT / "requirements.lock").read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    stamp = ENVIRONMENT / "recipe"
    if stamp.exists() and stamp.read_bytes() == recipe:
        return
    print(f"Installing into {ENVIRONMENT}, which is done once.", file=sys.stderr)
    venv.create(ENVIRONMENT, with_pip=True)
    install = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*install, "--requirement", ROOT / "requirements.lock", "--editable", ROOT]):
        sys.exit("pip could not install the dependencies. Its message is above.")
    stamp.write_bytes(recipe)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 (this file is what an older Python would run)
        sys.exit("searchannot needs Python 3.11 or newer.")
    set_up()
    if sys.argv[1:2] == ["test"]:
        sys.exit(subprocess.call([PYTHON, "-m", "pytest", *sys.argv[2:]], cwd=ROOT))
    sys.exit(subprocess.call([PYTHON, "-m", "searchannot", *sys.argv[1:]]))
