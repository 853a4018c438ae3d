"""A long series in few numbers: the means of blocks of steps, and the texture that those means hide.

Each window is read once, when it is bought, so that no work after that grows with the number of steps.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.layout import Layout
from aia.core.storage import storable
from aia.predictors.series.features import Seeds, ShapeFeatures, fill_gaps

_LONG_STEPS = 1_000
_BLOCKS = 256
# A narrower window holds no shape.
_FEWEST_STEPS_OF_A_WINDOW = 8
_FILTERS = 16


@storable("series-outline")
@dataclass(frozen=True)
class Outline:
    widths: Ints  # columns in each window
    blocks: int  # in a window
    shapes: ShapeFeatures

    @staticmethod
    def fit(layout: Layout, evidence: Floats, seeds: Seeds) -> "Outline | None":
        """None where the series are short enough to compare step by step."""
        steps, window = layout.columns // layout.channels, int(layout.widths[0]) // layout.channels
        if steps <= _LONG_STEPS or window < _FEWEST_STEPS_OF_A_WINDOW:
            return None
        rows, parts = np.nonzero(layout.flags(evidence)[:, :-1])
        drawn = np.random.default_rng(seeds.secret).integers(len(rows), size=_FILTERS)
        windows = evidence[rows[drawn, None], layout.columns_of_part[parts[drawn]]]
        shapes = ShapeFeatures.fit(fill_gaps(windows, layout.channels), seeds, layout.channels, _FILTERS)
        return Outline(layout.widths, -(-_BLOCKS // layout.parts), shapes)

    @cached_property
    def layout(self) -> Layout:
        """With a block for a step."""
        widths = np.full(len(self.widths), self.blocks * self.shapes.channels)
        return Layout(
            widths,
            np.zeros(widths.sum(), np.int64),
            np.empty((widths.sum(), 0)),
            channels=self.shapes.channels,
        )

    def blank(self, count: int) -> Floats:
        """The evidence of `layout`, then each filter's strongest response, and its shares above the level."""
        return np.pad(self.layout.blank(count), ((0, 0), (0, 2 * self.shapes.levels.size)))

    def observe(self, evidence: Floats, parts: Ints, content: Floats) -> Floats:
        windows = np.where(np.arange(content.shape[1]) < self.widths[parts, None], content, np.nan)
        after = self.layout.observe(evidence, parts, self._means(windows))
        pooled = self.shapes(fill_gaps(windows, self.shapes.channels))
        own = pooled.reshape(len(parts), len(self.shapes.levels), 2, self.shapes.levels.shape[1])
        peaks, shares = self._pooled(after)
        np.maximum(peaks, own[:, :, 0].reshape(peaks.shape), out=peaks)
        shares += own[:, :, 1].reshape(shares.shape)
        return after

    def textures(self, evidence: Floats) -> Floats:
        """The shapes within the windows, pooled over all that were read."""
        peaks, shares = self._pooled(evidence)
        return np.hstack(
            [peaks, shares / self.layout.flags(evidence).sum(axis=1, keepdims=True)], dtype=np.float64
        )

    def _pooled(self, evidence: Floats) -> tuple[Floats, Floats]:
        first, count = self.layout.columns + self.layout.parts, self.shapes.levels.size
        return evidence[:, first : first + count], evidence[:, first + count : first + 2 * count]

    def _means(self, windows: Floats) -> Floats:
        steps = windows.reshape(len(windows), windows.shape[1] // self.shapes.channels, self.shapes.channels)
        firsts, known = np.arange(self.blocks) * steps.shape[1] // self.blocks, ~np.isnan(steps)
        sums = np.add.reduceat(np.where(known, steps, 0), firsts, axis=1, dtype=np.float64)
        counts = np.add.reduceat(known, firsts, axis=1, dtype=np.int32)
        means: Floats = np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)
        return means.reshape(len(windows), self.layout.widths[0])
