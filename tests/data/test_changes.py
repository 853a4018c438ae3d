"""Inputs that change while they are read."""

import os

import pytest

from aia.core.errors import AiaError
from aia.data.sources import open_sources
from tests.processes import ending, started
from tests.support import command

ROWS = "text,label\n" + "The room was superb.,5\n" * 5000


def append(path):
    with path.open("a") as file:
        file.write("More.,1\n")


def rewrite(path):
    path.write_text(ROWS.replace("5", "1"))
    os.utime(path, (1, 1))  # the clock of a file system is coarse


@pytest.mark.parametrize("as_folder", [False, True])
@pytest.mark.parametrize("change", [lambda path: os.truncate(path, 1000), append, rewrite, os.remove])
def test_any_change_is_an_error_that_names_the_file(tmp_path, change, as_folder):
    (path := tmp_path / "a.csv").write_text(ROWS)
    with (
        pytest.raises(AiaError, match=r"a\.csv changed while it was read"),
        open_sources(tmp_path if as_folder else path) as [source],
    ):
        change(path)
        list(source.read(["text"]))


def test_results_may_be_redirected_into_the_folder_that_is_read(tmp_path):
    (tmp_path / "a.csv").write_text(ROWS)
    (tmp_path / "answers.jsonl").touch()
    with open_sources(tmp_path) as [source]:
        append(tmp_path / "answers.jsonl")
        assert sum(map(len, source.read(["text"]))) == 5000


def test_predict_fails_if_the_file_on_its_stdin_is_cut_short(tmp_path, text_model_file):
    (tmp_path / "a.csv").write_text(ROWS)
    with started(command("predict", text_model_file, "-", "--jobs", 1), tmp_path, "< a.csv") as process:
        process.stdout.readline()  # the other answers do not fit the pipe, so it waits
        os.truncate(tmp_path / "a.csv", 1000)
        code, lines = ending(process)
    assert (code, "changed while it was read" in lines[-1]) == (1, True)
