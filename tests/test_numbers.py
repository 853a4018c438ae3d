"""A number as the target, from training to every way of asking."""

import json
import logging

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

import aia
from aia.core.errors import UsageError
from aia.model.choice import choose
from aia.report.evaluation import render_evaluation
from aia.report.explanation import render_explanation
from aia.serving.episode import LineProtocol
from aia.serving.single import explain, row_and_label
from aia.sklearn import AcquisitionRegressor
from tests.fixtures.answers import FIXTURES
from tests.number_data import HOUSE_PRICES, coverage, errors, houses, intervals, relabelled
from tests.support import at_cost, fitted_of, reviews

QUICK = {"label": "price", "lam": 0.1, "order": "sequential", "jobs": 1}
TEST = houses(2000, seed=1)
VILLA = TEST["kind"].to_numpy() == "villa"


@pytest.fixture(scope="module")
def model():
    return aia.train(houses(700), label="price", costs=HOUSE_PRICES, lam=[0.02, 0.2], jobs=1)


def test_an_answer_is_a_number_with_an_interval(model):
    answer = model.predict_one({"kind": "flat", "size": 1.0, "land": 0.0, "door": 0.0})
    assert answer.interval[0] < answer.label < answer.interval[1]
    assert answer.label == pytest.approx(340_000, abs=8_000)
    assert (answer.confidence, answer.probabilities, model.labels) == (None, None, [])


def test_it_buys_more_where_the_answer_is_still_uncertain(model):
    answers = model.predict(TEST, spend=1.5)
    costs = answers["cost"].to_numpy()
    assert costs[VILLA].mean() > 1.8 and costs[~VILLA].mean() < 1.2
    curves = model.evaluate(TEST).curves
    assert at_cost(curves["aia"], 1.5, "loss") < 0.6 * at_cost(curves["static"], 1.5, "loss")


@pytest.mark.parametrize(
    "point", [{"spend": 0}, {"spend": 1.2}, {"lam": 0.2}, {"spend": "100%"}, {"spend": "100%", "budget": 1}]
)
@pytest.mark.parametrize("share", [0.7, 0.9])
def test_intervals_hold_at_the_point_chosen(model, point, share):
    answers = model.predict(TEST, coverage=f"{share:.0%}", **point)
    assert coverage(answers, TEST["price"]) == pytest.approx(share, abs=0.2 * (1 - share) + 0.015)


def test_intervals_are_wider_where_less_is_known(model):
    few, all_parts = (
        np.ptp(intervals(model.predict(TEST, budget=cap, spend="100%")), axis=1) for cap in (0, 3)
    )
    assert few.mean() > 3 * all_parts.mean()
    assert all_parts[VILLA].mean() > 1.5 * all_parts[~VILLA].mean()


def test_eval_measures_what_predict_answers(model):
    point, truth = {"spend": 1.5, "coverage": "80%"}, TEST["price"]
    answers, chosen = model.predict(TEST, **point), model.evaluate(TEST, **point).chosen
    expected = {
        "rmse": root_mean_squared_error(truth, answers["label"]),
        "loss": root_mean_squared_error(truth, answers["label"]) ** 2,
        "mae": mean_absolute_error(truth, answers["label"]),
        "r2": r2_score(truth, answers["label"]),
        "coverage": coverage(answers, truth),
        "interval_width": np.ptp(intervals(answers), axis=1).mean(),
        "cost": np.mean(answers["cost"]),
    }
    assert {name: chosen[name] for name in expected} == pytest.approx(expected, rel=1e-4)
    assert chosen["accuracy"] is chosen["macro_f1"] is chosen["by_label"] is chosen["auroc"] is None


def test_calibrating_mends_the_intervals_and_certifies(model):
    def noisier(rows, seed):
        noise = np.random.default_rng(seed).normal(0, 20_000, len(rows))
        return relabelled(rows, "price", rows["price"].to_numpy() + noise)

    test, calibrated = noisier(TEST, 5), model.calibrate(noisier(houses(1500, seed=2), 6))
    assert coverage(model.predict(test), test["price"]) < 0.8
    assert coverage(calibrated.predict(test), test["price"]) == pytest.approx(0.9, abs=0.03)
    report = calibrated.evaluate(test, max_drop="5%")
    assert report.chosen["cost_fraction"] < 0.8
    assert report.chosen["loss"] - report.full["loss"] < 0.05 * np.var(houses(700)["price"].to_numpy())


def test_a_sheet_in_rounds_and_the_line_protocol_end_as_predict_does(model):
    rows = TEST[:8].to_pylist()
    expected, sheet = model.predict(TEST[:8], spend=1.5), [{"kind": row["kind"]} for row in rows]
    for _ in range(4):
        orders = model.next(
            pa.table({name: [cells.get(name) for cells in sheet] for name in HOUSE_PRICES}), spend=1.5
        )
        for cells, row, want in zip(sheet, rows, orders["want"].to_pylist(), strict=True):
            cells |= {want: row[want]} if want else {}
    assert orders.select(["label", "interval", "cost"]) == expected.select(["label", "interval", "cost"])

    protocol = LineProtocol(fitted_of(model), choose(fitted_of(model), {"spend": 1.5}))
    reply = protocol.reply(b'{"start": {}}')
    while "want" in reply:
        reply = protocol.reply(json.dumps({"value": rows[0][reply["want"]]}).encode())
    assert reply["interval"] == expected["interval"][0].as_py()


def test_people_are_shown_errors_and_intervals(model):
    report, fitted = model.evaluate(TEST[:200], diagnostics=True).to_dict(), fitted_of(model)
    text = render_evaluation(report)
    assert f"{report['full']['rmse']:,.0f}" in text and "accuracy" not in text.lower()
    explanation = explain(fitted, choose(fitted, {}), row_and_label(fitted, TEST, 0, {})[0])
    assert "{:,.0f} to {:,.0f}".format(*explanation.final.interval) in render_explanation(explanation)


def test_the_unit_changes_no_purchase():
    dollars = houses(150)
    millions = relabelled(dollars, "price", dollars["price"].to_numpy() / 1e6 - 7)
    one, other = (aia.train(rows, **QUICK | {"lam": [0.05, 0.3]}) for rows in (dollars, millions))
    for point in ({}, {"spend": 2.5}, {"lam": 0.3}):
        first, second = (model.predict(TEST[:300], **point) for model in (one, other))
        assert first["parts"] == second["parts"]
        np.testing.assert_allclose(intervals(first), 1e6 * (intervals(second) + 7), rtol=1e-5)


def test_ratings_are_numbers_only_on_request():
    model = aia.train(reviews(300), target="number", loss="absolute", lam=0.1, jobs=1)
    test = reviews(300, seed=1)
    answers = model.predict(test, spend="100%")
    assert np.abs(errors(answers, test["rating"])).mean() < 0.5
    assert (intervals(answers).min(), intervals(answers).max()) == (1, 5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"paper": True}, "paper=True does not apply"),
        ({"loss": "zero-one"}, "only squared or absolute"),
        (
            {"hierarchy": pa.table({"node": ["1", "2"], "parent": ["any", "any"]})},
            "hierarchy= has no classes",
        ),
        ({"predictor": "naive-bayes"}, "trees, linear"),
        ({"predictor": LogisticRegression()}, "must be a scikit-learn regressor"),
    ],
)
def test_options_for_classes_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        aia.train(houses(40), **QUICK | options)


def test_a_coverage_that_cannot_be_kept_is_refused(model):
    with pytest.raises(UsageError, match=r"700 rows that measured the model support .* up to 99\.8%"):
        model.start(coverage="99.9%")
    with pytest.raises(UsageError, match="predicts classes"):
        aia.load(FIXTURES / "format-1" / "text.aia").start(coverage="90%")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["2.5"] * 40, r'Every row has the label "2\.5"'),
        ([*map(str, np.arange(35) / 4), *["<0.1"] * 5], "a label that is not a number"),
        (np.arange(40) * 1e200, "another unit"),
    ],
)
def test_labels_that_cannot_be_learned_get_one_line(labels, message):
    with pytest.raises(aia.AiaError, match=message):
        aia.train(relabelled(houses(40), "price", labels), target="number", **QUICK)


def test_the_inferred_target_is_announced(caplog):
    with caplog.at_level(logging.INFO):
        aia.train(houses(30), predictor="linear", **QUICK)
    assert "so the model predicts a number" in caplog.text


def test_the_regressor_takes_your_own_estimator():
    X = houses(200).to_pandas()[["size", "land", "door"]]
    y = 5_000 + 100 * X["size"] + np.random.default_rng(3).normal(0, 5, len(X))
    regressor = clone(AcquisitionRegressor(Ridge(), options={"lam": 0.1, "order": "sequential"})).fit(X, y)
    assert regressor.score(X, y) > 0.9 and np.mean(regressor.acquire(X)["cost"]) < 1.5
    wide = np.ptp(regressor.predict_interval(X), axis=1)
    assert (np.ptp(regressor.set_params(coverage="50%").predict_interval(X), axis=1) < wide).all()
