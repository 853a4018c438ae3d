"""The policy of Karayev et al., which buys the part with the highest Q until it is interrupted."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.environment import ROUNDING
from aia.core.layout import Layout
from aia.core.losses import entropy
from aia.core.replay import keep_buying
from aia.core.state import NOTHING, STOP, Chooser, State
from aia.core.storage import storable
from aia.policies.families import Plan
from aia.predictors.classical.standardiser import Standardiser, mean_imputed

# Ranks are uniform from -1 to 1, so their variance is a third.
_TO_UNIT_VARIANCE = 3**0.5


def affordable(state: State, budget: float) -> Bools:
    return state.offer.buyable & (state.spent[:, None] + state.offer.prices <= budget * (1 + ROUNDING))


@storable("observed-ranks")
@dataclass(frozen=True)
class ObservedRanks:
    """State features: the rank of each bought value among the training values, and 0 for the other parts.

    A skewed column, such as a probability, has nearly the same z-score in most rows, which tells a linear Q-function
    little. Its ranks are spread evenly.
    """

    layout: Layout

    def __call__(self, state: State) -> Floats:
        return _TO_UNIT_VARIANCE * self.layout.scaled(state.evidence)


@storable("observed-values")
@dataclass(frozen=True)
class ObservedValues:
    """State features: the z-scores of the values bought, and 0 for the other parts. Formats 1 and 2 store these."""

    layout: Layout
    standardiser: Standardiser

    def __call__(self, state: State) -> Floats:
        return mean_imputed(self.standardiser(self.layout.values(state.evidence)))


@storable("observed-belief")
@dataclass(frozen=True)
class ObservedBelief:
    """State features for texts, which have no column values: the belief, its entropy and the prices on offer."""

    typical_price: float

    def __call__(self, state: State) -> Floats:
        prices = np.log1p(state.offer.prices / self.typical_price)
        return np.column_stack([state.belief, entropy(state.belief), prices])


@storable("anytime-features")
@dataclass(frozen=True)
class AnytimeFeatures:
    """The state features phi(s) of Karayev et al., section 3.3. Their static variant has `observed=None`."""

    budget: float
    observed: ObservedRanks | ObservedValues | ObservedBelief | None

    def __call__(self, state: State) -> Floats:
        observed = [] if self.observed is None else [self.observed(state)]
        unbought, spent, bias = state.offer.parts != NOTHING, state.spent / self.budget, np.ones(len(state))
        return np.hstack([unbought, *observed, spent[:, None], bias[:, None]], dtype=np.float32)


@storable("action-values")
@dataclass(frozen=True)
class ActionValues:
    """The linear Q-function theta_a . phi(s). As a chooser, it picks the affordable part with the highest Q."""

    features: AnytimeFeatures
    theta: Floats  # a column for each action

    def of(self, state: State) -> Floats:
        return self.features(state) @ self.theta

    def __call__(self, state: State) -> tuple[Ints, Floats]:
        values = np.where(affordable(state, self.features.budget), self.of(state), -np.inf)
        return values.argmax(axis=1), state.offer.hints


@storable("within-budget")
@dataclass(frozen=True)
class WithinBudget:
    """A chooser that follows the learned Q-function up to the budget it was trained for, and then a fixed order."""

    learned: ActionValues
    beyond: Chooser

    def __call__(self, state: State) -> tuple[Ints, Floats]:
        within = affordable(state, self.learned.features.budget).any(axis=1)
        slots = self.beyond(state)[0]
        if within.any():
            slots = np.where(within, self.learned(state)[0], slots)
        return slots, state.offer.hints


@dataclass(frozen=True)
class Interrupted:
    """A policy that keeps buying the chooser's part until that would take the item's spending above `cost`."""

    cost: float

    def __call__(self, state: State) -> Ints:
        return np.where(affordable(state, self.cost).any(axis=1), keep_buying(state), STOP)


@storable("interruptions")
@dataclass(frozen=True)
class Interruptions:
    """The family of plans that run one anytime policy. A setting is the cost at which it is interrupted."""

    chooser: WithinBudget
    # The predictor to use up to the budget.
    predictor: int
    dearest_item: float

    continuous = True

    def settings(self) -> Floats:
        return np.unique(np.append(np.linspace(0, self._budget, 9), np.linspace(0, self.dearest_item, 9)))

    def trained_settings(self) -> list[float]:
        return [self._budget]

    def plan(self, setting: float) -> Plan:
        return Plan(Interrupted(setting), self.chooser, self.predictor if setting <= self._budget else 0)

    def everything(self) -> Plan:
        return Plan(keep_buying, self.chooser)

    @property
    def _budget(self) -> float:
        return self.chooser.learned.features.budget
