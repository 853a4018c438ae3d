"""The figures of a verdict in words, for each way that a point is judged."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from aia.core.messages import brief
from aia.core.sampling_error import wilson_interval
from aia.report.measures import Point, Reading, measures_of, precision, reading
from aia.report.text import number, percent

Report = dict[str, Any]
# Decimals of a percentage would be noise in an interval as wide as this.
_WIDE = 0.1


@dataclass(frozen=True)
class Measure:
    """The one figure that sets a point beside its rivals."""

    heading: str
    read: Callable[[Reading], float]
    shown: Callable[[float], str]

    @staticmethod
    def of_field(heading: str, field: str, shown: Callable[[float], str]) -> "Measure":
        return Measure(heading, lambda read: read(itemgetter(field)), shown)

    def of(self, point: Point) -> float:
        return self.read(lambda value: value(point))

    def at_cost(self, curve: list[Point], cost: float) -> float:
        return self.read(reading(curve, cost))


@dataclass(frozen=True)
class Claims:
    report: Report
    measure: Measure
    # Of the chosen point, with its interval; and the same figures for everything.
    headline: str
    of_everything: str
    # The measure as a sentence has it.
    in_prose: Callable[[float], str]
    # Where the paired differences are not in the measure's unit, this says the loss instead.
    loss_of: Callable[[dict[str, Any]], str]
    # What giving one answer to all rows comes to.
    constant: str
    # Further columns for a table of points.
    beside: tuple[Measure, ...] = ()

    def at_equal_cost(self, curve: str) -> str:
        return self.in_prose(
            self.measure.at_cost(self.report["curves"][curve], self.report["chosen"]["cost"])
        )

    @property
    def always(self) -> str:
        answer = self.report["constant"]["answer"]
        shown = number(answer) if isinstance(answer, float) else f'"{brief(str(answer), 30)}"'
        return f"always answering {shown} ({self.constant})"


def claims_of(report: Report) -> Claims:
    makers = {"accuracy": _accuracy, "loss": _loss, "specificity": _hedged, "auroc": _recall}
    return makers.get(measures_of(report).comparison.field, _error)(report)


def _percentage(value: float) -> str:
    return f"{percent(value)}%"


_ACCURACY = Measure.of_field("accuracy", "accuracy", _percentage)


def _rounding(interval: list[float] | tuple[float, float]) -> Callable[[float], str]:
    def rounded(value: float) -> str:
        whole = f"{100 * value:.0f}"
        return (
            whole if interval[1] - interval[0] >= _WIDE and (whole != "100" or value == 1) else percent(value)
        )

    return rounded


def _right(point: Point) -> tuple[str, Callable[[float], str]]:
    rounded = _rounding(point["accuracy_interval"])
    low, high = map(rounded, point["accuracy_interval"])
    return f"{rounded(point['accuracy'])}% right ({low} to {high})", lambda value: f"{rounded(value)}%"


def _lost(shown: Callable[[float], str], unit: str) -> Callable[[dict[str, Any]], str]:
    def loss_of(gain: dict[str, Any]) -> str:
        most, least = (shown(-end) for end in gain["interval"])
        return f"{shown(-gain['gain'])} {unit} ({least} to {most})"

    return loss_of


def _accuracy(report: Report) -> Claims:
    headline, shown = _right(report["chosen"])
    whole, constant = shown(report["full"]["accuracy"]), shown(report["constant"]["accuracy"])
    return Claims(report, _ACCURACY, headline, whole, shown, _lost(percent, "percentage points"), constant)


def _loss(report: Report) -> Claims:
    chosen, name, shown = report["chosen"], f"{report['loss']} loss", "{:.4f}".format
    low, high = map(shown, chosen["loss_interval"])
    return Claims(
        report,
        Measure.of_field(name, "loss", shown),
        f"Mean {name} {shown(chosen['loss'])} ({low} to {high})",
        shown(report["full"]["loss"]),
        shown,
        _lost(shown, "in mean loss"),
        shown(report["constant"]["loss"]),
        (_ACCURACY,),
    )


def _hedged(report: Report) -> Claims:
    chosen, full, shown = report["chosen"], report["full"], "{:.3f}".format
    right, as_percent = _right(chosen)
    return Claims(
        report,
        Measure.of_field("specificity", "specificity", shown),
        f"{right} with coarser answers, of specificity {shown(chosen['specificity'])},",
        f"{as_percent(full['accuracy'])} and {shown(full['specificity'])}",
        shown,
        _lost(shown, "in specificity"),
        f"{as_percent(report['constant']['accuracy'])}, where its finest answers give "
        f"{as_percent(chosen['hedged']['label_accuracy'])}",
        (_ACCURACY,),
    )


def _recall(report: Report) -> Claims:
    name = str(report["positive"])
    recall = Measure(
        "recall", lambda read: read(lambda point: point["by_label"][name]["recall"]), _percentage
    )
    right = Measure("precision", lambda read: precision(read, name), _percentage)
    chosen, full, rows = report["chosen"], report["full"], report["chosen"]["by_label"][name]["rows"]
    worth = rows / chosen["design_effect"]
    rounded = _rounding(interval := wilson_interval(recall.of(chosen) * worth, worth))

    def shown(value: float) -> str:
        return f"{rounded(value)}%"

    return Claims(
        report,
        right,
        f'Finds {shown(recall.of(chosen))} of "{brief(name, 30)}" ({" to ".join(map(rounded, interval))}), '
        f"with a precision of {shown(right.of(chosen))},",
        f"{shown(recall.of(full))} and {shown(right.of(full))}",
        lambda value: f"precision {shown(value)}",
        _lost(percent, "percentage points of accuracy")
        if report["loss"] == "zero-one"
        else _lost("{:.4f}".format, "in mean loss"),
        f"precision {shown(rows / report['rows'])}",
        (recall,),
    )


def _error(report: Report) -> Claims:
    field, chosen = measures_of(report).comparison.field, report["chosen"]
    root = 0.5 if field == "rmse" else 1
    low, high = (number(end**root) for end in chosen["loss_interval"])
    lost = number(chosen[field] - report["full"][field], 3)
    return Claims(
        report,
        Measure.of_field(field.upper(), field, number),
        f"{field.upper()} {number(chosen[field])} ({low} to {high})",
        number(report["full"][field]),
        number,
        lambda gain: f"{lost} in {field.upper()}",
        number(report["constant"][field]),
    )
