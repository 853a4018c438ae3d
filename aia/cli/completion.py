"""What the Tab key offers in bash, zsh and fish."""

import re

import click
from click.shell_completion import CompletionItem, shell_complete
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
    if shell_complete(command, {}, "aia", VARIABLE, instruction):
        raise UsageError(
            f'{VARIABLE} cannot be "{instruction}". Give bash_source, zsh_source or fish_source.'
        )
