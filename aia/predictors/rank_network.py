"""The small network on ranks that models of format 2 hold. Nothing trains it any more."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats, softmax
from aia.core.layout import Layout
from aia.core.storage import storable
from aia.predictors.base import DensePredictor
from aia.predictors.numbers.columns import DenseRegressor
from aia.predictors.perceptron import Perceptron

_MOST_KNOTS = 8
_KNOTS_IN_ALL = 240
_KNOT_SCALE = 0.6
_LOG_SPREAD_LIMITS = -8, 8


def _inputs(layout: Layout, evidence: Floats) -> Floats:
    """Returns the network's inputs: `Layout.filled`, and a piecewise linear encoding of each number's rank.

    Ranks compress the tails, so each rank is stretched by arctanh, and the square of the result is added as an
    input.
    """
    filled, numbers = layout.filled(evidence), np.flatnonzero(layout.categories == 0)
    knots = min(max(_KNOTS_IN_ALL // max(len(numbers), 1), 2), _MOST_KNOTS)
    inputs = np.zeros((len(filled), filled.shape[1] + (knots + 1) * len(numbers)), np.float32)
    inputs[:, : filled.shape[1]] = filled
    rows, columns = np.nonzero(~np.isnan(evidence[:, numbers]))
    ranks = filled[rows, columns]
    places = (1 + ranks) * ((knots - 1) / 2)
    below = np.minimum(places.astype(np.int64), knots - 2)
    shares, cells = _KNOT_SCALE * (places - below), filled.shape[1] + knots * columns + below
    inputs[rows, cells], inputs[rows, cells + 1] = _KNOT_SCALE - shares, shares
    stretched = inputs[rows, columns] = np.arctanh(0.99 * ranks)
    inputs[rows, columns - len(numbers)] = 0.7 * stretched**2 - 0.5
    return inputs


@storable("network-predictor")
@dataclass(frozen=True)
class RankNetworkPredictor(DensePredictor):
    network: Perceptron

    def probabilities(self, evidence: Floats) -> Floats:
        return softmax(self.network(_inputs(self.layout, evidence)))


@storable("network-regressor")
@dataclass(frozen=True)
class RankNetworkRegressor(DenseRegressor):
    network: Perceptron

    def estimates(self, evidence: Floats) -> tuple[Floats, Floats]:
        outputs = self.network(_inputs(self.layout, evidence))
        return outputs[:, :1], outputs[:, 1].clip(*_LOG_SPREAD_LIMITS)
