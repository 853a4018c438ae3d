"""How much of a review is read, and what it brings (He et al., Figure 3)."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from aia.core.arrays import Floats
from aia.report.figures.style import canvas, series

SHARE_READ = "Sentences read, mean over reviews (%)"


def reading_by_rating(ratings: Sequence[str], panels: Mapping[str, Mapping[str, Floats]]) -> Figure:
    """A panel for each method, and in it a line of the shares read for each of its models."""
    with canvas(1 + 3.6 * len(panels), 4.8) as figure:
        row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, (method, models) in zip(row, panels.items(), strict=True):
            for place, (name, shares) in enumerate(models.items()):
                axes.plot(100 * shares, label=name, **series(place + 1, marker=True))
            axes.set_xticks(np.arange(len(ratings)), ratings)
            axes.set(title=method, xlabel="Rating", ylim=(0, 100))
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2)
        row[0].set_ylabel(SHARE_READ)
    return figure
