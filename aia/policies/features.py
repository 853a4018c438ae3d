"""A state as numbers for a linear policy."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats
from aia.core.layout import Layout
from aia.core.state import NOTHING, State
from aia.core.storage import storable
from aia.core.target import Target


@storable("state-features")
@dataclass(frozen=True)
class StateFeatures:
    target: Target
    typical_price: float
    layout: Layout | None
    # The published selector knows neither the loss nor the prices.
    published: bool

    def of_belief(self, state: State) -> Floats:
        """He et al., section 6.1: the belief, and how much was read."""
        columns = [*self.target.features(state.belief), np.log1p(state.count) / 2]
        if not self.published:
            columns.append(2 * self.target.loss.expected(state.belief) / self.target.loss.span)
        if state.offer.parts.shape[1] == 1:
            columns += [self.of_prices(state).T, state.offer.hints.T]
        return np.concatenate([own if own.ndim > 1 else own[None] for own in columns], dtype=np.float32).T

    def of_prices(self, state: State) -> Floats:
        """Zero at the typical price, so that equal prices add nothing."""
        relative = state.offer.prices / self.typical_price
        prices: Floats = np.where(state.offer.parts == NOTHING, 0, np.log2(1 + relative) - 1)
        return prices

    def of_holdings(self, state: State) -> Floats:
        """Which slots are empty, and the values bought or, where items differ in length, the prices."""
        seen = self.of_prices(state) if self.layout is None else self.layout.scaled(state.evidence)
        return np.concatenate([state.offer.parts == NOTHING, seen], axis=1, dtype=np.float32)
