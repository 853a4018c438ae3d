"""The chosen point against its rivals, row by row, which tells them apart on far fewer rows than two intervals do."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from aia.core.arrays import Floats
from aia.core.sampling_error import Z95

Key = tuple[str, float | None]
# Of several policies, by the share of the rows that each would answer.
Mixture = Mapping[Key, float]


class Differences:
    """Sums of losses and of their products, since which points a rival needs is known only once all rows are in."""

    def __init__(self, keys: Sequence[Key]) -> None:
        self._places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
        self._rows = 0
        self._sums, self._products = np.zeros(len(self._places)), np.zeros((len(self._places),) * 2)

    def add(self, losses: Mapping[Key, Floats]) -> None:
        by_row = np.array([losses[key] for key in self._places], np.float64)
        self._rows += by_row.shape[1]
        self._sums += by_row.sum(axis=1)
        self._products += by_row @ by_row.T

    def absorb(self, other: "Differences") -> None:
        self._rows += other._rows
        self._sums += other._sums
        self._products += other._products

    def gain(self, own: Key, rival: Mixture, scale: float = 1) -> dict[str, Any]:
        """How much lower the mean loss is than the rival's, with a 95% interval."""
        weights = np.zeros(len(self._places))
        weights[[self._places[key] for key in rival]] = list(rival.values())
        weights[self._places[own]] -= 1
        gain = float(weights @ self._sums) / self._rows
        spread = max(float(weights @ self._products @ weights) - self._rows * gain**2, 0)
        # One more row, of a usual mistake's size, keeps a handful of differences from passing for proof.
        used = weights != 0
        total = float(np.abs(self._sums[used]).sum())
        usual = float(self._products.diagonal()[used].sum()) / total if total else float(used.any())
        doubt = Z95 * (spread + usual**2) ** 0.5 / self._rows
        return {"gain": scale * gain, "interval": [scale * (gain - doubt), scale * (gain + doubt)]}


def at_equal_cost(curve: Sequence[Mapping[str, Any]], cost: float) -> Mixture:
    """The two points of a curve around that cost, as linear interpolation weighs them."""
    place = float(np.interp(cost, [point["cost"] for point in curve], np.arange(len(curve))))
    near = ((point, 1 - abs(place - own)) for own, point in enumerate(curve))
    return {(point["policy"], point["setting"]): weight for point, weight in near if weight > 0}
