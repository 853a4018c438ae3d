"""The information selector of He et al.: it predicts the cost of every action and takes the cheapest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.state import STOP, State, allowed
from aia.policies.features import StateFeatures


def selector_inputs(features: StateFeatures, state: State) -> tuple[Floats, int]:
    """The selector's features, and how many of them, from the first, are also multiplied with each other."""
    crossed = features.of_belief(state)
    if state.offer.parts.shape[1] == 1:
        return crossed, crossed.shape[1]
    return np.concatenate([crossed, features.of_holdings(state)], axis=1), crossed.shape[1]


@dataclass(frozen=True)
class Selector:
    features: StateFeatures
    weights: Floats  # as `CostSensitive.weights` lays them out
    # Added to an action's cost for each unit of its price, to reach a lambda that was not trained for.
    surcharge: float = 0.0
    may_stop: bool = True
    # Lambda for each unit of price, where the belief can be trusted. No purchase can save more than the whole
    # expected loss, which settles prices far beyond those of training.
    lambda_per_price: float = 0.0

    def __call__(self, state: State) -> Ints:
        costs = self.costs(state)
        if self.surcharge:
            costs[:, 1:] += self.surcharge * state.offer.prices
        legal = allowed(state)
        if self.lambda_per_price > 0:
            legal[:, 1:] &= (
                self.lambda_per_price * state.offer.prices
                <= self.features.target.loss.expected(state.belief)[:, None]
            )
        if not self.may_stop:
            legal[:, STOP] = ~state.offer.buyable.any(axis=1)
        # Like VW, break ties towards the lowest action, which is to stop.
        actions: Ints = np.where(legal, costs, np.inf).argmin(axis=1)
        return actions

    def costs(self, state: State) -> Floats:
        inputs, quadratic = selector_inputs(self.features, state)
        # In double precision, so that the size of a batch does not tip a close decision.
        # With a column for each state, NumPy's inner loops are the long ones.
        columns = inputs.T.astype(np.float64)
        linear, actions = 1 + len(columns), self.weights.shape[1]
        crossed = columns[:quadratic]
        halfway = self._pairs(linear, quadratic).dot(crossed).reshape(actions, quadratic, len(state))
        costs: Floats = self.weights[1:linear].T.dot(columns) + np.einsum("aqn,qn->an", halfway, crossed)
        costs += self.weights[0][:, None]
        return costs.T

    def _pairs(self, linear: int, quadratic: int) -> Floats:
        """The weights of the products, as a triangle for each action."""
        if (linear, quadratic) not in self._triangles:
            pairs = np.zeros((self.weights.shape[1], quadratic, quadratic))
            pairs[:, np.tri(quadratic, dtype=bool).T] = self.weights[linear:].T
            self._triangles[linear, quadratic] = pairs.reshape(-1, quadratic)
        return self._triangles[linear, quadratic]

    @cached_property
    def _triangles(self) -> dict[tuple[int, int], Floats]:
        return {}
