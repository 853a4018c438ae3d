"""aia predict"""

import sys
from pathlib import Path
from typing import Any

import click

from aia.cli import options as shared
from aia.cli.options import Command, option, section, take_point
from aia.cli.terminal import reporting
from aia.core.errors import UsageError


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
@section("Other", shared.JOBS, shared.SCHEDULER, shared.QUIET)
def predict(model: str, data: tuple[str, ...], output: str | None, quiet: bool, **options: Any) -> None:
    """Write one answer for every row of DATA, in order.

    \b
    aia predict reviews.aia new.csv --spend 40% --keep id -o answers.csv
    echo "Loved it. Read it twice." | aia predict reviews.aia -
    """
    from aia.data.sources import input_files
    from aia.data.writers import open_writer, shard_folder
    from aia.model import operations
    from aia.model.choice import choose
    from aia.model.file import read_model
    from aia.runtime.atomic import check_output, names_folder

    if output is not None:
        check_output(output, [Path(model), *input_files(data)])
    fitted = read_model(model)
    with reporting(quiet):
        choice = choose(fitted, **take_point(options))
        if options["scheduler"] is None:
            with open_writer(output, sys.stdout.buffer) as writer:
                for answers in operations.predict(fitted, choice, data, **options):
                    writer.write(answers)
        elif output is not None and names_folder(output):
            with shard_folder(output) as folder:
                list(operations.predict(fitted, choice, data, shards=folder, **options))
        else:
            raise UsageError(
                "With --scheduler the workers write the answers, so give -o DIR/, a folder that they share."
            )
