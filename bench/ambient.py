"""Search-result clustering on AMBIENT (Carpineto and Romano), beside Carrot2's Lingo and STC.

The salience regression is fitted on three quarters of the queries and scored on the rest, in turn.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from bench.tables import cluster_f, table
from searchannot.mining.clusters import merge_clusters
from searchannot.mining.miner import Miner
from searchannot.mining.regression import fit_salience
from searchannot.mining.reranking import Concepts
from searchannot.mining.salience import GENERAL_WEIGHTS
from searchannot.mining.tokens import MARKERS, Text
from searchannot.mining.vocabulary import Texts, Tokeniser, Usage

CLUSTERS, FOLDS = 30, 4


def rows(path):
    return [line.split("\t") for line in path.read_text("utf-8").split("\n")[1:] if line.strip()]


def query_and_rank(result):
    """Return the query of an id such as "3.17", and the result's rank in its list, from 0."""
    query, rank = result.split(".")
    return int(query), int(rank) - 1


class Ambient:
    def __init__(self, folder):
        tokenise, tokens, classes = Tokeniser("english"), defaultdict(list), defaultdict(lambda: defaultdict(set))
        for result, _, title, snippet in rows(folder / "results.txt"):
            tokens[query_and_rank(result)[0]].append(tokenise([Text("title", title), Text("text", snippet)], 1000))
        for subtopic, result in rows(folder / "STRel.txt"):
            classes[query_and_rank(result)[0]][subtopic].add(query_and_rank(result)[1])
        self.classes = {query: list(own.values()) for query, own in classes.items()}
        self.texts = {
            query: Texts(np.concatenate(own).astype(np.int32), np.cumsum([0, *map(len, own)]))
            for query, own in tokens.items()
        }
        vocabulary = tokenise.vocabulary()
        usage = Usage.count(self.texts.values(), vocabulary)
        self.miner = Miner(vocabulary, usage, Concepts.none(), np.ones(MARKERS))

    def mine(self, query, salience_weights):
        size = len(self.texts[query].starts) - 1
        pool = self.miner.pool(self.texts[query])
        return self.miner.mine(pool, np.arange(size, dtype=np.uint32), np.full(size, 1 / size), salience_weights)

    def judged(self, query, cluster):
        return set(cluster) & set().union(*self.classes[query])

    def score(self, query, clusters):
        return cluster_f(self.classes[query], [self.judged(query, cluster) for cluster in clusters])

    def fit(self, queries):
        """A phrase is right if its results match a subtopic with F1 of at least a half."""
        properties, right = [], []
        for query in queries:
            mined = self.mine(query, GENERAL_WEIGHTS)
            properties.append(mined.properties)
            for phrase in range(len(mined.salience)):
                held = self.judged(query, mined.phrases.texts_of(phrase))
                right.append(any(cluster_f([c], [held]) >= 0.5 for c in self.classes[query] if len(c) > 1))
        return fit_salience(np.vstack(properties), np.array(right))

    def ours(self, count):
        queries, scores = sorted(self.classes), []
        for fold in range(FOLDS):
            weights = self.fit([query for query in queries if query % FOLDS != fold])
            for query in (query for query in queries if query % FOLDS == fold):
                scores.append(self.score(query, [c.texts for c in merge_clusters(self.mine(query, weights), count)]))
        return float(np.mean(scores))

    def peer(self, path):
        clusters = defaultdict(list)
        for query, *_, results in rows(path):
            clusters[int(query)].append([query_and_rank(result)[1] for result in results.split()])
        return float(np.mean([self.score(query, clusters[query]) for query in self.classes]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds ambient/")
    folder = parser.parse_args().data / "ambient"
    ambient = Ambient(folder)
    results = [(f"searchannot, {count} clusters", ambient.ours(count)) for count in (CLUSTERS, 15)]
    table(
        "AMBIENT",
        ["", "cluster F"],
        results + [(name, ambient.peer(folder / f"{name}.tsv")) for name in ("lingo", "stc")],
    )
