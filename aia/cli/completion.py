"""What the Tab key offers in bash, zsh and fish."""

import re

import click
from click.shell_completion import CompletionItem, ShellComplete, get_completion_class
from click.types import StringParamType

from aia.core.errors import UsageError

VARIABLE = "_AIA_COMPLETE"


class _Name(StringParamType):
    """Stays as it was typed, since it may be a glob or `-`. The shell completes it as a `file` or a `dir`."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        return [CompletionItem(incomplete, type=self._kind)]


FILE, FOLDER = _Name("file"), _Name("dir")


def path_type(metavar: str | None) -> StringParamType | None:
    """For an option whose value the help calls a file or a folder."""
    words = set(re.findall("[A-Z]+", metavar or ""))
    return FILE if words & {"FILE", "PATH", "MODEL", "DATA", "NEW"} else FOLDER if "DIR" in words else None


def complete(command: click.Command, instruction: str) -> None:
    """Prints the shell's script, or the words that the script asks for."""
    shell, _, wanted = instruction.partition("_")
    kind = get_completion_class(shell)
    if kind is None or wanted not in ("source", "complete"):
        raise UsageError(
            f'{VARIABLE} cannot be "{instruction}". Give bash_source, zsh_source or fish_source.'
        )
    completer = kind(command, {}, "aia", VARIABLE)
    click.echo(completer.source() if wanted == "source" else "\n".join(_offers(completer)))


def _offers(completer: ShellComplete) -> list[str]:
    """In --task=ta, bash makes a word of the = sign, and the others replace the whole of it by what is offered."""
    words, begun = completer.get_completion_args()
    option = begun[: begun.find("=") + 1] if begun.startswith("--") else ""
    items = completer.get_completions([word for word in words if word != "="], begun)
    for item in items:
        if item.type == "plain":
            item.value = option + item.value
    return list(map(completer.format_completion, items))
