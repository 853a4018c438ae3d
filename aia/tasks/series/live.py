"""A series that arrives step by step, or window by window."""

from typing import Any

import numpy as np

from aia.core.arrays import Floats
from aia.core.errors import AiaError
from aia.core.layout import Layout
from aia.core.messages import brief
from aia.core.prices import PriceList
from aia.tasks.live import LiveParts
from aia.tasks.series.steps import as_sequence, read_steps, to_width


class LiveSeries(LiveParts):
    may_end = True

    def __init__(self, layout: Layout, pricing: PriceList) -> None:
        super().__init__(layout.parts, pricing, self._read_window)
        self._widths = layout.widths

    def full_cost(self, parts: int) -> float | None:
        return float(self._pricing.costs[:parts].sum())

    def _read_window(self, part: int, value: Any) -> Floats:
        """A short window is the end of the series."""
        window = int(self._widths[0])
        listed = isinstance(value, list | tuple) or np.ndim(value) > 0
        cells = list(value) if listed else [value]
        # Taking a lone number for a window would let a caller who sends steps one by one go unwarned.
        lone = not listed and value is not None and self._widths[part] > 1
        numbers, [bad] = read_steps([as_sequence(cells)], decimal_comma=False)
        if bad or lone or not 1 <= len(cells) <= window:
            wanted = "a number" if window == 1 else f"a list of {window} numbers (fewer at the end)"
            raise AiaError(f"Part {part} must be {wanted}, not {brief(repr(value))}.")
        # The last part may be narrower, and then repeats its last step, as in `Layout.columns_of_part`.
        return to_width(numbers, window)[:, np.minimum(np.arange(window), self._widths[part] - 1)]
