"""The probability that a text belongs to its picture, from the cosines of a text tower.

A plain cosine is high for any text on the right subject, and some texts and pictures score high with everything. So
it is set against the picture's cosines with a vocabulary, and the text's with the picture's neighbours and with others.
"""

import re

import numpy as np

from .arrays import Floats
from .cleaning import clean_prose
from .debris import is_placeholder
from .tokens import prose_runs

NEIGHBOURS = 32
#: A text whose match is lower than this is more likely wrong than right.
DOUBTFUL = 0.5
_NEAREST, _BEST_PICTURES, _BEST_WORDS, _LONGEST = 8, 10, 100, 1000
_JOINS = re.compile(r"[-_/|.;]+")
#: From the signals to the log-likelihoods that a text is a similar picture's and an unrelated one's, each against its
#: being the picture's own: `python -m bench.match fit`.
_WEIGHTS = np.array(
    [[-1.32, -0.15, -0.04, 0.35, 0.0, 1.0, -0.39, 0.85], [-2.09, -0.91, 0.36, -1.53, 0.98, 0.97, 0.9, -2.91]]
)
# The kinds' shares start from here, which counts for so many texts.
_USUAL_SHARES, _USUAL_TEXTS = np.array([0.9, 0.05, 0.05]), 30
# A collection so dense that a neighbour's text fits as well as a picture's own looks just like one whose texts were
# swapped between neighbours. So that share is bounded by the share of unrelated texts, which does show, within these.
_MOST_SWAPPED = 0.05, 0.15


def sentence_of(text: str) -> str:
    """Return what the tower is to read of a text, which is nothing if it has no words, as "DSC_2481" has none.

    The tower drops punctuation, which would run a slug's words together.
    """
    if is_placeholder(text := text[:_LONGEST]) or not prose_runs(text):
        return ""
    return " ".join(_JOINS.sub(" ", clean_prose(text)).split())


def signals_of(own: float, words: Floats, neighbours: Floats, others: Floats) -> Floats:
    """Return one pair's signals, in units of the spread of its picture's cosines, which suits any tower.

    `own` is the pair's cosine, and `words` the picture's with a vocabulary. `neighbours`, nearest first, and `others`
    are the text's with other pictures. Where there are none, the vocabulary stands in for them.
    """
    best_words = np.sort(words)[-_BEST_WORDS:].mean()
    neighbours = neighbours if len(neighbours) else np.array([best_words])
    best = np.sort(np.concatenate([neighbours, others]))[-_BEST_PICTURES:]
    cosines = own, words.mean(), best_words, neighbours[:_NEAREST].mean(), neighbours.mean(), best[-1], best.mean()
    return np.append(np.array(cosines) / words.std(), 1)


def probabilities(signals: Floats, shares: Floats) -> Floats:
    """Return for each pair the probability of each kind, in a collection that has these shares of them."""
    logits = np.pad(signals @ _WEIGHTS.T, ((0, 0), (1, 0)))
    odds = shares * np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def shares_in(signals: Floats) -> Floats:
    """Estimate the share of each kind from a sample of pairs, by expectation-maximisation."""
    shares = _USUAL_SHARES
    for _ in range(50 * bool(len(signals))):
        counts = probabilities(signals, shares).sum(axis=0) + _USUAL_TEXTS * _USUAL_SHARES
        most = np.clip(counts[2] / (counts[0] + counts[2]), *_MOST_SWAPPED)
        counts[1] = min(counts[1], counts[0] * most / (1 - most))
        shares = counts / counts.sum()
    return shares
