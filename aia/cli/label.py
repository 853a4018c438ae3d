"""The command `aia label`."""

import sys
from pathlib import Path
from typing import Any

import click

from aia.cli import options as shared
from aia.cli.options import Command, hidden_options, options_of, options_without, section
from aia.cli.terminal import reporting
from aia.core.errors import AiaError, UsageError
from aia.core.quoting import printable
from aia.options.declaration import checked
from aia.options.labelling import (
    AgreementOptions,
    BillOptions,
    CallOptions,
    CheapOptions,
    LabelOptions,
    PaidModelOptions,
)
from aia.options.reading import FOR_IMAGES_AND_SERIES, FOR_TABLES, ReadOptions

_NOT_FOR_TEXTS = (*FOR_IMAGES_AND_SERIES, *FOR_TABLES, "date_order")


@click.command(
    cls=Command,
    short_help="Label texts as a paid model would, for less.",
    common=["labels", "endpoint", "model", "command", "agree", "max_bill", "dry_run", "output"],
)
@click.argument("data", nargs=-1, required=True)
@section("The paid model", *options_of(PaidModelOptions))
@section("Promise and bill", *options_of(AgreementOptions), *options_of(BillOptions))
@section(
    "Output",
    shared.ROWS_OUTPUT,
    *options_of(LabelOptions, "keep", "summary", "report", "journal"),
)
@section(
    "The local model, which labels the unpaid rows", *options_of(LabelOptions, "save", "from_", "encoder")
)
@section("A cheap model", *options_of(CheapOptions))
@section("Calls", *options_of(CallOptions))
@section("Data", *options_without(ReadOptions, _NOT_FOR_TEXTS), *hidden_options(ReadOptions, _NOT_FOR_TEXTS))
@section("Other", *options_of(LabelOptions, "seed", "cache_dir"), shared.QUIET)
def label(data: tuple[str, ...], output: str | None, quiet: bool, **given: Any) -> None:
    """Label the texts in DATA as a paid model would, for less. It pays only for some rows and a random audit, and a
    local model labels the rest.

    \b
    aia label mail.csv --labels bug,other --dry-run
    aia label mail.csv --labels bug,other --endpoint URL --model NAME -o out.csv
    """
    from aia.data.output.writers import open_writer
    from aia.labelling.label_job import open_label_job
    from aia.paid.paid_model import PaidModel
    from aia.report.label_page import write_summary_files
    from aia.report.labelling import render_quote, render_summary, render_warnings
    from aia.report.results import check_report_name
    from aia.runtime.outputs import STDOUT, descriptor_of, is_stream

    options = checked(LabelOptions, given)
    paid_model = PaidModel.of(options)
    if output is None or descriptor_of(output) == STDOUT:
        output = "-"
    _check_output(output, data, options)
    check_report_name(options["report"])
    writing = open_writer(output, sys.stdout.buffer)  # refuses an unknown format now, before any call
    with reporting(quiet), open_label_job(data, options, paid_model) as job:
        if options["dry_run"]:
            click.echo("\n".join(render_quote(job.quote(), paid_model.prices.is_given)))
            return
        beside = f"aia-{paid_model.setup.source}" if output == "-" or is_stream(output) else Path(output)
        labelled = job.run(inherited=Path(f"{beside}.journal"))
        with writing as writer:
            for table in labelled.tables():
                writer.write(table)
        if not quiet and output != "-":
            click.echo(f"Wrote {labelled.summary.rows:,} rows to {printable(output)}.", err=True)
        try:
            write_summary_files(labelled, options, data[0] if len(data) == 1 and data[0] != "-" else None)
            job.save(labelled)
        finally:
            summary = labelled.summary
            for line in render_warnings(summary) if quiet else render_summary(summary, labelled.is_priced):
                click.echo(line, err=True)
    if shortfall := labelled.summary.shortfall:
        raise AiaError("All rows are written. " + shortfall)


def _check_output(output: str, data: tuple[str, ...], options: LabelOptions) -> None:
    """Checks that the output would replace no input, nor the journal, nor another output."""
    from aia.data.sources import input_files
    from aia.runtime.atomic import check_output

    read = map(Path, filter(None, [options["prompt"], options["from_"]]))
    check_output(output, [*input_files(data), *read])
    for other in filter(None, [options["journal"], options["save"], options["summary"], options["report"]]):
        if Path(other).resolve().is_relative_to(Path(output).resolve()):
            raise UsageError(f"Writing {output} would replace {other}. Choose another name.")
