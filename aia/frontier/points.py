"""A model's operating points, as measured on validation rows, and the ways to pick one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aia.core.arrays import Bools, Floats
from aia.core.storage import storable
from aia.policies.families import Family, LearnedFamily, OneMore, Plan, Thresholds

LEARNED = "learned"
STATIC = "static"
THRESHOLD = "threshold"
ONE_MORE = "one-more"
UNTIL_SURE = "until-sure"
CASCADE = "cascade"
CHEAP_FIRST = "cheap-first"
EVERYTHING = "everything"
# What people call each policy. JSON and model files keep the keys.
POLICY_NAMES = {
    LEARNED: "learned policy",
    STATIC: "fixed order",
    THRESHOLD: "confidence threshold",
    # It asks for the confidence only once, after a fixed number of parts.
    ONE_MORE: "one more if unsure",
    # The threshold's way of stopping, on the learned policy's order of parts.
    UNTIL_SURE: "learned order until sure",
    CASCADE: "cascade",
    CHEAP_FIRST: "cheap parts first",
    "random": "random",
    "reference": "reference",
    EVERYTHING: "everything",
}
# The loss that the default point may give up, as a share of the loss's span.
ONE_PERCENT = 0.01
# The default point keeps a margin of so many standard errors, which is 85% confidence.
_DEFAULT_ERRORS = 1.04
# A model that spends less than this share of what its out-of-fold predictors did is not doing what was measured.
LEAST_SHIPPED_SHARE = 0.75
_HAIR = 1e-9
_SHOWN_SHARES = (
    np.array([0, 1, 2, 3.5, 5, 7.5, 10, 12.5, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 70, 80, 90]) / 100
)


@storable("operating-point")
@dataclass(frozen=True)
class OperatingPoint:
    """One setting of a family of policies, with its mean cost and loss. Buying everything has no setting."""

    policy: str
    setting: float | None
    cost: float
    loss: float


@storable("curve")
@dataclass(frozen=True)
class Curve:
    """The points of one family on the validation rows, in order of cost."""

    name: str
    settings: Floats
    costs: Floats
    losses: Floats
    # Whether to interpolate between each point and the next. Only models of format 1 do: a cost that was not
    # measured may be more than was asked.
    smooth: Bools

    def at_cost(self, cost: float) -> OperatingPoint:
        """Returns the most expensive point within `cost`, or the cheapest point if none is within it."""
        below, towards_next = self.place(cost)
        setting, cost, loss = (
            float(values[below] + towards_next * (values[min(below + 1, len(values) - 1)] - values[below]))
            for values in (self.settings, self.costs, self.losses)
        )
        return OperatingPoint(self.name, setting, cost, loss)

    def setting_at(self, cost: float) -> float:
        return self.at_cost(cost).setting or 0.0

    def place(self, cost: float) -> tuple[int, float]:
        """Returns the index of the last point within `cost`, and how far to interpolate towards the next point."""
        below = max(0, int(np.searchsorted(self.costs, cost * (1 + _HAIR), side="right")) - 1)
        if not self.smooth[below] or cost <= self.costs[below]:
            return below, 0.0
        return below, float((cost - self.costs[below]) / (self.costs[below + 1] - self.costs[below]))

    def at_setting(self, setting: float) -> OperatingPoint:
        rising = np.argsort(self.settings)
        cost = np.interp(setting, self.settings[rising], self.costs[rising])
        loss = np.interp(setting, self.settings[rising], self.losses[rising])
        return OperatingPoint(self.name, setting, float(cost), float(loss))


@storable("frontier")
@dataclass(frozen=True)
class Frontier:
    """The measured families of policies, and which of them to run at each cost."""

    learned: LearnedFamily
    baselines: dict[str, Family]
    curves: dict[str, Curve]
    # From each of these costs up to the next, the model runs this family's point of that cost.
    steps: Floats
    winners: tuple[str, ...]
    # The mean cost and loss of buying everything, on the validation rows.
    full_cost: float
    full_loss: float
    span: float
    # The cap that an anytime policy was trained for. Its setting is the cost at which it is interrupted.
    budget: float | None
    # For each step, the standard error of its loss minus that of buying everything. None in formats 1 and 2.
    drop_errors: Floats | None
    # How many independent rows would have measured it as well. 0 where it was measured on the training rows.
    independent_rows: float

    @property
    def is_anytime(self) -> bool:
        """Whether the policy was trained for a budget, and so has no lambda."""
        return self.budget is not None

    def family(self, name: str) -> Family:
        return family_named(name, self.learned, self.baselines)

    def plan(self, point: OperatingPoint) -> Plan:
        if point.setting is None:
            return self.learned.everything()
        return self.family(point.policy).plan(point.setting)

    @property
    def everything(self) -> OperatingPoint:
        return OperatingPoint(EVERYTHING, None, self.full_cost, self.full_loss)

    def points(self) -> list[OperatingPoint]:
        """Returns the frontier's measured (not interpolated) points, cheapest first. The last buys everything."""
        return self._points.copy()

    @cached_property
    def _points(self) -> list[OperatingPoint]:
        steps = enumerate(self.steps[self.steps < self.full_cost])
        measured = [cost for step, cost in steps if cost in self._curve_from(step).costs]
        return [*map(self.at_cost, measured), self.everything]

    def cheapest_useful(self) -> OperatingPoint | None:
        """Returns the cheapest point that did better than buying nothing, if any did."""
        of_nothing = self.at_cost(0).loss
        return next((point for point in self.points() if point.loss < of_nothing - _HAIR * self.span), None)

    def shown_costs(self) -> Floats:
        """Returns enough costs to draw the frontier: a grid, and the corners where the learned curve bends."""
        learned = self.curves[LEARNED]
        slopes = np.geomspace(1e-3, 1e3, 32)[:, None] * self.span / self.full_cost
        corners = learned.costs[(learned.losses + slopes * learned.costs).argmin(axis=1)]
        return np.union1d(_SHOWN_SHARES * self.full_cost, corners)

    def shown_settings(self, name: str) -> list[float]:
        """Returns enough settings of one family to draw its curve."""
        family = self.family(name)
        if name not in self.curves or (name != LEARNED and not family.continuous):
            return list(family.settings().tolist())
        ends = self.learned.trained_settings() if name == LEARNED else [family.settings()[-1]]
        return [*(self.curves[name].setting_at(cost) for cost in self.shown_costs()), *map(float, ends)]

    def at_cost(self, cost: float) -> OperatingPoint:
        """Returns the best point whose mean cost per item is at most `cost`."""
        if cost >= self.full_cost * (1 - _HAIR):
            return self.everything
        step = max(0, int(np.searchsorted(self.steps, cost * (1 + _HAIR), side="right")) - 1)
        curve = self._curve_from(step)
        return curve.at_cost(cost if curve.smooth[curve.place(self.steps[step])[0]] else self.steps[step])

    def _curve_from(self, step: int) -> Curve:
        # A model of format 1 may name a winner whose cheapest point costs more than the step.
        curves = (self.curves[name] for name in (self.winners[step], LEARNED, STATIC))
        return next(curve for curve in curves if curve.costs[0] <= self.steps[step])

    def default(self) -> OperatingPoint:
        """Returns the cheapest point that is nearly as good as both the best point and buying everything.

        "Nearly" means within 1% of the loss's range, and against buying everything that must hold with 85%
        confidence. If no point passes, the best point is returned.
        """
        if self.is_anytime:
            # The curve lacks the budget's own point only where an earlier one buys just the same.
            curve, [budget] = self.curves[LEARNED], self.learned.trained_settings()
            last = np.flatnonzero(curve.settings <= budget * (1 + _HAIR))[-1]
            return OperatingPoint(LEARNED, budget, float(curve.costs[last]), float(curve.losses[last]))
        points = self.points()
        tolerance, best = ONE_PERCENT * self.span + _HAIR, min(points, key=lambda point: point.loss)
        good_enough = (
            point
            for point in points
            if point.loss <= best.loss + tolerance and self._most_loss(point) <= self.full_loss + tolerance
        )
        return min(good_enough, key=lambda point: point.cost, default=best)

    def _most_loss(self, point: OperatingPoint) -> float:
        """Returns an upper confidence bound on the point's loss, taking the loss of buying everything as exact."""
        if self.drop_errors is None or point.setting is None:
            return point.loss
        return point.loss + _DEFAULT_ERRORS * float(self.drop_errors[np.searchsorted(self.steps, point.cost)])

    def at_lambda(self, lam: float, substitute: bool) -> OperatingPoint:
        """Returns the learned policy's point for this lambda or, with `substitute`, any clearly better point."""

        def objective(point: OperatingPoint) -> float:
            return point.loss + lam * point.cost / self.full_cost

        learned = self.curves[LEARNED].at_setting(lam)
        best = min(self.points(), key=objective)
        clearly_better = objective(best) < objective(learned) - ONE_PERCENT * self.span / 2
        return best if substitute and clearly_better else learned


def family_named(name: str, learned: LearnedFamily, baselines: dict[str, Family]) -> Family:
    if name not in (ONE_MORE, UNTIL_SURE):
        return learned if name == LEARNED else baselines[name]
    thresholds = baselines[THRESHOLD]
    assert isinstance(thresholds, Thresholds)
    if name == UNTIL_SURE:
        return replace(thresholds, chooser=learned.everything().chooser)
    return OneMore(thresholds.chooser, thresholds.loss)


def policy_in_prose(policy: str) -> str:
    """Names a policy for use inside a sentence.

    >>> policy_in_prose(STATIC), policy_in_prose(ONE_MORE)
    ('the fixed order', 'the rule "one more if unsure"')
    """
    if policy in (ONE_MORE, UNTIL_SURE, CHEAP_FIRST):
        return f'the rule "{POLICY_NAMES[policy]}"'
    return "buying at random" if policy == "random" else f"the {POLICY_NAMES[policy]}"


def neighbours_among(points: Sequence[OperatingPoint], point: OperatingPoint) -> list[int]:
    """Returns the indices of the nearest `points` of the same family, at or below and at or above its setting."""
    family = {own.setting or 0: place for place, own in enumerate(points) if own.policy == point.policy}
    below = max((setting for setting in family if setting <= (point.setting or 0)), default=None)
    above = min((setting for setting in family if setting >= (point.setting or 0)), default=None)
    return [family[setting] for setting in (below, above) if setting is not None]
