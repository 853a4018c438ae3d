"""How each field that tells policies or models apart is read and written."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from aia.report.text import number

Point = dict[str, Any]


@dataclass(frozen=True)
class Scale:
    field: str
    # As it stands within a sentence.
    name: str
    rising: bool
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
        return f"{self.figure(value)} right" if self.in_percent else f"{self.name} {self.figure(value)}"


def scale_of(field: str, loss: str = "") -> Scale:
    def own_interval(point: Point) -> list[float]:
        return list(point[f"{field}_interval"])

    def of_error(power: int) -> Callable[[Point], list[float]]:
        return lambda point: [end ** (1 / power) for end in point["loss_interval"]]

    return {
        "accuracy": Scale(field, "accuracy", True, own_interval, in_percent=True, is_share=True),
        "auroc": Scale(field, "AUROC", True, own_interval, is_share=True),
        "specificity": Scale(field, "specificity", True, own_interval, is_share=True),
        "loss": Scale(field, f"{loss} loss", False, own_interval),
        "rmse": Scale(field, "RMSE", False, of_error(2)),
        "mae": Scale(field, "MAE", False, of_error(1)),
    }[field]
