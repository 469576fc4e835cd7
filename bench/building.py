"""Time `searchannot build` from the command line, on a corpus of bench.corpus, with its peak memory and disk.

Each size is built anew, and stays where the other benchmarks look for it. The disk is measured by what its file system
has free, so nothing else may write there meanwhile.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from bench.corpus import write_vectors
from bench.processes import command
from bench.tables import table

HERE = Path(__file__).parents[1]
_SECONDS_BETWEEN_LOOKS = 0.05


def watched(program, source, collection):
    """Seconds; the peaks in MB of own and of all resident memory, summed over the processes; and the disk's peak."""
    started, free, peaks = time.perf_counter(), shutil.disk_usage(source).free, np.zeros(3)
    line, environment = command("build", source, "-c", collection), os.environ | {"PYTHONPATH": str(program)}
    with psutil.Popen(line, cwd=program, env=environment, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            with suppress(psutil.Error):
                family = [member.memory_info() for member in (process, *process.children(recursive=True))]
                resident, shared = sum(own.rss for own in family), sum(own.shared for own in family)
                peaks = np.maximum(peaks, [resident - shared, resident, free - shutil.disk_usage(source).free])
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, line)
    return time.perf_counter() - started, *(peaks / 1e6)


def measure(name, program, source, collection):
    shutil.rmtree(collection, ignore_errors=True)
    os.sync()
    seconds, *peaks = watched(program, source, collection)
    size = sum(path.stat().st_size for path in collection.rglob("*")) / 1e6
    again = watched(program, source, collection)[0]
    cells = len(np.load(source, mmap_mode="r")), seconds, *peaks, size
    return name, *(f"{cell:,.0f}" for cell in cells), f"{again:.1f}", again / seconds


def rows(folder, sizes, old, compared):
    whole = len(np.load(folder / "base.npy", mmap_mode="r"))
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for number, program in enumerate(filter(None, (HERE, old))):  # This compiles each one's kernels.
            watched(program, source_of(folder, 2000), Path(scratch, f"warm-up-{number}"))
        for size in sizes:
            source = source_of(folder, None if size == whole else size)
            if old and size == compared:
                yield measure("old", old, source, folder / f"old-collection-{size}")
            yield measure("this", HERE, source, folder / ("collection" if size == whole else f"collection-{size}"))


def source_of(folder, count):
    return write_vectors(Path(os.environ.get("SEARCHANNOT_DATA", "data")), folder, count)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="its folder; SEARCHANNOT_DATA gives the texts for a new size")
    parser.add_argument("--sizes", type=int, nargs="+", default=[240_000, 500_000, 2_400_000])
    parser.add_argument("--old", type=Path, help="a clone of an earlier release")
    parser.add_argument("--old-size", type=int, default=500_000, help="the one of the sizes that it builds")
    arguments = parser.parse_args()
    if arguments.old and arguments.old_size not in arguments.sizes:
        parser.error("--old-size must be one of --sizes.")
    table(
        f"Building from {arguments.corpus.name}",
        ["release", "rows", "s", "own MB", "resident MB", "peak disk MB", "collection MB", "again, s", "share"],
        rows(
            arguments.corpus.resolve(), arguments.sizes, arguments.old and arguments.old.resolve(), arguments.old_size
        ),
    )
