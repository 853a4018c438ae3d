"""The network that predicts a number, alone and in a blend with trees. `predictors/blend.py` explains the blend."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from aia.core.arrays import Floats, Truths
from aia.core.losses import DistanceLoss
from aia.core.numbers import Numbers
from aia.core.storage import storable
from aia.predictors.base import Shape
from aia.predictors.blend import BaseBlendLearner
from aia.predictors.network import MaskedNetwork, NetworkLearner
from aia.predictors.numbers.columns import DenseRegressor
from aia.predictors.numbers.trees import BoostedRidge, BoostedRidgeLearner
from aia.predictors.trees import Trees, tree_inputs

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
    network: NetworkRegressor
    partial_trees: BoostedRidge
    # In LightGBM's text format. A draft has none.
    whole_trees: bytes | None

    def estimates(self, evidence: Floats) -> tuple[Floats, Floats]:
        # The network's own spread is left out, since one wild label raises it for every row.
        (by_network, _), (by_trees, log_spreads) = (
            own.estimates(evidence) for own in (self.network, self.partial_trees)
        )
        halves, lead = np.hstack([by_network, by_trees]) / 2, np.zeros(len(evidence))
        whole = np.flatnonzero(self.layout.flags(evidence).all(axis=1))
        if self._whole_trees and len(whole):
            lead[whole] = self._whole_trees(tree_inputs(self.layout, evidence[whole])) - halves[whole].sum(
                axis=1
            )
        return np.column_stack([halves, lead / 3]), log_spreads

    @cached_property
    def _whole_trees(self) -> Trees | None:
        return Trees(self.whole_trees) if self.whole_trees else None


class NetworkRegressorLearner(NetworkLearner):
    def __init__(self, target: Numbers, shape: Shape) -> None:
        super().__init__(shape)
        self._loss = target.loss

    def fit(self) -> NetworkRegressor:
        return _fit_regressor(self, self._loss)


class BlendRegressorLearner(BaseBlendLearner):
    def __init__(self, target: Numbers, shape: Shape) -> None:
        super().__init__(shape, BoostedRidgeLearner(target, shape))
        self._loss = target.loss

    def fit_blend(self) -> BlendRegressor:
        partial_trees = self.trees and self.trees.predictor()
        assert isinstance(partial_trees, BoostedRidge)
        whole_trees = self.whole_trees({"objective": f"l{self._loss.power}"})
        return BlendRegressor(self.layout, _fit_regressor(self, self._loss), partial_trees, whole_trees)


def _fit_regressor(learner: NetworkLearner, loss: DistanceLoss) -> NetworkRegressor:
    return NetworkRegressor(learner.layout, learner.fit_network(partial(_gradient, loss), 2))


def _gradient(loss: DistanceLoss, outputs: Floats, truths: Truths) -> Floats:
    """Returns both outputs' gradients: of the task's loss for the estimate, and a Poisson loss for its error."""
    errors, spreads = outputs[:, 0] - truths, np.exp(outputs[:, 1].clip(*_LOG_SPREAD_LIMITS))
    return np.column_stack([errors if loss.power == 2 else np.sign(errors), (spreads - np.abs(errors)) / 2])
