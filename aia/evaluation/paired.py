"""Differences between policies on the same rows, which tell them apart on far fewer rows than two intervals do.

Between two points of a frontier, the loss is that of running one or the other at random. It is a weighted sum of the
points' mean losses, so the sums and products of the rows' losses give its variance. The weights come from mean costs
that were measured on the same rows, and the delta method adds that.
"""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.sampling_error import t95
from aia.evaluation.groups import GroupSums

# As eval rounds costs.
_DECIMALS = 9


class Estimate(NamedTuple):
    value: float
    # In the mean loss of each point, and then in the mean cost of each.
    gradient: Floats


class PairedSums:
    """Added up batch by batch, for all points: which two lie around a cost is known only once all rows are in."""

    def __init__(self, points: Iterable[Hashable]) -> None:
        self.places = {point: place for place, point in enumerate(dict.fromkeys(points))}
        self.rows, self._count = 0, len(self.places)
        self._sums, self._products = np.zeros(2 * self._count), np.zeros((2 * self._count,) * 2)
        self._by_group = GroupSums()

    def add(self, losses: Sequence[Floats], costs: Sequence[Floats], groups: Ints | None = None) -> None:
        """Of the rows, at each point in the order of `places`."""
        columns = np.array([*losses, *costs], np.float64)
        self.rows += columns.shape[1]
        self._sums += columns.sum(axis=1)
        self._products += columns @ columns.T
        if groups is not None:
            self._by_group.add(columns, groups)

    def absorb(self, other: "PairedSums") -> None:
        self.rows += other.rows
        self._sums += other._sums
        self._products += other._products
        self._by_group.absorb(other._by_group)

    def loss(self, point: Hashable) -> Estimate:
        return self._mean(self.places[point])

    def loss_at_cost_of(self, point: Hashable, frontier: Sequence[Hashable]) -> Estimate:
        """That of the frontier, where it spends what the point did."""
        cost = self._mean(self._count + self.places[point])
        [loss], [gradient], [slope] = self.losses_at(frontier, np.array([cost.value]))
        return Estimate(float(loss), gradient + slope * cost.gradient)

    def losses_at(self, frontier: Sequence[Hashable], costs: Floats) -> tuple[Floats, Floats, Floats]:
        """For each cost: the frontier's loss, the gradient of that, and its slope in the cost."""
        of_losses = self._by_cost(frontier)
        of_costs = of_losses + self._count
        along, losses = self._sums[of_costs] / self.rows, self._sums[of_losses] / self.rows
        weights = np.array([np.interp(costs, along, alone) for alone in np.eye(len(along))])
        # Neighbouring points differ mostly by chance, so the slope is taken across all that the cost might be.
        variances = (weights * (self._covariance()[np.ix_(of_costs, of_costs)] @ weights)).sum(axis=0)
        reach = np.maximum(2 * np.sqrt(variances.clip(0)), 1e-6 * (along[-1] or 1))
        rise = np.interp(costs + reach, along, losses) - np.interp(costs - reach, along, losses)
        slopes, gradients = rise / (2 * reach), np.zeros((len(costs), len(self._sums)))
        gradients[:, of_losses], gradients[:, of_costs] = weights.T, -(weights * slopes).T
        return np.interp(costs, along, losses), gradients, slopes

    def difference(self, own: Estimate, other: Estimate) -> tuple[float, float]:
        """By how much `own` is higher, and how far the 95% interval of that reaches to either side."""
        gradient = own.gradient - other.gradient
        variance = max(float(gradient @ self._covariance() @ gradient), 0)
        units = self._by_group.groups if self._by_group else self.rows
        # Few rows may show no disagreement by chance, so half a row is added each way (Agresti and Min 2005).
        unseen = (self._usual_mistake(own, other) / units) ** 2
        return own.value - other.value, t95(units) * (variance + unseen) ** 0.5

    def _usual_mistake(self, *estimates: Estimate) -> float:
        """The mean loss of a row, where each counts as much as it lost, in the unit of the estimates."""
        weights = np.abs([estimate.gradient[: self._count] for estimate in estimates])
        used = weights.any(axis=0)
        lost, squares = (sums[: self._count][used].sum() for sums in (self._sums, self._products.diagonal()))
        return float(weights.sum(axis=1).min() * squares / abs(lost)) if lost else 1.0

    def _mean(self, column: int) -> Estimate:
        return Estimate(float(self._sums[column]) / self.rows, np.eye(1, len(self._sums), column)[0])

    def _covariance(self) -> Floats:
        """Of the means."""
        if self._by_group:
            return self._by_group.covariance()
        means = self._sums / self.rows
        return (self._products / self.rows - np.outer(means, means)) / max(self.rows - 1, 1)

    def _by_cost(self, frontier: Sequence[Hashable]) -> Ints:
        """The places of its points by rising cost. Of those that cost the same, the last."""
        places = np.array([self.places[point] for point in reversed(frontier)])
        costs = (self._sums[self._count + places] / self.rows).round(_DECIMALS)
        by_cost: Ints = places[np.unique(costs, return_index=True)[1]]
        return by_cost
