"""A user's own predictor and cost function, and the scikit-learn estimator."""

import zipfile

import numpy as np
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import aia
from aia.sklearn import AcquisitionClassifier
from tests.support import OPINIONS, PRICES, patients, reviews, run_aia

QUICK = {"lam": 0.1, "jobs": 1}


class WordList:
    """Needs no training."""

    def probabilities(self, items):
        counts = np.array(
            [
                [sum(word in s for s in item.values() for word in words) for words in OPINIONS.values()]
                for item in items
            ]
        )
        return 20.0**counts / (20.0**counts).sum(axis=1, keepdims=True)


class Cutoff:
    def fit(self, items, labels):
        columns = set(patients(1).column_names)
        assert all({"age"} <= item.keys() <= columns for item in items)
        self.cutoff = np.mean([item["confirm"] for item in items if "confirm" in item]) * 2

    def probabilities(self, items):
        ill = np.array(
            [0.25 if "confirm" not in item else float(item["confirm"] > self.cutoff) for item in items]
        )
        return np.column_stack([ill, 1 - ill])


def test_a_ready_made_text_model_is_passed_again_at_load_time(tmp_path):
    model, test = aia.train(reviews(100), predictor=WordList(), **QUICK), reviews(50, seed=1)
    model.save(tmp_path / "m.aia")
    with zipfile.ZipFile(tmp_path / "m.aia") as archive:
        assert not any(b"WordList" in archive.read(name) for name in archive.namelist())
    assert aia.load(tmp_path / "m.aia", predictor=WordList()).predict(test) == model.predict(test)
    with pytest.raises(aia.AiaError, match=r"aia.load\(PATH, predictor=...\)"):
        aia.load(tmp_path / "m.aia")
    assert "your own" in run_aia("inspect", tmp_path / "m.aia").stdout
    assert "aia.load" in run_aia("predict", tmp_path / "m.aia", "-", stdin="Good.\n").stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("make", "data", "options"),
    [
        (Cutoff, patients, {"costs": PRICES}),
        (LogisticRegression, patients, {"costs": PRICES}),
        (lambda: make_pipeline(CountVectorizer(), MultinomialNB()), reviews, {}),
    ],
)
def test_a_trainable_model_is_left_fitted(make, data, options, tmp_path):
    own, test = make(), data(50, seed=1)
    model = aia.train(data(100), predictor=own, **options, **QUICK)
    model.save(tmp_path / "m.aia")
    assert aia.load(tmp_path / "m.aia", predictor=own).predict(test) == model.predict(test)


def test_a_predictor_that_gives_no_probabilities_is_explained():
    class Scores:
        def probabilities(self, items):
            return np.ones((len(items), 3))

    with pytest.raises(aia.AiaError, match="probabilities that sum to 1"):
        aia.train(reviews(50), predictor=Scores())
    with pytest.raises(aia.AiaError, match="A predictor must be a name"):
        aia.train(reviews(50), predictor=StandardScaler())


def test_any_cost_of_the_acquired_set(tmp_path):
    def bill(parts):
        return min(4 * len(parts), 10)

    model, test = aia.train(patients(150), costs=bill, predictor="linear", **QUICK), patients(50, seed=1)
    for budget in (9, 10):
        answers = model.predict(test, spend="100%", budget=budget).to_pylist()
        assert {(len(row["parts"]), row["cost"]) for row in answers} == (
            {(2, 8)} if budget == 9 else {(6, 10)}
        )
    model.save(tmp_path / "m.aia")
    assert aia.load(tmp_path / "m.aia", costs=bill).predict(test) == model.predict(test)
    with pytest.raises(aia.AiaError, match="cost function gives a lower total"):
        aia.train(patients(50), costs=lambda parts: len(parts) % 4, predictor="linear")


def test_the_estimator_works_with_clone_pipelines_and_cross_validation():
    data = patients(200).to_pandas()
    X, y = data[["screen", "confirm", "panel_a"]].to_numpy(), np.where(data["diagnosis"] == "ill", "NA", "ok")
    estimator = AcquisitionClassifier(LogisticRegression(), costs=[1, 5, 1], options={"lam": 0.1})
    assert cross_val_score(make_pipeline(StandardScaler(), clone(estimator)), X, y, cv=2).min() > 0.93
    assert not hasattr(estimator.estimator, "coef_")


def test_the_estimator_takes_a_frame_and_changes_its_point_without_refitting():
    X = patients(200).to_pandas()
    y = X.pop("diagnosis") == "ill"
    estimator = AcquisitionClassifier(
        "linear", costs={"ward": 1, "screen": 2, "confirm": 9}, options={"lam": 0.1}
    ).fit(X, y)
    assert estimator.score(X, y) > 0.95
    assert np.array_equal(estimator.classes_[estimator.predict_proba(X).argmax(axis=1)], estimator.predict(X))
    assert np.max(estimator.set_params(budget=3).acquire(X)["cost"]) <= 3


def test_the_estimators_loss_speaks_of_the_real_labels():
    X, y = np.zeros((60, 1)) + np.arange(60)[:, None] % 7, np.tile([1, 1, 1, 2, 10], 12)
    loss = pa.table({"true": [2, 2], "predicted": [1, 10], "loss": [50, 50]})
    estimator = AcquisitionClassifier("linear", budget=0, options={"lam": 0.1, "loss": loss}).fit(X, y)
    assert set(estimator.predict(X)) == {2}
