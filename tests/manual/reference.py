"""Writes the command reference, docs/commands.md. Run: python -m tests.manual.reference"""

import inspect
from itertools import groupby

import click

from aia.cli.main import cli
from tests.support import ROOT

PAGE = ROOT / "docs/commands.md"
OPENING = """# Commands

This page is made from the commands' own help. `DATA` is a file, a folder, a glob or `-`.
`aia COMMAND --help` shows the common options, which are in bold here, and `--help-all` shows them all.

## Completion

With one line in the shell's start-up file, Tab completes commands, options, choices and file names. `aia` has to be
on the `PATH` by then.

| File | Line |
| --- | --- |
| `~/.bashrc` (bash 4.4 or later) | `eval "$(_AIA_COMPLETE=bash_source aia)"` |
| `~/.zshrc`, after `compinit` | `eval "$(_AIA_COMPLETE=zsh_source aia)"` |
| `~/.config/fish/completions/aia.fish` | `_AIA_COMPLETE=fish_source aia \\| source` |
"""


def row(option: click.Option, context: click.Context) -> str:
    names = ", ".join(option.opts) + ("" if option.is_flag else f" {option.make_metavar(context)}")
    default = f" [default: {option.default}]" if option.show_default else " [required]" * option.required
    shown = f"**`{names}`**" if option in context.command.common else f"`{names}`"
    cells = shown, " ".join(f"{option.help}{default}".split())
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def entry(name: str, command: click.Command) -> str:
    context = click.Context(command)
    description, _, examples = inspect.cleandoc(command.help or "").partition("\n\b\n")
    lines = [
        f"## aia {name}",
        "",
        f"`{' '.join(['aia', name, *command.collect_usage_pieces(context)]).strip()}`",
    ]
    lines += ["", description.strip()]
    if examples:
        lines += ["", "```", examples, "```"]
    options = [option for option in command.params if isinstance(option, click.Option) and not option.hidden]
    for title, members in groupby(options, lambda option: option.section):
        lines += ["", f"| {title} | |", "| --- | --- |", *(row(option, context) for option in members)]
    return "\n".join(lines)


def reference() -> str:
    return OPENING + "\n" + "\n\n".join(entry(name, command) for name, command in cli.commands.items()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
