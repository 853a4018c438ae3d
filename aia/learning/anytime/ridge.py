"""One ridge regression for each action, with a tied, cross-validated penalty (section 3.3)."""

from functools import cache

import numpy as np

from aia.core.arrays import Floats, Ints

FOLDS = 3
_STEP = 4.0
_LOWEST, FIRST_PENALTY, _HIGHEST = _STEP**-2, _STEP**3, _STEP**9


class _Regression:
    """The normal equations of one action, fold by fold."""

    def __init__(self, features: Floats, targets: Floats, folds: Ints) -> None:
        self.basis = None
        if len(features) < features.shape[1]:
            # The solution lies in the span of the samples, which for a wide table is far smaller.
            self.basis, triangle = np.linalg.qr(features.T)
            features = triangle.T
        pieces = [(features[folds == fold], targets[folds == fold]) for fold in range(FOLDS)]
        self.grams = np.array([x.T @ x for x, _ in pieces], np.float64)
        self.moments = np.array([y @ x for x, y in pieces], np.float64)

    def held_out_error(self, penalty: float) -> float:
        """The squared error, less the sum of squared targets, which no penalty changes."""
        gram, moment = self.grams.sum(axis=0), self.moments.sum(axis=0)
        error = 0.0
        for held_gram, held_moment in zip(self.grams, self.moments, strict=True):
            weights = _solve(gram - held_gram, moment - held_moment, penalty)
            error += weights @ (held_gram @ weights - 2 * held_moment)
        return error

    def weights(self, penalty: float) -> Floats:
        weights = _solve(self.grams.sum(axis=0), self.moments.sum(axis=0), penalty)
        return weights if self.basis is None else self.basis @ weights


def ridge_per_action(
    features: Floats, actions: Ints, targets: Floats, folds: Ints, count: int, penalty: float
) -> tuple[Floats, float]:
    """A column of weights for each of `count` actions, and their penalty, searched downhill from the given one."""
    taken = {action: np.flatnonzero(actions == action) for action in np.unique(actions)}
    regressions = {action: _Regression(features[own], targets[own], folds[own]) for action, own in taken.items()}

    @cache
    def error(penalty: float) -> float:
        return sum(regression.held_out_error(penalty) for regression in regressions.values())

    for step in (_STEP, 1 / _STEP):
        while _LOWEST <= penalty * step <= _HIGHEST and error(penalty * step) < error(penalty):
            penalty *= step
    theta = np.zeros((features.shape[1], count))
    for action, regression in regressions.items():
        theta[:, action] = regression.weights(penalty)
    return theta, penalty


def _solve(gram: Floats, moment: Floats, penalty: float) -> Floats:
    """The caller gives up `gram`."""
    from scipy.linalg.lapack import dposv

    gram.flat[:: len(gram) + 1] += penalty
    _, weights, failed = dposv(gram.T, moment, lower=True, overwrite_a=True)
    # Rounding can outweigh a tiny penalty. Such a fit predicts nothing, and loses the search.
    return np.zeros(len(moment)) if failed else np.asarray(weights)
