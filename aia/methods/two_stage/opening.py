"""Improves the chooser's first purchase by roll-outs with the task's own loss.

Information gain does not see that one order lets rows stop sooner than another. Roll-outs do, but they are noisy. So
they are used only in the one state that all rows share, where every row is a sample of it.
"""

from dataclasses import replace

import numpy as np

from aia.core.arrays import Floats
from aia.core.environment import Environment
from aia.core.loop import record
from aia.core.losses import Loss
from aia.core.state import State
from aia.policies.baselines import FirstParts
from aia.policies.chooser import UtilityChooser

# So many of the best parts are tried, and each is followed by so many purchases in all.
_BREADTH = 5
# The lambda at which they are compared makes the usual first purchase cost this share of the loss of buying nothing.
_PRICE_SHARE = 0.1
_STANDARD_ERRORS = 3
_MOST_ROWS, _MOST_CELLS = 2000, 160_000


def better_opening(environment: Environment, chooser: UtilityChooser) -> int | None:
    """Returns a slot that is clearly a better first purchase than the chooser's own, if rows all start alike."""
    count = min(len(environment.items.sizes), _MOST_ROWS, 1 + _MOST_CELLS // environment.order.slots)
    start, loss = environment.start(np.arange(count)), chooser.inputs.features.target.loss
    if start.acquired.any() or np.ptp(start.offer.prices, axis=0).any() or not start.offer.buyable.all():
        return None
    first = start.take(np.arange(1))
    candidates = np.argsort(-(chooser.utilities(first) / chooser.relative_prices(first))[0])[:_BREADTH]
    price = start.offer.prices[0, candidates[0]] or chooser.inputs.features.typical_price
    lam = _PRICE_SHARE * loss.expected(start.belief).mean() / price
    guided = replace(environment, chooser=chooser)
    objectives = np.array([_objectives(guided, start, slot, loss, lam) for slot in candidates])
    savings = objectives[0] - objectives
    assured = savings.mean(axis=1) - _STANDARD_ERRORS * savings.std(axis=1) / np.sqrt(count)
    return int(candidates[assured.argmax()]) if assured.max() > 0 else None


def _objectives(guided: Environment, start: State, slot: int, loss: Loss, lam: float) -> Floats:
    """Returns each row's loss plus weighted cost if it buys `slot` first, and stops at the best common threshold.

    A path's last belief is used as a soft label, which is less noisy than the true one.
    """
    after = guided.receive(start, start.offer.parts[:, slot], start.offer.prices[:, slot])
    paths = record(guided, FirstParts(_BREADTH), after)
    risks, last = loss.expected(paths.beliefs), paths.offsets[1:] - 1
    objectives = loss.smoothed(paths.beliefs, paths.beliefs[last][paths.episodes]) + lam * paths.spent
    limits = np.quantile(risks, np.linspace(0, 1, 32))[:, None]
    places = np.where(risks <= limits, np.arange(len(risks)), last[paths.episodes])
    by_limit = objectives[np.minimum.reduceat(places, paths.offsets[:-1], axis=1)]
    best: Floats = by_limit[by_limit.mean(axis=1).argmin()]
    return best
