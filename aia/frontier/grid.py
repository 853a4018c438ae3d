"""The settings and caps at which a promise is measured. A model keeps the results, and not the rows."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from aia.core.amounts import Amount
from aia.core.arrays import Floats
from aia.core.parts import Items
from aia.frontier.points import EVERYTHING, Frontier, OperatingPoint
from aia.policies.families import Plan

NO_CAP = 1e15
_FEW_PARTS = 4
_CHEAPEST_PARTS = 3
_DECIMALS = 12


def caps_for(items: Items, shares: Floats) -> Floats:
    """A row of caps as amounts, and a row of them as shares of each item's cost. Each rises, and ends with no cap.

    What a cap allows changes at the sums of prices. With few parts every such sum is a cap. Otherwise the sums of
    the cheapest parts join the given shares, since one dear part can put them all below the least share.
    """
    full_cost, prices = float(items.full_costs.mean()), np.sort(first_prices(items))
    amounts = shares * full_cost
    if np.ptp(items.full_costs) == 0 and len(prices) <= _FEW_PARTS:
        amounts = np.array(list(product([0, 1], repeat=len(prices)))) @ prices
    elif np.ptp(items.full_costs) == 0:
        amounts = np.append(amounts, prices.cumsum()[:_CHEAPEST_PARTS])
    amounts = np.unique(amounts.round(_DECIMALS))
    return np.array([[*amounts, NO_CAP], [*amounts / full_cost, NO_CAP]])


def kinds_of_cap(items: Items) -> int:
    """Where all items cost the same, an amount and a share are one kind."""
    return 1 + bool(np.ptp(items.full_costs))


def budgets_for(caps: Floats, items: Items, kinds: int) -> list[Floats]:
    """Lists each item's budget, for each cap of the first so many kinds."""
    scales = np.ones(len(items.sizes)), items.full_costs
    return [cap * scales[kind] for kind in range(kinds) for cap in caps[kind]]


def by_kind(results: np.ndarray, caps: Floats) -> np.ndarray:
    """Arranges a result for each of those budgets by kind of cap and cap."""
    return results.reshape(-1, caps.shape[1], *results.shape[1:])


def first_prices(items: Items) -> Floats:
    """The prices of the first item's priced parts, before any is bought."""
    size, widest = int(items.sizes[0]), int(items.sizes.max())
    [prices] = items.prices(np.zeros(1, np.int64), np.arange(size)[None], np.zeros((1, widest), bool))
    priced: Floats = prices[prices > 0]
    return priced


def neighbours(
    table: np.ndarray, caps: Floats, settings: Floats, setting: float, budget: Amount | None, or_lower: bool
) -> np.ndarray:
    """Takes the entries around a cap and a setting from a table by kind of cap, cap and setting.

    With `or_lower`, those of all lower caps are included. The first two axes of the result are cap and setting.
    """
    kind = int(budget is not None and budget.is_share)
    around = _around(caps[kind], NO_CAP if budget is None else budget.value)
    return table[
        min(kind, len(table) - 1), 0 if or_lower else around.start : around.stop, _around(settings, setting)
    ]


def _around(rising: Floats, value: float) -> slice:
    """The entry equal to the value, or the two on either side of it."""
    place = round(float(np.interp(value, rising, np.arange(len(rising)))), 14)
    return slice(math.floor(place), math.ceil(place) + 1)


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
