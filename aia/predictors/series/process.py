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
# For an outline, where the third is the distance in textures.
_DECAYS_WITH_TEXTURES = np.array(
    [[0.15, 0.15, 0.15], [0.5, 0.5, 0.5], [0.2, 0.2, 0], [0.5, 0, 0], [2, 0, 0], [0, 0.2, 0.2], [0, 0, 0.5]]
)
_NOISES = np.array([0.003, 0.03, 0.1, 0.3, 1, 3])
# Series that the model keeps to compare with. Further rows only refine their weights.
_MOST_LANDMARKS = 300
# A few rows that were all easy must not make every answer certain.
_LEAST_ERROR = 0.1


@dataclass(frozen=True)
class Prefixes:
    """Of one length, without gaps. Those of an outline have their textures too."""

    steps: Floats
    textures: Floats | None
    channels: int


@storable("prefix-process")
@dataclass(frozen=True)
class Process:
    shapes: ShapeFeatures
    landmarks: Floats
    scales: Floats  # of each feature
    weights: Floats  # landmarks by scores
    textures: Floats | None  # of the landmarks

    @property
    def steps(self) -> int:
        return int(self.landmarks.shape[1])

    def scores(self, prefixes: Prefixes) -> Floats:
        features = np.hstack(_views(self.shapes, prefixes)) * self.scales
        return _kernel(_distances(features, self._landmark_features)) @ self.weights

    @cached_property
    def _landmark_features(self) -> Floats:
        landmarks = Prefixes(self.landmarks, self.textures, self.shapes.channels)
        return np.hstack(_views(self.shapes, landmarks)) * self.scales

    @staticmethod
    def fit(prefixes: Prefixes, targets: Floats, rng: np.random.Generator) -> tuple["Process", Floats]:
        """The prefixes stand in a random order. Also gives the first ones' scores, when each is left out."""
        shapes = ShapeFeatures.fit(prefixes.steps, rng, prefixes.channels)
        views, kept = _views(shapes, prefixes), slice(_MOST_LANDMARKS)
        textures = None if prefixes.textures is None else prefixes.textures[kept].copy()
        decays = _DECAYS if textures is None else _DECAYS_WITH_TEXTURES

        scales, distances = zip(*(_normalised(view[kept]) for view in views), strict=True)
        kernels = _kernel(np.tensordot(decays, distances, 1))
        best, noise, left_out = _most_likely(kernels, targets[kept])
        scale = np.concatenate([decay * own for decay, own in zip(decays[best], scales, strict=True)])

        # The subset of regressors, which is exact where every row is a landmark. Twins make it singular.
        features = np.hstack(views) * scale
        others = _kernel(_distances(features[_MOST_LANDMARKS:], features[kept]))
        cross = np.vstack([kernels[best], others])
        system = cross.T @ cross + noise * kernels[best] + 1e-8 * np.eye(cross.shape[1])
        weights = np.linalg.solve(system, cross.T @ targets)
        return Process(shapes, prefixes.steps[kept].copy(), scale, weights, textures), left_out

    @staticmethod
    def classifier(prefixes: Prefixes, labels: Ints, classes: int, rng: np.random.Generator) -> "Process":
        targets = np.eye(classes)[labels] - np.bincount(labels, minlength=classes) / len(labels)
        process, left_out = Process.fit(prefixes, targets, rng)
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


def _views(shapes: ShapeFeatures, prefixes: Prefixes) -> list[Floats]:
    textures = [] if prefixes.textures is None else [prefixes.textures]
    return [step_features(prefixes.steps), shapes(prefixes.steps), *textures]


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
    from scipy.spatial.distance import pdist, squareform

    spread = features.std(axis=0)
    varies = spread > 1e-9 * np.abs(features).max(axis=0)
    scales = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
    distances = squareform(pdist(features * scales, "cityblock"))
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
