"""The metrics of a number for one policy, added up batch by batch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from aia.core.arrays import Floats, Truths
from aia.core.number_losses import DistanceLoss
from aia.core.sampling_error import Z95

_OF_CLASSES = ("accuracy", "accuracy_interval", "macro_f1", "auroc", "average_precision", "by_label")
# Below this share of their mean square, the variance of the truths is rounding.
_LEAST_VARIANCE = 1e-12


class NumberTally:
    """The sums are in standard units, and `scale` turns them into the label's."""

    def __init__(self, loss: DistanceLoss, scale: float, intervals: Callable[[Floats], Floats]) -> None:
        self._loss, self._scale, self._intervals = loss, scale, intervals
        self._sums: dict[str, float] = {}

    def add(self, truths: Truths, belief: Floats, spent: Floats, full_costs: Floats) -> Floats:
        truths = truths.astype(np.float64)
        errors, (low, high) = np.abs(self._loss.answers(belief) - truths), self._intervals(belief).T
        by_row = {
            "rows": np.ones(len(truths)),
            "truth": truths,
            "truth_squared": truths**2,
            "error": errors,
            "error_squared": errors**2,
            "loss_squared": self._loss.of(errors) ** 2,
            "covered": (low <= truths) & (truths <= high),
            "width": high - low,
            "spent": spent,
            "full_cost": full_costs,
            "item_fraction": spent / full_costs,
        }
        self._add({name: float(values.sum()) for name, values in by_row.items()})
        return self._loss.of(errors)

    def absorb(self, other: "NumberTally") -> None:
        self._add(other._sums)

    def metrics(self, design_effect: float = 1) -> dict[str, Any]:
        rows, scale, power = self._sums["rows"], self._scale, self._loss.power
        mean = {name: total / rows for name, total in self._sums.items()}
        variance = mean["truth_squared"] - mean["truth"] ** 2
        varies = variance > _LEAST_VARIANCE * mean["truth_squared"]
        loss = mean["error_squared" if power == 2 else "error"]
        doubt = Z95 * (max(mean["loss_squared"] - loss**2, 0) * design_effect / rows) ** 0.5
        return {
            "rmse": scale * mean["error_squared"] ** 0.5,
            "mae": scale * mean["error"],
            "r2": 1 - mean["error_squared"] / variance if varies else None,
            "coverage": mean["covered"],
            "interval_width": scale * mean["width"],
            "loss": scale**power * loss,
            "loss_interval": [scale**power * max(end, 0) for end in (loss - doubt, loss + doubt)],
            "cost": round(mean["spent"], 9),
            "cost_fraction": round(mean["spent"] / mean["full_cost"], 9),
            "mean_item_fraction": round(mean["item_fraction"], 9),
            **dict.fromkeys(_OF_CLASSES),
        }

    def _add(self, sums: dict[str, float]) -> None:
        self._sums |= {name: self._sums.get(name, 0.0) + total for name, total in sums.items()}
