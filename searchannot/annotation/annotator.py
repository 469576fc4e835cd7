"""The one pipeline, from a batch of queries to their keywords."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Self

import numpy as np

from searchannot.annotation.catalogue import Catalogue
from searchannot.annotation.choosing import Choice, Request, best_of
from searchannot.annotation.evidence import Analysis, Appraisal, confirmed_among, evidence_of, familiarity
from searchannot.annotation.feedback import with_feedback
from searchannot.annotation.held_out import View, views_of
from searchannot.annotation.house_lists import warn_if_unreadable, with_synonyms
from searchannot.annotation.neighbourhood import cutoff_size, exponents, neighbour_weights
from searchannot.annotation.queries import Query
from searchannot.annotation.ranking import Ranked, Ranking
from searchannot.annotation.retrievers import CollectionRetriever, Neighbours, Original, Retriever
from searchannot.annotation.sharing import count_distinct, runs_of
from searchannot.annotation.vocabulary import Reader, built_in, repertoire_for
from searchannot.encoders import FEATURES
from searchannot.mining.arrays import Floats, Ints, Positions
from searchannot.mining.clusters import cluster_count
from searchannot.mining.keys import NO_KEYS
from searchannot.mining.miner import Mined, Miner
from searchannot.mining.pool import Pool
from searchannot.mining.proposals import Proposals
from searchannot.mining.ranker import LOG_FREQUENCY, SIGNALS, Ranker, candidate_signals
from searchannot.mining.salience import PROPERTIES
from searchannot.mining.scoring import LIKELY, POSSIBLE, by_classic_features, unjudged
from searchannot.mining.selection import strongest_holders
from searchannot.options import Options
from searchannot.results import Annotation, Keyword, Pages
from searchannot.settings import Settings
from searchannot.store.decisions import Decision
from searchannot.store.model import Parameters
from searchannot.word_lists import names_of, terms_of

Keywords = tuple[Keyword, ...]
_EVIDENCE = 3
# Queries share a pool of about so many terms at most, which bounds its memory. Starting one costs what so many texts
# do, and each text costs more in a larger one, since less of it is in the processor's caches.
_MOST_POOLED, _POOLING, _CROWDING = 200_000, 100, 1.25


@dataclass(frozen=True)
class Outcome:
    """A query's keywords, with all that led to them."""

    query: Query
    keywords: Keywords
    appraisal: Appraisal
    proposals: Proposals
    view: View

    @property
    def annotation(self) -> Annotation:
        query, pages = self.query, self.appraisal.analysis.pages
        return Annotation(query.id, self.keywords, query.location, pages, identity=query.identity.hex())


@dataclass(frozen=True)
class Annotator:
    catalogue: Catalogue
    retriever: Retriever
    ranker: Ranker
    parameters: Parameters
    settings: Settings
    request: Request
    ranking: Ranking

    @classmethod
    def of(
        cls,
        catalogue: Catalogue,
        options: Options | None = None,
        retriever: Retriever | None = None,
        reader: Reader | None = None,
    ) -> Self:
        """Set the pipeline up for a caller's options, which must have been `settled`. `reader` is the text tower."""
        options, store = options or {}, catalogue.store
        model, settings = store.model, store.settings
        parameters = model.tuning.parameters
        if (omega := options.get("omega")) is not None:
            parameters = replace(parameters, omega=omega)
        if cutoff := options.get("similarity_cutoff"):
            settings = settings.changed(neighbours={"similarity_cutoff": cutoff})
        only, never = terms_of(options.get("vocabulary")), terms_of(options.get("exclude"))
        never = with_synonyms(built_in(), never, only) if never else never
        if reader:
            warn_if_unreadable(only, settings.encoder.model)
        repertoire, top = repertoire_for(reader, only, store.language), options.get("top")
        is_classic = settings.encoder.model in FEATURES and not repertoire.judge
        least = options.get("min_score", 0 if top else POSSIBLE if is_classic else LIKELY) or 0
        wanted, unwanted = (catalogue.word_list(names_of(terms)) if terms else None for terms in (only, never))
        request = Request(store.language, top, least, bool(options.get("own_words")), wanted, unwanted, only, never)
        convert = partial(by_classic_features, quality=model.tuning.quality) if is_classic else unjudged
        retriever = with_feedback(retriever or CollectionRetriever.of(catalogue), catalogue, options)
        ranking = Ranking(repertoire, reader, convert, is_published=settings.mining.ranking != "fitted")
        return cls(catalogue, retriever, model.ranker, parameters, settings, request, ranking)

    @property
    def miner(self) -> Miner:
        return self.catalogue.miner

    def annotate(self, queries: Sequence[Query]) -> Iterator[Outcome]:
        """Yield each query's outcome. This is the whole flow. Call it under `one_blas_thread`."""
        found = list(self.retriever.retrieve(queries, self.settings.neighbours.most))
        views = views_of(found, self.catalogue.store)
        sightings = self.ranking.sightings([query.vector for query in queries])
        for query, analysis, view, sighting in zip(queries, self.analyse(found), views, sightings, strict=True):
            appraisal = self.appraise(analysis, view)
            evidence = evidence_of(appraisal, self.catalogue, self.parameters, self.ranking.repertoire, self.request)
            ranked = self.ranking.rank(evidence, sighting, self.request.top or 0, may_read=not query.stored)
            keywords = self.choose(ranked, analysis, self.catalogue.decision_on(query.identity))
            yield Outcome(query, keywords, appraisal, evidence.proposals, view)

    def analyse(self, found: Sequence[Neighbours]) -> Iterator[Analysis]:
        """Cut each query's neighbours off at λ, weigh them, and mine their texts for salient phrases, P1 and P2."""
        parameters, settings = self.parameters, self.settings.neighbours
        sizes = [cutoff_size(own.distances, parameters.similarity_scale, settings) for own in found]
        all_weights = neighbour_weights(found, sizes, parameters, settings)
        pools = self._pools([own.rows[:size] for own, size in zip(found, sizes, strict=True)])
        salience_weights = np.array([parameters.salience[name] for name in PROPERTIES])
        for neighbours, weights, (pool, texts, original) in zip(found, all_weights, pools, strict=True):
            rows, distances = neighbours.rows[: len(texts)], neighbours.distances[: len(texts)]
            mined = pool and self.miner.mine(pool, texts, weights, salience_weights, self._wanted(rows))
            pages = Pages(neighbours.pages, count_distinct(original.pages, texts))
            yield Analysis(rows, distances, weights, mined, pages, neighbours, original.tokens)

    def appraise(self, analysis: Analysis, view: View) -> Appraisal:
        """Give each mined candidate the probability that the collection's text would use it, by its own ranker."""
        if not (mined := analysis.mined):
            return Appraisal(analysis, np.empty((0, len(SIGNALS))), np.empty(0), np.empty(0))
        signals = candidate_signals(
            mined,
            exponents(analysis.distances, self.parameters.sharpness),
            self.miner.usage.frequencies,
            view.appearance.own,
            self.parameters.omega,
            view.lexicon.signals(mined.keys, view.appearance),
        )
        scores = self.ranker.probabilities(signals) * familiarity(
            analysis.distances[0], self.parameters.familiar_distance
        )
        return Appraisal(analysis, signals, scores, self.merit(mined, signals, scores))

    def choose(self, ranked: Ranked, analysis: Analysis, decision: Decision | None) -> Keywords:
        """Pick the keywords: a curator's accepted ones first, and the next best in place of the rejected."""
        usual, request = self.settings.mining.keywords, self.request
        count = request.top or (cluster_count(len(analysis.rows)) if usual == "clusters" else usual)
        choices = best_of(ranked, self.ranking.repertoire, request, count, decision)
        keywords = tuple(self._keywords(choices, ranked.evidence.proposals, analysis))
        if not decision:
            return keywords
        decision = request.narrowed(decision)
        keywords = decision.applied_to(keywords, request.language)[: request.top or max(count, len(decision.accepted))]
        return tuple(map(request.filed, keywords))

    def merit(self, mined: Mined, signals: Floats, scores: Floats) -> Floats:
        """Return what the candidates are ordered by."""
        match self.settings.mining.ranking:
            case "fitted":
                return np.asarray(scores * np.exp(-self.parameters.specificity * signals[:, LOG_FREQUENCY]))
            case "concepts":
                return mined.probabilities.mixed(self.parameters.omega)
            case "salience":
                return np.concatenate([mined.salience, np.full(len(scores) - len(mined.salience), -np.inf)])

    def _pools(self, all_rows: Sequence[Ints]) -> Iterator[tuple[Pool | None, Positions, Original]]:
        """Yield for each Φ a pool that has its texts, their positions there, and what the pool was made from."""
        most = int(_MOST_POOLED / max(self.catalogue.terms_per_text, 10))
        for _, union, positions in runs_of(all_rows, most, lambda size: (size + _POOLING) ** _CROWDING):
            texts, original = self.retriever.texts(union) if len(union) else (None, Original(union, union))
            pool = texts and self.miner.pool(texts, whole=bool(self.request.only))
            yield from ((pool if len(own) else None, own, original) for own in positions)

    def _wanted(self, rows: Ints) -> Ints:
        """Return the keys that are candidates however few votes they have: a word list's, or confirmed keywords."""
        if self.request.only:
            return self.request.only.keys
        confirmed = self.catalogue.confirmed
        terms = [confirmed.accepted_terms(row) for row in rows[confirmed_among(rows, confirmed)]]
        return np.unique(np.concatenate(terms)).astype(np.int64) if terms else NO_KEYS

    def _keywords(self, choices: list[Choice], proposals: Proposals, analysis: Analysis) -> Iterator[Keyword]:
        """Yield the choices with their origins, and the mined ones with their evidence."""
        if mined := analysis.mined:
            numbers = np.array([choice.proposal for choice in choices if choice.proposal >= 0], np.int64)
            candidates, p = proposals.candidates[numbers], mined.probabilities
            holders = strongest_holders(mined, candidates, analysis.rows, analysis.weights, _EVIDENCE)
            columns = holders, p.p1[candidates], p.p2[candidates], mined.keys[candidates], proposals.scores[numbers]
            facts = zip(*[column.tolist() for column in columns], strict=True)
        id_of, concept_of, is_judged = self.catalogue.id_of, self.miner.concept_of, self.ranking.repertoire.judge
        for text, score, proposal, is_entry, parents in choices:
            if proposal < 0:
                yield Keyword(text, score, (), 0.0, 0.0, origin="vocabulary", parents=parents)
                continue
            rows, p1, p2, key, mined_score = next(facts)
            evidence = tuple([id_of(row) for row in rows if row >= 0])
            origin: Literal["both", "collection"] = "both" if is_judged and is_entry else "collection"
            yield Keyword(text, score, evidence, p1, p2, concept_of(key), None, origin, mined_score, parents)
