"""What the commonest phrases look like: two vectors each, to be multiplied with a query's.

One is learned from the collection, by ridge regression from a picture's vector to whether its text
has the phrase. The other, where the encoder has a text tower, is that tower's reading of the phrase.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .arrays import Floats, Ints, kernel
from .keys import LONGEST_PHRASE, NO_KEYS, all_phrases, find_keys, phrase_keys, position_of
from .vocabulary import Texts, Usage, Vocabulary

SIGNALS = ("learned", "learned_excess", "described", "described_surprise", "described_lead", "describability")
_RIDGE = 1.0
_FEWEST_PHRASE_USES = 5
_ROWS_AT_ONCE = 4096


class Appearance(NamedTuple):
    """One query, as the lexicon sees it."""

    centred: Floats
    #: Its cosine with the text tower's vector for each phrase, their highest, and the mean of them standardised.
    described: Floats
    best_described: float
    usual_surprise: float
    #: For a picture of the collection, whose own text must not give the answer away: that text's keys, sorted.
    own: Ints = NO_KEYS
    #: If the lexicon was fitted on it: its leverage there, and the number of pictures.
    leverage: float = 0.0
    pictures: int = 0


#: For a query that has no vector.
BLIND = Appearance(np.empty(0, np.float32), np.empty(0, np.float32), 0.0, 0.0)


@dataclass(frozen=True)
class Lexicon:
    #: The phrases, in rising order. The other arrays have a row for each.
    keys: Ints
    centre: Floats
    #: The share of texts that hold it, and the regression's slopes from there.
    shares: Floats
    slopes: Floats
    #: The text tower's vectors, which have no columns if there is none; and the mean and deviation
    #: of their cosine with the collection's pictures.
    descriptions: Floats
    means: Floats
    deviations: Floats
    #: The mean standardised cosine with the pictures that have it: high for "zebra", low for "nice".
    describability: Floats

    def appearances(self, vectors: Floats) -> list[Appearance]:
        descriptions, _ = self._tables
        centred = np.asarray(vectors - self.centre, np.float32)
        if not descriptions.size:
            return [Appearance(own, *BLIND[1:]) for own in centred]
        described = np.asarray(vectors[:, : descriptions.shape[1]], np.float32) @ descriptions.T
        surprises = described @ (1 / self.deviations) / len(self.keys) - (self.means / self.deviations).mean()
        return list(map(Appearance, centred, described, described.max(axis=1).tolist(), surprises.tolist()))

    def signals(self, keys: Ints, appearance: Appearance) -> Floats:
        """Return each phrase's SIGNALS. A phrase that the lexicon lacks gets zeros."""
        if not len(appearance.centred):
            return np.zeros((len(keys), len(SIGNALS)))
        return _signals(keys, appearance, self.keys, self.slopes, self._tables[1])

    @cached_property
    def _tables(self) -> tuple[Floats, Floats]:
        facts = np.column_stack([self.shares, self.means, self.deviations, self.describability])
        return self.descriptions.astype(np.float32), facts.astype(float)


@kernel
def _signals(keys: Ints, appearance: Appearance, known: Ints, slopes: Floats, facts: Floats) -> Floats:
    signals, centred = np.zeros((len(keys), len(SIGNALS))), appearance.centred
    for candidate, key in enumerate(keys):
        position = position_of(known, key)
        if position < 0:
            continue
        share, mean, deviation = facts[position, 0], facts[position, 1], facts[position, 2]
        describability = facts[position, 3]
        rise, described = np.float32(0), appearance.described[position] if len(appearance.described) else 0.0
        for dimension in range(len(centred)):
            rise += centred[dimension] * slopes[np.uint64(position), dimension]
        learned, surprise = share + rise, (described - mean) / deviation
        if appearance.pictures:  # As if the regression had been fitted without this picture.
            own, count = 1.0 if position_of(appearance.own, key) >= 0 else 0.0, share * appearance.pictures
            learned = (learned - appearance.leverage * own) / (1 - appearance.leverage)
            share = max(count - own, 0.0) / appearance.pictures
            describability = (describability * (count + 2) - own * surprise) / (count + 2 - own)
        excess, lead = (learned - share) / np.sqrt(share + 1e-4), np.exp(20 * (described - appearance.best_described))
        for column, signal in enumerate(
            (learned, excess, surprise, surprise - appearance.usual_surprise, lead, describability)
        ):
            signals[candidate, column] = signal
    return signals


@dataclass(frozen=True)
class FittedLexicon:
    """A lexicon, and what it takes to score its own training pictures as if they had been left out."""

    lexicon: Lexicon
    #: Of the first pictures, or of all.
    vectors: Floats
    #: A sparse matrix of shape (pictures, phrases).
    holds: Any
    leverages: Floats

    def left_out(self, picture: int) -> Appearance:
        [appearance] = self.lexicon.appearances(self.vectors[picture : picture + 1])
        held = self.holds.indices[self.holds.indptr[picture] : self.holds.indptr[picture + 1]]
        own = np.sort(self.lexicon.keys[held])
        return appearance._replace(own=own, leverage=float(self.leverages[picture]), pictures=len(self.leverages))


def choose_phrases(sample: Texts, vocabulary: Vocabulary, usage: Usage, most: int) -> Ints:
    """Return the terms of the commonest words, and of longer phrases for a fifth of them; in order of key."""
    phrases, _ = all_phrases(sample, vocabulary)
    phrases = phrases[phrases[:, 1] >= 0]
    _, firsts, uses = np.unique(phrase_keys(phrases), return_index=True, return_counts=True)
    common = np.argsort(-uses, kind="stable")[: most // 5]
    phrases = phrases[firsts[common[uses[common] >= _FEWEST_PHRASE_USES]]]
    frequencies = np.where(vocabulary.stop, 0, usage.frequencies)
    words = np.argsort(-frequencies, kind="stable")[: min(most - len(phrases), int(np.count_nonzero(frequencies)))]
    chosen = np.vstack([phrases, np.pad(words[:, None], ((0, 0), (0, LONGEST_PHRASE - 1)), constant_values=-1)])
    return chosen[np.argsort(phrase_keys(chosen))]


def fit_lexicon(keys: Ints, descriptions: Floats, vectors: Floats, phrases: Ints, owners: Ints) -> FittedLexicon:
    """Fit the phrases `keys`, given the pictures' `vectors` and the output of `all_phrases` on their texts."""
    from scipy import sparse

    pictures = max(len(vectors), 1)
    positions, known = find_keys(keys, phrase_keys(phrases))
    uses = sparse.csr_array((np.ones(known.sum()), (owners[known], positions[known])), shape=(len(vectors), len(keys)))
    holds, centre = (uses > 0).astype(np.float32), vectors.sum(axis=0) / pictures
    counts, centred = np.maximum(holds.sum(axis=0), 0.5), vectors - centre
    covariance = (centred.T @ centred).astype(np.float64)
    ridge = _RIDGE * 2 * np.trace(covariance) / pictures or 1.0  # In units of the typical squared distance.
    inverse = np.linalg.inv(covariance + ridge * np.eye(len(covariance))).astype(np.float32)
    sums = holds.T @ centred

    described = slice(descriptions.shape[1])
    variances = ((descriptions @ covariance[described, described]) * descriptions).sum(axis=1) / pictures
    deviations = np.sqrt(np.maximum(variances, 0)) + 1e-6
    lexicon = Lexicon(
        keys=keys,
        centre=centre,
        shares=(counts / pictures).astype(np.float32),
        slopes=(sums @ inverse).astype(np.float32),
        descriptions=descriptions.astype(np.float16),
        means=(descriptions @ centre[described]).astype(np.float32),
        deviations=deviations.astype(np.float32),
        describability=((sums[:, described] * descriptions).sum(axis=1) / deviations / (counts + 2)),
    )
    runs = np.array_split(centred, len(centred) // _ROWS_AT_ONCE + 1)
    leverages = np.concatenate([np.einsum("ij,ij->i", run @ inverse, run) for run in runs])
    return FittedLexicon(lexicon, vectors, holds, np.minimum(leverages + 1 / pictures, 0.99))
