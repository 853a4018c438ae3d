"""Results that can print, draw and report themselves. They import matplotlib only to draw, since that is slow."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aia.core.errors import UsageError
from aia.evaluation.examples import Example
from aia.evaluation.results import ComparisonResult, EvaluationResult
from aia.report.comparison import render_comparison
from aia.report.explanation import render_explanation
from aia.report.summary import verdict
from aia.report.text import wrapped
from aia.runtime.atomic import check_output, write_bytes
from aia.serving.single import Trace
from aia.tasks.base import Picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REPORT_SUFFIXES = (".html", ".htm")


class Printed:
    """Makes a notebook show what `print` does."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


@dataclass(frozen=True)
class Evaluation(Printed):
    """What `Model.evaluate` measures. It prints as the verdict. Each point is a dict, as in docs/output.md."""

    _result: EvaluationResult
    _examples: Sequence[Example] = ()
    _title: str = "Evaluation"

    @property
    def rows(self) -> int:
        return self._result["rows"]

    @property
    def full(self) -> dict[str, Any]:
        """The point that buys everything."""
        return dict(self._result["full"])

    @property
    def chosen(self) -> dict[str, Any]:
        """The point that `predict` runs with the same options."""
        return dict(self._result["chosen"])

    @property
    def curves(self) -> dict[str, list[dict[str, Any]]]:
        """The points of each curve, by rising cost."""
        return {name: [dict(point) for point in curve] for name, curve in self._result["curves"].items()}

    def to_dict(self) -> dict[str, Any]:
        """Returns the JSON of `aia eval --json`."""
        return copy.deepcopy(dict(self._result))

    def plot(self, path: str | Path) -> None:
        """Draws the frontier into a .png, .svg or .pdf file."""
        from aia.report.figures.frontier import frontier

        write_figure(frontier(self._result), path)

    def report(self, path: str | Path) -> None:
        """Writes a self-contained .html page. It shows rows only if `evaluate` was given `examples`."""
        from aia.report.page import evaluation_page

        check_report_name(path)
        write_bytes(path, evaluation_page(self._result, self._examples, self._title))

    def __str__(self) -> str:
        return "\n".join(wrapped(verdict(self._result)))

    def __repr__(self) -> str:
        chosen = self.chosen
        quality = f"RMSE {chosen['rmse']:.4g}" if "rmse" in chosen else f"accuracy {chosen['accuracy']:.1%}"
        return f"<Evaluation of {self.rows:,} rows: {quality} at {chosen['cost_fraction']:.0%} of the cost>"


@dataclass(frozen=True, eq=False)
class Comparison(Printed):
    """What `aia.compare` measures. Printed, it says which model is better."""

    _result: ComparisonResult

    def to_dict(self) -> dict[str, Any]:
        """Returns the JSON of `aia compare --json`."""
        return copy.deepcopy(dict(self._result))

    def plot(self, path: str | Path) -> None:
        """Draws the frontiers into a .png, .svg or .pdf file."""
        from aia.report.figures.frontier import compared_models

        write_figure(compared_models(self._result), path)

    def __str__(self) -> str:
        return render_comparison(self._result)

    def __repr__(self) -> str:
        return f"<aia.Comparison of {len(self._result['models'])} models on {self._result['rows']:,} rows>"


class Explanation(Trace, Printed):
    """What `Model.explain` finds: the fields of `to_dict`, and the `final` belief. It prints a line for each step."""

    _picture: Picture | None = None

    def plot(self, path: str | Path) -> None:
        """Draws an image, with its parts numbered in the order bought, into a .png, .svg or .pdf file."""
        from aia.report.figures.picture import explained_picture

        if self._picture is None:
            raise UsageError("Only an image's explanation can be drawn. Print this one.")
        write_figure(explained_picture(self, self._picture), path)

    def __str__(self) -> str:
        return render_explanation(self)


def with_picture(trace: Trace, picture: Picture | None) -> Explanation:
    """Returns a trace as an `Explanation`, which can draw the item's picture."""
    explanation = Explanation(**vars(trace))
    explanation._picture = picture
    return explanation


def check_report_name(path: str | Path | None) -> None:
    if path is not None and not str(path).lower().endswith(REPORT_SUFFIXES):
        raise UsageError(f"A report is HTML, so {path} should end in .html.")


def check_plot(path: str | None, inputs: Sequence[str | Path]) -> None:
    """Refuses a --plot that cannot be written, before any work is done."""
    if path is not None:
        plot_format(path)
        check_output(path, map(Path, inputs))


def plot_format(path: str | Path) -> str:
    if not str(path).lower().endswith((".png", ".svg", ".pdf")):
        raise UsageError(f"A plot is PNG, SVG or PDF, so {path} should end in .png, .svg or .pdf.")
    return str(path)[-3:].lower()


def write_figure(figure: "Figure", path: str | Path) -> None:
    from aia.report.figures.style import rendered

    write_bytes(path, rendered(figure, plot_format(path)))
