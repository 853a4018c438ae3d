"""The Gaussian process of model formats 1 and 2, which holds training series. It is read, and no longer trained."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aia.core.arrays import Floats
from aia.core.storage import storable
from aia.predictors.series.features import Prefixes, ShapeFeatures, views


@storable("prefix-process")
@dataclass(frozen=True)
class LandmarkProcess:
    shapes: ShapeFeatures
    landmarks: Floats
    scales: Floats  # of each feature
    weights: Floats  # landmarks by scores
    textures: Floats | None  # of the landmarks

    @property
    def steps(self) -> int:
        return int(self.landmarks.shape[1])

    def scores(self, prefixes: Prefixes) -> Floats:
        from scipy.spatial.distance import cdist

        distances = cdist(self._features(prefixes), self._landmark_features, "cityblock")
        scores: Floats = (1 + np.exp(-distances)) @ self.weights
        return scores

    @cached_property
    def _landmark_features(self) -> Floats:
        return self._features(Prefixes(self.landmarks, self.textures, self.shapes.channels))

    def _features(self, prefixes: Prefixes) -> Floats:
        return np.hstack(views(self.shapes, prefixes)) * self.scales
