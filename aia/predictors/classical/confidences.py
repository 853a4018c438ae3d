"""A predictor for columns that already are class confidences (Karayev et al., section 4.3). It trains no classifier."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.errors import AiaError
from aia.core.storage import storable
from aia.predictors.base import DensePredictor, Shape
from aia.predictors.classical.window import Examples, WindowLearner

_TINY = 1e-12


@storable("confidence-predictor")
@dataclass(frozen=True)
class ConfidencePredictor(DensePredictor):
    """Sums each class's confidences and normalises the sums. An unobserved confidence is imputed by its mean."""

    means: Floats
    columns: Ints  # for each set of class confidences, the column of each class

    def probabilities(self, evidence: Floats) -> Floats:
        values = self.layout.values(evidence)
        filled = np.maximum(np.where(np.isnan(values), self.means, values), _TINY)
        sums: Floats = filled[:, self.columns].sum(axis=1)
        sums /= sums.sum(axis=1, keepdims=True)
        return sums


class ConfidenceLearner(WindowLearner):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        if self.layout.columns % shape.classes or self.layout.categories.any():
            raise AiaError.of(
                "{--predictor confidences} needs a column of numbers for each of the {} classes, or several such "
                "sets of columns. The data has {} columns, and {} of them are categories. Try {--predictor logistic}.",
                shape.classes,
                self.layout.columns,
                np.count_nonzero(self.layout.categories),
            )

    def fit(self, examples: Examples) -> ConfidencePredictor:
        from scipy.optimize import linear_sum_assignment

        values, classes = examples.values, self.shape.classes
        if (values < 0).any():
            raise AiaError.of(
                "{--predictor confidences} needs values of 0 or more, but the data holds {:g}. Give "
                "probabilities, or try {--predictor logistic}.",
                np.nanmin(values),
            )
        means = np.nansum(values, axis=0) / np.maximum(np.count_nonzero(~np.isnan(values), axis=0), 1)
        # Names cannot be relied on, so each class is matched with the column most above its mean on that class's rows.
        rises = np.zeros((classes, self.layout.columns))
        np.add.at(rises, examples.labels, np.nan_to_num(values - means))
        columns = [
            first + linear_sum_assignment(rises[:, first : first + classes], maximize=True)[1]
            for first in range(0, self.layout.columns, classes)
        ]
        return ConfidencePredictor(self.layout, means.astype(np.float32), np.array(columns))
