"""A text that arrives sentence by sentence."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Floats, Ints
from aia.core.errors import AiaError
from aia.tasks.text.markup import strip_markup
from aia.tasks.text.pricing import Pricing


class LiveText:
    most_parts = None
    may_end = True
    free_parts = np.empty(0, np.int64)

    def __init__(self, pricing: Pricing, featurise: Callable[[pa.Array], Any]) -> None:
        self._pricing, self._featurise = pricing, featurise
        self.priced_by_content = pricing.unit != "parts"
        self._sentences: dict[int, pa.Array] = {}
        self._prices: dict[int, float] = {}

    def supply(self, part: int, value: Any) -> None:
        if value is not None and not isinstance(value, str):
            raise AiaError(f"A sentence must be a string, not {type(value).__name__}.")
        text = (value or "").encode(errors="replace").decode().strip()
        sentence = pa.array([text], pa.string())
        self._sentences[part] = strip_markup(sentence) if "<" in text or "&" in text else sentence
        self._prices[part] = float(self._pricing(self._sentences[part])[0])

    def content(self, part: int) -> Any:
        return self._featurise(self._sentences[part])

    def prices(self, parts: Ints, acquired: Bools) -> Floats:
        return np.array([[self._prices.get(part, 1.0) for part in row] for row in parts.tolist()])

    def full_cost(self, parts: int) -> float | None:
        return None if self.priced_by_content else float(parts)
