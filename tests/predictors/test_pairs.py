"""Pairs of columns that predict a number only together."""

import numpy as np
import pytest

from aia.predictors.numbers.pairs import fit_pair_term, interacting_pairs, out_of_fold_estimates
from tests.number_data import places

PAIR = np.array([1, 3])


def columns_of(table):
    *values, truths = (column.to_numpy() for column in table.columns)
    return np.column_stack(values), truths


@pytest.mark.parametrize("seed", range(3))
def test_only_the_pair_that_interacts_is_found(seed):
    values, truths = columns_of(places(2000, seed))
    values[::7, 1] = np.nan
    assert np.array(list(map(sorted, interacting_pairs(values, np.arange(4), truths)))).tolist() == [[1, 3]]


@pytest.mark.parametrize("count", [30, 150, 3000])
def test_effects_that_add_up_are_no_interaction_even_where_the_columns_are_correlated(count):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(count, 20)) + rng.normal(size=(count, 1))
    truths = values[:, 0] ** 2 + values[:, 1] + rng.normal(size=count)
    assert not interacting_pairs(values, np.array([0, 1]), truths)
    assert not interacting_pairs(values, np.arange(20), rng.normal(size=count))


def test_a_term_answers_only_rows_that_hold_both_columns():
    values, truths = columns_of(places(2000))
    term, (new, expected) = fit_pair_term(PAIR, values, truths, 0), columns_of(places(500, seed=1))
    new[:10, 3] = np.nan
    assert np.isnan(term(new)).tolist() == [True] * 10 + [False] * 490
    assert np.nanmean((term(new) - expected) ** 2) < 0.5 * expected.var()


def test_the_estimates_that_the_trees_learn_from_do_not_know_their_own_labels():
    values, noise = columns_of(places(1000))[0], np.random.default_rng(1).normal(size=1000)
    shown = np.random.default_rng(2).integers(1000, size=3000)
    held_out = out_of_fold_estimates(PAIR, values, noise, 0, values[shown], shown)
    fitted = fit_pair_term(PAIR, values, noise, 0)(values[shown])
    assert np.corrcoef(held_out, noise[shown])[0, 1] < 0.1 < 0.3 < np.corrcoef(fitted, noise[shown])[0, 1]
