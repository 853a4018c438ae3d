"""Prices of named parts, where one purchase can make others cheaper (He et al., footnote 1)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.storage import storable

NO_GROUP = -1


@storable("tariff")
@dataclass(frozen=True)
class Tariff:
    """
    >>> blood_tests = Tariff(np.array([20.0, 10.0]), np.array([0, 0]), np.array([18.0, 8.0]))
    >>> blood_tests.prices(np.array([[False, False], [True, False]]))[:, 1].tolist(), blood_tests.full_cost
    ([10.0, 8.0], 28.0)
    """

    costs: Floats
    groups: Ints
    costs_after_group: Floats

    @staticmethod
    def flat(costs: Floats) -> "Tariff":
        return Tariff(costs, np.full(len(costs), NO_GROUP), costs)

    @cached_property
    def free_parts(self) -> Ints:
        return np.flatnonzero(self.costs == 0)

    @cached_property
    def full_cost(self) -> float:
        """Where it depends on the order, the dearest, so that a budget of 100% always buys everything."""
        total = self.costs[self.groups == NO_GROUP].sum()
        for members in self._members:
            costs, after = self.costs[members], self.costs_after_group[members]
            opened_for_free = (costs == 0).any()
            total += after[costs > 0].sum() + (0 if opened_for_free else (costs - after).max())
        return round(float(total), 9)

    def prices(self, acquired: Bools) -> Floats:
        prices = np.tile(self.costs, (len(acquired), 1))
        for members in self._members:
            opened = acquired[:, members].any(axis=1)
            prices[np.ix_(opened, members)] = self.costs_after_group[members]
        return prices

    @cached_property
    def _members(self) -> list[Ints]:
        return [np.flatnonzero(self.groups == group) for group in range(self.groups.max() + 1)]
