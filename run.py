"""Set up .venv from the lock files, then run `searchannot ARGUMENTS`, or pytest for `test [ARGUMENTS]`.

A folder alone stands for `demo FOLDER`.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def set_up(lock):
    recipe = (ROOT / lock).read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    stamp = ENVIRONMENT / lock
    if stamp.exists() and stamp.read_bytes() == recipe:
        return
    print(f"Installing into {ENVIRONMENT}, which is done once.", file=sys.stderr)
    venv.create(ENVIRONMENT, with_pip=True)
    install = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*install, "--requirement", ROOT / lock, "--editable", ROOT]):
        sys.exit("pip could not install the dependencies. Its message is above.")
    stamp.write_bytes(recipe)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 (this file is what an older Python would run)
        sys.exit("searchannot needs Python 3.11 or newer.")
    arguments = sys.argv[1:] or ["demo"]
    if arguments[0] == "test":
        set_up("requirements-dev.lock")
        sys.exit(subprocess.call([PYTHON, "-m", "pytest", *arguments[1:]], cwd=ROOT))
    set_up("requirements.lock")
    if len(arguments) == 1 and arguments[0] not in ("demo", "build") and Path(arguments[0]).is_dir():
        arguments.insert(0, "demo")
    sys.exit(subprocess.call([PYTHON, "-m", "searchannot", *arguments]))
