"""Carries out `aia reproduce`: checks the request, conducts the experiment and writes its files."""

import glob
import json
import os
import shlex
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from aia.core.errors import AiaError, UsageError
from aia.data.sources import input_files
from aia.data.stated import arguments
from aia.experiments.claims import HELD, NOT_COMPARABLE, NOT_HELD
from aia.experiments.driver import Findings, RunContext
from aia.experiments.registry import EXPERIMENTS
from aia.options.running import DeviceOptions, JobOptions, ResumeOptions
from aia.report.figures.style import png
from aia.report.templates import render
from aia.report.text import table
from aia.runtime.atomic import check_output, write_files
from aia.runtime.checkpoints import run_folder
from aia.runtime.devices import find_device, refuse_gpu
from aia.runtime.executor import executing, serial_linear_algebra

SCHEMA = 1
_THREE_SEEDS = (
    "Each value is the mean of three seeds. Its interval covers both the seeds and the sampling of test rows."
)
_QUICK = (
    "This was a quick run, with one seed and less data. Its intervals leave out the chance in training, and its "
    "verdicts say little about the paper."
)


class ReproduceOptions(JobOptions, DeviceOptions, ResumeOptions, total=False):
    """Where and how an experiment runs."""


@dataclass(frozen=True)
class Request:
    """Everything that an experiment's results depend on."""

    name: str
    data: tuple[Path, ...]
    seed: int
    quick: bool
    reading: dict[str, Any]
    test: tuple[Path, ...] = ()


def reproduce(request: Request, folder: Path, options: ReproduceOptions) -> Findings:
    """Runs an experiment and writes its files into `folder`. Other files there are left alone."""
    _check_data(request.name, request.data, request.test)
    device = options["device"]
    if not EXPERIMENTS[request.name].runs_network:
        refuse_gpu(device, request.name)
    elif device != "auto":
        find_device(device)  # before the images are read
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"Cannot write into {folder}: it is a file. Name a folder with -o.")
    # The folder is made only once there are results, so until then the part of it that exists is checked.
    existing = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    check_output(existing / "results.json", [])

    started, cache_dir = time.monotonic(), Path(options["cache_dir"]) if options["cache_dir"] else None
    name, data, test = request.name, request.data, request.test
    identity = repr(
        replace(request, data=tuple(map(Path.absolute, data)), test=tuple(map(Path.absolute, test)))
    )
    read = input_files([*data, *test]) if data else []
    stamps = repr([(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in read])
    with (
        executing(options["jobs"]) as executor,
        serial_linear_algebra(),
        run_folder(cache_dir, identity, stamps, options["resume"]) as own,
    ):
        run = RunContext(
            data, request.seed, request.quick, own, request.reading, cache_dir, executor, device, test
        )
        experiment = resolve_name(f"aia.experiments.{EXPERIMENTS[name].package}.{name}:{name.capitalize()}")
        findings: Findings = experiment(run, experiment.load(run)).conduct()
        # The checkpoints are still there, so a run that cannot write its files can be resumed.
        write_files(folder, _files(name, run, findings, time.monotonic() - started))
    return findings


def summary(findings: Findings, quick: bool) -> str:
    rows = [(claim.verdict, claim.text, _shown(claim.paper), _shown(claim.ours)) for claim in findings.claims]
    lines = table([("Verdict", "Claim", "Paper", "Ours (95% interval)"), *rows], left=(0, 1, 3))
    about_seeds = _QUICK if quick else _THREE_SEEDS
    return "\n".join([findings.setting, about_seeds, "", *lines, "", f"Claims: {_tally(findings)}."])


def _check_data(name: str, paths: Sequence[Path], test: Sequence[Path]) -> None:
    experiment = EXPERIMENTS[name]
    if test and not experiment.any_corpus:
        raise UsageError(f"{name} does not take --test. Leave it out. {experiment.data or ''}".strip())
    if experiment.data is None:
        if paths:
            raise UsageError(f"{name} generates its own data. Leave out --data.")
        return
    if not paths:
        raise UsageError(f"{name} needs --data PATH. {experiment.data}")
    if len(paths) > 1 and not (experiment.any_corpus or experiment.several_paths):
        raise UsageError(f"{name} takes one path after --data, not {len(paths)}. {experiment.data}")
    for path in (*paths, *test):
        if not (path.exists() or (experiment.any_corpus and glob.glob(str(path), recursive=True))):  # noqa: PTH207
            raise AiaError(f"There is no {path}. {experiment.data}")


def _files(name: str, run: RunContext, findings: Findings, seconds: float) -> dict[str, bytes]:
    pictures = {plot.name: png(plot.figure) for plot in findings.plots}
    data = ["--data", *map(str, run.data)] if run.data else []
    data += [word for path in run.test for word in ("--test", str(path))] + arguments(run.reading)
    command = shlex.join(["aia", "reproduce", name, *data, "--seed", str(run.seed), *["--quick"] * run.quick])
    record = {
        "schema": SCHEMA,
        "experiment": name,
        "paper": EXPERIMENTS[name].paper,
        "seed": run.seed,
        "seeds": list(run.seeds),
        "quick": run.quick,
        "seconds": round(seconds, 1),
        "setting": findings.setting,
        "claims": findings.claims,
        "choices": findings.choices,
        "departures": findings.departures,
        **findings.record,
    }
    page = render(
        "experiment.html",
        "aia.experiments",
        experiment=EXPERIMENTS[name],
        command=command,
        quick=run.quick,
        about_seeds=_QUICK if run.quick else _THREE_SEEDS,
        seconds=seconds,
        findings=findings,
        tally=_tally(findings),
        pictures=pictures,
        shown=_shown,
    )
    return {
        "results.json": json.dumps(record, indent=1, default=_plain, allow_nan=False).encode(),
        **{f"{name}.png": picture for name, picture in pictures.items()},
        "report.html": page.encode(errors="backslashreplace"),
    }


def _tally(findings: Findings) -> str:
    counts = Counter(claim.verdict for claim in findings.claims)
    return ", ".join(f"{counts[own]} {own}" for own in (HELD, NOT_HELD, NOT_COMPARABLE) if counts[own])


def _shown(cell: object) -> str:
    return "" if cell is None else f"{cell:.7g}" if isinstance(cell, float) else str(cell)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else asdict(value)
