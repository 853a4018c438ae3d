"""Many selectors at once. Their predicted costs are linear in their weights, so they share most of the work."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats
from aia.policies.selector import Selector

_STATES_AT_ONCE = 1024


@dataclass(frozen=True, kw_only=True)
class BlendedSelector(Selector):
    """One whose weights are `blend(trained, place)`."""

    trained: Floats
    place: float


def blend(stacked: Floats, place: float) -> Floats:
    """
    >>> blend(np.array([[0.0], [10.0], [30.0]]), 1.25).tolist()
    [15.0]
    """
    below, above = int(np.floor(place)), int(np.ceil(place))
    between: Floats = stacked[below] + (place - below) * (stacked[above] - stacked[below])
    return between


def excess_costs(weights: Floats, inputs: Floats) -> Floats:
    """With one part on offer: by selector and state, how much more buying is predicted to cost than stopping."""
    differences = weights[:, :, 1].astype(np.float64) - weights[:, :, 0]
    width, excess = inputs.shape[1], np.empty((len(weights), len(inputs)), np.float32)
    room = np.ones((differences.shape[1], _STATES_AT_ONCE))
    for first in range(0, len(inputs), _STATES_AT_ONCE):
        some = inputs[first : first + _STATES_AT_ONCE].T
        terms, filled = room[:, : some.shape[1]], 1 + width
        terms[1:filled] = some
        for one in range(1, 1 + width):
            others = terms[one : 1 + width]
            np.multiply(terms[one], others, out=terms[filled : filled + len(others)])
            filled += len(others)
        excess[:, first : first + _STATES_AT_ONCE] = differences @ terms
    return excess
