"""A paper's figure beside ours, on the same axes."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from aia.core.arrays import Floats
from aia.report.figures.style import BLUE, ORANGE, canvas, series


def side_by_side(
    panels: Mapping[str, Mapping[str, tuple[Floats, Floats]]], x_label: str, y_label: str
) -> Figure:
    """A method has the same look in every panel."""
    names = list(dict.fromkeys(name for curves in panels.values() for name in curves))
    with canvas(1 + 3.6 * len(panels), 4.8) as figure:
        row = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
        lines = {}
        for axes, (title, curves) in zip(row, panels.items(), strict=True):
            for name, (x, y) in curves.items():
                rising = np.argsort(x)
                [lines[name]] = axes.plot(x[rising], y[rising], label=name, **series(names.index(name), True))
            axes.set(title=title, xlabel=x_label)
        row[0].set(ylabel=y_label, xlim=(0, None))
        figure.legend(lines.values(), lines, loc="outside lower center", ncols=len(panels) + 1)
    return figure


def paired_bars(names: Sequence[str], panels: Mapping[str, tuple[Sequence[float | None], Floats]]) -> Figure:
    """A panel for each measure: the paper's value for each name, if it has one, and ours with its interval."""
    places = np.arange(len(names))
    with canvas(10, 1.4 + 0.55 * len(names)) as figure:
        row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, (measure, (paper, ours)) in zip(row, panels.items(), strict=True):
            value, low, high = ours.T
            theirs = axes.barh(places - 0.2, np.array(paper, float), 0.4, color=ORANGE, label="The paper")
            axes.bar_label(
                theirs, ["" if own is None else f"{own:.3f}" for own in paper], padding=3, fontsize=8
            )
            bars = axes.barh(
                places + 0.2, value, 0.4, xerr=[value - low, high - value], color=BLUE, label="Ours"
            )
            axes.bar_label(bars, [f"{own:.3f}" for own in value], padding=3, fontsize=8)
            axes.margins(x=0.12)
            axes.set(xlabel=measure, xlim=(0, None))
        row[0].set_yticks(places, names)
        row[0].invert_yaxis()
        figure.legend(*row[0].get_legend_handles_labels(), loc="outside right upper")
    return figure
