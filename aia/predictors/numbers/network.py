"""The network for a number. It gives an estimate, and the logarithm of the error to expect."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats, Truths
from aia.core.numbers import Numbers
from aia.core.storage import storable
from aia.predictors.base import Shape
from aia.predictors.network import NetworkLearner, network_inputs
from aia.predictors.numbers.columns import DenseRegressor
from aia.predictors.perceptron import Perceptron

_LOG_SPREAD_LIMITS = -8, 8


@storable("network-regressor")
@dataclass(frozen=True)
class NetworkRegressor(DenseRegressor):
    network: Perceptron

    def estimates(self, evidence: Floats) -> tuple[Floats, Floats]:
        outputs = self.network(network_inputs(self.layout, evidence))
        return outputs[:, :1], outputs[:, 1].clip(*_LOG_SPREAD_LIMITS)


class NetworkRegressorLearner(NetworkLearner):
    def __init__(self, target: Numbers, shape: Shape) -> None:
        super().__init__(shape)
        self._squared = target.loss.power == 2

    def fit(self, inputs: Floats, labels: Truths) -> NetworkRegressor:
        return NetworkRegressor(self._layout, self._fit_network(inputs, labels, self._slope, 2))

    def _slope(self, outputs: Floats, truths: Truths) -> Floats:
        """Of the task's loss for the estimate, and of a Poisson regression of its errors for the spread."""
        errors, spreads = outputs[:, 0] - truths, np.exp(outputs[:, 1].clip(*_LOG_SPREAD_LIMITS))
        return np.column_stack([errors if self._squared else np.sign(errors), (spreads - np.abs(errors)) / 2])
