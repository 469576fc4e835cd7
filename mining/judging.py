"""Judge mined keywords and a vocabulary's entries with one ranker: is each true of the picture, and useful?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .arrays import Flags, Floats, Ints, best_first, kernel
from .descriptions import Descriptions, Sighting
from .proposals import Proposal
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
_UNLISTED, _WORDS = np.array([name == "is_first_name" for name in FACTS], np.float32), FACTS.index("words")


class Candidates(NamedTuple):
    """The keywords in the running for one picture. Each is an entry, a proposal or both, with -1 for what it is not."""

    entries: Ints
    proposals: Ints

    @classmethod
    def of(cls, proposals: Sequence[Proposal]) -> "Candidates":
        """Return a candidate for each sense of each proposal."""
        pairs = [(entry, number) for number, own in enumerate(proposals) for entry in own.word.entries or (-1,)]
        return cls(*np.array(pairs, np.int64).reshape(-1, 2).T.copy())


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
        return self.credit * float(np.sqrt(self.nearness))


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
        proposals: Sequence[Proposal],
        describe: Callable[[Proposal], Floats | None],
        standing: Standing,
        allowed: Flags,
        count: int = 0,
    ) -> tuple[Candidates, Floats]:
        """Return the proposals and at least `count` of the `allowed` entries, with signals of shape (both, SIGNALS).

        `describe` gives the tower's vector for a proposal that is no entry, or None if the tower is not to read it.
        """
        entries, numbers = Candidates.of(proposals)
        unlisted = np.full((4, len(entries)), np.nan, np.float32)
        if others := [(row, proposals[numbers[row]]) for row in np.flatnonzero(entries < 0).tolist()]:
            unlisted[3, [row for row, _ in others]] = [len(proposal.word.stems) for _, proposal in others]
            if read := {row: vector for row, proposal in others if (vector := describe(proposal)) is not None}:
                vectors = np.array(list(read.values()), np.float32)
                unlisted[:3, list(read)] = vectors @ sighting.vector, *self.descriptions.moments(vectors)
        mined = np.array([proposal.score for proposal in proposals])[numbers]
        chosen, signals = _signals(
            sighting, self._tables, allowed, max(_SHORTLIST, 3 * count), entries, mined, unlisted, standing
        )
        return Candidates(chosen, np.concatenate([numbers, np.full(len(chosen) - len(numbers), -1)])), signals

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
        taught = np.full(len(senses), -1)
        taught[descriptions.taught] = np.arange(len(descriptions.taught))
        head_starts = 0.2 * self.written + 0.3 * facts["labelled"] + 6 * self.shares
        table = np.column_stack([facts[name] for name in FACTS]).astype(np.float32)
        shares, head_starts = self.shares.astype(np.float32), head_starts.astype(np.float32)
        means, deviations = descriptions.moments(descriptions.vectors)
        return _Tables(senses, broader, table, shares, taught, means, deviations, head_starts)


@kernel
def _signals(
    sighting: Sighting,
    tables: _Tables,
    allowed: Flags,
    count: int,
    proposed: Ints,
    mined: Floats,
    unlisted: Floats,
    standing: Standing,
) -> tuple[Ints, Floats]:
    """Return the candidates' entries, the `proposed` first, and their signals.

    `unlisted` has the cosine, mean, deviation and length of each that is proposed without an entry.
    """
    cosines, senses = sighting.cosines, tables.senses
    surprises = (cosines - tables.means) / tables.deviations
    fit, surprise, usual = _scale_of(cosines), _scale_of(surprises), _scale_of(tables.means)
    likeliest = np.flatnonzero(cosines > fit.best - 6 / _SHARPNESS * fit.deviation)
    softmax = np.exp(_SHARPNESS * (cosines[likeliest] - fit.best) / fit.deviation).astype(np.float64)
    seen, seen_below = _carried(likeliest, softmax / softmax.sum(), tables)
    voted, voted_below = _carried(proposed, mined, tables)

    promise = 0.6 * (cosines / fit.deviation + surprises / surprise.deviation) + tables.head_starts
    for entry in range(len(promise)):
        related = seen_below[senses[entry]] + voted[senses[entry]] + voted_below[senses[entry]]
        rise = sighting.rises[tables.taught[entry]] if tables.taught[entry] >= 0 else 0
        promise[entry] = promise[entry] + 6 * rise + min(10 * related, 2) if allowed[entry] else -np.inf
    promise[proposed[proposed >= 0]] = -np.inf
    entries = np.concatenate((proposed, best_first(promise, min(count, len(promise)))))

    signals = np.zeros((len(entries), len(SIGNALS)), np.float32)
    for row, entry in enumerate(entries):
        own, share, rise, relations = mined[row] if row < len(mined) else 0.0, 0.0, 0.0, (0.0, 0.0, 0.0, 0.0, 0.0)
        facts = signals[row, len(SIGNALS) - len(FACTS) :]
        if entry >= 0:
            cosine, mean, deviation = cosines[entry], tables.means[entry], tables.deviations[entry]
            sense, share, facts[:] = senses[entry], tables.shares[entry], tables.facts[entry]
            rise = sighting.rises[tables.taught[entry]] if tables.taught[entry] >= 0 else 0.0
            parent = tables.broader[sense, 0]
            above = seen[parent] + seen_below[parent] if parent >= 0 else 0.0
            relations = seen[sense], seen_below[sense], above, voted[sense], voted_below[sense]
        else:
            cosine, mean, deviation = unlisted[0, row], unlisted[1, row], unlisted[2, row]
            if np.isnan(cosine):  # A word that the tower has not read is like any other.
                cosine, mean, deviation = fit.mean, usual.mean, tables.deviations[0]
            facts[:] = _UNLISTED
            facts[_WORDS] = unlisted[3, row]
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
            np.sqrt(own),
            standing.trust,
            standing.nearness,
        )
        for column, value in enumerate(values):
            signals[row, column] = value
    return entries, signals


class _Scale(NamedTuple):
    mean: float
    deviation: float
    best: float


@kernel
def _scale_of(values: Floats) -> _Scale:
    total, squares, best = 0.0, 0.0, values[0]
    for position in range(len(values)):
        value = values[position]
        total, squares, best = total + value, squares + np.float64(value) ** 2, max(best, value)
    mean = total / len(values)
    return _Scale(mean, np.sqrt(max(squares / len(values) - mean**2, 0.0)) + 1e-9, np.float64(best))


@kernel
def _carried(entries: Ints, weights: Floats, tables: _Tables) -> tuple[Floats, Floats]:
    """Return, by sense, the chance that one of these entries names it, and that one names a narrower sense."""
    own, below = np.zeros(len(tables.broader)), np.zeros(len(tables.broader))
    for entry, weight in zip(entries, weights):  # noqa: B905 (numba has no `strict`)
        if entry >= 0:
            sense = tables.senses[entry]
            own[sense] += weight * (1 - own[sense])
            for above in tables.broader[sense]:
                if above < 0:
                    break
                below[above] += weight * (1 - below[above])
    return own, below
