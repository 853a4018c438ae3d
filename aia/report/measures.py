"""How the results for each kind of target are put to people."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from aia.core.messages import brief
from aia.report.text import number, percent

Point = dict[str, Any]
# The value of a field on some curve, at some cost.
Reading = Callable[[Callable[[Point], float]], float]


@dataclass(frozen=True)
class Comparison:
    """The field that tells policies apart."""

    field: str
    title: str
    rising: bool = False
    axis: str | None = None
    scale: float = 1


class Measures(Protocol):
    @property
    def comparison(self) -> Comparison: ...

    def summary(self, point: Point) -> dict[str, str]:
        """The cells that tell how good a point is, by heading."""

    def cell(self, read: Reading) -> str:
        """A curve at one cost."""

    def doubt(self, read: Reading) -> dict[str, str]:
        """How far chance may have moved such a cell, where that is known."""

    def remarks(self, chosen: Point, full: Point) -> list[str]:
        """What else is worth a line under the verdict."""

    @property
    def error_note(self) -> str:
        """What "error" means in the curve of an interrupted policy, where that needs saying."""


@dataclass(frozen=True)
class ClassMeasures:
    loss: str
    hedged: bool
    # The class of --recall, if that was given and the rows hold it among others.
    caught: str | None = None

    error_note = ""

    @property
    def comparison(self) -> Comparison:
        """Hedged accuracy does not tell policies apart: every one keeps the promise."""
        if self.hedged:
            return Comparison("specificity", "Specificity of the hedged answers", rising=True)
        if self.caught is not None:
            title = f'AUROC/precision of "{brief(self.caught, 30)}" under --recall,'
            return Comparison("auroc", title, rising=True, axis="AUROC")
        if self.loss == "zero-one":
            return Comparison("accuracy", "Accuracy/macro-F1", rising=True, axis="Accuracy (%)", scale=100)
        return Comparison("loss", f"Mean {self.loss} loss")

    def summary(self, point: Point) -> dict[str, str]:
        cells = {
            "hedged accuracy" if self.hedged else "accuracy": percent(point["accuracy"]),
            "95% interval": "-".join(map(percent, point["accuracy_interval"])),
        }
        if self.hedged:
            cells["label accuracy"] = percent(point["hedged"]["label_accuracy"])
        cells["macro-F1"] = percent(point["macro_f1"])
        if point["auroc"] is not None:
            cells |= {"AUROC": f"{point['auroc']:.3f}", "avg. precision": f"{point['average_precision']:.3f}"}
        if self.loss != "zero-one":
            cells[f"{self.loss} loss"] = f"{point['loss']:.4f}"
        return cells

    def cell(self, read: Reading) -> str:
        value = read(lambda point: point[self.comparison.field])
        if self.comparison.field == "auroc":
            return f"{value:.3f}/{percent(precision(read, self.caught))}"
        if self.comparison.field != "accuracy":
            return f"{value:.4f}"
        return f"{percent(value)}/{percent(read(lambda point: point['macro_f1']))}"

    def doubt(self, read: Reading) -> dict[str, str]:
        if self.comparison.field != "accuracy":
            return {}
        return {"95%": f"±{percent(read(lambda point: np.ptp(point['accuracy_interval']) / 2))}"}

    def remarks(self, chosen: Point, full: Point) -> list[str]:
        if self.hedged:
            own, whole = (percent(point["hedged"]["label_accuracy"]) for point in (chosen, full))
            return [f"The finest answers alone are {own}% right; everything gives {whole}%."]
        if chosen["auroc"] is not None:
            remark = f"AUROC {chosen['auroc']:.3f}; everything gives {full['auroc']:.3f}."
        else:
            remark = (
                f"Macro-F1 {percent(chosen['macro_f1'])}%; everything gives {percent(full['macro_f1'])}%."
            )
        if self.loss != "balanced" or self.caught is not None or not (by_label := chosen["by_label"]):
            return [remark]
        rarest = min(by_label, key=lambda label: by_label[label]["rows"])
        return [share_found(rarest, by_label[rarest]["recall"], chosen["accuracy"]), remark]


@dataclass(frozen=True)
class NumberMeasures:
    loss: str
    coverage: float

    @property
    def comparison(self) -> Comparison:
        field = "rmse" if self.loss == "squared" else "mae"
        return Comparison(field, field.upper())

    @property
    def error_note(self) -> str:
        return f" Error is the {self.loss} loss, as a share of that of buying nothing in training."

    def summary(self, point: Point) -> dict[str, str]:
        return {
            "RMSE": number(point["rmse"]),
            "MAE": number(point["mae"]),
            "R²": "-" if point["r2"] is None else f"{point['r2']:.3f}",
            f"in {100 * self.coverage:g}% interval": f"{percent(point['coverage'])}%",
            "its width": number(point["interval_width"]),
        }

    def cell(self, read: Reading) -> str:
        return number(read(lambda point: point[self.comparison.field]))

    def doubt(self, read: Reading) -> dict[str, str]:
        root = 0.5 if self.loss == "squared" else 1
        return {
            "95%": f"±{number(read(lambda point: np.ptp(np.power(point['loss_interval'], root)) / 2), 2)}"
        }

    def remarks(self, chosen: Point, full: Point) -> list[str]:
        intervals = (
            f"The answers' {100 * self.coverage:g}% intervals hold {percent(chosen['coverage'])}% of the labels, "
            f"and are {number(chosen['interval_width'])} wide on average."
        )
        if chosen["r2"] is None:
            return [intervals]
        return [intervals, f"R² {chosen['r2']:.3f}; everything gives {full['r2']:.3f}."]


def reading(curve: list[Point], cost: float) -> Reading:
    """Curves are compared at equal cost, by linear interpolation."""
    along = [point["cost"] for point in curve]
    return lambda value: float(np.interp(cost, along, list(map(value, curve))))


def precision(read: Reading, label: str | None) -> float:
    """Between two points it is the counts that mix, and not their ratio."""

    def found(point: Point) -> float:
        return float(point["by_label"][label]["recall"])

    called = read(lambda point: found(point) / (point["by_label"][label]["precision"] or 1))
    return read(found) / called if called else 0


def share_found(label: str, recall: float, accuracy: float) -> str:
    """Say what a balanced loss comes to, for the rarest label."""
    return f'It finds {recall:.0%} of "{brief(label, 30)}", and {percent(accuracy)}% of all its answers are right.'


def measures_of(report: dict[str, Any]) -> Measures:
    """For the JSON of `aia eval`."""
    caught = report["promised_recall"] is not None and report["chosen"]["auroc"] is not None
    by_target: dict[str, Callable[[], Measures]] = {
        "class": lambda: ClassMeasures(
            report["loss"],
            report["promised_accuracy"] is not None,
            str(report["positive"]) if caught else None,
        ),
        "number": lambda: NumberMeasures(report["loss"], report["promised_coverage"]),
    }
    return by_target[report["target"]]()


def frontier_cell(point: Point, loss: str) -> tuple[str, str]:
    """The heading and the value that stand for a point of a model's frontier."""
    for field in point.keys() & {"rmse", "mae"}:
        return field.upper(), number(point[field])
    if loss == "zero-one":
        return "accuracy", f"{percent(point['accuracy'])}%"
    return f"{loss} loss", f"{point['loss']:.4f}"


def frontier_cells(point: Point, loss: str) -> dict[str, str]:
    """Give the cells for a point of a model's frontier, by heading. A balanced loss alone would say too little."""
    cells = dict([frontier_cell(point, loss)])
    return cells | {"accuracy": f"{percent(point['accuracy'])}%"} if "accuracy" in point else cells


@dataclass(frozen=True)
class Stated:
    """One answer for people."""

    label: str
    # Named by `heading`.
    sureness: str
    heading: str


class Believed(Protocol):
    @property
    def label(self) -> int | float | str | None: ...

    @property
    def confidence(self) -> float | None: ...

    @property
    def interval(self) -> Sequence[float] | None: ...


def stated(answer: Believed) -> Stated:
    """A number gets the digits that the width of its interval makes worth reading."""
    if answer.interval is None:
        return Stated(brief(str(answer.label), 30), f"{answer.confidence or 0:.0%}", "confidence")
    low, high = answer.interval
    size = max(abs(low), abs(high))
    digits = 3 + min(6, max(0, math.floor(math.log10(size / (high - low))))) if high > low else 6
    label, *ends = (number(float(value or 0), digits) for value in (answer.label, low, high))
    return Stated(label, " to ".join(ends), "interval")
