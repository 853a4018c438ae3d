"""Plots and reports as files, for the command line and for Python alike."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aia.core.errors import UsageError
from aia.evaluation.evaluator import Evaluation
from aia.runtime.atomic import atomic_write, check_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
REPORT_SUFFIXES = (".html", ".htm")


def plot_format(path: str | Path) -> str:
    """
    >>> plot_format("frontier.SVG")
    'svg'
    """
    if not str(path).lower().endswith(PLOT_SUFFIXES):
        raise UsageError(f"A plot is PNG, SVG or PDF, so {path} should end in .png, .svg or .pdf.")
    return str(path)[-3:].lower()


def check_plot(path: str | None, inputs: Sequence[str | Path]) -> None:
    """For --plot, before any work."""
    if path is not None:
        plot_format(path)
        check_output(path, map(Path, inputs))


def write_plot(evaluation: Evaluation, path: str | Path) -> None:
    from aia.report.figures.frontier import frontier

    write_figure(frontier(evaluation.to_dict()), path)


def write_report(evaluation: Evaluation, path: str | Path, title: str = "Evaluation") -> None:
    """It shows a few rows if the evaluation kept some."""
    from aia.report.page import evaluation_page

    if not str(path).lower().endswith(REPORT_SUFFIXES):
        raise UsageError(f"A report is HTML, so {path} should end in .html.")
    page = evaluation_page(evaluation.to_dict(), evaluation._examples, title)
    with atomic_write(path) as file:
        file.write(page)


def write_comparison_plot(comparison: dict[str, Any], path: str | Path) -> None:
    from aia.report.figures.models import compared_models

    write_figure(compared_models(comparison), path)


def write_figure(figure: "Figure", path: str | Path) -> None:
    from aia.report.figures.style import rendered

    picture = rendered(figure, plot_format(path))
    with atomic_write(path) as file:
        file.write(picture)
