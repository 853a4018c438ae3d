"""The cases of bin/benchmark-tables in which the target is a number."""

import time
from collections.abc import Callable
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.datasets import load_diabetes, make_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import aia
from aia.report.evaluation import at_cost
from aia.report.text import table

Run = dict[str, list[float]]
FEW_ROWS = 300
NUMBER_CASES = ("california", "few-rows", "switch", "hotels")


def show(title: str, header: list[str], runs: list[Run], note: str = "") -> None:
    rows = [
        [name, *(f"{value:.3f}" for value in np.mean([run[name] for run in runs], axis=0))]
        for name in runs[0]
    ]
    print(f"\n{title}", *table([["", *header], *rows]), *[f"  {note}"] * bool(note), sep="\n", flush=True)


def rmse(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def lightgbm_errors(train: pd.DataFrame, test: pd.DataFrame, columns: list[str]) -> np.ndarray:
    model = LGBMRegressor(verbose=-1, n_jobs=1).fit(train[columns], train["value"])
    return model.predict(test[columns]) - test["value"].to_numpy()


def best_columns(train: pd.DataFrame, count: int) -> list[str]:
    """Of all sets of that size, by LightGBM on a fifth of the training rows. No fixed order can do better."""
    held_out = train.sample(frac=0.2, random_state=0)
    rest = train.drop(held_out.index)
    sets = map(list, combinations(train.columns.drop("value"), count))
    return min(sets, key=lambda columns: rmse(lightgbm_errors(rest, held_out, columns)))


def errors_at(model: aia.Model, test: pd.DataFrame, cost: float) -> np.ndarray:
    """Squared errors at exactly this mean cost on these rows, between the two nearest points that were run."""
    spends = [f"{min(100, share * cost / (len(test.columns) - 1))}%" for share in (90, 97, 100, 103, 110)]
    answers = [model.predict(test, spend=spend, jobs=1) for spend in spends]
    place = np.interp(cost, [np.mean(own["cost"]) for own in answers], np.arange(len(answers)))
    weights = np.maximum(1 - np.abs(np.arange(len(answers)) - place), 0)
    return weights @ [(own["label"].to_numpy() - test["value"].to_numpy()) ** 2 for own in answers]


def california(data: Path, seeds: int) -> None:
    train, test = (pd.read_parquet(data / f"california-{part}.parquet") for part in ("train", "test"))
    costs = (1, 2, 3, 4, 8)
    sets = [best_columns(train, count) for count in costs]
    rivals = np.array([lightgbm_errors(train, test, columns) ** 2 for columns in sets])
    runs, errors, seconds = [], [], []
    for seed in range(seeds):
        began = time.process_time()
        model = aia.train(train, label="value", seed=seed, jobs=1)
        seconds.append(time.process_time() - began)
        curves = model.evaluate(test, jobs=1).curves
        errors.append([errors_at(model, test, cost) for cost in costs])
        runs.append({
            "aia": np.sqrt(np.mean(errors[-1], axis=1)),
            **{name: [at_cost(curves[name], cost, "rmse") for cost in costs] for name in ("static", "threshold")},
            "LightGBM on the best columns": np.sqrt(rivals.mean(axis=1)),
            "coverage": [at_cost(curves["aia"], cost, "coverage") for cost in costs],
            "width": [at_cost(curves["aia"], cost, "interval_width") for cost in costs],
        })  # fmt: skip
    show("california: RMSE, and the 90% interval", [f"{cost} columns" for cost in costs], runs,
         f"Training: {np.mean(seconds):.0f} s of CPU")  # fmt: skip
    for cost, columns, rival, own in zip(costs, sets, rivals, np.mean(errors, axis=0), strict=True):
        # From a difference of squares to one of their roots.
        leads = (rival - own) / (np.sqrt(rival.mean()) + np.sqrt(own.mean()))
        doubt = 1.96 * leads.std() / np.sqrt(len(leads))
        print(f"  At {cost}, aia leads LightGBM by {leads.mean():.3f} ± {doubt:.3f}, on {', '.join(columns)}")


def few_rows(data: Path, seeds: int) -> None:
    """Each seed draws its own training rows, and tests on up to 3,000 others."""
    districts = pd.read_parquet(data / "california-train.parquet")
    sets = {
        "diabetes": load_diabetes(return_X_y=True),
        "linear": make_regression(3300, 12, n_informative=8, noise=30, random_state=0),
        "california": (districts.drop(columns="value").to_numpy(), districts["value"].to_numpy()),
    }
    runs = []
    for seed in range(seeds):
        run: Run = {"aia": [], "ridge": [], "ratio": [], "coverage": []}
        for values, numbers in sets.values():
            train, test = np.split(np.random.default_rng(seed).permutation(len(numbers))[:3300], [FEW_ROWS])
            rows = pd.DataFrame(values).add_prefix("x").assign(value=numbers)
            model = aia.train(
                rows.iloc[train], label="value", target="number", task="table", seed=seed, jobs=1
            )
            full = model.evaluate(rows.iloc[test], jobs=1).full
            ridge = make_pipeline(SimpleImputer(), StandardScaler(), RidgeCV(np.geomspace(1e-3, 1e4, 29)))
            rival = rmse(ridge.fit(values[train], numbers[train]).predict(values[test]) - numbers[test])
            for name, value in zip(
                run, (full["rmse"], rival, full["rmse"] / rival, full["coverage"]), strict=True
            ):
                run[name].append(value)
        runs.append(run)
    show(f"few-rows: RMSE from all columns, after {FEW_ROWS} training rows", list(sets), runs)


def switch(seeds: int) -> None:
    """One column says which of four others is the number, and alone says nothing. Three more are noise."""

    def draw(count: int, rng: np.random.Generator) -> pd.DataFrame:
        which, values = rng.integers(4, size=count), rng.normal(size=(count, 7))
        value = values[np.arange(count), which] + rng.normal(0, 0.2, count)
        return pd.DataFrame(values, columns=list("abcdxyz")).assign(
            which=np.array(list("abcd"))[which], value=value
        )

    runs, costs = [], (2, 3, 4)
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        curves = (
            aia.train(draw(3000, rng), label="value", seed=seed, jobs=1)
            .evaluate(draw(4000, rng), jobs=1)
            .curves
        )
        runs.append(
            {
                name: [at_cost(curves[name], cost, "loss") for cost in costs]
                for name in ("aia", "static", "threshold")
            }
        )
        # With the switch and k - 1 of the four, the other values stay unknown.
        runs[-1]["the best that a fixed order can do"] = [0.04 + (5 - cost) / 4 for cost in costs]
    show("switch: squared error", [f"{cost} columns" for cost in costs], runs)


def hotels(data: Path) -> None:
    train, test = (
        pd.read_parquet(data / f"hotels-{part}.parquet", columns=["text", "rating"])
        for part in ("train", "test")
    )
    shares, run = (0.1, 0.2, 0.3, 0.4, 0.6, 1), {}
    for target, loss in (("number", "absolute"), ("class", "absolute"), ("number", "squared")):
        model = aia.train(train, target=target, loss=loss, min_parts=5, max_parts=10, jobs=1)
        report = model.evaluate(test, min_parts=5, max_parts=10, jobs=1)
        field = "mae" if target == "number" else "loss"
        for curve in ("aia", "static"):
            run[f"--target {target} --loss {loss}: {curve}"] = [
                at_cost(report.curves[curve], share * report.full["cost"], field) for share in shares
            ]
    show("hotels, 5 to 10 sentences: mean absolute error", [f"{share:.0%} read" for share in shares], [run])


def number_cases(data: Path, seeds: int) -> dict[str, Callable[[], None]]:
    return {
        "california": lambda: california(data, seeds),
        "few-rows": lambda: few_rows(data, seeds),
        "switch": lambda: switch(seeds),
        "hotels": lambda: hotels(data.parent / "reviews"),
    }
