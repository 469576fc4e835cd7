"""Search and mining from vectors beside faiss, LMDB and a Counter, and whole runs of `mine`. Use a quiet machine."""

import json
import re
import time
from collections import Counter
from dataclasses import replace
from itertools import chain
from multiprocessing import get_context

import lmdb
import numpy as np
import pyarrow.parquet as pq

import searchannot
from bench.corpus import collection_of, make
from bench.peer_sweep import Corpus, Lists
from bench.processes import measured
from bench.sets import reopened, run
from bench.tables import table
from searchannot.indexing.brute_force import brute_force
from searchannot.indexing.threads import core_count, on_cores
from searchannot.indexing.tuning import Tuner
from searchannot.mining.languages import all_languages

CORPUS, MINED, FOR_SCALING = "crops-2.4M", 1_000_000, 100_000
#: The product quantiser that needs the fewest pages in bench.peer_sweep, and the list counts to choose from.
CODEC, LISTS = "OPQ32,PQ32", (4096, 8192)
ROUNDS = 3


class Peer:
    """What users write today, with the index in memory and every loop left to C. It neither stems nor ranks."""

    def __init__(self, folder, path, nprobe, k):
        import faiss

        faiss.omp_set_num_threads(1)
        self.index, self.k, self.stop = faiss.read_index(str(path)), k, all_languages()["english"].function
        faiss.extract_index_ivf(self.index).nprobe = nprobe
        self.texts = lmdb.open(str(folder / "texts.lmdb"), subdir=False, readonly=True, lock=False).begin().cursor()
        self.words = re.compile(r"[^\W\d_]+").findall

    def __call__(self, queries):
        return [self.keywords(rows) for rows in self.index.search(queries, self.k)[1]]

    def keywords(self, rows):
        counts = Counter()
        for _, text in self.texts.getmulti([row.to_bytes(4) for row in np.sort(rows[rows >= 0]).tolist()]):
            words = self.words(text.decode().lower())
            counts.update(chain(zip(words), zip(words, words[1:]), zip(words, words[1:], words[2:])))  # noqa: B905, RUF007
        common = (gram for gram, _ in counts.most_common(200) if not {gram[0], gram[-1]} & self.stop)
        return [" ".join(gram) for gram in common][:10]


class Ours:
    """The public call, with every stage and the evidence, and with Φ held at k."""

    def __init__(self, folder, plan, k):
        opened = searchannot.Collection(folder / "collection")
        tuning = replace((fitted := opened.store.model.tuning), search=replace(fitted.search, plan=plan))
        self.collection = reopened(opened, opened.settings.changed(neighbours={"fewest": k, "most": k}), tuning=tuning)

    def __call__(self, queries):
        with on_cores(1):
            return list(self.collection.annotate_all(queries))


def store_texts(folder):
    if not (folder / "texts.lmdb").exists():
        with (
            lmdb.open(str(folder / "texts.lmdb"), subdir=False, map_size=1 << 32, lock=False) as database,
            database.begin(write=True) as transaction,
            (folder / "base.jsonl").open() as lines,
        ):
            values = (" ".join(json.loads(line).values()).encode() for line in lines)
            transaction.cursor().putmulti(((row.to_bytes(4), value) for row, value in enumerate(values)), append=True)


def timed(side, arguments, queries, barrier):
    """The seconds of each round, after one to warm the caches."""
    annotate, seconds = side(*arguments), []
    for _ in range(1 + ROUNDS):
        barrier.wait()
        started = time.perf_counter()
        assert all(annotate(queries))
        seconds.append(time.perf_counter() - started)
    return seconds[1:]


def rate(side, arguments, queries, cores):
    """Images a second, with a process on each core, in the best round."""
    with get_context("spawn").Manager() as manager, get_context("spawn").Pool(cores) as pool:
        seconds = pool.starmap(timed, [(side, arguments, queries, manager.Barrier(cores))] * cores, 1)
    return cores * len(queries) / np.max(seconds, axis=0).min()


def tuned(corpus, lists, k, recall):
    """faiss's seconds with the fewest probes that reach our recall, its file, those probes and its own recall."""
    import faiss

    index = faiss.read_index(str(path := Lists(corpus, lists).stored(CODEC)))
    ivf = faiss.extract_index_ivf(index)
    while ivf.nprobe < lists // 8:
        started, found = time.perf_counter(), index.search(corpus.queries, k)[1]
        seconds = time.perf_counter() - started
        if (reached := corpus.recall(found)) >= recall - 0.002:
            return seconds, path, ivf.nprobe, reached
        ivf.nprobe += 1 + ivf.nprobe // 15
    raise RuntimeError(f"{path} reaches a recall of only {reached:.3f}.")


def speed(sets):
    corpus = Corpus(folder := make(sets.data, sets.work, CORPUS))
    opened = searchannot.Collection(collection_of(sets.data, folder))
    index, excluded, queries = opened.store.segments.index, opened.catalogue.not_minable, corpus.queries
    store_texts(folder)

    def rows():
        for k in (2000, 100):
            plan = Tuner(index, excluded).fit(k, 0.9, None).plan
            pairs = zip(
                brute_force(index.vectors, queries, k, excluded)[1],
                index.search(queries, k, plan, excluded).rows,
                strict=True,
            )
            recall = float(np.mean([np.isin(true, found).mean() for true, found in pairs]))
            _, path, nprobe, their_recall = min(tuned(corpus, lists, k, recall) for lists in LISTS)
            for cores in sorted({1, core_count()}):
                ours = rate(Ours, (folder, plan, k), queries, cores)
                peer = rate(Peer, (folder, path, nprobe, k), queries[: 200_000 // k], cores)
                yield k, cores, recall, their_recall, f"{ours:,.0f}", f"{peer:,.1f}", f"{ours / peer:.1f}"

    table("Images a second", ["Φ", "cores", "our recall", "theirs", "ours", "theirs", "ratio"], rows())


def mine(sets, count, workers):
    collection, output = (
        collection_of(sets.data, make(sets.data, sets.work, CORPUS), count),
        sets.work / "mined.parquet",
    )
    cost = measured("mine", "-c", collection, "-o", output, "--workers", workers)
    ids = pq.read_table(output, columns=["id"])["id"]
    assert len(ids) == len(ids.unique()) == len(searchannot.Collection(collection))
    rate = len(ids) / cost.seconds
    return f"{len(ids):,}", workers, *(f"{figure:,.0f}" for figure in (cost.seconds, rate, cost.own, cost.mapped))


HEADINGS = ["images", "workers", "seconds", "a second", "own MB", "with mapped files"]


def million(sets):
    table("A whole `mine`", HEADINGS, [mine(sets, MINED, core_count())])


def scaling(sets):
    table("One worker and two", HEADINGS, (mine(sets, FOR_SCALING, workers) for workers in (1, 2)))


def support(sets):
    """Plant a wrong keyword on a tenth of Corel's reference pictures, and see what `mine` calls unsupported."""
    store = sets.collection("corel5k").store
    rows, random, folder = np.arange(len(store.segments.index)), np.random.default_rng(0), sets.work / "planted"
    own = [[text.content for text in store.segments.record(row).texts] for row in rows]
    uses = list(chain.from_iterable(own))  # A common keyword is planted as often as it is used, which is the hard case.
    planted = {row: word for row in rows[::10].tolist() if (word := str(random.choice(uses))) not in own[row]}
    folder.mkdir(exist_ok=True)
    np.save(folder / "all.npy", store.segments.index.vectors.take(rows))
    lists = ([*words, planted.get(row, "")] for row, words in enumerate(own))
    (folder / "all.jsonl").write_text("".join(json.dumps({"keywords": words}) + "\n" for words in lists))
    searchannot.build(folder / "all.npy", folder / "collection")
    searchannot.mine(folder / "collection", folder / "mined.jsonl")
    doubted = {a.location.offset: a.unsupported for a in searchannot.read_annotations(folder / "mined.jsonl")}
    wrong = [word in doubted.get(row, ()) for row, word in planted.items()]
    right = [word in doubted[row] for row in doubted for word in own[row]]
    shares = [("planted", len(wrong), float(np.mean(wrong))), ("Corel's own", len(right), float(np.mean(right)))]
    table("Keywords called unsupported", ["keywords", "count", "share"], shares)


if __name__ == "__main__":
    run(__doc__, {"speed": speed, "scaling": scaling, "million": million, "support": support})
