"""Turn everything known of a candidate into the probability that the picture's own text would use it."""

from dataclasses import dataclass

import numpy as np

from mining import lexicon
from mining.arrays import Floats, Ints
from mining.miner import Mined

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


def candidate_signals(mined: Mined, similarities: Floats, frequencies: Ints, omega: float, looks: Floats) -> Floats:
    """Shape (candidates, SIGNALS). `frequencies` is by term, and `looks` is the lexicon's signals."""
    phrases, terms = mined.phrases, mined.probabilities.terms
    nearest_holders = np.searchsorted(mined.texts.starts, phrases.occurrences[phrases.occurrence_starts[:-1]]) - 1
    # A word that only its concept brought in has no votes, texts or holder, and the least salience.
    own = np.tile([0, 0, 0, mined.salience.min()], (len(terms), 1))
    own[: len(phrases.votes)] = np.column_stack(
        [phrases.votes, phrases.text_counts, similarities[nearest_holders], mined.salience]
    )
    votes, texts, nearest_holder, salience = own.T
    rarest = np.where(terms >= 0, frequencies[terms], frequencies[terms[:, :1]]).min(axis=1)
    return np.column_stack(
        [
            votes,
            np.sqrt(votes),
            np.log(votes + 0.005),
            np.log1p(texts),
            np.log(rarest + 0.5),
            nearest_holder / similarities[0],
            np.full(len(terms), np.log(similarities[0])),
            (terms >= 0).sum(axis=1),
            salience,
            np.sqrt(mined.probabilities.mixed(omega)),
            np.sqrt(mined.probabilities.p2),
            looks,
        ]
    ).astype(np.float32)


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
        units = np.maximum(np.clip(signals, self.lowest, self.highest) @ self.hidden + self.hidden_bias, 0)
        return np.asarray(1 / (1 + np.exp(-np.clip(units @ self.output + self.output_bias, -30, 30))))

    @classmethod
    def general(cls) -> "Ranker":
        """For a collection too small to fit: a probability close to the candidate's share of the votes."""
        weights = np.zeros((len(SIGNALS), 1))
        for signal, weight in {"votes": 2.0, "log_votes": 0.95, "salience": 0.05}.items():
            weights[SIGNALS.index(signal)] = weight
        highest = np.where(np.array(SIGNALS) == "votes", 1, np.inf)
        # The bias keeps the one unit above 0, which makes this a plain logistic regression.
        return cls(np.full(len(SIGNALS), -np.inf), highest, weights, np.array([30.0]), np.ones(1), np.array(-30.4))
