"""The linear and Gaussian process predictors of a number. Each gives an estimate and its expected error."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats, Truths
from aia.core.losses import DistanceLoss
from aia.core.numbers import Numbers
from aia.core.parts import Subsets
from aia.core.storage import storable
from aia.predictors.base import ColumnScorer, Shape
from aia.predictors.linear import linear_inputs, linear_passes
from aia.predictors.series.prefixes import BasePrefixLearner, PrefixScorer
from aia.predictors.series.process import GaussianProcess
from aia.vw.csoaa import Regression
from aia.vw.oaa import rows_clear_of_bias

_LINEAR_RATE = 0.2
_LEAST_ERROR = 0.05
_LEAST_PROCESS_ERROR = 1e-6


def winsorised(truths: Truths, loss: DistanceLoss) -> Truths:
    """Clips extreme labels under the absolute loss, since they would pull a least-squares fit far from the median."""
    return truths if loss.power == 2 else truths.clip(*np.quantile(truths, [0.02, 0.98]))


@dataclass(frozen=True)
class DenseRegressor(ColumnScorer, ABC):
    @abstractmethod
    def estimates(self, evidence: Floats) -> tuple[Floats, Floats]:
        """Returns each row's estimate as additive terms, one per column, and the logarithm of its expected error."""

    def belief(self, evidence: Floats) -> Floats:
        terms, log_spreads = self.estimates(evidence)
        return np.column_stack([terms.sum(axis=1), np.exp(log_spreads)])

    def signals(self, evidence: Floats) -> tuple[list[Floats], Floats]:
        terms, log_spreads = self.estimates(evidence)
        counts = self.layout.flags(evidence).sum(axis=1, dtype=np.float64)
        seen = np.log1p(counts) / np.log1p(self.layout.parts)
        blocks = [terms.sum(axis=1, keepdims=True), terms[:, 1:], terms * (1 - seen[:, None])]
        return blocks, np.column_stack([log_spreads, log_spreads * seen, seen, seen**3, seen == 0])


@storable("linear-regressor")
@dataclass(frozen=True)
class LinearRegressor(DenseRegressor):
    weights: Floats
    bias: Floats

    def estimates(self, evidence: Floats) -> tuple[Floats, Floats]:
        outputs = linear_inputs(self.layout, evidence).astype(np.float64) @ self.weights + self.bias
        return outputs[:, :1], outputs[:, 1]


class LinearRegressorLearner:
    """VW's regression, with one output for the number and one for the logarithm of its error."""

    online = True
    whole_share = 0.2

    def __init__(self, target: Numbers, shape: Shape) -> None:
        assert shape.layout is not None
        self._layout, self.passes = shape.layout, linear_passes(shape.rows)
        width = linear_inputs(shape.layout, shape.layout.blank(1)).shape[1]
        self.vw = Regression(2, rows_clear_of_bias(width), _LINEAR_RATE, median=target.loss.power == 1)
        self._ids = np.arange(width)

    def learn(self, subsets: Subsets) -> None:
        inputs = linear_inputs(self._layout, self._layout.evidence(subsets))
        weights, bias = self.vw.current(self._ids)
        errors = np.abs(inputs @ weights[:, 0] + bias[0] - subsets.labels)
        self.vw.learn_values(inputs, np.column_stack([subsets.labels, np.log(errors + _LEAST_ERROR)]))

    def predictor(self) -> LinearRegressor:
        return LinearRegressor(self._layout, *self.vw.current(self._ids))


@storable("prefix-regressor")
@dataclass(frozen=True)
class PrefixRegressor(PrefixScorer, DenseRegressor):
    """Estimates a number from the start of a series, with a Gaussian process for each of several lengths."""

    mean: float
    # The mean error of each process under leave-one-out, and last, that of the mean alone.
    errors: Floats

    def estimates(self, evidence: Floats) -> tuple[Floats, Floats]:
        errors = self.errors[self.stages(evidence)] + _LEAST_PROCESS_ERROR
        return self.mean + self.scores(evidence), np.log(errors)


class PrefixRegressorLearner(BasePrefixLearner):
    def __init__(self, target: Numbers, shape: Shape) -> None:
        super().__init__(shape)
        self._loss = target.loss

    def fit(self, inputs: Floats, labels: Truths) -> PrefixRegressor:
        labels = winsorised(labels, self._loss).astype(np.float64)
        mean, processes, errors = float(labels.mean()), [], []
        seeds, outline = self.seeds_and_outline(inputs)
        for prefixes, own in self.prefixes(inputs, labels - mean, outline):
            peers = np.full(len(own), len(own))
            process, left_out = GaussianProcess.fit(prefixes, own[:, None], peers, seeds)
            answers, truths = left_out[:, 0], own[: len(left_out)]
            # The slope is 0 at a length that predicts nothing yet.
            slope = float(np.clip(answers @ truths / (answers @ answers + 1e-12), 0, 1))
            processes.append(process.times(slope))
            errors.append(np.abs(truths - slope * answers).mean())
        errors.append(np.abs(labels - mean).mean())
        layout = outline.layout if outline else self.layout
        return PrefixRegressor(layout, tuple(processes), mean, np.array(errors), outline=outline)
