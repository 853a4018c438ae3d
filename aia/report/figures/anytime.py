"""How anytime policies compare (Karayev et al., Figures 3 to 5). The first policy given stands out."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from aia.core.arrays import Floats
from aia.report.figures.style import canvas, series


def error_against_cost(curves: Mapping[str, tuple[Floats, Floats]], cost_label: str = "Cost") -> Figure:
    """Each policy's costs and errors, as the steps that an interrupted user gets."""
    with canvas() as figure:
        axes = figure.subplots()
        for place, (name, (costs, errors)) in enumerate(curves.items()):
            axes.plot(
                costs,
                errors,
                drawstyle="steps-post",
                markevery=[-1],
                label=name,
                **series(place, marker=True),
            )
        axes.set(xlabel=cost_label, ylabel="Error if interrupted")
        figure.legend(loc="outside right upper")
    return figure


def area_against_budget(
    budgets: Sequence[float], areas: Mapping[str, Floats], budget_label: str = "Budget"
) -> Figure:
    """Each policy has a row for each budget: its area, and the ends of the interval."""
    # Side by side, so that the intervals do not hide each other.
    shifts = np.linspace(-0.015, 0.015, len(areas)) * (np.ptp(budgets) or 1)
    with canvas() as figure:
        axes = figure.subplots()
        for place, (name, rows) in enumerate(areas.items()):
            area, low, high = rows.T
            at, bars = np.add(budgets, shifts[place]), np.array([area - low, high - area])
            axes.errorbar(at, area, bars, elinewidth=0.8, label=name, **series(place, marker=True))
        axes.set_xticks(budgets, [f"{budget:.3g}" for budget in budgets])
        axes.set(xlabel=budget_label, ylabel="Area under the error curve (interpolated)")
        figure.legend(loc="outside right upper")
    return figure
