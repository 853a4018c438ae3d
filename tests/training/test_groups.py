"""Which column becomes the group, and that a group's rows never measure a model that has learned from them."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import aia
from aia.data.sources import open_sources
from aia.methods import splits
from aia.options.training import train_options
from aia.runtime.cache import KeyRange
from aia.runtime.executor import Executor
from aia.sklearn import AcquisitionClassifier
from aia.tasks import dense
from aia.training import fitting, text
from aia.training.inspection import inspect_data
from aia.training.resolving import resolve_group
from aia.training.training_set import read_training_set
from tests.support import fitted_of

ROWS = 600
ROW = np.arange(ROWS)
QUICK = {"lam": 0.1, "order": "sequential", "jobs": 1}


def visits(patients=100, each=6, seed=0):
    """A patient's measurements hardly change, and say nothing of the diagnosis."""
    rng = np.random.default_rng(seed)
    patient = np.arange(patients).repeat(each)
    values = rng.normal(size=(3, patients))[:, patient] + rng.normal(0, 0.02, (3, len(patient)))
    ill = rng.permutation(patients)[patient] % 2
    ids = [f"P{seed}-{number}" for number in patient]
    return pa.table({"patient_id": ids, **dict(zip("abc", values, strict=True)), "label": ill})


def noted(patients=100, each=6, seed=0):
    """A patient's notes have words of their own, which say nothing of the diagnosis."""
    rng = np.random.default_rng(seed)
    words = ["".join(letters) for letters in rng.choice(list("abcdefghiklmnop"), (patients * (each + 4), 7))]
    own, last = np.reshape(words[: 4 * patients], (-1, 4)).repeat(each, 0), words[4 * patients :]
    notes = [" ".join([*first, word]) for first, word in zip(own, last, strict=True)]
    rows = visits(patients, each, seed).select(["patient_id", "label"])
    return rows.append_column("note", [notes]).append_column("x", [rng.normal(size=len(notes))])


def group_of(columns, **options):
    rng = np.random.default_rng(0)
    table = pa.table({"x": rng.random(ROWS), "label": rng.random(ROWS) < 0.5} | columns)
    options = train_options(**options)
    with open_sources(table, options) as sources:
        return resolve_group(sources, options, "label")


def announced(model):
    return 1 - fitted_of(model).frontier.full_loss


@pytest.mark.parametrize(
    ("name", "cells", "is_group"),
    [
        ("patient_id", ROW // 8, True),
        ("MRN", ROW % 300, True),
        ("subject", [f"S{row // 60}" for row in ROW], True),
        ("SpeakerID", ROW // 100, True),
        ("sample_id", ROW // 3, True),
        ("patient_id", pa.array(ROW // 4, mask=ROW % 3 == 0), True),
        ("patient_id", ROW, False),
        ("patient_id", ["unknown" if row % 2 else f"P{row}" for row in ROW], False),
        ("ward_id", ROW % 12, False),
        ("store_id", ROW % 30, False),
        ("subject", np.array(["art", "maths", "music", "history", "biology", "Latin"])[ROW % 6], False),
        ("zip_code", 10_000 + ROW // 4, False),
        ("thyroid", ROW // 4, False),
        ("dose_id", ROW // 4 / 7, False),
    ],
)
def test_a_recurring_id_is_the_group_and_a_category_code_or_measurement_is_not(name, cells, is_group):
    assert group_of({name: cells}) == (name if is_group else None)


def test_an_id_of_any_thing_is_the_group_if_its_rows_are_alike():
    weights = np.random.default_rng(0).normal(size=30)[ROW % 30] + ROW / 1e4
    assert group_of({"horse_id": ROW % 30, "x": weights}) == "horse_id"


@pytest.mark.parametrize(
    ("name", "spell"),
    [("customer", "Firm {}".format), ("RID", int), ("email", "{}@a.org".format), ("wer", "P{:03}".format)],
)
def test_a_hint_of_an_id_is_enough_if_its_rows_are_alike_and_share_their_label(name, spell):
    rows = visits(60, 10).to_pydict()
    alike = {name: [spell(row // 10) for row in ROW], "x": rows["a"]}
    assert group_of(alike | {"label": rows["label"]}) == name
    assert group_of(alike) is None


def test_a_measurement_with_a_name_like_an_id_is_no_group_however_much_it_tells():
    level = ROW // 10
    follower = level + np.random.default_rng(0).normal(0, 2, ROW.size)
    assert group_of({"uric_acid": level, "x": follower, "label": level > 30}) is None


def test_the_patient_is_the_group_rather_than_the_visit():
    assert group_of({"visit_id": ROW // 2, "patient_id": ROW // 6}) == "patient_id"


@pytest.mark.parametrize(
    ("options", "group"),
    [
        ({"no_group": True}, None),
        ({"category": "patient_id"}, None),
        ({"group": "x"}, "x"),
        ({"ignore": "patient_id"}, "patient_id"),
        ({"costs": {"x": 1}}, "patient_id"),
        ({"costs": {"x": 1, "patient_id": 0}}, "patient_id"),
    ],
)
def test_the_options_overrule_the_id(options, group):
    assert group_of({"patient_id": ROW // 6}, **options) == group


def test_group_and_no_group_are_refused_together():
    with pytest.raises(aia.AiaError, match="contradict"):
        group_of({}, group="x", no_group=True)


def test_too_few_patients_to_hold_out_get_a_warning(caplog):
    assert group_of({"patient_id": ROW % 3}) is None
    assert '"patient_id" has only 3 values' in caplog.text


def test_an_id_that_recurs_only_in_a_later_file_is_found(tmp_path):
    for wave in range(2):
        pyarrow.csv.write_csv(visits(1200, 1), tmp_path / f"wave-{wave}.csv")
    assert inspect_data(tmp_path, train_options())["group"] == "patient_id"


def test_series_are_grouped_and_texts_only_if_the_id_gives_the_label_away():
    assert group_of({"patient_id": ROW // 6, "x": np.ones((ROWS, 9)).tolist()}, task="series") == "patient_id"
    texts = {"user_id": ROW // 6, "text": [f"Stay number {row} was fine." for row in ROW]}
    assert group_of(texts, task="text") is None
    assert group_of(texts | {"label": ROW // 6 % 2}, task="text") == "user_id"


def test_inspect_names_the_group_which_is_no_part():
    facts = inspect_data(visits(20, 30), train_options())
    assert (facts["group"], list(facts["prices"])) == ("patient_id", ["a", "b", "c"])


def test_visits_teach_nothing_and_training_says_so(caplog):
    with caplog.at_level(logging.INFO, "aia"):
        model = aia.train(visits(250, 8), predictor="trees", **QUICK)
    assert (
        'Grouping by "patient_id"' in caplog.text and "not clearly better than buying nothing" in caplog.text
    )
    assert (
        announced(model)
        < 0.65
        < announced(aia.train(visits(250, 8), predictor="trees", no_group=True, **QUICK))
    )


@pytest.mark.parametrize("weights", [None, 1 + ROW % 2])
def test_the_estimator_groups_by_a_recurring_id(weights, monkeypatch):
    rows, groups = visits().to_pandas(), []
    monkeypatch.setattr(fitting, "warn_of_few_groups", lambda batch: groups.append(len(set(batch.groups))))
    estimator = AcquisitionClassifier("naive-bayes", costs=[0, 1, 1, 1], options=QUICK)
    estimator.fit(rows.iloc[:, :-1], rows["label"], weights)
    assert groups == [100]


def test_one_row_of_each_patient_certifies(monkeypatch):
    monkeypatch.setattr(splits, "CROSS_FITTED_BELOW", 400)
    rows = visits().rename_columns({"patient_id": "who"})
    model = aia.train(rows, group="who", predictor="naive-bayes", **QUICK)
    assert aia.inspect(model)["calibration_rows"] == 10
    fresh = visits(40, 5, seed=1)
    named_alike = fresh.rename_columns({"patient_id": "who"})
    for data, options, rows in (named_alike, {}, 40), (fresh, {}, 40), (fresh, {"no_group": True}, 200):
        assert aia.inspect(model.calibrate(data, **options))["calibration_rows"] == rows


def test_many_rows_of_few_patients_are_all_measured_on(monkeypatch, caplog):
    monkeypatch.setattr(splits, "CROSS_FITTED_BELOW", 400)
    model = aia.train(visits(5, 120), predictor="naive-bayes", **QUICK)
    assert fitted_of(model).training.validation_rows == 600
    assert "only about 5 independent rows" in caplog.text


def test_a_patients_rows_count_once_for_a_recall_and_an_interval():
    rows = visits(40, 15)
    assert fitted_of(aia.train(rows, predictor="naive-bayes", **QUICK)).promises["recall"].rows.tolist() == [
        20,
        20,
    ]
    model = aia.train(rows.set_column(4, "label", rows["a"]), target="number", predictor="linear", **QUICK)
    with pytest.raises(aia.AiaError, match="the 40 rows that measured"):
        model.predict(rows, coverage="99%")


@pytest.mark.parametrize("seed", [0, 1])
def test_a_patients_own_words_do_not_count_as_learning(seed):
    assert announced(aia.train(noted(seed=seed), task="table", predictor="trees", **QUICK)) < 0.65


def test_a_note_that_is_copied_to_other_patients_does_not_count_as_learning():
    rows = noted(150, 1).take(ROW // 4)
    rows = rows.set_column(0, "patient_id", [ROW // 2]).set_column(3, "x", [np.sin(ROW)])
    assert announced(aia.train(rows, task="table", predictor="trees", **QUICK)) < 0.65


def test_no_row_that_validates_or_certifies_teaches_the_texts_predictor(monkeypatch, tmp_path):
    monkeypatch.setattr(splits, "CROSS_FITTED_BELOW", 400)
    rows, taught, fit = noted(), [], text._fit_by_fold
    monkeypatch.setattr(
        text,
        "_fit_by_fold",
        lambda own, name, *rest: taught.extend(own[name].to_pylist()) or fit(own, name, *rest),
    )
    found = read_training_set(rows, train_options(task="table"), Executor(), tmp_path)
    note_of = dict(
        zip(rows["x"].to_numpy().astype(np.float32).tolist(), rows["note"].to_pylist(), strict=True)
    )
    certifying, rest = KeyRange.whole(found.corpus.cache).pieces(0.1)
    *held_out, training = (
        dense.unpack(own.read()["values"])
        for own in (certifying, *rest.pieces(*splits.held_out_shares(len(rest), rest.groups)))
    )
    assert len(held_out) == 3 and set(taught) == {note_of[x] for x in training[:, 1].tolist()}
    scores, xs = np.concatenate(held_out).T
    shipped = found.task.columns[0].scores(pa.array([note_of[x] for x in xs.tolist()]))
    assert scores == pytest.approx(shipped[:, 0])
