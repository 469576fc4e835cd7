"""The server's latency against the Python call's, and its errors and memory under load during a `build`.

It works on a hard-linked copy of a collection of vectors, which it deletes afterwards.
"""

import argparse
import http.client
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle
from pathlib import Path

import numpy as np

import searchannot
from bench.memory import resident
from bench.processes import ask, command, seconds, serving
from bench.tables import table
from searchannot.annotation.queries import Stored

QUERIES, CLIENTS, ADDED, PERIODS = 200, 32, 2000, 6


def milliseconds(call, *arguments):
    return 1000 * seconds(call, *arguments)


def latency(collection, address, ways):
    """The two take turns, so that both meet the same machine. The first pass is not counted."""
    connection = http.client.HTTPConnection(address)
    for route in ("annotate", "search"):
        for way, queries in ways.items():
            for _ in range(2):
                times = [
                    (milliseconds(getattr(collection, route), picture), milliseconds(ask, connection, route, body))
                    for picture, body in queries
                ]
            python, served = np.median(times, axis=0).tolist()
            yield route, way, python, served, 2 * python + 5, *np.percentile(times, 95, axis=0).tolist()


def load(folder, pid, address, bodies, vectors, length):
    stop, errors, answered, builds = threading.Event(), Counter(), [], []

    def client(number):
        connection = http.client.HTTPConnection(address, timeout=60)
        for route, body in zip(cycle(("annotate", "search", "explain")), cycle(bodies[number::CLIENTS])):
            if stop.is_set():
                return
            try:
                answered.append(milliseconds(ask, connection, route, body))
            except (OSError, ValueError, http.client.HTTPException) as error:
                errors[repr(error)] += 1
                connection.close()

    def build():
        """One after another, so that one is always running."""
        for number in count():
            if stop.is_set():
                return
            random, source = np.random.default_rng(number), folder.with_name(f"added-{number}.npy")
            np.save(
                source, random.choice(vectors, ADDED) + random.normal(0, vectors.std() / 3, (ADDED, vectors.shape[1]))
            )
            source.with_suffix(".jsonl").write_text('{"caption": "a picture that was added"}\n' * ADDED)
            subprocess.run(command("build", source, "-c", folder), check=True, capture_output=True)
            builds.append(number)

    yield 0, 0, "", 0, 0, *map(round, resident(pid))
    with ThreadPoolExecutor(CLIENTS + 1) as pool:
        jobs = [pool.submit(build), *(pool.submit(client, number) for number in range(CLIENTS))]
        try:
            for period in range(1, PERIODS + 1):
                before = len(answered)
                time.sleep(length / PERIODS)
                median = round(float(np.median(answered[before:] or [0])))
                yield (
                    round(period * length / PERIODS),
                    len(answered),
                    median,
                    errors.total(),
                    len(builds),
                    *map(round, resident(pid)),
                )
        finally:
            stop.set()
    for job in jobs:
        job.result()
    print(*(f"{times} x {error}" for error, times in errors.items()), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collection", type=Path, help="a collection of vectors made elsewhere, which is not changed")
    parser.add_argument("queries", type=Path, help="a .npy file of query vectors")
    parser.add_argument("--seconds", type=float, default=60)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.collection.resolve().parent) as scratch:
        # A writer only adds files and renames them, so links are safe. Locks and the log are changed in place.
        own = shutil.ignore_patterns("*.lock", "curation")
        folder = shutil.copytree(arguments.collection, Path(scratch, "collection"), copy_function=os.link, ignore=own)
        shutil.copytree(arguments.collection / "curation", folder / "curation")
        collection, vectors = searchannot.Collection(folder), np.load(arguments.queries)[:QUERIES].astype(np.float32)
        rows = np.random.default_rng(0).choice(np.flatnonzero(~collection.store.segments.removed), QUERIES)
        names = [collection.catalogue.listing(row).id for row in rows.tolist()]
        ways = {
            "vector": [(vector, {"vector": vector.tolist()}) for vector in vectors],
            "id": [(Stored(name), {"id": name}) for name in names],
        }
        with serving(folder) as (pid, address):
            headings = ["call", "by", "Python", "HTTP", "limit", "Python, 95%", "HTTP, 95%"]
            table(f"Median ms on {len(collection):,} vectors", headings, latency(collection, address, ways))
            bodies = [body for queries in ways.values() for _, body in queries]
            headings = ["seconds", "answered", "median ms", "errors", "builds done", "own MB", "with mapped files"]
            table(f"{CLIENTS} clients", headings, load(folder, pid, address, bodies, vectors, arguments.seconds))


if __name__ == "__main__":
    main()
