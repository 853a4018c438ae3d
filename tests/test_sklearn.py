"""The estimators' parameters. Their fits are in tests/predictors and tests/slow."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone

import aia
from aia.sklearn import AcquisitionClassifier, AcquisitionRegressor
from aia.training.weights import copies_for
from tests.support import fitted_of

X, Y = np.arange(40.0).reshape(-1, 2) ** 0.5, np.arange(20) % 2


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"spend": "lots"}, {}, '^spend= cannot be "lots"'),
        ({"budget": -1}, {}, "^budget= cannot be"),
        ({"lam": "0.1"}, {}, "^lam= cannot be"),
        ({"lam": 0.1, "spend": 1}, {}, "Give only one of them"),
        ({"coverage": 0.9}, {}, "^coverage= cannot be"),
        ({"random_state": -1}, {}, "^random_state= cannot be"),
        ({"estimator": "forest"}, {}, "^estimator= cannot be"),
        ({"options": {"sed": 1}}, {}, 'The nearest is "seed"'),
        ({"options": "quick"}, {}, "^options= must be a dict"),
        ({}, {"sample_weight": -Y}, "none below zero"),
        ({}, {"groups": [1, 2]}, "groups has the shape"),
        ({}, {"groups": Y}, "at least five different rows or groups"),
    ],
)
def test_fit_checks_what_it_is_given(parameters, arguments, message):
    with pytest.raises(ValueError, match=message) as raised:
        AcquisitionRegressor(**parameters).fit(X, Y, **arguments)
    assert isinstance(raised.value, aia.AiaError)


def test_a_random_state_gives_the_seed():
    def seed(random_state):
        options = {"lam": 0.1, "order": "sequential"}
        fitted = AcquisitionClassifier("naive-bayes", options=options, random_state=random_state).fit(X, Y)
        return fitted_of(fitted.model_).training.settings.seed

    state = np.random.RandomState(3)
    assert seed(state) == seed(np.random.RandomState(3)) != seed(state)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_copies_follow_the_weights_at_any_scale(scale):
    copies = copies_for(np.tile([0, 0.02, 0.9, 1.1, 7.5], 4000) * scale, 0).reshape(-1, 5).mean(axis=0)
    assert copies[0] == 0 and copies[1:].mean() < 5.1
    assert copies / copies.sum() == pytest.approx(np.array([0, 0.02, 0.9, 1.1, 7.5]) / 9.52, abs=0.002)


def test_a_classifier_pickled_before_min_accuracy_can_be_cloned():
    earlier = AcquisitionClassifier(spend="40%")
    del earlier.min_accuracy
    assert clone(pickle.loads(pickle.dumps(earlier))).get_params()["min_accuracy"] is None
