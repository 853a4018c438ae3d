"""The simple rules that a learned policy has to beat."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats, Ints, scramble
from aia.core.losses import Loss
from aia.core.replay import keep_buying
from aia.core.state import STOP, Policy, State
from aia.core.storage import storable


@storable("fixed-order")
@dataclass(frozen=True)
class FixedOrder:
    """A chooser that takes the first slot that can be bought, in one order for all items."""

    slots: Ints

    def __call__(self, state: State) -> tuple[Ints, Floats]:
        return self.slots[state.offer.buyable.take(self.slots, 1).argmax(axis=1)], state.offer.hints


@storable("random-order")
@dataclass(frozen=True)
class RandomOrder:
    seed: int

    def __call__(self, state: State) -> tuple[Ints, Floats]:
        draws = _draws(state, self.seed, state.offer.parts.shape[1])
        return np.where(state.offer.buyable, draws, -1).argmax(axis=1), state.offer.hints


@dataclass(frozen=True)
class FirstParts:
    count: float

    def __call__(self, state: State) -> Ints:
        return np.where(state.count < self.count, keep_buying(state), STOP)


@dataclass(frozen=True)
class AfterCheapParts:
    """A policy that buys the one part on offer if it is among `parts`, and otherwise follows another policy."""

    parts: Ints
    policy: Policy

    def __call__(self, state: State) -> Ints:
        return np.where(np.isin(state.offer.parts[:, 0], self.parts), keep_buying(state), self.policy(state))


@dataclass(frozen=True)
class AfterOnePart:
    """A policy that always buys a first part, and then follows another policy.

    Before anything is known all items look alike, so a policy would stop for all of them or for none, and its cost
    would leap from nothing to several parts.
    """

    policy: Policy

    def __call__(self, state: State) -> Ints:
        begun = np.count_nonzero(state.count)
        if begun in (0, len(state)):
            return self.policy(state) if begun else keep_buying(state)
        return np.where(state.count == 0, keep_buying(state), self.policy(state))


@dataclass(frozen=True)
class Threshold:
    """A policy that stops once `1 - expected loss / span` (for zero-one loss, the top probability) is high enough."""

    loss: Loss
    confidence: float

    def __call__(self, state: State) -> Ints:
        sure = 1 - self.loss.expected(state.belief) / self.loss.span >= self.confidence
        return np.where(sure, STOP, keep_buying(state))


@dataclass(frozen=True)
class OneMoreIfUnsure:
    """A policy that buys `count` parts, and one more for items whose confidence is still below the threshold."""

    count: int
    threshold: Threshold

    def __call__(self, state: State) -> Ints:
        return np.where(state.count == self.count, self.threshold(state), FirstParts(self.count)(state))


@dataclass(frozen=True)
class RandomStop:
    """A policy that buys one part, and then stops with probability `chance` before each further part."""

    chance: float
    seed: int

    def __call__(self, state: State) -> Ints:
        stops = (_draws(state, self.seed, 1)[:, 0] < self.chance) & (state.count > 0)
        return np.where(stops, STOP, keep_buying(state))


def _draws(state: State, seed: int, width: int) -> Floats:
    """Returns uniform random numbers that depend on the row, the step and the seed alone."""
    rows = scramble(state.rows.astype(np.uint64) + np.uint64(seed << 32))
    moments = scramble(rows + state.count.astype(np.uint64))
    return scramble(np.add.outer(moments, np.arange(width, dtype=np.uint64))) / 2.0**64
