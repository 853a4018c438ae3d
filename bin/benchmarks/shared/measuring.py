"""Measures the time and memory of whole processes, and prints tables of figures."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import numpy as np

from aia.report.text import table

AIA = [sys.executable, "-m", "aia"]
ONE_CORE, TWO_CORES = (set(sorted(os.sched_getaffinity(0))[:count]) for count in (1, 2))


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    # The peak of the resident memory of the process and its workers together, sampled five times a second.
    megabytes: float


def resident_bytes(pid: int) -> int:
    """Reads the memory of a process and its children from /proc. The peak from `wait4` would include the parent's."""
    with suppress(OSError):  # it may have just ended
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        children = " ".join(file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children"))
        return own + sum(resident_bytes(int(child)) for child in children.split())
    return 0


def peak_bytes(pid: int, ended: Event) -> int:
    peak = 0
    while not ended.wait(0.2):
        peak = max(peak, resident_bytes(pid))
    return peak


def measured(command: list, cores: set[int] | None = None) -> Measurement:
    """Runs a command on these cores. The benchmark ends if the command fails."""

    def pin() -> None:
        os.sched_setaffinity(0, cores or os.sched_getaffinity(0))

    with (
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as errors,
        ThreadPoolExecutor(1) as watcher,
    ):
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors, preexec_fn=pin)
        peak = watcher.submit(peak_bytes, process.pid, ended := Event())
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            ended.set()
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{errors.read().decode()}")
    return Measurement(seconds, usage.ru_utime + usage.ru_stime, peak.result() / 2**20)


def ratio(above: list[Measurement], below: list[Measurement], clock: str = "seconds") -> str:
    return ratio_of_times(*([getattr(run, clock) for run in runs] for runs in (above, below)))


def ratio_of_times(above: Sequence[float], below: Sequence[float]) -> str:
    """Gives the median and the range of each round's ratio, in which a shared machine's drift mostly cancels."""
    ratios = [one / other for one, other in zip(above, below, strict=True)]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def at_cost(curve: list[dict], cost: float, field: str) -> float:
    """Interpolates one field of an evaluation's curve."""
    return float(np.interp(cost, [point["cost"] for point in curve], [point[field] for point in curve]))


# Rows of figures by name, as one seed measured them.
Figures = dict[str, Sequence[float]]


def show_means(title: str, header: list[str], runs: list[Figures], digits: int = 2, note: str = "") -> None:
    """Prints a table of each row's mean over the runs. NaN leaves a cell empty."""
    means = {name: np.mean([run[name] for run in runs], axis=0) for name in runs[0]}
    rows = [
        [name, *("" if np.isnan(value) else f"{value:.{digits}f}" for value in values)]
        for name, values in means.items()
    ]
    print(f"\n{title}", *table([["", *header], *rows]), *[f"  {note}"] * bool(note), sep="\n", flush=True)
