"""Labels of points, each put in the nearest place within the panel that no line and no other label takes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.path import Path
from matplotlib.text import Annotation

from aia.core.arrays import Bools, Floats
from aia.report.figures.style import GREY

# In pixels.
_CLEARANCE = 9
_STRIDE = 4
_DETOUR_AROUND_A_BAND = 110
_MOST_ENLARGEMENTS = 8


@dataclass(frozen=True)
class Label:
    text: str
    point: tuple[float, float]
    colour: str


def add_labels(axes: Axes, labels: Sequence[Label], room_below: bool) -> None:
    """Call it once all else is drawn. Where there is no free place, the axis grows downwards or upwards."""
    leader = {"arrowstyle": "-", "color": GREY, "linewidth": 0.8, "shrinkA": 1, "shrinkB": 6}
    notes = [
        axes.annotate(
            label.text,
            label.point,
            (0.5, 0.5),
            textcoords="axes fraction",
            color=label.colour,
            ha="center",
            va="center",
            multialignment="left",
            arrowprops=leader,
            in_layout=False,
        )
        for label in labels
    ]
    for _ in range(_MOST_ENLARGEMENTS):
        axes.figure.draw_without_rendering()  # type: ignore[union-attr]
        if _arranged(axes, notes):
            return
        low, high = axes.get_ylim()
        more = 0.25 * (high - low)
        axes.set_ylim((low - more, high) if room_below else (low, high + more))


def _arranged(axes: Axes, notes: Sequence[Annotation]) -> bool:
    taken = np.vstack([_along(line.get_transform().transform(line.get_xydata())) for line in axes.lines])
    bands = [axes.transData.transform_path(path) for band in axes.collections for path in band.get_paths()]
    placed: list[tuple[Floats, Floats]] = []
    # The rightmost has the least choice.
    for note in sorted(notes, key=lambda note: -note.xy[0]):
        reach = _size(note) / 2 + _CLEARANCE
        target = axes.transData.transform(note.xy)
        centres = _grid(axes.bbox.min + reach, axes.bbox.max - reach, 2 * _STRIDE)
        centres = centres[~_within(taken, centres, reach).any(axis=1)]
        for centre, extent in placed:
            leaders = np.linspace(centres, target, 30)
            centres = centres[~(np.abs(leaders - centre) < extent).all(axis=2).any(axis=0)]
        if not len(centres):
            return False
        gaps = np.hypot(*np.maximum(np.abs(centres - target) - reach, 0).T)
        # Of places that are equally near, the one most squarely beside the point.
        remoteness = np.abs(gaps - _CLEARANCE) + 0.15 * np.hypot(*(centres - target).T)
        best = centres[(remoteness + _DETOUR_AROUND_A_BAND * _on_a_band(centres, reach, bands)).argmin()]
        note.set_position(tuple(axes.transAxes.inverted().transform(best)))
        extent = reach - _CLEARANCE
        placed.append((best, extent))
        taken = np.vstack([taken, _grid(best - extent, best + extent, 2 * _STRIDE), _along([best, target])])
    return True


def _size(note: Annotation) -> Floats:
    """Of the text alone, without its leader."""
    return np.array(super(Annotation, note).get_window_extent().size)


def _along(corners: Floats | Sequence[Floats]) -> Floats:
    """Points close together on a line."""
    corners = np.asarray(corners)
    way = np.append(0, np.hypot(*np.diff(corners, axis=0).T).cumsum())
    stops = np.append(np.arange(0, way[-1], _STRIDE), way[-1])
    return np.column_stack([np.interp(stops, way, own) for own in corners.T])


def _grid(low: Floats, high: Floats, stride: float) -> Floats:
    across, up = (np.arange(start, end, stride) for start, end in zip(low, high, strict=True))
    return np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)


def _within(points: Floats, centres: Floats, reach: Floats) -> Bools:
    """By box and point."""
    across, up = (np.abs(centres[:, [axis]] - points[:, axis]) < reach[axis] for axis in (0, 1))
    inside: Bools = across & up
    return inside


def _on_a_band(centres: Floats, reach: Floats, bands: Sequence[Path]) -> Bools:
    corners = reach * np.array([[across, up] for across in (-1, -0.5, 0, 0.5, 1) for up in (-0.8, 0, 0.8)])
    touches = np.zeros(len(centres), bool)
    for band in bands:
        for corner in corners:
            touches |= band.contains_points(centres + corner)
    return touches
