"""scikit-learn's own checks, and what weights and groups do to a fit."""

import numpy as np
import pyarrow as pa
import pytest
import sklearn
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import aia
from aia.sklearn import AcquisitionClassifier, AcquisitionRegressor
from tests.support import fitted_of

# The checks fit some 150 times, and the columns as one part leave little to search.
QUICK = {
    "costs": pa.table({"part": ["all"], "cost": [1], "columns": ["x*"]}),
    "options": {"lam": 0.1, "order": "sequential"},
}


@parametrize_with_checks([AcquisitionClassifier(**QUICK), AcquisitionRegressor(**QUICK)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def noise(rows):
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, 2)), rng.integers(2, size=rows)


def accuracy_of_everything(estimator):
    return 1 - fitted_of(estimator.model_).frontier.everything.loss


def test_weights_move_the_answers_and_the_frontier():
    X, y = noise(200)
    weights = np.where(y == 1, 0.9, 0.1)
    classifier = AcquisitionClassifier("linear", **QUICK).fit(X, y, weights)
    assert classifier.predict(X).all()
    assert accuracy_of_everything(classifier) == pytest.approx(np.average(y, weights=weights), abs=0.02)
    regressor = AcquisitionRegressor("linear", **QUICK).fit(X, y, weights)
    assert regressor.predict(X).mean() == pytest.approx(np.average(y, weights=weights), abs=0.05)


def test_copies_are_held_out_together_and_promise_nothing():
    X, y = noise(200)
    weights = np.where(np.arange(200) < 40, 20, 1)
    classifier = AcquisitionClassifier(KNeighborsClassifier(1), **QUICK).fit(X, y, weights)
    assert accuracy_of_everything(classifier) < 0.7
    with pytest.raises(aia.AiaError, match=r"trained with weights. Run model\.calibrate"):
        classifier.model_.predict_one({"x0": 0.0, "x1": 0.0}, recall="90%")


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_the_inner_splits(routing):
    X, y = noise(40)
    groups = np.arange(40).repeat(6)
    X, y = X[groups] + np.random.default_rng(1).normal(0, 1e-3, (240, 2)), y[groups]
    classifier = AcquisitionClassifier(KNeighborsClassifier(1), **QUICK)
    with sklearn.config_context(enable_metadata_routing=routing):
        found = cross_validate(
            classifier,
            X,
            y,
            cv=GroupKFold(2),
            groups=None if routing else groups,
            params={"groups": groups},
            return_estimator=True,
        )
    assert max(map(accuracy_of_everything, found["estimator"])) < 0.8
    assert accuracy_of_everything(classifier.fit(X, y)) > 0.9
