"""aia predict"""

import sys
from pathlib import Path
from typing import Any

import click

from aia.cli import options as shared
from aia.cli.options import Command, option, section, take_point
from aia.cli.terminal import reporting


@click.command(cls=Command, short_help="Answer for every row, buying only what is needed.")
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@section(
    "Output",
    option(
        "-o",
        "--output",
        metavar="PATH",
        help="FILE.jsonl, .csv or .parquet, or DIR/ for Parquet shards.  [default: JSON Lines on stdout]",
    ),
    option("--keep", metavar="COL", multiple=True, help="Copy this column under `kept`. Repeatable."),
    option("--with-text", is_flag=True, help="Add `text_read`, the sentences that were read."),
)
@section(shared.POINT_TITLE, *shared.POINT)
@section(
    "Data",
    shared.TEXT,
    shared.IMAGE_SET,
    shared.STRICT,
    option(
        "--max-skipped", metavar="SHARE", help="Fail above this share of malformed rows.  [default: never]"
    ),
)
@section("Other", shared.QUIET)
def predict(model: str, data: tuple[str, ...], output: str | None, quiet: bool, **options: Any) -> None:
    """Write one answer for every row of DATA, in order.

    \b
    aia predict reviews.aia new.csv --spend 40% --keep id -o answers.csv
    echo "Loved it. Read it twice." | aia predict reviews.aia -
    """
    from aia.data.sources import input_files
    from aia.data.writers import open_writer
    from aia.model import operations
    from aia.model.choice import choose
    from aia.model.file import read_model
    from aia.runtime.atomic import check_output

    if output is not None:
        check_output(output, [Path(model), *input_files(data)])
    fitted = read_model(model)
    with reporting(quiet), open_writer(output, sys.stdout.buffer) as writer:
        choice = choose(fitted, **take_point(options))
        for answers in operations.predict(fitted, choice, data, **options):
            writer.write(answers)
