"""Linear discriminant analysis on a network's inputs, with the covariance shrunk towards its diagonal.

It estimates little more than each class's mean. So it beats a network where the rows are few and noisy for the
number of classes and columns.
"""

import numpy as np

from aia.core.anonymity import FEWEST_PEOPLE
from aia.core.arrays import Floats, Ints
from aia.predictors.network import MaskedNetwork
from aia.predictors.network_inputs import InputEncoding
from aia.predictors.perceptron import Perceptron

# Given more rows than this allows, the network has enough to learn from.
_MOST_CELLS = 5_000_000
_LEAST_VARIANCE = 1e-6


def fit_discriminant(encoding: InputEncoding, values: Floats, labels: Ints, classes: int) -> MaskedNetwork:
    """Fits the discriminant to whole rows in a random order, and returns it as a network with no hidden layer."""
    from scipy.sparse import csr_array

    rows = min(len(labels), 1 + _MOST_CELLS // len(encoding.columns))
    # The encoding may be dense or sparse.
    inputs, labels = csr_array(encoding(values[:rows])).toarray().astype(np.float64), labels[:rows]
    centre, scale = inputs.mean(axis=0), np.sqrt(inputs.var(axis=0) + _LEAST_VARIANCE)
    inputs -= centre
    inputs /= scale

    counts = np.bincount(labels, minlength=classes)
    members = csr_array((1 / counts[labels], (labels, np.arange(rows))), shape=(classes, rows))
    # The mean of a few rows would reveal them, so their class gets the mean of all rows.
    means = members @ inputs * (counts >= FEWEST_PEOPLE)[:, None]
    inputs -= means[labels]
    directions = 2 * _solve_with_ridge(inputs / np.sqrt(rows), means.T)

    weights = directions / scale[:, None]
    biases = np.log(counts + 0.5) - np.einsum("ki,ik->k", means, directions) / 2 - centre @ weights
    layer = Perceptron((weights.astype(np.float32),), (biases,), np.zeros(weights.shape, np.float32))
    return MaskedNetwork(encoding, layer)


def _solve_with_ridge(residuals: Floats, targets: Floats) -> Floats:
    """Solves (R'R + I) x = targets. With fewer rows than columns, the Woodbury identity keeps the system small.

    >>> _solve_with_ridge(np.array([[1.0, 0.0]]), np.array([[4.0], [4.0]])).ravel().tolist()
    [2.0, 4.0]
    """
    rows, columns = residuals.shape
    if rows >= columns:
        return np.linalg.solve(residuals.T @ residuals + np.eye(columns), targets)
    by_row = np.linalg.solve(residuals @ residuals.T + np.eye(rows), residuals @ targets)
    solution: Floats = targets - residuals.T @ by_row
    return solution
