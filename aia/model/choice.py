"""Turns the user's options into a point on the frontier, and into the promises to keep there."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from aia.core.amounts import Amount
from aia.core.arrays import Floats, Ints
from aia.core.errors import UsageError, nearest
from aia.core.label_spellings import find_labels
from aia.core.parts import Items
from aia.core.quoting import brief
from aia.core.state import Policy
from aia.core.target import Target
from aia.core.units import is_counted
from aia.core.wording import message, option
from aia.data.columns.cells import strings, to_labels
from aia.frontier.holdings import Holdings
from aia.frontier.points import STATIC, Frontier, OperatingPoint
from aia.model.fitted import Fitted
from aia.options.point import PointOptions, check_lambda, checked_picks
from aia.policies.capping import BlindUntilCapped
from aia.policies.families import Plan
from aia.policies.long_paths import at_every_count, is_slow_to_the_end
from aia.promises.base import Promise, Terms
from aia.promises.recall import Recall
from aia.promises.registry import PROMISES

# How far below the asked spend a point may fall, as a share of the full cost, before the user is told.
_NOTICEABLE_SHORTFALL = 0.02
_ROUND_PERCENTS = (1, 2, 5, 10, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90)
_MOST_SPENDS = 4
# Points whose costs differ by less than this factor are no real choice.
_APART = 1.15

Origin = TypeVar("Origin")
Made = TypeVar("Made")


@dataclass(frozen=True)
class Choice(Terms):
    """The terms that the user chose, and the plan and the answers that follow from them."""

    # The lambda that the point was picked for, if any.
    lam: float | None = None
    _made: dict[str, tuple[object, Any]] = field(default_factory=dict, init=False, repr=False, compare=False)

    def plan(self, frontier: Frontier) -> Plan:
        return self.kept("plan", frontier, self._plan)

    def policy_off_path(self, frontier: Frontier) -> Policy:
        """Returns the policy to use for a row that holds priced parts which the plan did not ask for."""
        plan = frontier.plan(self.point)
        policy = at_every_count(plan.policy)
        return BlindUntilCapped(policy, plan.chooser) if self.guards_spend else policy

    def for_rival(self, point: OperatingPoint) -> "Choice":
        """Returns this choice at a rival policy's point, with the same cap and promises but no --spend limit."""
        return replace(self, point=point, spend=None, guards_spend=False)

    def budgets(self, items: Items) -> Floats | None:
        return None if self.budget is None else self.budget.of(items.full_costs)

    def promises(self, model: Fitted) -> list[Promise]:
        """Returns the promises that change the answers."""
        return [model.promises[name] for name in self.promised]

    def target(self, model: Fitted) -> Target:
        """Returns the model's target, with the threshold or the intervals that hold at this point."""
        return self.kept("target", model, self._target)

    def target_for(self, model: Fitted, belief: Floats, holdings: Holdings | None) -> Target:
        """Returns the target for these rows, some of which may have left the path that was measured."""
        target = self.target(model)
        if holdings is not None:
            for promise in self.promises(model):
                target = promise.adjust_rows(model, self, target, belief, holdings)
        return target

    def hedge(self, model: Fitted, belief: Floats, holdings: Holdings | None) -> Ints | None:
        """Returns the node of the hierarchy that answers for each belief, if a promise asks for one."""
        answers = (promise.nodes(model, self, belief, holdings) for promise in self.promises(model))
        return next((nodes for nodes in answers if nodes is not None), None)

    def kept(self, name: str, origin: Origin, make: Callable[[Origin], Made]) -> Made:
        """Returns `make(origin)`, cached under `name` so that it is not computed again for every item."""
        kept = self._made.get(name)
        if kept is None or kept[0] is not origin:
            kept = self._made[name] = origin, make(origin)
        return kept[1]

    def _plan(self, frontier: Frontier) -> Plan:
        plan = frontier.plan(self.point)
        if self.point.setting is None and self.budget is None and is_slow_to_the_end(plan.chooser):
            return replace(plan, chooser=frontier.baselines[STATIC].plan(1).chooser)
        if not self.guards_spend:
            return plan
        return Plan(BlindUntilCapped(plan.policy, plan.chooser), None, plan.predictor)

    def _target(self, model: Fitted) -> Target:
        target = model.target if self.positive is None else model.target.with_positive(self.positive, None)
        for promise in self.promises(model):
            target = promise.adjust(model, self, target)
        return target


def choose(model: Fitted, options: PointOptions) -> Choice:
    """Picks the point for --spend, for --lambda or by default. Each promise may then move it or add to the terms."""
    picked_by, lam = next(iter(checked_picks(options)), None), options.get("lam")
    budget, spend = options.get("budget"), options.get("spend")
    cap = None if budget is None else checked_amount(model, budget, option("budget"))
    positive = positive_class(model.target, options.get("positive"))
    amount = None if spend is None else _checked_spend(model, spend)
    if amount is not None:
        point, reason = model.frontier.at_cost(amount.per_row(model.frontier.full_cost)), ""
    else:
        point, reason = _default(model) if lam is None else _for_lambda(model, lam)
    terms = Terms(point, reason, cap, amount, _can_overspend(model, amount, cap), positive, picked_by)
    for promise in PROMISES:
        terms = promise.ask(model, options, terms)
    if amount is not None:
        terms = replace(terms, reason=_spend_reason(model.frontier, amount, terms.point))
    return Choice(**vars(terms), lam=lam)


def positive_class(target: Target, label: object) -> int | None:
    """Returns the index of the positive class: that of `label`, or by default the rarer of two classes."""
    names = target.names
    if label is None:
        return int(target.prior[0] >= target.prior[1]) if len(names) == 2 else None
    if not names:
        raise UsageError.of("{--positive} names a class, and this model has none. Leave it out.")
    written = [label] if label in names else to_labels(strings([label])).fill_null("").to_pylist()
    [name] = find_labels(map(str, written), names)
    if name is None:
        raise UsageError.of(
            '{--positive} cannot be "{}": the model has no such label. The nearest is "{}".',
            brief(str(label)),
            brief(nearest(str(label), names) or ""),
        )
    return names.index(name)


def _default(model: Fitted) -> tuple[OperatingPoint, str]:
    point = model.default_point
    if model.frontier.is_anytime:
        return point, f"up to the budget of {model.frontier.budget:g} that it was trained for"
    if point.setting is None and point != model.frontier.default():
        return point, "the model was measured on too few rows to choose a cheaper point"
    return point, "the default point"


def _for_lambda(model: Fitted, lam: float) -> tuple[OperatingPoint, str]:
    check_lambda(lam)
    if model.frontier.is_anytime:
        raise UsageError.of(
            "A model trained with {--method anytime} has no lambda. Use {--budget} or {--spend}."
        )
    point = model.frontier.at_lambda(lam, substitute=not model.as_published)
    return point, message("for {--lambda}", lam=lam)


def checked_amount(model: Fitted, given: str | float, option: str) -> Amount:
    """Parses an amount, and refuses a fraction that buys nothing and was surely meant as a share."""
    amount = Amount.parse(given, option)
    if not amount.is_share and 0 < amount.value < min(1, model.task.cheapest_price):
        raise UsageError.of(
            "{} {} buys nothing: the cheapest part costs {:g}. If you meant a share of the full cost, write {} {:g}%.",
            option,
            amount,
            model.task.cheapest_price,
            option,
            100 * amount.value,
        )
    return amount


def _checked_spend(model: Fitted, spend: str | float) -> Amount:
    """Parses --spend, and refuses a fraction of a counted unit: 0.5 sentences is surely a mistake for 50%."""
    counted = is_counted(model.task.unit)
    return checked_amount(model, spend, option("spend")) if counted else Amount.parse(spend, option("spend"))


def _spend_reason(frontier: Frontier, spend: Amount, point: OperatingPoint) -> str:
    asked, full_cost = option("spend", spend), frontier.full_cost
    if not point.cost and not spend.is_share and 0 < spend.value < 1:
        return message(
            "for {}; if you meant a share, write {--spend}", asked, spend=f"{100 * spend.value:g}%"
        )
    short = point.cost < min(spend.per_row(full_cost), full_cost) - _NOTICEABLE_SHORTFALL * full_cost
    return ("the best point within " if short else "for ") + asked


def _can_overspend(model: Fitted, spend: Amount | None, cap: Amount | None) -> bool:
    """Tells whether a policy that plans for the cap could exceed --spend. That takes a free order of parts."""
    if spend is None or cap is None or model.order.slots == 1:
        return False
    full_cost = model.frontier.full_cost
    return spend.per_row(full_cost) < min(cap.per_row(full_cost), full_cost)


def point_at_cost(model: Fitted, cost: float, to_catch: int | None) -> OperatingPoint:
    """Returns the point that --spend picks for that cost. `to_catch` is the class of --recall, if that is given."""
    if to_catch is None or (recall := Recall.of(model)) is None:
        return model.frontier.at_cost(cost)
    return recall.point_at_cost(model.frontier, cost, to_catch)


def other_spends(
    model: Fitted, chosen: OperatingPoint, to_catch: int | None = None
) -> dict[str, OperatingPoint]:
    """Returns a few round values of --spend on both sides of the chosen point, each with the point that it picks."""
    distinct: dict[str, OperatingPoint] = {}
    dearest = 0.0
    for percent in _ROUND_PERCENTS:
        point = point_at_cost(model, percent / 100 * model.frontier.full_cost, to_catch)
        if point.cost > dearest * _APART and point.setting is not None:
            distinct[f"{percent}%"], dearest = point, point.cost
    cheaper = [spend for spend, point in distinct.items() if point.cost * _APART < chosen.cost]
    dearer = [
        spend
        for spend, point in distinct.items()
        if point.cost > chosen.cost * _APART and (point.loss < chosen.loss or to_catch is not None)
    ]
    cheaper = _spread(cheaper, _MOST_SPENDS - bool(dearer))
    return {spend: distinct[spend] for spend in (*cheaper, *_spread(dearer, _MOST_SPENDS - len(cheaper)))}


def spend_for(frontier: Frontier, point: OperatingPoint, most_decimals: int = 12) -> str:
    """Returns the --spend percentage with the fewest decimals that picks this point, or else one just above it."""
    for decimals in range(most_decimals + 1):
        percent = math.ceil(round(100 * 10**decimals * point.cost / frontier.full_cost, 6)) / 10**decimals
        found = frontier.at_cost(percent / 100 * frontier.full_cost)
        if found.policy == point.policy and math.isclose(found.cost, point.cost):
            break
    return f"{percent:.{decimals}f}%"


def _spread(spends: Sequence[str], most: int) -> list[str]:
    """Picks up to `most` evenly spaced values."""
    count = min(most, len(spends))
    return [spends[int((place + 0.5) * len(spends) / count)] for place in range(count)]
