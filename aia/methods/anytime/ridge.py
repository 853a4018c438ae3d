"""Fits the Q-function: a ridge regression per action, all with one cross-validated penalty (Karayev et al., 3.3)."""

from functools import cache
from itertools import pairwise

import numpy as np

from aia.core.arrays import Floats, Ints

FOLDS = 3
_STEP = 4.0
_LOWEST, FIRST_PENALTY, _HIGHEST = _STEP**-2, _STEP**3, _STEP**9
_SHARED_PENALTY = 1.0
_SHARED_SAMPLES = 20_000


class _NormalEquations:
    """The normal equations of one action, fold by fold, from samples that are sorted by fold."""

    def __init__(self, features: Floats, targets: Floats, folds: Ints) -> None:
        self.basis = None
        if len(features) < features.shape[1]:
            # The solution lies in the span of the samples, which for a wide table is far smaller.
            self.basis, triangle = np.linalg.qr(features.T)
            features = triangle.T
        pieces = [slice(*ends) for ends in pairwise(np.searchsorted(folds, range(FOLDS + 1)))]
        grams = np.array([features[piece].T @ features[piece] for piece in pieces], np.float64)
        moments = np.array([targets[piece] @ features[piece] for piece in pieces], np.float64)
        self.gram, self.moment = grams.sum(axis=0), moments.sum(axis=0)
        self.folds = list(zip(grams, moments, strict=True))

    def held_out_error(self, penalty: float) -> float:
        """Returns the cross-validated squared error, less a constant that no penalty changes."""
        error = 0.0
        for gram, moment in self.folds:
            weights = _solve(self.gram - gram, self.moment - moment, penalty)
            error += weights @ (gram @ weights - 2 * moment)
        return error

    def weights(self, penalty: float) -> Floats:
        weights = _solve(self.gram.copy(), self.moment, penalty)
        return weights if self.basis is None else self.basis @ weights


def ridge_per_action(
    features: Floats,
    actions: Ints,
    targets: Floats,
    folds: Ints,
    count: int,
    penalty: float,
    search: bool = True,
) -> tuple[Floats, float]:
    """Returns a column of weights for each of `count` actions, and the penalty that they were fitted with.

    That is the given `penalty` or, with `search`, the best one near it.
    """
    in_order = np.argsort(actions * FOLDS + folds, kind="stable")
    taken = np.split(in_order, np.bincount(actions, minlength=count).cumsum()[:-1])
    regressions = {
        action: _NormalEquations(features.take(own, 0), targets[own], folds[own])
        for action, own in enumerate(taken)
        if len(own)
    }

    @cache
    def error(penalty: float) -> float:
        return sum(regression.held_out_error(penalty) for regression in regressions.values())

    for step in (_STEP, 1 / _STEP) if search else ():
        while _LOWEST <= penalty * step <= _HIGHEST and error(penalty * step) < error(penalty):
            penalty *= step
    theta = np.zeros((features.shape[1], count), features.dtype)
    for action, regression in regressions.items():
        theta[:, action] = regression.weights(penalty)
    return theta, penalty


def state_values(features: Floats, actions: Ints, returns: Floats, theta: Floats | None) -> Floats:
    """Returns each state's estimated value, from one regression over all actions, as a baseline for its return.

    Subtracting the baseline shifts all Q values of a state alike. It is most of a return, so fitting it separately
    for each action would add noise that hides their differences. The last fitted advantages (`theta`) are removed
    from the returns first. Otherwise the state, which predicts the policy's action, would be credited with the
    action's effect.
    """
    some = slice(None, None, 1 + len(returns) // _SHARED_SAMPLES)
    x = np.ascontiguousarray(features[some])
    y = returns[some] - (0 if theta is None else np.einsum("nd,nd->n", x, theta.T[actions[some]]))
    return features @ _solve((x.T @ x).astype(np.float64), y @ x, _SHARED_PENALTY).astype(features.dtype)


def _solve(gram: Floats, moment: Floats, penalty: float) -> Floats:
    """Solves a ridge regression, and overwrites `gram`."""
    from scipy.linalg.lapack import dposv

    gram.flat[:: len(gram) + 1] += penalty
    _, weights, failed = dposv(gram.T, moment, lower=True, overwrite_a=True)
    # Rounding can outweigh a tiny penalty. Such a fit predicts nothing, and loses the search.
    return np.zeros(len(moment)) if failed else np.asarray(weights)
