"""What the commands print fits a screen, agrees with itself, and uses one word for one thing."""

import json
import re

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import aia
from aia.core.units import amount
from aia.frontier.points import POLICY_NAMES
from aia.model.choice import choose
from aia.model.file import read_model
from aia.model.inspection import frontier_data, inspect_model_file
from aia.report.model import render_model
from tests.cli.screens import Screen, kept, other_words, screen_of
from tests.fixtures.recipes import INPUTS, RECIPES
from tests.number_data import scored_patients
from tests.support import fitted_of, patients, reviews

KINDS = [
    ("text-calibrated", "--accuracy 90% --spend 30%"),
    ("text-by-words", "--budget 50%"),
    ("table", "--max-drop 1%"),
    ("table-anytime", "--budget 10"),
    ("table-records", "--recall 80% --budget 6"),
    ("table-votes", ""),
    ("number-text", ""),
    ("series-ragged", "--spend 0"),
]


@pytest.mark.parametrize(("name", "options"), KINDS)
def test_every_kind_of_model_fits_a_screen_in_plain_words(name, options, capsys):
    evaluated = screen_of(capsys, "eval", kept(name), INPUTS / RECIPES[name].inputs, *options.split())
    assert re.match(r"For [<\d.]+% of the full cost, the ", evaluated.prose)
    for screen in (evaluated, screen_of(capsys, "inspect", kept(name))):
        assert screen.height < 24
        assert max(map(len, screen.out.splitlines())) < 80
        assert not other_words(screen.out + screen.err)


def test_warnings_take_their_room_from_the_table(text_model_file, tmp_path, capsys):
    rows = [json.dumps({"review": row["text"], "stars": row["rating"]}) for row in reviews(60).to_pylist()]
    rows += ["{", "[]", '{"review": "", "stars": 1}', '{"review": "Hm."}', '{"review": "So so.", "stars": 2}']
    (tmp_path / "rows.jsonl").write_text("\n".join(rows))
    screen = screen_of(capsys, "eval", text_model_file, tmp_path / "rows.jsonl")
    assert screen.err.count("Warning: ") >= 5
    assert screen.height < 24 and {"this point", "everything"} <= screen.points.keys()


def test_a_large_model_fits_a_screen_too():
    facts = inspect_model_file(kept("table")) | {
        "prices": {f"a_column_with_a_long_name_{place}": 1234.5 for place in range(570)},
        "labels": {f"class number {place}": 5 for place in range(1000)},
        "hierarchy": [f"node {place}" for place in range(300)],
        "calibration_rows": 50_000,
        "budget": 20,
    }
    screen = Screen(render_model(facts), "")
    assert "570 parts" in screen.out and "1,000 classes" in screen.out
    assert screen.height == len(screen.out.splitlines()) < 24


@pytest.mark.parametrize("name", ["text-by-words", "table-anytime"])
def test_every_suggested_option_gives_the_figures_beside_it(name, tmp_path, capsys):
    rows, model = tmp_path / "rows.parquet", tmp_path / "new.aia"
    pq.write_table((reviews if "text" in name else patients)(100, 7), rows)
    calibrated = screen_of(capsys, "calibrate", kept(name), rows, "-o", model).points
    evaluated = screen_of(capsys, "eval", model, rows).points
    assert len(calibrated) > 3
    assert {option for option in evaluated if "--" in option} == calibrated.keys() - {
        "(default)",
        "--spend 100%",
    }
    for option, (cost, share, quality, _) in calibrated.items():
        spend = option.split()[1] if "--" in option else None
        answers = aia.load(model).predict(rows, spend=spend, jobs=1)
        assert amount(answers["cost"].to_numpy().mean()) == cost.removeprefix("$")
        own = evaluated["everything" if share == "100%" else "this point" if spend is None else option]
        assert own[:2] == [cost, share]
        # Only everything is announced by the labels alone. The other points are estimates for new rows.
        assert quality in own[2:4] or share != "100%"


def test_a_baseline_that_the_model_runs_is_as_good_in_its_own_column(table_model, table_model_file):
    rules = [p for p in frontier_data(fitted_of(table_model))["frontier"] if p["policy"] == "threshold"]
    report = table_model.evaluate(patients(100, 2), spend=rules[0]["spend"]).to_dict()
    assert report["chosen"] in report["curves"]["threshold"] and report["chosen"] in report["curves"]["aia"]


def test_no_point_is_offered_at_which_the_model_would_buy_nothing():
    """Before any purchase all rows are alike, so only the folds of a cross-validation could tell them apart."""
    rows = scored_patients(60).select(["confirm", "screen", "diagnosis"])
    model = aia.train(rows, predictor="linear", order="sequential", lam=0.1, jobs=1)
    _, cheapest, *_ = frontier_data(fitted_of(model))["frontier"]
    assert cheapest["cost"] >= 1
    assert min(model.predict(rows, spend=cheapest["spend"])["cost"].to_pylist()) >= 1


@pytest.mark.parametrize("name", ["number-table", "table-votes", "text"])
def test_the_spend_of_each_point_picks_it(name):
    model = read_model(kept(name))
    for point in frontier_data(model)["frontier"]:
        picked = choose(model, {"spend": point["spend"]}).point
        assert (picked.policy, picked.cost) == (point["policy"], pytest.approx(point["cost"]))
        assert picked.policy in POLICY_NAMES


@pytest.mark.parametrize(
    ("name", "measured"),
    [
        ("table", "Cross-validated on 60 rows"),
        ("text-calibrated", "Measured on 400 validation rows"),
        ("text-paper", "validation rows"),
    ],
)
def test_only_rows_that_were_held_out_are_validation_rows(name, measured, capsys):
    assert measured in screen_of(capsys, "inspect", kept(name)).out


def test_the_bill_of_a_folder_counts_the_rows_without_an_answer(text_model_file, tmp_path, capsys):
    pq.write_table(pa.table({"text": ["Superb. Yes.", "", "Awful."]}), tmp_path / "rows.parquet")
    call = "predict", text_model_file, tmp_path / "rows.parquet", "--spend", "100%"
    assert screen_of(capsys, *call, "-o", f"{tmp_path}/out/").err.splitlines()[-2:] == [
        f"Wrote 2 answers, and 1 row without one, to {tmp_path}/out/.",
        "They cost 3 sentences. Reading every sentence would cost 3 sentences, so you saved 0%.",
    ]
    assert "They cost" not in screen_of(capsys, *call).err
    [warning] = screen_of(capsys, *call, "-q", "-o", tmp_path / "out.csv").err.splitlines()
    assert warning.startswith("Warning: Skipped 1 row")
