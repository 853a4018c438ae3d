"""Hedged answers as the cost rises (Karayev et al., Figures 5b and 5c)."""

from collections.abc import Mapping

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from aia.core.arrays import Floats
from aia.core.hierarchy import NO_PARENT, Hierarchy
from aia.report.figures.style import BLACK, BLUE, ORANGE, canvas, series

_LARGEST_NODE = 1800.0


def specificity_against_cost(
    costs: Floats, curves: Mapping[str, tuple[Floats, Floats]], promise: float
) -> Figure:
    """Each way of hedging has its accuracies and its specificities."""
    with canvas(9, 3.8) as figure:
        left, right = figure.subplots(1, 2)
        for place, (name, (accuracies, specificities)) in enumerate(curves.items()):
            left.plot(costs, accuracies, label=name, **series(place))
            right.plot(costs, specificities, **series(place))
        left.axhline(promise, color=BLACK, linewidth=0.8, label=f"promised: {promise:.0%}")
        left.set(xlabel="Cost", ylabel="Accuracy of the hedged answer")
        right.set(xlabel="Cost", ylabel="Specificity", ylim=(0, None))
        figure.legend(loc="outside lower center", ncols=len(curves) + 1)
    return figure


def answers_on_hierarchy(hierarchy: Hierarchy, shares: Mapping[str, Floats]) -> Figure:
    """A tree for each title, where a node's area is its share of the answers. Inner nodes are named."""
    places = np.column_stack([_across(hierarchy), -hierarchy.levels])
    children = np.flatnonzero(hierarchy.parents != NO_PARENT)
    edges = [places[[child, hierarchy.parents[child]]] for child in children]
    leaves = hierarchy.classes
    colours = [ORANGE] * leaves + [BLUE] * (len(places) - leaves)
    with canvas(9, 2.2 * len(shares)) as figure:
        panels = figure.subplots(len(shares), squeeze=False)[:, 0]
        for axes, (title, share) in zip(panels, shares.items(), strict=True):
            axes.add_collection(LineCollection(edges, colors="#cccccc", linewidths=0.6))
            axes.scatter(*places.T, s=_LARGEST_NODE * share, c=colours, linewidths=0, zorder=3)
            for node in range(leaves, len(places)):
                above = 0, 3 + np.sqrt(_LARGEST_NODE * share[node]) / 2
                text = f"{hierarchy.nodes[node]} {share[node]:.0%}"
                axes.annotate(
                    text, tuple(places[node]), above, textcoords="offset points", ha="center", fontsize=8
                )
            axes.set_title(f"{title}: {share[:leaves].sum():.1%} of answers at the leaves", loc="left")
            axes.set(xlim=(-1, leaves + 2), ylim=(places[:, 1].min() - 0.2, 0.8))
            axes.set_axis_off()
    return figure


def _across(hierarchy: Hierarchy) -> Floats:
    """Leaves side by side so that no edges cross, and each inner node over the middle of its own."""
    # `lexsort` sorts by its last key first, which here is the root.
    ranks = np.lexsort(hierarchy.covers[np.argsort(-hierarchy.levels)]).argsort()
    middles: Floats = hierarchy.covers @ ranks / hierarchy.covers.sum(axis=1)
    return middles
