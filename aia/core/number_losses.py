"""The losses of a number. Truths are scaled so that buying nothing loses 1, whatever the label's unit."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats, Truths
from aia.core.storage import storable

# The columns of a belief. The spread is the error to expect: its root mean square, or its mean, as the loss is.
ESTIMATE, SPREAD = range(2)
POWERS = {"squared": 2, "absolute": 1}


@storable("distance-loss")
@dataclass(frozen=True)
class DistanceLoss:
    """
    >>> belief = np.array([[1.0, 0.5]])
    >>> DistanceLoss("squared").observed(belief, np.array([4.0])), DistanceLoss("squared").expected(belief)
    (array([9.]), array([0.25]))
    """

    name: str

    span = 1.0

    @property
    def power(self) -> int:
        return POWERS[self.name]

    def of(self, errors: Floats) -> Floats:
        losses: Floats = np.abs(errors) ** self.power
        return losses

    def best_constant(self, numbers: Floats) -> float:
        return float(np.mean(numbers, dtype=np.float64) if self.power == 2 else np.median(numbers))

    def answers(self, belief: Floats) -> Truths:
        return belief[:, ESTIMATE]

    def expected(self, belief: Floats) -> Floats:
        return self.of(belief[:, SPREAD])

    def observed(self, belief: Floats, labels: Truths) -> Floats:
        return self.of(belief[:, ESTIMATE] - labels)

    def expected_by(self, belief: Floats, fuller: Floats) -> Floats:
        """Exact for the squared loss. For the absolute, where the estimates agree and where they lie far apart."""
        return self.of(np.hypot(belief[:, ESTIMATE] - fuller[:, ESTIMATE], fuller[:, SPREAD]))

    def smoothed(self, belief: Floats, fuller: Floats) -> Floats:
        return (self.expected(belief) + self.expected_by(belief, fuller)) / 2

    def largest_difference(self, differences: Floats) -> Floats:
        """No test can allow for errors of any size, so it allows for the largest seen, and at least one span."""
        largest: Floats = np.maximum(differences.max(axis=1), self.span)
        return largest
