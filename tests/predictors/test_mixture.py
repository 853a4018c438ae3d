"""The mixture of naive Bayes components, which tells the chooser what each part is expected to tell."""

from dataclasses import replace

import numpy as np
import pytest

from aia.core.layout import Layout
from aia.methods.two_stage.mixtures import BinnedRows, fit_mixture
from aia.predictors.bins import UNKNOWN, ColumnBins
from aia.predictors.mixture import STEP


def layout_of(values, widths=None):
    widths = np.ones(values.shape[1], int) if widths is None else np.array(widths)
    return Layout.fit(widths, np.zeros(values.shape[1], int), values).learning_gaps_from(values)


def evidence_of(layout, values, held):
    evidence = layout.blank(len(values))
    for part in held:
        content = values[:, layout.columns_of_part[part]]
        evidence = layout.observe(evidence, np.full(len(values), part), content)
    return evidence


def mixture_of(values, labels, groups=None, layout=None):
    layout = layout or layout_of(values)
    bins, groups = ColumnBins.of(layout, 8), np.arange(len(values)) if groups is None else groups
    rows = BinnedRows(bins(evidence_of(layout, values, range(layout.parts))), labels, groups)
    return fit_mixture(bins, rows, np.ones(labels.max() + 1), np.random.default_rng(0)), layout


@pytest.fixture(scope="module")
def switched():
    """Column 0 says whether column 1 or column 2 decides."""
    values = np.random.default_rng(0).normal(size=(3000, 4)).astype(np.float32)
    return values, *mixture_of(values, (np.where(values[:, 0] < 0, values[:, 1], values[:, 2]) > 0) * 1)


def test_a_value_changes_which_column_is_expected_to_tell_most(switched):
    values, mixture, layout = switched
    clear = values[np.abs(values[:, 0]) > 0.7][:100]
    best = mixture.information(evidence_of(layout, clear, [0])).argmax(axis=1)
    assert best.tolist() == np.where(clear[:, 0] < 0, 1, 2).tolist()


def test_a_row_gets_the_same_figures_alone_as_in_a_batch(switched):
    values, mixture, layout = switched
    evidence = evidence_of(layout, values[:40], [0, 3])
    for compute in (mixture.information, mixture.posterior):
        assert np.array_equal(compute(evidence), np.concatenate([compute(row[None]) for row in evidence]))


def test_a_part_of_several_columns_is_worth_more_than_each(switched):
    values, single, layout = switched
    labels = (np.where(values[:, 0] < 0, values[:, 1], values[:, 2]) > 0) * 1
    joined, grouped = mixture_of(values, labels, layout=layout_of(values, [1, 2, 1]))
    assert joined.information(grouped.blank(1))[0, 1] > single.information(layout.blank(1)).max()


def test_a_gap_is_evidence_only_where_training_had_gaps():
    rng = np.random.default_rng(0)
    labels, values = np.arange(200) % 2, rng.normal(size=(200, 2)).astype(np.float32)
    values[labels == 1, 0] = np.nan
    mixture, layout = mixture_of(values, labels)
    gaps = np.full((1, 2), np.nan, np.float32)
    assert mixture.posterior(evidence_of(layout, gaps, [0]))[0, 1] > 0.9
    assert mixture.posterior(evidence_of(layout, gaps, [1]))[0, 1] == pytest.approx(0.5)
    assert (ColumnBins.of(replace(layout, gapless=None), 8)(evidence_of(layout, gaps, [0])) == UNKNOWN).all()


def test_no_component_describes_fewer_than_five_people():
    """Each person has 20 equal rows, and the last class has three people."""
    people = np.random.default_rng(0).normal(size=(83, 3)).astype(np.float32)
    people[80:] = 9
    labels, groups = np.where(np.arange(83) < 80, np.arange(83) % 2, 2), np.arange(83).repeat(20)
    mixture, _ = mixture_of(people[groups], labels[groups], groups)
    runs = 3
    assert (np.exp(mixture.log_priors[:-1]) * len(groups) * runs).round().min() >= 5 * 20
    assert mixture.sizes[0] > runs and mixture.sizes[2] == 1
    assert np.exp(-STEP * mixture.surprisals[-1]).max() < 0.3
