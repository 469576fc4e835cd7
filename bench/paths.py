"""Time every command through the command line, Python and HTTP, on small and large collections.

The command line pays for its start each time. Python and HTTP are timed in a process that is already warm. No picture's
vector is remembered between runs, except in the row that says so. `--scale 0.1` makes every input a tenth as large.
Run `searchannot prepare` first, with `default` and with `li2006`, or compiling will be timed too.
"""

import argparse
import base64
import http.client
import os
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

import searchannot
from bench.corpus import make, web_lines, write_vectors
from bench.made_pictures import camera_roll, crawl, drawn, write_folder, write_shard
from bench.processes import command, fetch, seconds, serving, watched
from bench.sets import run
from bench.tables import table
from searchannot.settings import load_settings
from searchannot.store.query_vectors import VARIABLE

SEED, LINES_OF_A_PAGE, SENTENCE = 3, 40, "a plate of food on a wooden table"
#: A command that takes more seconds than this is its Python call and a start, so it is timed only once.
LONG = 6


class Case(NamedTuple):
    source: Path
    #: The options of `build`.
    config: str
    model: str | None
    #: A folder of pictures with their text.
    queries: Path


class Job(NamedTuple):
    """One job through each interface that offers it."""

    name: str
    line: tuple = ()
    call: Callable | None = None
    requests: tuple = ()
    #: Run before each, for a job that changes something.
    reset: Callable | None = None
    #: Whether the server remembers its answer, so that only the first request counts.
    is_remembered: bool = False


class Timing(NamedTuple):
    name: str
    line: float | None = None
    call: float | None = None
    request: float | None = None
    #: Of the command line.
    cpu: float | None = None
    megabytes: float | None = None


def pictures(maker, count, queries, preset, sets, folder, scale, *, page_text=False):
    lines, random, count = web_lines(sets.data), np.random.default_rng(SEED), round(count * scale)
    extras = partial(random.integers, len(lines), size=LINES_OF_A_PAGE * page_text)
    photos = [
        (key, jpeg, "\n".join([caption, *(lines[n] for n in extras())]))
        for key, jpeg, caption in maker(sets.data, count + max(2, round(queries * scale)), drawn(sets.data, SEED))
    ]
    write_folder(photos[count:], folder / "queries")
    write, source = (write_shard, folder / "00000.tar") if maker is crawl else (write_folder, folder / "photos")
    write(photos[:count], source)
    return Case(source, preset, None, folder / "queries")


def vectors(count, queries, sets, folder, scale):
    """The vectors come with their model's name, so the queries are pictures and sentences here too."""
    source = write_vectors(sets.data, make(sets.data, sets.work, "siglip-100k"), round(count * scale))
    write_folder(crawl(sets.data, max(2, round(queries * scale)), drawn(sets.data, SEED)), folder / "queries")
    return Case(source, "default", load_settings("default").encoder.model, folder / "queries")


def body_of(file):
    return {"image": base64.b64encode(file.read_bytes()).decode()}


def annotating_jobs(queries, opened, at, out):
    one, *_ = files = sorted(queries.glob("*.jpg"))
    many = list(map(body_of, files))
    step = (16 << 20) // max(len(own["image"]) for own in many)  # A request holds at most 32 MB.
    batches = [("batch", {"pictures": many[start : start + step]}) for start in range(0, len(many), step)]
    yield Job("annotate 1", ("annotate", one, *at), partial(opened.annotate, one), [("annotate", many[0])])
    line, call = ("annotate", queries, *at, "-o", out), partial(searchannot.annotate, queries, opened, out)
    yield Job("annotate the queries", line, call, batches)
    with patch.dict(os.environ, {VARIABLE: str(out.with_name("vectors.sqlite"))}):
        call()
        yield Job("the same, remembered", line, call)


def querying_jobs(case, opened, at):
    body = body_of(one := min(case.queries.glob("*.jpg")))
    yield Job("search", ("search", one, *at), partial(opened.search, one), [("search", body)])
    if case.config == "default":
        line, call = ("search", "--text", SENTENCE, *at), partial(opened.search_text, SENTENCE)
        yield Job("search --text", line, call, [("search-text", {"text": SENTENCE})])
    yield Job("explain", (), partial(opened.explain, one), [("explain", body)])
    yield Job("find", (), partial(opened.find, "water"), [("find?keyword=water", None)], is_remembered=True)
    yield Job("a page of 60", requests=[("pictures", None)], is_remembered=True)
    yield Job("review", requests=[("review", {"id": opened.store.segments.id_of(0)})], is_remembered=True)
    yield Job("evaluate", ("evaluate", case.queries, *at), partial(searchannot.evaluate, opened, case.queries))


def surveying_jobs(case, opened, at, folder):
    ids = list(map(opened.store.segments.id_of, range(min(len(opened), 100))))

    def mine(**options):
        return lambda: list(opened.mine(ids, **options)), [("mine", {"ids": ids} | options)]

    yield Job("mine up to 100 ids", (), *mine())
    if case.config == "default":
        yield Job("the same, with match", (), *mine(match=True))
    if len(opened) < 10_000:  # bench.mining times more.
        yield Job(
            "mine all", ("mine", *at, "-o", (out := folder / "mined.parquet")), partial(searchannot.mine, opened, out)
        )
    yield Job("copies", ("copies", *at), lambda: opened.copies()[:50], [("copies", None)], is_remembered=True)
    yield Job("concepts", ("concepts", *at), opened.concepts, [("concepts", None)])
    yield Job("info", ("info", *at), opened.info, [("collection", None)])
    line, call = ("report", *at, "-o", (page := folder / "report.html")), partial(searchannot.report, opened, page)
    yield Job("report", line, call, [("report.html", None)], is_remembered=True)
    yield Job("verify", ("verify", *at), partial(searchannot.verify, opened))
    yield Job("io-curve", ("io-curve", *at, "-k", 10, "--sample", 100, "-o", folder / "curve"))


def exporting_jobs(case, opened, at, out):
    def job(name, annotations, to, target, requests=()):
        line = "export", *filter(None, [annotations]), *at, "--to", to, *(("-o", target) if target else ())
        call = partial(searchannot.export, annotations, to, target, collection=opened)
        return Job(name, line, call, requests, partial(clear, [target] if target else [], case.queries))

    searchannot.annotate(case.queries, opened, out, top=5)  # A picture with no likely keyword is not exported.
    for to, name in {"txt": "captions", "csv": "sheet.csv", "html": "page.html", "xmp": None}.items():
        yield job(f"export the queries to {to}", out, to, name and out.with_name(name))
    for to in ("vectors",) if case.model else ("webdataset", "imagefolder", "vectors"):
        yield job(f"export all to {to}", None, to, out.with_name(to), [(f"export.tar?to={to}", None)])


def clear(paths, queries):
    for path in (*paths, *queries.glob("*.xmp")):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def writing_jobs(case, opened, copy):
    at, first = ("-c", copy), opened.store.segments.id_of(0)

    def fresh():
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(opened, copy)

    def with_one_removed():
        fresh()
        searchannot.remove([first], copy)

    for name, source in (("add the queries", case.queries), ("build again", case.source)):
        yield Job(name, ("build", source, *at), partial(searchannot.build, source, copy), reset=fresh)
    yield Job("remove 1", ("remove", first, *at), partial(searchannot.remove, [first], copy), reset=fresh)
    yield Job("repair", ("repair", *at), partial(searchannot.repair, copy))
    yield Job("compact", ("compact", *at), partial(searchannot.compact, copy), reset=with_one_removed)
    body, decision = body_of(one := min(case.queries.glob("*.jpg"))), {"accept": ["heron"], "confirm": True}
    yield Job("decide", (), partial(opened.decide, one, **decision), [("decisions", body | decision)])


def least(work, reset, patience):
    """Return the seconds of the better of two runs, or of one that takes longer than `patience`."""
    times = []
    while len(times) < 2 and sum(times) <= patience:
        if reset:
            reset()
        times.append(seconds(work))
    return min(times)


def timed(job, address=None):
    def request():
        connection = http.client.HTTPConnection(address)
        for route, body in job.requests:
            fetch(connection, route, body)

    timing = Timing(job.name)
    if job.line:
        if job.reset:
            job.reset()
        used = watched(command(*job.line))
        timing = timing._replace(line=used.seconds, cpu=used.cpu, megabytes=used.resident)
    if (timing.line or 0) > LONG:
        return timing
    call = job.call and least(job.call, job.reset, LONG / 3)
    requested = least(request, None, 0 if job.is_remembered else LONG / 3) if job.requests else None
    return timing._replace(call=call, request=requested)


def collection(prepare, sets, folder, scale):
    case, at, out = prepare(sets, folder, scale), ("-c", root := folder / "collection"), folder / "out.jsonl"
    line = "build", case.source, *at, "--config", case.config, *(("--model", case.model) if case.model else ())
    call = partial(searchannot.build, case.source, root, case.config, model=case.model)
    yield timed(Job("build", line, call, reset=partial(shutil.rmtree, root, ignore_errors=True)))
    opened, started = searchannot.Collection(root), time.perf_counter()
    with serving(root) as (_, address):
        yield Timing("serve, until ready", time.perf_counter() - started)
        for jobs in (
            annotating_jobs(case.queries, opened, at, out),
            querying_jobs(case, opened, at),
            surveying_jobs(case, opened, at, folder),
            exporting_jobs(case, opened, at, out),
            writing_jobs(case, opened, folder / "copy"),
        ):
            yield from (timed(job, address) for job in jobs)


def no_collection(sets, folder, scale):
    write_folder(crawl(sets.data, max(2, round(50 * scale)), drawn(sets.data, SEED)), queries := folder / "queries")
    yield Timing("Python alone", watched([sys.executable, "-c", ""]).seconds)
    yield from map(timed, [Job("--help", ("--help",)), Job("demo", ("demo", "-o", folder / "demo.html"))])
    started = time.perf_counter()
    with serving(None) as (_, address):
        yield Timing("serve, until ready", time.perf_counter() - started)
        yield from (
            timed(job, address) for job in annotating_jobs(queries, searchannot.Collection(), (), folder / "o.jsonl")
        )


#: Each section's title, and what times it.
SECTIONS = {
    "none": ("no collection; 50 queries", no_collection),
    "camera": (
        "20 photos of 12 MP; 10 queries",
        partial(collection, partial(pictures, camera_roll, 20, 10, "default")),
    ),
    "crawl": ("300 crawled; 50 queries", partial(collection, partial(pictures, crawl, 300, 50, "default"))),
    "pages": (
        "3,000 crawled, page text, `li2006`; 100 queries",
        partial(collection, partial(pictures, crawl, 3000, 100, "li2006", page_text=True)),
    ),
    "vectors": ("100,000 × 768; 50 queries", partial(collection, partial(vectors, 100_000, 50))),
}


def shown(number):
    return "–" if number is None else "<0.001" if number < 0.001 else f"{float(f'{number:.2g}'):,g}"


def measure(title, timings, scale, found, sets):
    def rows(folder):
        for timing in timings(sets, folder, scale):
            found[timing.name][title] = timing
            yield timing.name, *map(shown, timing[1:])

    with tempfile.TemporaryDirectory(dir=sets.work) as name:
        table(title, ["", "command line, s", "Python, s", "HTTP, s", "its CPU, s", "its peak MB"], rows(Path(name)))


def summarise(found):
    """Print the sections side by side."""
    titles = list(dict.fromkeys(title for own in found.values() for title in own))

    def rows(cell):
        cells = ((name, *(cell(own[title]) if title in own else "" for title in titles)) for name, own in found.items())
        return (row for row in cells if any(row[1:]))

    times = rows(lambda timing: " / ".join(map(shown, timing[1:4])).removesuffix(" / –").removesuffix(" / –"))
    table("Seconds, as command line / Python / HTTP", ["", *titles], times)
    table("Peak MB of the command line", ["", *titles], rows(lambda own: shown(own.megabytes) if own.megabytes else ""))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--scale", type=float, default=1)
    others, sys.argv[1:] = parser.parse_known_args()
    os.environ[VARIABLE], found = "", defaultdict(dict)
    note = f" (× {others.scale:g})" * (others.scale != 1)
    run(
        __doc__,
        {name: partial(measure, title + note, own, others.scale, found) for name, (title, own) in SECTIONS.items()},
    )
    summarise(found)
