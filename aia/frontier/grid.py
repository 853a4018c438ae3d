"""The settings and caps at which a promise is measured. A model keeps the results, and not the rows."""

from collections.abc import Sequence

import numpy as np

from aia.core.arrays import Floats
from aia.frontier.points import EVERYTHING, Frontier, OperatingPoint
from aia.policies.families import Plan

NO_CAP = 1e15
_CAP_SHARES = np.array([0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1])


def caps_up_to(full_cost: float) -> Floats:
    """Rising, and ending with no cap at all."""
    return np.append(_CAP_SHARES * full_cost, NO_CAP)


def settings_and_plans(
    frontier: Frontier, families: tuple[str, ...], most: int, points: Sequence[OperatingPoint] = ()
) -> tuple[dict[str, Floats], dict[str, list[Plan]]]:
    """For each family, and for acquiring everything: up to so many settings, rising, and the plan of each.

    Those of `points` are added. A promise can leap between two settings, so it is safest where it was measured.
    """

    def settings_of(name: str) -> Floats:
        own = [point.setting or 0 for point in points if point.policy == name]
        return np.union1d(_thinned(np.unique(frontier.shown_settings(name)), most), own)

    settings = {name: settings_of(name) for name in families}
    plans = {name: [frontier.family(name).plan(setting) for setting in own] for name, own in settings.items()}
    return settings | {EVERYTHING: np.zeros(1)}, plans | {EVERYTHING: [frontier.learned.everything()]}


def _thinned(settings: Floats, most: int) -> Floats:
    return np.unique(settings[np.linspace(0, len(settings) - 1, most).round().astype(int)])
