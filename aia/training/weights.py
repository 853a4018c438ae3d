"""Weights of rows, as numbers of copies. Every learner and every measure then weighs the rows alike."""

from dataclasses import replace

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.model.fitted import Fitted

# On average, so that training takes at most this many times as long.
_MOST_COPIES = 5


def copies_for(weights: Floats, seed: int) -> Ints:
    """Small whole weights are counts. Others are scaled, and rounded at random to the right count on average.

    >>> copies_for(np.array([0, 1, 3.0]), 0).tolist(), copies_for(np.array([0, 0.1, 0.3]), 0).tolist()
    ([0, 1, 3], [0, 1, 3])
    """
    positive = weights[weights > 0]
    if (weights % 1).any() or positive.mean() > _MOST_COPIES:
        weights = (weights / max(positive.min(), positive.mean() / _MOST_COPIES)).round(9)
    rounded_up = np.random.default_rng(seed).random(len(weights)) < weights % 1
    copies: Ints = weights.astype(np.int64) + rounded_up
    return copies


def without_promises(model: Fitted) -> Fitted:
    """A bound that holds with 95% confidence needs independent rows, which copies are not."""
    certificates = {cap: replace(own, valid=False) for cap, own in model.certificates.items()}
    return replace(model, certificates=certificates, recall=None)
