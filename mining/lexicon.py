"""What the commonest phrases look like: two vectors each, to be multiplied with a query's.

One is learned from the collection, by ridge regression from a picture's vector to whether its text
has the phrase. The other, where the encoder has a text tower, is that tower's reading of the phrase.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mining.arrays import Floats, Ints
from mining.keys import LONGEST_PHRASE, all_phrases, find_keys, phrase_keys
from mining.vocabulary import Texts, Usage, Vocabulary

SIGNALS = ("learned", "learned_excess", "described", "described_surprise", "described_lead", "describability")
_RIDGE = 1.0
_FEWEST_PHRASE_USES = 5


class Looks(NamedTuple):
    """What the lexicon says of each of its phrases, for one query."""

    learned: Floats
    described: Floats
    shares: Floats
    describability: Floats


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

    def looks(self, vectors: Floats) -> list[Looks]:
        slopes, descriptions = self._widened
        learned = self.shares + (vectors - self.centre) @ slopes.T
        described = vectors[:, : descriptions.shape[1]] @ descriptions.T
        return [Looks(*scores, self.shares, self.describability) for scores in zip(learned, described, strict=True)]

    def signals(self, keys: Ints, looks: Looks | None) -> Floats:
        """Shape (keys, SIGNALS). A phrase that the lexicon lacks gets zeros."""
        places, known = find_keys(self.keys, keys)
        signals = np.zeros((len(keys), len(SIGNALS)))
        if looks and len(places := places[known]):
            learned, described, shares = looks.learned[places], looks.described[places], looks.shares[places]
            surprise = (described - self.means[places]) / self.deviations[places]
            usual_surprise = np.mean((looks.described - self.means) / self.deviations)
            signals[known] = np.column_stack(
                [
                    learned,
                    (learned - shares) / np.sqrt(shares + 1e-4),
                    surprise,
                    surprise - usual_surprise,
                    np.exp(20 * (described - looks.described.max())),
                    looks.describability[places],
                ]
            )
        return signals

    @cached_property
    def _widened(self) -> tuple[Floats, Floats]:
        return self.slopes.astype(np.float32), self.descriptions.astype(np.float32)


@dataclass(frozen=True)
class FittedLexicon:
    """A lexicon, and what it takes to score its own training pictures as if they had been left out."""

    lexicon: Lexicon
    vectors: Floats
    #: A sparse matrix of shape (pictures, phrases).
    holds: Any
    leverages: Floats

    def left_out(self, picture: int) -> Looks:
        lexicon, leverage, pictures = self.lexicon, self.leverages[picture], len(self.vectors)
        [looks], own = lexicon.looks(self.vectors[picture : picture + 1]), self.holds[[picture]].toarray()[0]
        surprise, counts = (looks.described - lexicon.means) / lexicon.deviations, lexicon.shares * pictures
        return Looks(
            learned=(looks.learned - leverage * own) / (1 - leverage),
            described=looks.described,
            shares=np.maximum(counts - own, 0) / pictures,
            describability=(lexicon.describability * (counts + 2) - own * surprise) / (counts + 2 - own),
        )


def choose_phrases(sample: Texts, vocabulary: Vocabulary, usage: Usage, most: int) -> Ints:
    """The terms of the commonest words, and of longer phrases for a fifth of the places; in order of key."""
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
    places, known = find_keys(keys, phrase_keys(phrases))
    uses = sparse.csr_array((np.ones(known.sum()), (owners[known], places[known])), shape=(len(vectors), len(keys)))
    holds, centre = (uses > 0).astype(np.float32), vectors.sum(axis=0) / pictures
    counts, centred = np.maximum(holds.sum(axis=0), 0.5), vectors - centre
    covariance = (centred.T @ centred).astype(np.float64)
    ridge = _RIDGE * 2 * np.trace(covariance) / pictures or 1.0  # In units of the typical squared distance.
    whitened = centred @ np.linalg.inv(covariance + ridge * np.eye(len(covariance))).astype(np.float32)

    described = slice(descriptions.shape[1])
    variances = ((descriptions @ covariance[described, described]) * descriptions).sum(axis=1) / pictures
    deviations = np.sqrt(np.maximum(variances, 0)) + 1e-6
    lexicon = Lexicon(
        keys=keys,
        centre=centre,
        shares=(counts / pictures).astype(np.float32),
        slopes=(holds.T @ whitened).astype(np.float32),
        descriptions=descriptions.astype(np.float16),
        means=(descriptions @ centre[described]).astype(np.float32),
        deviations=deviations.astype(np.float32),
        describability=(((holds.T @ centred[:, described]) * descriptions).sum(axis=1) / deviations / (counts + 2)),
    )
    leverages = np.minimum(np.einsum("ij,ij->i", whitened, centred) + 1 / pictures, 0.99)
    return FittedLexicon(lexicon, vectors, holds, leverages)
