"""aia ask"""

import json
import sys
from typing import TYPE_CHECKING, Any

import click

from aia.cli import options as shared
from aia.cli.options import Command, option, section
from aia.cli.terminal import reporting
from aia.core.errors import AiaError, UsageError
from aia.options.declaration import checked
from aia.options.point import PointOptions

if TYPE_CHECKING:
    from aia.serving.episode import Episode

_HELP = "Type each value. ? if it is missing, /skip if it cannot be had, /stop to answer now."


@click.command(
    cls=Command,
    short_help="Answer one item, asking you for each part.",
    common=["known", "spend", "budget", "as_json"],
)
@click.argument("model")
@shared.POINT
@section(
    "At the prompt",
    option(
        "--known", metavar="PART=VALUE", multiple=True, help="A part that you have already, free. Repeatable."
    ),
    option(
        "--bought", metavar="PART=VALUE", multiple=True, help="A part paid for earlier: charged. Repeatable."
    ),
    option("--total-parts", type=int, metavar="N", help="The length of the text or series, if it is known."),
    option(
        "--currency", metavar="SIGN", may_be_empty=True, help="Shown before your own prices.  [default: $]"
    ),
)
@section(
    "Other",
    option("--json", "as_json", is_flag=True, help="For programs: exchange JSON lines until the input ends."),
    shared.QUIET,
)
def ask(
    model: str,
    known: tuple[str, ...],
    bought: tuple[str, ...],
    total_parts: int | None,
    currency: str | None,
    as_json: bool,
    quiet: bool,
    **point: Any,
) -> None:
    """Answer one item whose parts you do not have yet. MODEL names a part and its price, you type the value,
    and it stops when more is not worth paying for.

    \b
    aia ask tests.aia --known age=61
    aia ask tests.aia --json --budget 30
    """
    from aia.frontier.choice import choose
    from aia.frontier.notices import announce
    from aia.model.file import read_model
    from aia.serving.episode import Episode
    from aia.serving.line_protocol import LineProtocol

    if as_json and (known or bought or total_parts is not None):
        raise UsageError(
            'With --json, each episode gives these itself: {"start": {"known": {...}, "bought": {...}}}.'
        )
    given, paid = _parts("--known", known), _parts("--bought", bought)
    fitted = read_model(model)
    if currency is not None and (as_json or fitted.task.unit):
        why = "--json gives plain numbers" if as_json else f"this model counts {fitted.task.unit}"
        raise UsageError(f"--currency does not apply: {why}. Leave it out.")
    with reporting(quiet):
        choice = choose(fitted, checked(PointOptions, point))
        announce(fitted, choice)
    if as_json:
        protocol = LineProtocol(fitted, choice)
        for line in filter(bytes.strip, sys.stdin.buffer):
            click.echo(json.dumps(protocol.reply(line)))
    else:
        with reporting(quiet):
            episode = Episode(fitted, choice, given, total_parts, paid)
        _converse(episode, fitted.task.unit, "$" if currency is None else currency)


def _parts(flag: str, entries: tuple[str, ...]) -> dict[str, Any]:
    if wrong := [entry for entry in entries if "=" not in entry]:
        raise UsageError(f'{flag} cannot be "{wrong[0]}". Write PART=VALUE.')
    return {part: _typed(value) for part, _, value in (entry.partition("=") for entry in entries)}


def _converse(episode: "Episode", unit: str, currency: str) -> None:
    from aia.core.messages import brief
    from aia.report.measures import stated
    from aia.report.text import amount

    def money(cost: float) -> str:
        return amount(cost, unit) if unit else f"{currency}{amount(cost)}"

    def standing() -> str:
        answer = episode.answer()
        said = stated(answer)
        hedged = f", or safely {brief(answer.node)}" if answer.node else ""
        return f"{said.label} ({said.sureness}){hedged}, for {money(answer.cost or 0)}"

    signals = {"/skip": episode.unavailable, "/stop": episode.stop, "/end": episode.end}
    click.echo(_HELP, err=True)
    while (part := episode.next_part()) is not None:
        name = brief(part) if isinstance(part, str) else f"Part {part}"
        price = "" if episode.price is None else f" {money(episode.price) if episode.price else 'free'}"
        click.echo(f"So far: {standing()}\n{name}?{price} > ", nl=False, err=True)
        line = sys.stdin.buffer.readline().decode(errors="replace")
        try:
            if not line:
                click.echo(err=True)
                episode.end()
            elif line.strip() in signals:
                signals[line.strip()]()
            elif not line.strip():
                click.echo(_HELP, err=True)
            else:
                episode.observe(_typed(line))
        except AiaError as error:
            click.echo(f"{error} Try again.", err=True)
    click.echo(f"Answer: {standing()}.")


def _typed(line: str) -> Any:
    """A part of several values is typed as JSON. Anything else stays as it was typed."""
    text = line.strip()
    try:
        return None if text == "?" else json.loads(text) if text.startswith(("{", "[")) else text
    except (ValueError, RecursionError):
        return text
