"""Drift is reported where a batch differs enough from validation, and only there."""

import json
import warnings
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pytest

import aia
from aia.cli.main import run
from aia.drift.sums import COST
from tests.fixtures.answers import FIXTURES
from tests.support import fitted_of, patients, reviews

POINTS = [{}, {"spend": "40%"}, {"spend": "100%"}, {"budget": "50%"}, {"lam": 0.07}]


@pytest.fixture
def drift_of(tmp_path):
    def verdict(model, rows, **options):
        with warnings.catch_warnings(action="ignore"):
            model.predict(rows, summary=tmp_path / "summary.json", **{"jobs": 1} | options)
        return json.loads((tmp_path / "summary.json").read_text())["drift"]

    return verdict


def novels(count, seed=1):
    """Reviews with the same opinions, about other things."""
    texts = reviews(count, seed)["text"]
    for old, new in ("We saw", "I read"), ("room", "plot"), ("pool", "hero"), ("day", "page"):
        texts = pc.replace_substring(texts, old, new)
    return pa.table({"text": texts, "rating": reviews(count, seed)["rating"]})


def changed(rows, name, values):
    return rows.set_column(rows.column_names.index(name), name, pa.array(values))


@pytest.mark.parametrize("point", POINTS, ids=str)
def test_other_words_are_found_at_any_point(text_model, drift_of, point):
    assert drift_of(text_model, reviews(200, 5), **point) == {
        "detected": False,
        "reasons": [],
        "unchecked": None,
    }
    found = drift_of(text_model, novels(200), **point)
    assert (
        found["detected"] and found["reasons"][0].startswith("Vocabulary") and "read" in found["reasons"][0]
    )


@pytest.mark.parametrize("point", POINTS, ids=str)
def test_a_shifted_column_is_named_at_any_point(table_model, drift_of, point):
    rows = patients(400, 5)
    assert not drift_of(table_model, rows, **point)["detected"]
    found = drift_of(table_model, changed(rows, "age", pc.add(rows["age"], 25)), **point)
    assert found["reasons"][0].startswith('Values: "age" is above')


def test_a_column_that_only_some_rows_buy_is_compared_among_those(table_model, drift_of):
    rows = patients(600, 5)
    buyers = np.mean(["confirm" in parts for parts in table_model.predict(rows)["parts"].to_pylist()])
    found = drift_of(table_model, changed(rows, "confirm", pc.add(rows["confirm"], 1.0)))
    assert buyers > 0 and '"confirm" is above' in found["reasons"][0]


def test_a_value_that_is_not_bought_is_not_looked_at(table_model, drift_of):
    rows = patients(400, 5)
    rows = changed(rows, "confirm", pc.add(rows["confirm"], 50.0))
    assert not drift_of(table_model, rows, budget=10)["detected"]


def test_a_sentence_that_is_not_read_is_not_looked_at(text_model, drift_of):
    first = pc.list_element(pc.split_pattern(reviews(300, 5)["text"], ". "), 0)
    texts = pc.binary_join_element_wise(first, novels(300)["text"], ". ")
    assert not drift_of(text_model, pa.table({"text": texts}), budget=1)["detected"]


def test_gaps_and_new_categories_are_found(table_model, drift_of):
    rows = patients(300, 5)
    [reason] = drift_of(table_model, changed(rows, "ward", ["west"] * 300), spend="100%")["reasons"]
    assert '"ward" is missing or a new category in 100%' in reason


def test_a_real_but_small_difference_is_ignored_on_many_rows(table_model, drift_of):
    rows = patients(10_000, 5)
    assert not drift_of(table_model, changed(rows, "age", pc.add(rows["age"], 3)))["detected"]


def test_a_slight_shift_of_a_value_that_many_rows_share_is_ignored(drift_of):
    def graded(count, seed, factor=1.0):
        rows = patients(count, seed).select(["screen", "diagnosis"])
        return changed(rows, "screen", factor * rows["screen"].to_numpy().round())

    model = aia.train(graded(200, 0), task="table", lam=0.1, jobs=1)
    verdicts = [drift_of(model, graded(2000, 1, factor), spend="100%") for factor in (0.98, 1.02, 1.5)]
    assert [own["detected"] for own in verdicts] == [False, False, True]


def test_repeated_visits_do_not_count_as_more_people(table_model, drift_of):
    fitted = fitted_of(table_model)
    # As if it had been measured on the same people, with ten rows for each.
    rows, events = 10 * fitted.profile.rows, 10 * fitted.profile.events
    profile = replace(fitted.profile, rows=rows, events=events, independence=0.1)
    grouped = aia.Model(replace(fitted, profile=profile))
    batches = [patients(20, seed).take(np.arange(200) // 10) for seed in range(5, 15)]
    assert not any(drift_of(grouped, own)["detected"] for own in batches)
    assert drift_of(grouped, changed(batches[0], "age", pc.add(batches[0]["age"], 40)))["detected"]


def test_answers_confidence_and_cost_are_each_named(text_model, drift_of):
    rows = reviews(600, 5)
    [answers] = drift_of(text_model, rows.filter(pc.equal(rows["rating"], 1)), spend="100%")["reasons"][-1:]
    assert answers.startswith('Answers: the model expects "1"')
    kinds = {own.partition(":")[0] for own in drift_of(text_model, reviews(300, 5, telling=0.1))["reasons"]}
    assert kinds >= {"Confidence", "Cost"}


@pytest.mark.parametrize(("factor", "is_false_alarm"), [(0.5, True), (1.4, True), (2, False)])
def test_a_final_predictor_may_spend_otherwise_than_its_folds(table_model, drift_of, factor, is_false_alarm):
    """The folds spent `factor` times as much as the final predictor does, at the same point."""
    fitted, rows = fitted_of(table_model), patients(400, 5)
    means = fitted.profile.means.copy()
    means[:, COST] *= factor
    fitted = replace(fitted, profile=replace(fitted.profile, means=means))
    crossed, held_out = (
        drift_of(aia.Model(replace(fitted, measured_by=own)), rows, spend="100%")["detected"]
        for own in ("cross-validation", "validation")
    )
    assert held_out and crossed != is_false_alarm


def test_a_few_rows_are_not_judged(text_model, drift_of):
    found = drift_of(text_model, novels(10))
    assert not found["detected"] and "30 answered rows" in found["unchecked"]


def test_chunks_and_jobs_add_up_to_the_same_verdict(table_model, drift_of, monkeypatch):
    rows = patients(400, 5)
    rows = changed(rows, "age", pc.add(rows["age"], 25))
    whole = drift_of(table_model, rows)
    monkeypatch.setattr("aia.serving.batches.BATCH_PROBABILITIES", 100)
    assert drift_of(table_model, rows, jobs=2) == whole and whole["detected"]


def test_calibration_renews_the_comparison(text_model, drift_of):
    renewed = text_model.calibrate(novels(300, 2))
    assert not drift_of(renewed, novels(200))["detected"] and drift_of(renewed, reviews(200, 5))["detected"]


def test_a_released_model_answers_and_says_how_to_be_checked(tmp_path, capsys):
    pyarrow.csv.write_csv(novels(50), data := tmp_path / "new.csv")
    call = ["predict", str(FIXTURES / "format-1/text.aia"), str(data), "-o", str(tmp_path / "out.csv")]
    assert run(call) == 0 and "rift" not in capsys.readouterr().err.replace(str(tmp_path), "")
    assert run([*call, "--on-drift", "warn"]) == 0 and "run aia calibrate" in capsys.readouterr().err
    (tmp_path / "out.csv").unlink()
    assert run([*call, "--on-drift", "fail"]) == 1 and "cannot check" in capsys.readouterr().err
    assert len(pyarrow.csv.read_csv(tmp_path / "out.csv")) == 50


def test_fail_does_not_pass_rows_that_are_too_few_to_check(text_model):
    with pytest.warns(match="not checked"), pytest.raises(aia.DriftError, match="too few") as raised:
        text_model.predict(reviews(10, 5), on_drift="fail")
    assert len(raised.value.answers) == 10


def test_fail_writes_every_answer_and_the_summary(text_model_file, tmp_path, capsys):
    pyarrow.csv.write_csv(
        pa.table({"text": [*novels(99)["text"].to_pylist(), " "]}), data := tmp_path / "new.csv"
    )
    output, summary = tmp_path / "out.csv", tmp_path / "summary.json"
    call = list(map(str, ["predict", text_model_file, data, "-o", output, "--summary", summary, "-q"]))
    assert run(call) == 0 and "Warning: Vocabulary" in capsys.readouterr().err
    output.unlink(), summary.unlink()
    assert run([*call, "--on-drift", "fail"]) == 1
    answers, written = pyarrow.csv.read_csv(output), json.loads(summary.read_text())
    assert (len(answers), written["rows"], written["skipped"], written["drift"]["detected"]) == (
        100,
        100,
        1,
        True,
    )
    assert [written["bill"], written["full_bill"]] == [
        pc.sum(answers[own]).as_py() for own in ("cost", "full_cost")
    ]


def test_a_folder_of_shards_appears_with_its_summary(text_model_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyarrow.csv.write_csv(reviews(5), "new.csv")
    assert run(["predict", str(text_model_file), "new.csv", "-o", "out/", "--summary", "summary.json"]) == 0
    assert (tmp_path / "out/part-00000.parquet").exists() and (tmp_path / "summary.json").exists()


@pytest.mark.parametrize("summary", ["new.csv", "out.csv", "absent/summary.json", "folder/"])
def test_a_summary_that_cannot_be_written_is_refused_first(text_model_file, tmp_path, monkeypatch, summary):
    monkeypatch.chdir(tmp_path)
    pyarrow.csv.write_csv(reviews(5), "new.csv")
    assert run(["predict", str(text_model_file), "new.csv", "-o", "out.csv", "--summary", summary]) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["new.csv"]


def test_python_warns_or_raises_with_the_answers(text_model):
    with pytest.warns(UserWarning, match="Vocabulary.*model.calibrate"):
        answers = text_model.predict(novels(100))
    with pytest.warns(UserWarning, match="Drift"), pytest.raises(aia.DriftError) as raised:
        text_model.predict(novels(100), on_drift="fail")
    assert raised.value.answers.equals(answers)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_data_frame_gets_its_summary(text_model, drift_of, library):
    assert drift_of(text_model, pytest.importorskip(library).DataFrame(novels(100).to_pydict()))["detected"]


def test_fetched_values_are_watched_too(table_model, drift_of):
    rows = patients(300, 5).append_column("id", pa.array(range(300)))

    def fetch(part, wanting):
        own = rows.take(wanting["id"])
        return own.select(["panel_a", "panel_b"]) if part == "panel" else own[part]

    assert not drift_of(table_model, rows.select(["id", "age"]), fetch=fetch)["detected"]
    rows = changed(rows, "confirm", pc.add(rows["confirm"], 3.0))
    assert '"confirm"' in drift_of(table_model, rows.select(["id", "age"]), fetch=fetch)["reasons"][0]


def test_the_profile_holds_no_single_row(text_model, table_model):
    assert not (fitted_of(table_model).profile.events % 5).any()
    assert fitted_of(text_model).profile.vocabulary.counts.sum(axis=0)[:-1].min() >= 5
