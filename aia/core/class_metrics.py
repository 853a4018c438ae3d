"""The metrics of classes for one policy, added up batch by batch."""

from typing import Any

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.decision import Decision
from aia.core.losses import SMALLEST_PROBABILITY, MatrixLoss
from aia.core.ranking import Ranking
from aia.core.sampling_error import bounded_interval, wilson_interval


def accuracy_fields(right: float, rows: int, design_effect: float) -> dict[str, Any]:
    interval = wilson_interval(right / design_effect, rows / design_effect)
    return {"accuracy": right / rows, "accuracy_interval": list(interval)}


class ClassTally:
    """Arrays are by class, with a last place for true labels that the model does not know. Those are always missed."""

    def __init__(self, names: tuple[str, ...], decision: Decision) -> None:
        self._names, self._decision, self._ranking = names, decision, Ranking()
        self.rows, self.right, self.answered = np.zeros((3, len(names) + 1))
        self.spent, self.full_cost, self.item_fractions = np.zeros((3, len(names) + 1))
        self.total_loss = self.total_squared_loss = 0.0

    @staticmethod
    def sum(tallies: "list[ClassTally]") -> "ClassTally":
        total = ClassTally(tallies[0]._names, tallies[0]._decision)
        for tally in tallies:
            total.absorb(tally)
        return total

    def add(self, truths: Ints, belief: Floats, spent: Floats, full_costs: Floats) -> Floats:
        classes, size, answers = len(self._names), len(self.rows), self._decision.answers(belief)
        self.rows += np.bincount(truths, minlength=size)
        self.right += np.bincount(truths, truths == answers, size)
        self.answered += np.bincount(answers, minlength=size)
        self.spent += np.bincount(truths, spent, size)
        self.full_cost += np.bincount(truths, full_costs, size)
        self.item_fractions += np.bincount(truths, spent / full_costs, size)
        losses = self._decision.losses(belief, np.minimum(truths, classes - 1))
        losses = np.where(truths < classes, losses, self._decision.loss.span)
        self.total_loss += float(losses.sum())
        self.total_squared_loss += float(np.square(losses, dtype=np.float64).sum())
        if (positive := self._decision.positive) is not None:
            self._ranking.add(belief[:, positive], truths == positive)
        return losses

    def absorb(self, other: "ClassTally") -> None:
        self._ranking.absorb(other._ranking)
        for name, value in vars(other).items():
            if not name.startswith("_"):
                setattr(self, name, getattr(self, name) + value)

    def metrics(self, design_effect: float = 1) -> dict[str, Any]:
        rows = int(self.rows.sum())
        return {
            **accuracy_fields(float(self.right.sum()), rows, design_effect),
            "macro_f1": self.macro_f1,
            "auroc": self._ranking.auroc,
            "average_precision": self._ranking.average_precision,
            "loss": self.total_loss / rows,
            "loss_interval": self._loss_interval(rows, rows / design_effect),
            **self._costs(
                rows, *(own.sum().item() for own in (self.spent, self.full_cost, self.item_fractions))
            ),
            "by_label": self._by_label(),
        }

    @property
    def macro_f1(self) -> float:
        """Over the classes that are either true or answered somewhere."""
        occurrences = self.rows + self.answered
        return float((2 * self.right[occurrences > 0] / occurrences[occurrences > 0]).mean())

    def _loss_interval(self, rows: int, worth: float) -> list[float]:
        loss, mean = self._decision.loss, self.total_loss / rows
        bounds = 0.0, -float(np.log(SMALLEST_PROBABILITY))
        if isinstance(loss, MatrixLoss):
            bounds = float(loss.matrix.min()), float(max(loss.matrix.max(), loss.span))
        return bounded_interval(mean, (self.total_squared_loss / rows - mean**2) / worth, worth, bounds)

    def _by_label(self) -> dict[str, dict[str, Any]]:
        columns = self.rows, self.right, self.answered, self.spent, self.full_cost, self.item_fractions
        return {
            name: {
                "rows": int(rows),
                "recall": right / rows,
                "precision": right / answered if answered else None,
                **self._costs(rows, *costs),
            }
            for name, (rows, right, answered, *costs) in zip(
                self._names, np.transpose(columns).tolist(), strict=False
            )
            if rows
        }

    @staticmethod
    def _costs(rows: float, spent: float, full_cost: float, item_fractions: float) -> dict[str, float]:
        return {
            "cost": round(spent / rows, 9),
            "cost_fraction": round(spent / full_cost, 9),
            "mean_item_fraction": round(item_fractions / rows, 9),
        }
