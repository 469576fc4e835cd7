"""Choose the shortest code that still tells near neighbours apart.

A shorter code puts more points in a page, but its error caps the recall. The cap is predicted from a
sample: the gaps between true neighbours stand in for residuals, and each candidate size's error is
simulated on the distances.
"""

from bisect import bisect_left

import numpy as np

from .arrays import Floats
from .brute_force import brute_force
from .quantiser import importance_of, klt, pack_into_bytes

_QUERIES, _NEIGHBOURS = 128, 32
_WANTED_RECALL = 0.967
#: The error of a Lloyd quantiser on a unit Gaussian, by bits (Max 1960).
_LLOYD_ERROR = np.array([1, 0.3634, 0.1175, 0.03454, 0.009497, 0.002499, 0.000642, 0.000163, 0.000041])
# An index this small is read almost whole anyway, and too sparse a sample to predict from.
_FEWEST_POINTS = 512


def choose_code_bytes(sample: Floats) -> int:
    count, dimensions = sample.shape
    if count < _FEWEST_POINTS:
        return int(dimensions)
    random = np.random.default_rng(0)
    queries = sample[random.choice(count, _QUERIES, replace=False)]
    distances, rows = brute_force(sample, queries, 3 * _NEIGHBOURS + 1)
    distances, rows = distances[:, 1:], rows[:, 1:]  # The first is the query itself.
    gaps = (sample[rows] - queries[:, None]).reshape(-1, dimensions)
    squares = (gaps @ klt([gaps])) ** 2
    variances, noise = squares.mean(axis=0, dtype=np.float64), random.standard_normal(distances.shape)
    # A residual is half a gap, in square, and its gain scales it to its own query's neighbourhood.
    scales = distances.mean(axis=1, keepdims=True) / max(2 * variances.sum(), 1e-30)

    def recall(code_bytes: int) -> float:
        errors = variances * _LLOYD_ERROR[pack_into_bytes(importance_of(variances), code_bytes)[0]]
        estimates = distances + 2 * np.sqrt(scales * (squares @ errors).reshape(distances.shape)) * noise
        found = np.take_along_axis(distances, np.argsort(estimates)[:, :_NEIGHBOURS], 1)
        return float(np.mean(found <= distances[:, _NEIGHBOURS - 1 : _NEIGHBOURS]))

    return min(dimensions, max(4, bisect_left(range(dimensions + 1), _WANTED_RECALL, lo=1, key=recall)))
