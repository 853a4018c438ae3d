"""Measures every family of policies on the validation rows, and decides which to run at each cost."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats
from aia.frontier.points import LEARNED, Curve, Frontier
from aia.frontier.runs import HeldOutRows
from aia.learning.problem import Problem, Trained
from aia.policies.families import Family, LearnedFamily, Random, Static, Thresholds
from aia.runtime.progress import stage

_BISECTIONS = 7
_SIMPLE_RULES = ("static", "threshold")


@dataclass(frozen=True)
class _Measured:
    setting: float
    cost: float
    losses: Floats  # of each row


def baselines_for(problem: Problem, trained: Trained) -> dict[str, Family]:
    items = trained.validation.items
    most_parts = int(items.sizes.max()) - len(items.free_parts)
    return {
        "static": Static(trained.fixed_order, most_parts, trained.static_predictors),
        "threshold": Thresholds(
            trained.fixed_order, problem.target.loss, buys_first_part=not len(items.free_parts)
        ),
        "random": Random(problem.free_choice, most_parts, problem.seed),
    }


def measure_frontier(
    held_out: HeldOutRows,
    learned: LearnedFamily,
    baselines: dict[str, Family],
    budget: float | None,
    substitute: bool,
) -> Frontier:
    full_cost = float(held_out.batch.items.full_costs.mean())
    candidates = {LEARNED: learned, **{name: baselines[name] for name in _SIMPLE_RULES}}
    curves, row_losses = {}, {}
    with stage("Measuring the frontier", len(candidates), "policies") as advance:
        for name, family in candidates.items():
            points = _trace(family, held_out, full_cost)
            costs = np.array([point.cost for point in points])
            smooth = family.continuous & (np.diff(costs) <= 2 * _resolution(costs[:-1], full_cost))
            row_losses[name] = np.array([point.losses for point in points])
            settings = np.array([point.setting for point in points])
            curves[name] = Curve(
                name, settings, costs, row_losses[name].mean(axis=1), np.append(smooth, False)
            )
            advance(1)

    steps = np.unique(np.concatenate([curve.costs for curve in curves.values()]))
    winners = tuple(_winner(cost, curves, row_losses) if substitute else LEARNED for cost in steps)
    full_loss = float(held_out.losses(held_out.runs.outcome(learned.everything())).mean())
    return Frontier(
        learned, baselines, curves, steps, winners, full_cost, full_loss, held_out.loss.span, budget
    )


def _resolution(cost: Floats | float, full_cost: float) -> Floats | float:
    return 0.004 * full_cost + 0.06 * cost


def _trace(family: Family, held_out: HeldOutRows, full_cost: float) -> list[_Measured]:
    """Points of rising cost, close enough together to interpolate wherever the family has no jump."""

    def measure(setting: float) -> _Measured:
        outcome = held_out.runs.outcome(family.plan(setting))
        return _Measured(float(setting), float(outcome.spent.mean()), held_out.losses(outcome))

    def between(cheap: _Measured, dear: _Measured, depth: int) -> list[_Measured]:
        if not depth or dear.cost - cheap.cost <= _resolution(cheap.cost, full_cost):
            return []
        middle = measure((cheap.setting + dear.setting) / 2)
        return [*between(cheap, middle, depth - 1), middle, *between(middle, dear, depth - 1)]

    first, *others = map(measure, family.settings())
    points = [first]
    for point in others:
        points += [*between(points[-1], point, _BISECTIONS * family.continuous), point]
    dearest = np.maximum.accumulate([point.cost for point in points])
    return [point for point, rise in zip(points, np.diff(dearest, prepend=-1), strict=True) if rise > 0]


def _winner(cost: float, curves: dict[str, Curve], row_losses: dict[str, Floats]) -> str:
    """The learned policy, unless a simple rule beats it by more than one standard error of their difference."""

    def losses(name: str) -> Floats:
        below, towards_next = curves[name].place(cost)
        rows: Floats = row_losses[name][below]
        return rows + towards_next * (row_losses[name][below + 1] - rows) if towards_next else rows

    if curves[LEARNED].costs[0] > cost:
        return "static"
    learned = losses(LEARNED)
    leads = {name: learned - losses(name) for name in curves if name != LEARNED}
    clear = {
        name: lead.mean() for name, lead in leads.items() if lead.mean() > lead.std() / np.sqrt(len(lead))
    }
    return max(clear, key=clear.__getitem__, default=LEARNED)
