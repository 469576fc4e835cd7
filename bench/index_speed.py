"""Time and memory: builds, and queries beside faiss's on-disk IVF at recall 0.9. Linux only; run it on a quiet machine.

Run bench.index_pages first: it finds each side's best setting.
"""

import argparse
import json
import os
import resource
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from bench.tables import table
from searchannot import Index
from searchannot.indexing.pages import PAGE_BYTES
from searchannot.indexing.plan import Plan

SINGLE_QUERIES = 100
#: faiss's build is stopped at this many times the length of ours.
PATIENCE = 2


def apart(function, *arguments):
    """In a new process, which has no pages mapped and no memory of its own yet."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def status(field):
    return (
        next(
            int(line.split()[1])
            for line in Path("/proc/self/status").read_text().splitlines()
            if line.startswith(field)
        )
        / 1024
    )


def drop_cache(*paths):
    for path in paths:
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def build_ours(folder):
    """With the plan for k = 2000 fitted, as a collection's build does."""
    shutil.rmtree(folder / "index", ignore_errors=True)
    started = time.perf_counter()
    Index.build(folder / "base.npy", folder / "index").fit(2000, 0.9)
    return time.perf_counter() - started, status("VmHWM")


def build_theirs(folder, lists, codec):
    """faiss's own train and add, with its defaults and 40 training points a list."""
    import faiss

    base, started = np.load(folder / "base.npy", mmap_mode="r"), time.perf_counter()
    transform, codes = codec.split(",")
    index = faiss.index_factory(base.shape[1], f"{transform},IVF{lists},{codes}np")
    index.train(np.array(base[: 40 * lists], np.float32))
    for start in range(0, len(base), 100_000):
        index.add(np.array(base[start : start + 100_000], np.float32))
    return time.perf_counter() - started


def build(folder):
    seconds, peak = apart(build_ours, folder)
    (folder / "build.json").write_text(json.dumps(seconds))
    print(f"\n{folder.name}: built in {seconds:.0f} s, with a peak of {peak:.0f} MB resident.", flush=True)


def peer_build(folder):
    from bench.peer_sweep import best, sweep

    winner = best([row for row in sweep(folder) if row["codec"].startswith("OPQ")], 2000, 0.9)
    limit = PATIENCE * json.loads((folder / "build.json").read_text())
    with get_context("spawn").Pool(1) as pool:
        job = pool.apply_async(build_theirs, (folder, winner["lists"], winner["codec"]))
        job.wait(limit)
        outcome = f"took {job.get():.0f} s" if job.ready() else f"was stopped unfinished after {limit:.0f} s"
    print(f"\n{folder.name}: faiss's IVF{winner['lists']} {winner['codec']} {outcome}.", flush=True)


def rates(search, queries):
    """Queries a second: a cold batch, the best of three warm ones, and one at a time."""

    def rate(batches):
        started = time.perf_counter()
        for batch in batches:
            search(batch)
        return sum(map(len, batches)) / (time.perf_counter() - started)

    return rate([queries]), max(rate([queries]) for _ in range(3)), rate(queries[:SINGLE_QUERIES, None])


def query_ours(folder, k):
    plan, queries = Plan(**json.loads((folder / "plans.json").read_text())[f"{k} 0.9"]), np.load(folder / "queries.npy")
    Index(folder / "index").members.search(queries[:64], k, plan)  # Loads the compiled kernels.
    drop_cache(*(folder / "index").glob("*.pages"))
    index = Index(folder / "index")
    return *rates(lambda batch: index.matches(index.members.search(batch, k, plan)), queries), status("RssAnon")


def query_theirs(folder, path, k, nprobe):
    import faiss

    drop_cache(path)
    index, queries = faiss.read_index(str(path), faiss.IO_FLAG_MMAP), np.load(folder / "queries.npy")
    ivf = faiss.downcast_index(faiss.extract_index_ivf(index))
    ivf.nprobe, lists = nprobe, faiss.downcast_InvertedLists(ivf.invlists)
    assert isinstance(lists, faiss.OnDiskInvertedLists)
    drop_cache(path)
    cold, *_ = first = rates(lambda batch: index.search(batch, k), queries)
    lists.prefetch_nthread = 0  # Its prefetching helps when cold, and only costs when warm.
    return cold, *np.maximum(first[1:], rates(lambda batch: index.search(batch, k), queries)[1:]), status("RssAnon")


def queries(folder):
    from bench.peer_sweep import KS, Corpus, Lists, best, sweep

    def rows():
        for k in KS:
            winner = best(sweep(folder), k, 0.9)
            path = Lists(Corpus(folder), winner["lists"]).stored(winner["codec"])
            ours, theirs = apart(query_ours, folder, k), apart(query_theirs, folder, path, k, winner["nprobe"])
            yield (
                k,
                *(f"{a:,.0f} / {b:,.0f} = {a / b:.1f}" for a, b in zip(ours[:3], theirs, strict=False)),
                f"{ours[3]:.0f} / {theirs[3]:.0f}",
            )

    table(
        f"{folder.name}: ours / faiss's",
        ["k", "batch, cold", "batch, warm", "one at a time, warm", "own memory, MB"],
        rows(),
    )


def count_reads(folder):
    queries = np.load(folder / "queries.npy")
    Index(folder / "index").members.search(queries[-20:], 100, Plan(30, 5, 5))
    drop_cache(*(folder / "index").glob("*.pages"))
    index, before = Index(folder / "index").members, resource.getrusage(resource.RUSAGE_SELF).ru_inblock
    index.search(queries[:20], 100, Plan(30, 5, 5))
    return index.reads, (resource.getrusage(resource.RUSAGE_SELF).ru_inblock - before) * 512 / PAGE_BYTES


def counter(folder):
    print(
        "\nWith the cache dropped, the counter says {} pages, and the kernel read {:.1f}.".format(
            *apart(count_reads, folder)
        )
    )


if __name__ == "__main__":
    sections = {"build": build, "peer-build": peer_build, "queries": queries, "counter": counter}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder that bench.corpus made")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; by default, all")
    arguments = parser.parse_args()
    for name in arguments.sections or sections:
        sections[name](arguments.corpus)
