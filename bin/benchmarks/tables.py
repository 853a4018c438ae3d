"""Real tables with the defaults, beside a fixed order, a decision tree, and stock models on all columns.

DATA holds tables/. Figures are means over the seeds, read off each curve on the test rows at the same mean cost.
A curve is interpolated between its points, so the line "--spend" shows what `predict` gives when asked for that cost.
"At most" is `--spend 100% --budget N`, beside a fixed order of N columns and a tree of depth N. The tree has hindsight:
it gets its best test score at that cost or less. With --keep, the rivals' scores are kept and used again.

Never choose a default on splice, nhanes, ilsvrc65 or cancer. They are here only to be reported.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score

import aia
from benchmarks.shared.command import Job
from benchmarks.shared.measuring import AIA, at_cost, measured, show_means
from benchmarks.shared.table_peers import Encoded, stock_scores, tree_points


@dataclass(frozen=True)
class Table:
    """A data set, whose label is its last column. Without a test file, each seed holds out its own 30% of the rows."""

    # The file's name, in which {} stands for "train" and "test". None for scikit-learn's breast cancer data.
    file: str | None
    spends: Sequence[float]
    budgets: Sequence[int] = ()
    measure: str = "accuracy"
    priced: bool = False
    only_reported: bool = False


TABLES = {
    "mnist": Table("mnist-{}.parquet", (10, 20), budgets=(10, 20)),
    "optdigits": Table("optdigits-{}.parquet", (3, 5, 10)),
    "letter": Table("letter-{}.parquet", (3, 5, 8)),
    "spam": Table("spam-{}.csv", (3, 5, 8), budgets=(3, 5, 10)),
    "thyroid": Table("thyroid-{}.csv", (10, 18, 25), priced=True),
    "heart": Table("heart.csv", (3, 32, 97), priced=True),
    "bank": Table("bank-full.csv.gz", (1.6, 3.2, 4.8)),
    "icu": Table("icu-{}.parquet", (2, 4, 10), measure="auroc"),
    "california": Table("california-{}.parquet", (1, 2, 3), measure="rmse"),
    "splice": Table("splice-{}.parquet", (2, 4, 8), only_reported=True),
    "nhanes": Table("nhanes-{}.parquet", (0, 10, 25), measure="auroc", priced=True, only_reported=True),
    "ilsvrc65": Table("ilsvrc65.parquet", (3, 5, 10), only_reported=True),
    "cancer": Table(None, (1, 2, 4), only_reported=True),
}


def read(path: Path) -> pd.DataFrame:
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    return pd.read_csv(path, sep=";" if path.name.startswith("bank") else ",", na_values="?")


def rows_of(table: Table, folder: Path, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    if table.file and "{}" in table.file:
        return read(folder / table.file.format("train")), read(folder / table.file.format("test"))
    rows = read(folder / table.file) if table.file else load_breast_cancer(as_frame=True).frame
    test, train = np.split(np.random.default_rng(seed).permutation(len(rows)), [len(rows) * 3 // 10])
    return rows.iloc[train], rows.iloc[test]


def rivals(
    kept: Path, train: pd.DataFrame, test: pd.DataFrame, prices: pd.DataFrame, measure: str, seed: int
) -> dict:
    if not kept.exists():
        data = Encoded.of(train, test, list(prices.index), measure)
        kept.write_text(
            json.dumps({"tree": tree_points(data, prices, seed), "stock": stock_scores(data, seed)})
        )
    return json.loads(kept.read_text())


def measure_of(answers: pa.Table, truths: pd.Series, measure: str) -> float:
    labels = answers["label"].to_numpy()
    if measure == "auroc":
        return roc_auc_score(truths, [own[str(truths.max())] for own in answers["probabilities"].to_pylist()])
    if measure == "rmse":
        return np.sqrt(np.mean((labels - truths) ** 2))
    # Labels such as "7" are answered as numbers.
    return np.mean(labels.astype(str) == truths.astype(str))


def one_seed(name: str, job: Job, seed: int) -> tuple[dict[str, list[float]], str]:
    """Returns each policy's figures at the spends, at the budgets and from everything, and a note on the run."""
    table, folder = TABLES[name], job.data / "tables"
    train, test = rows_of(table, folder, seed)
    costs, label, path = folder / f"{name}-costs.csv", train.columns[-1], job.folder / f"{name}-{seed}.aia"
    prices = (
        pd.read_csv(costs, index_col="part")
        if table.priced
        else pd.DataFrame({"cost": 1}, train.columns[:-1])
    )
    for part, rows in (("train", train), ("test", test)):
        rows.to_parquet(job.folder / f"{part}.parquet", index=False)
    options = ["--label", label, "--seed", seed, "--jobs", 1, *["--costs", costs] * table.priced]
    training = measured([*AIA, "train", job.folder / "train.parquet", "-o", path, *options])
    whole = ["--spend", "100%", "--jobs", 1, "-o", job.folder / "answers.parquet"]
    answering = measured([*AIA, "predict", path, job.folder / "test.parquet", *whole])

    model, measure = aia.load(path), table.measure
    report = model.evaluate(test, jobs=1)
    capped = [model.predict(test, spend="100%", budget=budget, jobs=1) for budget in table.budgets]
    peers = rivals(job.folder / f"{name}-{seed}.json", train, test, prices, measure, seed)
    best, sign = (min, -1) if measure == "rmse" else (max, 1)

    def curve(policy: str, spends: Sequence[float]) -> list[float]:
        return [at_cost(report.curves[policy], spend, measure) for spend in spends]

    def tree(spend: float) -> float:
        paid = sorted(cost for _, cost, _ in peers["tree"])
        scores = [best(score for _, cost, score in peers["tree"] if cost <= most) for most in paid]
        return float(np.interp(spend, paid, scores))

    at_most = [measure_of(own, test[label], measure) for own in capped]
    asked = [
        measure_of(model.predict(test, spend=spend, jobs=1), test[label], measure) for spend in table.spends
    ]
    by_depth = [best(score for depth, _, score in peers["tree"] if depth <= most) for most in table.budgets]
    blank = [np.nan] * (len(table.spends) + len(table.budgets))
    figures = {
        "aia": [*curve("aia", table.spends), *at_most, report.full[measure]],
        "--spend": [*asked, *[np.nan] * (len(table.budgets) + 1)],
        "fixed order": [*curve("static", [*table.spends, *table.budgets]), np.nan],
        "decision tree": [*map(tree, table.spends), *by_depth, tree(np.inf)],
        **{stock: [*blank, score] for stock, score in peers["stock"].items()},
    }
    scale = 100 if measure == "accuracy" else 1
    lead, where = min(
        (sign * (own[measure] - tree(own["cost"])), own["cost"]) for own in report.curves["aia"][1:]
    )
    note = (
        f"Seed {seed}: least lead over the tree {scale * lead:+.3f}, at a cost of {where:.3g}. "
        f"Training {training.cpu_seconds:.0f} CPU s and {training.megabytes:.0f} MB, "
        f"for a model of {path.stat().st_size / 1e6:.1f} MB. "
        f"Answering from everything {answering.cpu_seconds:.1f} CPU s."
    )
    return {policy: np.multiply(scale, own) for policy, own in figures.items()}, note


def show(name: str, job: Job) -> None:
    table = TABLES[name]
    runs, notes = zip(*(one_seed(name, job, seed) for seed in range(job.seeds)), strict=True)
    header = [
        *(f"mean {own}" for own in table.spends),
        *(f"at most {own}" for own in table.budgets),
        "everything",
    ]
    title = f"{name}: {table.measure}" + ", never used to choose a default" * table.only_reported
    show_means(title, header, list(runs), 2 if table.measure == "accuracy" else 3, "\n  ".join(notes))


CASES = {name: partial(show, name) for name in TABLES}
OPTIONS = {"--seeds": 1, "--keep": None}
