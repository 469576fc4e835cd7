"""Rank one picture's mined candidates together with the vocabulary's entries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from searchannot.annotation.vocabulary import Reader, Repertoire
from searchannot.mining.arrays import Flags, Floats, Ints
from searchannot.mining.descriptions import Sighting
from searchannot.mining.judging import SEEN, SURPRISE, Candidates, Judge, Standing
from searchannot.mining.proposals import Proposal
from searchannot.mining.scoring import LIKELY, behind_own_language, foreign, led, proven, raised, unjudged, useful

# The tower reads a word in the time of a third of a picture, so only for a mined score of at least this.
_WORTH_READING = 0.2
# A broader term is less useful than the word that brought it in.
_CARRIED = 0.75
# The tower does not see a word to which the judge gives less than this.
_UNSEEN = 0.1


@dataclass(frozen=True)
class Evidence:
    """All that the collection says of one picture."""

    proposals: list[Proposal]
    #: By proposal: the least score that confirmed pictures give it, and what the preset orders it by.
    assured: Floats
    merit: Floats
    standing: Standing = Standing()  # noqa: RUF009
    #: From a proposal to the vector that the collection has stored for it.
    stored_vector: Callable[[Proposal], Floats | None] = lambda proposal: None

    @cached_property
    def facts(self) -> Floats:
        """The proposals' mined scores, agreements, and whether each is foreign and everyday, in four rows.

        The last column is 0, for a candidate that is no proposal.
        """
        rows = [(own.score, own.agreement, own.word.is_foreign, own.word.is_everyday) for own in self.proposals]
        return np.array([*rows, (0.0, 0.0, 0.0, 0.0)]).T


NO_EVIDENCE = Evidence([], np.empty(0), np.empty(0))


class Ranked(NamedTuple):
    """A picture's candidates, with the probability that each is true and useful, and the order to pick them in."""

    evidence: Evidence
    candidates: Candidates
    scores: Floats
    #: What the keywords that are picked are ordered by: their scores, except under a paper's preset.
    precedence: Floats
    order: Ints


class _Scored(NamedTuple):
    """By candidate: its entry and proposal, its score and mined score, the tower's softmax, and if it needs proof."""

    entries: Ints
    numbers: Ints
    scores: Floats
    mined: Floats
    seen: Floats
    is_doubtful: Flags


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
        if (judge := self.repertoire.judge) and sighting:
            scored = self._judged(judge, evidence, sighting, count, self.reader if may_read else None)
        else:
            scored = self._unjudged(evidence)
        if self.repertoire.listed is not None:
            scored = self._carried(scored, sighting, count if judge else 0)
        entries, numbers, scores, mined, seen, is_doubtful = scored
        standing, (agreements, is_foreign, is_everyday) = evidence.standing, evidence.facts[1:, numbers]
        # An everyday word is no name, so the word of a collection that leads will do, or of one in another language.
        waived = is_everyday * np.maximum(is_foreign, standing.lead * bool(judge) * (entries < 0))
        proof = proven(scores, mined, agreements, standing.credit if judge else 0)
        scores = np.where(is_doubtful, np.maximum(proof, proof + waived * (scores - proof)), scores)
        lead = standing.lead
        if judge and self.repertoire.listed is None and is_foreign.any():
            scores, lead = behind_own_language(scores, is_foreign > 0, numbers >= 0), standing.foreign_lead
        scores = np.maximum(scores, assured := np.append(evidence.assured, 0)[numbers])
        merit = led(scores, np.maximum(mined, assured), seen, lead) if judge else evidence.merit[numbers]
        # Confirmed words and proven names are picked first, or ten likelier generalities would crowd them out.
        is_first = (assured >= LIKELY) | ((entries < 0) & (is_everyday == 0) & (scores >= LIKELY) & bool(judge))
        order = np.lexsort((-scores, -merit, ~is_first))
        scores = np.maximum(useful(scores, merit, lead), assured) if judge else scores
        return Ranked(evidence, Candidates(entries, numbers), scores, merit if self.is_published else scores, order)

    def _judged(
        self, judge: Judge, evidence: Evidence, sighting: Sighting, count: int, reader: Reader | None
    ) -> _Scored:
        repertoire, standing, describe = self.repertoire, evidence.standing, partial(_describe, evidence, reader)
        (entries, numbers), signals = judge.signals(
            sighting, evidence.proposals, describe, standing, repertoire.allowed, count
        )
        judged, (mined, agreements, is_foreign, _) = judge.ranker.probabilities(signals), evidence.facts[:, numbers]
        shares = np.maximum(repertoire.rivals.shares(sighting.cosines, entries), agreements)
        scores = shares * raised(judged, mined, standing.lead)
        if repertoire.listed is None and is_foreign.any():  # The judge was taught in English.
            surprises = signals[:, SURPRISE] if self.reader and self.reader.is_multilingual else None
            scores = np.where(is_foreign, foreign(mined, standing.foreign_lead, surprises), scores)
        # An entry that the tower does not see here may be a name too, as "puma" is on a shoe.
        is_doubtful = (entries < 0) | ((numbers >= 0) & (judged < _UNSEEN)) | repertoire.unshowable[entries]
        return _Scored(entries, numbers, scores, shares * mined, np.exp(signals[:, SEEN]), is_doubtful)

    def _unjudged(self, evidence: Evidence) -> _Scored:
        entries, numbers = Candidates.of(evidence.proposals)
        mined = evidence.facts[0, numbers]
        return _Scored(entries, numbers, self.convert(mined), mined, np.zeros(len(mined)), entries < 0)

    def _carried(self, scored: _Scored, sighting: Sighting | None, count: int) -> _Scored:
        """Return a list's terms. P2 gives each the scores of its synonyms and its narrower terms, besides its own.

        The first `count` of the list are there in any case, with a score of 0.
        """
        repertoire = self.repertoire

        def is_meant(entry: int) -> bool:
            """The judge gives a name's senses much the same score, but an orange sky is no food."""
            others = repertoire.namesakes(entry)
            return not others or bool(sighting and sighting.cosines[entry] >= sighting.cosines[others].max())

        rows = [
            (source, term, is_broader)
            for source, entry in enumerate(scored.entries.tolist())
            for term, is_broader in repertoire.terms(entry)
            if not is_broader or is_meant(entry)
        ]
        rows += [(-1, entry, False) for entry in islice(repertoire.listed or (), 2 * count)]
        sources, terms, is_broader = np.array(rows, np.int64).reshape(-1, 3).T
        shares = np.where(is_broader, _CARRIED, 1.0) * (sources >= 0)
        scores, mined, seen = (shares * own[sources] for own in (scored.scores, scored.mined, scored.seen))
        numbers = np.where(sources < 0, -1, scored.numbers[sources])
        return _Scored(terms, numbers, scores, mined, seen, scored.is_doubtful[sources])


def _describe(evidence: Evidence, reader: Reader | None, proposal: Proposal) -> Floats | None:
    if (vector := evidence.stored_vector(proposal)) is not None:
        return vector
    return reader.read_word(proposal.word.text) if reader and proposal.score >= _WORTH_READING else None
