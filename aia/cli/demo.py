"""The commands for a first try: `aia demo` and `aia examples`."""

import os
from pathlib import Path

import click

from aia.cli import options as shared
from aia.cli.options import Command, option, section
from aia.cli.terminal import reporting
from aia.core.errors import UsageError


@click.command(cls=Command, short_help="See it work on real film reviews.", common=["output"])
@section(
    "Other", option("-o", "--output", metavar="MODEL", help="Also save the model in this file."), shared.QUIET
)
def demo(output: str | None, quiet: bool) -> None:
    """Train on 20,000 IMDb reviews, measure what that saves on 5,000 others, and explain one of them.

    The reviews (Maas et al., 2011) come with the demo extra.

    \b
    aia demo -o reviews.aia
    """
    from aia.cli.model_output import after_demo
    from aia.data.examples import imdb_split
    from aia.evaluation.evaluator import evaluate
    from aia.model.choice import choose
    from aia.model.file import write_model
    from aia.options.training import train_options
    from aia.report.explanation import render_explanation
    from aia.report.summary import render_summary
    from aia.runtime.atomic import check_output
    from aia.runtime.progress import log
    from aia.serving.single import explain, row_and_label
    from aia.training.fitting import fit

    if output is not None:
        check_output(output, [], is_model=True)
    training, test = imdb_split()
    with reporting(quiet):
        log.info(f"Learning how much of a film review to read, from {len(training):,} IMDb reviews.")
        model = fit(training, train_options())
        choice = choose(model, {})
        report, _ = evaluate(model, choice, test, {})
    click.echo("\n".join([f"\nOn {len(test):,} other reviews:", *render_summary(report, details_hint=False)]))

    review, label = row_and_label(model, test.slice(0, 1), 0, {})
    click.echo(f"\nOne review, step by step. Its true label is {label}.")
    click.echo(render_explanation(explain(model, choice, review)))
    if output is not None:
        write_model(model, output)
    if not quiet:
        click.echo("\n".join(["", *after_demo(output)]))


@click.command(cls=Command, short_help="Write example files to try the three jobs above.")
@click.argument("place", metavar="DIR", type=click.Path(file_okay=False))
def examples(place: str) -> None:
    """Write real film reviews, made-up patients and a fake paid model to the folder DIR.

    The reviews (Maas et al., 2011) come with the demo extra. No file is replaced.

    \b
    aia examples trial
    """
    from aia.cli.model_output import after_examples
    from aia.data.examples import example_files
    from aia.runtime.atomic import write_files

    if not place:  # as from an unset shell variable
        raise UsageError("DIR is empty. Name a folder, as in: aia examples trial")
    folder, files = Path(place), example_files()
    for name in files:
        if os.path.lexists(folder / name):
            raise UsageError(f"{folder / name} is there already. Name another folder.")
    write_files(folder, {name: content for name, (content, _) in files.items()})
    for name, (_, what) in files.items():
        click.echo(f"{name:{max(map(len, files))}}  {what}")
    click.echo("\n".join(["", *after_examples(place)]))
