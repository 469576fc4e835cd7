"""Queries a second at recall 0.9, beside faiss's quickest index and LanceDB. Linux only; run it on a quiet machine.

Run bench.index_pages first, which finds our plans. `prepare` screens the peers, and need not be quiet.
`lance` needs the package lancedb.
Cold means that the system's cache was dropped after opening. faiss cannot map a FastScan index, so one is charged
the reading of its file.
"""

import argparse
import itertools
import json
import os
import resource
import time
from functools import cached_property
from pathlib import Path

import faiss
import numpy as np

from bench.memory import apart, resident
from bench.peer_sweep import KS, Corpus, Lists, fast_scan, sweep
from bench.processes import seconds
from bench.tables import table
from searchannot import Index
from searchannot.indexing.pages import PAGE_BYTES
from searchannot.indexing.plan import Plan

RECALL, SINGLE_QUERIES, LANCE_QUERIES, ROUNDS = 0.9, 100, 100, 5


def drop_cache(*paths):
    for path in paths:
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def trial(search, corpus, count=None):
    """Return the recall of a search for the first `count` queries, and its CPU seconds."""
    started, found = time.process_time(), search(corpus.queries[:count])
    took = time.process_time() - started
    return corpus.recall(found), took


def measured(search, corpus, queries=None, charged=0.0):
    """Return the recall; queries a second in a cold batch, the best warm one, and one at a time; and own memory."""
    queries, found = np.load(corpus.folder / "queries.npy")[:queries], []
    cold = charged + seconds(lambda: found.append(search(queries)))
    warm = min(seconds(search, queries) for _ in range(ROUNDS))
    single = seconds(lambda: list(map(search, queries[:SINGLE_QUERIES, None])))
    rates = len(queries) / cold, len(queries) / warm, min(len(queries), SINGLE_QUERIES) / single
    return corpus.recall(found[0]), *rates, resident()[0]


def ours(folder, k, tuned):
    """Time the plan that just reaches the recall on these queries, as a peer's setting does, or else a plain call."""
    plan, corpus = Plan(**json.loads((folder / "plans.json").read_text())[f"{k} {RECALL}"]), Corpus(folder)

    def search(index, queries):
        return (index.matches(index.members.search(queries, k, plan)) if tuned else index.search(queries, k)).ids

    search(Index(folder / "index"), corpus.queries[:64])  # This loads the compiled kernels.
    index = Index(folder / "index")
    drop_cache(*(folder / "index").glob("*.pages"))
    return measured(lambda queries: search(index, queries), corpus)


class Peer:
    """A faiss index as it runs from disk. It refines from 8-bit vectors that lie in the order of its lists."""

    def __init__(self, corpus, lists, codec, is_fast):
        self.lists, self.codec, self.is_fast = Lists(corpus, lists), codec, is_fast
        self.order = np.argsort(self.lists.labels, kind="stable")
        path, refiner = (self._fast_file(), self._refiner()) if is_fast else (self.lists.stored(codec), None)
        drop_cache(path)
        started = time.perf_counter()
        self.index = faiss.read_index(str(path), 0 if is_fast else faiss.IO_FLAG_MMAP)
        self.charged = is_fast * (time.perf_counter() - started)
        self.refiner = refiner and faiss.read_index(str(refiner), faiss.IO_FLAG_MMAP_IFC)
        self.files = [refiner or path]
        self.ivf = faiss.downcast_index(faiss.extract_index_ivf(self.index))
        self.flat, self.ivf.own_fields = self.ivf.quantizer, False

    @cached_property
    def graph(self):
        graph = faiss.IndexHNSWFlat(self.ivf.d, 32)
        graph.add(self.flat.reconstruct_n(0, self.flat.ntotal))
        return graph

    def searcher(self, k, nprobe, factor, by_graph):
        self.ivf.nprobe, self.ivf.quantizer, index = nprobe, self.graph if by_graph else self.flat, self.index
        if by_graph:
            self.graph.hnsw.efSearch = max(16, nprobe)
        if factor > 1:
            index = faiss.IndexRefine(self.index, self.refiner)
            index.k_factor = factor
        return lambda queries: (self.order.take if self.is_fast else np.asarray)(index.search(queries, k)[1])

    def _fast_file(self):
        if not (path := self.lists.stored(self.codec).with_suffix(".fastscan")).exists():
            index, positions = faiss.read_index(str(self.lists.stored(self.codec))), np.argsort(self.order)
            stored = faiss.extract_index_ivf(index).invlists
            for number in np.flatnonzero(self.lists.sizes).tolist():
                ids = faiss.rev_swig_ptr(stored.get_ids(number), stored.list_size(number))
                ids[:] = positions[ids]
            faiss.write_index(fast_scan(index), str(path))
        return path

    def _refiner(self):
        corpus = self.lists.corpus
        if not (path := corpus.folder / f"{self.lists.count}.refiner").exists():
            index = faiss.IndexScalarQuantizer(corpus.base.shape[1], faiss.ScalarQuantizer.QT_8bit)
            index.train(corpus.rows(0, 100_000))
            codes = np.empty(corpus.base.shape, np.uint8)
            for at, positions in enumerate(np.split(np.argsort(self.order), range(20_000, len(codes), 20_000))):
                codes[positions] = index.sa_encode(corpus.rows(20_000 * at, 20_000 * at + len(positions)))
            index.add_sa_codes(codes)
            faiss.write_index(index, str(path))
        return path


def screened(folder):
    """Return every setting of faiss's that reaches the recall, with its CPU seconds. They are found once."""
    corpus, path = Corpus(folder), folder / "speeds.json"
    done, rows = json.loads(path.read_text()) if path.exists() else {}, sweep(folder)

    def settings(peer, k):
        own = (row for row in rows if (row["lists"], row["codec"]) == (peer.lists.count, peer.codec))
        own = (row for row in own if (row["k"], row["recall"]) == (k, RECALL) and (peer.is_fast or row["factor"] == 1))
        for row, by_graph in itertools.product(itertools.islice(own, 3), (False, True)[: 1 + peer.is_fast]):
            for nprobe in sorted({round(row["nprobe"] * 1.06**step) for step in range(6)}):
                recall, took = trial(peer.searcher(k, nprobe, row["factor"], by_graph), corpus)
                if recall >= RECALL:
                    yield {"k": k, "seconds": took, "setting": (nprobe, row["factor"], by_graph)}
                    break

    for lists, codec in dict.fromkeys((row["lists"], row["codec"]) for row in rows if row["codec"] != "Flat"):
        for is_fast in (False, True)[: 1 + ("x4" in codec or "RaBitQ" in codec)]:
            if (name := json.dumps([lists, codec, is_fast])) not in done:
                peer = Peer(corpus, lists, codec, is_fast)
                done[name] = [setting for k in KS for setting in settings(peer, k)]
                path.write_text(json.dumps(done))
    return [{"peer": json.loads(name), **setting} for name, own in done.items() for setting in own]


def theirs(folder, k, which, setting):
    peer = Peer(Corpus(folder), *which)
    search = peer.searcher(k, *setting)
    drop_cache(*peer.files)
    recall, cold, *rest = measured(search, peer.lists.corpus, charged=peer.charged)
    if not peer.is_fast:
        faiss.downcast_InvertedLists(peer.ivf.invlists).prefetch_nthread = 0  # It helps when cold, and costs when warm.
        rest = np.maximum(rest, measured(search, peer.lists.corpus)[2:])
    return recall, cold, *rest


def name_of(peer, setting):
    (lists, codec, is_fast), (nprobe, factor, by_graph) = peer, setting
    name = f"faiss IVF{lists}{'_HNSW32' * by_graph} {codec}{' FastScan' * is_fast}, {nprobe} probes"
    return name + f", refining {factor} k" * (factor > 1)


def lance_table(corpus):
    """Return the corpus in LanceDB, under the index that it makes by default. It is made once."""
    import lancedb
    import pyarrow as pa

    database, (count, dimensions) = lancedb.connect(corpus.folder / "lance"), corpus.base.shape
    if not (corpus.folder / "lance" / "corpus.lance").exists():
        schema = pa.schema([("id", pa.int32()), ("vector", pa.list_(pa.float16(), dimensions))])
        runs = (np.arange(at, min(at + 50_000, count), dtype=np.int32) for at in range(0, count, 50_000))
        columns = ([ids, pa.FixedSizeListArray.from_arrays(corpus.base[ids].ravel(), dimensions)] for ids in runs)
        database.create_table("corpus", (pa.record_batch(own, schema=schema) for own in columns), schema=schema)
    if not (stored := database.open_table("corpus")).list_indices():
        stored.create_index()
    return stored


def lance_searcher(stored, k, nprobes, factor):
    def search(queries):
        asked = stored.search(list(queries)).limit(k).nprobes(nprobes).refine_factor(factor)
        found = asked.select(["id", "_distance"]).to_arrow()
        found = found.sort_by("query_index") if len(queries) > 1 else found
        return found["id"].to_numpy().reshape(len(queries), k)

    return search


def lance_setting(corpus, k):
    """Return the quickest probes and refinement that reach the recall, or else the most that were tried."""
    stored, trials = lance_table(corpus), []
    for nprobes in (5, 10, 20, 40):
        for factor in (1, 2, 3, 5, 10):
            recall, took = trial(lance_searcher(stored, k, nprobes, factor), corpus, LANCE_QUERIES)
            if recall >= RECALL:
                trials.append((took, nprobes, factor))
                break
    return np.array(min(trials)[1:] if trials else (nprobes, factor))


def lance(folder, k):
    corpus = Corpus(folder)
    setting = corpus.remembered(f"lance-{k}", lambda: lance_setting(corpus, k)).tolist()
    search = lance_searcher(lance_table(corpus), k, *setting)
    drop_cache(*(path for path in (folder / "lance").rglob("*") if path.is_file()))
    return "LanceDB's default index, {} probes, refining {} k".format(*setting), *measured(
        search, corpus, LANCE_QUERIES
    )


def prepare(folder):
    screened(folder)
    for k in KS:
        Index(folder / "index").fit(k, RECALL)


def queries(folder):
    """Time ours, and faiss's two quickest settings in memory and its two quickest that are mapped."""

    def rows():
        for k in KS:
            yield k, "ours", *apart(ours, folder, k, True)
            yield k, "ours, a plain `search`", *apart(ours, folder, k, False)
            settings = sorted((row for row in screened(folder) if row["k"] == k), key=lambda row: row["seconds"])
            for is_fast in (True, False):
                for row in [row for row in settings if row["peer"][2] == is_fast][:2]:
                    yield (
                        k,
                        name_of(row["peer"], row["setting"]),
                        *apart(theirs, folder, k, row["peer"], row["setting"]),
                    )

    print_rates(folder, rows())


def with_lance(folder):
    print_rates(folder, ((k, *apart(lance, folder, k)) for k in KS))


def print_rates(folder, rows):
    headings = ["k", "index", "recall", "batch, cold", "batch, warm", "one at a time", "own MB"]
    table(folder.name, headings, ((*row[:3], *(f"{cell:,.0f}" for cell in row[3:])) for row in rows))


def count_reads(folder):
    queries = np.load(folder / "queries.npy")
    Index(folder / "index").members.search(queries[-20:], 100, Plan(30, 5, 5))
    drop_cache(*(folder / "index").glob("*.pages"))
    index = Index(folder / "index").members
    assert index.va.page_count  # Its directory is read on first use, and is no page.
    before = resource.getrusage(resource.RUSAGE_SELF).ru_inblock
    index.search(queries[:1], 100, Plan(300, 50, 10))
    return index.reads, (resource.getrusage(resource.RUSAGE_SELF).ru_inblock - before) * 512 / PAGE_BYTES


def counter(folder):
    counted, read = apart(count_reads, folder)
    print(f"\nWith the cache dropped, the counter says {counted} pages, and the kernel read {read:.1f}.")


if __name__ == "__main__":
    sections = {"prepare": prepare, "queries": queries, "lance": with_lance, "counter": counter}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder that bench.corpus made")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; by default, all")
    arguments = parser.parse_args()
    for name in arguments.sections or sections:
        sections[name](arguments.corpus)
