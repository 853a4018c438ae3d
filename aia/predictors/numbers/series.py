"""A number from the start of a series, with a Gaussian process for each of several lengths."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats, Truths
from aia.core.numbers import Numbers
from aia.core.storage import storable
from aia.predictors.base import Shape
from aia.predictors.numbers.columns import DenseRegressor, for_least_squares
from aia.predictors.series.prefixes import LearnerOfPrefixes, OverPrefixes
from aia.predictors.series.process import Process

_LEAST_ERROR = 1e-6


@storable("prefix-regressor")
@dataclass(frozen=True)
class PrefixRegressor(OverPrefixes, DenseRegressor):
    mean: float
    # The mean error of each process on rows that were left out, and last, that of the mean alone.
    errors: Floats

    def estimates(self, evidence: Floats) -> tuple[Floats, Floats]:
        return self.mean + self.scores(evidence), np.log(self.errors[self.stages(evidence)] + _LEAST_ERROR)


class PrefixRegressorLearner(LearnerOfPrefixes):
    def __init__(self, target: Numbers, shape: Shape) -> None:
        super().__init__(shape)
        self._loss = target.loss

    def fit(self, inputs: Floats, labels: Truths) -> PrefixRegressor:
        labels = for_least_squares(labels, self._loss).astype(np.float64)
        mean, processes, errors = float(labels.mean()), [], []
        seeds, outline = self.seeds_and_outline(inputs)
        for prefixes, own in self.prefixes(inputs, labels - mean, outline):
            process, left_out = Process.fit(prefixes, own[:, None], np.full(len(own), len(own)), seeds)
            answers, truths = left_out[:, 0], own[: len(left_out)]
            # 0 at a length that predicts nothing yet.
            slope = float(np.clip(answers @ truths / (answers @ answers + 1e-12), 0, 1))
            processes.append(process.times(slope))
            errors.append(np.abs(truths - slope * answers).mean())
        errors.append(np.abs(labels - mean).mean())
        layout = outline.layout if outline else self._layout
        return PrefixRegressor(layout, tuple(processes), mean, np.array(errors), outline=outline)
