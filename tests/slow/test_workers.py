import os
import signal

import pytest

from tests.processes import ending, finished, needs_proc, probe, started, wait_for, workers_of

pytestmark = needs_proc

# Each worker leaves a file when it has its piece, and then never finishes.
ENDLESS = """
from aia.runtime.executor import Executor
def work(piece):
    open(f"busy-{piece}", "w").close()
    time.sleep(3600)
list(Executor(2).map(work, range(2)))
"""
ENDLESS_IN_FORKS = ENDLESS.replace("executor import Executor", "workers import map_in_forks").replace(
    "Executor(2).map(work, range(2))", "map_in_forks(2, work, iter(range(9)))"
)


@pytest.fixture(params=[ENDLESS, ENDLESS_IN_FORKS], ids=["workers", "forks"])
def busy(request, tmp_path):
    with started(probe(request.param), tmp_path) as process:
        wait_for(lambda: len(list(tmp_path.glob("busy-*"))) == 2)
        yield process


def test_a_killed_worker_is_one_line_with_the_likely_cause(busy):
    os.kill(workers_of(busy)[0], signal.SIGKILL)
    code, [line] = ending(busy)
    assert code == 1
    assert "memory" in line


def test_workers_end_with_a_killed_main_process(busy):
    assert len(workers_of(busy)) == 2
    busy.kill()
    assert ending(busy) == (-signal.SIGKILL, [])
    wait_for(lambda: not workers_of(busy))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_to_the_whole_job_ends_it_quietly(busy, number):
    os.killpg(busy.pid, number)
    assert ending(busy) == (128 + number, [])


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_as_the_workers_start_is_one_line(tmp_path, workers):
    with started(probe(ENDLESS), tmp_path) as process:
        wait_for(lambda: len(workers_of(process)) >= workers)
        os.killpg(process.pid, signal.SIGINT)
        assert ending(process) == (130, ["Error: Interrupted. No output file was changed."])


def test_results_that_are_left_unused_end_the_work_quietly(tmp_path):
    body = "from aia.runtime.executor import Executor\nnext(Executor(2).map(time.sleep, [0, 3600, 3600]))"
    assert finished(probe(body), tmp_path) == (0, [])


def test_after_a_signal_a_failing_thread_is_still_reported(tmp_path):
    body = """
import threading
try:
    signal.raise_signal(signal.SIGINT)
finally:
    thread = threading.Thread(target=lambda: 1 / 0)
    thread.start()
    thread.join()
"""
    code, notices = finished(probe(body), tmp_path)
    assert code == 130
    assert "ZeroDivisionError: division by zero" in notices
