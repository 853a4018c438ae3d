"""Tries purchases on training rows, and measures the utility of each."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.decisions import HORIZON
from aia.core.environment import Environment, peek
from aia.core.loop import visit
from aia.core.state import STOP, Chooser, State
from aia.core.target import Target
from aia.policies.chooser import UtilityChooser
from aia.policies.features import StateFeatures

# Karayev et al.'s gamma: each later purchase counts this much of the one before it.
_DISCOUNT = 0.6
_FOLLOWERS = 3
_CUT_BINS = 64
_MOST_CUTS = 12
_FEWEST_STATES = 100
# A ridge penalty on each side's mean, in units of trials at the greatest uncertainty.
_CUT_PENALTY = 2.0


@dataclass(frozen=True)
class Trials:
    """Each tried purchase's information gain and look-ahead term, by state and slot."""

    states: State
    tried: Bools
    gains: Floats
    look_ahead: Floats

    def take(self, chosen: Ints) -> "Trials":
        return Trials(
            self.states.take(chosen), self.tried[chosen], self.gains[chosen], self.look_ahead[chosen]
        )

    @staticmethod
    def concatenate(rounds: "list[Trials]") -> "Trials":
        columns = zip(*((own.tried, own.gains, own.look_ahead) for own in rounds), strict=True)
        return Trials(State.concatenate([own.states for own in rounds]), *map(np.concatenate, columns))


def explore(
    environment: Environment,
    guide: Chooser,
    count: int,
    chance: float,
    rng: np.random.Generator,
    deepest: int = HORIZON,
) -> State:
    """Samples about `count` states in which a part can be bought, favouring early ones.

    Each purchase on the way is random with probability `chance`, and otherwise chosen by `guide`.
    """
    depths = min(deepest, environment.order.slots)
    shares = 1 / (np.arange(depths) + 3.0)
    episodes = int(count * shares[0] / shares.sum()) + 1
    # An episode goes on with the chance that keeps each depth at its share.
    going_on = np.append(shares[1:] / shares[:-1], 0)

    def policy(state: State) -> Ints:
        buyable = state.offer.buyable
        at_random = np.where(buyable, rng.random(buyable.shape), -1).argmax(axis=1)
        slots = np.where(rng.random(len(state)) < chance, at_random, guide(state)[0])
        goes_on = buyable.any(axis=1) & (rng.random(len(state)) < going_on[state.count])
        return np.where(goes_on, slots + 1, STOP)

    rows = np.resize(rng.permutation(len(environment.items.sizes)), episodes)
    states = visit(environment, policy, environment.start(rows)).states
    return states.take(np.flatnonzero(states.offer.buyable.any(axis=1)))


def try_purchases(
    environment: Environment,
    target: Target,
    states: State,
    count: int,
    previous: UtilityChooser,
    looks_ahead: bool,
    rng: np.random.Generator,
) -> Trials:
    """Tries about `count` purchases from the states. Unless it `looks_ahead`, that term is zero."""
    buyable = states.offer.buyable
    utilities = previous.utilities(states)
    rates = utilities / previous.relative_prices(states)
    tried = rng.random(buyable.shape) < _chances(buyable, rates, count)
    gains, look_ahead = np.zeros((2, *tried.shape), np.float32)
    for origins, actions, after in peek(environment, states, tried):
        gains[origins, actions - 1] = target.information(states.belief[origins], after.belief)
        if looks_ahead:
            raised = _look_ahead(previous, after, utilities[origins], rates[origins])
            look_ahead[origins, actions - 1] = raised
    return Trials(states, tried, gains, look_ahead)


def _chances(buyable: Bools, rates: Floats, count: int) -> Floats:
    """Returns each purchase's chance of being tried. Half of the trials are uniform, and half favour the best rates."""
    rates = np.maximum(rates, 0) * buyable + 1e-12 * buyable
    shares = buyable / buyable.sum(axis=1, keepdims=True) + rates / rates.sum(axis=1, keepdims=True)
    chances: Floats = shares * count / 2 / len(buyable)
    return chances


def _look_ahead(previous: UtilityChooser, after: State, utilities: Floats, rates: Floats) -> Floats:
    """Returns how much a purchase raised the discounted utility, net of price, of the best few remaining parts."""
    others = after.offer.buyable
    going_rate = np.where(others, rates, 0).max(axis=1, keepdims=True)
    due = going_rate * previous.relative_prices(after)

    def discounted(utilities: Floats) -> Floats:
        best = -np.sort(np.where(others, due - utilities, np.inf), axis=1)[:, :_FOLLOWERS]
        return np.where(np.isfinite(best), best, 0) @ _DISCOUNT ** np.arange(1, best.shape[1] + 1)

    return discounted(previous.utilities(after)) - discounted(utilities)


def find_cuts(features: StateFeatures, acquired: Floats, trials: Trials) -> tuple[Ints, Floats]:
    """Returns the few features, and a threshold for each, across which the other parts' gains change most.

    They become step features in `ChooserInputs`, since a linear chooser cannot learn a step by itself.
    """
    uncertainty, _ = features.target.uncertainty_features(trials.states.belief)
    scores, cuts = np.zeros((2, acquired.shape[1]))
    for column in np.flatnonzero(np.count_nonzero(acquired, axis=0) >= _FEWEST_STATES):
        known = np.flatnonzero(acquired[:, column])
        known = known[np.argsort(acquired[known, column])]
        values = acquired[known, column]
        starts = np.unique(np.searchsorted(values, values[np.arange(_CUT_BINS) * len(values) // _CUT_BINS]))
        if len(starts) > 2:
            sums = np.add.reduceat(uncertainty[known] * trials.gains[known], starts).cumsum(axis=0)
            weights = np.add.reduceat(uncertainty[known] ** 2 * trials.tried[known], starts).cumsum(axis=0)
            explained = _explained(sums[:-1], weights[:-1], sums[-1], weights[-1])
            above = starts[1 + explained.argmax()]
            scores[column], cuts[column] = explained.max(), values[above - 1 : above + 1].mean()
    best = np.argsort(-scores, kind="stable")[: min(_MOST_CUTS, np.count_nonzero(scores))]
    return best, cuts[best]


def _explained(below: Floats, weights: Floats, total: Floats, total_weight: Floats) -> Floats:
    """Returns the fall in squared error, over all slots, from fitting a mean on each side of each cut."""
    surplus = below - weights * total / (total_weight + 1e-12)
    by_slot = surplus**2 * (1 / (weights + _CUT_PENALTY) + 1 / (total_weight - weights + _CUT_PENALTY))
    explained: Floats = by_slot.sum(axis=1)
    return explained
