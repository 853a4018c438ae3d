"""Trains selectors with Vowpal Wabbit's (VW's) cost-sensitive learner, csoaa, and averages their weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.environment import SearchSpace
from aia.core.state import Policy, State
from aia.methods.problem import Problem, Search
from aia.policies.features import StateFeatures
from aia.policies.selector import Selector, selector_inputs
from aia.vw.csoaa import CostSensitive
from aia.vw.search import search_flags

_VW_DEFAULT_RATE = 0.5
# Two passes over 8 million reviews.
_EPISODES_OF_THE_PAPER = 16_000_000
# A weight can move by about rate * sqrt(episodes). If that is below this, lambda has little effect.
_LEAST_TRAVEL = 0.5
# The log loss gives larger costs, which take larger weights to fit.
_LEAST_TRAVEL_FOR_LOG_LOSS = 2.0
# The rate for each unit of loss that there is to save, since VW's steps do not shrink with the costs.
_RATE = 0.05
# By the end of a mixed roll-in, the reference's share has fallen to exp(-_MIXING_EXPONENT).
_MIXING_EXPONENT = 8


@dataclass(frozen=True)
class SelectorSetup:
    features: StateFeatures
    search: Search
    lambdas: tuple[float, ...]
    rate: float
    # With a mixed roll-in, the reference's share falls by this fraction with each episode.
    mixing_decay: float
    seed: int


class SelectorLearner:
    """Learns a selector for each lambda at once, by giving each its own actions in a single csoaa learner.

    The selectors are independent, except that VW clips all predictions at the largest cost that any of them has
    seen.
    """

    def __init__(self, setup: SelectorSetup, space: SearchSpace) -> None:
        example = space.start(np.arange(1))
        inputs, quadratic = selector_inputs(setup.features, example)
        self.setup, self.slots = setup, example.offer.parts.shape[1]
        flags = search_flags(setup.search.rollout) if setup.search.engine == "search" else ""
        actions = len(setup.lambdas) * (1 + self.slots)
        self.vw = CostSensitive(actions, inputs.shape[1], quadratic, setup.rate, flags)
        self._rng = np.random.default_rng(setup.seed)
        self.weights = self._read_weights()
        self._total, self.episodes = np.zeros(self.weights.shape), 0

    @staticmethod
    def of(
        problem: Problem, space: SearchSpace, lambdas: Sequence[float], episodes: int
    ) -> "SelectorLearner":
        """Returns a learner whose learning rate and roll-in mixing schedule suit a run of `episodes` episodes."""
        loss = problem.target.loss
        at_stake = max(loss.expected(problem.target.prior[None])[0] / loss.span, 0.01)
        rate = published_rate(episodes, loss.name == "log") if problem.published else _RATE * at_stake
        decay = min(0.5, _MIXING_EXPONENT / episodes)
        setup = SelectorSetup(problem.features, problem.search, tuple(lambdas), rate, decay, problem.seed)
        return SelectorLearner(setup, space)

    def policies(self, reference: Policy) -> tuple[Policy, Policy]:
        """Returns the roll-in policy and the roll-out policy of a learner with one lambda."""
        learned, search = Selector(self.setup.features, self.weights[0]), self.setup.search

        def mixture(state: State) -> Ints:
            return np.where(self.follows_reference(len(state)), reference(state), learned(state))

        roll_in = mixture if search.rollin == "mix" else learned
        return roll_in, reference if search.rollout == "ref" else learned

    def follows_reference(self, decisions: int) -> Bools:
        """Returns a random mask of which decisions in a mixed roll-in are made by the reference policy."""
        return self._rng.random(decisions) < (1 - self.setup.mixing_decay) ** self.episodes

    def update(self, inputs: Floats, costs: Floats, allowed: Bools) -> None:
        """Learns a cost-sensitive example from each state. `costs` and `allowed` are by state, lambda and action."""
        costs = np.sign(costs) if self.setup.search.uniform_costs else costs
        shape = len(inputs), len(self.setup.lambdas) * (1 + self.slots)
        self.vw.learn(self.vw.labelled(inputs, costs.reshape(shape), allowed.reshape(shape)))

    def add_to_average(self, episodes: int) -> None:
        """Reads the updated weights from VW, and counts them in the average once for each episode."""
        self.weights = self._read_weights()
        self._total += episodes * self.weights
        self.episodes += episodes

    def average(self) -> Floats:
        """Returns the mean weights over all episodes so far, by lambda, term and action."""
        return self._total / self.episodes

    def _read_weights(self) -> Floats:
        return np.array(np.hsplit(self.vw.weights(), len(self.setup.lambdas)))


def published_rate(episodes: int, log_loss: bool = False) -> float:
    """Returns the learning rate for --paper: VW's default at the paper's scale, and lower for shorter runs.

    VW's steps shrink as it learns. After a short run at the default rate they would still dwarf differences in cost.

    >>> [published_rate(episodes) for episodes in (16_000_000, 1_600_000, 10_000)]
    [0.5, 0.05, 0.005]
    """
    proportional = _VW_DEFAULT_RATE * episodes / _EPISODES_OF_THE_PAPER
    travel = _LEAST_TRAVEL_FOR_LOG_LOSS if log_loss else _LEAST_TRAVEL
    return min(max(proportional, travel / math.sqrt(episodes)), _VW_DEFAULT_RATE)
