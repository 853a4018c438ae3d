"""What a user is told of a library that is not installed."""

import shlex
import sys
from configparser import ConfigParser
from pathlib import Path

import pytest

import aia
from aia.runtime.extras import require


def test_the_advice_needs_no_clone_and_reaches_this_environment(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/my tools/python")
    setup = ConfigParser()
    setup.read(Path(__file__).parents[2] / "setup.cfg")
    with pytest.raises(aia.AiaError, match="Reading it needs the stats extra") as refusal:
        require("a_library_that_is_absent", "stats", "Reading it")
    command = shlex.split(str(refusal.value).partition("Run: ")[2])
    assert command == ["/my tools/python", "-m", "pip", "install", f"{setup['metadata']['name']}[stats]"]
