"""Runs an experiment, and writes its results.json, figures and report.html."""

import glob
import json
import os
import shlex
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from aia.core.errors import AiaError, UsageError
from aia.experiments.registry import EXPERIMENTS
from aia.experiments.results import HELD, NOT_COMPARABLE, NOT_HELD, Results, Run, shown
from aia.report.figures.style import png
from aia.report.templates import render
from aia.report.text import table
from aia.runtime.atomic import all_or_none, atomic_write, check_output, write_errors
from aia.runtime.executor import serial_linear_algebra

SCHEMA = 1


def reproduce(name: str, run: Run, folder: Path) -> Results:
    """Other files in the folder are left alone."""
    _check_data(name, run.data)
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"Cannot write into {folder}: it is a file. Name a folder with -o.")
    # The folder is made only once there are results, so until then the part of it that exists is checked.
    existing = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    check_output(existing / "results.json", [])

    started = time.monotonic()
    with serial_linear_algebra():
        results: Results = import_module(f"aia.experiments.{EXPERIMENTS[name].package}.{name}").run(run)
    files = _files(name, run, results, time.monotonic() - started)
    with write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with all_or_none():
        for file, content in files.items():
            with atomic_write(folder / file) as stream:
                stream.write(content)
    return results


def summary(results: Results) -> str:
    rows = [(claim.verdict, claim.text, shown(claim.paper), shown(claim.ours)) for claim in results.claims]
    lines = table([("Verdict", "Claim", "Paper", "Ours (95% interval)"), *rows], left=(0, 1, 3))
    return "\n".join([results.setting, "", *lines, "", f"Claims: {_tally(results)}."])


def _check_data(name: str, paths: Sequence[Path]) -> None:
    experiment = EXPERIMENTS[name]
    if experiment.data is None:
        if paths:
            raise UsageError(f"{name} generates its own data. Leave out --data.")
        return
    if not paths:
        raise UsageError(f"{name} needs --data PATH. {experiment.data}")
    if len(paths) > 1 and not experiment.any_corpus:
        raise UsageError(f"{name} takes one path after --data, not {len(paths)}. {experiment.data}")
    for path in paths:
        if not (path.exists() or (experiment.any_corpus and glob.glob(str(path), recursive=True))):  # noqa: PTH207
            raise AiaError(f"There is no {path}. {experiment.data}")


def _files(name: str, run: Run, results: Results, seconds: float) -> dict[str, bytes]:
    pictures = {plot.name: png(plot.figure) for plot in results.plots}
    data = ["--data", *map(str, run.data)] if run.data else []
    data += [
        word for pair in (("--text", run.text), ("--label", run.label)) if pair[1] for word in map(str, pair)
    ]
    command = shlex.join(["aia", "reproduce", name, *data, "--seed", str(run.seed), *["--quick"] * run.quick])
    record = {
        "schema": SCHEMA,
        "experiment": name,
        "paper": EXPERIMENTS[name].paper,
        "seed": run.seed,
        "quick": run.quick,
        "seconds": round(seconds, 1),
        "setting": results.setting,
        "claims": results.claims,
        "departures": results.departures,
        **results.measured,
    }
    page = render(
        "experiment.html",
        experiment=EXPERIMENTS[name],
        command=command,
        quick=run.quick,
        seconds=seconds,
        results=results,
        tally=_tally(results),
        pictures=pictures,
        shown=shown,
    )
    return {
        "results.json": json.dumps(record, indent=1, default=_plain, allow_nan=False).encode(),
        **{f"{name}.png": picture for name, picture in pictures.items()},
        "report.html": page.encode(errors="backslashreplace"),
    }


def _tally(results: Results) -> str:
    counts = Counter(claim.verdict for claim in results.claims)
    return ", ".join(
        f"{counts[verdict]} {verdict}" for verdict in (HELD, NOT_HELD, NOT_COMPARABLE) if counts[verdict]
    )


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else asdict(value)
