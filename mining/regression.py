"""Fit the salience regression and the ranker to candidates that are known to be right or wrong."""

import warnings
from collections.abc import Callable, Iterable

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from .arrays import Flags, Floats, Ints
from .ranker import SIGNALS, Ranker

_FOLDS, _UNITS, _PENALTY, _ITERATIONS = 4, 16, 3.0, 150
# Most candidates are wrong and have hardly a vote. One in so many of those stands for the rest.
_THINNING, _FEW_VOTES = 8, 0.03
_Fold = tuple[Ranker, Floats]
_Map = Callable[[Callable[[int], _Fold], range], Iterable[_Fold]]


def fit_salience(properties: Floats, right: Flags) -> Floats:
    """The coefficient of each standardised property."""
    return np.asarray(LogisticRegression(C=0.1).fit(properties, right).coef_[0], float)


def fit_ranker(signals: Floats, right: Flags, queries: Ints, each: _Map = map) -> tuple[Ranker, Floats]:
    """Fit a collection's ranker to its mined candidates, as `fit_folds` does."""
    weights = np.where(right | (signals[:, SIGNALS.index("votes")] > _FEW_VOTES), 1, _THINNING)
    is_drawn = np.random.default_rng(0).random(len(right)) * weights < 1
    return fit_folds(signals, right, weights * is_drawn, queries, _UNITS, each)


def fit_folds(
    signals: Floats, right: Flags, weights: Floats, queries: Ints, units: int, each: _Map = map
) -> tuple[Ranker, Floats]:
    """Return the mean of one ranker for each fold, and each row's probability from the fold that left its query out.

    `each` is `map`, or one that uses threads.
    """
    mean, deviation = signals.mean(axis=0), signals.std(axis=0) + 1e-6
    bounds = signals.min(axis=0), signals.max(axis=0)

    def fit(fold: int) -> _Fold:
        training = (weights > 0) & (queries % _FOLDS != fold)
        network = MLPClassifier((units,), solver="lbfgs", alpha=_PENALTY, max_iter=_ITERATIONS, random_state=fold)
        network.fit((signals[training] - mean) / deviation, right[training], sample_weight=weights[training])
        hidden = network.coefs_[0] / deviation[:, None]
        bias = network.intercepts_[0] - mean @ hidden
        ranker = Ranker(*bounds, hidden, bias, network.coefs_[1][:, 0], network.intercepts_[1][0])
        return ranker, ranker.probabilities(signals[queries % _FOLDS == fold])

    rankers, held_out = [], np.empty(len(right))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Stopping early is meant.
        for fold, (ranker, probabilities) in enumerate(each(fit, range(_FOLDS))):
            rankers.append(ranker)
            held_out[queries % _FOLDS == fold] = probabilities
    together = Ranker(
        *bounds,
        hidden=np.hstack([ranker.hidden for ranker in rankers]),
        hidden_bias=np.hstack([ranker.hidden_bias for ranker in rankers]),
        output=np.hstack([ranker.output for ranker in rankers]) / _FOLDS,
        output_bias=np.mean([ranker.output_bias for ranker in rankers], axis=0),
    )
    return together, held_out
