"""The command `aia explain`."""

import sys
from typing import Any

import click

from aia.cli import options as shared
from aia.cli.options import Command, option, options_of, section
from aia.cli.terminal import echo_json, reporting
from aia.core.errors import UsageError
from aia.core.quoting import brief
from aia.options.declaration import checked, declared
from aia.options.model_use import RowOptions
from aia.options.point import PointOptions


@click.command(
    cls=Command,
    short_help="Show what was bought for one item, step by step.",
    common=["data", "row", "spend", "min_accuracy", "budget", "as_json"],
)
@click.argument("model")
@click.argument("item", metavar="[TEXT|IMAGE]", required=False)
@section(
    "An item from a file",
    option("--data", metavar="FILE", help="Take the item from this file."),
    option("--row", type=click.IntRange(0), metavar="N", help="Its row, counted from 0.  [default: 0]"),
    *options_of(RowOptions),
)
@shared.POINT
@section(
    "Other",
    option(
        "--plot",
        metavar="FILE.png",
        help="For an image: draw it, with the parts numbered in the order bought.",
    ),
    shared.JSON,
    shared.DEVICE,
    shared.QUIET,
)
def explain(
    model: str,
    item: str | None,
    data: str | None,
    row: int | None,
    plot: str | None,
    as_json: bool,
    device: str,
    quiet: bool,
    **given: Any,
) -> None:
    """Show what MODEL buys for one item, at what price, and how each part moves its answer. A row of a file
    is shown with its true label, if it has one.

    \b
    aia explain reviews.aia "Slow start. Then I could not put it down."
    aia explain tests.aia --data patients.csv --row 7
    aia explain people.aia street.jpg --plot looked.png
    """
    from aia.data.files.paths import first_meant_as_path
    from aia.model.choice import choose
    from aia.model.file import read_model
    from aia.model.notices import announce
    from aia.report.explanation import render_explanation
    from aia.serving import single
    from aia.tasks.base import Pictured

    point = checked(PointOptions, {name: given.pop(name) for name in declared(PointOptions)})
    reading = checked(RowOptions, given)
    for_a_file = row is not None or any(value not in (None, (), False) for value in reading.values())
    if (item is None) == (data is None) or (data is None and for_a_file):
        raise UsageError("Give either a text or an image, or --data FILE with --row N.")
    fitted = read_model(model, device=device)
    if item is not None and fitted.task.name == "text" and first_meant_as_path([item]):
        raise UsageError(
            f'"{brief(item)}" looks like a path, and not a text. For a row of a file, give --data FILE --row N. '
            "If it is a text, pipe it in and give - in its place."
        )
    if plot is not None and not isinstance(fitted.task, Pictured):
        raise UsageError(f"--plot draws an image, and this is a {fitted.task.name} model. Leave it out.")
    shared.check_file("--plot", plot, (".png",), list(filter(None, (model, item, data))))
    choice, label = choose(fitted, point), None
    if data is None:
        content = sys.stdin.buffer.read().decode(errors="replace") if item == "-" else item
        prepared = single.prepared_item(fitted, content)
    with reporting(quiet):
        if data is not None:
            prepared, label = single.row_and_label(fitted, data, row or 0, reading, choice)
        announce(fitted, choice)
    explained = single.explain(fitted, choice, prepared, label)
    if plot is not None and isinstance(fitted.task, Pictured):
        from aia.report.results import with_picture

        with_picture(explained, fitted.task.picture(prepared)).plot(plot)
    if as_json:
        echo_json(explained.to_dict())
    else:
        click.echo(render_explanation(explained))
