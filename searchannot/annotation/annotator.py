"""The one pipeline, from a batch of queries to their keywords."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Generic

import numpy as np

from searchannot.annotation.neighbourhood import cutoff_size, exponents, neighbour_weights
from searchannot.annotation.parameters import Parameters
from searchannot.annotation.retrieval import Neighbours, Queries, Retriever
from searchannot.mining.arrays import Flags, Floats, Ints
from searchannot.mining.clusters import cluster_count
from searchannot.mining.lexicon import BLIND, Appearance, Lexicon
from searchannot.mining.miner import Mined, Miner
from searchannot.mining.ranker import LOG_FREQUENCY, Ranker, candidate_signals
from searchannot.mining.salience import PROPERTIES
from searchannot.mining.selection import select_keywords, strongest_holders
from searchannot.mining.word_lists import WordList
from searchannot.results import Keyword, Pages
from searchannot.settings import Settings

_EVIDENCE = 3
# Scores fall by a factor of e for each such share by which a query is beyond the familiar distance.
_STRANGENESS = 0.15


@dataclass(frozen=True)
class Request:
    """Which keywords a caller wants."""

    top: int | None = None
    min_score: float = 0.0
    only: WordList | None = None
    never: WordList | None = None

    def allows(self, mined: Mined, scores: Floats) -> Flags:
        allowed = scores >= self.min_score
        if self.only:
            allowed &= self.only.has(mined)
        return allowed & ~self.never.occurs_in(mined) if self.never else allowed


@dataclass(frozen=True)
class Analysis:
    """One query's Φ, nearest first, and what was mined from it."""

    rows: Ints
    distances: Floats
    weights: Floats
    mined: Mined | None
    pages: Pages
    #: All that the search found, of which Φ is the first.
    found: Neighbours


@dataclass(frozen=True)
class Judgement:
    """For each of an analysis's candidates: its probability, and what it is ordered by."""

    analysis: Analysis
    scores: Floats
    merit: Floats


@dataclass(frozen=True)
class Annotator(Generic[Queries]):
    retriever: Retriever[Queries]
    miner: Miner
    lexicon: Lexicon
    ranker: Ranker
    parameters: Parameters
    settings: Settings
    id_of: Callable[[int], str]

    def annotate(self, queries: Queries, request: Request) -> Iterator[tuple[tuple[Keyword, ...], Pages]]:
        found = list(self.retriever.retrieve(queries, self.settings.neighbours.most))
        vectors = [neighbours.vector for neighbours in found if neighbours.vector is not None]
        for neighbours, appearance in zip_longest(
            found, self.lexicon.appearances(np.array(vectors)) if vectors else ()
        ):
            yield self.annotate_from(neighbours, appearance, request)

    def annotate_from(
        self, neighbours: Neighbours, appearance: Appearance | None, request: Request
    ) -> tuple[tuple[Keyword, ...], Pages]:
        judged = self.judge(neighbours, appearance, request.only)
        return self.keywords(judged, request), judged.analysis.pages

    def judge(self, neighbours: Neighbours, appearance: Appearance | None, wanted: WordList | None = None) -> Judgement:
        analysis = self.analyse(neighbours, wanted)
        if not (mined := analysis.mined):
            return Judgement(analysis, np.empty(0), np.empty(0))
        signals = self.signals(analysis, mined, appearance or BLIND)
        scores = self.ranker.probabilities(signals) * self._familiarity(analysis)
        return Judgement(analysis, scores, self.merit(mined, signals, scores))

    def keywords(self, judged: Judgement, request: Request) -> tuple[Keyword, ...]:
        if not (mined := judged.analysis.mined):
            return ()
        chosen = self._choose(judged.analysis, mined, judged.merit, judged.scores, request)
        return self._keywords(judged.analysis, mined, chosen, judged.scores)

    def analyse(self, neighbours: Neighbours, wanted: WordList | None = None) -> Analysis:
        size = cutoff_size(neighbours.distances, self.parameters.similarity_scale, self.settings.neighbours)
        rows, distances = neighbours.rows[:size], neighbours.distances[:size]
        if not size:
            return Analysis(rows, distances, distances, None, Pages(neighbours.pages), neighbours)
        weights = neighbour_weights(neighbours, size, self.parameters, self.settings.neighbours)
        texts, text_pages = self.retriever.texts(rows)
        salience_weights = np.array([self.parameters.salience[name] for name in PROPERTIES])
        mined = self.miner.mine(texts, weights, salience_weights, wanted.keys if wanted else None)
        return Analysis(rows, distances, weights, mined, Pages(neighbours.pages, text_pages), neighbours)

    def signals(self, analysis: Analysis, mined: Mined, appearance: Appearance) -> Floats:
        return candidate_signals(
            mined,
            exponents(analysis.distances, self.parameters.sharpness),
            self.miner.usage.frequencies,
            appearance.own,
            self.parameters.omega,
            self.lexicon.signals(mined.keys, appearance),
        )

    def merit(self, mined: Mined, signals: Floats, scores: Floats) -> Floats:
        """What the candidates are ordered by."""
        match self.settings.mining.ranking:
            case "fitted":
                return np.asarray(scores * np.exp(-self.parameters.specificity * signals[:, LOG_FREQUENCY]))
            case "concepts":
                return mined.probabilities.mixed(self.parameters.omega)
            case "salience":
                return np.concatenate([mined.salience, np.full(len(scores) - len(mined.salience), -np.inf)])

    def _familiarity(self, analysis: Analysis) -> float:
        excess = analysis.distances[0] / self.parameters.familiar_distance - 1
        return math.exp(-min(max(excess / _STRANGENESS, 0), 20))

    def _choose(
        self, analysis: Analysis, mined: Mined, merit: Floats, scores: Floats, request: Request
    ) -> dict[int, str]:
        usual, allowed = self.settings.mining.keywords, request.allows(mined, scores)
        count = request.top or (cluster_count(len(analysis.rows)) if usual == "clusters" else usual)
        if only := request.only:
            return select_keywords(mined, merit, scores, allowed, count, partial(only.spell_all, mined), None)
        spell = partial(self.miner.spell_all, mined)
        return select_keywords(mined, merit, scores, allowed, count, spell, self.miner.vocabulary.stop)

    def _keywords(
        self, analysis: Analysis, mined: Mined, chosen: dict[int, str], scores: Floats
    ) -> tuple[Keyword, ...]:
        candidates, id_of = np.array(list(chosen), np.int64), self.id_of
        holders = strongest_holders(mined, candidates, analysis.weights, _EVIDENCE)
        rows = np.where(holders < 0, -1, analysis.rows[holders]).tolist()
        evidence = [tuple([id_of(row) for row in own if row >= 0]) for own in rows]
        score, p1, p2, keys = (
            values[candidates].tolist()
            for values in (scores, mined.probabilities.p1, mined.probabilities.p2, mined.keys)
        )
        return tuple(map(Keyword, chosen.values(), score, evidence, p1, p2, map(self.miner.concept_of, keys)))
