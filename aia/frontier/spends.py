"""Values of --spend to show the user, each with the very point that it picks."""

import math
from collections.abc import Sequence

from aia.frontier.choice import MeasuredModel, point_at_cost
from aia.frontier.points import Frontier, OperatingPoint

_ROUND_PERCENTS = (1, 2, 5, 10, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90)
_MOST_SPENDS = 4
# Points whose costs differ by less than this factor are no real choice.
_APART = 1.15


def other_spends(
    model: MeasuredModel, chosen: OperatingPoint, to_catch: int | None = None
) -> dict[str, OperatingPoint]:
    """A few round shares on both sides of the chosen point, by rising cost. `to_catch` is the class of --recall."""
    distinct: dict[str, OperatingPoint] = {}
    dearest = 0.0
    for percent in _ROUND_PERCENTS:
        point = point_at_cost(model, percent / 100 * model.frontier.full_cost, to_catch)
        if point.cost > dearest * _APART and point.setting is not None:
            distinct[f"{percent}%"], dearest = point, point.cost
    cheaper = [spend for spend, point in distinct.items() if point.cost * _APART < chosen.cost]
    dearer = [
        spend
        for spend, point in distinct.items()
        if point.cost > chosen.cost * _APART and (point.loss < chosen.loss or to_catch is not None)
    ]
    cheaper = _spread(cheaper, _MOST_SPENDS - bool(dearer))
    return {spend: distinct[spend] for spend in (*cheaper, *_spread(dearer, _MOST_SPENDS - len(cheaper)))}


def spend_for(frontier: Frontier, point: OperatingPoint, most_decimals: int = 12) -> str:
    """The shortest share that picks one of `frontier.points()`, or else a point just above it."""
    for decimals in range(most_decimals + 1):
        percent = math.ceil(round(100 * 10**decimals * point.cost / frontier.full_cost, 6)) / 10**decimals
        found = frontier.at_cost(percent / 100 * frontier.full_cost)
        if found.policy == point.policy and math.isclose(found.cost, point.cost):
            break
    return f"{percent:.{decimals}f}%"


def _spread(spends: Sequence[str], most: int) -> list[str]:
    count = min(most, len(spends))
    return [spends[int((place + 0.5) * len(spends) / count)] for place in range(count)]
