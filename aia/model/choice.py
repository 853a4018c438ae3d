"""The user's choice of a point on the frontier."""

from dataclasses import dataclass

import numpy as np

from aia.core.amounts import Amount
from aia.core.arrays import Floats
from aia.core.errors import UsageError
from aia.core.parts import Items
from aia.model.fitted import Fitted
from aia.model.frontier import LEARNED, OperatingPoint
from aia.model.options import check_lambda
from aia.runtime.progress import log

# How far below the asked spend a point may fall, as a share of the full cost, before the user is told.
_NOTICEABLE_SHORTFALL = 0.02


@dataclass(frozen=True)
class Choice:
    point: OperatingPoint
    budget: Amount | None
    # Why this point, for the user.
    reason: str

    def budgets(self, items: Items) -> Floats | None:
        if self.budget is None:
            return None
        return self.budget.value * (items.full_costs if self.budget.is_share else np.ones(len(items.sizes)))


def choose(
    model: Fitted,
    *,
    lam: float | None = None,
    spend: str | float | None = None,
    budget: str | float | None = None,
) -> Choice:
    if lam is not None and spend is not None:
        raise UsageError(
            "--lambda and --spend each pick a point. Give one of them; --budget can go with either."
        )
    cap = None if budget is None else _amount(model, budget, "--budget")
    frontier = model.frontier
    if lam is not None:
        check_lambda(lam)
        if frontier.budget is not None:
            raise UsageError("An anytime model has no lambda. Use --budget or --spend.")
        return Choice(
            frontier.at_lambda(lam, substitute=not model.training["paper"]), cap, f"for --lambda {lam:g}"
        )
    if spend is None:
        trained_for = "the budget that it was trained for" if frontier.budget is not None else None
        return Choice(frontier.default(), cap, trained_for or "the cheapest within one point of the best")
    amount = _amount(model, spend, "--spend")
    cost = amount.value * (frontier.full_cost if amount.is_share else 1)
    point = frontier.at_cost(cost)
    short = point.cost < min(cost, frontier.full_cost) - _NOTICEABLE_SHORTFALL * frontier.full_cost
    return Choice(point, cap, f"the best within --spend {amount}" if short else f"for --spend {amount}")


def announce(model: Fitted, choice: Choice) -> None:
    point = choice.point
    cap = f", at most {choice.budget} an item" if choice.budget else ""
    if point.setting is None:
        log.info(f"Acquiring everything ({choice.reason}){cap}.")
        return
    rule = (
        "the learned policy"
        if point.policy == LEARNED
        else f"a {point.policy} rule, which beat the learned policy,"
    )
    share = point.cost / model.frontier.full_cost
    log.info(f"Using {rule} at the point that spent {share:.0%} in validation ({choice.reason}){cap}.")


def _amount(model: Fitted, given: str | float, option: str) -> Amount:
    amount = Amount.parse(given, option)
    if not amount.is_share and 0 < amount.value < min(1, model.task.cheapest_price):
        raise UsageError(
            f"{option} {amount} buys nothing: the cheapest part costs {model.task.cheapest_price:g}. "
            f"For a share of the full cost, write {option} {100 * amount.value:g}%."
        )
    return amount
