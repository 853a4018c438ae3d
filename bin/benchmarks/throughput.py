"""Time and memory on a million reviews, beside fastText on the same raw file and the same cores.

Whole processes run in turn. DATA holds reviews/hotels-train.parquet, whose sentences are recombined into a corpus of
any size. The cases passes and cluster show what the speed costs in accuracy, on that file and hotels-test.parquet.
Needs the bench and cluster extras, two quiet cores and, for growth, 20 GB of disk.
"""

import statistics
import sys
from functools import cached_property
from pathlib import Path
from unittest.mock import patch

import aia
from benchmarks.shared.command import Job
from benchmarks.shared.measuring import AIA, ONE_CORE, TWO_CORES, Measurement, measured, ratio
from benchmarks.shared.reviews import write_corpus

FASTTEXT = [sys.executable, "-P", Path(__file__).parent / "shared/fasttext_peer.py"]
CASES = ("train", "predict", "everything", "start", "engines", "growth", "paper", "passes", "cluster")
OPTIONS = {"--rows": 1_000_000, "--runs": 3}
# From here on both models have their full tables of weights, so more rows do not change the time to predict.
ROWS_FOR_A_WHOLE_MODEL = 100_000


class Benchmark:
    def __init__(self, real: Path, folder: Path, rows: int, runs: int) -> None:
        self.real, self.folder, self.rows, self.runs = real, folder, rows, runs
        self.model, self.peer, self.scratch = folder / "m.aia", folder / "peer.bin", folder / "scratch.txt"

    def corpus(self, rows: int, seed: int = 0) -> Path:
        path = self.folder / f"{rows}-{seed}.jsonl"
        if not path.exists():
            write_corpus(self.real, path, rows, seed)
        return path

    def race(self, entrants: dict[str, tuple[list, set[int]]]) -> list[list[Measurement]]:
        """Times the entrants in turn, and returns the runs of each, round by round."""
        rounds = [{name: measured(*entrant) for name, entrant in entrants.items()} for _ in range(self.runs)]
        for name in entrants:
            runs = sorted((round[name] for round in rounds), key=lambda run: run.seconds)
            run = runs[len(runs) // 2]
            spread = f"{runs[0].seconds:.2f} to {runs[-1].seconds:.2f}"
            print(
                f"  {name}: {run.seconds:.2f} s ({spread}), CPU {run.cpu_seconds:.1f} s, {run.megabytes:.0f} MB",
                flush=True,
            )
        return [[round[name] for round in rounds] for name in entrants]

    def trainers(self, rows: int) -> dict[str, tuple[list, set[int]]]:
        data = self.corpus(rows)
        return {
            "aia train": ([*AIA, "train", data, "-o", self.model], TWO_CORES),
            "fastText, five epochs": ([*FASTTEXT, "train", data, self.peer, self.scratch], TWO_CORES),
        }

    @cached_property
    def trained(self) -> list[list[Measurement]]:
        return self.race(self.trainers(self.rows))

    def prediction(self, data: Path, *options) -> list:
        """Returns a command that predicts to standard output. With -o, aia would wait for the disk, unlike fastText."""
        if not self.model.exists():
            for trainer in self.trainers(min(self.rows, ROWS_FOR_A_WHOLE_MODEL)).values():
                measured(*trainer)
        return [*AIA, "predict", self.model, data, *options]

    def train(self) -> None:
        ours, theirs = self.trained
        print(f"  aia takes {ratio(ours, theirs)} times fastText's time")
        print(f"  The model is {self.model.stat().st_size / 1e6:.1f} MB")

    def predict(self) -> None:
        data = self.corpus(self.rows, seed=1)
        partly, twice, peer = self.race({
            "40%, one core": (self.prediction(data, "--spend", "40%", "--jobs", 1), ONE_CORE),
            "40%, two cores": (self.prediction(data, "--spend", "40%", "--jobs", 2), TWO_CORES),
            "fastText, one core": ([*FASTTEXT, "predict", data, self.peer, self.scratch], ONE_CORE),
        })  # fmt: skip
        print(
            f"  At 40%, {ratio(peer, partly)} times fastText's rate; {ratio(peer, partly, 'cpu_seconds')} in CPU time"
        )
        work = ratio(twice, partly, "cpu_seconds")
        print(f"  Two jobs, {ratio(partly, twice)} times the rate of one, in {work} times the CPU time")

    def everything(self) -> None:
        data = self.corpus(self.rows, seed=1)
        partly, wholly = self.race(
            {
                f"{share}, one core": (self.prediction(data, "--spend", share), ONE_CORE)
                for share in ("40%", "100%")
            }
        )
        in_cpu_time = ratio(wholly, partly, "cpu_seconds")
        print(f"  At 40%, {ratio(wholly, partly)} times the rate at 100%; {in_cpu_time} in CPU time")

    def start(self) -> None:
        one = self.prediction(self.corpus(1))
        self.race({"aia --help": ([*AIA, "--help"], TWO_CORES), "one prediction": (one, TWO_CORES)})

    def engines(self) -> None:
        train = [*AIA, "train", self.real, "--min-parts", 5, "--max-parts", 10, "-o", self.folder / "e.aia"]
        sweep = measured(train, ONE_CORE).seconds
        lambdas = aia.inspect(self.folder / "e.aia")["lambdas"]
        runs = [
            measured([*train, "--engine", "search", "--lambda", lam], ONE_CORE).seconds for lam in lambdas
        ]
        print(f"  One csoaa sweep: {sweep:.1f} s; {len(runs)} runs of the search engine: {sum(runs):.0f} s, "
              f"{statistics.median(runs):.1f} s each; ratio {sum(runs) / sweep:.1f}")  # fmt: skip

    def growth(self) -> None:
        small = sorted(self.trained[0], key=lambda run: run.seconds)[self.runs // 2]
        large = measured(
            [*AIA, "train", self.corpus(10 * self.rows), "-o", self.folder / "large.aia"], TWO_CORES
        )
        print(f"  {10 * self.rows:,} rows: {large.seconds:.0f} s, {large.seconds / small.seconds:.1f} times as long; "
              f"{large.megabytes:.0f} MB, {large.megabytes / small.megabytes:.2f} times as much")  # fmt: skip

    def paper(self) -> None:
        train = [*AIA, "train", self.corpus(self.rows), "--paper", "-o", self.folder / "p.aia"]
        run = measured([*train, "--lambda", 0.0125], ONE_CORE)
        print(f"  One lambda: {run.seconds:.0f} s, {run.cpu_seconds:.0f} s of CPU, {run.megabytes:.0f} MB")

    def passes(self) -> None:
        self.accuracy("The default")
        for count in (1, 2, 3):
            with patch("aia.predictors.text.ngram.passes_over", return_value=count):
                self.accuracy(f"Passes: {count}")

    def cluster(self) -> None:
        from distributed import LocalCluster

        self.accuracy("One machine")
        for workers in (2, 4):
            local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
            with LocalCluster(n_workers=workers, **local) as cluster:
                self.accuracy(
                    f"{workers} workers", scheduler=cluster.scheduler_address, cache_dir=self.folder
                )

    def accuracy(self, name: str, **options) -> None:
        report = aia.train(self.real, **options).evaluate(
            self.real.with_name("hotels-test.parquet"), spend="40%"
        )
        partly, wholly = (f"{p['accuracy']:.2%} / {p['macro_f1']:.2%}" for p in (report.chosen, report.full))
        print(f"  {name}: accuracy / macro-F1 {partly} at 40%, and {wholly} at 100%", flush=True)


def main(job: Job) -> None:
    benchmark = Benchmark(job.data / "reviews/hotels-train.parquet", job.folder, job.rows, job.runs)
    for case in job.cases:
        print(case, flush=True)
        getattr(benchmark, case)()
