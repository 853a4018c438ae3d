"""Logistic regression on imputed columns: one classifier, or one for each of the most frequent subsets."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.storage import storable
from aia.predictors.base import Shape
from aia.predictors.classical.gaussian import covariance_of, distinct, gaussian_imputed
from aia.predictors.classical.liblinear import Penalty, class_probabilities, fit_weights
from aia.predictors.classical.standardiser import Standardiser, mean_imputed
from aia.predictors.classical.window import Examples, WindowLearner
from aia.predictors.dense import DensePredictor
from aia.tasks.dense import fingerprints


@storable("logistic-predictor")
@dataclass(frozen=True)
class LogisticPredictor(DensePredictor):
    standardiser: Standardiser
    covariance: Floats | None  # None for mean imputation
    subsets: Bools  # that each classifier is for
    weights: Floats  # of each classifier

    def probabilities(self, evidence: Floats) -> Floats:
        features = _imputed(self.standardiser(self.layout.values(evidence)), self.covariance)
        if len(self.subsets) == 1:
            return class_probabilities(features, self.weights[0])
        nearest = nearest_subset(self.layout.flags(evidence) > 0, self.subsets)
        found = np.empty((len(evidence), self.weights.shape[2]))
        for place, weights in enumerate(self.weights):
            found[nearest == place] = class_probabilities(features[nearest == place], weights)
        return found


class LogisticLearner(WindowLearner):
    follows_policy = True

    def __init__(self, shape: Shape, classifiers: int = 1, gaussian: bool = False) -> None:
        super().__init__(shape)
        self._gaussian = gaussian
        self._penalties = [Penalty(shape.classes) for _ in range(classifiers)]
        self._searched_at = 0

    def fit(self, examples: Examples) -> LogisticPredictor:
        standardiser = Standardiser.fit(self.layout, examples.values)
        whole = standardiser(examples.values)
        covariance = covariance_of(whole) if self._gaussian else None
        observed = examples.acquired[:, self.layout.part_of_column[standardiser.columns]]
        features = _imputed(np.where(observed, whole, np.nan), covariance)

        firsts, _, counts = distinct(examples.acquired)
        subsets = examples.acquired[firsts[np.argsort(-counts, kind="stable")[: len(self._penalties)]]]
        nearest = nearest_subset(examples.acquired, subsets)
        # The search costs more than the fit, so it waits until half of the examples are new.
        if outdated := self.seen - self._searched_at >= len(examples.labels) / 2:
            self._searched_at = self.seen
        items, weights = fingerprints(examples.values), []
        for place, penalty in enumerate(self._penalties[: len(subsets)]):
            own = np.flatnonzero(nearest == place)
            x, y = features[own], examples.labels[own]
            if outdated:
                penalty.search(x, y, items[own])
            weights.append(fit_weights(x, y, self.shape.classes, penalty.c))
        return LogisticPredictor(self.layout, standardiser, covariance, subsets, np.array(weights))


def nearest_subset(acquired: Bools, subsets: Bools) -> Ints:
    """By Hamming distance. A tie goes to the earlier subset, which is the more frequent."""
    nearest: Ints = (acquired[:, None] != subsets).sum(axis=2).argmin(axis=1)
    return nearest


def _imputed(features: Floats, covariance: Floats | None) -> Floats:
    return mean_imputed(features) if covariance is None else gaussian_imputed(features, covariance)
