"""Scores of one policy, added up batch by batch."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats, Ints

_Z95 = 1.959964


def wilson_interval(successes: float, trials: float) -> tuple[float, float]:
    """The 95% interval of a proportion.

    >>> [round(end, 4) for end in wilson_interval(81, 263)]
    [0.2553, 0.3662]
    """
    centre = successes + _Z95**2 / 2
    spread = _Z95 * np.sqrt(successes * (trials - successes) / trials + _Z95**2 / 4)
    low, high = np.clip(np.array([centre - spread, centre + spread]) / (trials + _Z95**2), 0, 1)
    return float(low), float(high)


@dataclass
class Tally:
    """Arrays are by class, with a last place for true labels that the model does not know."""

    rows: Floats
    right: Floats
    answered: Floats
    spent: Floats
    full_cost: Floats
    item_fractions: Floats
    loss: float = 0.0

    @staticmethod
    def empty(classes: int) -> "Tally":
        return Tally(*np.zeros((6, classes + 1)))

    @staticmethod
    def sum(tallies: "list[Tally]") -> "Tally":
        total = Tally.empty(len(tallies[0].rows) - 1)
        for tally in tallies:
            total.absorb(tally)
        return total

    def add(self, labels: Ints, answers: Ints, losses: Floats, spent: Floats, full_costs: Floats) -> None:
        size = len(self.rows)
        self.rows += np.bincount(labels, minlength=size)
        self.right += np.bincount(labels, labels == answers, size)
        self.answered += np.bincount(answers, minlength=size)
        self.spent += np.bincount(labels, spent, size)
        self.full_cost += np.bincount(labels, full_costs, size)
        self.item_fractions += np.bincount(labels, spent / full_costs, size)
        self.loss += float(losses.sum())

    def absorb(self, other: "Tally") -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)

    @property
    def macro_f1(self) -> float:
        """Over the classes that are either true or answered somewhere."""
        occurrences = self.rows + self.answered
        return float((2 * self.right[occurrences > 0] / occurrences[occurrences > 0]).mean())
