"""`--spend` holds on the batch at hand, whatever its rows are like."""

import io
import logging
import sys
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import csv

import aia
from aia.core.amounts import Amount
from aia.model.choice import choose
from aia.runtime import executor
from aia.serving import batches, spending
from aia.serving.allowances import Allowance, Requests
from tests.support import SCAN_PRICES, accuracy, faint_signals, fitted_of, reviews, screened

FIELDS = ["label", "parts", "cost"]
DRIFTED = screened(1000, 1, clarity=0.3).append_column("id", pa.array(range(1000)))
MOVED = "answered with fewer parts"


@pytest.fixture(autouse=True)
def notices(caplog):
    """Where few rows move, that is said in a notice and not in a warning."""
    caplog.set_level(logging.INFO, "aia")


@pytest.fixture(scope="module")
def model():
    return aia.train(screened(1000), costs=SCAN_PRICES, lam=[0.02, 0.1, 0.5], jobs=1)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_PROBABILITIES", 2 * 150)


def used(answers, spend):
    """The bill, as a share of what the spend allows."""
    return np.sum(answers["cost"]) / Amount.parse(spend, "").of(answers["full_cost"].to_numpy()).sum()


def unheld(model, rows, **point):
    choice = replace(choose(fitted_of(model), point), spend=None)
    return pa.concat_tables(batches.BatchRun(fitted_of(model), choice, {"jobs": 1}).tables(rows))


def fetched(model, rows, known=("id",), **point):
    """The answers, and how often each part was ordered."""
    orders = {}

    def order(part, wanting):
        orders[part] = orders.get(part, 0) + len(wanting)
        return rows.take(wanting["id"])[part]

    return model.predict(rows.select(known), fetch=order, **point), orders


def sheet_with(rows, held):
    """`held` marks, for each part, the rows that have it."""
    return pa.table(
        {"id": rows["id"]} | {n: pa.array(rows[n].to_numpy(), mask=~own) for n, own in held.items()}
    )


@pytest.mark.parametrize(
    "point", [{"spend": 5}, {"spend": 15}, {"spend": "15%"}, {"spend": 15, "budget": 101}]
)
def test_dearer_rows_get_the_bill_that_was_asked_for(model, point, caplog):
    assert used(unheld(model, DRIFTED, **point), point["spend"]) > 1.5
    assert 0.98 <= used(model.predict(DRIFTED, **point), point["spend"]) <= 1 + 1e-9
    assert MOVED in caplog.text


def test_the_money_goes_to_the_rows_in_most_doubt(model):
    scanned = model.predict(DRIFTED, spend=15)["cost"].to_numpy() > 1
    wanted = unheld(model, DRIFTED, spend=15)["cost"].to_numpy() > 1
    confidence = unheld(model, DRIFTED, spend=15, budget=1)["confidence"].to_numpy()
    assert confidence[scanned].max() <= confidence[wanted & ~scanned].min()


def test_a_bill_within_three_percent_is_left_alone(model, caplog):
    alone = unheld(model, screened(4000, 2), spend=15)
    dear, cheap = (np.flatnonzero((alone["cost"].to_numpy() > 1) == own) for own in (True, False))
    for scans, steps_in in ((144, False), (145, True)):  # $15,400 and $15,500, where $15,450 is the limit
        places = np.concatenate([dear[:scans], cheap[: 1000 - scans]])
        answers = model.predict(screened(4000, 2).take(places), spend=15)
        assert (
            (answers.select(FIELDS) != alone.take(places).select(FIELDS))
            == steps_in
            == (MOVED in caplog.text)
        )


def test_a_few_rows_vary_as_a_sample_does_and_other_options_answer_each_row_alone(model, caplog):
    dear = DRIFTED.filter(unheld(model, DRIFTED, spend=5)["cost"].to_numpy() > 1)
    assert model.predict(dear[:1], spend=5)["cost"].to_pylist() == [101]
    assert model.predict(DRIFTED, lam=0.1)[:9].select(FIELDS) == model.predict(DRIFTED[:9], lam=0.1).select(
        FIELDS
    )
    assert MOVED not in caplog.text
    assert used(model.predict(dear[:50], spend=5), 5) <= 1


@pytest.mark.parametrize("dear_last", [True, False])
def test_a_sorted_file_holds_in_any_number_of_jobs(model, dear_last, small_chunks, monkeypatch):
    monkeypatch.setattr(executor, "SECONDS_ALONE", 0)
    rising = np.argsort(unheld(model, DRIFTED, spend=15)["cost"].to_numpy(), kind="stable")
    rows = DRIFTED.take(rising if dear_last else rising[::-1])
    answers = model.predict(rows, spend=15, jobs=1)
    assert answers == model.predict(rows, spend=15, jobs=2)
    assert 0.98 <= used(answers, 15) <= 1.03
    assert model.evaluate(rows, spend=15).chosen["cost"] == pytest.approx(np.mean(answers["cost"]))


def test_like_rows_are_left_alone_even_if_the_dear_ones_come_first(model, small_chunks, caplog):
    rows = screened(900, 2, clarity=2)
    rows = rows.take(np.argsort(-unheld(model, rows, spend=15)["cost"].to_numpy()))
    assert model.predict(rows, spend=15) == unheld(model, rows, spend=15) and MOVED not in caplog.text


def test_a_pipe_cannot_borrow_from_its_later_rows(model, small_chunks, monkeypatch):
    rows = DRIFTED.take(np.argsort(-unheld(model, DRIFTED, spend=15)["cost"].to_numpy()))
    csv.write_csv(rows, piped := io.BytesIO())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.getvalue())))
    assert used(model.predict("-", spend=15), 15) < 0.9


def test_many_small_files_are_one_batch(model, tmp_path):
    for number in range(3):
        pq.write_table(DRIFTED[300 * number : 300 * (number + 1)], tmp_path / f"{number}.parquet")
    assert 0.98 <= used(model.predict(tmp_path, spend=33), 33) <= 1.03


def test_parts_that_are_not_paid_for_decide_nothing(model, small_chunks):
    answers = model.predict(DRIFTED, spend=15)
    scans = np.where(answers["cost"].to_numpy() > 1, DRIFTED["scan"], -DRIFTED["scan"].to_numpy())
    assert model.predict(DRIFTED.set_column(1, "scan", pa.array(scans)), spend=15) == answers


def test_a_dear_predictor_is_shown_only_the_sentences_that_are_paid_for():
    seen = set()

    class Counting:
        def probabilities(self, items):
            seen.update(sentence for item in items for sentence in item.values())
            odds = np.array(
                [[1 + 20 * (word in str(item)) for word in ("awful", "superb")] for item in items]
            )
            return odds / odds.sum(axis=1, keepdims=True)

    opinions = {1: ["awful"], 5: ["superb"]}
    own = aia.train(reviews(200, opinions=opinions), predictor=Counting(), lam=0.1, jobs=1)
    seen.clear()
    texts = [" ".join(f"We saw room {row} on day {day}." for day in range(6)) for row in range(500)]
    answers = own.predict(pa.table({"text": texts}), spend=2.5)
    assert len(seen) == np.sum(answers["cost"]) == 1250


@pytest.mark.parametrize("spend", ["40%", 2])
def test_texts_that_say_less_hold_too_whether_or_not_a_run_is_free_to_try(text_model, spend, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_PROBABILITIES", 3 * 200)
    rows = pa.concat_tables([reviews(200, 1, telling=0.9), reviews(400, 2, telling=0.1)])
    answers = text_model.predict(rows, spend=spend, jobs=1)
    assert used(unheld(text_model, rows, spend=spend), spend) > 1.1 and 0.99 <= used(answers, spend) <= 1.03
    monkeypatch.setattr(spending, "is_free_to_try", lambda model: False)
    assert text_model.predict(rows, spend=spend, jobs=1).select(FIELDS) == answers.select(FIELDS)


def test_long_paths_hold():
    wide = aia.train(faint_signals(300), predictor="linear", lam=0.05, jobs=1)
    rows = faint_signals(500, 1)
    faint = pa.table({name: 0.25 + 0.1 * rows[name].to_numpy() for name in rows.column_names[:-1]})
    faint = faint.append_column("label", rows["label"])
    answers = wide.predict(faint, spend=14)
    assert used(unheld(wide, faint, spend=14), 14) > 1.1 and used(answers, 14) == pytest.approx(1)
    assert wide.evaluate(faint, spend=14).chosen["accuracy"] == pytest.approx(
        accuracy(answers, faint["label"])
    )


def test_prices_that_have_risen_move_a_cascade_to_a_cheaper_first_model():
    def questions(count, seed, factor):
        rng = np.random.default_rng(seed)
        truth, columns = rng.integers(4, size=count), {"id": np.arange(count)}
        for name, price, right in (("small", 2, 0.5), ("medium", 10, 0.8), ("large", 100, 0.95)):
            wrong = (truth + rng.integers(1, 4, count)) % 4
            columns[name] = np.array(list("ABCD"))[np.where(rng.random(count) < right, truth, wrong)]
            columns[f"{name}_price"] = np.full(count, price * factor)
        return pa.table(
            columns | {"small_seconds": rng.random(count), "label": np.array(list("ABCD"))[truth]}
        )

    parts = ["small", "medium", "large"]
    fees = [f"{part}_price" for part in parts]
    costs = pa.table({"part": parts, "cost": [2, 10, 100], "cost_column": fees})
    own = aia.train(questions(400, 0, 1), task="table", costs=costs, predictor="votes", jobs=1)
    rows = questions(500, 1, 2)
    assert {parts[0] for parts in unheld(own, rows, spend=10.5)["parts"].to_pylist()} == {"medium"}
    answers = own.predict(rows, spend=10.5)
    assert min(answers["cost"].to_pylist()) > 0 and used(answers, 10.5) <= 1.03
    assert fetched(own, rows, ["id", *fees], spend=10.5)[0].select(FIELDS) == answers.select(FIELDS)
    assert own.evaluate(rows, spend=10.5).chosen["cost"] == pytest.approx(np.mean(answers["cost"]))

    # A malformed cell that only the cheaper point buys is not passed off as a gap.
    costs = costs.append_column("columns", pa.array(["small|small_seconds", "medium", "large"]))
    own = aia.train(questions(400, 0, 1), task="table", costs=costs, predictor="votes", jobs=1)
    runs = unheld(own, rows, spend=10.5), own.predict(rows, spend=10.5)
    alone, held = (run["parts"].to_pylist() for run in runs)
    row = next(row for row in range(len(rows)) if "small" in held[row] and "small" not in alone[row])
    cells = pa.array(["oops" if place == row else "0.5" for place in range(len(rows))])
    spoiled = rows.drop_columns("small_seconds").append_column("small_seconds", cells)
    assert "not a number" in own.predict(spoiled, spend=10.5)["skipped"][row].as_py()


@pytest.mark.parametrize("point", [{}, {"recall": "90%", "positive": "ill"}])
def test_eval_reports_what_predict_does(model, point, small_chunks):
    answers, found = model.predict(DRIFTED, spend=15, **point), model.evaluate(DRIFTED, spend=15, **point)
    assert found.chosen["cost"] == pytest.approx(np.mean(answers["cost"]))
    assert found.chosen["accuracy"] == pytest.approx(accuracy(answers, DRIFTED["diagnosis"]))
    changed = answers["cost"].to_numpy() != unheld(model, DRIFTED, spend=15, **point)["cost"].to_numpy()
    assert found.to_dict()["moved"] == changed.sum() > 0


def test_evals_other_spends_and_compare_are_held_too(model):
    others = model.evaluate(DRIFTED).to_dict()["other_spends"]
    assert others
    for other in others:
        assert other["cost"] == pytest.approx(np.mean(model.predict(DRIFTED, spend=other["spend"])["cost"]))
    compared = aia.compare([model, model], DRIFTED, spend=15).to_dict()
    assert [own["chosen"]["cost"] for own in compared["models"]] == pytest.approx([15, 15])


def test_rows_that_were_stopped_get_the_recall_threshold_that_holds_anywhere(model):
    point = {"spend": 15, "recall": "97%", "positive": "ill"}
    answers, choice = model.predict(DRIFTED, **point), choose(fitted_of(model), point)
    stopped = answers["cost"].to_numpy() < unheld(model, DRIFTED, **point)["cost"].to_numpy()
    ill = np.array([own["ill"] for own in answers["probabilities"].to_pylist()])
    recall = fitted_of(model).promises["recall"]
    usual = recall.threshold(choice)
    anywhere = recall.threshold_anywhere(choice)
    assert (stopped & (anywhere <= ill) & (ill < usual)).any()
    assert ((np.array(answers["label"]) == "ill") == (ill >= np.where(stopped, anywhere, usual))).all()


def test_fetch_orders_just_what_predict_pays_for(model):
    answers, orders = fetched(model, DRIFTED, spend=15)
    assert answers.select(FIELDS) == model.predict(DRIFTED, spend=15).select(FIELDS)
    assert orders == {"screen": 1000, "scan": 140}


@pytest.mark.parametrize("share_filled", [1, 0.5])
def test_rounds_of_a_sheet_keep_to_the_bill_however_fast_it_is_filled(model, share_filled):
    rng, held = np.random.default_rng(0), {name: np.zeros(1000, bool) for name in ("screen", "scan")}
    while not all((found := model.next(sheet_with(DRIFTED, held), spend=15))["done"].to_pylist()):
        assert np.sum(found["cost"]) + np.sum(found["price"].fill_null(0)) <= 15_450
        for name, own in held.items():
            own |= (np.array(found["want"]) == name) & (rng.random(1000) < share_filled)
    assert used(found, 15) >= 0.98
    if share_filled == 1:
        assert found.select(FIELDS) == model.predict(DRIFTED, spend=15).select(FIELDS)


def test_parts_at_the_end_of_a_sheet_count_before_any_order(model, tmp_path, caplog):
    sheet = sheet_with(DRIFTED, {"screen": np.ones(1000, bool), "scan": np.arange(1000) >= 800})
    for number in range(2):
        pq.write_table(sheet[500 * number : 500 * (number + 1)], tmp_path / f"{number}.parquet")
    found = model.next(tmp_path, spend=15)
    assert all(found["done"].to_pylist()) and np.sum(found["cost"]) == 21_000
    assert "bought already cost more than spend=15 allows" in caplog.text


@given(st.lists(st.tuples(st.integers(0, 50), st.floats(0, 1)), max_size=30), st.integers(-20, 300))
def test_a_round_never_passes_its_limit_and_leaves_no_request_that_fits(pairs, target):
    prices, losses = np.array(pairs, float).reshape(-1, 2).T
    rows, allowance = np.arange(len(prices)), Allowance(target, target + 10)
    granted = allowance.grant(Requests(rows, prices, 0 * rows, losses))
    if prices.sum() <= max(target + 10, 0):
        assert granted.all()
    else:
        left = max(target, 0) - prices[granted].sum()
        assert left >= 0 and (prices[~granted] > left).all()


def test_equal_requests_are_granted_all_over_the_file():
    rows = np.arange(1000)
    granted = Allowance(500, 500).grant(Requests(rows, np.ones(1000), 0 * rows, np.ones(1000)))
    assert 80 < granted[-200:].sum() < 120
