"""The one pipeline, from a batch of queries to their keywords."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from searchannot.annotation.catalogue import Catalogue
from searchannot.annotation.feedback import with_feedback
from searchannot.annotation.held_out import View, views_of
from searchannot.annotation.neighbourhood import cutoff_size, exponents, neighbour_weights
from searchannot.annotation.queries import Query
from searchannot.annotation.retrievers import CollectionRetriever, Neighbours, Retriever
from searchannot.mining.arrays import Flags, Floats, Ints
from searchannot.mining.clusters import cluster_count
from searchannot.mining.keywords import mentions, stems_of
from searchannot.mining.miner import Mined, Miner
from searchannot.mining.ranker import LOG_FREQUENCY, SIGNALS, Ranker, candidate_signals
from searchannot.mining.salience import PROPERTIES
from searchannot.mining.selection import select_keywords, strongest_holders
from searchannot.mining.word_lists import WordList
from searchannot.options import Options, read_words
from searchannot.results import Annotation, Keyword, Pages
from searchannot.settings import Settings
from searchannot.store.decisions import Decision
from searchannot.store.model import Parameters

Keywords = tuple[Keyword, ...]
_EVIDENCE = 3
# Scores fall by a factor of e for each such share by which a query is beyond the familiar distance.
_STRANGENESS = 0.15
# Only confirmed pictures among so many of the nearest lift their keywords, and never to the 1 of an accepted one.
_NEAREST_CONFIRMED, _HIGHEST_LIFT = 30, 0.95


@dataclass(frozen=True)
class Request:
    """Which keywords a caller wants."""

    top: int | None = None
    min_score: float = 0.0
    only: WordList | None = None
    never: WordList | None = None
    own_words: bool = False

    def allows(self, mined: Mined, scores: Floats) -> Flags:
        allowed = scores >= self.min_score
        if self.only:
            allowed &= self.only.has(mined)
        return allowed & ~self.never.occurs_in(mined) if self.never else allowed

    def narrowed(self, decision: Decision, language: str) -> Decision:
        """Return a decision with only those accepted keywords that the word lists allow, in their spelling."""
        accepted = [k for k in decision.accepted if not (self.never and mentions(k, self.never.spellings, language))]
        if self.only:
            listed = {stems_of(entry, language): entry for entry in self.only.spellings}
            accepted = [listed[stems] for text in accepted if (stems := stems_of(text, language)) in listed]
        return decision.model_copy(update={"accepted": accepted})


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
    """For each of an analysis's candidates: the ranker's signals, its probability, and what it is ordered by."""

    analysis: Analysis
    signals: Floats
    scores: Floats
    merit: Floats


@dataclass(frozen=True)
class Outcome:
    """A query's keywords, with all that led to them."""

    query: Query
    keywords: Keywords
    judgement: Judgement

    @property
    def annotation(self) -> Annotation:
        query, pages = self.query, self.judgement.analysis.pages
        return Annotation(query.id, self.keywords, query.location, pages, identity=query.identity.hex())


@dataclass(frozen=True)
class Annotator:
    catalogue: Catalogue
    retriever: Retriever
    ranker: Ranker
    parameters: Parameters
    settings: Settings
    request: Request = Request()

    @classmethod
    def of(cls, catalogue: Catalogue, options: Options | None = None, retriever: Retriever | None = None) -> Self:
        """Set the pipeline up for a caller's options, which must have been `settled`."""
        options, model, settings = options or {}, catalogue.store.model, catalogue.store.settings
        parameters = model.tuning.parameters
        if (omega := options.get("omega")) is not None:
            parameters = replace(parameters, omega=omega)
        if cutoff := options.get("similarity_cutoff"):
            settings = settings.changed(neighbours={"similarity_cutoff": cutoff})
        only, never = (
            catalogue.word_list(tuple(read_words(words))) if words else None
            for words in (options.get("vocabulary"), options.get("exclude"))
        )
        request = Request(
            options.get("top"), options.get("min_score") or 0, only, never, bool(options.get("own_words"))
        )
        retriever = with_feedback(retriever or CollectionRetriever.of(catalogue), catalogue, options)
        return cls(catalogue, retriever, model.ranker, parameters, settings, request)

    @property
    def miner(self) -> Miner:
        return self.catalogue.miner

    def annotate(self, queries: Sequence[Query]) -> Iterator[Outcome]:
        """The flow. Call it under `one_blas_thread`."""
        found = list(self.retriever.retrieve(queries, self.settings.neighbours.most))
        for query, neighbours, view in zip(queries, found, views_of(found, self.catalogue.store), strict=True):
            analysis = self.analyse(neighbours)
            judgement = self.judge(analysis, view)
            keywords = self.choose(judgement, self.catalogue.decision_on(query.identity))
            yield Outcome(query, keywords, judgement)

    def analyse(self, neighbours: Neighbours) -> Analysis:
        """Cut the neighbours off at λ, weigh them, and mine their texts for salient phrases, P1 and P2."""
        size = cutoff_size(neighbours.distances, self.parameters.similarity_scale, self.settings.neighbours)
        rows, distances = neighbours.rows[:size], neighbours.distances[:size]
        if not size:
            return Analysis(rows, distances, distances, None, Pages(neighbours.pages), neighbours)
        weights = neighbour_weights(neighbours, size, self.parameters, self.settings.neighbours)
        texts, text_pages = self.retriever.texts(rows)
        salience_weights = np.array([self.parameters.salience[name] for name in PROPERTIES])
        mined = self.miner.mine(texts, weights, salience_weights, self._wanted(rows))
        return Analysis(rows, distances, weights, mined, Pages(neighbours.pages, text_pages), neighbours)

    def judge(self, analysis: Analysis, view: View) -> Judgement:
        """Give each candidate its probability, by the ranker."""
        if not (mined := analysis.mined):
            return Judgement(analysis, np.empty((0, len(SIGNALS))), np.empty(0), np.empty(0))
        signals = candidate_signals(
            mined,
            exponents(analysis.distances, self.parameters.sharpness),
            self.miner.usage.frequencies,
            view.appearance.own,
            self.parameters.omega,
            view.lexicon.signals(mined.keys, view.appearance),
        )
        scores = self.ranker.probabilities(signals) * self._familiarity(analysis)
        return self._lifted(Judgement(analysis, signals, scores, self.merit(mined, signals, scores)), mined)

    def choose(self, judgement: Judgement, decision: Decision | None = None) -> Keywords:
        """Pick the keywords: a curator's accepted ones first, and the next best in place of the rejected."""
        keywords, language = self._best(judgement, self.request.top), self.catalogue.store.language
        if not decision:
            return keywords
        decision = self.request.narrowed(decision, language)
        count, asked = self.request.top or max(len(keywords), len(decision.accepted)), len(keywords)
        while len(decided := decision.applied_to(keywords, language)) < count and len(keywords) == asked:
            asked += count - len(decided)
            keywords = self._best(judgement, asked)
        return decided[:count]

    def merit(self, mined: Mined, signals: Floats, scores: Floats) -> Floats:
        """Return what the candidates are ordered by."""
        match self.settings.mining.ranking:
            case "fitted":
                return np.asarray(scores * np.exp(-self.parameters.specificity * signals[:, LOG_FREQUENCY]))
            case "concepts":
                return mined.probabilities.mixed(self.parameters.omega)
            case "salience":
                return np.concatenate([mined.salience, np.full(len(scores) - len(mined.salience), -np.inf)])

    def _wanted(self, rows: Ints) -> Ints | None:
        """Return the keys that are candidates however few votes they have: a word list's, or confirmed keywords."""
        if self.request.only:
            return self.request.only.keys
        terms = [self.catalogue.confirmed.accepted_terms(row) for row in rows[self._confirmed_among(rows)]]
        return np.unique(np.concatenate(terms)).astype(np.int64) if terms else None

    def _confirmed_among(self, rows: Ints) -> Ints:
        return (
            np.flatnonzero(rows[:_NEAREST_CONFIRMED] >= self.catalogue.confirmed.first_row)
            if self.catalogue.confirmed
            else rows[:0]
        )

    def _lifted(self, judgement: Judgement, mined: Mined) -> Judgement:
        """Let a confirmed keyword score at least the weight of the pictures that have it.

        The ranker was fitted before the curator spoke, and distrusts a word that it has never seen.
        """
        rows, found = judgement.analysis.rows[:_NEAREST_CONFIRMED], judgement.analysis.found
        if not len(positions := self._confirmed_among(rows)):
            return judgement
        # Ridge weights single out a near-copy. The papers' weights give it little more than any neighbour.
        settings = self.settings.neighbours.model_copy(update={"weights": "ridge"})
        weights = neighbour_weights(found, len(rows), self.parameters, settings)
        holds = np.array([np.isin(mined.keys, self.catalogue.confirmed.accepted_terms(row)) for row in rows[positions]])
        before, merit = judgement.scores, judgement.merit
        scores = np.maximum(before, np.minimum(weights[positions] @ holds, _HIGHEST_LIFT))
        # Merit has a scale for each kind of ranking, so a keyword takes that of the rank which its score earns.
        earned = np.sort(merit)[np.maximum(np.searchsorted(np.sort(before), scores, "right") - 1, 0)]
        merit = np.where(scores > before, np.maximum(merit, earned + 1e-6 * scores), merit)
        return replace(judgement, scores=scores, merit=merit)

    def _familiarity(self, analysis: Analysis) -> float:
        excess = analysis.distances[0] / self.parameters.familiar_distance - 1
        return math.exp(-min(max(excess / _STRANGENESS, 0), 20))

    def _best(self, judgement: Judgement, top: int | None) -> Keywords:
        analysis, scores, usual, only = (
            judgement.analysis,
            judgement.scores,
            self.settings.mining.keywords,
            self.request.only,
        )
        if not (mined := analysis.mined):
            return ()
        count = top or (cluster_count(len(analysis.rows)) if usual == "clusters" else usual)
        spell, stop = (only.spell_all, None) if only else (self.miner.spell_all, self.miner.vocabulary.stop)
        allowed = self.request.allows(mined, scores)
        chosen = select_keywords(mined, judgement.merit, scores, allowed, count, partial(spell, mined), stop)
        candidates, id_of = np.array(list(chosen), np.int64), self.catalogue.id_of
        holders = strongest_holders(mined, candidates, analysis.weights, _EVIDENCE)
        rows = np.where(holders < 0, -1, analysis.rows[holders]).tolist()
        evidence = [tuple([id_of(row) for row in own if row >= 0]) for own in rows]
        score, p1, p2, keys = (
            values[candidates].tolist()
            for values in (scores, mined.probabilities.p1, mined.probabilities.p2, mined.keys)
        )
        return tuple(map(Keyword, chosen.values(), score, evidence, p1, p2, map(self.miner.concept_of, keys)))
