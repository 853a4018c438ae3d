"""Turns the scores of several heads into calibrated probabilities, by a logistic regression on held-out scores."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats, softmax
from aia.core.storage import storable

# The precisions of the Gaussian priors: on a head's slope, on the log of a label's factor on that, and on a bias.
_SLOPE_PRECISION, _FACTOR_PRECISION, _BIAS_PRECISION = 0.1, 15.0, 0.1
# With a handful of rows of a label, the best slope may be negative by chance, which would reverse the ranking.
_LEAST_SLOPE = 0.05
_MANY_LABELS = 40
_MOST_STEPS = 40


@storable("stack")
@dataclass(frozen=True)
class Stack:
    """Adds up the heads' scores, each with a slope for every label.

    Exclusive labels get a softmax. Otherwise each label has its own sigmoid.
    """

    # A row for each head, and a column for each label.
    slopes: Floats
    bias: Floats
    is_exclusive: bool

    @staticmethod
    def fit(scores: Floats, targets: Floats, weights: Floats, is_exclusive: bool) -> "Stack":
        """Finds the posterior mode. `scores` has a matrix for each head, with the shape of `targets`.

        The first head's slopes stay positive. With no rows, the result is the mean of the heads.
        """
        from scipy.optimize import minimize

        heads, _, labels = scores.shape
        share = (weights @ targets + 1) / (weights.sum() + 2)
        odds = share if is_exclusive else share / (1 - share)
        prior = np.concatenate([np.full(heads, 1 / heads), np.zeros(heads * labels), np.log(odds)])
        sizes = [heads, heads * labels, labels]
        # Many exclusive labels share the rows, and their biases would fit the noise.
        of_bias = _BIAS_PRECISION * (min(labels, _MANY_LABELS) / 2 if is_exclusive else 1)
        precisions = np.repeat([_SLOPE_PRECISION, _FACTOR_PRECISION, of_bias], sizes)
        weighted = (weights[:, None] * targets).astype(np.float32)

        def unpacked(values: Floats) -> tuple[Stack, Floats]:
            shared, logs, bias = np.split(values.astype(np.float32), [heads, -labels])
            factors = np.exp(logs).reshape(heads, labels)
            return Stack(shared[:, None] * factors, bias, is_exclusive), factors

        def loss_and_gradient(values: Floats) -> tuple[float, Floats]:
            stack, factors = unpacked(values)
            logits = stack._logits(scores)
            top = logits.max(axis=1, keepdims=True) if is_exclusive else logits.clip(0)
            powers = np.exp(logits - top)
            totals = powers.sum(axis=1, keepdims=True) if is_exclusive else powers + np.exp(-top)
            loss = (weights @ (top + np.log(totals))).sum() - (weighted * logits).sum(dtype=np.float64)
            residuals = powers * (weights[:, None] / totals).astype(np.float32) - weighted
            of_slopes = np.einsum("hnk,nk->hk", scores, residuals)
            gradients = (of_slopes * factors).sum(axis=1), of_slopes * stack.slopes, residuals.sum(axis=0)
            pull = precisions * (values - prior)
            return loss + pull @ (values - prior) / 2, np.concatenate(gradients, axis=None) + pull

        lower = np.repeat([0.0, -3.0, -np.inf], sizes)
        lower[0] = _LEAST_SLOPE
        bounds = np.column_stack([lower, np.repeat([np.inf, 3.0, np.inf], sizes)])
        best = minimize(loss_and_gradient, prior, jac=True, bounds=bounds, options={"maxiter": _MOST_STEPS})
        return unpacked(best.x)[0]

    def probabilities(self, scores: Floats) -> Floats:
        logits = self._logits(scores)
        return softmax(logits) if self.is_exclusive else 1 / (1 + np.exp(-logits.clip(-50, 50)))

    def _logits(self, scores: Floats) -> Floats:
        logits: Floats = np.einsum("hnk,hk->nk", scores, self.slopes) + self.bias
        return logits
