"""The commands themselves, while things go wrong around them."""

import os
import signal
from contextlib import suppress

import pytest
from pyarrow import csv

import aia
from tests.processes import ending, finished, needs_proc, started, wait_for, workers_of
from tests.support import command, reviews


@pytest.fixture
def folder(tmp_path):
    csv.write_csv(reviews(100), tmp_path / "reviews.csv")
    return tmp_path


def test_training_outlives_the_reader_of_its_notices(folder):
    with started(command("train", "reviews.csv", "-o", "m.aia", "--jobs", 1), folder, "2>&1") as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait() == 0
    assert len(aia.load(folder / "m.aia").predict(folder / "reviews.csv")) == 100


def test_a_model_is_not_mixed_with_notices(folder):
    assert finished(command("train", "reviews.csv", "-o", "/dev/stdout"), folder, "> m.aia 2>&1")[0] == 2
    assert "would ruin the model" in (folder / "m.aia").read_text()


def test_predict_writes_its_file_with_every_stream_closed(folder, text_model_file):
    arguments = command("predict", text_model_file, "reviews.csv", "-o", "o.csv")
    assert finished(arguments, folder, "<&- >&- 2>&-")[0] == 0
    assert len(csv.read_csv(folder / "o.csv")) == 100


def test_a_closed_input_is_one_line(folder, text_model_file):
    code, [line] = finished(command("predict", text_model_file, "-"), folder, "<&-")
    assert (code, "Standard input is closed" in line) == (1, True)


def test_a_hang_up_leaves_no_temporary_file(folder, text_model_file):
    with started(command("predict", text_model_file, "-", "-o", "o.csv"), folder) as process:
        wait_for(lambda: list(folder.glob(".o.csv.*")))
        process.send_signal(signal.SIGHUP)
        assert process.wait() == 129
    assert os.listdir(folder) == ["reviews.csv"]  # noqa: PTH208


def holds_a_draft(folder, name):
    """Not the empty file with which an output is checked."""
    with suppress(FileNotFoundError):
        return any(file.stat().st_size for file in folder.glob(f".{name}.*"))


def test_ctrl_c_while_the_plot_is_drawn_leaves_the_old_report(folder, text_model_file):
    (folder / "r.html").write_text("old")
    # Nobody reads this pipe, so the second output waits for ever.
    os.mkfifo(folder / "p.png")
    arguments = command("eval", text_model_file, "reviews.csv", "--report", "r.html", "--plot", "p.png")
    with started(arguments, folder) as process:
        wait_for(lambda: holds_a_draft(folder, "r.html"))
        process.send_signal(signal.SIGINT)
        code, lines = ending(process)
    assert (code, lines[-1]) == (130, "Error: Interrupted. No output file was changed.")
    assert ((folder / "r.html").read_text(), list(folder.glob(".*"))) == ("old", [])


@needs_proc
def test_a_killed_worker_ends_training_in_one_line(folder):
    arguments = command(
        "train", "reviews.csv", "-o", "m.aia", "--paper", "--splitter", "fast", "--jobs", 2, "-q"
    )
    with started(arguments, folder) as process:
        os.kill(wait_for(lambda: workers_of(process))[0], signal.SIGKILL)
        code, lines = ending(process)
    assert (code, len(lines) <= 3, "worker process was killed" in lines[-1]) == (1, True, True), lines
    assert not (folder / "m.aia").exists()


def test_resuming_from_a_truncated_cache_starts_afresh(folder):
    options = "--paper", "--splitter", "fast", "--lambda", 0.1, "--jobs", 1, "--cache-dir", "cache"
    arguments = command("train", "reviews.csv", "-o", "m.aia", *options)
    with started(arguments, folder) as process:
        wait_for(lambda: list(folder.glob("cache/*/*/*.checkpoint")))
        process.kill()
    os.truncate(next(folder.glob("cache/*/*/*.arrow")), 100)
    code, lines = finished([*arguments, "--resume"], folder)
    assert (code, lines[0]) == (
        0,
        "A file of the checkpoint is missing or damaged. Starting from the beginning.",
    )
    assert len(aia.load(folder / "m.aia").predict(folder / "reviews.csv")) == 100
