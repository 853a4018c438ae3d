"""How each field that tells policies or models apart is read and written."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from aia.core.sampling_error import wilson_interval
from aia.report.text import number

Point = dict[str, Any]


@dataclass(frozen=True)
class Scale:
    # As it stands within a sentence.
    name: str
    rising: bool
    of: Callable[[Point], float]
    interval: Callable[[Point], list[float]]
    in_percent: bool = False
    is_share: bool = False

    @property
    def heading(self) -> str:
        return self.name[0].upper() + self.name[1:]

    def figure(self, value: float) -> str:
        return f"{value:.1%}" if self.in_percent else f"{value:.3f}" if self.is_share else number(value)

    def said(self, value: float) -> str:
        """
        >>> scale_of("accuracy").said(0.8312), scale_of("rmse").said(12.5)
        ('83.1% right', 'RMSE 12.50')
        """
        return (
            f"{self.figure(value)} right" if self.name == "accuracy" else f"{self.name} {self.figure(value)}"
        )


def scale_of(field: str, loss: str = "") -> Scale:
    value, interval = itemgetter(field), itemgetter(f"{field}_interval")

    def of_error(power: int) -> Callable[[Point], list[float]]:
        return lambda point: [end ** (1 / power) for end in point["loss_interval"]]

    return {
        "accuracy": Scale("accuracy", True, value, interval, in_percent=True, is_share=True),
        "specificity": Scale("specificity", True, value, interval, is_share=True),
        "loss": Scale(f"{loss} loss", False, value, interval),
        "rmse": Scale("RMSE", False, value, of_error(2)),
        "mae": Scale("MAE", False, value, of_error(1)),
    }[field]


def precision_scale(label: str) -> Scale:
    """Under --recall every policy finds enough of the label, and they differ in their false alarms."""

    def interval(point: Point) -> list[float]:
        own = point["by_label"][label]
        found = own["recall"] * own["rows"] / point["design_effect"]
        return list(wilson_interval(found, found / own["precision"])) if found else [0, 1]

    def value(point: Point) -> float:
        return float(point["by_label"][label]["precision"] or 0)

    return Scale("precision", True, value, interval, in_percent=True, is_share=True)
