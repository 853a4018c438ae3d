"""--help fits a screen, --help-all leaves nothing out, and neither waits for a heavy library."""

import re
import subprocess
import sys

import click
import pytest

from aia.cli.main import cli, run


@pytest.fixture
def shown(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    def show(*arguments):
        assert run(list(arguments)) == 0
        return capsys.readouterr().out

    return show


@pytest.mark.parametrize("command", [[], *([name] for name in cli.commands)], ids=str)
def test_help_fits_a_screen_with_an_example_and_points_to_the_rest(shown, command):
    lines = shown(*command, "--help").splitlines()
    call = " ".join(["aia", *command])
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert any(f"  {call} " in line for line in lines[1:] if "--help-all" not in line)
    assert lines[-1].endswith(f"{call} --help-all") == (command != ["examples"])  # which has no options


@pytest.mark.parametrize("name", cli.commands)
def test_help_all_has_every_option(shown, name):
    options = [option for option in cli.commands[name].params if isinstance(option, click.Option)]
    flags = {flag for option in options if not option.hidden for flag in option.opts}
    for whole in (shown(name, "--help-all"), shown("--help-all").partition(f"Usage: aia {name} ")[2]):
        assert flags <= set(whole.replace(",", " ").split())
    assert "--quiet" not in shown(name, "--help")


# The options that need a kind of data, and the commands that take no such data.
NEEDS = {
    "images": ("--image-set", "label count next reproduce"),
    "series": ("--series-id --time", "label count next reproduce"),
    "tables": ("--category --number", "label count reproduce"),
    "numbers": ("--decimal", "label count"),
    "dates": ("--date-order", "label reproduce"),
    "texts": ("--text", "next"),
    "true labels": ("--label --min-parts --max-parts", "predict next label count"),
}


@pytest.mark.parametrize("name", cli.commands)
def test_help_shows_only_the_options_that_apply(shown, name):
    listed = set(re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", shown(name, "--help-all")))
    useless = {flag for flags, names in NEEDS.values() if name in names.split() for flag in flags.split()}
    hidden = {flag for own in cli.commands[name].params if getattr(own, "hidden", False) for flag in own.opts}
    assert "--help-all" in listed and not listed & useless
    assert hidden <= useless


def test_help_loads_no_heavy_library():
    code = (
        "import sys; from aia.cli.main import run; run(['--help-all']); run(['train', '--help']);"
        "sys.exit(' '.join({'numpy', 'pyarrow'} & sys.modules.keys()) or None)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b""
