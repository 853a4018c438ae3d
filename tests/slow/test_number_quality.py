"""What a model of a number has to reach."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from sklearn.datasets import make_regression
from sklearn.linear_model import RidgeCV

import aia
from tests.number_data import HOUSE_PRICES, errors, houses, relabelled, switched
from tests.support import at_cost, run_aia


@pytest.mark.parametrize("seed", range(3))
def test_a_part_that_says_which_other_matters_halves_the_error(seed):
    model = aia.train(switched(1000, seed=seed), lam=[0.02, 0.3], seed=seed, jobs=1)
    curves = model.evaluate(switched(1000, seed=100 + seed)).curves
    assert at_cost(curves["aia"], 2, "loss") < 0.25 * at_cost(curves["static"], 2, "loss")


def test_the_report_and_the_prompt_work(tmp_path):
    aia.train(houses(60), label="price", costs=HOUSE_PRICES, lam=0.1, order="sequential", jobs=1).save(
        tmp_path / "m.aia"
    )
    pyarrow.csv.write_csv(houses(50, seed=1), tmp_path / "test.csv")
    assert (
        run_aia("eval", "m.aia", "test.csv", "--report", "r.html", "--examples", "2", cwd=tmp_path).returncode
        == 0
    )
    page = (tmp_path / "r.html").read_text()
    assert "the RMSE is " in page and ">interval</th>" in page and "Confusion" not in page
    assert " to " in run_aia("ask", "m.aia", stdin="flat\n/stop\n", cwd=tmp_path).stdout


@pytest.mark.parametrize("seed", range(3))
def test_few_rows_do_as_well_as_ridge(seed):
    values, numbers = make_regression(1300, 10, n_informative=6, noise=20, random_state=seed)
    rows = pa.table(
        {f"column {chr(97 + at)}": column for at, column in enumerate(values.T)} | {"label": numbers}
    )
    model = aia.train(rows[:300], order="sequential", lam=0.1, seed=seed, jobs=1)
    answers = model.predict(rows[300:], spend="100%")
    rival = RidgeCV().fit(values[:300], numbers[:300]).predict(values[300:]) - numbers[300:]
    assert np.linalg.norm(errors(answers, rows["label"][300:])) < 1.05 * np.linalg.norm(rival)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "options",
    [
        {"method": "anytime", "budget": 2},
        {"method": "l2s", "lam": 0.1},
        {"predictor": "linear", "lam": 0.1},
        {"order": "sequential", "engine": "search", "rollout": "ref", "lam": 0.1},
    ],
    ids=str,
)
def test_every_method_leaves_the_useless_part(options, seed):
    model = aia.train(houses(250, seed=seed), label="price", costs=HOUSE_PRICES, seed=seed, jobs=1, **options)
    test = houses(500, seed=100 + seed)
    answers, villa = model.predict(test, spend="100%", budget=2), test["kind"].to_numpy() == "villa"
    assert errors(answers, test["price"]).var() < 0.35 * test["price"].to_numpy().var()
    # For a flat, the land is as useless as the door.
    assert np.mean(["door" in parts for parts in answers["parts"].filter(villa).to_pylist()]) < 0.25


def test_unmeasured_cells_are_no_evidence():
    def residuals(seed):
        rows, test = houses(500, seed=seed), houses(500, seed=100 + seed)
        dear = rows["price"].to_numpy() > 300_000
        ordered = np.random.default_rng(200 + seed).random(len(rows)) < np.where(dear, 0.9, 0.3)
        rows = relabelled(rows, "size", pa.array(rows["size"].to_numpy(), mask=~ordered))
        model = aia.train(
            rows, label="price", costs=HOUSE_PRICES, empty="unmeasured", lam=0.1, seed=seed, jobs=1
        )
        return errors(model.predict(test, spend="100%"), test["price"])

    # A bias is the mean error over draws of the training rows. One draw's alone varies by several thousand.
    missed = np.array([residuals(seed) for seed in range(5)])
    assert abs(missed.mean()) < 5_000 and missed.std(axis=1).max() < 30_000
