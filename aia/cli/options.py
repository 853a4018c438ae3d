"""How commands take their options, show them in help and complete them, and the options that they share."""

import copy
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, get_args

import click
from click.shell_completion import CompletionItem, ShellComplete, get_completion_class
from click.types import StringParamType

from aia.core.errors import UsageError
from aia.core.wording import flag
from aia.options.declaration import declared
from aia.options.point import PointOptions
from aia.options.running import DeviceOptions

if TYPE_CHECKING:
    from click.types import OptionHelpExtra

Function = TypeVar("Function", bound=Callable[..., Any])
COMPLETION_VARIABLE = "_AIA_COMPLETE"
_WHOLE_HELP = "aia.whole_help"
_OTHER = "Other"


def _show_whole_help(context: click.Context, _: click.Parameter, given: bool) -> None:
    if given and not context.resilient_parsing:
        context.meta[_WHOLE_HELP] = True
        click.echo(context.get_help())
        context.exit()


def _help_all(help: str) -> click.Option:
    return click.Option(
        ["--help-all"], is_flag=True, is_eager=True, expose_value=False, callback=_show_whole_help, help=help
    )


_COMMAND_HELP_ALL = _help_all("Show every option.")


class Command(click.Command):
    """A command whose --help shows the options named in `common`. --help-all shows every one, by section."""

    def __init__(self, *arguments: Any, common: Sequence[str] = (), **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        by_name = {parameter.name: parameter for parameter in self.params}
        self.common = [by_name[name] for name in common]
        for parameter in self.params:
            if isinstance(parameter, click.Argument) and parameter.type is click.STRING:
                parameter.type = _FILE

    def invoke(self, ctx: click.Context) -> Any:
        """Runs the command, after calling the context's object if there is one."""
        if ctx.obj:
            ctx.obj()
        return super().invoke(ctx)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), _COMMAND_HELP_ALL]

    def get_help_option(self, ctx: click.Context) -> click.Option | None:
        if option := super().get_help_option(ctx):
            option.help = "Show the common options."
        return option

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if not ctx.meta.get(_WHOLE_HELP):
            if self.common:
                _write_section(ctx, formatter, "Common options", self.common)
            if any(isinstance(own, click.Option) for own in self.params):
                formatter.write_paragraph()
                formatter.write_text(f"For the other options, run: {ctx.command_path} --help-all")
            return
        options = [option for option in self.get_params(ctx) if isinstance(option, click.Option)]
        for title, members in groupby(options, lambda option: getattr(option, "section", _OTHER)):
            _write_section(ctx, formatter, title, list(members))


class Commands(click.Group):
    """A group that lists its commands in their order of use. Its --help-all includes that of each command."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.params.append(_help_all("Show every option of every command."))

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)
        if ctx.meta.get(_WHOLE_HELP):
            _write_section(ctx, formatter, "Options", self.get_params(ctx))

    def get_help(self, ctx: click.Context) -> str:
        shown = self.commands.items() if ctx.meta.get(_WHOLE_HELP) else ()
        of_commands = (command.get_help(click.Context(command, ctx, name)) for name, command in shown)
        return "\n\n".join([super().get_help(ctx), *of_commands])


def _write_section(
    context: click.Context, formatter: click.HelpFormatter, title: str, options: Sequence[click.Parameter]
) -> None:
    with formatter.section(title):
        formatter.write_dl([record for option in options if (record := option.get_help_record(context))], 20)


class _PathName(StringParamType):
    """A path that stays as typed, since it may be a glob or `-`. The shell completes it as a `file` or a `dir`."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        return [CompletionItem(incomplete, type=self._kind)]


_FILE, _FOLDER = _PathName("file"), _PathName("dir")


def _path_type(metavar: str | None) -> StringParamType | None:
    """Returns the type that completes an option's value as a path, if its metavar names a file or a folder."""
    words = set(re.findall("[A-Z]+", metavar or ""))
    return _FILE if words & {"FILE", "PATH", "MODEL", "DATA", "NEW"} else _FOLDER if "DIR" in words else None


def complete(command: click.Command, instruction: str) -> None:
    """Prints the shell's completion script, or the completions that this script asks for."""
    shell, _, wanted = instruction.partition("_")
    kind = get_completion_class(shell)
    if kind is None or wanted not in ("source", "complete"):
        raise UsageError(
            f'{COMPLETION_VARIABLE} cannot be "{instruction}". Give bash_source, zsh_source or fish_source.'
        )
    completer = kind(command, {}, "aia", COMPLETION_VARIABLE)
    click.echo(completer.source() if wanted == "source" else "\n".join(_offers(completer)))


def _offers(completer: ShellComplete) -> list[str]:
    """Lists the completions of the current word.

    In --task=ta, bash makes a word of the = sign, while zsh and fish replace the whole by what is offered.
    """
    words, begun = completer.get_completion_args()
    option = begun[: begun.find("=") + 1] if begun.startswith("--") else ""
    items = completer.get_completions([word for word in words if word != "="], begun)
    for item in items:
        if item.type == "plain":
            item.value = option + item.value
    return list(map(completer.format_completion, items))


class SectionedOption(click.Option):
    """An option that belongs to a section of --help-all, and refuses an empty value."""

    section = _OTHER

    def __init__(self, *names: Any, may_be_empty: bool = False, **settings: Any) -> None:
        super().__init__(*names, **settings)
        self._may_be_empty = may_be_empty
        if self.type is click.STRING:
            self.type = _path_type(self.metavar) or self.type

    def get_help_extra(self, ctx: click.Context) -> "OptionHelpExtra":
        extra = super().get_help_extra(ctx)
        extra.pop("range", None)  # such as [x>=0]
        return extra

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        # An unset shell variable must not pass for a choice.
        if not self._may_be_empty and (value == "" or (self.multiple and "" in (value or ()))):
            raise click.BadParameter("it is empty. Give a value, or leave the option out", ctx, self)
        return super().type_cast_value(ctx, value)


def section(title: str, *options: SectionedOption) -> Callable[[Function], Function]:
    """Returns a decorator that adds options to a command, under one title in --help-all."""

    def decorate(function: Function) -> Function:
        # click collects decorators from the bottom up. Commands share options, so each gets a copy.
        for member in map(copy.copy, reversed(options)):
            member.section = title
            vars(function).setdefault("__click_params__", []).append(member)
        return function

    return decorate


def option(*names: str, help: str, **settings: Any) -> SectionedOption:
    return SectionedOption(names, help=help, **settings)


def options_of(kind: type, *names: str) -> list[SectionedOption]:
    """Returns the named options of a declaration in `aia.options`, or all of them."""
    return [_from_declaration(kind, name) for name in names or declared(kind)]


def options_without(kind: type, left_out: Collection[str]) -> list[SectionedOption]:
    """Returns the options of a declaration, apart from those that do not apply to a command."""
    return options_of(kind, *(name for name in declared(kind) if name not in left_out))


def hidden_options(kind: type, names: Iterable[str]) -> list[SectionedOption]:
    """Returns options that a command accepts, since a release's manual listed them, but does not show in its help."""
    options = options_of(kind, *names)
    for own in options:
        own.hidden = True
    return options


def _from_declaration(kind: type, name: str) -> SectionedOption:
    annotation, declaration = declared(kind)[name]
    accepted = get_args(annotation) or (annotation,)
    settings: dict[str, Any] = {"metavar": declaration.metavar, "multiple": declaration.repeatable}
    if annotation is bool:
        settings = {"is_flag": True}
    elif annotation == bool | None:
        return option(f"{flag(name)}/{flag('no_' + name)}", name, default=None, help=declaration.description)
    elif declaration.choices:
        settings["type"] = click.Choice(declaration.choices)
    else:
        settings["type"] = next((plain for plain in (str, float, int) if plain in accepted), str)
    if declaration.default is not None:
        settings["default"] = declaration.default
    return option(
        flag(name), name, help=declaration.description, may_be_empty=declaration.may_be_empty, **settings
    )


POINT = section(
    "How much to buy (default: the least that comes within a percentage point of the best)",
    *options_of(PointOptions),
)
ROWS_OUTPUT = option(
    "-o",
    "--output",
    metavar="PATH",
    help="A .csv, .jsonl or .parquet file, or DIR/ for a folder of Parquet files.  [default: JSON Lines on stdout]",
)
JSON = option("--json", "as_json", is_flag=True, help="Print JSON.")
[DEVICE] = options_of(DeviceOptions)
QUIET = option("-q", "--quiet", is_flag=True, help="Show only results, warnings and errors.")


def rows_output(output: str | None, model: str, data: Sequence[str]) -> str:
    """Returns where rows are to go, after checking that it can be written and is none of the inputs."""
    from aia.data.sources import input_files
    from aia.runtime.atomic import check_output
    from aia.runtime.outputs import STDOUT, descriptor_of

    if output is None or descriptor_of(output) == STDOUT:
        output = "-"
    check_output(output, [Path(model), *input_files(data)])
    return output


def check_file(name: str, path: str | None, suffixes: tuple[str, ...], inputs: Sequence[str | Path]) -> None:
    """Checks that the file named by the option `name` has the right suffix, and can be written."""
    from aia.runtime.atomic import check_output

    if path is None:
        return
    if not path.lower().endswith(suffixes):
        raise UsageError(f"{name} writes {suffixes[0][1:].upper()}, so {path} should end in {suffixes[0]}.")
    check_output(path, map(Path, inputs))
