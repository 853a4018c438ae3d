"""The command `aia count`."""

from typing import Any

import click

from aia.cli import options as shared
from aia.cli.options import Command, options_of, options_without, section
from aia.cli.terminal import echo_json, reporting
from aia.core.errors import AiaError
from aia.options.declaration import checked
from aia.options.labelling import BillOptions, CallOptions, CountOptions, PaidModelOptions
from aia.options.reading import FOR_IMAGES_AND_SERIES, FOR_TABLES, ReadOptions
from aia.runtime.progress import log


@click.command(
    cls=Command,
    short_help="Estimate each label's share of the texts, from few calls.",
    common=[
        "labels",
        "endpoint",
        "model",
        "command",
        "within",
        "by",
        "max_bill",
        "dry_run",
        "plot",
        "as_json",
    ],
)
@click.argument("data", nargs=-1, required=True)
@section("The paid model", *options_of(PaidModelOptions))
@section("Shares and bill", *options_of(CountOptions, "within", "by", "per"), *options_of(BillOptions))
@section("Output", shared.JSON, *options_of(CountOptions, "plot", "journal"))
@section("The local model, which narrows the intervals", *options_of(CountOptions, "from_", "encoder"))
@section("Calls", *options_of(CallOptions))
@section("Data", *options_without(ReadOptions, FOR_IMAGES_AND_SERIES + FOR_TABLES))
@section("Other", *options_of(CountOptions, "seed", "cache_dir"), shared.QUIET)
def count(data: tuple[str, ...], as_json: bool, quiet: bool, **given: Any) -> None:
    """Estimate what share of the texts in DATA has each label, with 95% intervals. A paid model labels only a
    sample of them.

    \b
    aia count mail.csv --labels bug,other --dry-run
    aia count mail.csv --labels bug,other --endpoint URL --model NAME --by month
    """
    from aia.labelling.counting.job import open_count_job
    from aia.paid.paid_model import PaidModel
    from aia.report.counting import Count, render_bill, render_warnings
    from aia.report.labelling import NO_PRICE
    from aia.report.results import plot_format

    def show(result: Count) -> None:
        if as_json:
            echo_json(result.to_dict())
        else:
            click.echo(str(result))

    options = checked(CountOptions, given)
    if (plot := options["plot"]) is not None:
        plot_format(plot)
    paid_model = PaidModel.of(options)
    with reporting(quiet), open_count_job(data, options, paid_model) as job:
        if options["dry_run"]:
            show(Count(job.quote()))
            if not paid_model.prices.is_given:
                log.info(NO_PRICE)
            return
        show(result := Count(summary := job.run()))
        for line in (render_warnings if quiet else render_bill)(summary):
            click.echo(line, err=True)
        if not summary.is_priced:
            log.info(NO_PRICE)
        if plot is not None:
            result.plot(plot)
            log.info(f"Wrote {plot}.")
    if shortfall := summary.shortfall:
        raise AiaError(shortfall)
