"""A Gaussian process that scores prefixes of one length.

It has no setting to tune on held-out rows, which small sets cannot spare: the marginal likelihood picks the
kernel and the noise (Rasmussen and Williams 2006, chapter 5).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.storage import storable
from aia.predictors.series.features import ShapeFeatures, step_features

# How fast likeness falls with the distance in steps and in shapes, where 1 is the mean distance of each.
_DECAYS = np.array([[0.2, 0.2], [0.75, 0.75], [0.5, 0], [2, 0]])
_NOISES = np.array([0.003, 0.03, 0.1, 0.3, 1, 3])
# Series that the model keeps to compare with. Further rows only refine their weights.
_MOST_LANDMARKS = 300
# A few rows that were all easy must not make every answer certain.
_LEAST_ERROR = 0.1


@storable("prefix-process")
@dataclass(frozen=True)
class Process:
    shapes: ShapeFeatures
    landmarks: Floats
    scales: Floats  # of each feature
    weights: Floats  # landmarks by scores

    @property
    def steps(self) -> int:
        return int(self.landmarks.shape[1])

    def scores(self, prefixes: Floats) -> Floats:
        distances = _distances(_features(self.shapes, prefixes) * self.scales, self._landmark_features)
        return _kernel(distances) @ self.weights

    @cached_property
    def _landmark_features(self) -> Floats:
        return _features(self.shapes, self.landmarks) * self.scales

    @staticmethod
    def fit(
        prefixes: Floats, targets: Floats, rng: np.random.Generator, channels: int
    ) -> tuple["Process", Floats]:
        """The prefixes stand in a random order. Also gives the first ones' scores, when each is left out."""
        shapes = ShapeFeatures.fit(prefixes, rng, channels)
        features = _features(shapes, prefixes)
        landmarks, own_targets = features[:_MOST_LANDMARKS], targets[:_MOST_LANDMARKS]

        views = np.split(landmarks, [step_features(prefixes[:1]).shape[1]], axis=1)
        scales, distances = zip(*map(_normalised, views), strict=True)
        kernels = _kernel(np.tensordot(_DECAYS, distances, 1))
        best, noise, left_out = _most_likely(kernels, own_targets)
        scale = np.concatenate([decay * own for decay, own in zip(_DECAYS[best], scales, strict=True)])

        # The subset of regressors, which is exact where every row is a landmark. Twins make it singular.
        cross = _kernel(_distances(features * scale, landmarks * scale))
        system = cross.T @ cross + noise * kernels[best] + 1e-8 * np.eye(len(landmarks))
        weights = np.linalg.solve(system, cross.T @ targets)
        return Process(shapes, prefixes[:_MOST_LANDMARKS], scale, weights), left_out

    @staticmethod
    def classifier(
        prefixes: Floats, labels: Ints, classes: int, rng: np.random.Generator, channels: int
    ) -> "Process":
        targets = np.eye(classes)[labels] - np.bincount(labels, minlength=classes) / len(labels)
        process, left_out = Process.fit(prefixes, targets, rng, channels)
        # The only row of its class is always missed when it is left out, which says nothing of the others.
        first = labels[: len(left_out)]
        telling = np.flatnonzero(np.bincount(first)[first] > 1)
        return (
            process.times(_trust(left_out[telling], targets[telling]))
            if len(telling) > len(first) / 2
            else process
        )

    def times(self, factor: float) -> "Process":
        return replace(self, weights=self.weights * factor)


def _features(shapes: ShapeFeatures, prefixes: Floats) -> Floats:
    return np.hstack([step_features(prefixes), shapes(prefixes)])


def _distances(features: Floats, others: Floats) -> Floats:
    from scipy.spatial.distance import cdist

    distances: Floats = cdist(features, others, "cityblock")
    return distances


def _kernel(distances: Floats) -> Floats:
    """The constant stands for an intercept."""
    kernel: Floats = 1 + np.exp(-distances)
    return kernel


def _normalised(features: Floats) -> tuple[Floats, Floats]:
    """Scales that give all features one spread and the rows a mean distance of 1, and those distances."""
    spread = features.std(axis=0)
    varies = spread > 1e-9 * np.abs(features).max(axis=0)
    scales = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
    distances = _distances(features * scales, features * scales)
    mean = distances.mean() or 1.0
    return scales / mean, distances / mean


def _most_likely(kernels: Floats, targets: Floats) -> tuple[int, float, Floats]:
    """The position of the best kernel, the best noise, and their answer for each row when it is left out."""
    spectra, bases = np.linalg.eigh(kernels)
    energies = ((bases.transpose(0, 2, 1) @ targets) ** 2).sum(axis=2)

    def surprise(candidate: tuple[int, float]) -> float:
        kernel, noise = candidate
        variances = spectra[kernel] + noise
        return float(np.log((energies[kernel] / variances).sum() + 1e-12) + np.log(variances).mean())

    kernel, noise = min(product(range(len(kernels)), _NOISES.tolist()), key=surprise)
    precision = (bases[kernel] / (spectra[kernel] + noise)) @ bases[kernel].T
    return kernel, noise, targets - precision @ targets / precision.diagonal()[:, None]


def _trust(answers: Floats, targets: Floats) -> float:
    """What turns answers into log odds, as in discriminant analysis. It is 0 where they predict nothing."""
    slope = np.clip((answers * targets).sum() / ((answers**2).sum() + 1e-12), 0, 1)
    return float(slope / (((targets - slope * answers) ** 2).sum(axis=1).mean() + _LEAST_ERROR))
