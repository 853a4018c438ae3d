"""Several models' frontiers on the same rows, and their differences at equal cost."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.evaluation.comparing.yardstick import Yardstick
from aia.evaluation.paired import Estimate, PairedSums


class Frontiers:
    """Added up batch by batch. `points` says how many each model has."""

    def __init__(self, points: Sequence[int], yardstick: Yardstick) -> None:
        self._yardstick = yardstick
        self._points = [[(model, point) for point in range(count)] for model, count in enumerate(points)]
        self._sums = PairedSums(point for own in self._points for point in own)
        # The pairs of models that lost and spent the same on every row, at every point.
        self._twins = set(combinations(range(len(points)), 2))

    @property
    def rows(self) -> int:
        return self._sums.rows

    def add(self, columns: Sequence[Floats], groups: Ints | None = None) -> None:
        """For each model, the rows' losses at each point, and then their costs at each."""
        losses, costs = zip(*(np.split(own, 2) for own in columns), strict=True)
        self._sums.add(list(np.vstack(losses)), list(np.vstack(costs)), groups)
        self._twins = {(a, b) for a, b in self._twins if np.array_equal(columns[a], columns[b])}

    def absorb(self, other: "Frontiers") -> None:
        self._sums.absorb(other._sums)
        self._twins &= other._twins

    def values_of_points(self, model: int) -> Floats:
        return self._yardstick.value(
            np.array([self._sums.loss(point).value for point in self._points[model]])
        )

    def at(self, costs: Floats) -> tuple[list[float], list[tuple[int, int, float, float]]]:
        """Averaged over these costs: each model's value; and for each pair, the later model, the earlier one, by how
        much the later's value is higher, and how far the 95% interval of that reaches to either side.
        """
        found, differences = [self._value(model, costs) for model in range(len(self._points))], []
        for earlier, later in combinations(range(len(found)), 2):
            lead, reach = self._sums.difference(found[later], found[earlier])
            differences.append((later, earlier, lead, 0.0 if (earlier, later) in self._twins else reach))
        return [own.value for own in found], differences

    def _value(self, model: int, costs: Floats) -> Estimate:
        losses, gradients, _ = self._sums.losses_at(self._points[model], costs)
        gradient = self._yardstick.slope(losses) @ gradients / len(costs)
        return Estimate(float(self._yardstick.value(losses).mean()), gradient)
