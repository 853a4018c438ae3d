"""Cascades of paid models: accuracy against the bill, beside the best single model and the simple rules.

DATA holds calls/{mmlu,medmcqa,rafdb}-{train,test}.parquet and their costs files. Each figure is read off the frontier
on the test rows, at that mean cost; "--spend" is what asking for that cost gives, and what it then costs.
"""

from functools import partial

import numpy as np
import pyarrow.compute as pc
from pyarrow import csv, parquet

import aia
from benchmarks.shared.command import Job

# The data, how many of its models from the first, and the costs to report at.
CASCADES = {
    "mmlu-llamas": ("mmlu", 5, [200]),
    "mmlu": ("mmlu", 9, [200]),
    "medmcqa": ("medmcqa", 9, [100]),
    "rafdb": ("rafdb", 4, [2, 5, 10]),
}


def cascade(case: str, job: Job) -> None:
    folder, seed = job.data / "calls", job.first_seed
    name, models, costs = CASCADES[case]
    prices, test = csv.read_csv(folder / f"{name}-costs.csv")[:models], folder / f"{name}-test.parquet"
    # The published peers maximise accuracy. By default, RAF-DB's rare emotions would get the balanced loss.
    options = {"task": "table", "costs": prices, "loss": "zero-one", "seed": seed, "jobs": 1}
    model = aia.train(folder / f"{name}-train.parquet", **options)
    found, rows = model.evaluate(test, jobs=1), parquet.read_table(test)
    alone = {
        part: pc.equal(rows[f"{part}_answer"], rows["label"]).fill_null(False).to_numpy().mean()
        for part in prices["part"].to_pylist()
    }
    best = max(alone, key=alone.get)
    print(
        f"{case}, by {aia.inspect(model)['predictor']}: all {found.full['accuracy']:.1%} for "
        f"{found.full['cost']:.0f}; {best} alone {alone[best]:.1%}"
    )
    for cost in costs:
        curves = {
            curve: np.interp(
                cost, [point["cost"] for point in points], [point["accuracy"] for point in points]
            )
            for curve, points in found.curves.items()
            if curve in ("aia", "learned", "static", "threshold")
        }
        answers = model.predict(test, spend=cost, jobs=1)
        right, spent = (
            pc.equal(answers["label"], rows["label"]).to_numpy().mean(),
            answers["cost"].to_numpy().mean(),
        )
        figures = ", ".join(f"{curve} {accuracy:.1%}" for curve, accuracy in curves.items())
        print(f"  at {cost}: {figures}; --spend {right:.1%} for {spent:.3g}", flush=True)


CASES = {case: partial(cascade, case) for case in CASCADES}
OPTIONS = {"--first-seed": 0}
