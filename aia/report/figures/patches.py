"""Where patch policies look, and what it brings (He et al., Figures 4 to 6)."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from aia.core.arrays import Floats
from aia.report.figures.style import BLUE, ORANGE, canvas


def heat_maps(shares: Mapping[str, Mapping[float, Floats]]) -> Figure:
    """A row for each method and a grid for each lambda, of the share of images that had each patch bought."""
    columns = max(map(len, shares.values()))
    with canvas(2.2 * columns + 1, 2.4 * len(shares)) as figure:
        panels = figure.subplots(len(shares), columns, squeeze=False)
        for row, (name, grids) in zip(panels, shares.items(), strict=True):
            for axes, (lam, grid) in zip(row, grids.items(), strict=True):
                image = axes.imshow(100 * grid, cmap="viridis", vmin=0, vmax=100)
                axes.set(title=f"λ = {lam:g}: {grid.sum():.1f} patches", xticks=[], yticks=[])
                for (y, x), share in np.ndenumerate(grid):
                    ink = "black" if share > 0.6 else "white"
                    axes.text(x, y, f"{100 * share:.0f}", ha="center", va="center", color=ink, fontsize=8)
            row[0].set_ylabel(name)
        figure.colorbar(image, ax=panels, label="Images that had the patch bought (%)", shrink=0.8)
    return figure


def patches_by_difficulty(lambdas: Sequence[float], counts: Mapping[str, Mapping[str, Floats]]) -> Figure:
    """For each method and each of two kinds of image, a row for each lambda: a mean and its interval."""
    with canvas(2 + 3 * len(counts), 3.8) as figure:
        panels = figure.subplots(1, len(counts), sharex=True, sharey=True, squeeze=False)[0]
        places = np.arange(len(lambdas))
        for axes, (name, kinds) in zip(panels, counts.items(), strict=True):
            for shift, colour, (kind, rows) in zip((-0.2, 0.2), (ORANGE, BLUE), kinds.items(), strict=True):
                mean, low, high = rows.T
                axes.bar(places + shift, mean, 0.4, yerr=[mean - low, high - mean], color=colour, label=kind)
            axes.set_xticks(places, [f"{lam:g}" for lam in lambdas])
            axes.set(title=name, xlabel="λ")
        panels[0].set_ylabel("Mean number of patches")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper")
    return figure
