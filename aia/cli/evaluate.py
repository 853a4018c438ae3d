"""aia eval"""

from pathlib import Path
from typing import Any

import click

from aia.cli import options as shared
from aia.cli.options import Command, option, options_of, section
from aia.cli.terminal import echo_json, reporting
from aia.options.declaration import checked
from aia.options.model_use import EvaluateOptions
from aia.options.reading import LabelledReadOptions
from aia.options.running import ClusterOptions


@click.command(
    "eval",
    cls=Command,
    short_help="Measure what a model saves, and what it loses.",
    common=["spend", "budget", "report", "plot", "as_json"],
)
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@shared.POINT
@section("Data", *options_of(LabelledReadOptions))
@section(
    "Output",
    shared.JSON,
    option("--report", metavar="FILE.html", help="Also write a report to open in a browser."),
    option("--plot", metavar="FILE.png", help="Also draw the frontier, as .png, .svg or .pdf."),
    *options_of(EvaluateOptions, "diagnostics"),
)
@section("Other", *options_of(ClusterOptions), shared.QUIET)
def evaluate(
    model: str,
    data: tuple[str, ...],
    as_json: bool,
    report: str | None,
    plot: str | None,
    quiet: bool,
    **given: Any,
) -> None:
    """Measure what MODEL saves and what it loses on DATA, labelled rows that it was not trained on. It is set
    beside buying everything, and beside simple baselines at the same cost.

    \b
    aia eval reviews.aia test.csv
    aia eval reviews.aia test.csv --spend 40% --report report.html
    """
    from aia.data.sources import input_files
    from aia.evaluation import evaluating
    from aia.frontier.choice import choose
    from aia.model.file import read_model
    from aia.report import files
    from aia.report.evaluation import render_evaluation
    from aia.runtime.atomic import all_or_none

    options = checked(EvaluateOptions, given)
    inputs: list[str | Path] = [model, *input_files(data)] if report or plot else []
    shared.check_file("--report", report, files.REPORT_SUFFIXES, inputs)
    files.check_plot(plot, inputs)
    fitted = read_model(model)
    with reporting(quiet):
        choice = choose(fitted, options)
        evaluation = evaluating.evaluate(fitted, choice, data, options, examples=report is not None)
    measured = evaluation.to_dict()
    with all_or_none():
        if report is not None:
            more = f" and {len(data) - 1} more" * (len(data) > 1)
            files.write_report(evaluation, report, f"{Path(model).name} on {Path(data[0]).name}{more}")
        if plot is not None:
            files.write_plot(evaluation, plot)
    if as_json:
        echo_json(measured)
    else:
        click.echo(render_evaluation(measured))
