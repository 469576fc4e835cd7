"""Time `searchannot mine` beside an earlier release and beside faiss + LMDB + Counter. Linux only; use a quiet machine.

Each side is a command that writes JSON Lines, and is timed for a while once it has warmed up. Run bench.peer_sweep
first, for the faiss indexes. Whatever else is missing is made once, so `--seconds 1` prepares a later run.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import faiss
import numpy as np
import psutil

import searchannot
from bench import mining_peer
from bench.corpus import collection_of, make, write_vectors
from bench.memory import proportional
from bench.peer_sweep import fast_scan
from bench.processes import command
from bench.sets import Sets
from bench.tables import recall_of, table
from searchannot.indexing.brute_force import brute_force
from searchannot.indexing.threads import core_count

HERE, CORPUS = Path(__file__).parents[1], "siglip-2.4M"
SAMPLE, PEER_BATCH = 128, 64
#: The lines for each worker that are not timed. That is more than can pile up while another worker starts.
WARMING = 1280
#: The candidates that faiss may refine for each neighbour.
FACTORS = 2, 1.3, 1
#: With this λ, Φ is nearly all that was found. The command line has no option for it, so a program makes the same call.
WIDE = {"similarity_cutoff": 0.01}
MINE_WIDE = "import sys, searchannot; searchannot.mine({!r}, sys.stdout.buffer, workers={}, **{})"


class Pace(NamedTuple):
    #: The lines that were timed, and how many came each second.
    lines: range
    rate: float
    #: The highest sums over the process and its workers, in MB: their own memory, and that with mapped files.
    own: float
    mapped: float


def paced(line, warming, seconds, program=HERE):
    """Run a command until it has written `warming` lines, and has then been timed for so many seconds."""
    times, counts, count, peaks, looked = [], [], 0, np.zeros(2), 0.0
    with psutil.Popen(
        line, cwd=program, env=os.environ | {"PYTHONPATH": str(program)}, stdout=subprocess.PIPE
    ) as process:
        try:
            while len(times) < 2 or times[-1] < times[0] + seconds:
                if not (content := process.stdout.read1(1 << 22)):
                    raise RuntimeError(f"{' '.join(line)} ended too soon to be timed.")
                count, now = count + content.count(b"\n"), time.perf_counter()
                if count > warming:
                    times.append(now)
                    counts.append(count)
                if now > looked + seconds / 4:
                    held = np.sum([proportional(member.pid) for member in family(process)], axis=0)
                    peaks, looked = np.maximum(peaks, held), now
        finally:
            for member in family(process):
                with suppress(psutil.NoSuchProcess):
                    member.kill()
    rate, _ = np.polyfit(np.array(times) - times[0], counts, 1)  # Lines come in bursts, which a fitted slope evens out.
    return Pace(range(counts[0], counts[-1]), rate, *peaks)


def family(process):
    return [process, *process.children(recursive=True)]


def in_corpus(collection, rows):
    """Return the position in the corpus of each of a collection's rows."""
    distinct, which = np.unique(rows, return_inverse=True)
    return np.array(
        [collection.catalogue.listing(row).location.offset if row >= 0 else -1 for row in distinct.tolist()]
    )[which]


def mean_size(collection, rows, options):
    """Return the mean |Φ| of these rows."""
    outcomes = collection.annotator(options).annotate(collection.catalogue.queries(rows))
    return round(np.mean([len(outcome.appraisal.analysis.rows) for outcome in outcomes]))


class Trial(NamedTuple):
    """One setting of faiss. The least is the quickest that reaches a recall, or else the one that comes nearest."""

    shortfall: float
    seconds: float
    path: Path | None = None
    factor: float = 1
    nprobe: int = 0
    recall: float = 0.0


def quickest(folder, base, queries, targets):
    """Return the best Trial for each pair of true neighbours and a recall."""
    best = [Trial(np.inf, np.inf)] * len(targets)
    for path in sorted(folder.glob("*.faiss"), key=lambda path: path.stat().st_size):
        lists = faiss.extract_index_ivf(coded := fast_scan(faiss.read_index(str(path))))
        for (number, (truth, target)), factor in product(enumerate(targets), FACTORS):
            index, lists.nprobe, before = mining_peer.refining(coded, factor, base), 1, -1
            while True:
                started, found = time.perf_counter(), index.search(queries, truth.shape[1])[1]
                seconds, recall = time.perf_counter() - started, recall_of(found, truth)
                trial = Trial(max(target - 0.002 - recall, 0), seconds, path, factor, lists.nprobe, recall)
                best[number] = min(best[number], trial)
                # More probes are no use once it is too slow, or once its codes are what stands in the way.
                if best[number][:2] <= (0, seconds) or recall < before + 3e-4:
                    break
                lists.nprobe, before = lists.nprobe + 1 + lists.nprobe // 12, recall
    if not best[0].path:
        raise FileNotFoundError(f"{folder} has no faiss index. Run bench.peer_sweep on it.")
    return best


def speed(sets, arguments):
    folder, seconds, workers = make(sets.data, sets.work, CORPUS).resolve(), arguments.seconds, arguments.workers
    collection = searchannot.Collection(root := collection_of(sets.data, folder))
    databases = [mining_peer.database(folder, store) for store in mining_peer.STORES]
    if old := arguments.old and arguments.old.resolve():
        source = write_vectors(sets.data, folder, arguments.old_size)
        if not ((built := folder / f"old-collection-{arguments.old_size}") / "collection.json").exists():
            environment = os.environ | {"PYTHONPATH": str(old)}
            subprocess.run(command("build", source, "-c", built), cwd=old, env=environment, check=True)

    def row(side, pictures, size, recall, pace, ours):
        figures = (f"{figure:,.0f}" for figure in (pace.rate, pace.own, pace.mapped))
        return side, f"{pictures:,}", size, recall, *figures, f"{ours.rate / pace.rate:.1f}"

    def rows(scratch):
        fitted = paced(command("mine", "-c", root, "--workers", workers), WARMING * workers, seconds)
        wide = paced([sys.executable, "-c", MINE_WIDE.format(str(root), workers, WIDE)], WARMING * workers, seconds)
        if old:
            pace = paced(command("mine", "-c", built, "--workers", workers), WARMING * workers, seconds, old)
            yield row(old.name, arguments.old_size, "as built", "", pace, fitted)

        # The peer gets pictures that we were timed on, with neighbours together as we have them, and our mean |Φ|.
        sample = np.linspace(fitted.lines.start, fitted.lines.stop - PEER_BATCH, SAMPLE).astype(int)
        tasks = np.random.default_rng(0).permutation(sample)[:, None] + np.arange(PEER_BATCH)
        np.save(scratch / "tasks.npy", in_corpus(collection, tasks))
        store, queries = collection.store, collection.catalogue.vectors(sample)
        sizes, plan = [mean_size(collection, sample, options) for options in ({}, WIDE)], store.model.tuning.search.plan
        found = in_corpus(collection, store.segments.index.search(queries, store.settings.neighbours.most, plan).rows)
        truth = brute_force(base := np.load(folder / "base.npy", mmap_mode="r"), queries, max(sizes))[1]
        targets = [(truth[:, :size], recall_of(found[:, :size], truth[:, :size])) for size in sizes]
        peers = quickest(folder, base, queries, targets)
        for size, ours, (_, recall), peer in zip(sizes, (fitted, wide), targets, peers, strict=True):
            yield row("this", len(collection), size, recall, ours, ours)
            for database in databases:
                given = peer.path, database, scratch / "tasks.npy", peer.factor, size, peer.nprobe, workers
                pace = paced(
                    [sys.executable, "-m", mining_peer.__name__, *map(str, given)], PEER_BATCH * workers, seconds / 2
                )
                name = f"{peer.path.stem}, nprobe {peer.nprobe}, k_factor {peer.factor}; {database.stem} in LMDB"
                yield row(name, len(collection), size, peer.recall, pace, ours)

    headings = ["side", "pictures", "Φ", "recall", "a second", "own MB", "with mapped files", "ours over it"]
    with TemporaryDirectory() as scratch:
        table(f"`mine` on {workers} workers", headings, rows(Path(scratch)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of evaluation sets")
    parser.add_argument("work", type=Path, help="the folder that bench.corpus was given")
    parser.add_argument("--seconds", type=float, default=20, help="how long to time a release; a peer gets half")
    parser.add_argument("--workers", type=int, default=core_count())
    parser.add_argument("--old", type=Path, help="a clone of an earlier release")
    parser.add_argument("--old-size", type=int, default=500_000, help="how many of the corpus's pictures it builds")
    given = parser.parse_args()
    speed(Sets(given.data, given.work), given)
