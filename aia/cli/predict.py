"""The commands that write an output row for each input row: `aia predict` and `aia next`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from aia.cli import options as shared
from aia.cli.options import Command, hidden_options, options_of, options_without, section
from aia.cli.terminal import reporting
from aia.core.errors import UsageError
from aia.core.quoting import printable
from aia.core.units import amount, counted, share
from aia.options.declaration import checked
from aia.options.model_use import NextOptions, PredictOptions, UnattendedOptions
from aia.options.reading import FOR_IMAGES_AND_SERIES, ReadOptions
from aia.options.running import ClusterOptions, JobOptions
from aia.report.text import WHOLE_TEXTS, buying_everything

if TYPE_CHECKING:
    from aia.serving.batches import BatchRun
    from aia.serving.summary import BatchSummary

_NOT_FOR_TABLES = ("text", *FOR_IMAGES_AND_SERIES)


@click.command(
    cls=Command,
    short_help="Answer every row, buying only what it needs.",
    common=["output", "keep", "spend", "min_accuracy", "budget"],
)
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@section("Output", shared.ROWS_OUTPUT, *options_of(PredictOptions, "keep", "with_text"))
@section("Scheduled jobs", *options_of(UnattendedOptions))
@shared.POINT
@section("Data", *options_of(ReadOptions))
@section("Other", *options_of(ClusterOptions), shared.DEVICE, shared.QUIET)
def predict(
    model: str,
    data: tuple[str, ...],
    output: str | None,
    scheduler: str | None,
    device: str,
    quiet: bool,
    **given: Any,
) -> None:
    """Answer every row of DATA, in order, buying only the parts that it needs. By default, MODEL spends as
    little as it can while staying within a percentage point of its best accuracy.

    \b
    aia predict reviews.aia new.csv --spend 40% --keep id -o answers.csv
    aia predict reviews.aia incoming/ -o answers/ --new-only --on-drift fail
    echo "Loved it. Read it twice." | aia predict reviews.aia -
    """
    from aia.model.choice import choose
    from aia.model.file import read_model
    from aia.runtime.atomic import all_or_none
    from aia.runtime.outputs import STDERR, streams_into
    from aia.serving.batches import BatchRun
    from aia.serving.new_files import answer_new_files
    from aia.serving.summary import check_summary_options, raise_failures, summarise

    options = checked(PredictOptions, given)
    if not options["new_only"]:
        output = shared.rows_output(output, model, data)
        check_summary_options(options, data, output)
    elif output is None or output == "-" or scheduler is not None:
        raise UsageError(
            "--new-only writes a file for each input, on this machine. Give -o DIR/, and no --scheduler."
        )
    fitted = read_model(model, device=device)
    with reporting(quiet):
        choice = choose(fitted, options)
        if options["new_only"]:
            summary = answer_new_files(fitted, choice, data, output, options)
        else:
            with all_or_none():
                _write_answers(run := BatchRun(fitted, choice, options), data, output, scheduler)
                summary = summarise(run.bill, run.drift, options)
    if output != "-" and not quiet and not streams_into(output, STDERR):
        click.echo(_bill_in_words(summary, output), err=True)
    raise_failures(fitted, summary, options)


def _write_answers(run: "BatchRun", data: tuple[str, ...], output: str, scheduler: str | None) -> None:
    from aia.data.output.writers import open_writer, shard_folder
    from aia.runtime.atomic import names_folder

    if scheduler is None:
        with open_writer(output, sys.stdout.buffer) as writer:
            run.write(data, writer)
    elif names_folder(output):
        with shard_folder(output) as folder:
            run.write_on_cluster(data, scheduler, folder)
    else:
        raise UsageError(
            "With --scheduler the workers write the answers, so give -o DIR/, a folder that they share."
        )


@click.command(
    "next",
    cls=Command,
    short_help="Say what to order next for each row of a table.",
    common=["output", "keep", "spend", "min_accuracy", "budget"],
)
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@section("Output", shared.ROWS_OUTPUT, *options_of(NextOptions, "keep"))
@shared.POINT
@section(
    "Data", *options_without(ReadOptions, _NOT_FOR_TABLES), *hidden_options(ReadOptions, _NOT_FOR_TABLES)
)
@section("Other", *options_of(JobOptions), shared.QUIET)
def next_round(model: str, data: tuple[str, ...], output: str | None, quiet: bool, **given: Any) -> None:
    """Say what to order next for each row of DATA, a table of open cases. Fill in the results and run it
    again, until every row is done.

    An empty cell is a part that is not bought yet. Write ? if a part gave no result, and "unavailable" if it cannot
    be ordered.

    \b
    aia next tests.aia ward.csv --spend 28 --keep patient -o orders.csv
    """
    from aia.data.output.writers import open_writer
    from aia.model.choice import choose
    from aia.model.file import read_model
    from aia.serving import sheets

    options = checked(NextOptions, given)
    output = shared.rows_output(output, model, data)
    fitted = read_model(model)
    with reporting(quiet), open_writer(output, sys.stdout.buffer) as writer:
        for rows in sheets.next_round(fitted, choose(fitted, options), data, options):
            writer.write(rows)


def _bill_in_words(summary: "BatchSummary", output: str) -> str:
    files = ""
    if "files" in summary:
        earlier = summary["passed_over"]
        passed = f" Skipped {counted(earlier, 'file')} that an earlier run answered." * bool(earlier)
        if not (done := sum(own["status"] == "answered" for own in summary["files"])):
            return f"{'No file was answered' if summary['files'] else 'Nothing is new'}.{passed}"
        files = f" They are for {counted(done, 'new file')}.{passed}"
    skipped = f", and {counted(summary['skipped'], 'row')} without one," * bool(summary["skipped"])
    wrote = f"Wrote {counted(summary['rows'] - summary['skipped'], 'answer')}{skipped} to {printable(output)}.{files}"
    spent, everything, unit = summary["bill"], summary["full_bill"], summary["unit"]
    if not everything or unit == WHOLE_TEXTS:
        return wrote
    return (
        f"{wrote}\nThey cost {amount(spent, unit)}. {buying_everything(unit).capitalize()} would cost "
        f"{amount(everything, unit)}, so you saved {share(1 - spent / everything)}."
    )
