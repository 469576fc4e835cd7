"""The ranker's network, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier

from searchannot.mining import regression


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(3))
def test_the_network_takes_the_steps_of_scikit_learns(monkeypatch, seed):
    monkeypatch.setattr(regression, "_ITERATIONS", 10)  # Rounding makes longer runs drift apart.
    random = np.random.default_rng(seed)
    inputs, weights = random.normal(size=(5000, 6)), random.choice([1, 8], 5000)
    right = inputs[:, 0] * inputs[:, 1] + inputs[:, 2] > random.logistic(size=5000)
    theirs = MLPClassifier((5,), solver="lbfgs", alpha=regression._PENALTY, max_iter=10, random_state=seed)
    theirs.fit(inputs, right, sample_weight=weights)
    ours = regression.fit_network(inputs, right, weights, 5, seed)
    for layer, slopes, biases in zip(ours, theirs.coefs_, theirs.intercepts_, strict=True):
        np.testing.assert_allclose(layer.ravel(), np.append(slopes, biases), atol=0.01)
