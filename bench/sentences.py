"""Searching by a sentence: the recall of the top ten against exact search, with the pages and the time that it takes.

It works on any collection whose model reads text, and takes vectors without a named model for unit ones of SigLIP's.
The sentences are Flickr8k's query captions, lines of web text, and entries of the built-in vocabulary.
"""

import argparse
import json
import random
import time
from itertools import islice
from pathlib import Path

import numpy as np

import searchannot
from bench.corpus import web_lines
from bench.encoder_cache import RememberingEncoder
from bench.tables import table
from searchannot.annotation.sentences import RECALL, rows_of_source
from searchannot.annotation.vocabulary import built_in
from searchannot.settings import load_settings

TOP, ROWS_AT_ONCE = 10, 1 << 15


def sentences(data, count):
    queries = map(json.loads, (data / "flickr8k/truth.jsonl").read_text("utf-8").splitlines())
    draw = random.Random(0).sample
    return {
        "captions": [query["captions"][0] for query in islice(queries, count)],
        "web text": draw([line[:500] for line in web_lines(data) if line.strip()], count),
        "single words": draw(list(built_in().names), count),
    }


def tenth_cosines(store, vectors, wanted):
    """Return each sentence's tenth highest cosine, by reading every vector."""
    best = np.full((len(vectors), TOP), -np.inf, np.float32)
    for start in range(0, len(wanted), ROWS_AT_ONCE):
        run = slice(start, start + ROWS_AT_ONCE)
        cosines = vectors @ store.segments.index.vectors[run][wanted[run]].astype(np.float32).T
        best = np.partition(np.hstack([best, cosines]), -TOP)[:, -TOP:]
    return best.min(axis=1)


def measure(collection, kinds, source, recalls):
    store = collection.store
    wanted = ~store.segments.removed & (rows_of_source(store, source) if source else True)
    vectors = collection.encoder.text_tower.read([" ".join(one.split()) for some in kinds.values() for one in some])
    bars = iter(tenth_cosines(store, vectors, wanted) - 1e-6)
    for kind, some in kinds.items():
        own_bars = list(islice(bars, len(some)))
        for recall in recalls:
            rows = []
            for sentence, bar in zip(some, own_bars, strict=True):
                started = time.perf_counter()
                found = collection.search_text(sentence, top=TOP, source=source, recall=recall)
                hits = sum(neighbour.similarity >= bar for neighbour in found.neighbours)
                rows.append((hits / TOP, found.pages.vectors, 1000 * (time.perf_counter() - started)))
            yield kind, recall, float(np.mean(rows, axis=0)[0]), *np.median(rows, axis=0)[1:].tolist()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of evaluation sets")
    parser.add_argument("work", type=Path, help="a folder outside the project, for the sentences' vectors")
    parser.add_argument("collection", type=Path)
    parser.add_argument("--count", type=int, default=100, help="sentences of each kind")
    parser.add_argument("--source", help="search within this source")
    parser.add_argument("--recall", type=float, nargs="+", default=[RECALL], help="what to ask of the index")
    arguments = parser.parse_args()
    store = searchannot.Collection(arguments.collection).store
    encoder = RememberingEncoder(
        (store.settings if store.takes_pictures else load_settings("default")).encoder, arguments.work
    )
    encoder.identity = store.manifest.encoder
    collection = searchannot.Collection(arguments.collection, encoder=encoder)
    rows = measure(collection, sentences(arguments.data, arguments.count), arguments.source, arguments.recall)
    headings = ["sentences", "recall asked", "recall of the top ten", "median pages", "median ms, less the text tower"]
    table(f"{len(collection):,} pictures", headings, rows)


if __name__ == "__main__":
    main()
