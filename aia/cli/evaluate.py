"""aia eval"""

from typing import Any

import click

from aia.cli import options as shared
from aia.cli.options import Command, section, take_point
from aia.cli.terminal import echo_json, reporting


@click.command("eval", cls=Command, short_help="Show the frontier beside the baselines.")
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@section(shared.POINT_TITLE, *shared.POINT)
@section("Data", *shared.LABELLED_DATA)
@section("Other", shared.JSON, shared.JOBS, shared.SCHEDULER, shared.QUIET)
def evaluate(model: str, data: tuple[str, ...], as_json: bool, quiet: bool, **options: Any) -> None:
    """Measure MODEL on the labelled rows of DATA, beside the baselines at equal cost.

    \b
    aia eval reviews.aia test.jsonl.gz --spend 40%
    """
    from aia.model import operations
    from aia.model.choice import choose
    from aia.model.file import read_model
    from aia.report.evaluation import render_evaluation

    fitted = read_model(model)
    with reporting(quiet):
        report = operations.evaluate(fitted, choose(fitted, **take_point(options)), data, **options).to_dict()
    if as_json:
        echo_json(report)
    else:
        click.echo(render_evaluation(report))
