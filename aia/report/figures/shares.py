"""Draws the shares of `aia count`, with their intervals."""

import math
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from aia.core.quoting import brief
from aia.labelling.counting.groups import EMPTY
from aia.labelling.counting.results import CountSummary, GroupSummary
from aia.labelling.shares import Share
from aia.report.figures.style import BLUE, GREY, canvas

# Beyond these, the labels with the largest shares and the groups with the most rows are drawn.
_MOST_LINES, _MOST_PANELS = 30, 8
_PANELS_ACROSS = 4
_INCHES_A_LINE = 0.27
_FEW_PERIODS = 60


def shares_figure(summary: CountSummary) -> Figure:
    """Draws a line for each label, or with groups a panel for each. Periods run along a time axis."""
    overall = [own for own in summary.shares if own.group is None]
    labels = _largest([own.share for own in overall], _MOST_PANELS if summary.groups else _MOST_LINES)
    notes = [f"Shares of {summary.rows:,} rows from {summary.paid:,} paid answers, with 95% intervals."]
    if len(labels) < len(overall):
        notes.append(f"These are the {len(labels)} largest of {len(overall):,} labels.")
    if not summary.groups:
        with canvas(7.5, 1.3 + 0.35 * len(labels)) as figure:
            shown = [overall[at] for at in labels]
            _dots(axes := figure.subplots(), shown, [str(own.label) for own in shown])
            for line, own in enumerate(shown):
                where = {"xy": (own.interval[1], line), "xytext": (6, 0), "textcoords": "offset points"}
                axes.annotate(f"{own.share:.1%}", va="center", **where)  # type: ignore[arg-type]
            axes.set_xlim(0, 1.12 * max(own.interval[1] for own in shown) or 1)
            return _captioned(figure, notes)
    panels = [(overall[at], summary.shares[len(overall) + at :: len(overall)]) for at in labels]
    notes[0] += " The dashed line is all rows."
    if sum(own.start is not None for own in summary.groups) > 1:
        return _over_time(summary.groups, panels, summary.by or "", notes)
    return _by_group(summary.groups, panels, summary.by or "", notes)


def _over_time(
    groups: list[GroupSummary], panels: list[tuple[Share, list[Share]]], by: str, notes: list[str]
) -> Figure:
    days: Any = [date.fromisoformat(own.start) for own in groups if own.start]
    if len(days) < len(groups):
        notes.append(f"The {groups[-1].rows:,} rows with no date are not drawn.")
    with canvas(7.5, 1 + 1.9 * len(panels)) as figure:
        column = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
        for axes, (overall, shares) in zip(column, panels, strict=True):
            dated = shares[: len(days)]
            low, high = np.transpose([own.interval for own in dated])
            axes.fill_between(days, low, high, color=BLUE, alpha=0.2, linewidth=0)
            marker = "o" if len(days) <= _FEW_PERIODS else None
            axes.plot(
                days, [own.share for own in dated], color=BLUE, marker=marker, markersize=4, clip_on=False
            )
            axes.axhline(overall.share, color=GREY, linestyle="--", linewidth=1)
            axes.set_title(brief(str(overall.label)), loc="left")
            axes.set_ylim(0, min(1, 1.08 * high.max()) or 1)
            _in_percent(axes.yaxis)
        column[-1].xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=9))  # type: ignore[no-untyped-call]
        column[-1].xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        column[-1].set_xlabel(f"{by}, at its first day" if by != "day" else by)
        return _captioned(figure, notes)


def _by_group(
    groups: list[GroupSummary], panels: list[tuple[Share, list[Share]]], by: str, notes: list[str]
) -> Figure:
    shown = _largest([own.rows for own in groups], _MOST_LINES)
    if len(shown) < len(groups):
        notes.append(f"These are the {len(shown)} largest of {len(groups):,} groups.")
    down = math.ceil(len(panels) / _PANELS_ACROSS)
    across = math.ceil(len(panels) / down)
    with canvas(max(7.5, 2 + 2.2 * across), 0.6 + down * (1 + _INCHES_A_LINE * len(shown))) as figure:
        grid = figure.subplots(down, across, sharey=True, squeeze=False)
        for axes, (overall, shares) in zip(grid.flat, panels, strict=False):
            _dots(axes, [shares[at] for at in shown], [groups[at].group or EMPTY for at in shown])
            axes.axvline(overall.share, color=GREY, linestyle="--", linewidth=1)
            axes.set_title(brief(str(overall.label), 24), loc="left")
        for axes in grid.flat[len(panels) :]:
            axes.remove()
        for axes in grid[:, 0]:
            axes.set_ylabel(brief(by, 30))
        return _captioned(figure, notes)


def _dots(axes: Axes, shares: list[Share], names: list[str]) -> None:
    """Draws each share as a dot on its interval, from the top down."""
    lines, (low, high) = np.arange(len(shares)), np.transpose([own.interval for own in shares])
    axes.hlines(lines, low, high, color=BLUE, alpha=0.4, linewidth=5)
    axes.plot([own.share for own in shares], lines, "o", color=BLUE, markersize=4, clip_on=False)
    axes.set_yticks(lines, [brief(name, 24) for name in names])
    axes.set(xlim=(0, min(1, 1.08 * high.max()) or 1), ylim=(len(shares) - 0.5, -0.5))
    _in_percent(axes.xaxis)


def _in_percent(axis: Any) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))


def _captioned(figure: Figure, notes: list[str]) -> Figure:
    figure.supxlabel("\n".join(notes), fontsize=9, color="#555555")
    return figure


def _largest(sizes: Sequence[float], most: int) -> list[int]:
    """Returns the places of the largest sizes, in their original order."""
    return sorted(sorted(range(len(sizes)), key=lambda at: -sizes[at])[:most])
