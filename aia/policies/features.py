"""The features of a state, for the linear policies."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats
from aia.core.layout import Layout
from aia.core.state import NOTHING, State
from aia.core.storage import storable
from aia.core.target import Target

_MOST_NAMED_CLASSES = 10
_RUNNERS_UP = 2
_SPREAD = 0.6
# Keeps a signal that hardly varies in training from being magnified.
_LEAST_DEVIATION = 0.05


@storable("state-features")
@dataclass(frozen=True)
class StateFeatures:
    target: Target
    typical_price: float
    layout: Layout | None
    # The published selector knows neither the loss nor the prices.
    published: bool

    def of_belief(self, state: State) -> Floats:
        """Returns features of the current prediction and the number of parts bought (He et al., section 6.1)."""
        columns = [*self.target.features(state.belief), np.log1p(state.count) / 2]
        if not self.published:
            columns.append(2 * self.target.loss.expected(state.belief) / self.target.loss.span)
        if state.offer.parts.shape[1] == 1:
            columns += [self.of_prices(state).T, state.offer.hints.T]
        return np.concatenate([own if own.ndim > 1 else own[None] for own in columns], dtype=np.float32).T

    def of_prices(self, state: State) -> Floats:
        """Returns the prices on a log scale that is zero at the typical price, so equal prices add nothing."""
        relative = state.offer.prices / self.typical_price
        prices: Floats = np.where(state.offer.parts == NOTHING, 0, np.log2(1 + relative) - 1)
        return prices

    def of_acquired(self, state: State) -> Floats:
        """Returns a flag for each empty slot, and then the values bought or, for items without columns, the prices."""
        seen = self.of_prices(state) if self.layout is None else self.layout.scaled(state.evidence)
        return np.concatenate([state.offer.parts == NOTHING, seen], axis=1, dtype=np.float32)


@storable("prediction-features")
@dataclass(frozen=True)
class PredictionFeatures(StateFeatures):
    """The features of the published selector for images, which sees the prediction but not the parts bought."""

    def of_acquired(self, state: State) -> Floats:
        return np.empty((len(state), 0), np.float32)


@storable("stop-features")
@dataclass(frozen=True)
class StopFeatures(StateFeatures):
    """The features from which the two-stage method's selectors learn when to stop.

    They are few and standardised. Otherwise their pairwise products are too collinear for VW's few passes.
    """

    centres: Floats
    scales: Floats

    @staticmethod
    def fit(features: StateFeatures, states: State) -> "StopFeatures":
        signals, _ = _signals(features, states)
        scales = _SPREAD / (signals.std(axis=0) + _LEAST_DEVIATION)
        centres = signals.mean(axis=0)
        return StopFeatures(features.target, features.typical_price, features.layout, False, centres, scales)

    def of_belief(self, state: State) -> Floats:
        signals, belief = _signals(self, state)
        named = belief[:, 1:] if belief.shape[1] <= _MOST_NAMED_CLASSES else belief[:, :0]
        return np.concatenate([(signals - self.centres) * self.scales, named], axis=1, dtype=np.float32)


def _signals(features: StateFeatures, state: State) -> tuple[Floats, Floats]:
    """Returns the stopping features (expected loss, runners-up, parts bought, next utility, price) and the belief."""
    loss, (_, belief) = features.target.loss, features.target.uncertainty_features(state.belief)
    at_risk = (loss.expected(state.belief) / loss.span)[:, None]
    runners_up = np.sort(belief, axis=1)[:, -1 - _RUNNERS_UP : -1] if belief.shape[1] > 2 else belief[:, :0]
    risks = [np.minimum(at_risk, 4), np.log(at_risk + 1e-3) / 8]
    offer = [state.offer.hints, features.of_prices(state)]
    return np.concatenate([*risks, runners_up, np.log1p(state.count)[:, None], *offer], axis=1), belief
