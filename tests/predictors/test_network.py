"""The network for tables."""

import numpy as np
import pytest

from aia.predictors.perceptron import _views


def test_backpropagation_gives_the_slope_of_the_loss():
    rng, sizes = np.random.default_rng(0), [(3, 4), (4, 4), (4, 2), (3, 2)]
    flat = rng.normal(size=sum((1 + fan) * width for fan, width in sizes))
    inputs, truths, slopes = rng.normal(size=(5, 3)), rng.normal(size=(5, 2)), np.zeros_like(flat)
    _views(flat, sizes)._backpropagate(inputs, truths, np.subtract, _views(slopes, sizes))

    def loss(parameters):
        return ((_views(parameters, sizes)(inputs) - truths) ** 2).sum() / 2 / len(inputs)

    by_differences = [(loss(flat + step) - loss(flat - step)) / 2e-6 for step in 1e-6 * np.eye(len(flat))]
    assert slopes == pytest.approx(by_differences, abs=1e-4)
