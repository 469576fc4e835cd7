"""Turn everything known of a candidate into the probability that the picture's own text would use it."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from . import lexicon
from .arrays import Floats, Ints, kernel
from .keys import position_of
from .miner import Mined
from .phrases import Phrases

SIGNALS = (
    "votes",
    "root_votes",
    "log_votes",
    "log_texts",
    "log_frequency",
    "nearest_holder",
    "nearest_neighbour",
    "words",
    "salience",
    "p1_p2",
    "p2",
    *lexicon.SIGNALS,
)
LOG_FREQUENCY = SIGNALS.index("log_frequency")


def candidate_signals(
    mined: Mined, exponents: Floats, frequencies: Ints, own: Ints, omega: float, appearance: Floats
) -> Floats:
    """Return each candidate's SIGNALS. A text's similarity is exp(-exponent); `appearance` is the lexicon's signals.

    `frequencies` is by term, and counts one text too many for the terms in the sorted array `own`.
    """
    p = mined.probabilities
    return _signals(mined.phrases, mined.salience, p.terms, p.p1, p.p2, exponents, frequencies, own, omega, appearance)


@kernel
def _signals(
    phrases: Phrases,
    saliences: Floats,
    terms: Ints,
    p1: Floats,
    p2: Floats,
    exponents: Floats,
    frequencies: Ints,
    own: Ints,
    omega: float,
    appearance: Floats,
) -> Floats:
    signals, least_salience = np.empty((len(terms), len(SIGNALS)), np.float32), np.inf
    for salience in saliences:
        least_salience = min(least_salience, salience)
    for candidate in range(len(signals)):
        # A word that only its concept brought in has no votes, texts or holder, and the least salience.
        votes, texts, nearest_holder, salience = 0.0, 0, 0.0, least_salience
        if candidate < len(saliences):
            votes, texts, salience = phrases.votes[candidate], phrases.text_counts[candidate], saliences[candidate]
            holder = phrases.holders[phrases.occurrence_starts[candidate]]
            nearest_holder = np.exp(exponents[0] - exponents[holder])
        words, rarest = 0, np.inf
        for step in range(terms.shape[1]):
            term = terms[candidate, step]
            if term >= 0:
                words, rarest = words + 1, min(rarest, max(frequencies[term] - (position_of(own, term) >= 0), 0))
        values = (
            votes,
            np.sqrt(votes),
            np.log(votes + 0.005),
            np.log(texts + 1.0),
            np.log(rarest + 0.5),
            nearest_holder,
            -exponents[0],
            float(words),
            salience,
            np.sqrt(omega * p1[candidate] + (1 - omega) * p2[candidate]),
            np.sqrt(p2[candidate]),
        )
        for column, value in enumerate(values):
            signals[candidate, column] = value
        for column in range(appearance.shape[1]):
            signals[candidate, len(values) + column] = appearance[candidate, column]
    return signals


@dataclass(frozen=True)
class Ranker:
    """A logistic regression with one layer of rectified units."""

    #: Signals are held within the range that was seen in fitting, since the units extrapolate wildly.
    lowest: Floats
    highest: Floats
    hidden: Floats
    hidden_bias: Floats
    output: Floats
    output_bias: Floats

    def probabilities(self, signals: Floats) -> Floats:
        return _probabilities(np.asarray(signals, np.float32), *self._layers, float(self.output_bias))

    @cached_property
    def _layers(self) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        plain = partial(np.ascontiguousarray, dtype=np.float32)
        return plain(self.lowest), plain(self.highest), plain(self.hidden), plain(self.hidden_bias), plain(self.output)

    @classmethod
    def general(cls) -> "Ranker":
        """Return the ranker of a collection too small to fit one. It gives about a candidate's share of the votes."""
        weights = np.zeros((len(SIGNALS), 1))
        for signal, weight in {"votes": 2.0, "log_votes": 0.95, "salience": 0.05}.items():
            weights[SIGNALS.index(signal)] = weight
        highest = np.where(np.array(SIGNALS) == "votes", 1, np.inf)
        # The bias keeps the one unit above 0, which makes this a plain logistic regression.
        return cls(np.full(len(SIGNALS), -np.inf), highest, weights, np.array([30.0]), np.ones(1), np.array(-30.4))


@kernel
def _probabilities(
    signals: Floats, lowest: Floats, highest: Floats, hidden: Floats, biases: Floats, output: Floats, output_bias: float
) -> Floats:
    held = np.empty(signals.shape, np.float32)
    for row in range(len(held)):
        for column in range(len(lowest)):
            held[row, column] = min(max(signals[row, column], lowest[column]), highest[column])
    units, probabilities = np.dot(held, hidden), np.empty(len(held))
    for row in range(len(held)):
        total = np.float32(0)
        for unit in range(len(output)):
            total += max(units[row, unit] + biases[unit], np.float32(0)) * output[unit]
        probabilities[row] = 1 / (1 + np.exp(min(max(-output_bias - np.float64(total), -30.0), 30.0)))
    return probabilities
