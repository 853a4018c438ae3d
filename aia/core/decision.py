"""From a belief about classes to the class that is answered."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.losses import Loss, MatrixLoss


@dataclass(frozen=True)
class Decision:
    """The class of the least expected loss. With a threshold, the positive class is the answer from there up only.

    >>> zero_one = MatrixLoss("zero-one", 1 - np.eye(2), 1.0)
    >>> Decision(zero_one, 1, 0.1).answers(np.array([[0.8, 0.2], [0.95, 0.05]])).tolist()
    [1, 0]
    """

    loss: Loss
    positive: int | None = None
    # One for all rows, or one for each.
    threshold: Floats | float | None = None

    def answers(self, belief: Floats) -> Ints:
        if self.positive is None or self.threshold is None:
            return self.loss.answers(belief).astype(np.int64, copy=False)
        risks = belief @ self.loss.matrix if isinstance(self.loss, MatrixLoss) else -belief
        risks[:, self.positive] = np.where(belief[:, self.positive] >= self.threshold, -np.inf, np.inf)
        answers: Ints = risks.argmin(axis=1)
        return answers

    def losses(self, belief: Floats, truths: Ints) -> Floats:
        if isinstance(self.loss, MatrixLoss):
            return self.loss.matrix[truths, self.answers(belief)]
        return self.loss.observed(belief, truths)
