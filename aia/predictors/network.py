"""A small neural network on the columns that were bought, and on flags that say which those are.

It suits smooth functions of several columns at once, which trees must piece together from many steps.
"""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats, Truths, softmax
from aia.core.layout import Layout
from aia.core.parts import Subsets
from aia.core.storage import storable
from aia.predictors.base import Scorer, Shape
from aia.predictors.buffered import BufferedLearner
from aia.predictors.dense import DensePredictor
from aia.predictors.perceptron import LossSlope, Perceptron

_EXAMPLES_PER_ROW = 16
_EXAMPLES = 150_000
_MOST_CELLS = 30_000_000
_MOST_KNOTS = 8
_KNOTS_IN_ALL = 240
_KNOT_SCALE = 0.6
_HIDDEN = 64, 64
_EPOCHS = 4
_FEWEST_UPDATES = 60_000
# Divided by the distinct rows, which say how much the network may learn.
_DECAY = 400.0


def network_inputs(layout: Layout, evidence: Floats) -> Floats:
    """He et al.'s flags and zeros. A number is also shared between the two nearest of some evenly spaced ranks,
    which lets the network bend wherever it must. Ranks crowd the tails together, so they are stretched,
    and squared too."""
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
class NetworkPredictor(DensePredictor):
    network: Perceptron

    def probabilities(self, evidence: Floats) -> Floats:
        return softmax(self.network(network_inputs(self.layout, evidence)))


class NetworkLearner(BufferedLearner):
    whole_share = 0.1

    def __init__(self, shape: Shape) -> None:
        assert shape.layout is not None
        self._shape, self._layout = shape, shape.layout
        room = _MOST_CELLS // network_inputs(shape.layout, shape.layout.blank(1)).shape[1]
        super().__init__(room)
        self.passes = int(np.clip(min(_EXAMPLES, room) // shape.rows, 1, _EXAMPLES_PER_ROW))

    def inputs(self, subsets: Subsets) -> Floats:
        return network_inputs(self._layout, self._layout.evidence(subsets))

    def fit(self, inputs: Floats, labels: Truths) -> Scorer:
        network = self._fit_network(inputs, labels, _log_loss_slope, self._shape.classes)
        return NetworkPredictor(self._layout, network)

    def _fit_network(self, inputs: Floats, truths: Truths, slope: LossSlope, outputs: int) -> Perceptron:
        decay = min(_DECAY / self._shape.rows, 0.5)
        epochs = max(_EPOCHS, min(_FEWEST_UPDATES // len(inputs), 50))
        rng = np.random.default_rng(self._shape.seed)
        return Perceptron.fit(inputs, truths, slope, (*_HIDDEN, outputs), epochs, decay, rng)


def _log_loss_slope(logits: Floats, labels: Truths) -> Floats:
    slopes = softmax(logits)
    slopes[np.arange(len(labels)), labels] -= 1
    return slopes
