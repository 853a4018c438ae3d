"""The feature selection MDP of Karayev et al. (Definition 2): its episodes, rewards and exploration (section 3.3)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.environment import Environment
from aia.core.layout import Layout
from aia.core.loop import Visits, visit
from aia.core.losses import entropy_share
from aia.core.orders import Order
from aia.core.parts import Batch, TaskPredictor
from aia.core.state import STOP, Chooser, Policy, State
from aia.methods.problem import Anytime
from aia.policies.anytime import ActionValues, AnytimeFeatures, ObservedBelief, ObservedRanks, ObservedValues
from aia.predictors.classical.standardiser import Standardiser
from aia.predictors.classical.window import whole_evidence

_STANDARDISED_ROWS = 5_000
_LAST_EPSILON = 0.01
# In standard deviations of the Q values on offer, so that one schedule suits rewards of any size.
_FIRST_TEMPERATURE, _LAST_TEMPERATURE = 2.0, 0.1


@dataclass(frozen=True)
class Mdp:
    batch: Batch
    order: Order
    layout: Layout | None
    settings: Anytime
    uncertainty: Callable[[Floats], Floats] = entropy_share

    @cached_property
    def typical_price(self) -> float:
        return float(self.batch.items.full_costs.sum() / self.batch.items.sizes.sum())

    @cached_property
    def features(self) -> AnytimeFeatures:
        budget = self.settings.budget
        if self.settings.state == "static":
            return AnytimeFeatures(budget, None)
        if self.layout is None:
            return AnytimeFeatures(budget, ObservedBelief(self.typical_price))
        if self.settings.ranks:
            return AnytimeFeatures(budget, ObservedRanks(self.layout))
        evidence = whole_evidence(self.layout, self.batch, self.batch.rows[:_STANDARDISED_ROWS])
        values = self.layout.values(evidence)
        return AnytimeFeatures(budget, ObservedValues(self.layout, Standardiser.fit(self.layout, values)))

    def with_gamma(self, gamma: float) -> "Mdp":
        return replace(self, settings=replace(self.settings, gamma=gamma))

    def environment(self, classifier: TaskPredictor, chooser: Chooser | None = None) -> Environment:
        budgets = np.full(len(self.batch), self.settings.budget)
        return Environment(self.batch.items, classifier, self.order, chooser, budgets)

    def run(
        self, policy: Policy, classifier: TaskPredictor, rows: Ints, chooser: Chooser | None = None
    ) -> Visits:
        environment = self.environment(classifier, chooser)
        return visit(environment, policy, environment.start(rows))

    def returns(self, visits: Visits, beliefs: Floats) -> Floats:
        """Returns each state's discounted return (equation 1): its reward, plus gamma times the next state's return."""
        uncertainty, spent = self.uncertainty(beliefs), visits.states.spent
        returns = np.zeros(len(spent))
        for step in reversed(range(len(visits.steps) - 2)):
            first, middle, end = visits.steps[step : step + 3]
            here, after = first + np.flatnonzero(visits.actions[first:middle] != STOP), slice(middle, end)
            rewards = reward(uncertainty[here] - uncertainty[after], spent[here], spent[after], self.settings)
            returns[here] = rewards + self.settings.gamma * returns[after]
        return returns

    def value(self, policy: Policy, classifier: TaskPredictor, rows: Ints) -> float:
        """Returns a policy's mean undiscounted return on the rows: the area above its entropy curve."""
        visits = self.run(policy, classifier, rows)
        return float(self.with_gamma(1).returns(visits, visits.states.belief)[: len(rows)].mean())


def reward(gain: Floats, before: Floats, after: Floats, settings: Anytime) -> Floats:
    """Returns the area that an action adds under the curve of information gain against cost (Figure 1).

    The area is taken between the set-up cost and the budget, and divided by that width. The gain accrues evenly
    while the part is paid for, so with no set-up cost the area is the gain times the budget left at the action's
    midpoint.

    >>> reward(np.array([0.5]), np.array([2.0]), np.array([4.0]), Anytime(budget=10)).tolist()
    [0.35]
    """
    start = np.clip(settings.setup_cost, before, after)
    gained_at_start = (start - before) / np.maximum(after - before, 1e-300)
    while_paying = (after - start) * (gained_at_start + 1) / 2
    once_paid = settings.budget - np.maximum(after, settings.setup_cost)
    area: Floats = gain * (while_paying + once_paid)
    return area / (settings.budget - settings.setup_cost)


@dataclass(frozen=True)
class Explorer:
    """A policy that buys until the budget runs out, choosing by noisy Q values, or at random if `values` is None."""

    values: ActionValues | None
    rng: np.random.Generator
    temperature: float = 0.0
    epsilon: float = 0.0
    # For each row, the cost up to which it buys at random, to reach the state that its episode starts from.
    random_starts: Floats | None = None

    def __call__(self, state: State, features: Floats | None = None) -> Ints:
        """Chooses each row's action. A caller that has the state's `features` at hand may give them."""
        buyable = state.offer.buyable
        if self.values is None:
            scores: Floats = np.zeros(buyable.shape)
        else:
            scores = self.values.of(state) if features is None else features @ self.values.theta
        if self.temperature:
            # The largest of Q / tau plus Gumbel noise is a draw from the softmax of equation 3.
            noise = -np.log(self.rng.standard_exponential(buyable.shape) + 1e-300)
            scores = scores + self.temperature * _spread(scores, state) * noise
        at_random = self.rng.random(len(state)) < (1 if self.values is None else self.epsilon)
        if self.random_starts is not None:
            at_random |= state.spent < self.random_starts[state.rows]
        scores[at_random] = self.rng.random((at_random.sum(), buyable.shape[1]))
        return np.where(buyable.any(axis=1), np.where(buyable, scores, -np.inf).argmax(axis=1) + 1, STOP)


def explorer(
    values: ActionValues | None, kind: str, progress: float, budgets: Floats, rng: np.random.Generator
) -> Explorer:
    """Returns the exploring policy at `progress` (0 to 1) through training.

    The temperature and epsilon decay exponentially. Epsilon is also the chance of starting from a random state.
    """
    epsilon = _LAST_EPSILON**progress
    random_start = rng.random(len(budgets)) < (0 if values is None else epsilon)
    random_starts = random_start * rng.random(len(budgets)) * budgets
    if kind == "epsilon-greedy":
        return Explorer(values, rng, epsilon=epsilon, random_starts=random_starts)
    temperature = _FIRST_TEMPERATURE * (_LAST_TEMPERATURE / _FIRST_TEMPERATURE) ** progress
    return Explorer(values, rng, temperature=temperature, random_starts=random_starts)


def _spread(scores: Floats, state: State) -> Floats:
    shares = state.offer.buyable / np.maximum(state.offer.buyable.sum(axis=1, keepdims=True), 1)
    deviations = scores - (shares * scores).sum(axis=1, keepdims=True)
    spread: Floats = np.sqrt((shares * deviations**2).sum(axis=1, keepdims=True)) + 1e-12
    return spread
