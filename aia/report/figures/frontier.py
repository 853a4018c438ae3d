"""The frontier of `aia eval`, beside its baselines."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aia.report.figures.style import BLACK, canvas, series
from aia.report.measures import measures_of

# Each curve's name in the legend, and its place among the styles.
_CURVES = {
    "aia": ("aia", 0),
    "learned": ("learned policy", 0),
    "static": ("static", 1),
    "threshold": ("threshold", 3),
    "random": ("random", 4),
    "reference": ("reference (sees the label)", 5),
}
# The close-up leaves out this share of the way from buying nothing to the best.
_CUT_OFF = 0.6


def frontier(report: dict[str, Any]) -> Figure:
    compared = measures_of(report).comparison
    field, scale = compared.field, compared.scale

    def line(points: list[dict[str, Any]]) -> tuple[list[float], list[float]]:
        return [100 * point["cost_fraction"] for point in points], [scale * point[field] for point in points]

    # The reference is done early, often hard against the axis. More money would bring it nothing.
    *_, done = reference = report["curves"]["reference"]
    end = max(done["cost_fraction"], report["curves"]["aia"][-1]["cost_fraction"])
    curves = report["curves"] | {"reference": [*reference, done | {"cost_fraction": end}]}

    with canvas(10, 4.4) as figure:
        whole, close = figure.subplots(1, 2)
        for axes, title in ((whole, "The whole range"), (close, "Close-up")):
            for name, (label, place) in _CURVES.items():
                # Others often lie on the model's own curve, so that is a broad band beneath them.
                look = series(place) | (
                    {"linewidth": 8, "alpha": 0.25} if name == "aia" else {"linewidth": 1.8}
                )
                if axes is whole or name != "reference":
                    axes.plot(*line(curves[name]), label=label, **look)
            mark = {"markersize": 10, "markerfacecolor": "white", "markeredgewidth": 2, "color": BLACK}
            axes.plot(*line([report["chosen"]]), "o", label="chosen point", **mark)
            axes.set(title=title, xlabel="Share of the full cost (%)", xlim=(0, None))
            axes.set_ylabel(compared.axis or compared.title)
        rivals = [line(curves[name])[1] for name in _CURVES if name != "reference"]
        _close_in(close, rivals, line([report["chosen"]])[1][0], compared.rising)
        figure.legend(*whole.get_legend_handles_labels(), loc="outside lower center", ncols=len(_CURVES) + 1)
    return figure


def _close_in(axes: Axes, curves: list[list[float]], chosen: float, rising: bool) -> None:
    values = np.concatenate(curves)
    best, start = values.max() if rising else values.min(), curves[0][0]
    shown = [best, start + _CUT_OFF * (best - start), chosen]
    if margin := 0.08 * np.ptp(shown):
        axes.set_ylim(min(shown) - margin, max(shown) + margin)
