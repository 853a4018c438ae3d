"""The linear discriminant that joins a table's blend where there are many classes."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from aia.core.layout import Layout
from aia.predictors.discriminant import fit_discriminant
from aia.predictors.network_inputs import InputEncoding


def encoded_rows(rows, columns):
    rng, labels = np.random.default_rng(0), np.arange(rows) % 4
    values = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1)) + np.eye(columns)[labels]
    values = values.astype(np.float32)
    layout = Layout.fit(np.ones(columns, int), np.zeros(columns, int), values).learning_gaps_from(values)
    return InputEncoding.of(layout, rows), values, labels


class HalfShrunk:
    """A covariance estimator for scikit-learn, on standardised inputs."""

    def fit(self, inputs):
        self.covariance_ = (np.cov(inputs.T, bias=True) + np.eye(inputs.shape[1])) / 2


@pytest.mark.parametrize(("rows", "columns"), [(200, 5), (24, 30)])
def test_it_scores_as_scikit_learn_does_with_more_rows_than_inputs_or_fewer(rows, columns):
    encoding, values, labels = encoded_rows(rows, columns)
    inputs = encoding(values).astype(np.float64)
    inputs = (inputs - inputs.mean(axis=0)) / np.sqrt(inputs.var(axis=0) + 1e-6)
    peer = LinearDiscriminantAnalysis(solver="lsqr", covariance_estimator=HalfShrunk()).fit(inputs, labels)
    differences = fit_discriminant(encoding, values, labels, 4)(values) - peer.decision_function(inputs)
    assert np.ptp(differences, axis=1) == pytest.approx(0, abs=1e-3)


def test_it_stores_nothing_of_a_class_with_few_rows():
    encoding, values, labels = encoded_rows(200, 5)
    labels[:4] = 4
    [weights] = fit_discriminant(encoding, values, labels, 6).perceptron.weights
    assert weights[:, :4].any(axis=0).all() and not weights[:, 4:].any()
