"""The command `aia ask`."""

import json
import signal
import sys
from typing import Any

import click

from aia.cli import options as shared
from aia.cli.options import Command, option, section
from aia.cli.terminal import reporting
from aia.core.errors import UsageError
from aia.core.units import is_counted
from aia.options.declaration import checked
from aia.options.point import PointOptions


@click.command(
    cls=Command,
    short_help="Answer one item, asking you for each part.",
    common=["known", "spend", "min_accuracy", "budget", "as_json"],
)
@click.argument("model")
@shared.POINT
@section(
    "At the prompt",
    option(
        "--known",
        metavar="PART=VALUE",
        multiple=True,
        help="A part that you already have, at no cost. Repeatable.",
    ),
    option(
        "--bought",
        metavar="PART=VALUE",
        multiple=True,
        help="A part that you already paid for. Its price counts towards the cost. Repeatable.",
    ),
    option("--total-parts", type=int, metavar="N", help="The length of the text or series, if it is known."),
    option(
        "--currency",
        metavar="SIGN",
        may_be_empty=True,
        help="The currency sign to show before prices.  [default: as in training]",
    ),
)
@section(
    "Other",
    option(
        "--json", "as_json", is_flag=True, help="Exchange JSON lines with a program, in place of the prompts."
    ),
    shared.DEVICE,
    shared.QUIET,
)
def ask(
    model: str,
    known: tuple[str, ...],
    bought: tuple[str, ...],
    total_parts: int | None,
    currency: str | None,
    as_json: bool,
    device: str,
    quiet: bool,
    **point: Any,
) -> None:
    """Answer one item whose parts you do not have yet. MODEL names a part and its price, and you type the
    value. It stops when the next part is not worth its price.

    \b
    aia ask tests.aia --known age=61
    aia ask tests.aia --json --budget 30
    """
    from aia.cli.dialogue import Dialogue, typed_values
    from aia.model.choice import choose
    from aia.model.file import read_model
    from aia.model.notices import announce
    from aia.serving.episode import Episode, LineProtocol

    if as_json and (known or bought or total_parts is not None):
        raise UsageError(
            "With --json, give known and bought parts in each episode's first message: "
            '{"start": {"known": {...}, "bought": {...}}}.'
        )
    given, paid = _parts("--known", known), _parts("--bought", bought)
    fitted = read_model(model, device=device)
    if currency is not None and (as_json or is_counted(fitted.task.unit)):
        why = "--json gives plain numbers" if as_json else f"this model counts {fitted.task.unit}"
        raise UsageError(f"--currency does not apply: {why}. Leave it out.")
    with reporting(quiet):
        choice = choose(fitted, checked(PointOptions, point))
        announce(fitted, choice)
    if as_json:
        protocol = LineProtocol(fitted, choice)
        for line in filter(bytes.strip, sys.stdin.buffer):
            click.echo(json.dumps(protocol.reply(line)))
        return
    with reporting(quiet):
        episode = Episode(
            fitted, choice, typed_values(fitted, given), typed_values(fitted, paid), total_parts
        )
        try:
            Dialogue(fitted, episode, currency).hold()
        except KeyboardInterrupt:
            click.echo("\nInterrupted, with no answer. /stop gives the answer so far.", err=True)
            raise click.exceptions.Exit(128 + signal.SIGINT) from None


def _parts(flag: str, entries: tuple[str, ...]) -> dict[str, str]:
    """Splits the entries of --known or --bought into each part's name and its typed value."""
    if wrong := [entry for entry in entries if "=" not in entry]:
        raise UsageError(f'{flag} cannot be "{wrong[0]}". Write PART=VALUE.')
    return {part: line.strip() for part, _, line in (entry.partition("=") for entry in entries)}
