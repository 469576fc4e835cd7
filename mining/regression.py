"""Fit the salience regression and the ranker to candidates that are known to be right or wrong."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from .arrays import Flags, Floats, Ints, kernel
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
            hidden = first.T @ columns[:, run]
            wrong = signs[run] * _rectified_sums(hidden, second)  # The log-odds of the wrong answer
            exponentials = np.exp(-abs(wrong))
            loss += float(np.sum(shares[run] * (np.maximum(wrong, 0) + np.log1p(exponentials)), dtype=float))
            by_second += _send_back(hidden, wrong, exponentials, shares[run] * signs[run])
            by_first += columns[:, run] @ hidden.T * second[:-1]
        return loss, slopes

    limits = np.sqrt(6 / np.repeat([width + units, units + 1], [(width + 1) * units, units + 1]))
    options = {"maxiter": _ITERATIONS, "gtol": 1e-4}
    return layers(
        minimize(loss_and_slopes, random.uniform(-limits, limits), jac=True, method="L-BFGS-B", options=options).x
    )


@kernel
def _rectified_sums(hidden: Floats, output: Floats) -> Floats:
    """Return each column's log-odds, given the units' inputs in rows, and the output's weights with its bias last."""
    sums = np.full(hidden.shape[1], output[-1], np.float32)
    for unit in range(len(hidden)):
        weight = output[unit]
        for column in range(len(sums)):
            sums[column] += weight * max(hidden[unit, column], np.float32(0))
    return sums


@kernel
def _send_back(hidden: Floats, wrong: Floats, exponentials: Floats, signed_shares: Floats) -> Floats:
    """Return the slopes of the output's weights, and leave in `hidden` each column's error where a unit was active.

    `exponentials` is exp(-|wrong|), which NumPy makes several times as fast as numba.
    """
    errors, slopes, zero = np.empty_like(wrong), np.empty(len(hidden) + 1, np.float32), np.float32(0)
    for column, small in enumerate(exponentials):
        errors[column] = (
            signed_shares[column] * (small if wrong[column] < 0 else np.float32(1)) / (np.float32(1) + small)
        )
    for unit in range(len(hidden)):
        total = zero
        for column in range(len(errors)):
            error = errors[column]
            passed = error if hidden[unit, column] > 0 else zero
            total += passed * hidden[unit, column]
            hidden[unit, column] = passed
        slopes[unit] = total
    slopes[-1] = errors.sum()
    return slopes
