"""Time `searchannot build` from the command line, on a corpus of bench.corpus, with its peak memory and disk.

Each size is built anew, and stays where the other benchmarks look for it. The disk is measured by what its file system
has free, so nothing else may write there meanwhile.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np

from bench.corpus import write_vectors
from bench.processes import command, watched
from bench.tables import table

HERE = Path(__file__).parents[1]


def built(program, source, collection):
    environment = os.environ | {"PYTHONPATH": str(program)}
    return watched(command("build", source, "-c", collection), source, cwd=program, env=environment)


def measure(name, program, source, collection):
    shutil.rmtree(collection, ignore_errors=True)
    os.sync()
    seconds, _, *peaks = built(program, source, collection)
    size = sum(path.stat().st_size for path in collection.rglob("*")) / 1e6
    again = built(program, source, collection).seconds
    cells = len(np.load(source, mmap_mode="r")), seconds, *peaks, size
    return name, *(f"{cell:,.0f}" for cell in cells), f"{again:.1f}", again / seconds


def rows(folder, sizes, old, compared):
    whole = len(np.load(folder / "base.npy", mmap_mode="r"))
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for number, program in enumerate(filter(None, (HERE, old))):  # This compiles each one's kernels.
            built(program, source_of(folder, 2000), Path(scratch, f"warm-up-{number}"))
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
