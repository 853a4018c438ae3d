"""The network that predicts a number, alone and in a blend with trees. `predictors/blend.py` explains the blend."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from aia.core.arrays import Floats, Truths, row_sums
from aia.core.losses import DistanceLoss
from aia.core.numbers import Numbers
from aia.core.storage import storable
from aia.predictors.base import Shape
from aia.predictors.blend import BaseBlendLearner, WholeRowModels
from aia.predictors.network import MaskedNetwork, NetworkLearner
from aia.predictors.numbers.columns import DenseRegressor
from aia.predictors.numbers.trees import BoostedRidge, BoostedRidgeLearner
from aia.predictors.trees import tree_inputs

_LOG_SPREAD_LIMITS = -8, 8


@storable("masked-network-regressor")
@dataclass(frozen=True)
class NetworkRegressor(DenseRegressor):
    network: MaskedNetwork

    def estimates(self, evidence: Floats) -> tuple[Floats, Floats]:
        outputs = self.network(tree_inputs(self.layout, evidence))
        return outputs[:, :1], outputs[:, 1].clip(*_LOG_SPREAD_LIMITS)


@storable("blend-regressor")
@dataclass(frozen=True)
class BlendRegressor(DenseRegressor):
    network: MaskedNetwork
    partial_trees: BoostedRidge
    # None in a draft.
    whole: WholeRowModels | None

    def estimates(self, evidence: Floats) -> tuple[Floats, Floats]:
        # The network's own spread is left out, since one wild label raises it for every row.
        values, (by_trees, log_spreads) = (
            tree_inputs(self.layout, evidence),
            self.partial_trees.estimates(evidence),
        )
        halves, leads = (
            np.column_stack([self.network(values)[:, 0], by_trees]) / 2,
            np.zeros((len(values), 3)),
        )
        rows = np.flatnonzero(self.layout.flags(evidence).all(axis=1))
        if self.whole and len(rows):
            outputs, estimates = self.whole(values[rows])
            # The ridge regression was fitted to whole rows too, and alone it is best on a few rows of a linear rule.
            leads[rows] = np.column_stack([outputs[:, 0], estimates, by_trees[rows, 0]]) - row_sums(
                halves[rows]
            )
        return np.hstack([halves, leads / 4]), log_spreads


class NetworkRegressorLearner(NetworkLearner):
    def __init__(self, target: Numbers, shape: Shape) -> None:
        super().__init__(shape)
        self._gradient = partial(_gradient, target.loss)

    def fit(self) -> NetworkRegressor:
        return NetworkRegressor(self.layout, self.fit_network(self._gradient, 2))


class BlendRegressorLearner(BaseBlendLearner):
    def __init__(self, target: Numbers, shape: Shape) -> None:
        super().__init__(shape, BoostedRidgeLearner(target, shape))
        self._loss = target.loss

    def fit_blend(self) -> BlendRegressor:
        partial_trees, gradient = self.trees and self.trees.predictor(), partial(_gradient, self._loss)
        assert isinstance(partial_trees, BoostedRidge)
        network = self.fit_network(gradient, 2)
        whole = self.fit_whole(network, gradient, {"objective": f"l{self._loss.power}"})
        return BlendRegressor(self.layout, network, partial_trees, whole)


def _gradient(loss: DistanceLoss, outputs: Floats, truths: Truths) -> Floats:
    """Returns both outputs' gradients: of the task's loss for the estimate, and a Poisson loss for its error."""
    errors, spreads = outputs[:, 0] - truths, np.exp(outputs[:, 1].clip(*_LOG_SPREAD_LIMITS))
    return np.column_stack([errors if loss.power == 2 else np.sign(errors), (spreads - np.abs(errors)) / 2])
