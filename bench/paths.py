"""Time every command through the command line, Python and HTTP, from 100 pictures to a million vectors.

The command line pays for its start each time. Python and HTTP are timed in a process that is already warm.
"""

import base64
import http.client
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import searchannot
from bench.corpus import make, web_lines, write_vectors
from bench.made_pictures import camera_roll, crawl, write_folder, write_shard
from bench.processes import ask, command, seconds, serving
from bench.sets import run
from bench.tables import table

QUERIES, LINES_OF_A_PAGE = 100, 40
#: A command that takes longer than this is its Python call and a start, so that call is not timed again.
LONG = 45
quietly = partial(subprocess.run, check=True, capture_output=True)


class Case(NamedTuple):
    source: Path
    preset: str
    #: Many queries with their text, and one.
    queries: Path
    one: Path


class Job(NamedTuple):
    """One job through each interface that offers it."""

    name: str
    line: tuple = ()
    call: Callable | None = None
    request: tuple = ()
    #: Run before each, for a job that changes the collection. Any other is repeated, if it is short.
    reset: Callable | None = None


def pictures(maker, count, preset, page_text, sets, folder):
    lines, random = web_lines(sets.data), np.random.default_rng(0)
    photos = [
        (key, jpeg, "\n".join([caption, *(lines[n] for n in random.integers(len(lines), size=LINES_OF_A_PAGE))]))
        if page_text
        else (key, jpeg, caption)
        for key, jpeg, caption in maker(sets.data, count + QUERIES)
    ]
    write_folder(photos[count:], queries := folder / "queries")
    write, source = (write_shard, folder / "00000.tar") if maker is crawl else (write_folder, folder / "photos")
    write(photos[:count], source)
    return Case(source, preset, queries, min(queries.glob("*.jpg")))


def vectors(count, sets, folder):
    corpus = make(sets.data, sets.work, "crops-2.4M")
    np.save(folder / "queries.npy", np.load(corpus / "queries.npy")[:QUERIES])
    np.save(folder / "one.npy", np.load(corpus / "queries.npy")[:1])
    (folder / "queries.jsonl").write_text('{"caption": "a dog runs on the grass"}\n' * QUERIES)
    return Case(write_vectors(sets.data, corpus, count), "default", folder / "queries.npy", folder / "one.npy")


def bodies(path):
    if path.suffix == ".npy":
        return [{"vector": vector} for vector in np.load(path).tolist()]
    files = sorted(path.glob("*.jpg")) if path.is_dir() else [path]
    return [{"image": base64.b64encode(file.read_bytes()).decode()} for file in files]


def reading_jobs(case, root, folder):
    opened, at, out, one = searchannot.Collection(root), ("-c", root), folder / "out.jsonl", case.one
    [body], many = bodies(one), bodies(case.queries)
    # A request holds at most 32 MB.
    step = max(1, min(len(many), (24 << 20) // len(json.dumps(body))) * 2 // 3)
    batches = [("batch", {"pictures": many[start : start + step]}) for start in range(0, len(many), step)]
    yield Job("annotate 1", ("annotate", one, *at), partial(opened.annotate, one), [("annotate", body)])
    yield Job(
        f"annotate {QUERIES}",
        ("annotate", case.queries, *at, "-o", out),
        partial(searchannot.annotate, case.queries, opened, out),
        batches,
    )
    yield Job("search", ("search", one, *at), partial(opened.search, one), [("search", body)])
    yield Job("explain", (), partial(opened.explain, one), [("explain", body)])
    yield Job("find", (), partial(opened.find, "dog"), [("find?keyword=dog", None)])
    yield Job("concepts", ("concepts", *at), opened.concepts, [("concepts", None)])
    yield Job("info", ("info", *at), opened.info, [("collection", None)])
    yield Job("verify", ("verify", *at), partial(searchannot.verify, root))
    yield Job(
        f"evaluate {QUERIES}", ("evaluate", case.queries, *at), partial(searchannot.evaluate, opened, case.queries)
    )
    for to, target in (("txt", folder / "captions"), ("html", folder / "page.html"), ("xmp", None)):
        if to != "xmp" or case.queries.is_dir():
            line = ("export", out, *at, "--to", to, *(("-o", target) if target else ()))
            call = partial(searchannot.export, out, to, target, collection=root)
            yield Job(f"export {QUERIES} to {to}", line, call, reset=partial(clear, target, case.queries))
    yield Job("io-curve", ("io-curve", *at, "-k", 10, "-o", folder / "curve"))
    if len(opened) < 100_000:  # bench.mining times a million.
        mined = folder / "mined.parquet"
        yield Job("mine", ("mine", *at, "-o", mined), partial(searchannot.mine, opened, mined))
    decision = {"accept": ["heron"], "confirm": True}
    yield Job("decide", (), partial(opened.decide, one, **decision), [("decisions", body | decision)])


def clear(target, queries):
    for path in [target] if target else queries.glob("*.xmp"):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def writing_jobs(case, root, folder):
    copy, at = folder / "copy", ("-c", folder / "copy")
    first = searchannot.Collection(root).store.segments.id_of(0)

    def fresh():
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(root, copy)

    def with_one_removed():
        fresh()
        searchannot.remove([first], copy)

    for name, source in ((f"add {QUERIES}", case.queries), ("build again", case.source)):
        yield Job(name, ("build", source, *at), partial(searchannot.build, source, copy), reset=fresh)
    yield Job("remove 1", ("remove", first, *at), partial(searchannot.remove, [first], copy), (), fresh)
    yield Job("compact", ("compact", *at), partial(searchannot.compact, copy), reset=with_one_removed)


def least(work, reset=None):
    """The seconds of the best of up to three runs."""
    times = []
    while not times or (len(times) < 3 and sum(times) < 3):
        if reset:
            reset()
        times.append(seconds(work))
    return min(times)


def timed(job, address=None):
    def request():
        connection = http.client.HTTPConnection(address)
        for route, body in job.request:
            ask(connection, route, body)

    cold = job.line and least(partial(quietly, command(*job.line)), job.reset)
    warm = job.call and (cold or 0) < LONG and least(job.call, job.reset)
    return job.name, *(f"{time:.3g}" if time else "" for time in (cold, warm, job.request and least(request)))


def measure(title, prepare, sets):
    def rows(folder):
        case, root = prepare(sets, folder), folder / "collection"
        line, call = ("build", case.source, "-c", root, "--config", case.preset), searchannot.build
        empty = partial(shutil.rmtree, root, ignore_errors=True)
        yield timed(Job("build", line, partial(call, case.source, root, case.preset), reset=empty))
        started = time.perf_counter()
        with serving(root) as (_, address):
            yield "serve, until ready", f"{time.perf_counter() - started:.3g}", "", ""
            yield from (timed(job, address) for job in reading_jobs(case, root, folder))
        yield from map(timed, writing_jobs(case, root, folder))

    with tempfile.TemporaryDirectory(dir=sets.work) as name:
        table(f"Seconds: {title}", ["", "command line", "Python", "HTTP"], rows(Path(name)))


def start(sets):
    def rows():
        yield "Python alone", least(partial(quietly, [sys.executable, "-c", ""]))
        yield "--help", least(partial(quietly, command("--help")))
        yield "demo", least(partial(quietly, command("demo", "-o", sets.work / "demo.html")))

    table("Seconds from a cold process", ["", "command line"], rows())


CASES = {
    "camera": ("100 photos of 12 MP, captions, `default`", partial(pictures, camera_roll, 100, "default", False)),
    "pages-100": ("100 crawled, page text, `fast`", partial(pictures, crawl, 100, "fast", True)),
    "crawl": ("10,000 crawled, captions, `li2006`", partial(pictures, crawl, 10_000, "li2006", False)),
    "pages": ("10,000 crawled, page text, `li2006`", partial(pictures, crawl, 10_000, "li2006", True)),
    "million": ("1 M vectors, captions", partial(vectors, 1_000_000)),
}

if __name__ == "__main__":
    run(__doc__, {"start": start} | {name: partial(measure, *case) for name, case in CASES.items()})
