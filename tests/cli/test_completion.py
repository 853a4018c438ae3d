"""The Tab key offers commands, options, choices and file names."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest

from aia.cli.main import run


@pytest.fixture
def offered(capsys, monkeypatch):
    def offer(line):
        monkeypatch.setenv("_AIA_COMPLETE", "bash_complete")
        monkeypatch.setenv("COMP_WORDS", line)
        monkeypatch.setenv("COMP_CWORD", str(line.count(" ")))
        assert run([]) == 0
        return capsys.readouterr().out.split()

    return offer


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("aia ev", ["plain,eval"]),
        ("aia train --rol", ["plain,--rollin", "plain,--rollout"]),
        ("aia train --help-", ["plain,--help-all"]),
        ("aia train --help-all --task t", ["plain,text", "plain,table"]),
        ("aia train --task = ta", ["plain,table"]),
        ("aia train --task=ta", ["plain,--task=table"]),
        ("aia reproduce or", ["plain,orthants"]),
        ("aia predict m", ["file,m"]),
        ("aia predict m.aia a.csv ", ["file,"]),
        ("aia train a.csv --costs p", ["file,p"]),
        ("aia train a.csv -o ", ["file,"]),
        ("aia train a.csv --cache-dir ", ["dir,"]),
        ("aia train a.csv --label ", []),
    ],
)
def test_what_is_offered(offered, line, expected):
    assert offered(line) == expected


def test_an_unknown_shell_is_told_the_known_ones(capsys, monkeypatch):
    monkeypatch.setenv("_AIA_COMPLETE", "bash")
    assert run([]) == 2
    assert "zsh_source" in capsys.readouterr().err


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_the_line_of_the_manual_works_in_bash(tmp_path):
    (tmp_path / "aia").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m aia "$@"\n')
    (tmp_path / "aia").chmod(0o755)
    script = """eval "$(_AIA_COMPLETE=bash_source aia)"; COMP_WORDS=(aia cal); COMP_CWORD=1
    $(complete -p aia | grep -o '_aia[a-z_]*') aia; echo $COMPREPLY"""
    variables = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=variables) == b"calibrate\n"
