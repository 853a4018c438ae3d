"""Runs many plans on one batch of items, without doing their shared work twice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from aia.core.amounts import Amount
from aia.core.arrays import Floats, Ints, Truths
from aia.core.environment import Environment
from aia.core.loop import Outcome, Paths, finish, finish_with_parts, record
from aia.core.losses import Loss
from aia.core.orders import Order
from aia.core.parts import Batch, Items, TaskPredictor
from aia.core.replay import Replay
from aia.core.state import Chooser
from aia.frontier.stops import Stops
from aia.policies.families import Plan
from aia.policies.long_paths import can_skip, replay_of_decisions


@dataclass
class Runs:
    """Runs plans on a batch of items. Plans that buy in the same order replay the same recorded paths."""

    items: Items
    order: Order
    predictors: tuple[TaskPredictor, ...]
    budgets: Floats | None = None
    # By the id of a plan's chooser, its out-of-fold version, for rows that it learned from.
    out_of_fold: Mapping[int, Chooser] = field(default_factory=dict)
    _stops: dict[tuple[int, int], Stops] = field(default_factory=dict)

    def environment(self, plan: Plan) -> Environment:
        chooser = self.out_of_fold.get(id(plan.chooser), plan.chooser)
        return Environment(self.items, self.predictors[plan.predictor], self.order, chooser, self.budgets)

    def outcome(self, plan: Plan) -> Outcome:
        """Returns each item's final belief, cost and number of purchases under the plan."""
        if stops := self._recorded(plan):
            return stops.outcome(plan.policy)
        space = self.environment(plan)
        return finish(space, plan.policy, space.start(np.arange(len(self.items.sizes))))

    def purchases(self, plan: Plan) -> tuple[Outcome, Ints]:
        """Returns the plan's outcome, and the parts that it bought, concatenated item by item."""
        if stops := self._recorded(plan):
            outcome = stops.outcome(plan.policy)
            return outcome, stops.replay.bought(outcome.count)
        space = self.environment(plan)
        return finish_with_parts(space, plan.policy, space.start(np.arange(len(self.items.sizes))))[:2]

    def paths(self, plan: Plan) -> Paths:
        """Returns each item's path under the plan, with a state for every purchase."""
        environment = self.environment(plan)
        if can_skip(environment):
            return record(environment, plan.policy, environment.start(np.arange(len(self.items.sizes))))
        return self.decisions(plan)

    def decisions(self, plan: Plan) -> Paths:
        """Returns each item's path under the plan, with at least the states at which it may stop."""
        space = stops.replay if (stops := self._recorded(plan)) else self.environment(plan)
        return record(space, plan.policy, space.start(np.arange(len(self.items.sizes))))

    def remember(self, plan: Plan, replay: Replay) -> None:
        """Stores paths that were already recorded in the plan's environment, so that they are not run again."""
        self._stops[plan.predictor, id(plan.chooser)] = Stops(replay)

    def _recorded(self, plan: Plan) -> Stops | None:
        """Returns the recorded paths for the plan's order of parts, or None if its policy picks the parts itself."""
        if plan.chooser is None and self.order.slots > 1:
            return None
        # Choosers belong to the model, which outlives this object, so their ids are stable.
        key = plan.predictor, id(plan.chooser)
        if key not in self._stops:
            self.remember(plan, replay_of_decisions(self.environment(plan)))
        return self._stops[key]


@dataclass(frozen=True)
class HeldOutRows:
    """Labelled rows to measure policies on, and predictors that have not seen them."""

    batch: Batch
    order: Order
    predictors: tuple[TaskPredictor, ...]
    loss: Loss
    out_of_fold: Mapping[int, Chooser] = field(default_factory=dict)

    @cached_property
    def runs(self) -> Runs:
        return self.capped(None)

    def capped(self, budgets: Floats | None) -> Runs:
        return Runs(self.batch.items, self.order, self.predictors, budgets, self.out_of_fold)

    def under(self, cap: Amount | None) -> Runs:
        return self.runs if cap is None else self.capped(cap.of(self.batch.items.full_costs))

    def losses(self, outcome: Outcome) -> Floats:
        return self.loss.observed(outcome.belief, self.batch.labels)


def labels_of(held_out: Sequence[HeldOutRows]) -> Truths:
    return np.concatenate([own.batch.labels for own in held_out])


def outcome_of(runs: Sequence[Runs], plan: Plan) -> Outcome:
    """Runs a plan on several batches, and joins their outcomes."""
    outcomes = [own.outcome(plan) for own in runs]
    if len(outcomes) == 1:
        return outcomes[0]
    columns = zip(*((own.belief, own.spent, own.count) for own in outcomes), strict=True)
    return Outcome(*map(np.concatenate, columns))
