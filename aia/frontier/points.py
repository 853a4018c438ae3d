"""A model's operating points, as measured on validation rows, and the ways to pick one."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Bools, Floats
from aia.core.storage import storable
from aia.policies.families import Family, LearnedFamily, Plan

LEARNED = "learned"
EVERYTHING = "everything"
# Of the loss's span.
ONE_PERCENT = 0.01
_HAIR = 1e-9
_SHOWN_SHARES = (
    np.array([0, 1, 2, 3.5, 5, 7.5, 10, 12.5, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 70, 80, 90]) / 100
)


@storable("operating-point")
@dataclass(frozen=True)
class OperatingPoint:
    policy: str
    setting: float | None
    cost: float
    loss: float


@storable("curve")
@dataclass(frozen=True)
class Curve:
    """One family on the validation rows, in order of cost."""

    name: str
    settings: Floats
    costs: Floats
    losses: Floats
    # Whether the costs between each point and the next are reached by the settings between theirs.
    smooth: Bools

    def at_cost(self, cost: float) -> OperatingPoint:
        """The point of that cost, or else the dearest below it."""
        below, towards_next = self.place(cost)
        setting, cost, loss = (
            float(values[below] + towards_next * (values[min(below + 1, len(values) - 1)] - values[below]))
            for values in (self.settings, self.costs, self.losses)
        )
        return OperatingPoint(self.name, setting, cost, loss)

    def setting_at(self, cost: float) -> float:
        return self.at_cost(cost).setting or 0.0

    def place(self, cost: float) -> tuple[int, float]:
        below = max(0, int(np.searchsorted(self.costs, cost * (1 + _HAIR), side="right")) - 1)
        if not self.smooth[below] or cost <= self.costs[below]:
            return below, 0.0
        return below, float((cost - self.costs[below]) / (self.costs[below + 1] - self.costs[below]))

    def at_setting(self, setting: float) -> OperatingPoint:
        rising = np.argsort(self.settings)
        cost, loss = (
            np.interp(setting, self.settings[rising], values[rising]) for values in (self.costs, self.losses)
        )
        return OperatingPoint(self.name, setting, float(cost), float(loss))


@storable("frontier")
@dataclass(frozen=True)
class Frontier:
    learned: LearnedFamily
    baselines: dict[str, Family]
    curves: dict[str, Curve]
    # From each of these costs up to the next, the family that the model runs.
    steps: Floats
    winners: tuple[str, ...]
    # Of acquiring everything, on the validation rows.
    full_cost: float
    full_loss: float
    span: float
    # The cap that an anytime policy was trained for. Its setting is the cost at which it is interrupted.
    budget: float | None

    @property
    def is_anytime(self) -> bool:
        """Whether the policy was trained for a budget, and so has no lambda."""
        return self.budget is not None

    def family(self, name: str) -> Family:
        return self.learned if name == LEARNED else self.baselines[name]

    def plan(self, point: OperatingPoint) -> Plan:
        return (
            self.learned.everything()
            if point.setting is None
            else self.family(point.policy).plan(point.setting)
        )

    @property
    def everything(self) -> OperatingPoint:
        return OperatingPoint(EVERYTHING, None, self.full_cost, self.full_loss)

    def points(self) -> list[OperatingPoint]:
        """Those that were measured, not interpolated."""
        steps = zip(self.steps, self.winners, strict=True)
        measured = [cost for cost, name in steps if cost in self.curves[name].costs and cost < self.full_cost]
        return [*map(self.at_cost, measured), self.everything]

    def cheapest_purchase(self) -> float:
        return min(point.cost for point in self.points() if point.cost > 0)

    def shown_costs(self) -> Floats:
        """Enough costs to draw the frontier: a grid, and the corners where the learned curve bends."""
        learned = self.curves[LEARNED]
        slopes = np.geomspace(1e-3, 30, 24)[:, None] * self.span / self.full_cost
        corners = learned.costs[(learned.losses + slopes * learned.costs).argmin(axis=1)]
        return np.union1d(_SHOWN_SHARES * self.full_cost, corners)

    def shown_settings(self, name: str) -> list[float]:
        family = self.family(name)
        if name not in self.curves or (name != LEARNED and not family.continuous):
            return list(family.settings().tolist())
        ends = self.learned.trained_settings() if name == LEARNED else [family.settings()[-1]]
        return [*(self.curves[name].setting_at(cost) for cost in self.shown_costs()), *map(float, ends)]

    def at_cost(self, cost: float) -> OperatingPoint:
        if cost >= self.full_cost * (1 - _HAIR):
            return self.everything
        step = max(0, int(np.searchsorted(self.steps, cost * (1 + _HAIR), side="right")) - 1)
        return self.curves[self.winners[step]].at_cost(cost)

    def default(self) -> OperatingPoint:
        """The cheapest point whose loss is within 1% of the loss's span of the best."""
        if self.is_anytime:
            return self.curves[LEARNED].at_setting(*self.learned.trained_settings())
        points = self.points()
        good_enough = min(point.loss for point in points) + ONE_PERCENT * self.span
        return min(
            (point for point in points if point.loss <= good_enough + _HAIR), key=lambda point: point.cost
        )

    def at_lambda(self, lam: float, substitute: bool) -> OperatingPoint:
        """The policy learned for this lambda, unless another point's objective is lower by more than noise."""

        def objective(point: OperatingPoint) -> float:
            return point.loss + lam * point.cost / self.full_cost

        learned = self.curves[LEARNED].at_setting(lam)
        best = min(self.points(), key=objective)
        return (
            best
            if substitute and objective(best) < objective(learned) - ONE_PERCENT * self.span / 2
            else learned
        )
