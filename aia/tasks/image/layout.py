"""The columns of parts that each hold a score for every class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aia.core.arrays import Floats
from aia.core.layout import Layout
from aia.core.storage import storable

_IMAGES = 5_000


@storable("score-layout")
@dataclass(frozen=True)
class ScoreLayout(Layout):
    # How many of a part's scores, from the first, are for the label. The rest are for other things in the image.
    leading: int

    @staticmethod
    def of(scores: Floats, leading: int) -> "ScoreLayout":
        """From images by parts by classes."""
        count, parts, classes = scores[:_IMAGES].shape
        widths, categories = np.full(parts, classes), np.zeros(parts * classes, np.int64)
        quantiles = Layout.fit(widths, categories, scores[:count].reshape(count, -1)).quantiles
        return ScoreLayout(widths, categories, quantiles, leading)

    def scaled(self, evidence: Floats) -> Floats:
        """Only each part's best score for the label. The belief tells a policy the rest, in far fewer numbers."""
        scores = self.values(evidence).reshape(len(evidence), self.parts, self.widths[0])
        centre, spread = self._usual
        best = np.tanh((scores[..., : self.leading].max(axis=2) - centre) / (2 * spread))
        scaled: Floats = np.where(np.isnan(best), np.float32(0), best)
        return scaled

    @cached_property
    def _usual(self) -> tuple[Floats, Floats]:
        own = self.quantiles.reshape(self.parts, self.widths[0], -1)[:, : self.leading, 1:-1].astype(
            np.float32
        )
        return own.mean(axis=(1, 2)), own.std(axis=(1, 2)) + np.float32(1e-6)
