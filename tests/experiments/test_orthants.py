import numpy as np
import pytest

from aia.experiments.karayev2014.five_policies import OURS, Contest
from aia.experiments.karayev2014.orthant_data import Optimal, generate, orthants


@pytest.mark.parametrize(("rule", "informative"), [("loose", 4), ("strict", 1)])
def test_the_rule_says_how_many_expensive_parts_hold_the_label(rule, informative):
    values, labels = generate(500, rule, np.random.default_rng(0))
    holds_label = (values[:, 3:].reshape(500, 8, 8) == np.eye(8)[labels, None]).all(axis=2)
    assert set(holds_label.sum(axis=1)) == {informative}


def test_the_optimal_policy_has_the_derived_areas():
    scores = Contest(orthants(8000, 20_000, "strict", 0), 13, 0).given(Optimal()).scores()
    assert scores.by_row.mean(axis=1) == pytest.approx([0.489, 0.315, 0], abs=0.008)


def test_the_learned_policy_matches_it():
    contest = Contest(orthants(1000, 4000, "loose", 0), 13, 0, quick=True)
    scores = contest.trial(OURS).scores()
    assert scores["final_error"].value <= 0.01
    assert scores["area_interpolated"].value <= 0.335
