"""The checkout beside another revision, for `bin/benchmark-speed --against`.

Each module `bin/_against_*.py` adds its `CASES`: a name, and a function that is given the `Against`.
"""

import importlib
import shutil
import statistics
from collections.abc import Callable
from pathlib import Path

from _measure import ONE_CORE, measured, ratio
from _revision import ROOT, check_out, python_using


class Against:
    """`data` holds tables/ and reviews/, and `folder` is for the cases' own files."""

    def __init__(self, revision: str, data: Path, folder: Path, rows: int, runs: int) -> None:
        self.revision, self.data, self.folder, self.rows, self.runs = revision, data, folder, rows, runs
        # Both are copies, compiled beforehand, so that neither starts from a faster disk or a warmer cache.
        self.sides = (
            shutil.copytree(ROOT / "aia", folder / "here" / "aia").parent,
            check_out(revision, folder / "there"),
        )
        for side in self.sides:
            measured([*python_using(side), "-m", "compileall", "-qf", side])

    def rounds(self, measure: Callable[[Path], object], runs: int | None = None) -> list[list]:
        """What each side's folder gave in each round. The sides take turns to go first."""
        found = {side: [] for side in self.sides}
        for number in range(runs or self.runs):
            for side in self.sides[:: (-1) ** number]:
                found[side].append(measure(side))
        return list(found.values())

    def race(self, name: str, arguments: Callable[[Path], list], runs: int | None = None) -> None:
        """Python runs on one core, with the arguments for each side's folder."""
        here, there = self.rounds(
            lambda side: measured([*python_using(side), *arguments(side)], ONE_CORE), runs
        )
        ours, theirs = (statistics.median(run.cpu_seconds for run in own) for own in (here, there))
        peak, their_peak = (max(run.megabytes for run in own) for own in (here, there))
        print(f"  {name}: {ratio(there, here, 'cpu_seconds')} times as fast as {self.revision} in CPU time, "
              f"{ratio(there, here)} in wall time; {ours:.2f} against {theirs:.2f} CPU s; "
              f"{peak:.0f} against {their_peak:.0f} MB", flush=True)  # fmt: skip

    def race_training(self, name: str, model: str, *arguments) -> None:
        self.race(name, lambda side: ["-m", "aia", "train", *arguments, "-o", side / model])

    def ensure_trained(self, model: str, *arguments) -> None:
        """Each side gets a model of its own by that name, in its folder."""
        for side in self.sides:
            if not (side / model).exists():
                measured([*python_using(side), "-m", "aia", "train", *arguments, "-o", side / model])


def registered_cases() -> dict[str, Callable[[Against], None]]:
    modules = (importlib.import_module(path.stem) for path in sorted(ROOT.glob("bin/_against_*.py")))
    return {name: case for module in modules for name, case in module.CASES.items()}
