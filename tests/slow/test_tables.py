"""A model that chooses which column to buy next."""

import logging

import numpy as np
import pyarrow as pa
import pytest

import aia
from aia.core.prices import PriceList
from aia.data.settings_file import read_settings
from aia.options.training import train_options
from aia.training.inspection import inspect_data
from aia.training.loss_option import plan_loss
from tests.support import PRICES, accuracy, fitted_of, patients

TEST = patients(1000, seed=1)
QUICK = {"predictor": "linear", "lam": 0.05, "jobs": 1}


def test_the_dear_test_is_bought_only_after_a_worrying_screen(table_model):
    answers = table_model.predict(TEST)
    confirmed = np.array(["confirm" in parts for parts in answers["parts"].to_pylist()])
    worrying = TEST["screen"].to_numpy() > 1.5
    assert confirmed[worrying].mean() > 0.9
    assert confirmed[~worrying].mean() < 0.1
    assert accuracy(answers, TEST["diagnosis"]) > 0.98


def test_free_parts_come_first_and_a_group_shares_its_fee(table_model):
    for row in table_model.predict(TEST[:50], spend="100%").to_pylist():
        assert row["parts"][0] == "age"
        assert sorted(row["parts"]) == sorted(PRICES["part"].to_pylist())
        assert row["cost"] == row["full_cost"] == 1 + 5 + 18 + 8


def test_the_full_cost_covers_the_dearest_order():
    assert PriceList(np.array([10.0, 6.0]), np.array([0, 0]), np.array([9.0, 1.0])).full_cost == 15


def test_eval_says_what_is_bought(table_model):
    purchases = table_model.evaluate(TEST).to_dict()["purchases"]
    paths = [tuple(parts[1:]) for parts in table_model.predict(TEST)["parts"].to_pylist()]
    assert purchases["parts"]["confirm"] == pytest.approx(np.mean(["confirm" in path for path in paths]))
    commonest = purchases["paths"][0]
    assert commonest["share"] == pytest.approx(paths.count(tuple(commonest["parts"])) / len(paths))


@pytest.mark.parametrize("predictor", ["trees", "linear"])
def test_a_missing_value_is_not_an_unbought_one(predictor):
    rng = np.random.default_rng(0)
    absent = rng.random(300) < 0.3
    cells = np.where(absent, rng.choice(["?", "NA", ""], 300), rng.normal(size=300).astype(str))
    data = pa.table({"lab": cells, "noise": rng.normal(size=300), "label": np.where(absent, "gone", "here")})
    model = aia.train(data, empty="missing", **QUICK | {"predictor": predictor})
    row = {"lab": None, "noise": 0.1}
    assert (model.predict_one(row).label, model.predict_one(row, budget=0).label) == ("gone", "here")


def test_look_ahead_finds_parts_that_pay_off_only_together():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1000, 5))
    label = (values[:, 2] > 0) ^ (values[:, 4] > 0)
    values[:, :2] += 0.6 * label[:, None]
    data = pa.table({**{f"x{n}": values[:, n] for n in range(5)}, "label": label.astype(int)})
    answers = aia.train(data[:800], jobs=1, lam=0.05).predict(data[800:], spend="100%", budget=2)
    assert {frozenset(parts) for parts in answers["parts"].to_pylist()} == {frozenset({"x2", "x4"})}
    assert accuracy(answers, data[800:]["label"]) > 0.93


def test_a_loss_matrix_changes_what_is_bought_and_what_is_answered():
    missed = pa.table({"true": ["ill"], "predicted": ["well"], "loss": [10]})
    plain, careful = (
        aia.train(patients(600), costs=PRICES, **QUICK | {"loss": loss, "lam": 1.5})
        for loss in ("zero-one", missed)
    )
    assert plain.predict(TEST, budget=0)["label"].unique().to_pylist() == ["well"]
    assert careful.predict(TEST, budget=0)["label"].to_pylist().count("ill") > 900
    assert np.mean(careful.predict(TEST, lam=1.5)["cost"]) > np.mean(plain.predict(TEST, lam=1.5)["cost"]) + 2


@pytest.mark.parametrize(
    ("name", "answer", "loss_if_1"),
    [
        ("zero-one", 0, 0),
        ("balanced", 1, 1 / 1.8),
        ("absolute", 1, 1),
        ("squared", 1, 1),
        ("log", 0, -np.log(0.4)),
    ],
)
def test_named_losses(name, answer, loss_if_1):
    loss = plan_loss(name)(("1", "2", "5"), np.array([0.6, 0.1, 0.3]))
    belief = np.array([[0.4, 0.3, 0.3]])
    assert loss.answers(belief).tolist() == [answer]
    assert loss.observed(belief, np.array([0]))[0] == pytest.approx(loss_if_1)


def test_cells_of_the_wrong_kind_are_reported(table_model, caplog):
    rows = (
        TEST[:3]
        .set_column(2, "screen", pa.array(["0.1", "high", "3"]))
        .set_column(1, "ward", pa.array(["west"] * 3))
    )
    with caplog.at_level(logging.INFO, "aia"):
        answers = table_model.predict(rows)
    assert answers["skipped"].to_pylist() == [None, 'not a number in column "screen"', None]
    assert 'Column "ward" has rare or new categories' in caplog.text


def test_a_column_that_turns_to_words_far_down_is_not_misread(tmp_path):
    (tmp_path / "d.csv").write_text(
        "size,label\n" + "".join(f"{n % 3},{n % 2}\n" for n in range(20_000)) + "big,1\n" * 900
    )
    facts = inspect_data(tmp_path / "d.csv", train_options())
    assert (facts["rows"], facts["skipped"]) == (20_900, {})


def test_columns_without_a_price_are_left_out_with_a_notice(caplog):
    with caplog.at_level(logging.INFO, "aia"):
        model = aia.train(patients(100), costs=PRICES[2:4], **QUICK)
    assert "left out, because they have no price: age, ward, panel_a, panel_b" in caplog.text
    assert model.predict_one({"screen": 0, "confirm": 0}).total_parts == 2


@pytest.mark.parametrize(
    ("option", "content", "message"),
    [
        ("costs", "part,cost\nscreen,-1", 'line 2: "screen" has the negative price -1'),
        ("costs", "part,cost\nage,1\nscren,1", 'line 3: "scren" matches no column.*nearest is "screen"'),
        ("costs", "part,cost,columns\nlabs,1,pnael_*", 'matches no column.*nearest is "panel_'),
        ("costs", "part,cost\nage,cheap", 'cost is "cheap"'),
        ("costs", "part,cost\nage,1\nage,2", "listed twice"),
        ("costs", "part,cost,columns\npanel_a,1,\nall,2,panel*", 'already belongs to "panel_a"'),
        ("costs", "part,cost\ndiagnosis,1", "is the label"),
        ("costs", "part,cost\nage,0", "every part is free"),
        ("costs", "part,price\nage,1", 'no column "cost"'),
        ("costs", "part,cost,cost_after_group\nage,2,1", "no group"),
        ("loss", "true,predicted,loss\nil,well,10", 'no label "il".*nearest is "ill"'),
        ("loss", "true,predicted,loss\nill,well,-1", "cannot be negative"),
    ],
)
def test_a_bad_settings_file_is_explained(tmp_path, option, content, message):
    (tmp_path / "settings.csv").write_text(content + "\n")
    with pytest.raises(aia.AiaError, match=message):
        aia.train(patients(50), **{option: str(tmp_path / "settings.csv")})


def test_a_distance_needs_numbers():
    with pytest.raises(aia.AiaError, match="needs labels that are numbers"):
        aia.train(patients(50), loss="absolute")


def test_no_usable_row_is_no_crash(table_model):
    assert table_model.predict(TEST[:0]).column_names == table_model.predict(TEST[:1]).column_names
    [row] = TEST[:1].to_pylist()
    assert table_model.predict_one(row | {"screen": "pending"}).skipped == 'not a number in column "screen"'


@pytest.mark.parametrize(
    ("header", "first", "parts"),
    [(",0,1,label", lambda n: n, ["0.1", "1"]), ("0,30,60,label", lambda n: n / 7, ["0", "30", "60"])],
)
def test_only_a_real_index_is_left_out(tmp_path, header, first, parts):
    (tmp_path / "d.csv").write_text(
        header + "".join(f"\n{first(n)},{n % 3}.5,{n % 7}.5,{n // 25}" for n in range(50))
    )
    assert list(inspect_data(tmp_path / "d.csv", train_options())["prices"]) == parts


def test_money_is_a_number():
    incomes = np.random.default_rng(0).integers(20_000, 70_000, 200)
    data = pa.table({"income": [f"${income:,}" for income in incomes], "label": incomes > 45_000})
    model = aia.train(data, costs={"income": "$2.50"}, **QUICK)
    answers = [model.predict_one({"income": income}) for income in ("$30,500", 61_000)]
    assert [(answer.label, answer.cost) for answer in answers] == [("false", 2.5), ("true", 2.5)]


def test_in_a_given_order_the_full_cost_is_that_orders():
    prices = pa.table(
        {"part": ["screen", "confirm"], "cost": [2, 10], "group": ["a", "a"], "cost_after_group": [1, 1]}
    )
    answer = aia.train(patients(60), costs=prices, order="sequential", **QUICK).predict(
        TEST[:1], spend="100%"
    )
    assert answer["cost"].to_pylist() == answer["full_cost"].to_pylist() == [3]


def test_a_misspelt_column_of_prices_is_refused():
    prices = PRICES.rename_columns({"cost_after_group": "cost_after"})
    with pytest.raises(aia.AiaError, match=r'"cost_after"\. Call it "cost_after_group"'):
        inspect_data(patients(20), train_options(costs=prices))


def test_under_a_cap_cheap_parts_do_not_crowd_out_the_decisive_one():
    rng = np.random.default_rng(0)
    label = rng.integers(2, size=400)
    data = pa.table({"hint": rng.normal(label), "proof": rng.normal(label, 0.1), "label": label})
    model = aia.train(data, costs={"hint": 1, "proof": 20}, **QUICK)
    row = {"hint": 0.5, "proof": 1}
    assert model.predict_one(row, spend="100%").parts == ["hint", "proof"]
    assert model.predict_one(row, spend="100%", budget=20).parts == ["proof"]


@pytest.mark.parametrize(
    ("content", "cells"),
    [
        ("node, parent\n1, low\nlow, any\n", {"node": "1", "parent": "low"}),
        (
            "true,predicted,loss\ntrue,false,10\nfalse,true,1\n",
            {"true": "true", "predicted": "false", "loss": "10"},
        ),
    ],
)
def test_a_header_that_looks_like_data_is_still_the_header(tmp_path, content, cells):
    (tmp_path / "settings.csv").write_text(content)
    rows = read_settings(tmp_path / "settings.csv", list(cells))
    assert (len(rows), rows[0].cells) == (2, cells)


def test_the_learned_frontier_reaches_one_part_where_a_class_is_rare():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1200, 6))
    columns = {f"x{place}": column for place, column in enumerate(values.T)}
    model = aia.train(
        pa.table(columns | {"label": values @ [3, 1, 1, 1, 1, 1] > 7}), predictor="linear", jobs=1
    )
    assert fitted_of(model).frontier.curves["learned"].costs[0] == 1
