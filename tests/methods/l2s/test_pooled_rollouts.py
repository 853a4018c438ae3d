from dataclasses import replace

import numpy as np
import pytest

from aia.core.classes import Classes
from aia.core.environment import Environment
from aia.core.loop import finish, visit
from aia.core.objective import Objective
from aia.core.orders import Free
from aia.core.parts import Batch
from aia.core.prices import PriceList
from aia.core.replay import keep_buying
from aia.methods.l2s.pooled_rollouts import PooledRollOuts
from aia.methods.subsets import random_subsets
from aia.policies.reference import Reference
from aia.predictors.base import Shape
from aia.predictors.pooled import OnlinePooledLearner
from aia.tasks.dense import DenseItems
from aia.tasks.image.task import ScoreLayout
from aia.training.loss_option import LossOption

ROWS, PARTS = 60, 6


def setting(loss="log", lam=0.0, classes=2):
    rng, labels = np.random.default_rng(0), np.arange(ROWS) % classes
    scores = (labels[:, None, None] / 2 + rng.normal(size=(ROWS, PARTS, 3))).astype(np.float32)
    layout, names = ScoreLayout.of(scores, 1), tuple(map(str, range(classes)))
    items = DenseItems(scores.reshape(ROWS, -1), layout, PriceList.flat(np.full(PARTS, 2.0)))
    learner = OnlinePooledLearner(Shape(classes, ROWS, layout, 0, 1))
    for _ in range(2):
        learner.learn(random_subsets(Batch(items, labels), 0.1, rng))
    target = Classes(names, (1,) * classes, LossOption(loss)(names, np.ones(classes) / classes))
    return Environment(items, learner.predictor(), Free(PARTS)), Objective(
        target, lam, labels, items.full_costs
    )


@pytest.mark.parametrize(("loss", "lam"), [("log", 0.0), ("log", 0.5), ("zero-one", 0.5)])
def test_the_losses_are_those_of_rolling_out_the_reference(loss, lam):
    environment, objective = setting(loss, lam)
    states = visit(environment, keep_buying, environment.start(np.arange(ROWS)[::-2])).states
    origins, parts = np.nonzero(states.offer.buyable)
    after = environment.step(states.take(origins), parts + 1)
    end = finish(environment, Reference(environment, objective), after)
    assert (end.count > after.count).any()
    expected = np.full((len(states), PARTS), np.inf)
    expected[origins, parts] = objective(after.rows, end.belief, end.spent)
    np.testing.assert_allclose(PooledRollOuts.of(environment, objective).losses(states), expected, atol=1e-4)


def test_they_are_not_used_with_more_classes_or_unequal_prices():
    assert PooledRollOuts.of(*setting(classes=3)) is None
    environment, objective = setting()
    discounted = PriceList(np.ones(PARTS), np.zeros(PARTS, int), np.full(PARTS, 0.5))
    for pricing in (PriceList.flat(np.arange(1.0, 1 + PARTS)), discounted):
        priced = replace(environment, items=replace(environment.items, pricing=pricing))
        assert PooledRollOuts.of(priced, objective) is None
