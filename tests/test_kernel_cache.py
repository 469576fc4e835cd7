"""The machine code that numba saves for each package's kernels."""

import importlib
import os
import sys
import tempfile

import numba
import pytest


@pytest.fixture(params=["indexing", "mining"])
def fresh_kernel(request, tmp_path, monkeypatch):
    """A function that imports a kernel again, as a new process would."""
    source = f"from searchannot.{request.param}.arrays import kernel\n@kernel\ndef shifted(x): return x + 0x12345678\n"
    (tmp_path / "cached_kernel.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def fresh_kernel():
        sys.modules.pop("cached_kernel", None)
        return importlib.import_module("cached_kernel").shifted

    return fresh_kernel


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("nbi", lambda content: content[:40]),
        ("nbc", lambda content: content[:-99]),
        ("nbc", lambda content: content.replace(b"\x78\x56\x34\x12", b"\x79\x56\x34\x12")),
    ],
)
def test_damaged_code_is_compiled_again(fresh_kernel, tmp_path, suffix, damage):
    fresh_kernel()(0)
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    for hits in (0, 1):
        kernel = fresh_kernel()
        assert (kernel(1), len(kernel.stats.cache_hits)) == (0x12345679, hits)


def test_a_kernel_needs_no_folder_to_write_to(fresh_kernel, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # Not even root can make a folder here.
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    assert fresh_kernel()(1) == 0x12345679


def test_code_is_read_from_a_folder_that_cannot_be_written(fresh_kernel, tmp_path, monkeypatch):
    """As in a container that is run by another user than it was built by. Root can write anywhere, so this pretends."""

    def refusing(write):
        def refuse(*arguments, **options):
            if str(tmp_path / "__pycache__") in f"{arguments}{options}".replace("\\\\", "\\"):
                raise PermissionError
            return write(*arguments, **options)

        return refuse

    fresh_kernel()(0)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "own"))
    monkeypatch.setattr(tempfile, "TemporaryFile", refusing(tempfile.TemporaryFile))
    monkeypatch.setattr("os.replace", refusing(os.replace))
    for hits in (1, 2):  # The new signature goes to the user's own folder.
        kernel = fresh_kernel()
        assert (kernel(1), kernel(0.5), len(kernel.stats.cache_hits)) == (0x12345679, 0x12345678 + 0.5, hits)
