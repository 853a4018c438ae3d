"""The network for tables."""

import numpy as np
import pytest

from aia.core.layout import Layout
from aia.core.parts import Batch, Subsets
from aia.predictors.network import TableExamples
from aia.predictors.network_inputs import InputEncoding
from aia.predictors.perceptron import _views
from aia.predictors.trees import tree_inputs
from aia.tasks.table.items import TableItems


def mixed_rows(count=3000):
    """Numbers, a category, a constant, and gaps that are many or few, in parts of one and two columns."""
    rng = np.random.default_rng(0)
    values = rng.lognormal(size=(count, 8)).astype(np.float32)
    values[:, 1], values[:, 2] = rng.integers(3, size=count), 7
    values[::3, :2] = values[5, 4:6] = values[6, 6] = np.nan
    layout = Layout.fit(np.array([1, 1, 1, 1, 2, 2]), np.array([0, 3, 0, 0, 0, 0, 0, 0]), values)
    layout = layout.learning_gaps_from(values)
    items = TableItems(values, layout, None, None, np.ones((count, layout.parts), bool))
    return layout, Batch(items, np.arange(count)), rng


def test_backpropagation_gives_the_slope_of_the_loss():
    rng, sizes = np.random.default_rng(0), [(3, 4), (4, 4), (4, 2), (3, 2)]
    flat = rng.normal(size=sum((1 + fan) * width for fan, width in sizes))
    inputs, truths, slopes = rng.normal(size=(5, 3)), rng.normal(size=(5, 2)), np.zeros_like(flat)
    _views(flat, sizes)._backpropagate(inputs, truths, np.subtract, _views(slopes, sizes))

    def loss(parameters):
        return ((_views(parameters, sizes)(inputs) - truths) ** 2).sum() / 2 / len(inputs)

    by_differences = [(loss(flat + step) - loss(flat - step)) / 2e-6 for step in 1e-6 * np.eye(len(flat))]
    assert slopes == pytest.approx(by_differences, abs=1e-4)


def test_evidence_by_masking_equals_evidence_bought_part_by_part():
    layout, batch, rng = mixed_rows(60)
    acquired = rng.random((60, layout.parts)) < 0.7
    acquired[5:7] = True
    evidence = layout.blank(60)
    for part in range(layout.parts):
        rows = np.flatnonzero(acquired[:, part])
        evidence[rows] = layout.observe(
            evidence[rows], 0 * rows + part, batch.items.content(rows, 0 * rows + part)
        )
    np.testing.assert_array_equal(layout.evidence(Subsets(batch, batch.rows, acquired)), evidence)


def test_sparse_inputs_equal_dense_ones_and_show_nothing_unbought():
    layout, batch, rng = mixed_rows()
    acquired = rng.random((len(batch), layout.parts)) < 0.08
    values = tree_inputs(layout, layout.evidence(Subsets(batch, batch.rows, acquired)))
    encoding = InputEncoding.of(layout, len(batch))
    dense = np.concatenate([encoding(some) for some in np.split(values, 10)])
    assert np.array_equal(encoding(values).toarray(), dense)
    assert not dense[~acquired[:, layout.part_of_column[encoding.columns]]].any()
    # A gap that was bought differs from a value that was not.
    assert dense[acquired[:, 0]][:, encoding.columns == 0].any(axis=1).all()


def test_the_buffer_holds_a_row_once_and_gives_back_each_subset():
    layout, batch, rng = mixed_rows(20)
    examples, shown = TableExamples(layout), {}
    for _ in range(3):
        subsets = Subsets(batch, rng.permutation(20)[:15], rng.random((15, layout.parts)) < 0.5)
        examples.add(subsets)
        for row, values in zip(subsets.rows, tree_inputs(layout, layout.evidence(subsets)), strict=True):
            shown.setdefault(row, []).append(str(values))
    assert sorted(examples.whole()[1]) == sorted(shown)
    values, rows = next(examples.as_shown(45, rng))
    assert sorted(zip(rows, map(str, values), strict=True)) == sorted(
        (row, own) for row in shown for own in shown[row]
    )
