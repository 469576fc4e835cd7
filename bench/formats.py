"""How fast each format is read, its share of a li2006 build, and how both grow at ten times the size.

    python -m bench.formats DATA WORK

DATA holds flickr8k/reference. Each format is measured in a process of its own, after a warm-up that
takes imports and compiling out of the times. Peak memory is read from /proc, so this needs Linux.
"""

import argparse
import time
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import searchannot
from bench import format_writers as writers
from bench.memory import apart, peak
from bench.tables import table
from searchannot.sources import Source

FORMATS = {
    "folder with .txt": writers.text_sidecars,
    "folder with .xmp": writers.xmp_sidecars,
    "CSV manifest": writers.manifest,
    "COCO captions": writers.coco,
    **{f"img2dataset {name}": partial(writers.img2dataset, name) for name in ("files", "webdataset", "parquet")},
    "WARC": writers.warc,
    "saved pages": writers.saved_pages,
    "clip-retrieval": writers.clip_retrieval,
}
_WARM_UP = 50


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def cost_of(work):
    start, cpu_start = time.perf_counter(), time.process_time()
    work()
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    return Cost(seconds, cpu_seconds, peak())


def read(path, count):
    found = sum(not item.error and bool(item.texts) for item in Source.at(path, searchannot.Columns()))
    if found != count:
        raise RuntimeError(f"{path} gave {found} captioned pictures, not {count}")


def measure(sources, work, with_builds):
    """Return the costs of reading and of building. The peak only rises, so the smallest jobs go first."""
    reads = [cost_of(partial(read, path, count)) for count, path in sources.items()]
    jobs = (partial(searchannot.build, path, work / f"built-{count}", "li2006") for count, path in sources.items())
    return reads[1:], [cost_of(job) for job in jobs][1:] if with_builds else None


def row(name, count, reads, builds):
    cells = [name, f"{count / reads[1].seconds:,.0f}"]
    cells += [" → ".join(f"{cost.seconds:.3f}" for cost in reads), " → ".join(f"{c.peak_megabytes:.0f}" for c in reads)]
    if not builds:
        return [*cells, "–", "–", "–"]
    cells += [" → ".join(f"{c.seconds:.1f}" for c in builds), " → ".join(f"{c.peak_megabytes:.0f}" for c in builds)]
    return [*cells, f"{reads[1].seconds / builds[1].seconds:.0%} ({reads[1].cpu_seconds / builds[1].cpu_seconds:.0%})"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--pictures", type=int, default=250, help="the 1x size, from 51 to 600")
    parser.add_argument("--only", nargs="+", choices=FORMATS, default=FORMATS, metavar="FORMAT")
    arguments = parser.parse_args()
    small, large = arguments.pictures, 10 * arguments.pictures
    items = islice(Source.at(arguments.data / "flickr8k/reference", searchannot.Columns()), large)
    photos = [(f"{number:07}", item.content, item.texts[0].content) for number, item in enumerate(items)]
    if not _WARM_UP < small <= len(photos) / 10:
        parser.error("--pictures must be from 51 to a tenth of the photos")
    arguments.work.mkdir(parents=True, exist_ok=True)

    def measured(name):
        with TemporaryDirectory(dir=arguments.work) as scratch:
            sources = {}
            for count in (_WARM_UP, small, large):
                (folder := Path(scratch, str(count))).mkdir()
                sources[count] = FORMATS[name](photos[:count], folder)
            # Vectors are not encoded, so there is no li2006 build to compare their reading with.
            return row(name, large, *apart(measure, sources, Path(scratch), name != "clip-retrieval"))

    title = f"{small:,} → {large:,} pictures. Rates and shares are at the larger size."
    costs = ["read a second", "read, s", "read, peak MB", "build, s", "build, peak MB", "reading's share (of CPU)"]
    table(title, ["format", *costs], map(measured, arguments.only))


if __name__ == "__main__":
    main()
