"""Sums over answered rows, from which drift is tested. Those of several chunks add up."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.losses import ESTIMATE, SPREAD
from aia.core.target import Target

# The measures of a row. From ANSWERS on come the probability of each class, or a number's estimate.
COST, LOG_FULL_COST, CONFIDENCE, ANSWERS = range(4)
NO_EVENTS: Ints = np.empty((0, 0), np.int64)
_TINY = 1e-9


@dataclass(frozen=True)
class Sums:
    rows: int
    # By measure, the sum of its values and that of their squares.
    values: Floats
    squares: Floats
    # By a table's column and event; see `CellEvents`. It has no columns for other tasks.
    events: Ints

    @staticmethod
    def of(target: Target, belief: Floats, spent: Floats, full_costs: Floats, events: Ints) -> "Sums":
        """Sums the measures of some rows. A number's confidence is minus the logarithm of its spread."""
        by_field = np.ascontiguousarray(belief.T)
        if target.names:
            confidence, answers = by_field.max(axis=0), by_field
        else:
            confidence, answers = -np.log(by_field[SPREAD] + _TINY), by_field[ESTIMATE]
        measures = np.vstack([spent, np.log(full_costs + _TINY), confidence, answers], dtype=np.float64)
        return Sums(len(spent), measures.sum(axis=1), np.einsum("mr,mr->m", measures, measures), events)

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            self.rows + other.rows,
            self.values + other.values,
            self.squares + other.squares,
            self.events + other.events,
        )

    @property
    def means(self) -> Floats:
        return self.values / self.rows

    @property
    def variances(self) -> Floats:
        return np.maximum(self.squares / self.rows - self.means**2, 0)
