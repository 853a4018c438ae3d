"""The quantities of He et al., section 5, measured along the learned policy's paths."""

import math
from dataclasses import replace

import numpy as np

from aia.core.arrays import Floats
from aia.core.environment import Environment, peek
from aia.core.errors import UsageError
from aia.core.loop import acquire, finish
from aia.core.objective import Objective, cost_scales
from aia.core.parts import Batch
from aia.core.state import STOP, State, parts_bought
from aia.evaluation.accumulator import Accumulator
from aia.evaluation.results import RegretBound
from aia.frontier.points import LEARNED
from aia.model.choice import Choice
from aia.model.fitted import Fitted
from aia.policies.reference import Reference

# The greedy reference's suboptimality if the loss is monotone and submodular. It cannot be measured.
ALPHA = 1 / (1 - math.exp(-1))


class Diagnostics(Accumulator):
    """The regret against the greedy reference, and the terms of its bound, added up batch by batch."""

    def __init__(self, model: Fitted, choice: Choice) -> None:
        if model.frontier.is_anytime:
            raise UsageError.of(
                "{--diagnostics} needs a policy that was learned for a lambda, and a model of {--method anytime} has "
                "none. Leave it out.",
                diagnostics=True,
            )
        self._model, self._choice = model, choice
        # The bound is about the selector, also where a simple rule runs in its place.
        at_same_cost = model.frontier.curves[LEARNED].setting_at(choice.point.cost)
        self._lam = max(0.0, at_same_cost if choice.lam is None else choice.lam)
        self.rows = self.decisions = self.mistakes = 0
        self.objective = self.reference_objective = 0.0
        # The largest change in loss, cost of a part and cost-to-go, and the most priced parts in a row.
        self._maxima = np.zeros(4)

    def add(self, batch: Batch) -> None:
        """Adds these rows' regret terms. It skips rows with an unseen label, which the reference cannot use."""
        model, items = self._model, batch.items
        rows = np.flatnonzero(model.target.knows(batch.labels))
        if not len(rows):
            return
        plan = model.frontier.learned.plan(self._lam)
        predictor, budgets = model.predictors[plan.predictor], self._choice.budgets(items)
        guided = Environment(items, predictor, model.order, plan.chooser, budgets)
        # The reference may buy any part, and not only the one that a chooser picks.
        environment = replace(guided, chooser=None)
        full_costs = cost_scales(items.full_costs, model.training.mean_full_cost, model.as_published)
        objective = Objective(model.target, self._lam, batch.labels, full_costs)
        reference = Reference(environment, objective)
        horizon = items.sizes[rows].max() - len(items.free_parts)

        for step, (_, state, actions) in enumerate(acquire(guided, plan.policy, guided.start(rows))):
            free = environment.with_new_offer(state)
            end = finish(environment, reference, free)
            cost_to_go = model.target.loss.span * objective(state.rows, end.belief, end.spent)
            so_far = model.target.loss.span * objective(state.rows, state.belief, state.spent)
            self.objective += float(so_far[actions == STOP].sum())
            self.reference_objective += float(cost_to_go.sum()) if step == 0 else 0
            self.decisions += int(free.offer.buyable.any(axis=1).sum())
            self.mistakes += int((parts_bought(state, actions) != parts_bought(free, reference(free))).sum())
            part_costs = free.offer.prices * free.offer.buyable / full_costs[state.rows, None]
            terms = _loss_changes(environment, free, objective), part_costs, cost_to_go, horizon
            self._maxima = np.maximum(self._maxima, [np.max(term) for term in terms])
        self.rows += len(rows)

    def absorb(self, other: "Diagnostics") -> None:
        super().absorb(other)
        self._maxima = np.maximum(self._maxima, other._maxima)

    def summary(self) -> RegretBound | None:
        if not self.rows:
            return None
        loss_change, part_cost, cost_to_go, horizon = map(float, self._maxima)
        error_rate = self.mistakes / self.rows / horizon

        def bound(alpha: float) -> float:
            """Returns the bound of Corollary 1."""
            return horizon * error_rate * (loss_change + self._lam * part_cost + (1 - 1 / alpha) * cost_to_go)

        return {
            "lambda": self._lam,
            "objective": self.objective / self.rows,
            "reference_objective": self.reference_objective / self.rows,
            "regret": (self.objective - self.reference_objective) / self.rows,
            "horizon": int(horizon),
            "error_rate": error_rate,
            "error_rate_per_decision": self.mistakes / max(self.decisions, 1),
            "largest_loss_change": loss_change,
            "largest_part_cost": part_cost,
            "largest_cost_to_go": cost_to_go,
            "alpha": ALPHA,
            "bound": bound(ALPHA),
            "bound_at_alpha_1": bound(1),
        }


def _loss_changes(environment: Environment, state: State, objective: Objective) -> Floats:
    """Returns the range of the task's loss over each state and all states that lie one purchase after it."""
    lowest = objective.loss.observed(state.belief, objective.labels[state.rows])
    highest = lowest.copy()
    for episodes, _, after in peek(environment, state, state.offer.buyable):
        losses = objective.loss.observed(after.belief, objective.labels[after.rows])
        np.minimum.at(lowest, episodes, losses)
        np.maximum.at(highest, episodes, losses)
    return highest - lowest
