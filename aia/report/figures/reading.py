"""How much of a review is read, and what it brings (He et al., Figure 3)."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from aia.core.arrays import Floats
from aia.report.figures.style import canvas, series

_READ = "Sentences read, mean over reviews (%)"


def quality_against_reading(panels: Mapping[str, Mapping[str, tuple[Floats, Floats]]]) -> Figure:
    """A panel for each measure, with each method's shares read and its scores."""
    with canvas(10, 4.8) as figure:
        row = figure.subplots(1, len(panels), squeeze=False)[0]
        for axes, (measure, curves) in zip(row, panels.items(), strict=True):
            for place, (name, (shares, scores)) in enumerate(curves.items()):
                axes.plot(100 * shares, 100 * scores, label=name, **series(place, marker=True))
            axes.set(xlabel=_READ, ylabel=f"{measure} (%)", xlim=(0, None))
        figure.legend(*row[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def reading_by_rating(ratings: Sequence[str], panels: Mapping[str, Mapping[str, Floats]]) -> Figure:
    """A panel for each method, and in it a line of the shares read for each of its models."""
    with canvas(10, 4.8) as figure:
        row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, (method, models) in zip(row, panels.items(), strict=True):
            for place, (name, shares) in enumerate(models.items()):
                axes.plot(100 * shares, label=name, **series(place + 1, marker=True))
            axes.set_xticks(np.arange(len(ratings)), ratings)
            axes.set(title=method, xlabel="Rating", ylim=(0, 100))
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=3)
        row[0].set_ylabel(_READ)
    return figure
