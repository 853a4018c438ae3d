"""A few parts in a row, each bought only while there is enough doubt left to be worth its price."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.losses import Loss
from aia.core.state import STOP, State
from aia.core.storage import storable
from aia.policies.families import Plan


@storable("cascade")
@dataclass(frozen=True)
class Cascade:
    loss: Loss
    slots: tuple[int, ...]
    # For each of them, the expected loss above which it is bought.
    limits: tuple[float, ...]

    def __call__(self, state: State) -> Ints:
        buyable = state.offer.buyable[:, self.slots]
        stage = buyable.argmax(axis=1)
        wanted = buyable.any(axis=1) & (self.loss.expected(state.belief) > np.take(self.limits, stage))
        return np.where(wanted, np.take(self.slots, stage) + 1, STOP)


@storable("cascades")
@dataclass(frozen=True)
class Cascades:
    """One order cannot serve every cost: with more to spend, it pays to skip the cheap parts. A setting is a place
    in this list, which runs from the cheapest."""

    members: tuple[Cascade, ...]
    continuous = False

    def settings(self) -> Floats:
        return np.arange(len(self.members), dtype=np.float64)

    def plan(self, setting: float) -> Plan:
        return Plan(self.members[round(setting)])
