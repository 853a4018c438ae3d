"""The columns of parts that each hold a score for every class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.layout import Layout
from aia.core.storage import storable

_IMAGES = 5_000


@storable("score-layout")
@dataclass(frozen=True)
class ScoreLayout(Layout):
    """Its evidence goes on with each part's best score, so that a step does not look at all the scores again."""

    # How many of a part's scores, from the first, are for the label. The rest are for other things in the image.
    leading: int

    @staticmethod
    def of(scores: Floats, leading: int) -> "ScoreLayout":
        """From images by parts by classes."""
        count, parts, classes = scores[:_IMAGES].shape
        widths, categories = np.full(parts, classes), np.zeros(parts * classes, np.int64)
        quantiles = Layout.fit(widths, categories, scores[:count].reshape(count, -1)).quantiles
        return ScoreLayout(widths, categories, quantiles, leading)

    def blank(self, count: int) -> Floats:
        return np.pad(super().blank(count), ((0, 0), (0, self.parts)))

    def scaled(self, evidence: Floats) -> Floats:
        """Only each part's best score for the label. The belief tells a policy the rest, in far fewer numbers."""
        return evidence[:, self.columns + self.parts : self.columns + 2 * self.parts]

    def _fill(self, evidence: Floats, rows: Ints, parts: Ints, content: Floats) -> Floats:
        centres, spreads = self._usual
        scores = content[:, : self.leading].astype(np.float32, copy=False)
        best = np.tanh((scores.max(axis=1) - centres[parts]) / (2 * spreads[parts]))
        self.scaled(evidence)[rows, parts] = np.where(np.isnan(best), 0, best)
        return super()._fill(evidence, rows, parts, content)

    @cached_property
    def _usual(self) -> tuple[Floats, Floats]:
        own = self.quantiles.reshape(self.parts, self.widths[0], -1)[:, : self.leading, 1:-1].astype(
            np.float32
        )
        return own.mean(axis=(1, 2)), own.std(axis=(1, 2)) + np.float32(1e-6)
