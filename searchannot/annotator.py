"""The one pipeline, from a batch of queries to their keywords."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic

import numpy as np

from mining.arrays import Floats, Ints
from mining.clusters import cluster_count
from mining.miner import Mined, Miner
from mining.selection import select_keywords
from searchannot.neighbourhood import cutoff_size, neighbour_weights
from searchannot.results import Keyword, Pages
from searchannot.retrieval import Neighbours, Queries, Retriever
from searchannot.settings import Settings

_EVIDENCE = 3


@dataclass(frozen=True)
class Analysis:
    """Everything known of one query, short of choosing its keywords."""

    #: Φ, nearest first, and α.
    rows: Ints
    weights: Floats
    mined: Mined | None
    pages: Pages


@dataclass(frozen=True)
class Annotator(Generic[Queries]):
    retriever: Retriever[Queries]
    miner: Miner
    settings: Settings
    id_of: Callable[[int], str]

    def annotate(self, queries: Queries, top: int | None) -> Iterator[tuple[tuple[Keyword, ...], Pages]]:
        for neighbours in self.retriever.retrieve(queries, self.settings.neighbours.most):
            analysis = self.analyse(neighbours)
            yield self.keywords(analysis, top), analysis.pages

    def analyse(self, neighbours: Neighbours) -> Analysis:
        rows = neighbours.rows[: cutoff_size(neighbours.similarities, self.settings.neighbours)]
        if not len(rows):
            return Analysis(rows, np.empty(0), None, Pages(neighbours.pages))
        weights = neighbour_weights(neighbours, len(rows), self.settings.neighbours)
        texts, text_pages = self.retriever.texts(rows)
        return Analysis(rows, weights, self.miner.mine(texts, weights), Pages(neighbours.pages, text_pages))

    def keywords(self, analysis: Analysis, top: int | None) -> tuple[Keyword, ...]:
        if not (mined := analysis.mined):
            return ()
        usual = self.settings.mining.keywords
        count = top or (cluster_count(len(analysis.rows)) if usual == "clusters" else usual)
        scores = self._scores(mined)
        return tuple(
            Keyword(
                text=self.miner.spell(mined, choice.shown),
                score=float(scores[choice.ranked]),
                evidence=self._evidence(analysis, mined, choice.shown),
                p1=float(mined.probabilities.p1[choice.ranked]),
                p2=float(mined.probabilities.p2[choice.ranked]),
            )
            for choice in select_keywords(mined, scores, count, self.miner.vocabulary.stop)
        )

    def _scores(self, mined: Mined) -> Floats:
        if self.settings.mining.ranking == "concepts":
            return mined.probabilities.mixed(self.settings.mining.omega)
        scores: Floats = 1 / (1 + np.exp(-mined.salience))
        return scores

    def _evidence(self, analysis: Analysis, mined: Mined, candidate: int) -> tuple[str, ...]:
        if candidate >= len(mined.phrases.votes):
            return ()
        holders = mined.phrases.texts_of(candidate)
        strongest = holders[np.argsort(-analysis.weights[holders], kind="stable")[:_EVIDENCE]]
        return tuple(map(self.id_of, analysis.rows[strongest].tolist()))
