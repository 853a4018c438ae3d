"""The command `aia inspect`."""

from typing import Any

import click

from aia.cli import options as shared
from aia.cli.options import Command, option, options_of, section
from aia.cli.terminal import echo_json, reporting
from aia.core.errors import UsageError
from aia.core.wording import flag
from aia.options.training import InspectOptions, train_options


@click.command(
    cls=Command,
    short_help="Show what a model holds, or how data is read.",
    common=["label", "text", "costs", "details", "as_json"],
)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@section("Data", *options_of(InspectOptions))
@section(
    "Other",
    option("--details", is_flag=True, help="For a model: show every setting and every point."),
    shared.JSON,
    shared.QUIET,
)
def inspect(paths: tuple[str, ...], details: bool, as_json: bool, quiet: bool, **options: Any) -> None:
    """Show what a model holds, or how data would be read: its columns, its labels, any skipped rows and the
    parts of one row. Try it on a new file before you train.

    \b
    aia inspect reviews.aia
    aia inspect patients.csv --label diagnosis
    """
    from aia.model.inspection import inspect_model_file, is_model
    from aia.report.model import render_data, render_model, render_model_details
    from aia.training.inspection import inspect_data

    facts: object
    if len(paths) == 1 and is_model(paths[0]):
        for name in (name for name, value in options.items() if value):
            raise UsageError(f"{flag(name)} applies to data, and {paths[0]} is a model. Leave it out.")
        facts = model = inspect_model_file(paths[0])
        text = render_model_details(model) if details else render_model(model)
    elif details and not any(path.endswith(".aia") for path in paths):
        raise UsageError(
            "--details applies to a model. Leave it out; use --json for all the facts about the data."
        )
    else:
        with reporting(quiet):
            facts = data = inspect_data(paths, train_options(**options))
        text = render_data(data)
    if as_json:
        echo_json(facts)
    else:
        click.echo(text)
