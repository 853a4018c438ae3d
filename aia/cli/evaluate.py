"""The commands that measure models on labelled rows: `aia eval` and `aia compare`."""

from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from aia.cli import options as shared
from aia.cli.options import Command, option, options_of, section
from aia.cli.terminal import Notices, echo_json, reporting
from aia.core.errors import UsageError
from aia.options.declaration import checked
from aia.options.model_use import CompareOptions, EvaluateOptions
from aia.options.reading import LabelledReadOptions
from aia.options.running import ClusterOptions, JobOptions
from aia.runtime.progress import log

if TYPE_CHECKING:
    from aia.evaluation.results import EvaluationResult


@click.command(
    "eval",
    cls=Command,
    short_help="Measure what a model saves, and what it loses.",
    common=["spend", "min_accuracy", "budget", "details", "report", "plot", "as_json"],
)
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@shared.POINT
@section("Data", *options_of(LabelledReadOptions))
@section(
    "Output",
    option("--details", is_flag=True, help="Show the tables that the summary leaves out."),
    shared.JSON,
    option("--report", metavar="FILE.html", help="Also write a report to open in a browser."),
    option("--plot", metavar="FILE.png", help="Also plot accuracy against cost, as .png, .svg or .pdf."),
    *options_of(EvaluateOptions, "examples", "diagnostics"),
)
@section("Other", *options_of(ClusterOptions), shared.DEVICE, shared.QUIET)
def evaluate(
    model: str,
    data: tuple[str, ...],
    details: bool,
    as_json: bool,
    report: str | None,
    plot: str | None,
    device: str,
    quiet: bool,
    **given: Any,
) -> None:
    """Measure what MODEL saves and what it loses on DATA, which holds labelled rows that it was not trained
    on. The model is compared with buying everything, and with simple baselines at the same cost.

    \b
    aia eval reviews.aia test.csv
    aia eval reviews.aia test.csv --spend 40% --report report.html
    """
    from aia.data.sources import input_files
    from aia.evaluation import evaluator
    from aia.model.choice import choose
    from aia.model.file import read_model
    from aia.report.evaluation import render_evaluation
    from aia.report.results import REPORT_SUFFIXES, Evaluation, check_plot
    from aia.runtime.atomic import all_or_none

    options = checked(EvaluateOptions, given)
    if options["examples"] and report is None:
        raise UsageError("--examples puts rows into a report. Give --report FILE.html too.")
    inputs: list[str | Path] = [model, *input_files(data)] if report or plot else []
    shared.check_file("--report", report, REPORT_SUFFIXES, inputs)
    check_plot(plot, inputs)
    fitted = read_model(model, device=device)
    on_one_screen = not (as_json or details or options["diagnostics"])
    with reporting(quiet, hold=not as_json) as notices:
        choice = choose(fitted, options)
        measured, examples = evaluator.evaluate(fitted, choice, data, options)
        more = f" and {len(data) - 1} more" * (len(data) > 1)
        evaluation = Evaluation(measured, examples, f"{Path(model).name} on {Path(data[0]).name}{more}")
        with all_or_none():
            if report is not None:
                evaluation.report(report)
            if plot is not None:
                evaluation.plot(plot)
        if written := " and ".join(filter(None, [report, plot])):
            log.info(f"Wrote {written}.")
        if as_json:
            echo_json(measured)
        else:
            click.echo(_screen(measured, notices) if on_one_screen else render_evaluation(measured))


def _screen(measured: "EvaluationResult", notices: Notices) -> str:
    """Renders the summary to fit one screen, with room for the held notices and the shell's prompt."""
    from aia.report.summary import render_summary
    from aia.report.text import SCREEN_LINES, screen_lines

    while True:
        room = SCREEN_LINES - 1 - screen_lines(notices.held)
        lines = render_summary(measured, room)
        if len(lines) <= room or not notices.drop_last_minor():
            return "\n".join(lines)


_DATA = "--data"


class _SeveralAfterData(Command):
    """A command whose --data takes several paths. click alone would take the rest of `--data *.csv` for models."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words, rest = [], list(args)
        while rest and rest[0] != "--":
            words.append(word := rest.pop(0))
            if word == _DATA and rest:
                words.append(rest.pop(0))
            if word.partition("=")[0] == _DATA:
                for path in list(takewhile(lambda word: word == "-" or not word.startswith("-"), rest)):
                    words += [_DATA, rest.pop(rest.index(path))]
        return super().parse_args(ctx, words + rest)


@click.command(
    cls=_SeveralAfterData,
    short_help="Find which of several models is better, at equal cost.",
    common=["data", "spend", "min_accuracy", "budget", "plot", "as_json"],
)
@click.argument("models", nargs=-1, metavar="MODEL MODEL... --data DATA...")
@section(
    "What to compare on",
    option(_DATA, multiple=True, metavar="DATA...", help="Labelled rows that no model was trained on."),
    *options_of(CompareOptions, "spend", "min_accuracy", "budget"),
)
@section("Data", *options_of(LabelledReadOptions))
@section(
    "Output",
    shared.JSON,
    option("--plot", metavar="FILE.png", help="Also plot accuracy against cost, as .png, .svg or .pdf."),
)
@section("Other", *options_of(JobOptions), shared.DEVICE, shared.QUIET)
def compare(
    models: tuple[str, ...],
    data: tuple[str, ...],
    as_json: bool,
    plot: str | None,
    device: str,
    quiet: bool,
    **given: Any,
) -> None:
    """Measure each MODEL on the same rows, and say which is better at equal cost and whether the difference is
    significant. The models must predict the same thing, and have costs in the same unit.

    \b
    aia compare old.aia new.aia --data test.csv
    aia compare old.aia new.aia --data test.csv --spend 40% --plot both.png
    """
    if not data or not models:
        raise click.UsageError(
            "Name the models first and then the rows: aia compare a.aia b.aia --data test.csv"
        )

    from aia.data.sources import input_files
    from aia.evaluation.comparing import comparison
    from aia.model.file import read_models
    from aia.report.results import Comparison, check_plot

    options = checked(CompareOptions, given)
    check_plot(plot, [*models, *input_files(data)] if plot else [])
    named = dict(zip(comparison.model_names(models), read_models(models, device=device), strict=True))
    with reporting(quiet):
        measured = comparison.compare(named, data, options)
    if plot is not None:
        Comparison(measured).plot(plot)
    if as_json:
        echo_json(measured)
    else:
        click.echo(Comparison(measured))
