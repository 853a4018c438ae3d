"""The command `aia reproduce`."""

from pathlib import Path
from typing import Any

import click

from aia.cli import options as shared
from aia.cli.options import Command, option, options_of, section
from aia.cli.terminal import reporting
from aia.core.errors import UsageError
from aia.experiments.registry import EXPERIMENTS
from aia.options.declaration import checked, declared
from aia.options.reading import LabelledReadOptions, SourceOptions
from aia.options.running import JobOptions, ResumeOptions
from aia.report.text import table

# A corpus of reviews has no images and no series.
_READING = [
    "label",
    *(
        name
        for name in declared(SourceOptions)
        if name not in ("image_set", "series_id", "time", "category", "number", "date_order")
    ),
]


@click.command(
    cls=Command,
    short_help="Run an experiment of a paper, and judge its claims.",
    common=["listing", "data", "quick", "output"],
)
@click.argument("name", type=click.Choice(list(EXPERIMENTS)), required=False, metavar="NAME")
@click.argument("more_data", nargs=-1, metavar="")
@section(
    "Experiment",
    option("--list", "listing", is_flag=True, help="Show the experiments and the data that each needs."),
    option(
        "--data", multiple=True, metavar="PATH...", help="The experiment's data, unless it makes its own."
    ),
    option(
        "--seed",
        type=click.IntRange(0, 2**31 - 1),
        default=0,
        metavar="N",
        help="The first of the three random seeds.",
        show_default=True,
    ),
    option(
        "--quick", is_flag=True, help="Use one seed and less data. This tests the command, not the claims."
    ),
)
@section(
    "With tldr",
    option(
        "--test",
        multiple=True,
        metavar="PATH",
        help="Test on these reviews, and train on all of --data. Repeat it for several files.",
    ),
    *options_of(LabelledReadOptions, *_READING),
)
@section("Running", *options_of(JobOptions), shared.DEVICE, *options_of(ResumeOptions))
@section(
    "Output",
    option("-o", "--output", metavar="DIR", help="Where the files go.  [default: NAME-results]"),
    shared.QUIET,
)
def reproduce(
    name: str | None,
    more_data: tuple[str, ...],
    listing: bool,
    data: tuple[str, ...],
    test: tuple[str, ...],
    seed: int,
    quick: bool,
    output: str | None,
    quiet: bool,
    **running: Any,
) -> None:
    """Run the experiment NAME from He et al. (2016) or Karayev et al. (2014), and write results.json, the
    figures and report.html.

    \b
    aia reproduce --list
    aia reproduce orthants -o orthants-results
    aia reproduce tldr --data reviews.jsonl.gz --quick
    """
    given, defaults = {name: running.pop(name) for name in _READING}, checked(LabelledReadOptions, {})
    reading = {name: value for name, value in given.items() if value not in ((), dict(defaults)[name])}
    if listing:
        running["device"] = running["device"] != "cpu"
        if any([name, data, test, quick, seed, output, reading, *running.values()]):
            raise UsageError("--list runs no experiment, so it takes no name and no other option.")
        click.echo(_experiments())
        return
    if name is None:
        raise UsageError(f"Name an experiment: {', '.join(EXPERIMENTS)}. See: aia reproduce --list")
    if more_data and not data:
        raise UsageError(f"Unexpected argument {more_data[0]}. To give data, put --data before it.")

    if reading and not EXPERIMENTS[name].any_corpus:
        raise UsageError(
            f"{name} knows its data's layout, so the options for reading do not apply. Leave them out."
        )

    from aia.experiments import runner

    folder = Path(output or f"{name}-results")
    with reporting(quiet):
        request = runner.Request(
            name, tuple(map(Path, data + more_data)), seed, quick, reading, tuple(map(Path, test))
        )
        results = runner.reproduce(request, folder, checked(runner.ReproduceOptions, running))
    click.echo(f"{runner.summary(results, quick)}\nReport: {folder / 'report.html'}")


def _experiments() -> str:
    rows = []
    for name, experiment in EXPERIMENTS.items():
        data = click.wrap_text(f"Data: {experiment.data or 'generated.'}", 96).splitlines()
        rows += [(name, experiment.summary), *(("", line) for line in (experiment.paper, *data, ""))]
    return "\n".join(table(rows[:-1], left=(0, 1)))
