import numpy as np
import pytest

from aia.core.layout import Layout
from aia.predictors.numbers.trees import Ridge


def fitted(values, truths, categories=None):
    columns = values.shape[1]
    layout = Layout.fit(np.ones(columns, int), np.array(categories or [0] * columns), values)
    return Ridge.fit(layout, values, truths)


def test_an_unknown_column_is_replaced_by_what_the_known_ones_suggest():
    rng = np.random.default_rng(0)
    first, own, noise = rng.normal(size=(3, 4000))
    values = np.column_stack([first, 0.8 * first + 0.6 * own])
    ridge = fitted(values, 2 * values[:, 1] + 0.1 * noise)
    assert ridge(np.array([[1, 0], [1, np.nan], [np.nan, np.nan]])) == pytest.approx([0, 1.6, 0], abs=0.07)


def test_categories_constants_and_wild_values():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.integers(3, size=500), rng.random(500), np.ones(500), np.full(500, np.nan)])
    ridge = fitted(values, np.array([0, 5, 1])[values[:, 0].astype(int)] + values[:, 1], [3, 0, 0, 0])
    usual, wild = ridge(np.array([[1, 0.5, 9, 9], [2, 1e9, 1, np.nan]]))
    assert usual == pytest.approx(5.5, abs=0.01) and 2 < wild < 3.1
