"""Rank one picture's mined candidates together with the vocabulary's entries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from searchannot.annotation.vocabulary import Reader, Repertoire
from searchannot.mining.arrays import Floats, Ints
from searchannot.mining.descriptions import Sighting
from searchannot.mining.judging import SEEN, SURPRISE, Candidates, Judge, Standing
from searchannot.mining.proposals import NO_PROPOSALS, Proposals
from searchannot.mining.scoring import Scored, Support, blended, foreign, settled, unjudged

# The tower reads a word in the time of a third of a picture, so only for a mined score of at least this.
_WORTH_READING = 0.2
# A broader term is less useful than the word that brought it in.
_CARRIED = 0.75


class Evidence(NamedTuple):
    """All that the collection says of one picture."""

    proposals: Proposals
    #: By proposal: the least score that confirmed pictures give it, and what the preset orders it by.
    assured: Floats
    merit: Floats
    standing: Standing = Standing()
    #: From a proposal's number to the vector that the collection has stored for it.
    stored_vector: Callable[[int], Floats | None] = lambda number: None

    @property
    def support(self) -> Support:
        words, _, scores, agreements = self.proposals
        is_foreign = np.array([word.is_foreign for word in words], bool)
        is_everyday = np.array([word.is_everyday for word in words], bool)
        return Support(scores, agreements, is_foreign, is_everyday, self.assured, self.merit)


NO_EVIDENCE = Evidence(NO_PROPOSALS, np.empty(0), np.empty(0))


class Ranked(NamedTuple):
    """A picture's candidates, with the probability that each is true and useful, and the order to pick them in."""

    evidence: Evidence
    candidates: Candidates
    scores: Floats
    #: What the keywords that are picked are ordered by: their scores, except under a paper's preset.
    precedence: Floats
    order: Ints


@dataclass(frozen=True)
class Ranking:
    repertoire: Repertoire
    #: It reads the mined words that neither the vocabulary nor the collection has a vector for.
    reader: Reader | None
    #: From mined scores to the probability of being true, for want of a judge.
    convert: Callable[[Floats], Floats] = unjudged
    #: Whether the order is a paper's.
    is_published: bool = False

    def sightings(self, vectors: Sequence[Floats]) -> list[Sighting] | list[None]:
        judge = self.repertoire.judge
        return judge.descriptions.sightings(np.array(vectors)) if judge and vectors else [None] * len(vectors)

    def rank(self, evidence: Evidence, sighting: Sighting | None, count: int, *, may_read: bool) -> Ranked:
        """Score enough candidates for `count` keywords. Unless it `may_read` a mined word, it needs no model."""
        judge, support, standing = self.repertoire.judge, evidence.support, evidence.standing
        if judge and sighting:
            scored = self._judged(judge, evidence, support, sighting, count, self.reader if may_read else None)
        else:
            scored = self._unjudged(evidence.proposals)
        if is_listed := self.repertoire.listed is not None:
            scored = self._carried(scored, sighting, count if judge else 0)
        foreign_lead = np.nan if is_listed else standing.foreign_lead
        scores, keys = settled(scored, support, standing.lead, standing.credit, foreign_lead, bool(judge))
        precedence = -keys[1] if self.is_published else scores
        return Ranked(evidence, Candidates(scored.entries, scored.numbers), scores, precedence, np.lexsort(keys))

    def _judged(
        self, judge: Judge, evidence: Evidence, support: Support, sighting: Sighting, count: int, reader: Reader | None
    ) -> Scored:
        repertoire, standing, describe = self.repertoire, evidence.standing, partial(_describe, evidence, reader)
        candidates, signals = judge.signals(sighting, evidence.proposals, describe, standing, repertoire.allowed, count)
        judged = judge.ranker.probabilities(signals)
        shares = repertoire.rivals.shares(sighting.cosines, candidates.entries)
        scored = blended(candidates, judged, signals[:, SEEN], shares, repertoire.unshowable, support, standing.lead)
        if repertoire.listed is None and support.is_foreign.any():  # The judge was taught in English.
            rows = np.flatnonzero(np.append(support.is_foreign, False)[scored.numbers])
            surprises = signals[rows, SURPRISE] if self.reader and self.reader.is_multilingual else None
            scored.scores[rows] = foreign(support.mined[scored.numbers[rows]], standing.foreign_lead, surprises)
        return scored

    def _unjudged(self, proposals: Proposals) -> Scored:
        entries, numbers = Candidates.of(proposals.words)
        mined = proposals.scores[numbers]
        return Scored(entries, numbers, self.convert(mined), mined, np.zeros(len(mined)), entries < 0)

    def _carried(self, scored: Scored, sighting: Sighting | None, count: int) -> Scored:
        """Return a list's terms. P2 gives each the scores of its synonyms and its narrower terms, besides its own.

        The first `count` of the list are there in any case, with a score of 0.
        """
        repertoire = self.repertoire

        def is_meant(entry: int) -> bool:
            """Tell whether the picture suits this entry better than any other of the same name.

            The judge gives a name's senses much the same score, but an orange sky is no food.
            """
            others = repertoire.namesakes(entry)
            return not others or bool(sighting and sighting.cosines[entry] >= sighting.cosines[others].max())

        rows = [
            (source, term, is_broader)
            for source, entry in enumerate(scored.entries.tolist())
            for term, is_broader in repertoire.terms(entry)
            if not is_broader or is_meant(entry)
        ]
        rows += [(-1, entry, False) for entry in islice(repertoire.listed or (), 2 * count)]
        sources, terms, is_broader = np.array(rows, np.int64).reshape(-1, 3).T.copy()
        shares = np.where(is_broader, _CARRIED, 1.0) * (sources >= 0)
        scores, mined, seen = (shares * own[sources] for own in (scored.scores, scored.mined, scored.seen))
        numbers = np.where(sources < 0, -1, scored.numbers[sources])
        return Scored(terms, numbers, scores, mined, seen, scored.is_doubtful[sources])


def _describe(evidence: Evidence, reader: Reader | None, number: int) -> Floats | None:
    if (vector := evidence.stored_vector(number)) is not None:
        return vector
    words, _, scores, _ = evidence.proposals
    return reader.read_word(words[number].text) if reader and scores[number] >= _WORTH_READING else None
