"""Several outputs of one run, under real signals."""

import signal
from pathlib import Path

import pytest

from aia.core.errors import AiaError, UsageError
from aia.runtime.atomic import all_or_none, atomic_folder, atomic_write, check_output
from aia.runtime.outputs import recording_outputs
from tests.processes import ending, finished, probe, started

STOPS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
# The process signals itself just before its nth call of the system's function `event` on a draft.
TWO_FILES = """
calls = []
def hook(event, arguments):
    if event == {event!r} and ".tmp" in str(arguments[:2]):
        calls.append(event)
        if len(calls) == {nth}:
            os.kill(os.getpid(), {number:d})
sys.addaudithook(hook)
with all_or_none():
    for name in "ab":
        with atomic_write(name) as file:
            file.write(b"new")
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        Path(name).write_text("old")
    return tmp_path


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("number", STOPS)
@pytest.mark.parametrize(
    ("event", "nth", "content", "message"),
    [
        ("open", 2, "old", "Interrupted. No output file was changed."),
        ("os.rename", 1, "new", "Interrupted after writing to a, b."),
        ("os.rename", 3, "new", "Interrupted after writing to a, b."),
    ],
)
def test_a_signal_leaves_both_outputs_or_neither_and_says_which(folder, number, event, nth, content, message):
    code, lines = finished(probe(TWO_FILES.format(event=event, nth=nth, number=number)), folder)
    assert (code, lines) == (128 + number, [f"Error: {message}"] * (number == signal.SIGINT))
    assert contents(folder) == {"a": content, "b": content}


def test_under_nohup_a_hang_up_changes_nothing(folder):
    body = TWO_FILES.format(event="open", nth=2, number=signal.SIGHUP)
    with started(probe(body), folder, ignoring=[signal.SIGHUP]) as process:
        assert ending(process) == (0, [])
    assert contents(folder) == {"a": "new", "b": "new"}


def test_a_rename_that_fails_undoes_the_earlier_ones(folder):
    with pytest.raises(AiaError, match="Cannot write last"), all_or_none():
        for name in ("a", "fresh", "last"):
            with atomic_write(name) as file:
                file.write(b"new")
        Path("last").mkdir()
    Path("last").rmdir()
    assert contents(folder) == {"a": "old", "b": "old"}


def test_a_folder_waits_for_the_other_outputs_and_a_cache_does_not(folder):
    with pytest.raises(KeyboardInterrupt), all_or_none():
        with atomic_folder("shards") as draft:
            (draft / "part").touch()
        with atomic_write("a", is_output=False) as file:
            file.write(b"new")
        raise KeyboardInterrupt
    assert contents(folder) == {"a": "new", "b": "old"}


def test_two_outputs_cannot_be_one_file(folder):
    Path("link").symlink_to("a")
    with recording_outputs(), pytest.raises(UsageError, match="a and link are one file"):
        check_output("a", [])
        check_output("link", [])


@pytest.mark.parametrize("name", ["loop", "loop/", "loop/inside"])
def test_a_loop_of_links_is_refused(folder, name):
    Path("loop").symlink_to("loop")
    with pytest.raises(UsageError, match="symbolic links"):
        check_output(name, [])
    with pytest.raises(AiaError, match="symbolic links"), atomic_write(name):
        pass
