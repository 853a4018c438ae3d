"""How well a score ranks the positive rows above the others, added up batch by batch."""

import numpy as np

from aia.core.arrays import Bools, Floats

# As the output rounds probabilities.
_DECIMALS = 6
# Beyond this many distinct scores, close ones count as tied, so that memory does not grow with the rows.
_MOST_SCORES = 20_000
_BINS_PER_LOGIT = 500


class Ranking:
    """
    >>> ranking = Ranking()
    >>> ranking.add(np.array([0.1, 0.4, 0.35, 0.8]), np.array([False, False, True, True]))
    >>> ranking.auroc, round(ranking.average_precision, 4)
    (0.75, 0.8333)
    """

    def __init__(self) -> None:
        self._scores: Floats = np.empty(0)  # distinct, and rising
        self._counts: Floats = np.empty((2, 0))  # of negative and of positive rows
        self._binned = False

    def add(self, probabilities: Floats, positive: Bools) -> None:
        self._merge(probabilities.astype(np.float64).round(_DECIMALS), np.array([~positive, positive], float))

    def absorb(self, other: "Ranking") -> None:
        self._binned |= other._binned
        self._merge(other._scores, other._counts)

    @property
    def auroc(self) -> float | None:
        """None unless there are rows of both kinds."""
        negatives, positives = self._counts
        pairs = negatives.sum() * positives.sum()
        return float(positives @ (negatives.cumsum() - negatives / 2) / pairs) if pairs else None

    @property
    def average_precision(self) -> float | None:
        negatives, positives = self._counts[:, ::-1]
        precisions = positives.cumsum() / (positives + negatives).cumsum()
        return float(positives @ precisions / positives.sum()) if positives.any() else None

    def _merge(self, scores: Floats, counts: Floats) -> None:
        scores, counts = np.concatenate([self._scores, scores]), np.hstack([self._counts, counts])
        distinct, places = np.unique(scores, return_inverse=True)
        self._binned |= len(distinct) > _MOST_SCORES
        if self._binned:
            odds = scores.clip(1e-7, 1 - 1e-7) / (1 - scores.clip(1e-7, 1 - 1e-7))
            bins, places = np.unique((np.log(odds) * _BINS_PER_LOGIT).round(), return_inverse=True)
            distinct = 1 / (1 + np.exp(-bins / _BINS_PER_LOGIT))
        self._scores = distinct
        self._counts = np.array([np.bincount(places, own, len(distinct)) for own in counts])
