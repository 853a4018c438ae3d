"""The first stage of the two-stage method: which part is worth the most for its price."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.state import Offer, State
from aia.core.storage import storable
from aia.policies.features import StateFeatures

# A part that has become free is still compared with the others by its worth.
_LEAST_PRICE = 1e-3


def chooser_inputs(features: StateFeatures, state: State) -> Floats:
    """No part is worth much once the answer is certain, so everything is scaled by the doubt that is left."""
    doubt, belief = features.target.doubt(state.belief)
    progress = np.log1p(state.count)[:, None] / 2
    seen = np.hstack([np.ones_like(doubt), belief, doubt, progress, features.of_holdings(state)])
    inputs: Floats = (doubt * seen).astype(np.float32)
    return inputs


def relative(prices: Floats, features: StateFeatures) -> Floats:
    return (prices / features.typical_price).clip(_LEAST_PRICE)


@storable("learned-chooser")
@dataclass(frozen=True)
class LearnedChooser:
    """A part is worth the information that it brings or, if that is more, its share by price of what it
    brings together with the next one or two."""

    features: StateFeatures
    # For each length of look-ahead, from the bias and the inputs to each slot's worth.
    weights: Floats

    def __call__(self, state: State) -> tuple[Ints, Floats]:
        inputs = chooser_inputs(self.features, state).astype(np.float64)
        worths = (self.weights[:, :1] + inputs @ self.weights[:, 1:]).max(axis=0)
        rates = worths / relative(state.offer.prices, self.features)
        rates = np.where(state.offer.buyable, rates, -np.inf)
        slots = _before_the_budget_is_gone(state.offer, worths, rates)
        return slots, np.sqrt(np.maximum(worths[np.arange(len(state)), slots], 0))[:, None]


def _before_the_budget_is_gone(offer: Offer, worths: Floats, rates: Floats) -> Ints:
    """The best rate, unless paying it would put a part out of reach that is worth more than all the cheap ones."""
    rows, slots = np.arange(len(rates)), rates.argmax(axis=1)
    worths = np.where(offer.buyable, np.maximum(worths, 0), 0)
    best = worths.argmax(axis=1)
    rows = rows[(best != slots) & (offer.prices[rows, best] + offer.prices[rows, slots] > offer.room)]
    for_rate = rows[:, None], np.argsort(-rates[rows], axis=1, kind="stable")
    others = for_rate[1] != best[rows, None]
    fit = others & ((offer.prices[for_rate] * others).cumsum(axis=1) <= offer.room[rows, None])
    # Parts repeat much of what others tell, so their worths add up less than fully.
    outweighs = worths[rows, best[rows]] > np.linalg.norm(worths[for_rate] * fit, axis=1)
    slots[rows[outweighs]] = best[rows[outweighs]]
    picked: Ints = slots
    return picked
