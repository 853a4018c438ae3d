"""The first stage of the two-stage method, which chooses the part with the highest utility for its price."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from aia.core.arrays import Floats, Ints, within_rows
from aia.core.decisions import HORIZON
from aia.core.state import Offer, State
from aia.core.storage import storable
from aia.policies.features import StateFeatures
from aia.predictors.mixture import MOST_HELD, JointModel

# A part that has become free is still compared with the others by its utility.
_LEAST_PRICE = 1e-3
_MOST_PAIRED_CLASSES = 10
_FEW_PRODUCTS = 50_000
# Below this uncertainty the answer is settled, and the mixture is not asked, since that takes most of the time.
_SETTLED = 3e-3


@storable("chooser-inputs")
@dataclass(frozen=True)
class ChooserInputs:
    features: StateFeatures
    # Indices of features in `of_acquired`, and for each a threshold at which the utility of other parts changes.
    cut_inputs: Ints
    cuts: Floats

    def __call__(self, state: State, kept: Ints | slice = slice(None)) -> Floats:
        """Returns the features, scaled by the uncertainty, since no part helps once the answer is certain.

        `kept` picks among the features of `of_acquired`.
        """
        uncertainty, belief = self.features.target.uncertainty_features(state.belief)
        acquired = self.features.of_acquired(state)
        count = state.count[:, None]
        cut = acquired.take(self.cut_inputs, 1)
        sides = np.sign(cut - self.cuts) * (cut != 0) / 2
        progress = [np.log(uncertainty + 1e-6) / 4, np.log1p(count) / 2, count == 0]
        seen = [np.ones_like(count), belief, uncertainty, *progress, acquired[:, kept], sides]
        inputs: Floats = np.concatenate(seen, axis=1, dtype=np.float64)
        inputs *= uncertainty
        # Among several classes, a part's utility depends on which pairs of them are still in question.
        first, second = _pairs(belief.shape[1])
        if not len(first):
            return inputs
        return np.concatenate([inputs, 2 * np.sqrt(belief.take(first, 1) * belief.take(second, 1))], axis=1)


@cache
def _pairs(classes: int) -> tuple[Ints, ...]:
    return np.triu_indices(classes if 2 < classes <= _MOST_PAIRED_CLASSES else 0, 1)


@storable("utility-chooser")
@dataclass(frozen=True)
class UtilityChooser:
    """A chooser for which a part's utility is its information gain, plus what it adds to later parts' gains.

    The gain has two estimates. The mixture's sees how the values bought combine, and needs no weights for each part.
    The linear one is fitted to what the predictor itself makes of each part.
    """

    inputs: ChooserInputs
    # The features of `of_acquired` that the linear maps use.
    kept: Ints
    # Two linear maps from the inputs to each slot: its gain, and its look-ahead.
    weights: Floats
    # None for items without columns.
    mixture: JointModel | None
    # The weight of each of the `estimates`: a row for the first purchase, and one for those from HORIZON on.
    trust: Floats
    # The slot to buy while a row holds nothing, where roll-outs found a better one than the utilities do.
    opening: int | None = None

    def __call__(self, state: State) -> tuple[Ints, Floats]:
        return best_per_price(state.offer, self.utilities(state), self.inputs.features)

    def estimates(self, state: State) -> tuple[Floats, Floats, Floats]:
        """Returns, by row and slot, the mixture's gain, the linear gain and the look-ahead."""
        gains, look_ahead = linear_maps(self.inputs(state, self.kept), self.weights)
        uncertainty, _ = self.inputs.features.target.uncertainty_features(state.belief)
        expected = np.zeros(gains.shape)
        is_open = (uncertainty[:, 0] > _SETTLED) & (state.count < MOST_HELD)
        if self.mixture and len(rows := np.flatnonzero(is_open)):
            expected[rows] = uncertainty[rows] * self.mixture.information(state.evidence[rows])
        # Information gain is never negative. A trace of a negative estimate is kept, to order the useless parts.
        return expected, np.maximum(gains, gains / 100), np.maximum(look_ahead, 0, out=look_ahead)

    def utilities(self, state: State) -> Floats:
        estimates, offer = self.estimates(state), state.offer
        for estimate, trust in zip(estimates, (stages(state.count) @ self.trust).T, strict=True):
            estimate *= trust[:, None]
        utilities, gains, look_ahead = estimates
        room_for_more = offer.buyable
        if offer.has_budget:
            cheapest = np.where(offer.buyable, offer.prices, np.inf).min(axis=1, keepdims=True)
            room_for_more = room_for_more & (offer.prices + cheapest <= offer.room[:, None])
            look_ahead *= room_for_more
        utilities += gains
        utilities += look_ahead
        if self.opening is not None and not state.count.all():
            rows = np.flatnonzero(~state.acquired.any(axis=1) & room_for_more[:, self.opening])
            prices = self.relative_prices(state)[rows]
            best_rates = np.abs(utilities[rows] / prices).max(axis=1)
            utilities[rows, self.opening] = (best_rates + 1e-9) * prices[:, self.opening]
        return utilities

    def relative_prices(self, state: State) -> Floats:
        return relative_prices(state.offer, self.inputs.features)


def linear_maps(inputs: Floats, weights: Floats) -> Floats:
    """Applies a stack of linear maps. It skips the inputs that are all zero, as those of unbought parts are."""
    if len(inputs) * weights.size > _FEW_PRODUCTS:
        used = np.nonzero(inputs.any(axis=0))[0]
        inputs, weights = inputs.take(used, 1), weights.take(used, 1)
    return inputs @ weights


def stages(counts: Ints) -> Floats:
    """Returns two columns that add up to 1: how early each purchase is, and how late.

    >>> stages(np.array([0, 1000])).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    late = np.log1p(np.minimum(counts, HORIZON)) / np.log1p(HORIZON)
    return np.array([1 - late, late]).T


def relative_prices(offer: Offer, features: StateFeatures) -> Floats:
    shares: Floats = np.maximum(offer.prices / features.typical_price, _LEAST_PRICE)
    return shares


def best_per_price(offer: Offer, utilities: Floats, features: StateFeatures) -> tuple[Ints, Floats]:
    """Returns each row's slot with the best utility per price, and the square root of its utility as a hint."""
    rates = utilities / relative_prices(offer, features)
    np.putmask(rates, ~offer.buyable, -np.inf)
    slots = _before_the_budget_is_gone(offer, utilities, rates) if offer.has_budget else rates.argmax(axis=1)
    return slots, np.sqrt(np.maximum(within_rows(utilities, slots[:, None]), 0))


def _before_the_budget_is_gone(offer: Offer, utilities: Floats, rates: Floats) -> Ints:
    """Picks the best utility per price, unless that leaves too little budget for a part worth more than the rest."""
    slots: Ints = rates.argmax(axis=1)
    rows = np.arange(len(rates))
    utilities = np.where(offer.buyable, np.maximum(utilities, 0), 0)
    best = utilities.argmax(axis=1)
    rows = rows[(best != slots) & (offer.prices[rows, best] + offer.prices[rows, slots] > offer.room)]
    for_rate = rows[:, None], np.argsort(-rates[rows], axis=1, kind="stable")
    others = for_rate[1] != best[rows, None]
    fit = others & ((offer.prices[for_rate] * others).cumsum(axis=1) <= offer.room[rows, None])
    # Parts share much of their information, so their utilities add up less than fully.
    outweighs = utilities[rows, best[rows]] > np.linalg.norm(utilities[for_rate] * fit, axis=1)
    slots[rows[outweighs]] = best[rows[outweighs]]
    return slots
