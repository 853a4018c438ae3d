"""The trajectory graph (Karayev et al., Figures 3 and 4c): which part is bought at each step, after which."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from aia.core.arrays import ranges
from aia.core.loop import Paths
from aia.core.state import NOTHING
from aia.report.figures.style import BLUE, GREY, canvas

_WIDEST_EDGE = 5.0
_LARGEST_NODE = 130.0


def trajectory_graph(policies: Mapping[str, Paths], part_names: Sequence[str]) -> Figure:
    """A panel for each policy. A node's area and an edge's weight show the share of episodes through it."""
    tall = len(part_names) > 20
    with canvas(max(7.5, 2.5 * len(policies)), 1.2 + len(part_names) * (0.14 if tall else 0.27)) as figure:
        panels = figure.subplots(1, len(policies), sharex=True, sharey=True, squeeze=False)[0]
        for axes, (name, paths) in zip(panels, policies.items(), strict=True):
            _draw(axes, paths, _LARGEST_NODE / (2 if tall else 1))
            axes.set(title=name, xlabel="Step")
            axes.xaxis.get_major_locator().set_params(integer=True)
        panels[0].set_yticks(range(len(part_names)), part_names, fontsize=7 if tall else 10)
        panels[0].set(ylabel="Part bought", ylim=(len(part_names) - 0.4, -0.6))
    return figure


def _draw(axes: Axes, paths: Paths, largest_node: float) -> None:
    episodes = len(paths.counts)
    points = np.column_stack([ranges(np.ones(episodes, np.int64), paths.counts + 1), paths.parts])
    bought = paths.parts != NOTHING
    edges, uses = np.unique(
        np.stack([points[:-1], points[1:]], axis=1)[bought[:-1] & bought[1:]], axis=0, return_counts=True
    )
    if len(edges):
        weights = np.sqrt(uses / episodes)
        axes.add_collection(
            LineCollection(list(edges), linewidths=_WIDEST_EDGE * weights, colors=GREY, alpha=weights)
        )
    nodes, visits = np.unique(points[bought], axis=0, return_counts=True)
    axes.scatter(
        nodes[:, 0], nodes[:, 1], s=largest_node * visits / episodes, color=BLUE, linewidths=0, zorder=3
    )
    axes.margins(x=0.08)
