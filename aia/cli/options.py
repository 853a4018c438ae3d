"""Options that several commands share, and help that groups them by purpose."""

from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import click

from aia.core.errors import UsageError
from aia.model.options import CHOICES, flag

Function = TypeVar("Function", bound=Callable[..., Any])


class Option(click.Option):
    section = "Other"

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        # An unset shell variable must not pass for a choice. A sign is the one thing that can be nothing.
        if self.name != "currency" and (value == "" or (self.multiple and "" in (value or ()))):
            raise click.BadParameter("it is empty. Give a value, or leave the option out", ctx, self)
        return super().type_cast_value(ctx, value)


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [option for option in self.get_params(ctx) if isinstance(option, click.Option)]
        for title, members in groupby(options, lambda option: getattr(option, "section", Option.section)):
            with formatter.section(title):
                formatter.write_dl([record for option in members if (record := option.get_help_record(ctx))])


def section(title: str, *options: Callable[[], Option]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        made = [make() for make in options]
        for member in made:
            member.section = title
        # click collects decorators from the bottom up.
        vars(function).setdefault("__click_params__", []).extend(reversed(made))
        return function

    return decorate


def option(*names: str, help: str, **settings: Any) -> Callable[[], Option]:
    return lambda: Option(names, help=help, **settings)


def choice(name: str, help: str, default: str) -> Callable[[], Option]:
    """The default is only shown, since the task and the other options decide it."""
    return option(flag(name), type=click.Choice(CHOICES[name]), help=f"{help}  [default: {default}]")


TEXT = option(
    "--text", metavar="COL", help="The text's column: a name or a 0-based number.  [default: inferred]"
)
LABEL = option(
    "--label", metavar="COL", help="The label's column: a name or a 0-based number.  [default: inferred]"
)
MIN_PARTS = option("--min-parts", type=int, metavar="N", help="Keep only items of at least N parts.")
MAX_PARTS = option("--max-parts", type=int, metavar="N", help="Keep only items of at most N parts.")
STRICT = option("--strict", is_flag=True, help="Stop at the first row that cannot be used.")
MAX_SKIPPED = option(
    "--max-skipped",
    metavar="SHARE",
    help="Fail above this share of malformed rows.  [default: 5%]",
)
TASK = choice("task", "What a part is.", "inferred")
SPLITTER = choice("splitter", "How texts become sentences.", "fast")
COSTS = option(
    "--costs",
    metavar="FILE.csv",
    help="Prices: part,cost[,columns,group,cost_after_group].  [default: 1 a column]",
)
WINDOW = option(
    "--window", type=int, metavar="N", help="The steps of a series in one part.  [default: by its length]"
)
GRID = option("--grid", metavar="RxC", help="Rows and columns of patches.  [default: 5x5]")
PART_TYPE = choice("part_type", "What an image is divided into.", "patches")
IMAGE_SET = option("--image-set", metavar="NAME", help="The split of a VOCdevkit, such as train or val.")
LABELLED_DATA = (TEXT, LABEL, IMAGE_SET, MIN_PARTS, MAX_PARTS, STRICT, MAX_SKIPPED)
JOBS = option("--jobs", type=int, metavar="N", help="Cores to use.  [default: all]")
SCHEDULER = option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, whose workers share your files."
)
JSON = option("--json", "as_json", is_flag=True, help="Print JSON.")
QUIET = option("-q", "--quiet", is_flag=True, help="Show no progress. Notices and warnings remain.")

POINT = (
    option(
        "--spend",
        metavar="AMOUNT",
        help="This much an item on average (12.5), or this share of the whole bill (40%).",
    ),
    option("--lambda", "lam", type=float, metavar="L", help="Minimise loss + L x cost / full cost."),
    option(
        "--max-drop",
        metavar="SHARE",
        help="With 95% confidence, at most this much worse than acquiring everything.",
    ),
    option(
        "--budget",
        metavar="AMOUNT",
        help="Never more than this on one item (30, or 50% of its own full cost).",
    ),
    option(
        "--accuracy",
        metavar="SHARE",
        help="With a hierarchy: back off to coarser labels to stay this accurate.",
    ),
)
POINT_TITLE = "Point on the frontier (default: the cheapest within one point of the best)"


def check_file(name: str, path: str | None, suffixes: tuple[str, ...], inputs: Sequence[str | Path]) -> None:
    """For an option that names a further file to write."""
    from aia.runtime.atomic import check_output

    if path is not None:
        if not path.lower().endswith(suffixes):
            raise UsageError(
                f"{name} writes {suffixes[0][1:].upper()}, so {path} should end in {suffixes[0]}."
            )
        check_output(path, map(Path, inputs))


def take_point(options: dict[str, Any]) -> dict[str, Any]:
    """Removes the options that pick a point from a command's options, and returns them."""
    return {name: options.pop(name) for name in (str(make().name) for make in POINT)}
