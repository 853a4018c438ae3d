"""The measure by which a report judges points, and how it puts that measure into words and cells.

An evaluation is judged by one of five: accuracy, a loss of classes, the specificity of hedged answers, the precision
at a promised recall, or the error of a number. `measure_of` chooses it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, NamedTuple, cast

import numpy as np

from aia.core.quoting import brief
from aia.core.sampling_error import wilson_interval
from aia.evaluation.results import ClassPoint, EvaluationResult, Gain, NumberPoint, P, interpolate
from aia.report.text import number, percent, rarest_label, with_interval

# Decimals of a percentage would be noise in an interval as wide as this.
_WIDE = 0.1
# A label with fewer rows may be the weakest by chance.
_FEWEST_ROWS_OF_A_LABEL = 10


@dataclass(frozen=True)
class Scale:
    """How a figure is named and written, and whether a higher one is better."""

    name: str
    rising: bool
    shown: Callable[[float], str]
    in_percent: bool = False
    is_share: bool = False

    @property
    def heading(self) -> str:
        return self.name[0].upper() + self.name[1:]

    def said(self, value: float) -> str:
        """Puts a value into words.

        >>> scale_of("accuracy").said(0.8312), scale_of("rmse").said(12.5)
        ('83.1% accurate', 'RMSE 12.50')
        """
        shown = self.shown(value)
        return f"{shown} accurate" if self.name == "accuracy" else f"{self.name} {shown}"


def scale_of(field: str, loss: str = "") -> Scale:
    if field in ("accuracy", "precision"):
        return Scale(field, True, "{:.1%}".format, in_percent=True, is_share=True)
    if field == "specificity":
        return Scale(field, True, "{:.3f}".format, is_share=True)
    return Scale(f"{loss} loss" if field == "loss" else field.upper(), False, number)


class Claims(NamedTuple):
    """For the verdict: a clause on the chosen point, and the figures for everything and for a fixed answer."""

    chosen: str
    everything: str
    constant: str


class Measure(ABC, Generic[P]):
    """Presents an evaluation in terms of one metric, such as accuracy: its values, table cells and phrases."""

    scale: Scale
    # The title of the table of curves at equal cost.
    title: str
    reference_note = "The reference policy knows the true label, so it cannot be used on new rows."
    error_note = ""

    def __init__(self, result: EvaluationResult) -> None:
        self.result = result
        self.chosen, self.full = cast(P, result["chosen"]), cast(P, result["full"])
        self.curves = cast(dict[str, list[P]], result["curves"])

    @abstractmethod
    def value(self, point: P) -> float: ...

    @abstractmethod
    def interval(self, point: P) -> Sequence[float]: ...

    def at_cost(self, curve: Sequence[P], cost: float) -> float:
        return interpolate(curve, cost, self.value)

    @abstractmethod
    def claims(self) -> Claims: ...

    def in_prose(self, value: float) -> str:
        """Formats a baseline's value for use in the verdict."""
        return self.scale.shown(value)

    @abstractmethod
    def lost(self, gain: Gain) -> str:
        """Returns a phrase for how much worse the chosen point is than buying everything, from its negative gain."""

    def against_everything(self, gain: Gain, everything: str) -> str:
        """Returns a sentence on a significant loss against buying everything, which `everything` puts into words."""
        return (
            f"{everything.capitalize()} gives {self.claims().everything}, and is better by {self.lost(gain)}."
        )

    @abstractmethod
    def remarks(self) -> list[str]:
        """Returns further remarks to print under the summary's table, the most important first."""

    def brief_cells(self, point: P) -> dict[str, str]:
        """Returns a point's cells in the summary, by heading."""
        return {self.scale.name: self.scale.shown(self.value(point))}

    @abstractmethod
    def all_cells(self, point: P) -> dict[str, str]:
        """Returns a point's cells in the details, by heading."""

    def curve_cell(self, curve: Sequence[P], cost: float) -> str:
        return f"{self.at_cost(curve, cost):.4f}"

    def margin_cell(self, curve: Sequence[P], cost: float) -> dict[str, str]:
        """Returns a heading and a cell with the half-width of the 95% interval of `curve_cell`, if that is known."""
        return {}

    def _margin(self, curve: Sequence[P], cost: float) -> float:
        return interpolate(curve, cost, lambda point: float(np.ptp(self.interval(point))) / 2)

    def plot_note(self, point: P) -> str:
        """Returns what a plot's legend says of a point beside its value."""
        return ""


class _ClassMeasure(Measure[ClassPoint]):
    _value: Literal["accuracy", "loss", "specificity"]
    _interval: Literal["accuracy_interval", "loss_interval", "specificity_interval"]

    def value(self, point: ClassPoint) -> float:
        return point[self._value]

    def interval(self, point: ClassPoint) -> Sequence[float]:
        return point[self._interval]

    def in_prose(self, value: float) -> str:
        return f"{self._rounded(value)}%" if self.scale.in_percent else self.scale.shown(value)

    def lost(self, gain: Gain) -> str:
        if self.result["loss"] != "zero-one":
            return _lost(gain, "{:.4f}".format, "in mean loss")
        return _lost(gain, percent, "percentage points of accuracy")

    def remarks(self) -> list[str]:
        chosen, full = self.chosen, self.full
        overall = (
            f"The macro-F1 is {chosen['macro_f1']:.1%}, against {full['macro_f1']:.1%} at the full cost."
        )
        if chosen["auroc"] is not None:
            overall = f"The AUROC is {chosen['auroc']:.3f}, against {full['auroc']:.3f} at the full cost."
        labels = {
            name: own for name, own in chosen["by_label"].items() if own["rows"] >= _FEWEST_ROWS_OF_A_LABEL
        }
        if len(labels) < 2 or self.result["promised_recall"] is not None:
            return [overall]
        name, own = min(labels.items(), key=lambda label: label[1]["recall"])
        return [
            overall,
            f'The lowest recall is {own["recall"]:.1%}, for "{brief(name, 20)}", '
            f"against {full['by_label'][name]['recall']:.1%} at the full cost.",
        ]

    def brief_cells(self, point: ClassPoint) -> dict[str, str]:
        return {"accuracy": f"{point['accuracy']:.1%}"} | super().brief_cells(point)

    def all_cells(self, point: ClassPoint) -> dict[str, str]:
        cells = self._accuracy_cells(point) | {"macro-F1": percent(point["macro_f1"])}
        if point["auroc"] is not None:
            cells |= {"AUROC": f"{point['auroc']:.3f}", "avg. precision": f"{point['average_precision']:.3f}"}
        if (loss := self.result["loss"]) != "zero-one":
            cells[f"{loss} loss"] = f"{point['loss']:.4f}"
        return cells

    def _accuracy_cells(self, point: ClassPoint, heading: str = "accuracy") -> dict[str, str]:
        interval = "-".join(map(percent, point["accuracy_interval"]))
        return {heading: percent(point["accuracy"]), "95% interval": interval}

    def _headline_interval(self) -> Sequence[float]:
        return self.chosen["accuracy_interval"]

    def _rounded(self, share: float | None) -> str:
        """Writes a percentage, with no decimal if the headline's interval is wide. It never rounds up to 100."""
        assert share is not None
        (low, high), whole = self._headline_interval(), f"{100 * share:.0f}"
        return whole if high - low >= _WIDE and (whole != "100" or share == 1) else percent(share)

    def _accurate(self) -> str:
        low, high = map(self._rounded, self.chosen["accuracy_interval"])
        return with_interval(f"the model is {self._rounded(self.chosen['accuracy'])}% accurate", low, high)


class AccuracyMeasure(_ClassMeasure):
    scale, title = scale_of("accuracy"), "Accuracy/macro-F1"
    _value, _interval = "accuracy", "accuracy_interval"

    def claims(self) -> Claims:
        constant = self._rounded(self.result["constant"]["accuracy"])
        return Claims(self._accurate(), self.in_prose(self.full["accuracy"]), f"{constant}%")

    def against_everything(self, gain: Gain, everything: str) -> str:
        return f"That is {_lost(gain, percent, f'percentage points less accurate than {everything}')}."

    def curve_cell(self, curve: Sequence[ClassPoint], cost: float) -> str:
        macro_f1 = interpolate(curve, cost, lambda point: point["macro_f1"])
        return f"{percent(self.at_cost(curve, cost))}/{percent(macro_f1)}"

    def margin_cell(self, curve: Sequence[ClassPoint], cost: float) -> dict[str, str]:
        return {"95%": f"±{percent(self._margin(curve, cost))}"}


class LossMeasure(_ClassMeasure):
    _value, _interval = "loss", "loss_interval"

    def __init__(self, result: EvaluationResult) -> None:
        super().__init__(result)
        self.scale = replace(scale_of("loss", result["loss"]), shown="{:.4f}".format)
        self.title = f"Mean {self.scale.name}"

    def claims(self) -> Claims:
        shown = self.scale.shown
        low, high = map(shown, self.chosen["loss_interval"])
        chosen = with_interval(f"the mean {self.scale.name} is {shown(self.chosen['loss'])}", low, high)
        return Claims(chosen, shown(self.full["loss"]), shown(self.result["constant"]["loss"]))

    def remarks(self) -> list[str]:
        if self.result["loss"] != "balanced" or not self.chosen["by_label"]:
            return super().remarks()
        name, rarest = min(self.chosen["by_label"].items(), key=lambda label: label[1]["rows"])
        return [rarest_label(name, rarest["recall"], self.chosen["accuracy"]), *super().remarks()]

    def plot_note(self, point: ClassPoint) -> str:
        return f"{point['accuracy']:.1%} accurate"


class SpecificityMeasure(_ClassMeasure):
    """Judges by the specificity of the answers, since under --accuracy all policies keep the same accuracy."""

    scale, title = scale_of("specificity"), "Specificity of the hedged answers"
    _value, _interval = "specificity", "specificity_interval"
    reference_note = f"{Measure.reference_note} It gives no coarser answers."

    def claims(self) -> Claims:
        chosen, full, shown = self.chosen, self.full, self.scale.shown
        return Claims(
            f"{self._accurate()} with coarser answers, whose specificity is {shown(chosen['specificity'])}",
            f"{self._rounded(full['accuracy'])}% and a specificity of {shown(full['specificity'])}",
            f"{self._rounded(self.result['constant']['accuracy'])}%; without coarser answers the model gets "
            f"{self._rounded(chosen['hedged']['label_accuracy'])}%",
        )

    def lost(self, gain: Gain) -> str:
        return _lost(gain, self.scale.shown, "in specificity")

    def remarks(self) -> list[str]:
        own, whole = (point["hedged"]["label_accuracy"] for point in (self.chosen, self.full))
        return [
            "Specificity is 1 for the right label, less for a right but coarser answer, and 0 for a wrong one.",
            f"Without coarser answers the accuracy is {own:.1%}, against {whole:.1%} at the full cost.",
        ]

    def plot_note(self, point: ClassPoint) -> str:
        return f"{point['accuracy']:.1%} accurate, with coarser answers"

    def _accuracy_cells(self, point: ClassPoint, heading: str = "hedged accuracy") -> dict[str, str]:
        finest = percent(point["hedged"]["label_accuracy"])
        return super()._accuracy_cells(point, heading) | {"label accuracy": finest}


class PrecisionMeasure(_ClassMeasure):
    """Judges by the precision of the positive label, since under --recall all policies keep the same recall."""

    scale = scale_of("precision")
    reference_note = (
        "The reference policy knows the true label, and minimises the loss. Its threshold and that of the random "
        "policy are lower than the promised recall needs."
    )

    def __init__(self, result: EvaluationResult) -> None:
        super().__init__(result)
        self._label = str(result["positive"])
        self.title = f'AUROC/precision for "{brief(self._label, 30)}"'

    def value(self, point: ClassPoint) -> float:
        return self.at_cost([point], point["cost"])

    def interval(self, point: ClassPoint) -> Sequence[float]:
        own = point["by_label"][self._label]
        found = own["recall"] * own["rows"] / point["design_effect"]
        return wilson_interval(found, found / own["precision"]) if own["precision"] else (0, 1)

    def at_cost(self, curve: Sequence[ClassPoint], cost: float) -> float:
        """Returns the precision at a cost, by interpolating the true and the predicted positives separately."""
        called = interpolate(curve, cost, self._called)
        return interpolate(curve, cost, self._recall) / called if called else 0

    def claims(self) -> Claims:
        chosen, full, rounded = self.chosen, self.full, self._rounded
        low, high = map(rounded, self._headline_interval())
        found = f'the model finds {rounded(self._recall(chosen))}% of the "{brief(self._label, 30)}" rows'
        return Claims(
            f"{with_interval(found, low, high)}, with a precision of {rounded(self.value(chosen))}%",
            f"a recall of {rounded(self._recall(full))}% and a precision of {rounded(self.value(full))}%",
            self.in_prose(chosen["by_label"][self._label]["rows"] / self.result["rows"]),
        )

    def in_prose(self, value: float) -> str:
        return f"precision {super().in_prose(value)}"

    def brief_cells(self, point: ClassPoint) -> dict[str, str]:
        return {"recall": f"{self._recall(point):.1%}", "precision": f"{self.value(point):.1%}"}

    def curve_cell(self, curve: Sequence[ClassPoint], cost: float) -> str:
        auroc = interpolate(curve, cost, lambda point: point["auroc"] or 0)
        return f"{auroc:.3f}/{percent(self.at_cost(curve, cost))}"

    def plot_note(self, point: ClassPoint) -> str:
        return f'finds {self._recall(point):.1%} of "{brief(self._label, 12)}"'

    def _recall(self, point: ClassPoint) -> float:
        return point["by_label"][self._label]["recall"]

    def _called(self, point: ClassPoint) -> float:
        """Returns the number of predicted positives divided by the number of actual positives."""
        return self._recall(point) / (point["by_label"][self._label]["precision"] or 1)

    def _headline_interval(self) -> Sequence[float]:
        effective_rows = self.chosen["by_label"][self._label]["rows"] / self.chosen["design_effect"]
        return wilson_interval(self._recall(self.chosen) * effective_rows, effective_rows)


class ErrorMeasure(Measure[NumberPoint]):
    """Judges a regression by its RMSE under the squared loss, and by its MAE otherwise."""

    def __init__(self, result: EvaluationResult) -> None:
        super().__init__(result)
        self._squared = result["loss"] == "squared"
        self.scale = scale_of("rmse" if self._squared else "mae")
        self.title = self.scale.name
        self.error_note = (
            f" The error is the {result['loss']} loss, divided by the training loss of buying nothing."
        )
        self._coverage = f"{100 * (result['promised_coverage'] or 0):g}%"

    def value(self, point: NumberPoint) -> float:
        return point["rmse" if self._squared else "mae"]

    def interval(self, point: NumberPoint) -> Sequence[float]:
        return [end**0.5 if self._squared else end for end in point["loss_interval"]]

    def claims(self) -> Claims:
        low, high = map(number, self.interval(self.chosen))
        constant = self.result["constant"]["rmse" if self._squared else "mae"] or 0
        chosen = with_interval(f"the {self.scale.name} is {number(self.value(self.chosen))}", low, high)
        return Claims(chosen, number(self.value(self.full)), number(constant))

    def lost(self, gain: Gain) -> str:
        return f"{number(self.value(self.chosen) - self.value(self.full), 3)} in {self.scale.name}"

    def remarks(self) -> list[str]:
        chosen = self.chosen
        intervals = (
            f"The {self._coverage} prediction intervals contain {chosen['coverage']:.1%} of the true values, and are "
            f"{number(chosen['interval_width'])} wide on average."
        )
        if chosen["r2"] is None:
            return [intervals]
        return [intervals, f"R² is {chosen['r2']:.3f}, against {self.full['r2']:.3f} at the full cost."]

    def all_cells(self, point: NumberPoint) -> dict[str, str]:
        return {
            "RMSE": number(point["rmse"]),
            "MAE": number(point["mae"]),
            "R²": "-" if point["r2"] is None else f"{point['r2']:.3f}",
            f"in {self._coverage} interval": f"{point['coverage']:.1%}",
            "its width": number(point["interval_width"]),
        }

    def curve_cell(self, curve: Sequence[NumberPoint], cost: float) -> str:
        return number(self.at_cost(curve, cost))

    def margin_cell(self, curve: Sequence[NumberPoint], cost: float) -> dict[str, str]:
        return {"95%": f"±{number(self._margin(curve, cost), 2)}"}


def measure_of(result: EvaluationResult) -> Measure[Any]:
    """Returns the measure that suits an evaluation's target, loss and promises."""
    if result["target"] == "number":
        return ErrorMeasure(result)
    if result["promised_accuracy"] is not None:
        return SpecificityMeasure(result)
    # The AUROC is None unless the rows hold both the positive label and another.
    if result["promised_recall"] is not None and result["chosen"]["auroc"] is not None:
        return PrecisionMeasure(result)
    return AccuracyMeasure(result) if result["loss"] == "zero-one" else LossMeasure(result)


def _lost(gain: Gain, shown: Callable[[float], str], unit: str) -> str:
    most, least = (shown(-end) for end in gain["interval"])
    return with_interval(f"{shown(-gain['gain'])} {unit}", least, most)
