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

from bench.peer_sweep import fast_scan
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


def refining(index, factor, base):
    """Return the index, made to refine `factor` times as many candidates from the full vectors, if that is over 1."""
    if factor == 1:
        return index
    refined = faiss.IndexRefine(index, _in_memory(base.filename))
    refined.k_factor = factor
    return refined


@cache
def _in_memory(path):
    base = np.load(path, mmap_mode="r")
    whole = faiss.IndexScalarQuantizer(base.shape[1], faiss.ScalarQuantizer.QT_fp16)
    whole.add_sa_codes(np.asarray(base, np.float16).view(np.uint8))
    return whole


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
    parser.add_argument("factor", type=float, help="the candidates to refine, for each neighbour")
    for name in ("k", "nprobe", "workers"):
        parser.add_argument(name, type=int)
    arguments = parser.parse_args()
    faiss.omp_set_num_threads(1)
    index, base = fast_scan(faiss.read_index(str(arguments.index))), np.load(arguments.index.with_name("base.npy"), "r")
    faiss.extract_index_ivf(index).nprobe = arguments.nprobe
    index, tasks = refining(index, arguments.factor, base), np.load(arguments.tasks)
    with get_context("fork").Pool(arguments.workers) as pool:  # The workers share the one index.
        while True:
            for content in pool.imap_unordered(_lines, tasks):
                sys.stdout.buffer.write(content)
                sys.stdout.flush()
