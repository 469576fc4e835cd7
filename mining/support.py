"""Find the words of a picture's own text that the other pictures speak against.

Most sound captions have a word that no neighbour uses, so that alone proves little. It counts where the collection
knows the word well, and knows what its pictures look like.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Flags, Floats, Ints, kernel
from .keys import position_of
from .lexicon import SIGNALS, Appearance, Lexicon
from .vocabulary import Usage, Vocabulary

#: A word is supported if it is at least this likely, going by the neighbours.
LEAST_SUPPORT = 0.01
# Logistic regressions that tell planted words from sound ones, without a text tower and with one. The constant, which
# is last, is set so that under a tenth of sound texts are marked.
_WEIGHTS = np.array(
    [[-0.63, 0.12, 0.46, 0.44, -0.61, 0, 0, 0, -4.9], [-0.53, -0.31, 0.72, -0.11, -0.55, -0.56, -0.12, 0.83, -7.55]]
)
_EXCESS, _SURPRISE, _DESCRIBABILITY = map(SIGNALS.index, ("learned_excess", "described_surprise", "describability"))
# A word's uses count as in a collection of at most so many texts, since no more neighbours are mined in a larger one.
_MOST_TEXTS = 6000
# Where the rarest words together have fewer uses than this for each text, as in a closed vocabulary, any is suspect.
_RARE_USES = 0.02


@dataclass(frozen=True)
class WordCheck:
    """Checks the words of a text against how a collection uses them."""

    vocabulary: Vocabulary
    usage: Usage
    #: The number of texts that were counted.
    texts: int

    def unsupported(self, tokens: Ints, keys: Ints, scores: Floats, lexicon: Lexicon, seen: Appearance) -> list[int]:
        """Return the first token of each such content word or listed keyword. `keys` are the mined candidates."""
        tokens, terms, scores, count = _faint(tokens, self.vocabulary.terms, self.vocabulary.stop, keys, scores)
        if not len(tokens):
            return []
        signals, weights = lexicon.signals(terms, seen), _WEIGHTS[int(len(seen.described) > 0)]
        facts = self.usage.frequencies, max(self.texts, 1), self._most_rare_uses
        return list(tokens[_doubted(terms, scores, count, signals, lexicon.keys, weights, *facts)].tolist())

    @cached_property
    def _most_rare_uses(self) -> int:
        uses, words = np.unique(self.usage.frequencies[~self.vocabulary.stop], return_counts=True)
        return int(uses[np.cumsum(uses * words) <= _RARE_USES * self.texts].max(initial=0))


@kernel
def _faint(tokens: Ints, terms: Ints, stop: Flags, keys: Ints, scores: Floats) -> tuple[Ints, Ints, Floats, int]:
    """Return the token, term and score of each content word that lacks support, and the number of all content words."""
    firsts, found = np.empty((2, len(tokens)), np.int64)
    own, count = np.zeros(len(tokens)), 0
    for token in tokens:
        term = terms[token]
        if term >= 0 and not stop[term] and term not in found[:count]:
            firsts[count], found[count] = token, term
            for candidate, key in enumerate(keys):
                if key == term:
                    own[count] = scores[candidate]
            count += 1
    faint = np.flatnonzero(own[:count] < LEAST_SUPPORT)
    return firsts[faint], found[faint], own[faint], count


@kernel
def _doubted(
    terms: Ints,
    scores: Floats,
    count: int,
    signals: Floats,
    known: Ints,
    weights: Floats,
    frequencies: Ints,
    texts: int,
    most_rare_uses: int,
) -> Flags:
    """Return which words are likely to be wrong. Each of a text's `count` words has that much less of a chance."""
    doubted = np.empty(len(terms), np.bool_)
    for word, term in enumerate(terms):
        uses, surprise = max(frequencies[term], 1), signals[word, _SURPRISE]
        share, describability = (uses - 0.5) / texts, min(max(signals[word, _DESCRIBABILITY], 0.0), 3.0)
        values = (
            np.log(scores[word] + 1e-3),
            np.log(share),
            np.log(share * min(texts, _MOST_TEXTS)),
            1.0 * (position_of(known, term) >= 0),
            np.arcsinh(4 * signals[word, _EXCESS]),
            surprise,
            surprise * describability,
            describability,
            1.0,
        )
        doubted[word] = uses <= most_rare_uses or (np.array(values) * weights).sum() > np.log(count)
    return doubted
