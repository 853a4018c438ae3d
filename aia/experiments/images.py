"""What the two experiments on images have in common."""

from itertools import pairwise

from aia.core.arrays import Floats
from aia.experiments.run import Run
from aia.runtime.part_cache import cache_folder
from aia.tasks.image.features import FeatureStore


def feature_store(given: Run) -> FeatureStore:
    return FeatureStore(given.executor, cache_folder(given.cache_dir))


def right_at(cost: float, points: list[tuple[float, Floats]]) -> Floats | None:
    """Each image's chance to be right under the mixture of two neighbouring points that has this mean cost.

    >>> import numpy as np
    >>> right_at(2.0, [(5.0, np.ones(1)), (1.0, np.zeros(1))])
    array([0.25])
    """
    for (low, below), (high, above) in pairwise(sorted(points, key=lambda point: point[0])):
        if low <= cost <= high:
            return below + (above - below) * (cost - low) / max(high - low, 1e-12)
    return None
