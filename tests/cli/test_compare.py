"""`aia compare`. Rivals are the session's models with one thing changed, which takes no training."""

import io
import json
import os
import sys
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from aia.cli.main import run
from aia.core.errors import UsageError
from aia.core.losses import DistanceLoss, MatrixLoss
from aia.core.numbers import Numbers
from aia.core.prices import PriceList
from aia.data.formats.base import Source
from aia.evaluation.comparing.comparable import check_comparable
from aia.evaluation.comparing.comparison import compare
from aia.model.choice import choose
from aia.model.file import write_model
from aia.report.comparison import render_comparison
from aia.report.figures.frontier import compared_models
from aia.tasks.text.pricing import Pricing
from tests.support import fitted_of, patients, reviews

ROWS = patients(120, seed=7)


def with_target(model, **changes):
    return replace(model, target=replace(model.target, **changes))


def with_task(model, **changes):
    return replace(model, task=replace(model.task, **changes))


@pytest.fixture(scope="module")
def table(table_model):
    return fitted_of(table_model)


@pytest.fixture(scope="module")
def anxious(table):
    """It calls nearly everyone ill."""
    return with_target(table, loss=MatrixLoss("custom", np.array([[0, 1e4], [1.0, 0]]), 1e4))


@pytest.fixture(scope="module")
def compared(table, anxious):
    return compare({"_a$\\x$.aia": table, "b\x1b[2J.aia": anxious}, ROWS, {"spend": "30%", "jobs": 1})


def test_a_model_differs_from_itself_by_exactly_nothing(table_model, table_model_file, tmp_path, capsys):
    for name, rows in (("a.csv", ROWS[:50]), ("b.csv", ROWS[50:])):
        pyarrow.csv.write_csv(rows, tmp_path / name)
    words = "compare", table_model_file, table_model_file, "--data", tmp_path / "a.csv", tmp_path / "b.csv"
    assert run([*map(str, words), "--json", "--budget", "12"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["rows"] == 120
    for level in (report["compared"], report["overall"], *report["at_cost"]):
        assert level["differences"] == [{"model": 1, "against": 0, "difference": 0, "interval": [0, 0]}]
    evaluation, model = table_model.evaluate(ROWS, budget=12), report["models"][1]
    assert model["name"] == "table.aia (2)"
    for own, of_eval in ((model["chosen"], evaluation.chosen), (model["full"], evaluation.full)):
        assert (own["cost"], own["value"]) == pytest.approx((of_eval["cost"], of_eval["accuracy"]))


def test_values_are_the_frontiers_at_equal_cost(compared):
    assert (compared["measure"], compared["compared"]["cost"]) == ("accuracy", pytest.approx(0.3 * 32))
    for level in (compared["compared"], *compared["at_cost"]):
        for model, value in zip(compared["models"], level["values"], strict=True):
            curve = np.array([(point["cost"], point["accuracy"]) for point in model["curve"]])
            assert value == pytest.approx(np.interp(level["cost"], *curve.T))


def test_the_verdict_comes_first_and_all_fits_a_screen(compared):
    lines = render_comparison(compared).splitlines()
    assert lines[0].startswith("At a cost of 9.60 per row (30% of the full cost), _a$\\x$.aia is better.")
    assert len(lines) < 24
    assert all(len(line) <= 80 and line.isprintable() for line in lines)


def test_the_plot_keeps_names_as_text(compared):
    figure = compared_models(compared)
    figure.draw_without_rendering()
    assert figure.legends[0].get_texts()[0].get_text() == "_a$\\x$.aia"
    drawn = set(map(tuple, figure.axes[1].collections[0].get_paths()[0].vertices))
    level = compared["compared"]
    assert {(level["cost"], 100 * end) for end in level["differences"][0]["interval"]} <= drawn


def test_the_first_models_loss_scores_the_answers_of_all(table_model, table, anxious, caplog):
    report = compare({"anxious": anxious, "plain": table}, ROWS, {"jobs": 1})
    assert "different losses. All are scored by the loss of anxious" in caplog.text
    wrong = np.array(table_model.predict(ROWS)["label"]) != np.array(ROWS["diagnosis"])
    stakes = np.where(np.array(ROWS["diagnosis"]) == "ill", 1e4, 1)
    assert report["models"][1]["chosen"]["value"] == pytest.approx(np.mean(wrong * stakes))


def test_a_row_that_one_model_skips_is_left_out_for_all(table, monkeypatch, caplog):
    rows = ROWS.set_column(2, "screen", pa.array(["n.d." if row % 40 == 3 else "3" for row in range(120)]))
    lenient = replace(table, reading=table.reading | {"missing": ("n.d.",)})
    sizes, read = iter([7, 11]), Source.read

    def read_in_its_own_batches(source, columns):
        source.batch_rows = next(sizes)
        return read(source, columns)

    monkeypatch.setattr(Source, "read", read_in_its_own_batches)
    report = compare({"lenient": lenient, "plain": table}, rows, {"jobs": 1})
    assert (report["rows"], list(report["skipped"].values())) == (117, [3])
    assert report["overall"]["differences"][0]["interval"] == [0, 0]
    assert "plain: Skipped 3 rows" in caplog.text
    assert "Left out 3 rows that only some" in caplog.text


def test_a_pipe_is_read_for_all_and_rows_that_were_trained_on_are_noticed(
    text_model_file, monkeypatch, capsys
):
    pyarrow.csv.write_csv(reviews(1500)[:100], piped := io.BytesIO())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(piped.getvalue()))))
    assert run(["compare", str(text_model_file), str(text_model_file), "--data", "-"]) == 0
    shown = capsys.readouterr()
    assert "exactly the same on these 100 rows" in shown.out
    assert "were used to train or calibrate text.aia (2)" in shown.err


def test_a_pipe_that_would_be_read_in_two_ways_is_refused(table, table_model_file, tmp_path, capsys):
    write_model(replace(table, reading={"missing": ("n.d.",)}), tmp_path / "other.aia")
    os.mkfifo(tmp_path / "pipe")
    assert (
        run(["compare", *map(str, (table_model_file, tmp_path / "other.aia", "--data", tmp_path / "pipe"))])
        == 2
    )
    assert "is a pipe. Save it to a file first." in capsys.readouterr().err


def test_what_cannot_be_compared_is_refused_with_the_cause(table, text_model):
    text, prices = fitted_of(text_model), table.task.pricing
    numbers = Numbers.fit(np.arange(9.0), DistanceLoss("squared"))
    tokens = with_task(text, pricing=Pricing("tokens", b"one"))
    dearer = with_task(table, pricing=PriceList(2 * prices.costs, prices.groups, prices.costs_after_group))
    for one, other, cause in [
        (
            table,
            replace(table, task=text.task),
            "different units: one is for the task table, and the other for text",
        ),
        (text, tokens, "different units: sentences against tokens"),
        (tokens, with_task(text, pricing=Pricing("tokens", b"two")), "different tokenizers"),
        (table, dearer, '"ward" costs 1 against 2'),
        (
            table,
            with_task(table, pricing=PriceList.flat(prices.costs)),
            "3 against 5 after another of its group",
        ),
        (table, with_task(table, unit="columns"), "a price list against columns"),
        (with_task(table, unit="$"), with_task(table, unit="€"), "prices in \\$ against prices in €"),
        (table, with_task(table, part_names=tuple("abcde")), "no priced part in common"),
        (
            table,
            with_target(table, names=("cat", "dog")),
            "different things: one has the labels ill, well, and the other cat",
        ),
        (
            table,
            replace(table, target=numbers),
            "different things: one predicts a class, and the other a number",
        ),
        (table, replace(table, label_column="sex"), 'column "diagnosis" against "sex"'),
    ]:
        with pytest.raises(UsageError, match=cause):
            check_comparable({"a": one, "b": other}, label_is_given=False)
    renamed = with_task(replace(table, label_column="truth"), unit="$", part_names=("age", "ward", *"cde"))
    check_comparable({"a": table, "b": renamed}, label_is_given=True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("M --data rows.csv", "two models or more"),
        ("M M rows.csv", "--data test.csv"),
        ("--data rows.csv M M", "first"),
    ],
)
def test_a_wrong_call_says_how_to_call(table_model_file, capsys, words, message):
    assert run(["compare", *(str(table_model_file) if word == "M" else word for word in words.split())]) == 2
    assert message in capsys.readouterr().err


def test_min_accuracy_sets_the_cost_of_the_verdict(table):
    models, wanted = {"a.aia": table, "b.aia": table}, {"min_accuracy": "85%", "jobs": 1}
    report, picked = compare(models, ROWS, wanted), choose(table, wanted).point
    chosen = report["models"][0]["chosen"]
    assert picked != table.default_point and chosen["setting"] == picked.setting
    assert report["compared"]["cost"] == chosen["cost"]
    with pytest.raises(UsageError) as refusal:
        compare(models, ROWS, {"min_accuracy": "99%", "budget": 1})
    assert refusal.value.message.startswith("a.aia: No point within --budget 1 reaches")
