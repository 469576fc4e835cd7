"""Rank one picture's mined candidates together with the vocabulary's entries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from searchannot.annotation.vocabulary import Glossary, Reader
from searchannot.mining.arrays import Floats, Ints
from searchannot.mining.descriptions import Sighting
from searchannot.mining.judging import CARRIED, MINED, SEEN, Candidates, Standing
from searchannot.mining.proposals import Proposal
from searchannot.mining.scoring import LIKELY, led, proven, unjudged, vouched_for

# The tower reads a word in the time of a third of a picture, so only for a mined score of at least this.
_WORTH_READING = 0.2
# A broader term is a little less useful than the word that brought it in.
_CARRIED = 0.9


class Evidence(NamedTuple):
    """All that the collection says of one picture."""

    proposals: list[Proposal]
    #: By proposal: the least score that confirmed pictures give it, and what the preset orders it by.
    assured: Floats
    merit: Floats
    standing: Standing = Standing()
    #: From a proposal to the vector that the collection has stored for it.
    stored_vector: Callable[[Proposal], Floats | None] = lambda proposal: None


NO_EVIDENCE = Evidence([], np.empty(0), np.empty(0))


class Ranked(NamedTuple):
    """A picture's candidates, with the probability that each is true and useful, and the order to pick them in."""

    evidence: Evidence
    candidates: Candidates
    scores: Floats
    #: What the keywords that are picked are ordered by.
    merit: Floats
    order: Ints


@dataclass(frozen=True)
class Ranking:
    glossary: Glossary
    #: It reads the mined words that neither the vocabulary nor the collection has a vector for.
    reader: Reader | None
    #: From mined scores to the probability of being true, for want of a judge.
    convert: Callable[[Floats], Floats] = unjudged

    def sightings(self, vectors: Sequence[Floats]) -> list[Sighting] | list[None]:
        judge = self.glossary.judge
        return judge.descriptions.sightings(np.array(vectors)) if judge and vectors else [None] * len(vectors)

    def rank(self, evidence: Evidence, sighting: Sighting | None, count: int, *, may_read: bool) -> Ranked:
        """Score enough candidates for `count` keywords. Unless it `may_read` a mined word, it needs no model."""
        judge, standing = self.glossary.judge, evidence.standing
        if judge and sighting:
            describe = partial(_describe, evidence, self.reader if may_read else None)
            candidates, signals = judge.signals(
                sighting, evidence.proposals, describe, standing, self.glossary.allowed, count
            )
            # A list's term stands for the collection's synonyms and narrower words.
            mined = signals[:, MINED if self.glossary.listed is None else CARRIED].max(axis=1).astype(float) ** 2
            scores = vouched_for(judge.ranker.probabilities(signals), mined, standing.lead)
        else:
            candidates, mined = self._carried(evidence)
            scores = self.convert(mined)
        entries, numbers = candidates
        agreements = np.array([*(proposal.agreement for proposal in evidence.proposals), 0])[numbers]
        if self.glossary.thesaurus.names:  # Only a vocabulary in their language can tell which words are everyday.
            scores = np.where(entries < 0, proven(scores, agreements, standing.credit * bool(judge)), scores)
        assured = np.append(evidence.assured, 0)[numbers]
        scores = np.maximum(scores, assured)
        if judge and sighting:
            merit = led(scores, np.maximum(mined, assured), np.exp(signals[:, SEEN]), standing.lead)
        else:
            merit = evidence.merit[numbers]
        # Confirmed words and proven names are picked first, or ten likelier generalities would crowd them out.
        is_first = (assured >= LIKELY) | ((entries < 0) & (scores >= LIKELY) & bool(judge))
        order = np.lexsort((-merit, ~is_first))
        if self.glossary.listed is not None:
            order = order[(entries[order] >= 0) & self.glossary.allowed[entries[order]]]
        return Ranked(evidence, candidates, scores, merit, order)

    def _carried(self, evidence: Evidence) -> tuple[Candidates, Floats]:
        """Return the proposals and their mined scores, which P2 carries to a list's synonyms and broader terms."""
        glossary, rows = self.glossary, []
        for number, (word, _, score, _) in enumerate(evidence.proposals):
            rows += [(entry, number, score) for entry in word.entries or (-1,)]
        carried = [
            (related, number, _CARRIED * score)
            for entry, number, score in (rows if glossary.listed else ())
            for sense in glossary.senses(entry)
            for related in glossary.listed_by_sense.get(sense, ())
        ]
        entries, numbers, scores = np.array(rows + carried).reshape(-1, 3).T
        return Candidates(entries.astype(np.int64), numbers.astype(np.int64)), scores


def _describe(evidence: Evidence, reader: Reader | None, proposal: Proposal) -> Floats | None:
    if (vector := evidence.stored_vector(proposal)) is not None:
        return vector
    return reader.read_word(proposal.word.text) if reader and proposal.score >= _WORTH_READING else None
