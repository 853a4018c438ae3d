import numpy as np
import pytest

from aia.experiments.karayev2014.five_policies import OURS, Entry, train_all
from aia.experiments.karayev2014.orthant_data import Optimal, generate, orthants
from aia.experiments.run import Run


@pytest.mark.parametrize(("rule", "informative"), [("loose", 4), ("strict", 1)])
def test_the_rule_says_how_many_expensive_parts_hold_the_label(rule, informative):
    values, labels = generate(500, rule, np.random.default_rng(0))
    holds_label = (values[:, 3:].reshape(500, 8, 8) == np.eye(8)[labels, None]).all(axis=2)
    assert set(holds_label.sum(axis=1)) == {informative}


def scores_of(policy, folder, train, test, rule):
    given = Run((), 0, True, folder)
    [[trial]] = train_all(
        given, {("one",): (Entry(policy, 13), [orthants(given, train, test, rule, 0)])}
    ).values()
    return trial.scores()


def test_the_optimal_policy_has_the_derived_areas(tmp_path):
    scores = scores_of(Optimal(), tmp_path, 8000, 20_000, "strict")
    assert scores.by_row.mean(axis=1) == pytest.approx([0.489, 0.315, 0], abs=0.008)


def test_the_learned_policy_matches_it(tmp_path):
    scores = scores_of(OURS, tmp_path, 4000, 4000, "loose")
    assert scores["final_error"].value <= 0.01
    assert scores["area_interpolated"].value <= 0.335
