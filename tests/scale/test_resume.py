"""Checkpoints, the cache folder and --jobs."""

import os
import shutil
import subprocess
import time

import pytest

import aia
from aia.runtime.checkpoints import Checkpoints, check_space, run_folder
from tests.support import command, reviews, run_aia


def test_after_a_kill_resume_gives_the_model_of_an_unbroken_run(corpus, tmp_path):
    cache = tmp_path / "cache"
    arguments = "train", corpus, "--lambda", 0.1, "--cache-dir", cache
    with subprocess.Popen(
        command(*arguments, "-o", tmp_path / "resumed.aia"), stderr=subprocess.DEVNULL
    ) as process:
        while not list(cache.glob("*/*/predictor.checkpoint")):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert "Resuming." in run_aia(*arguments, "-o", tmp_path / "resumed.aia", "--resume", "--jobs", 1).stderr
    assert not list(cache.glob("*/*"))
    run_aia(*arguments, "-o", tmp_path / "unbroken.aia", "--jobs", 2)
    assert (tmp_path / "resumed.aia").read_bytes() == (tmp_path / "unbroken.aia").read_bytes()


@pytest.mark.parametrize(
    ("identity", "inputs", "resume", "kept"),
    [
        ("run", "v1", True, 7),
        ("run", "v1", False, None),
        ("run", "v2", True, None),
        ("other options", "v1", True, None),
    ],
)
def test_only_the_same_run_on_the_same_inputs_resumes(tmp_path, identity, inputs, resume, kept):
    with pytest.raises(KeyboardInterrupt), run_folder(tmp_path, "run", "v1", resume=False) as folder:
        Checkpoints(folder).save("step", 7)
        raise KeyboardInterrupt
    with run_folder(tmp_path, identity, inputs, resume) as folder:
        assert Checkpoints(folder).load("step") == kept


def test_a_checkpoint_of_other_code_starts_afresh_with_a_notice(tmp_path, caplog):
    with pytest.raises(KeyboardInterrupt), run_folder(tmp_path, "run", "v1", resume=False) as folder:
        Checkpoints(folder).save("step", 7)
        (folder / "code").write_text("the checksum of another layout")
        raise KeyboardInterrupt
    with caplog.at_level("INFO", "aia"), run_folder(tmp_path, "run", "v1", resume=True) as folder:
        assert Checkpoints(folder).load("step") is None
    assert "another version of aia. Starting from the beginning." in caplog.text


def test_twin_runs_do_not_share_a_folder(tmp_path):
    with run_folder(tmp_path, "run", "", False) as first, run_folder(tmp_path, "run", "", False) as second:
        assert first != second


def test_checkpoints_are_not_read_from_a_folder_that_others_can_write(tmp_path):
    (tmp_path / f"aia-runs-{os.getuid()}").mkdir()
    (tmp_path / f"aia-runs-{os.getuid()}").chmod(0o777)
    with pytest.raises(aia.AiaError, match="Other users can write"):
        aia.train(reviews(20), cache_dir=tmp_path)


def test_too_little_space_is_refused(tmp_path):
    with pytest.raises(aia.AiaError, match=r"needs [\d,.]+ GB or more.*cache_dir="):
        check_space(tmp_path, 2 * shutil.disk_usage(tmp_path).total)


def test_data_in_memory_cannot_be_resumed():
    with pytest.raises(aia.AiaError, match="resume=True needs the data"):
        aia.train(reviews(20), resume=True)


def test_answers_are_the_same_and_in_order_at_any_number_of_jobs(text_model, corpus):
    one, three = (text_model.predict(corpus, keep="id", jobs=jobs) for jobs in (1, 3))
    assert one == three
    assert one["kept"].combine_chunks().field("id").to_pylist() == list(range(120_000))
