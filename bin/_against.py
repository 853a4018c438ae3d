"""The times of the checkout as ratios to those of another revision, for `bin/benchmark-speed --against`."""

import shutil
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from _corpus import write_corpus
from _measure import measured, ratio
from _revision import ROOT, check_out, python_using

# Fewer rows train a table's policy for about as long as a text's.
REVIEWS_PER_TABLE_ROW = 50
ONE_BY_ONE = """
import sys, aia
model = aia.load(sys.argv[1])
for _ in range(300):
    model.predict_one("The room was clean. The staff were rude. We left early.", lam=0.05)
"""


def write_table(path: Path, rows: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 8))
    label = values @ 0.7 ** np.arange(8) + rng.normal(0, 0.3, rows) > 0
    pq.write_table(
        pa.table({f"x{place}": own for place, own in enumerate(values.T)} | {"label": label}), path
    )


class Against:
    CASES = ("train", "predict", "start")

    def __init__(self, revision: str, real: Path, folder: Path, rows: int, runs: int) -> None:
        self.revision, self.folder, self.runs = revision, folder, runs
        # Both are copies, compiled beforehand, so that neither starts from a faster disk or a warmer cache.
        self.sides = (
            shutil.copytree(ROOT / "aia", folder / "here" / "aia").parent,
            check_out(revision, folder / "there"),
        )
        for side in self.sides:
            measured([*python_using(side), "-m", "compileall", "-qf", side])
        self.training = {"text": folder / "train.jsonl", "table": folder / "train.parquet"}
        self.fresh = {"text": folder / "fresh.jsonl", "table": folder / "fresh.parquet"}
        write_corpus(real, self.training["text"], rows)
        write_corpus(real, self.fresh["text"], 2 * rows, seed=1)
        write_corpus(real, folder / "one.jsonl", 1)
        write_table(self.training["table"], max(rows // REVIEWS_PER_TABLE_ROW, 100), seed=0)
        write_table(self.fresh["table"], rows // 2, seed=1)

    def race(self, name: str, arguments: Callable[[Path], list], runs: int) -> None:
        """The sides take turns to go first. Each uses the models that it trained."""
        times = {side: [] for side in self.sides}
        for number in range(runs):
            for side in self.sides[:: (-1) ** number]:
                times[side].append(measured([*python_using(side), *arguments(side)]))
        here, there = times.values()
        ours, theirs = (statistics.median(run.cpu_seconds for run in own) for own in (here, there))
        print(f"  {name}: CPU {ratio(here, there, 'cpu_seconds')}, wall {ratio(here, there)} times {self.revision}'s; "
              f"{ours:.2f} against {theirs:.2f} CPU s", flush=True)  # fmt: skip

    def train_command(self, task: str, side: Path) -> list:
        return ["-m", "aia", "train", self.training[task], "-o", side / f"{task}.aia"]

    def predict_command(self, task: str, data: Path, side: Path) -> list:
        return ["-m", "aia", "predict", side / f"{task}.aia", data, "--lambda", 0.05]

    def ensure_trained(self, task: str) -> None:
        for side in self.sides:
            if not (side / f"{task}.aia").exists():
                measured([*python_using(side), *self.train_command(task, side)])

    def train(self) -> None:
        for task in self.training:
            self.race(task, partial(self.train_command, task), self.runs)

    def predict(self) -> None:
        for task, data in self.fresh.items():
            self.ensure_trained(task)
            self.race(task, partial(self.predict_command, task, data), self.runs)
        self.race("300 texts, one by one", lambda side: ["-c", ONE_BY_ONE, side / "text.aia"], self.runs)

    def start(self) -> None:
        self.ensure_trained("text")
        # These are short, and so noisier.
        runs = 3 * self.runs
        self.race("aia --help", lambda side: ["-m", "aia", "--help"], runs)
        self.race("one prediction", partial(self.predict_command, "text", self.folder / "one.jsonl"), runs)
