"""The choosers in model files of formats 1 and 2. Training no longer makes them."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.state import State
from aia.core.storage import storable
from aia.policies.chooser import ChooserInputs, best_per_price, linear_maps
from aia.policies.features import StateFeatures


@storable("look-ahead-chooser", gain_weights="tells", look_ahead_weights="opens", first_bonus="opening")
@dataclass(frozen=True)
class LookAheadChooser:
    """The chooser of format 2. A part's utility is a linear estimate of its information gain and look-ahead."""

    inputs: ChooserInputs
    # Linear maps from the inputs to the two terms of each slot's utility.
    gain_weights: Floats
    look_ahead_weights: Floats
    # Added to each slot's utility while a row holds nothing.
    first_bonus: Floats

    def __call__(self, state: State) -> tuple[Ints, Floats]:
        return best_per_price(state.offer, self.utilities(state), self.inputs.features)

    def utilities(self, state: State) -> Floats:
        offer = state.offer
        gains, look_ahead = linear_maps(self.inputs(state), self._weights)
        np.maximum(look_ahead, 0, out=look_ahead)
        if offer.has_budget:
            cheapest = np.where(offer.buyable, offer.prices, np.inf).min(axis=1, keepdims=True)
            look_ahead *= offer.prices + cheapest <= offer.room[:, None]
        # Information gain is never negative. A trace of a negative estimate is kept, to order the useless parts.
        utilities: Floats = look_ahead + np.maximum(gains, gains / 100)
        if np.count_nonzero(state.count) < len(utilities):
            utilities[~state.acquired.any(axis=1)] += self.first_bonus
        return utilities

    @cached_property
    def _weights(self) -> Floats:
        return np.array([self.gain_weights, self.look_ahead_weights])


@storable("learned-chooser")
@dataclass(frozen=True)
class BestHorizonChooser:
    """The chooser in model files of format 1. A part's utility is its best gain per price over 1 to 3 purchases."""

    features: StateFeatures
    # For each length of look-ahead, a linear map from a bias and the inputs to each slot's utility.
    weights: Floats

    def __call__(self, state: State) -> tuple[Ints, Floats]:
        uncertainty, belief = self.features.target.uncertainty_features(state.belief)
        progress, acquired = np.log1p(state.count)[:, None] / 2, self.features.of_acquired(state)
        inputs = np.hstack([np.ones_like(uncertainty), belief, uncertainty, progress, acquired])
        inputs *= uncertainty
        inputs[:] = inputs.astype(np.float32)
        utilities = reduce(np.maximum, (inputs @ weights[1:] + weights[0] for weights in self.weights))
        return best_per_price(state.offer, utilities, self.features)
