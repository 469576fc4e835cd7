"""Sweep faiss's IVF indexes for the least `nprobe`, and its pages, at each recall. Nothing here is timed.

Pages are counted by the rule that ours are: the distinct 8 KB pages that hold the codes which a query
scans, with ids kept outside them. faiss gets the better of two layouts, lists that start on a page and
lists packed end to end. It may refine, from full vectors in the order of its lists. Training is faiss's
default, but that the lists come from its faster k-means, on at most 3 GB of points, and that OPQ is
trained on the residuals that it will code.
"""

import argparse
import itertools
import json
from functools import cache, cached_property
from pathlib import Path

import faiss
import numpy as np
from faiss.contrib.ivf_tools import add_preassigned

from bench.tables import recall_of
from searchannot.indexing.brute_force import brute_force
from searchannot.indexing.pages import PAGE_BYTES

KS, RECALLS, QUERIES = (100, 2000), (0.8, 0.9, 0.95), 500
MOST_TRAINING_VALUES, POINTS_A_LIST, CODEC_TRAINING = 768 << 20, 256, 1 << 18
LIST_COUNTS = (4096, 16384)
#: By k: the candidates for each neighbour, `k_factor`. Above 1, they are refined from the full vectors.
FACTORS = {100: (1, 1.25, 1.5, 2, 3, 5), 2000: (1, 1.1, 1.25, 1.5, 2)}
#: By dimensions. The 4-bit PQs and the RaBitQs are also timed as FastScan.
CODECS = {
    64: ["Flat", "SQ8", "SQ6", "SQ4", "PQ32x4", "PQ64x4", "RR,RaBitQ2", "OPQ16,PQ16", "OPQ32,PQ32"],
    768: ["Flat", "SQ8", "SQ4", "PQ192x4", "PQ384x4", "RR,RaBitQ", "RR,RaBitQ2", "OPQ96,PQ96"],
}


class Corpus:
    def __init__(self, folder):
        self.folder = folder
        self.base = np.load(folder / "base.npy", mmap_mode="r")
        self.queries = np.load(folder / "queries.npy")[:QUERIES]

    def remembered(self, name, make):
        if not (path := self.folder / f"{name}.npy").exists():
            np.save(path, make())
        return np.load(path)

    def rows(self, start, stop):
        return np.array(self.base[start:stop], np.float32)  # The corpus is in random order.

    def recall(self, found, k=None):
        """Return the mean recall of those first queries that have both a truth and a row of `found`."""
        return recall_of(found[: len(self.truth)], self.truth[: len(found), : k or found.shape[1]])

    @cached_property
    def truth(self):
        return self.remembered("truth", lambda: brute_force(self.base, self.queries, max(KS))[1])


class Lists:
    """One coarse quantiser, which all codecs share."""

    def __init__(self, corpus, count):
        def train():
            clustering = faiss.SuperKmeans(dimensions, count, niter=10)  # faiss's own rounds for IVF
            clustering.train(corpus.rows(0, min(POINTS_A_LIST * count, MOST_TRAINING_VALUES // dimensions)))
            return clustering.centroids

        def assign():
            starts = range(0, len(corpus.base), 100_000)
            return np.concatenate(
                [faiss.knn(corpus.rows(at, at + 100_000), self.centroids, 1)[1][:, 0] for at in starts]
            )

        self.corpus, self.count, dimensions = corpus, count, corpus.base.shape[1]
        self.centroids = corpus.remembered(f"centroids-{count}", train)
        self.labels = corpus.remembered(f"lists-{count}", assign)
        self.sizes = np.bincount(self.labels, minlength=count)

    @cached_property
    def order(self):
        return faiss.knn(self.corpus.queries, self.centroids, self.count // 4)[1]

    def coverage(self, k):
        """By nprobe, the share of the true neighbours in the lists probed: a ceiling on recall."""
        pairs = zip(self.corpus.truth, self.order, strict=True)
        return (
            np.mean([np.bincount(self.labels[true[:k]], minlength=self.count)[o] for true, o in pairs], 0).cumsum() / k
        )

    def pages(self, code_bytes, nprobe):
        probed = self.order[:, :nprobe]
        aligned = np.ceil(self.sizes * code_bytes / PAGE_BYTES)[probed].sum(axis=1).mean()
        bounds = np.concatenate([[0], np.cumsum(self.sizes)]) * code_bytes
        first, last = bounds[:-1] // PAGE_BYTES, (bounds[1:] - 1) // PAGE_BYTES
        ends = np.sort(probed)
        packed = (last - first + 1)[ends].sum(axis=1) - (last[ends[:, :-1]] == first[ends[:, 1:]]).sum(axis=1)
        return float(min(aligned, packed.mean()))

    def vector_pages(self, found):
        """Return the mean pages that hold each query's candidates, as float16 in the order of the lists."""
        pages = np.sort(self._positions[found] // (PAGE_BYTES // (2 * self.centroids.shape[1])))
        return float(1 + (np.diff(pages) > 0).sum(axis=1).mean())

    @cached_property
    def _positions(self):
        return np.argsort(np.argsort(self.labels, kind="stable"))

    def empty_index(self, codec):
        *transform, codes = codec.split(",")
        return faiss.index_factory(self.centroids.shape[1], ",".join([*transform, f"IVF{self.count}", codes]))

    def stored(self, codec):
        """The file of this index, which is built once."""
        if not (path := self.corpus.folder / f"{self.count}-{codec}.faiss").exists():
            faiss.write_index(self._build(codec), str(path))
        return path

    def _build(self, codec):
        index, sample = self.empty_index(codec), self.corpus.rows(0, CODEC_TRAINING)
        ivf, rotate = faiss.downcast_index(faiss.extract_index_ivf(index)), lambda points: points
        if "PQ" in codec:
            ivf.do_polysemous_training = False  # It serves only searches by Hamming distance.
        if "," in codec:
            transform = faiss.downcast_VectorTransform(index.chain.at(0))
            if (path := self.corpus.folder / f"{codec}.rotation").exists():  # It hardly depends on the lists.
                trained = faiss.read_VectorTransform(str(path))  # Its matrix lives only as long as it does.
                faiss.copy_array_to_vector(faiss.vector_to_array(trained.A), transform.A)
                transform.is_trained = transform.is_orthonormal = True
            else:
                transform.train(sample - self.centroids[self.labels[: len(sample)]])
                faiss.write_VectorTransform(transform, str(path))
            rotate = transform.apply
        ivf.quantizer.add(rotate(self.centroids))
        ivf.train(rotate(sample))
        for at in range(0, len(self.labels), 100_000):
            add_preassigned(ivf, rotate(self.corpus.rows(at, at + 100_000)), self.labels[at : at + 100_000])
        index.is_trained, index.ntotal = True, ivf.ntotal
        return index


def frontier(lists, codec):
    """Yield, for each k, recall and refinement, the pages: interpolated between the nprobes on either side of it."""
    corpus, code_bytes = lists.corpus, faiss.extract_index_ivf(lists.empty_index(codec)).code_size
    index = None if codec == "Flat" else fast_scan(faiss.read_index(str(lists.stored(codec))))
    for k in KS:
        coverage, factors = lists.coverage(k), FACTORS[k] if index else (1,)

        @cache
        def candidates(nprobe, count=int(factors[-1] * k)):
            faiss.extract_index_ivf(index).nprobe = nprobe
            return index.search(corpus.queries, count)[1].astype(np.int32)

        def measured(nprobe, factor, k=k, coverage=coverage):
            """Return the recall and the pages. Refinement keeps each true neighbour that it is given."""
            found = index and candidates(nprobe)[:, : int(factor * k)]
            recall = corpus.recall(found, k) if index else coverage[nprobe - 1]
            return recall, lists.pages(code_bytes, nprobe) + (lists.vector_pages(found) if factor > 1 else 0)

        steps = np.unique(np.geomspace(1, len(coverage), 32).astype(int))
        for factor, target in itertools.product(factors, RECALLS):
            least = max(0, steps.searchsorted(coverage.searchsorted(target) + 1) - 1)
            for low, high in itertools.pairwise(steps[least : least + 7].tolist()):
                recall, pages = measured(high, factor)
                if recall >= target:
                    recalls, pages = zip(measured(low, factor), (recall, pages), strict=True)
                    pages = np.interp(target, recalls, pages)
                    nprobe = int(np.ceil(np.interp(target, recalls, [low, high])))
                    yield {"k": k, "recall": target, "factor": factor, "pages": pages, "nprobe": nprobe}
                # Give up once the codes' error, not the lists left unread, is what stands in the way.
                if not recall < target < recall + 1 - coverage[high - 1]:
                    break


def fast_scan(index):
    """Return the FastScan form of an index, or the index itself if its codec has none."""
    ivf = faiss.downcast_index(faiss.extract_index_ivf(index))
    if isinstance(ivf, faiss.IndexIVFRaBitQ):
        fast = faiss.IndexPreTransform(index.chain.at(0), faiss.IndexIVFRaBitQFastScan(ivf))
    elif isinstance(ivf, faiss.IndexIVFPQ) and ivf.pq.nbits == 4:
        fast = faiss.IndexIVFPQFastScan(ivf)
    else:
        return index
    fast.referenced_objects = [*getattr(fast, "referenced_objects", []), index]  # It borrows the quantiser.
    return fast


def sweep(folder):
    """Every result, each computed once and kept in the corpus's folder."""
    corpus, path = Corpus(folder), folder / "peer.json"
    done = json.loads(path.read_text()) if path.exists() else {}
    for count in LIST_COUNTS:
        if missing := [codec for codec in CODECS[corpus.base.shape[1]] if f"{count} {codec}" not in done]:
            lists = Lists(corpus, count)
        for codec in missing:
            done[f"{count} {codec}"] = list(frontier(lists, codec))
            path.write_text(json.dumps(done))
            print(count, codec, [best(done[f"{count} {codec}"], k, 0.9) for k in KS], flush=True)
    return [{"lists": int(name.split()[0]), "codec": name.split()[1], **row} for name in done for row in done[name]]


def best(results, k, recall):
    rows = [row for row in results if (row["k"], row["recall"]) == (k, recall)]
    return min(rows, key=lambda row: row["pages"], default=None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder that bench.corpus made")
    sweep(parser.parse_args().corpus)
