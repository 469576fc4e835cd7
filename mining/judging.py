"""Judge mined keywords and a vocabulary's entries with one ranker: is each true of the picture, and useful?"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from .arrays import Flags, Floats, Ints, Positions, Scale, best_first, inlined, kernel, scale_of
from .descriptions import Descriptions, Sighting
from .proposals import Proposals, Word
from .ranker import Ranker
from .thesaurus import Thesaurus

#: What is known of a word before any picture is seen.
FACTS = ("labelled", "written", "is_first_name", "narrower_count", "depth", "words", "is_entry")
SIGNALS = (
    # The tower's cosine: standardised over this picture's entries, and first over pictures; and each less the best.
    *("fit", "fit_behind", "surprise", "surprise_behind", "usual_fit"),
    # The regression that labelled pictures taught.
    *("taught", "taught_excess"),
    # P2 over the thesaurus: the tower's softmax and then the mined scores, each carried to related terms.
    *("seen_in_synonyms", "seen_in_narrower", "seen_in_broader", "mined_in_synonyms", "mined_in_narrower"),
    *("mined", "trust", "nearness"),
    *FACTS,
)
#: The columns of the logarithm of the tower's softmax, and of its cosine standardised over pictures.
SEEN, SURPRISE = SIGNALS.index("seen_in_synonyms"), SIGNALS.index("surprise")
_SHORTLIST, _SHARPNESS = 80, 1.6
_TRANSLATES, _COMMONNESS = 0.65, 0.03
# The facts of a mined word that the vocabulary lacks, but for its length.
_UNLISTED, _WORDS = np.array([name == "is_first_name" for name in FACTS], np.float32), SIGNALS.index("words")
_FIRST_FACT = len(SIGNALS) - len(FACTS)


class Candidates(NamedTuple):
    """The keywords in the running for one picture. Each is an entry, a proposal or both, with -1 for what it is not."""

    entries: Ints
    proposals: Ints

    @classmethod
    def of(cls, words: Sequence[Word]) -> "Candidates":
        """Return a candidate for each sense of each proposal's word."""
        senses = [word.entries or (-1,) for word in words]
        numbers = [number for number, own in enumerate(senses) for _ in own]
        return cls(np.fromiter(chain.from_iterable(senses), np.int64, len(numbers)), np.array(numbers, np.int64))


class Standing(NamedTuple):
    """What a collection's word is worth for one picture. Each is from 0 to 1."""

    #: How well the collection's text describes its pictures.
    trust: float = 0.0
    #: How well it knows this one.
    nearness: float = 0.0
    #: How far to believe very near neighbours that agree. A collection too small to measure is given the benefit.
    credit: float = 0.0
    #: The most that it may lead, which is less for one of many subjects.
    say: float = 0.0

    @property
    def lead(self) -> float:
        return self.trust * self.nearness * self.say

    @property
    def foreign_lead(self) -> float:
        """The lead of a collection that is not in English. It is greater, as the vocabulary is no substitute."""
        return self.credit * math.sqrt(self.nearness)


class _Tables(NamedTuple):
    senses: Ints
    broader: Ints
    #: By entry: FACTS, the share of labelled pictures that have it, and its position among those taught or -1.
    facts: Floats
    shares: Floats
    taught: Ints
    #: By entry: the mean and deviation of its cosine with pictures, and its head start for the shortlist.
    means: Floats
    deviations: Floats
    head_starts: Floats
    taught_entries: Ints
    #: The scale of the means.
    usual: Scale


@dataclass(frozen=True)
class Judge:
    thesaurus: Thesaurus
    #: By entry: the share of labelled pictures that have it, and the logarithm of its uses in web captions.
    shares: Floats
    written: Floats
    descriptions: Descriptions
    ranker: Ranker

    def signals(
        self,
        sighting: Sighting,
        proposals: Proposals,
        describe: Callable[[int], Floats | None],
        standing: Standing,
        allowed: Flags,
        count: int = 0,
    ) -> tuple[Candidates, Floats]:
        """Return the proposals and at least `count` of the `allowed` entries, with signals of shape (both, SIGNALS).

        `describe` gives the tower's vector for a proposal that is no entry, by its number, or None if it has none.
        """
        proposed, unlisted = Candidates.of(proposals.words), np.full((4, len(proposals.words)), np.nan, np.float32)
        if others := proposed.proposals[proposed.entries < 0].tolist():
            unlisted[3] = [len(word.stems) for word in proposals.words]
            if read := {number: vector for number in others if (vector := describe(number)) is not None}:
                vectors = np.array(list(read.values()), np.float32)
                unlisted[:3, list(read)] = vectors @ sighting.vector, *self.descriptions.moments(vectors)
        count = max(_SHORTLIST, 3 * count)
        return _signals(sighting, self._tables, allowed, count, proposed, proposals.scores, unlisted, standing)

    def translations(self, vectors: Floats) -> Ints:
        """Return the entry that each foreign word means, or -1: the one whose cosines rise and fall with its own.

        Of several that nearly do, the commonest is the likeliest meaning.
        """
        own, others = (self.descriptions.spread @ each.T for each in (vectors, self.descriptions.vectors))
        correlations = (own / np.linalg.norm(own, axis=0)).T @ (others / np.linalg.norm(others, axis=0))
        best = (correlations + _COMMONNESS * np.log1p(500 * self.shares)).argmax(axis=1)
        return np.where(correlations[np.arange(len(best)), best] >= _TRANSLATES, best, -1)

    @cached_property
    def _tables(self) -> _Tables:
        senses, broader, descriptions = self.thesaurus.senses, self.thesaurus.broader, self.descriptions
        facts = {
            "labelled": np.log1p(500 * self.shares),
            "written": self.written,
            "is_first_name": np.diff(senses, prepend=-1) > 0,
            "narrower_count": np.log1p(np.bincount(broader[broader >= 0], minlength=len(broader)))[senses],
            "depth": np.count_nonzero(broader >= 0, axis=1)[senses],
            "words": [name.count(" ") + 1 for name in self.thesaurus.names],
            "is_entry": np.ones(len(senses)),
        }
        taught = np.full(len(senses), -1, np.int32)
        taught[descriptions.taught] = np.arange(len(descriptions.taught))
        head_starts = 0.2 * self.written + 0.3 * facts["labelled"] + 6 * self.shares
        table = np.column_stack([facts[name] for name in FACTS]).astype(np.float32)
        shares, head_starts = self.shares.astype(np.float32), head_starts.astype(np.float32)
        means, deviations = descriptions.moments(descriptions.vectors)
        links = senses.astype(np.uint32), broader.astype(np.int32)
        return _Tables(
            *links,
            table,
            shares,
            taught,
            means,
            deviations,
            head_starts,
            descriptions.taught.astype(np.uint32),
            scale_of(means),
        )


@kernel
def _signals(
    sighting: Sighting,
    tables: _Tables,
    allowed: Flags,
    count: int,
    proposed: Candidates,
    mined: Floats,
    unlisted: Floats,
    standing: Standing,
) -> tuple[Candidates, Floats]:
    """Return the candidates, the `proposed` first, and their signals.

    `mined` and `unlisted` are by proposal. The second has the cosine, mean, deviation and length of each non-entry.
    """
    cosines, rises, senses, usual = sighting.cosines, sighting.rises, tables.senses, tables.usual
    surprises = np.empty(len(cosines), np.float32)
    for entry in range(len(cosines)):
        surprises[entry] = (cosines[entry] - tables.means[entry]) / tables.deviations[entry]
    fit, surprise = scale_of(cosines), scale_of(surprises)
    seen, seen_below, voted, voted_below = np.zeros((4, len(tables.broader)), np.float32)
    likeliest, softmax = _softmax(cosines, fit)
    for position, entry in enumerate(likeliest):
        _carry(senses[entry], softmax[position], tables.broader, seen, seen_below)
    for position, entry in enumerate(proposed.entries):
        if entry >= 0:
            _carry(senses[entry], np.float32(mined[proposed.proposals[position]]), tables.broader, voted, voted_below)

    promise, related = np.empty(len(cosines), np.float32), np.empty(len(seen), np.float32)
    for sense in range(len(related)):
        related[sense] = min(np.float32(10) * (seen_below[sense] + voted[sense] + voted_below[sense]), np.float32(2))
    of_fit, of_surprise = np.float32(0.6 / fit.deviation), np.float32(0.6 / surprise.deviation)
    for entry in range(len(promise)):
        own = of_fit * cosines[entry] + of_surprise * surprises[entry] + tables.head_starts[entry]
        promise[entry] = own if allowed[entry] else np.float32(-np.inf)
    for entry in range(len(promise)):
        promise[entry] += related[senses[entry]]
    for position, entry in enumerate(tables.taught_entries):
        promise[entry] += np.float32(6) * rises[position]
    for entry in proposed.entries:
        promise[entry] = -np.inf if entry >= 0 else promise[entry]
    shortlist = best_first(promise, min(count, len(promise)))
    entries = np.concatenate((proposed.entries, shortlist))
    numbers = np.concatenate((proposed.proposals, np.full(len(shortlist), -1)))

    signals = np.zeros((len(entries), len(SIGNALS)), np.float32)
    for row, entry in enumerate(entries):
        number, share, rise, relations = numbers[row], 0.0, 0.0, (0.0, 0.0, 0.0, 0.0, 0.0)
        for column in range(len(FACTS)):
            signals[row, _FIRST_FACT + column] = tables.facts[entry, column] if entry >= 0 else _UNLISTED[column]
        if entry >= 0:
            cosine, mean, deviation = cosines[entry], tables.means[entry], tables.deviations[entry]
            sense, share = senses[entry], tables.shares[entry]
            rise = rises[tables.taught[entry]] if tables.taught[entry] >= 0 else 0.0
            parent = tables.broader[sense, 0]
            above = seen[parent] + seen_below[parent] if parent >= 0 else 0.0
            relations = seen[sense], seen_below[sense], above, voted[sense], voted_below[sense]
        else:
            cosine, mean, deviation = unlisted[0, number], unlisted[1, number], unlisted[2, number]
            if np.isnan(cosine):  # A word that the tower has not read is like any other.
                cosine, mean, deviation = fit.mean, usual.mean, tables.deviations[0]
            signals[row, _WORDS] = unlisted[3, number]
        values = (
            (cosine - fit.mean) / fit.deviation,
            (cosine - fit.best) / fit.deviation,
            ((cosine - mean) / deviation - surprise.mean) / surprise.deviation,
            ((cosine - mean) / deviation - surprise.best) / surprise.deviation,
            (mean - usual.mean) / usual.deviation,
            share + rise,
            rise / np.sqrt(share + 0.01),
            np.log(relations[0] + 1e-4),
            np.log(relations[1] + 1e-4),
            np.log(relations[2] + 1e-4),
            np.sqrt(relations[3]),
            np.sqrt(relations[4]),
            np.sqrt(mined[number]) if number >= 0 else 0.0,
            standing.trust,
            standing.nearness,
        )
        for column, value in enumerate(values):
            signals[row, column] = value
    return Candidates(entries, numbers), signals


@kernel
def _softmax(cosines: Floats, fit: Scale) -> tuple[Positions, Floats]:
    """Return the entries that have any weight to speak of in the tower's softmax, and those weights."""
    likeliest, count, least = np.empty(len(cosines), np.uint32), 0, fit.best - 6 / _SHARPNESS * fit.deviation
    for entry in range(len(cosines)):
        likeliest[np.uint32(count)] = entry
        count += cosines[entry] > least
    weights, total = np.empty(count, np.float32), 0.0
    for position in range(count):
        weights[position] = np.exp(np.float32(_SHARPNESS / fit.deviation * (cosines[likeliest[position]] - fit.best)))
        total += weights[position]
    for position in range(count):
        weights[position] /= total
    return likeliest[:count], weights


@inlined
def _carry(sense: int, weight: np.float32, broader: Ints, own: Floats, below: Floats) -> None:
    """Add an entry to the chances, by sense, that some entry names it, and that some entry names a narrower one."""
    own[sense] += weight * (np.float32(1) - own[sense])
    for above in broader[sense]:
        if above < 0:
            break
        below[np.uint32(above)] += weight * (np.float32(1) - below[np.uint32(above)])
