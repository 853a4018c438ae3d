"""Task losses."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from aia.core.arrays import Floats, Ints, Truths
from aia.core.storage import storable

SMALLEST_PROBABILITY = 1e-7
_MANY_CLASSES = 64


def safe_log(probabilities: Floats) -> Floats:
    logs: Floats = np.log(np.maximum(probabilities, SMALLEST_PROBABILITY))
    return logs


def entropy(belief: Floats) -> Floats:
    entropies: Floats = -np.einsum("nk,nk->n", belief, safe_log(belief))
    return entropies


def entropy_share(belief: Floats) -> Floats:
    """Of the entropy of a uniform guess."""
    shares: Floats = entropy(belief) / np.log(belief.shape[1])
    return shares


def divergence(belief: Floats, base: Floats) -> Floats:
    """KL(belief || base) for each row."""
    divergences: Floats = np.einsum("nk,nk->n", belief, safe_log(belief) - safe_log(base))
    return divergences


class Loss(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def span(self) -> float:
        """The range of the loss, of which drops and tolerances are shares."""

    def answers(self, belief: Floats) -> Truths:
        """The answer with the least expected loss."""

    def expected(self, belief: Floats) -> Floats:
        """The loss of that answer if the belief is right."""

    def observed(self, belief: Floats, labels: Truths) -> Floats: ...

    def expected_by(self, belief: Floats, fuller: Floats) -> Floats:
        """The loss of the belief's answer if a fuller belief is right."""

    def smoothed(self, belief: Floats, fuller: Floats) -> Floats:
        """The mean observed loss when the label is drawn from the belief or, as often, from a fuller one."""

    def largest_difference(self, differences: Floats) -> Floats | float | None:
        """How much more one answer can lose than another, in spans; None where it can only be -1, 0 or 1.

        `differences` has a row of those seen for each policy, for a loss that has no bound of its own.
        """


class ClassLoss(Loss, Protocol):
    def stakes(self, classes: int) -> Floats:
        """How much a mistake on each true class matters."""


@storable("matrix-loss")
@dataclass(frozen=True)
class MatrixLoss:
    """A loss for each true class (rows) and answer (columns).

    >>> missed_is_worse = MatrixLoss("custom", np.array([[0.0, 1.0], [10.0, 0.0]]), 10.0)
    >>> missed_is_worse.answers(np.array([[0.8, 0.2], [0.95, 0.05]])).tolist()
    [1, 0]
    """

    name: str
    matrix: Floats
    span: float

    def stakes(self, classes: int) -> Floats:
        regrets: Floats = (self.matrix - self.matrix.min(axis=1, keepdims=True)).sum(axis=1)
        return regrets

    def answers(self, belief: Floats) -> Ints:
        if self._misses is None:
            answers: Ints = (belief @ self.matrix).argmin(axis=1)
        else:
            answers = (belief * self._misses).argmax(axis=1)
        return answers

    def expected(self, belief: Floats) -> Floats:
        if self._misses is None:
            least: Floats = np.minimum.reduce(self.matrix.T.dot(belief.T))
        else:
            at_stake = belief * self._misses
            least = at_stake.sum(axis=1) - at_stake.max(axis=1)
        return least

    def observed(self, belief: Floats, labels: Ints) -> Floats:
        return self.matrix[labels, self.answers(belief)]

    def expected_by(self, belief: Floats, fuller: Floats) -> Floats:
        losses: Floats = np.einsum("nk,nk->n", fuller, self.matrix.T[self.answers(belief)])
        return losses

    def smoothed(self, belief: Floats, fuller: Floats) -> Floats:
        return self.expected_by(belief, (belief + fuller) / 2)

    def largest_difference(self, differences: Floats) -> float | None:
        if np.isin(self.matrix, (0, self.span)).all():
            return None
        return float(np.ptp(self.matrix, axis=1).max() / self.span)

    @cached_property
    def _misses(self) -> Floats | None:
        """The loss of missing each class, where all wrong answers are alike. It spares many classes the matrix."""
        if len(self.matrix) < _MANY_CLASSES:
            return None
        misses: Floats = self.matrix.max(axis=1)
        return (
            misses
            if np.array_equal(self.matrix, misses[:, None] * ~np.eye(len(misses), dtype=bool))
            else None
        )


@storable("log-loss")
@dataclass(frozen=True)
class LogLoss:
    """Unbounded, so its span is taken as the loss of a uniform guess."""

    span: float
    name: str = "log"

    def stakes(self, classes: int) -> Floats:
        return np.ones(classes)

    def answers(self, belief: Floats) -> Ints:
        answers: Ints = belief.argmax(axis=1)
        return answers

    def expected(self, belief: Floats) -> Floats:
        return entropy(belief)

    def observed(self, belief: Floats, labels: Ints) -> Floats:
        return -safe_log(belief[np.arange(len(labels)), labels])

    def expected_by(self, belief: Floats, fuller: Floats) -> Floats:
        losses: Floats = -np.einsum("nk,nk->n", fuller, safe_log(belief))
        return losses

    def smoothed(self, belief: Floats, fuller: Floats) -> Floats:
        return self.expected_by(belief, (belief + fuller) / 2)

    def largest_difference(self, differences: Floats) -> float:
        return float(-np.log(SMALLEST_PROBABILITY) / self.span)
