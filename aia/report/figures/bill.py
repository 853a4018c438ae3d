"""Draws how the bill of `aia label` grew."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from aia.core.units import amount
from aia.labelling.results import BillStep
from aia.report.figures.style import BLACK, BLUE, GREEN, GREY, ORANGE, PURPLE, SKY, canvas

STAGE_COLOURS = {
    "earlier": GREY,
    "sample": SKY,
    "training": BLUE,
    "audit": GREEN,
    "corrections": ORANGE,
    "cheap": PURPLE,
}
# A limit is drawn if it is at most this many times the bill. A higher one would flatten the bars.
_HIGHEST_LIMIT = 2


def bill_figure(
    steps: Sequence[BillStep], names: dict[str, str], limits: dict[str, float], narrow: bool
) -> Figure:
    """Draws a bar for each purchase, which starts where the one before it ended. `names` has each stage's name."""
    totals, places = np.array([step.bill for step in steps]), np.arange(1, len(steps) + 1)
    before = np.append(0, totals[:-1])
    with canvas(*((3.9, 3.8) if narrow else (7.5, 3.6))) as figure:
        axes = figure.subplots()
        axes.bar(places, before, color="#ececec")
        for stage in dict.fromkeys(step.stage for step in steps):
            own = np.array([step.stage == stage for step in steps])
            costs = (totals - before)[own]
            axes.bar(places[own], costs, bottom=before[own], color=STAGE_COLOURS[stage], label=names[stage])
        shown = {name: limit for name, limit in limits.items() if 0 < limit <= _HIGHEST_LIMIT * totals[-1]}
        for (name, limit), dash in zip(shown.items(), ("--", ":"), strict=False):
            axes.axhline(limit, color=BLACK, linestyle=dash, linewidth=1, label=f"{name}: {amount(limit)}")
        axes.set(
            xlabel="purchases, in order",
            ylabel="bill so far",
            ylim=(0, 1.05 * max(totals[-1], *shown.values(), 0)),
        )
        axes.grid(axis="x", visible=False)
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        axes.set_xlim(0.4, len(steps) + 0.6)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda cost, _: f"{cost:,.10g}"))
        figure.legend(loc="outside upper left", ncols=2 if narrow else 4, fontsize=9)
        return figure
