"""Run a command of the product, and measure it and its workers."""

import subprocess
import sys
import time
from contextlib import suppress
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    #: The highest sums over the process and its workers, in MB: their own memory, and that with the
    #: file pages that they have mapped, a shared page counting once.
    own: float
    mapped: float


def command(*arguments):
    return [sys.executable, "-m", "searchannot", *map(str, arguments)]


def measured(*arguments):
    started, own, mapped = time.perf_counter(), 0, 0
    with psutil.Popen(command(*arguments), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                process.wait(2)
            with suppress(psutil.Error):
                family = [member.memory_full_info() for member in (process, *process.children(recursive=True))]
                own = max(own, sum(memory.rss - memory.shared for memory in family))
                mapped = max(mapped, sum(memory.pss for memory in family))
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(time.perf_counter() - started, own / 1e6, mapped / 1e6)
