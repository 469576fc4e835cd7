"""Let a confirmed picture vouch for its keywords.

The ranker was fitted before the curator spoke. It distrusts a word that one picture has and that it has never
seen, however near that picture is. So such a keyword scores at least the weight of the pictures that vouch for it.
"""

from dataclasses import dataclass, replace

import numpy as np

from searchannot.annotation.annotator import Analysis, Annotator, Judgement
from searchannot.annotation.neighbourhood import neighbour_weights
from searchannot.annotation.retrieval import IndexRetriever, Neighbours
from searchannot.curation.tail import Tail, TailRetriever
from searchannot.indexing.arrays import Floats
from searchannot.mining.lexicon import Appearance
from searchannot.mining.word_lists import WordList

#: Only so many of the nearest can vouch. A score of 1 is kept for what a curator has said of the picture itself.
_NEAREST, _HIGHEST = 30, 0.95


@dataclass(frozen=True)
class CuratedAnnotator(Annotator[Floats]):
    tail: Tail

    @classmethod
    def of(cls, plain: Annotator[Floats], index: IndexRetriever, tail: Tail, own: str) -> "CuratedAnnotator":
        def id_of(row: int) -> str:
            return plain.id_of(row) if row < tail.rows[0] else tail.catalogue.listing(row).id

        retriever, miner = TailRetriever(index, tail, own), tail.miner(plain.miner)
        return cls(retriever, miner, plain.lexicon, plain.ranker, plain.parameters, plain.settings, id_of, tail)

    def analyse(self, neighbours: Neighbours, wanted: WordList | None = None) -> Analysis:
        """What is vouched for is a candidate, however few votes it has."""
        rows = neighbours.rows[:_NEAREST]
        if wanted is None and len(rows := rows[rows >= self.tail.rows[0]]):
            terms = np.unique(np.concatenate([self.tail.accepted_terms(row) for row in rows])).astype(np.int64)
            wanted = WordList(terms, [], terms[:0])
        return super().analyse(neighbours, wanted)

    def judge(self, neighbours: Neighbours, appearance: Appearance | None, wanted: WordList | None = None) -> Judgement:
        judged = super().judge(neighbours, appearance, wanted)
        rows, mined = judged.analysis.rows[:_NEAREST], judged.analysis.mined
        if not mined or not len(places := np.flatnonzero(rows >= self.tail.rows[0])):
            return judged
        # Ridge weights single out a near-copy. The papers' weights give it little more than any neighbour.
        settings = self.settings.neighbours.model_copy(update={"weights": "ridge"})
        weights = neighbour_weights(neighbours, len(rows), self.parameters, settings)
        vouched = np.array([np.isin(mined.keys, self.tail.accepted_terms(row)) for row in rows[places]])
        scores = np.maximum(judged.scores, np.minimum(weights[places] @ vouched, _HIGHEST))
        # Merit has a scale for each kind of ranking, so a keyword takes that of the place which its score earns.
        earned = np.sort(judged.merit)[np.maximum(np.searchsorted(np.sort(judged.scores), scores, "right") - 1, 0)]
        merit = np.where(scores > judged.scores, np.maximum(judged.merit, earned + 1e-6 * scores), judged.merit)
        return replace(judged, scores=scores, merit=merit)
