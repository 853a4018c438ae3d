"""aia inspect"""

from typing import Any

import click

from aia.cli import options as shared
from aia.cli.options import Command, section
from aia.cli.terminal import echo_json, reporting
from aia.core.errors import UsageError
from aia.model.options import TrainOptions, flag


@click.command(cls=Command, short_help="Show what a model holds, or how data would be read.")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@section(
    "Data",
    shared.TASK,
    shared.TEXT,
    shared.LABEL,
    shared.SPLITTER,
    shared.COSTS,
    shared.WINDOW,
    shared.PART_TYPE,
    shared.GRID,
    shared.IMAGE_SET,
    shared.STRICT,
)
@section("Other", shared.JSON, shared.QUIET)
def inspect(paths: tuple[str, ...], as_json: bool, quiet: bool, **options: Any) -> None:
    """Show what a model holds, or how data would be read: its columns, labels, skipped rows and one item's parts.

    \b
    aia inspect reviews.aia
    aia inspect export.csv --json
    """
    from aia.model.file import read_model
    from aia.model.inspection import inspect_data, inspect_model, is_model
    from aia.report.inspection import render_inspection

    if len(paths) == 1 and is_model(paths[0]):
        for name in (name for name, value in options.items() if value):
            raise UsageError(f"{flag(name)} applies to data, and {paths[0]} is a model. Leave it out.")
        facts = inspect_model(read_model(paths[0]))
    else:
        with reporting(quiet):
            facts = inspect_data(paths, TrainOptions.of(options))
    if as_json:
        echo_json(facts)
    else:
        click.echo(render_inspection(facts))
