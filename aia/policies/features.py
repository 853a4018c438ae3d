"""A state as numbers for a linear policy."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats
from aia.core.layout import Layout
from aia.core.losses import Loss, safe_log
from aia.core.state import NOTHING, State
from aia.core.storage import storable

# Products of features grow with the square of the classes, so beyond this only the leading scores are used.
_MOST_NAMED_CLASSES = 10
_LEADING_SCORES = 4
_LARGEST_SCORE = 8.0


@storable("state-features")
@dataclass(frozen=True)
class StateFeatures:
    prior: Floats
    loss: Loss
    typical_price: float
    layout: Layout | None
    # The published selector knows neither the loss nor the prices.
    published: bool

    def of_belief(self, state: State) -> Floats:
        """He et al., section 6.1: class scores, margin, KL from the prior, current prediction and parts read."""
        belief = state.belief.T.astype(np.float32, order="C")
        logs = safe_log(belief)
        scores = np.minimum(-logs, _LARGEST_SCORE) / (_LARGEST_SCORE / 2)
        best = scores.min(axis=0)
        leading = scores == best
        margin = np.where(leading, _LARGEST_SCORE, scores).min(axis=0) - best
        margin[leading.sum(axis=0) > 1] = 0
        from_prior = (belief * (logs - safe_log(self.prior).astype(np.float32)[:, None])).sum(axis=0)
        if len(belief) > _MOST_NAMED_CLASSES:
            scores, leading = np.sort(scores, axis=0)[:_LEADING_SCORES], leading[:0]
        columns = [scores, margin, from_prior / 2, leading, np.log1p(state.count) / 2]
        if not self.published:
            columns.append(2 * self.loss.expected(state.belief) / self.loss.span)
        if state.offer.parts.shape[1] == 1:
            columns += [self.of_prices(state).T, state.offer.hints.T]
        return np.vstack(columns, dtype=np.float32).T

    def of_prices(self, state: State) -> Floats:
        """Zero at the typical price, so that equal prices add nothing."""
        relative = state.offer.prices / self.typical_price
        prices: Floats = np.where(state.offer.parts == NOTHING, 0, np.log2(1 + relative) - 1)
        return prices

    def of_holdings(self, state: State) -> Floats:
        """Which slots are empty, and the values bought or, where items differ in length, the prices."""
        seen = self.of_prices(state) if self.layout is None else self.layout.scaled(state.evidence)
        return np.hstack([state.offer.parts == NOTHING, seen], dtype=np.float32)
