"""`--coverage`: conformal intervals around a number (Lei et al. 2018, with a spread for each row).

A policy stops where it feels sure, rightly or not, so a margin that holds for all states need not hold where it
stops. The margin is therefore measured on the final beliefs of each policy, at each setting and under each cap.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aia.core.amounts import Amount, parse_share
from aia.core.arrays import Floats
from aia.core.environment import ROUNDING
from aia.core.errors import UsageError
from aia.core.loop import Paths
from aia.core.orders import Order
from aia.core.storage import storable
from aia.core.target import Target
from aia.frontier.grid import NO_CAP, caps_up_to, settings_and_plans
from aia.frontier.points import EVERYTHING, Frontier, OperatingPoint
from aia.frontier.runs import HeldOutRows
from aia.frontier.standing import Standing
from aia.policies.families import Plan
from aia.runtime.progress import stage

USUAL_COVERAGE = 0.9
_MOST_COVERAGE = 0.999
_COVERAGES = np.concatenate(
    [np.arange(0, 0.8, 0.05), np.arange(0.8, 0.995, 0.01), [0.995, 0.998, _MOST_COVERAGE]]
)
_MOST_SETTINGS = 24


@storable("intervals")
@dataclass(frozen=True)
class Intervals:
    """A model does not keep the rows that it was measured on, only the quantiles of their misfits."""

    rows: int
    coverages: Floats
    caps: Floats
    full_cost: float
    # For each family: its settings, rising, and the margins by setting, cap and coverage.
    settings: dict[str, Floats]
    margins: dict[str, Floats]

    def margin(self, point: OperatingPoint, budget: Amount | None, coverage: float) -> float:
        """Interpolated between what was measured. A policy that `predict` never runs gets that of buying everything."""
        policy = point.policy if point.policy in self.margins else EVERYTHING
        cap = NO_CAP if budget is None else budget.value * (self.full_cost if budget.is_share else 1)
        margins = _interpolated(self.margins[policy], self.settings[policy], point.setting or 0)
        return float(_interpolated(_interpolated(margins, self.caps, cap), self.coverages, coverage))

    def holds_under(self, budget: Amount | None, order: Order) -> bool:
        """Whether `margin` holds. Given a choice, a policy buys other parts under a cap, and not only fewer."""
        return budget is None or order.slots == 1 or budget.per_row(self.full_cost) >= self.full_cost

    def margins_anywhere(self, belief: Floats, standing: Standing, coverage: float) -> Floats:
        """A margin for each row, which holds however the row came to its parts."""
        widest = np.max([margins.max(axis=(0, 1)) for margins in self.margins.values()], axis=0)
        return np.full(len(belief), _interpolated(widest, self.coverages, coverage))


def checked_coverage(intervals: Intervals | None, given: str | None) -> float:
    if given is None:
        return USUAL_COVERAGE
    if intervals is None:
        raise UsageError(
            "--coverage is for a number's interval, and this model predicts classes. Leave it out."
        )
    coverage, most = (
        parse_share(given, "--coverage"),
        min(intervals.rows / (intervals.rows + 1), _MOST_COVERAGE),
    )
    if not 0 < coverage <= most:
        raise UsageError(
            f"--coverage cannot be {given}: the {intervals.rows:,} rows that measured the model support a share "
            f"above 0% and up to {math.floor(1000 * most) / 10:g}%. "
            "Ask for such a share, or give aia calibrate more rows."
        )
    return coverage


def conformal_margins(misfits: Floats, coverages: Floats) -> Floats:
    """A new row's misfit is at most the k-th smallest of n with a chance of k / (n + 1).

    >>> conformal_margins(np.arange(1.0, 20), np.array([0.5, 0.9, 0.91])).tolist()
    [10.0, 18.0, 19.0]
    """
    ranks = np.ceil((misfits.shape[-1] + 1) * coverages - 1e-9).astype(int).clip(1, misfits.shape[-1])
    margins: Floats = np.sort(misfits)[..., ranks - 1]
    return margins


def measure_intervals(target: Target, samples: Sequence[HeldOutRows], frontier: Frontier) -> Intervals | None:
    """None where the target's answers have no interval."""
    if target.misfits(target.prior[None], samples[0].batch.labels[:1]) is None:
        return None
    caps = caps_up_to(frontier.full_cost)

    def misfits(sample: HeldOutRows, plan: Plan) -> Floats:
        paths = sample.runs.decisions(plan)
        return np.array([target.misfits(_beliefs_within(paths, cap), sample.batch.labels) for cap in caps])

    def measure(plan: Plan) -> Floats:
        advance(1)
        return conformal_margins(np.hstack([misfits(sample, plan) for sample in samples]), _COVERAGES)

    settings, plans = settings_and_plans(frontier, tuple(frontier.curves), _MOST_SETTINGS, frontier.points())
    with stage("Measuring the intervals", sum(map(len, plans.values())), "points") as advance:
        margins = {name: np.array(list(map(measure, own)), np.float32) for name, own in plans.items()}
    rows = sum(len(sample.batch) for sample in samples)
    return Intervals(rows, _COVERAGES, caps, frontier.full_cost, settings, margins)


def _beliefs_within(paths: Paths, cap: float) -> Floats:
    """Each path is cut at its last recorded state within the cap.

    That is exact unless a cheaper part could be bought instead, or a long path is between two decisions there.
    """
    states = np.add.reduceat(paths.spent <= cap * (1 + ROUNDING), paths.offsets[:-1], dtype=np.int64)
    return paths.outcome(states - 1).belief


def _interpolated(table: Floats, rising: Floats, value: float) -> Floats:
    """Along the first axis."""
    below, towards_next = divmod(float(np.interp(value, rising, np.arange(len(rising)))), 1)
    lower, upper = table[int(below)], table[min(int(below) + 1, len(table) - 1)]
    between: Floats = lower + towards_next * (upper - lower)
    return between
