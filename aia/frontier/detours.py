"""Runs held-out rows as they may run in use: under a cap, or with parts that cannot be had."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from aia.core.arrays import Bools, Floats, Ints, owners, places_within
from aia.core.environment import ROUNDING
from aia.core.loop import Paths, finish_with_parts
from aia.core.parts import Items, TaskPredictor
from aia.core.replay import keep_buying
from aia.core.state import NOTHING
from aia.frontier.grid import first_prices
from aia.frontier.runs import HeldOutRows, Runs
from aia.frontier.standing import Standing, blank_parts
from aia.policies.families import Plan
from aia.policies.long_paths import MANY_PARTS

_WITHHELD_ALONE = 3
# The chances that a part cannot be had, one of which is drawn for each random detour.
_CHANCES_OF_LACKING = np.array([0, 0, 0.1, 0.25, 0.5])


@dataclass(frozen=True)
class Detours:
    sample: HeldOutRows
    # The rows of the sample to run. They may repeat.
    rows: Ints

    def under_caps(self, plans: Sequence[Plan], caps: Sequence[Floats]) -> Iterator[list[Floats]]:
        """Yields the final beliefs of each plan, for each cap. A cap has a budget for every row of the sample."""
        runs, only_cut = self.sample.runs, self._caps_only_cut(plans)
        outcomes = [runs.outcome(plan) for plan in plans]
        orders = {_order_of(plan): Plan(keep_buying, plan.chooser, plan.predictor) for plan in plans}
        whole = {order: runs.decisions(plan) for order, plan in orders.items() if only_cut}
        for budgets in caps:
            room = budgets * (1 + ROUNDING)
            if (room >= self.sample.batch.items.full_costs).all():
                yield [own.belief[self.rows] for own in outcomes]
            elif only_cut:
                cut = {order: _last_within(paths, room)[self.rows] for order, paths in whole.items()}
                yield [
                    np.where(
                        (own.spent <= room)[self.rows, None], own.belief[self.rows], cut[_order_of(plan)]
                    )
                    for plan, own in zip(plans, outcomes, strict=True)
                ]
            else:
                capped = self._runs(budgets[self.rows], self._unavailable)
                yield [capped.outcome(plan).belief for plan in plans]

    def parts_to_withhold(self, plan: Plan) -> list[Bools]:
        """Marks the parts that the plan buys earliest: each alone, and all of them together.

        Where the parts are many, or come in a given order, to lack one is no worse than some cap is.
        """
        parts = int(self._sizes.max())
        if self.sample.order.slots != parts or not 1 < parts < MANY_PARTS:
            return []
        paths = self._runs(None, None).paths(plan)
        earliness = np.bincount(paths.bought(), 0.5 ** places_within(paths.counts), parts)
        leading = np.argsort(-earliness, kind="stable")[: min(_WITHHELD_ALONE, np.count_nonzero(earliness))]
        return list(np.unique([np.isin(range(parts), own) for own in (*leading, leading)], axis=0))

    def without_parts(self, plans: Sequence[Plan], withheld: Sequence[Bools]) -> Iterator[list[Floats]]:
        """Yields the final beliefs of each plan, for each set of parts that cannot be had."""
        for unavailable in withheld:
            runs = self._runs(None, np.tile(unavailable, (len(self.rows), 1)))
            yield [runs.outcome(plan).belief for plan in plans]

    def at_random(self, plan: Plan, rng: np.random.Generator) -> tuple[Floats, Standing]:
        """Runs the plan with a random cap for each row, and random parts that it lacks. Gives where the rows end."""
        items, count = self.sample.batch.items, len(self.rows)
        chances = rng.choice(_CHANCES_OF_LACKING, count)[:, None]
        unavailable = rng.random((count, self._sizes.max())) < chances
        if (blank := blank_parts(items)) is not None:
            unavailable |= blank[self.rows]
        budgets = rng.uniform(0, 1.25, count) * items.full_costs[self.rows]
        environment = self._runs(budgets, unavailable).environment(plan)
        free = np.where(unavailable[:, items.free_parts], NOTHING, items.free_parts)
        start = environment.start(np.arange(count), free)
        outcome, bought, _ = finish_with_parts(environment, plan.policy, start)
        holders = np.append(np.nonzero(free != NOTHING)[0], owners(outcome.count))
        parts = np.append(free[free != NOTHING], bought)[np.argsort(holders, kind="stable")]
        return outcome.belief, Standing(parts, np.bincount(holders, minlength=count), np.ones(count, bool))

    def _caps_only_cut(self, plans: Sequence[Plan]) -> bool:
        """Whether a cap can only shorten a path, which then need not be run again. With many parts it nearly does."""
        if self.sample.order.slots == 1:
            return True
        if self._sizes.max() < MANY_PARTS or any(plan.chooser is None for plan in plans):
            return False
        return bool(np.ptp(first_prices(self.sample.batch.items)) == 0)

    @cached_property
    def _sizes(self) -> Ints:
        return self.sample.batch.items.sizes[self.rows]

    @cached_property
    def _unavailable(self) -> Bools | None:
        unavailable = self.sample.batch.items.unavailable
        return None if unavailable is None else unavailable[self.rows]

    def _runs(self, budgets: Floats | None, unavailable: Bools | None) -> Runs:
        whole = self.sample.batch.items
        items = _SomeItems(
            whole, self.rows, self._sizes, whole.full_costs[self.rows], whole.free_parts, unavailable
        )
        predictors = tuple(_ForSomeItems(predictor, self.rows) for predictor in self.sample.predictors)
        return Runs(items, self.sample.order, predictors, budgets)


def _order_of(plan: Plan) -> tuple[int, int]:
    """Plans with the same predictor and chooser buy in the same order."""
    return plan.predictor, id(plan.chooser)


def _last_within(paths: Paths, room: Floats) -> Floats:
    """The belief at each path's last state that its budget covers."""
    states = np.add.reduceat(paths.spent <= room[paths.episodes], paths.offsets[:-1], dtype=np.int64)
    return paths.outcome(states - 1).belief


@dataclass(frozen=True)
class _SomeItems:
    whole: Items
    rows: Ints
    sizes: Ints
    full_costs: Floats
    free_parts: Ints
    unavailable: Bools | None

    def prices(self, rows: Ints, parts: Ints, acquired: Bools) -> Floats:
        return self.whole.prices(self.rows[rows], parts, acquired)

    def content(self, rows: Ints, parts: Ints) -> Any:
        return self.whole.content(self.rows[rows], parts)


@dataclass(frozen=True)
class _ForSomeItems:
    """A cross-fitted predictor has to be told each row's place in the whole sample."""

    whole: TaskPredictor
    rows: Ints

    def blank(self, rows: Ints) -> Floats:
        return self.whole.blank(self.rows[rows])

    def observe(self, evidence: Floats, parts: Ints, content: Any) -> Floats:
        return self.whole.observe(evidence, parts, content)

    def belief(self, evidence: Floats) -> Floats:
        return self.whole.belief(evidence)
