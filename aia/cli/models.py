"""What the commands that write a model share."""

from collections.abc import Sequence
from pathlib import Path

import click

from aia.core.errors import UsageError
from aia.data.sources import input_files
from aia.model.file import write_model
from aia.model.fitted import Fitted
from aia.model.inspection import inspect_model
from aia.report.inspection import render_frontier
from aia.runtime.atomic import check_output, names_folder
from aia.runtime.outputs import STDERR, streams_into
from aia.runtime.progress import log


def check_model_output(output: str, data: Sequence[str], other_inputs: Sequence[str]) -> None:
    if output == "-" or names_folder(output):
        raise UsageError(f"A model is one file, so -o cannot be {output}. Give a name such as model.aia.")
    if streams_into(output, STDERR):
        raise UsageError(
            f"Notices go to {output} too, and would ruin the model. Give a name such as model.aia."
        )
    check_output(output, [*input_files(data), *map(Path, other_inputs)])


def save_and_show(model: Fitted, output: str) -> None:
    write_model(model, output)
    log.info(f"Wrote {output}.")
    click.echo("\n".join(render_frontier(inspect_model(model))))
