"""Real processes to signal, and waiting for conditions rather than for times."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support import ROOT

PATIENCE = 180
needs_proc = pytest.mark.skipif(
    not Path("/proc/self/stat").exists(), reason="there is no /proc to find workers in"
)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


def probe(body, *arguments):
    """The real command line, with a command that runs `body` and loads nothing heavy."""
    script = f"""
import os, signal, sys, time, click
from aia.cli.main import cli, main
from aia.runtime.atomic import *
cli.add_command(click.Command("probe", callback=lambda: exec({body!r}, globals())))
main()
"""
    return [sys.executable, "-c", script, "probe", *arguments]


@contextmanager
def started(arguments, folder, redirection="", ignoring=()):
    """A job of its own, as a shell would start it. Whatever is left of it is killed at the end."""

    def as_at_a_terminal():
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN if number in ignoring else signal.SIG_DFL)

    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        ["sh", "-c", f'exec "$@" {redirection}', "sh", *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        text=True,
        start_new_session=True,
        preexec_fn=as_at_a_terminal,
        **pipes,
    ) as process:
        try:
            yield process
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def ending(process, stdin=None):
    """The exit code and the lines on stderr, once every process that holds its pipes has ended."""
    _, notices = process.communicate(stdin, timeout=PATIENCE)
    return process.returncode, notices.splitlines()


def finished(arguments, folder, redirection=""):
    with started(arguments, folder, redirection) as process:
        return ending(process)


def workers_of(process):
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if process.pid == os.getsid(int(entry.name)) != int(entry.name):
                command = (entry / "cmdline").read_bytes()
                if b"LokyProcess" in command or b"-c\0\nimport os, signal" in command:  # or a fork of a probe
                    found.append(int(entry.name))
    return found
