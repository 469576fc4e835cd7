"""Read a process's memory from /proc, in MB of a million bytes. It needs Linux."""

import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path


def resident(pid="self"):
    """Return a process's own memory, and that with the mapped pages of files, which the system can take back."""
    return _megabytes(pid, "status", "RssAnon", "VmRSS")


def proportional(pid):
    """Return what `resident` does, with each shared page shared out, so that several processes add up."""
    return _megabytes(pid, "smaps_rollup", "Pss_Anon", "Pss")


def peak():
    """Return the most that this process has had resident."""
    return _megabytes("self", "status", "VmHWM")[0]


def apart(function, *arguments):
    """Call a function in a new process, which has no pages mapped and no memory of its own yet."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _megabytes(pid, file, *fields):
    text = Path(f"/proc/{pid}/{file}").read_text()
    return [int(re.search(rf"^{field}:\s+(\d+) kB", text, re.MULTILINE)[1]) * 1024 / 1e6 for field in fields]
