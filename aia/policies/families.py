"""Families of policies that differ in one setting, from buying little to buying everything."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.losses import Loss
from aia.core.replay import keep_buying
from aia.core.state import STOP, Chooser, Policy, State
from aia.core.storage import storable
from aia.policies.baselines import (
    AfterCheapParts,
    AfterOnePart,
    FirstParts,
    OneMoreIfUnsure,
    RandomOrder,
    RandomStop,
    Threshold,
)
from aia.policies.features import StateFeatures
from aia.policies.long_paths import OnlyAtDecisions, at_every_count, buys_in_blocks
from aia.policies.selector import BlendedSelector, Selector, blend

# New items may be longer than any that training saw.
_ALL_PARTS = 1e6
# Beyond this many parts, the costs of k and k + 1 parts are close enough to need no policy between them.
_MOST_BEFORE_ONE_MORE = 8


@dataclass(frozen=True)
class Plan:
    """Everything needed to run episodes: a policy, an optional chooser, and the index of the predictor to use."""

    policy: Policy
    chooser: Chooser | None = None
    predictor: int = 0

    def __post_init__(self) -> None:
        if buys_in_blocks(self.chooser):
            object.__setattr__(self, "policy", OnlyAtDecisions(at_every_count(self.policy)))


class Family(Protocol):
    @property
    def continuous(self) -> bool:
        """Returns whether settings can be interpolated, to reach a cost between those of two settings."""

    def settings(self) -> Floats:
        """Returns a few settings that span the family, cheapest first."""

    def plan(self, setting: float) -> Plan: ...


class LearnedFamily(Family, Protocol):
    def trained_settings(self) -> list[float]: ...

    def everything(self) -> Plan:
        """Returns the plan that buys in the learned order and never stops early."""


@storable("selectors")
@dataclass(frozen=True)
class Selectors:
    """The family of learned selectors, one for each trained lambda. A setting is any lambda.

    Predicted costs are linear in the weights, so between two trained lambdas the weights are interpolated. Outside
    their range, the nearest selector adds the difference in lambda times the part's price to the cost of buying. A
    negative lambda rewards buying.
    """

    features: StateFeatures
    lambdas: Floats  # rising
    weights: Floats
    predictors: tuple[int, ...]
    chooser: Chooser | None
    full_cost: float
    # The lambda at which not even the first part is worth its price.
    prohibitive: float
    buys_first_part: bool

    continuous = True

    def settings(self) -> Floats:
        # Where one class dominates, a few uncertain items are worth buying for at a far higher lambda.
        beyond = self.prohibitive * np.array([64, 16, 4, 1, 0, -0.02, -0.2, -4])
        outside = (beyond > self.lambdas[-1]) | (beyond < self.lambdas[0])
        return np.unique(np.concatenate([self.lambdas, beyond[outside]]))[::-1]

    def trained_settings(self) -> list[float]:
        return list(self.lambdas.tolist())

    def plan(self, setting: float) -> Plan:
        place = float(np.interp(setting, self.lambdas, np.arange(len(self.lambdas))))
        untrained = setting - np.clip(setting, self.lambdas[0], self.lambdas[-1])
        lambda_per_price = 0 if self.features.published else setting / self.full_cost
        surcharge = float(untrained / self.full_cost / self.features.target.loss.span)
        selector = BlendedSelector(
            self.features,
            blend(self.weights, place),
            surcharge,
            lambda_per_price=lambda_per_price,
            trained=self.weights,
            place=place,
        )
        policy = AfterOnePart(selector) if self.buys_first_part else selector
        return Plan(policy, self.chooser, self.predictors[round(place)])

    def everything(self) -> Plan:
        if self.weights.shape[2] == 2:
            return Plan(keep_buying, self.chooser)
        return Plan(Selector(self.features, self.weights[len(self.lambdas) // 2], may_stop=False))


@storable("static")
@dataclass(frozen=True)
class Static:
    """The family that buys the first k parts of a fixed order, using `predictors[k - 1]` if there is one."""

    chooser: Chooser | None
    most_parts: int
    predictors: tuple[int, ...] = ()

    continuous = False

    def settings(self) -> Floats:
        spaced = np.geomspace(1, self.most_parts, 32).round()
        return np.unique([*range(min(self.most_parts, 25) + 1), *spaced, _ALL_PARTS])

    def plan(self, setting: float) -> Plan:
        own = 1 <= setting <= len(self.predictors)
        return Plan(FirstParts(setting), self.chooser, self.predictors[int(setting) - 1] if own else 0)


@storable("thresholds")
@dataclass(frozen=True)
class Thresholds:
    chooser: Chooser | None
    loss: Loss
    buys_first_part: bool

    continuous = True

    def settings(self) -> Floats:
        return np.array([0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 0.99, 0.999, 0.9999, 1.0])

    def plan(self, setting: float) -> Plan:
        threshold = Threshold(self.loss, setting)
        return Plan(AfterOnePart(threshold) if self.buys_first_part else threshold, self.chooser)


@storable("cheap-first")
@dataclass(frozen=True)
class CheapFirst:
    """The family that buys a few cheap parts for every row, and then goes on until a confidence threshold.

    Where the best first part is expensive, the other families buy it for all rows or for none. This one fills the
    gap, since the cheap parts tell which rows need it most.
    """

    # It offers the cheap `parts` before any other.
    chooser: Chooser
    parts: Ints
    loss: Loss

    continuous = True

    def settings(self) -> Floats:
        return np.array([0, 0.5, 0.7, 0.8, 0.9, 0.97, 0.99, 1.0])

    def plan(self, setting: float) -> Plan:
        return Plan(AfterCheapParts(self.parts, Threshold(self.loss, setting)), self.chooser)


@dataclass(frozen=True)
class OneMore:
    """The family that buys k parts, and one more if unsure. A setting is k plus the confidence threshold."""

    chooser: Chooser | None
    loss: Loss

    continuous = True

    def settings(self) -> Floats:
        return np.arange(_MOST_BEFORE_ONE_MORE + 1.0)

    def plan(self, setting: float) -> Plan:
        count, confidence = divmod(setting, 1)
        if not confidence:
            return Plan(FirstParts(count), self.chooser)
        return Plan(OneMoreIfUnsure(int(count), Threshold(self.loss, confidence)), self.chooser)


@storable("random")
@dataclass(frozen=True)
class Random:
    """The family that buys about k parts: in a random order where there is a choice, or else with a random stop."""

    free_choice: bool
    most_parts: int
    seed: int

    continuous = False

    def settings(self) -> Floats:
        return np.unique([0, *np.geomspace(1, self.most_parts, 12).round(), _ALL_PARTS])

    def plan(self, setting: float) -> Plan:
        if self.free_choice:
            return Plan(FirstParts(setting), self._order)
        at_an_end = setting in (0, _ALL_PARTS)
        return Plan(FirstParts(setting) if at_an_end else RandomStop(1 / setting, self.seed))

    @cached_property
    def _order(self) -> RandomOrder:
        """The one random order that all of this family's plans use, so that they can share recorded purchases."""
        return RandomOrder(self.seed)


@storable("cascade")
@dataclass(frozen=True)
class Cascade:
    """A policy that buys a few parts in turn, each only while the expected loss is above that part's limit."""

    loss: Loss
    slots: tuple[int, ...]
    # For each slot, the expected loss above which it is bought.
    limits: tuple[float, ...]

    def __call__(self, state: State) -> Ints:
        buyable = state.offer.buyable[:, self.slots]
        stage = buyable.argmax(axis=1)
        wanted = buyable.any(axis=1) & (self.loss.expected(state.belief) > np.take(self.limits, stage))
        return np.where(wanted, np.take(self.slots, stage) + 1, STOP)


@storable("cascades")
@dataclass(frozen=True)
class Cascades:
    """The family of the best cascades at each cost. A setting is an index into `members`, cheapest first.

    Each has its own order of parts, since with more to spend it pays to skip the cheap parts.
    """

    members: tuple[Cascade, ...]
    continuous = False

    def settings(self) -> Floats:
        return np.arange(len(self.members), dtype=np.float64)

    def plan(self, setting: float) -> Plan:
        return Plan(self.members[round(setting)])
