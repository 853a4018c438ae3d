"""Differences between frontiers at equal cost, with intervals that use the pairing of the rows.

Between two of its points, a model's loss is that of running one or the other at random. It is a weighted sum of the
points' mean losses, so the sums and products of the rows' losses give its variance. The weights come from mean costs
that were measured on the same rows, and the delta method adds that.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from aia.core.arrays import Floats, Ints, offsets_of
from aia.evaluation.comparing.yardstick import Yardstick

# As eval rounds costs.
_DECIMALS = 9


class PairedSums:
    """Added up batch by batch. Each model has a column for each point's loss, and then one for each point's cost."""

    def __init__(self, points: Sequence[int], yardstick: Yardstick) -> None:
        self._points, self._yardstick, self.rows = points, yardstick, 0
        self._starts = offsets_of(2 * np.array(points))
        self._sums = np.zeros(self._starts[-1])
        self._products = np.zeros((self._starts[-1], self._starts[-1]))
        # The pairs of models that lost and spent the same on every row, at every point.
        self._twins = set(combinations(range(len(points)), 2))

    def add(self, columns: Sequence[Floats]) -> None:
        """For each model, its columns as rows."""
        self.rows += columns[0].shape[1]
        self._sums += np.concatenate([own.sum(axis=1) for own in columns])
        joined = np.vstack(columns)
        self._products += joined @ joined.T
        self._twins = {(a, b) for a, b in self._twins if np.array_equal(columns[a], columns[b])}

    def absorb(self, other: "PairedSums") -> None:
        self.rows += other.rows
        self._sums += other._sums
        self._products += other._products
        self._twins &= other._twins

    def values_of_points(self, model: int) -> Floats:
        return self._yardstick.value(self._sums[self._starts[model] :][: self._points[model]] / self.rows)

    def at(self, costs: Floats) -> tuple[list[float], list[tuple[int, int, float, float]]]:
        """Averaged over these costs: each model's value; and for each pair, the later model, the earlier one, by how
        much the later's value is higher, and how far the 95% interval of that reaches to either side.
        """
        from scipy.stats import t

        means = self._sums / self.rows
        # Of the means.
        covariance = (self._products / self.rows - np.outer(means, means)) / (self.rows - 1)
        found = [self._value(model, costs, means, covariance) for model in range(len(self._points))]
        # Few rows may show no disagreement by chance, so half a row is added each way (Agresti and Min 2005).
        unseen = (self._yardstick.mistake / self.rows) ** 2
        quantile, differences = t.ppf(0.975, self.rows - 1), []
        for earlier, later in combinations(range(len(found)), 2):
            gradient = found[later][1] - found[earlier][1]
            variance = max(float(gradient @ covariance @ gradient), 0) + unseen
            reach = 0.0 if (earlier, later) in self._twins else float(quantile * variance**0.5)
            differences.append((later, earlier, found[later][0] - found[earlier][0], reach))
        return [value for value, _ in found], differences

    def _value(self, model: int, costs: Floats, means: Floats, covariance: Floats) -> tuple[float, Floats]:
        """With its gradient in the means."""
        of_losses = self._starts[model] + self._by_cost(model, means)
        of_costs = of_losses + self._points[model]
        along, losses = means[of_costs], means[of_losses]
        weights = np.array([np.interp(costs, along, alone) for alone in np.eye(len(along))])
        # Neighbouring points differ mostly by chance, so the slope is taken across all that the cost might be.
        variances = (weights * (covariance[np.ix_(of_costs, of_costs)] @ weights)).sum(axis=0)
        reach = np.maximum(2 * np.sqrt(variances.clip(0)), 1e-6 * (along[-1] or 1))
        slopes = (np.interp(costs + reach, along, losses) - np.interp(costs - reach, along, losses)) / (
            2 * reach
        )
        between = np.interp(costs, along, losses)
        scaled = weights * self._yardstick.slope(between) / len(costs)
        gradient = np.zeros(len(means))
        gradient[of_losses], gradient[of_costs] = scaled.sum(axis=1), -scaled @ slopes
        return float(self._yardstick.value(between).mean()), gradient

    def _by_cost(self, model: int, means: Floats) -> Ints:
        """Its points by rising cost. Of those that cost the same, the last."""
        costs = means[self._starts[model] + self._points[model] : self._starts[model + 1]].round(_DECIMALS)
        places: Ints = len(costs) - 1 - np.unique(costs[::-1], return_index=True)[1]
        return places
