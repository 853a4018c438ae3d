"""The commands that write a model: `aia train` and `aia calibrate`."""

from typing import Any

import click

from aia.cli import options as shared
from aia.cli.options import Command, option, options_of, section
from aia.cli.terminal import reporting
from aia.options import training
from aia.options.declaration import checked
from aia.options.model_use import CalibrateOptions
from aia.options.reading import LabelledReadOptions
from aia.options.running import ClusterOptions, ResumeOptions


@click.command(
    cls=Command,
    short_help="Learn from labelled rows what is worth buying.",
    common=["output", "label", "text", "costs", "ignore", "group"],
)
@click.argument("data", nargs=-1, required=True)
@section(
    "Output",
    option("-o", "--output", required=True, metavar="MODEL", help="The model file to write."),
    shared.JSON,
)
@section("Data", *options_of(LabelledReadOptions), *options_of(training.GroupOptions))
@section("Parts and prices", *options_of(training.TaskOptions))
@section("Objective", *options_of(training.ObjectiveOptions))
@section("Method", *options_of(training.MethodOptions))
@section("With --method anytime", *options_of(training.AnytimeOptions))
@section(
    "Other",
    *options_of(training.TrainOptions, "seed"),
    *options_of(ClusterOptions),
    shared.DEVICE,
    *options_of(ResumeOptions),
    shared.QUIET,
)
def train(data: tuple[str, ...], output: str, as_json: bool, quiet: bool, **given: Any) -> None:
    """Learn which parts of a row (sentences, columns, patches or steps) are worth their price. DATA holds
    labelled rows: files, folders, globs or -. You choose how much to spend later, when you use the model.

    \b
    aia train reviews.csv -o reviews.aia
    aia train patients.csv --label diagnosis --costs prices.csv -o tests.aia
    """
    from aia.cli.model_output import check_model_output, show_model
    from aia.model.file import write_model
    from aia.training.fitting import fit

    options = training.train_options(**given)
    check_model_output(output, data, training.settings_files(options))
    with reporting(quiet):
        model = fit(data, options)
        write_model(model, output)
    show_model(model, output, data, options, as_json, quiet)


@click.command(
    cls=Command,
    short_help="Measure a model's cost and accuracy again on new rows.",
    common=["output", "label", "budget"],
)
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@section(
    "Output",
    option("-o", "--output", required=True, metavar="NEW", help="The model file to write."),
    *options_of(CalibrateOptions, "budget"),
    shared.JSON,
)
@section("Data", *options_of(LabelledReadOptions), *options_of(training.GroupOptions))
@section("Other", shared.DEVICE, shared.QUIET)
def calibrate(
    model: str, data: tuple[str, ...], output: str, as_json: bool, device: str, quiet: bool, **options: Any
) -> None:
    """Measure the cost and accuracy of MODEL again on DATA, which holds labelled rows that it has never seen.
    Nothing is retrained. Afterwards the costs, and promises such as --max-drop, hold for rows like these.

    \b
    aia calibrate reviews.aia last-month.csv -o reviews-now.aia
    """
    from aia.cli.model_output import check_model_output, show_model
    from aia.model.file import read_model, write_model
    from aia.training import calibration

    check_model_output(output, data, [model])
    fitted = read_model(model, device=device)
    with reporting(quiet):
        calibrated = calibration.calibrate(fitted, data, checked(CalibrateOptions, options))
        write_model(calibrated, output)
    show_model(calibrated, output, data, options, as_json, quiet)
