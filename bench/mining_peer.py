"""Mine a corpus as users do without us: faiss in memory, LMDB, and a Counter over 1- to 3-grams.

Every inner loop is left to C. It neither stems, weighs nor ranks, and gives no evidence. It writes JSON Lines until it
is stopped.
"""

import argparse
import re
import sys
from collections import Counter
from functools import cache
from itertools import chain
from multiprocessing import get_context
from pathlib import Path

import faiss
import lmdb
import numpy as np
import orjson

from searchannot.files import replacing
from searchannot.mining.languages import all_languages

#: What LMDB holds: each picture's text, or else its n-grams, which an expert would cut only once.
STORES = ("text", "n-grams")
_WORDS, _STOP = re.compile(r"[^\W\d_]+").findall, all_languages()["english"].function


def grams_of(text):
    words = _WORDS(text.lower())
    return chain(zip(words), zip(words, words[1:]), zip(words, words[1:], words[2:]))  # noqa: B905, RUF007


def is_keyword(gram):
    return gram[0] not in _STOP and gram[-1] not in _STOP


def from_text(values):
    counts = Counter(chain.from_iterable(map(grams_of, map(bytes.decode, values))))
    return [" ".join(gram) for gram, _ in counts.most_common(200) if is_keyword(gram)][:10]


def from_grams(values):
    return [gram.decode() for gram, _ in Counter(b"".join(values).split(b"\t")[1:]).most_common(10)]


def database(folder, store):
    """Return the path of one of the STORES, which is made once."""

    @cache
    def cut(text):
        return "".join(f"\t{' '.join(gram)}" for gram in grams_of(text) if is_keyword(gram))

    if not (path := folder / f"{store}.lmdb").exists():
        join = " ".join if store == "text" else lambda texts: "".join(map(cut, texts))
        with (
            replacing(path) as partial,
            lmdb.open(str(partial), subdir=False, map_size=1 << 36, lock=False) as opened,
            opened.begin(write=True) as transaction,
            (folder / "base.jsonl").open("rb") as lines,
        ):
            values = (join(orjson.loads(line).values()).encode() for line in lines)
            transaction.cursor().putmulti(((row.to_bytes(4), value) for row, value in enumerate(values)), append=True)
    return path


def loaded(path):
    """Return the faiss index in a file, as FastScan if its codes allow."""
    index = faiss.read_index(str(path))
    lists = faiss.downcast_index(faiss.extract_index_ivf(index))
    if isinstance(lists, faiss.IndexIVFRaBitQ):
        fast = faiss.IndexIVFRaBitQFastScan(lists)
    elif isinstance(lists, faiss.IndexIVFPQ) and lists.pq.nbits == 4:
        fast = faiss.IndexIVFPQFastScan(lists)
    else:
        return index
    lists.reset()
    fast.referenced_objects = [index]  # It owns the coarse quantiser, and any rotation.
    return faiss.IndexPreTransform(index.chain.at(0), fast) if isinstance(index, faiss.IndexPreTransform) else fast


def _lines(pictures):
    texts = _opened(arguments.database).begin().cursor()
    keywords, lines = from_text if arguments.database.stem == "text" else from_grams, []
    _, found = index.search(np.asarray(base[pictures], np.float32), arguments.k + 1)
    for picture, rows in zip(pictures.tolist(), found, strict=True):
        keys = np.sort(rows[(rows >= 0) & (rows != picture)]).astype(">u4").view("V4").tolist()
        row = {"id": picture, "keywords": keywords([value for _, value in texts.getmulti(keys)])}
        lines.append(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))
    return b"".join(lines)


@cache
def _opened(path):
    return lmdb.open(str(path), subdir=False, readonly=True, lock=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path, help="a faiss file in the corpus's folder")
    parser.add_argument("database", type=Path)
    parser.add_argument("tasks", type=Path, help="a .npy file with a row of pictures for each batch")
    for name in ("k", "nprobe", "workers"):
        parser.add_argument(name, type=int)
    arguments = parser.parse_args()
    faiss.omp_set_num_threads(1)
    index, base = loaded(arguments.index), np.load(arguments.index.with_name("base.npy"), mmap_mode="r")
    faiss.extract_index_ivf(index).nprobe = arguments.nprobe
    tasks = np.load(arguments.tasks)
    with get_context("fork").Pool(arguments.workers) as pool:  # The workers share the one index.
        while True:
            for content in pool.imap_unordered(_lines, tasks):
                sys.stdout.buffer.write(content)
                sys.stdout.flush()
