"""Prices of named parts, where one purchase can make others cheaper (He et al., footnote 1)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from numbers import Real
from typing import Protocol

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.errors import AiaError
from aia.core.storage import External, storable

NO_GROUP = -1
_REMEMBERED_SETS = 1 << 16


class Prices(Protocol):
    """What each part costs, given the parts that were bought before it."""

    @property
    def costs(self) -> Floats:
        """Gives the price of each part before anything is bought."""

    @property
    def free_parts(self) -> Ints: ...

    @property
    def full_cost(self) -> float: ...

    def prices(self, acquired: Bools) -> Floats:
        """Returns every part's price for each row of `acquired`, or a single row if prices never change."""


@storable("tariff")
@dataclass(frozen=True)
class PriceList:
    """A price for each part, and a lower one that applies once any part of its group has been bought.

    >>> blood_tests = PriceList(np.array([20.0, 10.0]), np.array([0, 0]), np.array([18.0, 8.0]))
    >>> blood_tests.prices(np.array([[False, False], [True, False]]))[:, 1].tolist(), blood_tests.full_cost
    ([10.0, 8.0], 28.0)
    """

    costs: Floats
    groups: Ints
    costs_after_group: Floats
    # Whether the parts can be bought only in this order.
    in_order: bool = False

    @staticmethod
    def flat(costs: Floats) -> "PriceList":
        return PriceList(costs, np.full(len(costs), NO_GROUP), costs)

    @cached_property
    def free_parts(self) -> Ints:
        return np.flatnonzero(self.costs == 0)

    @cached_property
    def full_cost(self) -> float:
        """Returns the cost of all parts in the most expensive order, so that a budget of 100% buys everything."""
        total = self.costs[self.groups == NO_GROUP].sum()
        for members in self._members:
            costs, after = self.costs[members], self.costs_after_group[members]
            opened_for_free = (costs == 0).any()
            fees = (costs - after)[: 1 if self.in_order else None]
            total += after[costs > 0].sum() + (0 if opened_for_free else fees.max())
        return round(float(total), 9)

    def prices(self, acquired: Bools) -> Floats:
        prices = self.costs[None].repeat(len(acquired) if self._members else 1, 0)
        # Part by part, so that NumPy's inner loops run over the many rows.
        for members in self._members:
            opened = acquired.T[members].any(axis=0)
            prices.T[members] = np.where(
                opened, self.costs_after_group[members, None], self.costs[members, None]
            )
        return prices

    @cached_property
    def _members(self) -> list[Ints]:
        return [np.flatnonzero(self.groups == group) for group in range(self.groups.max() + 1)]


@dataclass(frozen=True)
class OwnPrices:
    """Prices that differ from row to row. Group discounts are the same absolute amounts as in the price list.

    >>> blood_tests = PriceList(np.array([20.0, 10.0]), np.array([0, 0]), np.array([18.0, 8.0]))
    >>> own = OwnPrices(blood_tests, np.array([[20.0, 5.0]]))
    >>> own.prices(np.array([0]), np.array([[True, False]]))[0, 1].item(), own.full_costs.tolist()
    (3.0, [23.0])
    """

    listed: PriceList
    costs: Floats

    @property
    def full_costs(self) -> Floats:
        listed = self.listed
        changes = np.maximum(self.costs - listed.costs, -np.minimum(listed.costs, listed.costs_after_group))
        # Never 0, since costs are divided by it.
        totals: Floats = np.maximum((listed.full_cost + changes.sum(axis=1)).round(9), 1e-9)
        return totals

    def prices(self, rows: Ints, acquired: Bools) -> Floats:
        return np.maximum(self.costs[rows] + (self.listed.prices(acquired) - self.listed.costs), 0)


@dataclass(frozen=True)
class OneRowsPrices:
    """Adapts the `OwnPrices` of a single row to the `Prices` protocol."""

    own: OwnPrices

    @property
    def costs(self) -> Floats:
        costs: Floats = self.own.costs[0]
        return costs

    @property
    def free_parts(self) -> Ints:
        return self.own.listed.free_parts

    @property
    def full_cost(self) -> float:
        return float(self.own.full_costs[0])

    def prices(self, acquired: Bools) -> Floats:
        return self.own.prices(np.zeros(len(acquired), np.int64), acquired)


@storable("cost-function")
@dataclass(frozen=True)
class CostFunction:
    """Prices from a user's function, which maps a set of parts to its total cost. A price is the marginal cost."""

    function: External
    names: tuple[str, ...]
    costs: Floats
    full_cost: float

    @staticmethod
    def of(function: Callable[[frozenset[str]], float], names: tuple[str, ...]) -> "CostFunction":
        unmeasured = CostFunction(External.of("costs", function), names, np.empty(0), 0)
        if unmeasured._total(frozenset()) != 0 or not (full_cost := unmeasured._total(frozenset(names))):
            raise AiaError("A cost function must give 0 for the empty set, and more than 0 for everything.")
        return CostFunction(
            unmeasured.function, names, unmeasured.prices(np.zeros((1, len(names)), bool))[0], full_cost
        )

    @cached_property
    def free_parts(self) -> Ints:
        return np.flatnonzero(self.costs == 0)

    def prices(self, acquired: Bools) -> Floats:
        return np.array([self._prices_after(row.tobytes()) for row in acquired]).reshape(acquired.shape)

    @cached_property
    def _prices_after(self) -> Callable[[bytes], list[float]]:
        @lru_cache(_REMEMBERED_SETS)
        def prices(acquired: bytes) -> list[float]:
            held = frozenset(name for name, flag in zip(self.names, acquired, strict=True) if flag)
            paid = self._total(held)
            added = [self._total(held | {name}) - paid for name in self.names]
            if min(added) < -1e-9:
                cheaper = self.names[int(np.argmin(added))]
                raise AiaError(
                    f'The cost function gives a lower total when "{cheaper}" is added. More parts cannot cost less.'
                )
            return [max(price, 0) for price in added]

        return prices

    def _total(self, parts: frozenset[str]) -> float:
        total = self.function.value(parts)
        if not isinstance(total, Real) or not np.isfinite(float(total)):
            raise AiaError(
                f"The cost function gave {total!r} for {len(parts)} parts. It must give a finite number."
            )
        return float(total)
