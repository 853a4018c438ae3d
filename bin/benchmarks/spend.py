"""Whether --spend holds on the batch at hand, and what holding it costs in accuracy.

drift    A made-up screen and scan, on new patients whose screen says less. Also on patients like those of training.
medmcqa  A cascade of language models, trained on 300 questions.
prices   The same with each call's own price, and with all prices doubled after training.
books    A model of hotel reviews, on book reviews. Also on other hotels.
thyroid  Only rows like those of training.

Batches are drawn from the test rows. "bill" is in percent of what --spend allows, and "steps in" is the share of the
batches in which a row moved to a cheaper point. "unheld" is the chosen point with each row answered on its own.
"frontier" is the accuracy that the model's points reach on all the test rows, at the mean bill of these batches.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

import aia
from aia.core.amounts import Amount
from aia.model.choice import choose
from aia.report.text import table
from aia.serving.batches import BatchRun
from benchmarks.shared.command import Job

SIZES = (100, 500, 2000)
NEW_PATIENTS = 40_000
HEADINGS = "spend|rows|bill|highest|steps in|rows moved|accuracy|frontier|unheld bill|unheld accuracy"


@dataclass(frozen=True)
class Trial:
    name: str
    model: aia.Model
    rows: pa.Table
    label: str
    spends: list[float | str]


def patients(count: int, seed: int, clarity: float) -> pa.Table:
    rng = np.random.default_rng(seed)
    sign = rng.choice([-1, 1], count)
    screen, scan = clarity * sign + rng.normal(size=count), 2.5 * sign + rng.normal(size=count)
    return pa.table({"screen": screen, "scan": scan, "diagnosis": np.where(sign > 0, "ill", "well")})


def drift(job: Job) -> Iterator[Trial]:
    costs = pa.table({"part": ["screen", "scan"], "cost": [1, 100]})
    model = aia.train(patients(2000, 0, clarity=1.6), costs=costs, jobs=1)
    yield Trial("drift", model, patients(NEW_PATIENTS, 1, clarity=0.4), "diagnosis", [5, 15, 30])
    yield Trial("drift, like rows", model, patients(NEW_PATIENTS, 2, clarity=1.6), "diagnosis", [5, 15, 30])


def medmcqa(job: Job) -> Iterator[Trial]:
    train, test = (
        parquet.read_table(job.data / f"calls/medmcqa-{name}.parquet") for name in ("train", "test")
    )
    model = aia.train(train, task="table", costs=job.data / "calls/medmcqa-costs.csv", jobs=1)
    yield Trial("medmcqa", model, test, "label", [50, 100, 200])


def prices(job: Job) -> Iterator[Trial]:
    def priced(name: str, factor: float) -> pa.Table:
        rows = parquet.read_table(job.data / f"calls/medmcqa-{name}.parquet")
        columns = zip(rows.column_names, rows.columns, strict=True)
        return pa.table({n: pc.multiply(own, factor) if n.startswith("cost_") else own for n, own in columns})

    costs = csv.read_csv(job.data / "calls/medmcqa-costs.csv")
    costs = costs.append_column("cost_column", [[f"cost_{part}" for part in costs["part"].to_pylist()]])
    # The rows' prices are for one question, and those of the costs file for a million.
    model = aia.train(priced("train", 1e6), task="table", costs=costs, jobs=1)
    yield Trial("own prices, doubled", model, priced("test", 2e6), "label", [100, 200, 400, "10%"])


def books(job: Job) -> Iterator[Trial]:
    def reviews(name: str) -> pa.Table:
        return parquet.read_table(job.data / f"reviews/{name}.parquet", columns=["text", "rating"])

    model = aia.train(reviews("hotels-train"), label="rating", jobs=1)
    yield Trial("books", model, reviews("books-train"), "rating", ["25%", "40%", 3])
    yield Trial("hotels, like rows", model, reviews("hotels-test"), "rating", ["25%", "40%", 3])


def thyroid(job: Job) -> Iterator[Trial]:
    model = aia.train(
        job.data / "tables/thyroid-train.csv", costs=job.data / "tables/thyroid-costs.csv", jobs=1
    )
    rows = csv.read_csv(job.data / "tables/thyroid-test.csv")
    yield Trial("thyroid, like rows", model, rows, "diagnosis", [10, 18, 25])


def unheld(trial: Trial, spend: float | str) -> pa.Table:
    fitted = trial.model._fitted
    choice = replace(choose(fitted, {"spend": spend}), spend=None)
    return pa.concat_tables(BatchRun(fitted, choice, {"jobs": 1}).tables(trial.rows))


def figures(trial: Trial, spend: float | str, alone: pa.Table, places: np.ndarray) -> list[float]:
    """Returns one batch's bill, the share of rows moved, the accuracy, and the bill and accuracy of `alone`."""
    rows, alone = trial.rows.take(places), alone.take(places)
    held = trial.model.predict(rows, spend=spend, jobs=1)
    allowed = Amount.parse(spend, "--spend").of(held["full_cost"].to_numpy()).sum()
    (bill, right), unheld_figures = (
        (pc.sum(own["cost"]).as_py() / allowed, pc.mean(pc.equal(own["label"], rows[trial.label])).as_py())
        for own in (held, alone)
    )
    return [bill, pc.mean(pc.not_equal(held["cost"], alone["cost"])).as_py(), right, *unheld_figures]


def run(trial: Trial, draws: int) -> float:
    """Prints a table, and returns the highest bill of a batch of 500 rows or more."""
    rng, count = np.random.default_rng(0), len(trial.rows)
    curve = trial.model.evaluate(trial.rows, jobs=1).curves["aia"]
    along, accuracies = ([point[field] for point in curve] for field in ("cost", "accuracy"))
    lines, highest = [HEADINGS.split("|")], 0.0
    for spend in trial.spends:
        alone = unheld(trial, spend)
        allowed = Amount.parse(spend, "--spend").of(alone["full_cost"].to_numpy()).mean()
        rising = np.argsort(alone["cost"].to_numpy(), kind="stable")
        batches = {
            f"{size:,}": [rng.choice(count, size, replace=False) for _ in range(draws)]
            for size in SIZES
            if size < count
        } | {f"{count:,}": [np.arange(count)], "dear last": [rising], "dear first": [rising[::-1]]}
        for name, drawn in batches.items():
            found = np.array([figures(trial, spend, alone, places) for places in drawn])
            bill, moved, right, unheld_bill, unheld_right = found.mean(axis=0)
            frontier = np.interp(bill * allowed, along, accuracies)
            shares = bill, found[:, 0].max(), (found[:, 1] > 0).mean(), moved, right, frontier
            lines.append(
                [str(spend), name, *(f"{100 * own:.1f}" for own in (*shares, unheld_bill, unheld_right))]
            )
            highest = max(highest, found[:, 0].max() * (len(drawn[0]) >= 500))
    print(f"\n{trial.name}", *table(lines), sep="\n", flush=True)
    return highest


CASES = {case.__name__: case for case in (drift, medmcqa, prices, books, thyroid)}
OPTIONS = {"--draws": 20}


def main(job: Job) -> None:
    highest = max(run(trial, job.draws) for name in job.cases for trial in CASES[name](job))
    print(f"\nThe highest bill of a batch of 500 rows or more: {highest:.1%} of what --spend allows.")
