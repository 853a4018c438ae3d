"""Measures every family of policies on the validation rows, and keeps the points that no cheaper one beats."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from aia.core.environment import Environment
from aia.frontier.points import (
    LEARNED,
    ONE_MORE,
    STATIC,
    THRESHOLD,
    Curve,
    Frontier,
    family_named,
)
from aia.frontier.runs import HeldOutRows, Runs
from aia.learning.cascade_search import best_cascades
from aia.learning.problem import Problem, Trained
from aia.policies.families import Family, LearnedFamily, Random, Static, Thresholds
from aia.runtime.progress import stage

_BISECTIONS = 7
# Nothing is interpolated, so around the points that are kept the gaps are halved this much more often.
_FURTHER_BISECTIONS = 2
# Means of the same losses differ by rounding.
_DIGITS = 10
CASCADE = "cascade"
_MOST_MODELS = 16
# Of what the stand-ins spend. A model that spends less is not doing what they were measured to do.
_LEAST_SHIPPED_SHARE = 0.75


@dataclass(frozen=True)
class _Point:
    policy: str
    setting: float
    cost: float
    loss: float
    # Only the stand-ins buy anything, because their priors differ a little. The model would not.
    idle: bool = False
    # The model would buy far less than the stand-ins did, so neither the cost nor the loss is its own.
    overstated: bool = False


def baselines_for(problem: Problem, trained: Trained) -> dict[str, Family]:
    items = trained.validation.items
    most_parts = int(items.sizes.max()) - len(items.free_parts)
    baselines: dict[str, Family] = {
        STATIC: Static(trained.fixed_order, most_parts, trained.static_predictors),
        THRESHOLD: Thresholds(
            trained.fixed_order, problem.target.loss, buys_first_part=not len(items.free_parts)
        ),
        "random": Random(problem.free_choice, most_parts, problem.seed),
    }
    if problem.ballots and 1 < problem.order.slots <= _MOST_MODELS and not problem.published:
        environment = Environment(items, trained.held_out[0], problem.order)
        offer = environment.start(np.arange(1)).offer
        # At one price for all, no part is cheap enough to be worth skipping.
        if len(np.unique(offer.prices[offer.buyable])) > 1:
            baselines[CASCADE] = best_cascades(environment, problem.target.loss)
    return baselines


def measure_frontier(
    held_out: HeldOutRows,
    learned: LearnedFamily,
    baselines: dict[str, Family],
    budget: float | None,
    substitute: bool,
    shipped: HeldOutRows | None = None,
) -> Frontier:
    """Without `substitute`, the model runs the learned policy, or else buys nothing.

    Where the held-out predictors only stand in for those `shipped`, a point costs the more that either spends.
    Those may have only the first of the rows, on which the two are then compared.
    """
    full_cost, span = float(held_out.batch.items.full_costs.mean()), held_out.loss.span
    everything = held_out.runs.outcome(learned.everything())
    names = (LEARNED, STATIC, THRESHOLD, *[ONE_MORE] * substitute, *baselines.keys() & {CASCADE})
    as_shipped = None if shipped is None else shipped.runs
    tracers = [
        _Tracer(name, family_named(name, learned, baselines), held_out, as_shipped, full_cost)
        for name in names
    ]
    traces: dict[str, list[_Point]] = {}

    def kept() -> list[_Point]:
        offered = (point for point in chain(*traces.values()) if not point.overstated)
        rivals = offered if substitute else [*traces[LEARNED], traces[STATIC][0]]
        # A discount can make everything cheaper in the learned order than most of it is in another.
        return _unbeaten((point for point in rivals if point.cost <= everything.spent.mean()), span)

    with stage("Measuring the frontier", len(names), "policies") as advance:
        for tracer in tracers:
            traces[tracer.name] = tracer.trace()
            advance(1)
        best = set(kept())
        for tracer in tracers:
            traces[tracer.name] = tracer.refined(traces[tracer.name], best)

    points = kept()
    return Frontier(
        learned,
        baselines,
        {name: _curve(name, trace) for name, trace in traces.items()},
        np.array([point.cost for point in points]),
        tuple(point.policy for point in points),
        full_cost,
        float(held_out.losses(everything).mean()),
        span,
        budget,
    )


def _unbeaten(points: Iterable[_Point], span: float) -> list[_Point]:
    """By rising cost, each better than all before it.

    A fitted policy need only be as good: on few rows its loss falls in steps, though more parts still help.
    """

    def loss(point: _Point) -> float:
        return round(point.loss / span, _DIGITS)

    def rank(point: _Point) -> tuple[float, float, bool]:
        # Of the policies that spent nothing on these rows, only the static one is sure to on others.
        return round(point.cost, _DIGITS), loss(point), point.policy != (LEARNED if point.cost else STATIC)

    nothing, *others = sorted(points, key=rank)
    kept = [nothing]
    for point in others:
        as_good = point.policy in (LEARNED, CASCADE) and loss(point) == loss(kept[-1]) < loss(nothing)
        if (loss(point) < loss(kept[-1]) or as_good) and point.cost > kept[-1].cost:
            kept.append(point)
    return kept


@dataclass(frozen=True)
class _Tracer:
    """Finds points of one family, by rising cost."""

    name: str
    family: Family
    held_out: HeldOutRows
    as_shipped: Runs | None
    full_cost: float

    def trace(self) -> list[_Point]:
        """Close together, wherever the family has no jump."""
        first, *others = map(self._measure, self.family.settings())
        points = [first]
        for point in others:
            points += [*self._between(points[-1], point, _BISECTIONS, 1), point]
        return _of_rising_cost(points)

    def refined(self, points: list[_Point], around: set[_Point]) -> list[_Point]:
        closer = points[:1]
        for cheap, dear in pairwise(points):
            depth = _FURTHER_BISECTIONS * (cheap in around or dear in around)
            closer += [*self._between(cheap, dear, depth, 0.4), dear]
        return _of_rising_cost(closer)

    def _between(self, cheap: _Point, dear: _Point, depth: int, coarseness: float) -> list[_Point]:
        close = dear.cost - cheap.cost <= coarseness * (0.004 * self.full_cost + 0.06 * cheap.cost)
        if close or not depth or not self.family.continuous:
            return []
        middle = self._measure((cheap.setting + dear.setting) / 2)
        return [
            *self._between(cheap, middle, depth - 1, coarseness),
            middle,
            *self._between(middle, dear, depth - 1, coarseness),
        ]

    def _measure(self, setting: float) -> _Point:
        plan = self.family.plan(setting)
        outcome = self.held_out.runs.outcome(plan)
        cost, loss = outcome.spent.mean(), self.held_out.losses(outcome).mean()
        shipped = outcome.spent if self.as_shipped is None else self.as_shipped.outcome(plan).spent
        on_those_rows = outcome.spent[: len(shipped)].mean()
        if shipped.mean() > on_those_rows:
            cost = shipped.mean() + (cost - on_those_rows)
        idle = bool(cost > 0 and not shipped.any())
        overstated = bool(shipped.mean() < _LEAST_SHIPPED_SHARE * on_those_rows)
        return _Point(self.name, float(setting), float(cost), float(loss), idle, overstated)


def _of_rising_cost(points: list[_Point]) -> list[_Point]:
    points = [point for point in points if not point.idle] or points
    dearest = np.maximum.accumulate([point.cost for point in points])
    return [point for point, rise in zip(points, np.diff(dearest, prepend=-1), strict=True) if rise > 0]


def _curve(name: str, points: list[_Point]) -> Curve:
    settings, costs, losses = np.array([(point.setting, point.cost, point.loss) for point in points]).T.copy()
    return Curve(name, settings, costs, losses, np.zeros(len(points), bool))
