"""Fit the salience regression and the ranker to candidates that are known to be right or wrong."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from .arrays import Flags, Floats, Ints
from .ranker import SIGNALS, Ranker

_FOLDS, _UNITS, _PENALTY, _ITERATIONS = 4, 16, 3.0, 150
# Most candidates are wrong and have hardly a vote. One in so many of those stands for the rest.
_THINNING, _FEW_VOTES = 8, 0.03
_ROWS_IN_CACHE = 4096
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
        inputs = (signals[training] - mean) / deviation
        first, second = fit_network(inputs, right[training], weights[training], units, fold)
        hidden = first[:-1] / deviation[:, None]
        ranker = Ranker(*bounds, hidden, first[-1] - mean @ hidden, second[:-1], second[-1])
        return ranker, ranker.probabilities(signals[queries % _FOLDS == fold])

    rankers, held_out = [], np.empty(len(right))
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


def fit_network(inputs: Floats, right: Flags, weights: Floats, units: int, seed: int) -> tuple[Floats, Floats]:
    """Fit one layer of rectifiers by L-BFGS. Return its weights and the output's, each with the biases last.

    The loss and the start are those of scikit-learn's MLPClassifier, which takes several times as long for a step.
    """
    width, total, random = inputs.shape[1], float(weights.sum()), np.random.RandomState(seed)
    columns = np.vstack([inputs.T, np.ones(len(inputs))], dtype=np.float32).copy(order="C")
    shares, signs = (weights / total).astype(np.float32), np.where(right, -1, 1).astype(np.float32)
    penalties = _PENALTY / total * np.repeat([1, 0, 1, 0], [width * units, units, units, 1])

    def layers(flat: Floats) -> tuple[Floats, Floats]:
        return flat[: -units - 1].reshape(-1, units), flat[-units - 1 :]

    def loss_and_slopes(flat: Floats) -> tuple[float, Floats]:
        first, second = layers(flat.astype(np.float32))
        loss, slopes = float(penalties @ flat**2) / 2, penalties * flat
        by_first, by_second = layers(slopes)
        for start in range(0, len(inputs), _ROWS_IN_CACHE):
            run = slice(start, start + _ROWS_IN_CACHE)
            hidden = np.maximum(first.T @ columns[:, run], 0)
            wrong = signs[run] * (second[:-1] @ hidden + second[-1])  # The log-odds of the wrong answer
            loss += float(np.sum(shares[run] * (np.maximum(wrong, 0) + np.log1p(np.exp(-abs(wrong)))), dtype=float))
            errors = shares[run] * signs[run] * expit(wrong)
            by_first += columns[:, run] @ ((hidden > 0) * errors).T * second[:-1]
            by_second += np.append(hidden @ errors, errors.sum())
        return loss, slopes

    limits = np.sqrt(6 / np.repeat([width + units, units + 1], [(width + 1) * units, units + 1]))
    options = {"maxiter": _ITERATIONS, "gtol": 1e-4}
    return layers(
        minimize(loss_and_slopes, random.uniform(-limits, limits), jac=True, method="L-BFGS-B", options=options).x
    )
