"""The plots of frontiers, for `aia eval` and `aia compare`, and the axes that they share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from aia.core.arrays import Floats
from aia.core.units import amount, counted, currency_sign, share
from aia.evaluation.results import ComparisonResult, EvaluationResult, Point, as_curve
from aia.frontier.points import POLICY_NAMES
from aia.report.comparison import difference, scale_for, short_names
from aia.report.figures.style import BLACK, BLUE, GREY, VERMILION, canvas, series
from aia.report.measures import Measure, Scale, measure_of
from aia.report.text import cost_heading

_BASELINES = "static", "threshold", "cascade", "cheap-first", "random"
_RING: dict[str, Any] = {"markersize": 11, "markerfacecolor": "none", "markeredgewidth": 2.2}
# The scale is logarithmic where this much of a frontier's gain comes within so small a share of the axis.
_MOST_OF_THE_GAIN = 0.8
_CRAMPED = 0.06
_MOST_DECADES = 5


def frontier(result: EvaluationResult, narrow: bool = False) -> Figure:
    """Draws the frontier with its interval, beside everything and the best baseline. `narrow` suits a phone."""
    measure, chosen, full = measure_of(result), result["chosen"], result["full"]
    scale, baseline = measure.scale, best_baseline(result)
    # The chosen point may lie between those of the curve, and off the line that joins them.
    points = as_curve([*result["curves"]["aia"], chosen])
    costs, values = _line(measure, points)
    low, high = np.array(list(map(measure.interval, points))).T
    rival = _baseline_line(measure, baseline)
    end = max(full["cost"], costs[-1], rival[0][-1])
    across = _CostAxis.fitting([(costs, values if scale.rising else -values)], end, result["unit"])

    with canvas(*(4.3, 5.6) if narrow else (7.5, 5.1)) as figure:
        axes = figure.subplots()
        [line] = axes.plot(*across.line(costs, values), color=BLUE, linewidth=2.4, label="frontier")
        axes.plot(costs, values, ".", color=BLUE, markersize=7)
        if len(points) > 1:
            along, lows, highs = across.line(costs, low, high)
            band: Any = axes.fill_between(along, lows, highs, color=BLUE, alpha=0.16, linewidth=0)
        else:
            [band] = axes.plot(costs.repeat(2), [*low, *high], color=BLUE, alpha=0.25, linewidth=8)
        dash = "--" if len(rival[0]) > 1 else "x"
        [other] = axes.plot(*across.line(*rival), dash, color=VERMILION, linewidth=1.6, label="baseline")
        axes.axhline(measure.value(full), color=GREY, linewidth=1, linestyle=":")
        [square] = axes.plot(*_line(measure, [full]), "s", color=BLACK, markersize=7, label="everything")
        [ring] = axes.plot(*_line(measure, [chosen]), "o", color=BLUE, label="chosen point", **_RING)
        across.apply(axes, 5 if narrow else 8)
        _value_axis(axes, scale, np.concatenate([low, high, rival[1], [measure.value(full)]]))
        axes.set_title(f"{scale.heading} at each cost, on {counted(result['rows'], 'row')}", loc="left")
        of_everything = f" ({share(chosen['cost_fraction'])})" * (chosen["cost"] > 0)
        keys: dict[str, Any] = {
            _caption(measure, "Chosen point", chosen, of_everything): ring,
            _caption(measure, "Everything", full): square,
            "Frontier, with its 95% interval": (band, line),
            f"Best baseline: {POLICY_NAMES[baseline]}": other,
        }
        figure.legend(keys.values(), keys, loc="outside lower center", ncols=1 if narrow else 2)
    return figure


def compared_models(result: ComparisonResult) -> Figure:
    """Draws the models' frontiers, and beneath them each one's paired difference from the first."""
    scale, names, levels = scale_for(result), short_names(result), result["at_cost"]
    curves = [
        np.array([(own["cost"], own["value"]) for own in model["curve"]]).T for model in result["models"]
    ]
    sign, factor = 1 if scale.rising else -1, 100 if scale.in_percent else 1
    across = _CostAxis.fitting(
        [(costs, sign * values) for costs, values in curves], levels[-1]["cost"], result["unit"]
    )
    levels = sorted([*levels, result["compared"]], key=lambda level: level["cost"])
    costs, lone = np.array([level["cost"] for level in levels]), len(result["at_cost"]) == 1
    with canvas(7.5, 6.2 + 0.22 * (len(names) // 2)) as figure:
        above, below = figure.subplots(2, sharex=True, height_ratios=(3, 2))
        keys = []
        for model, curve in enumerate(curves):
            look = series(model) | {"linewidth": 2.2 if model == 0 else 1.8}
            keys += above.plot(*across.line(*curve), **look | {"marker": "s", "markevery": [-1]})
            if model == 0:
                below.axhline(0, **look)
                continue
            leads = factor * np.array([difference(level, model, 0) for level in levels]).T
            along, lead, low, high = across.line(costs, *leads)
            below.plot(along, lead, **look | {"marker": "s" if lone else None})
            below.fill_between(along, low, high, color=look["color"], alpha=0.16, linewidth=8 * lone)
        for axes in (above, below):
            mark = axes.axvline(result["compared"]["cost"], color=BLACK, linewidth=0.8)
        across.apply(below)
        _value_axis(above, scale, np.concatenate([values for _, values in curves]))
        above.set_title(
            f"{scale.heading} at each cost, on the same {counted(result['rows'], 'row')}", loc="left"
        )
        below.set_title(f"Difference from {names[0]}, with its paired 95% interval", loc="left")
        below.set_ylabel("Percentage points" if scale.in_percent else scale.heading)
        below.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        legend = figure.legend(
            [*keys, mark],
            [""] * (len(keys) + 1),
            loc="outside lower center",
            ncols=2 if len(keys) > 2 or max(map(len, names)) > 20 else 3,
        )
        compared = f"Compared at {amount(result['compared']['cost'], result['unit'])}"
        # The names are set only now, since matplotlib leaves out a name that starts with an underscore.
        for text, name in zip(legend.get_texts(), [*names, compared], strict=True):
            text.set_text(name)
    return figure


def best_baseline(result: EvaluationResult) -> str:
    """Chooses the baseline that is best at the chosen point's cost. The mean over all costs breaks a tie."""
    measure = measure_of(result)
    costs = np.append(result["chosen"]["cost"], np.linspace(0, result["curves"]["aia"][-1]["cost"]))

    def merit(name: str) -> tuple[float, float]:
        values = np.interp(costs, *_baseline_line(measure, name)) * (1 if measure.scale.rising else -1)
        return values[0], values.mean()

    return max((name for name in _BASELINES if name in result["curves"]), key=merit)


def _baseline_line(measure: Measure[Point], baseline: str) -> tuple[Floats, Floats]:
    """Returns a baseline's costs and values, starting from buying nothing even if the baseline always buys."""
    points = measure.curves[baseline]
    return _line(measure, [*measure.curves["static"][: points[0]["cost"] > 0], *points])


def _line(measure: Measure[Point], points: Sequence[Point]) -> tuple[Floats, Floats]:
    return np.array([point["cost"] for point in points]), np.array(list(map(measure.value, points)))


def _caption(measure: Measure[Point], name: str, point: Point, after_cost: str = "") -> str:
    cost = f"for {amount(point['cost'], measure.result['unit'])}" if point["cost"] else "at no cost"
    lines = f"{name}: {measure.scale.said(measure.value(point))}", cost + after_cost, measure.plot_note(point)
    return "\n".join(filter(None, lines))


@dataclass(frozen=True)
class _CostAxis:
    unit: str
    end: float
    # The scale is logarithmic from this cost up, and linear below it. None for a linear axis.
    log_from: float | None

    @staticmethod
    def fitting(frontiers: Sequence[tuple[Floats, Floats]], end: float, unit: str) -> "_CostAxis":
        """Chooses a linear or logarithmic axis. Each frontier is given as costs and values (higher is better)."""
        end = end or 1
        useful = [
            costs[np.argmax(values - values[0] >= _MOST_OF_THE_GAIN * (values.max() - values[0]))]
            for costs, values in frontiers
        ]
        if not 0 < (knee := min(filter(None, useful), default=0)) < _CRAMPED * end:
            return _CostAxis(unit, end, None)
        cheapest = min(costs[costs > 0].min(initial=knee) for costs, _ in frontiers)
        start = max(cheapest, min(knee, end / 10**_MOST_DECADES), knee / 30)
        return _CostAxis(unit, end, 10.0 ** math.floor(math.log10(start)))

    def line(self, costs: Floats, *values: Floats) -> list[Floats]:
        """Returns the points to draw, with more interpolated on a logarithmic axis, where straight segments bend."""
        if self.log_from is None:
            return [costs, *values]
        between = np.geomspace(self.log_from, self.end, 200)
        along = np.union1d(costs, between[(costs[0] < between) & (between < costs[-1])])
        return [along, *(np.interp(along, costs, own) for own in values)]

    def apply(self, axes: Axes, most_ticks: int = 8) -> None:
        title = cost_heading(self.unit).capitalize()
        sign = currency_sign(self.unit)
        if self.log_from is None:
            axes.set(xlim=(-0.025 * self.end, 1.035 * self.end), xlabel=f"{title}, on average")
            wide = len(_tick(float(f"{self.end:.1g}"))) > 5
            axes.xaxis.set_major_locator(MaxNLocator(most_ticks - 3 * wide, steps=[1, 2, 5, 10]))
        else:
            axes.set_xscale("symlog", linthresh=self.log_from, linscale=0.5)
            decades = math.log10(self.end / self.log_from)
            ticks = self.log_from * 10.0 ** np.arange(0, decades + 1e-9, 1 + int(decades // most_ticks))
            axes.set_xticks([0, *ticks])
            axes.set_xticks([], minor=True)
            axes.set_xlim(-0.05 * (decades + 0.5) * self.log_from, self.end * 10 ** (0.035 * (decades + 0.5)))
            axes.set_xlabel(f"{title}, on average (log scale)")
        axes.xaxis.set_major_formatter(FuncFormatter(lambda cost, _: sign + _tick(cost)))


def _value_axis(axes: Axes, scale: Scale, values: Floats) -> None:
    """Fits the vertical axis to these values. It labels no tick with a value that cannot occur."""
    margin = 0.07 * (np.ptp(values) or abs(values[0]) or 1)
    axes.set_ylim(values.min() - margin, values.max() + margin)
    axes.set_ylabel(scale.heading + " (lower is better)" * (not scale.rising))
    axes.yaxis.set_major_locator(MaxNLocator(9, steps=[1, 2, 5, 10]))
    least, most = min(0, values.min()), 1 if scale.is_share else math.inf

    def tick(value: float, _: int) -> str:
        if not least - 1e-9 <= value <= most + 1e-9:
            return ""
        return f"{_tick(100 * value)}%" if scale.in_percent else _tick(value)

    axes.yaxis.set_major_formatter(FuncFormatter(tick))


def _tick(value: float) -> str:
    """Writes a tick's label.

    >>> _tick(2500000.0), _tick(0.1 + 0.2), _tick(1e-7)
    ('2,500,000', '0.3', '1e-07')
    """
    return f"{value + 0.0:,.10g}"
