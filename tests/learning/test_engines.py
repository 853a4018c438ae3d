"""Algorithm 2 on the two engines."""

from dataclasses import replace

import numpy as np
import pytest

from aia.core.loop import finish, visit
from aia.core.losses import Objective
from aia.core.market import Market
from aia.core.replay import keep_buying
from aia.core.state import STOP, allowed
from aia.data.skips import SkipLog
from aia.data.sources import open_sources
from aia.learning.engines.base import Setup
from aia.learning.engines.csoaa import CsoaaEngine, deviation_costs
from aia.learning.engines.search import SearchEngine
from aia.model.reading import Reader
from aia.policies.reference import Reference
from aia.policies.selector import Selector
from tests.support import patients, reviews

EPISODES = 120


@pytest.fixture(params=["sentences", "columns"])
def setting(request, text_model, table_model):
    """A real predictor with items that it has not seen: two actions for text, n + 1 for a table."""
    model, data = (
        (text_model, reviews(EPISODES, 1))
        if request.param == "sentences"
        else (table_model, patients(EPISODES, 1))
    )
    fitted = model._fitted
    with open_sources(data) as sources:
        [chunk] = Reader(fitted.task, SkipLog(), label=fitted.label_column).chunks(sources)
    items = fitted.task.items(chunk.prepared)
    objective = Objective(fitted.loss, 0.3, fitted.classes.encode(chunk.labels), items.full_costs)
    setup = Setup(fitted.frontier.learned.features, "ref", None, False, 0.5, 0)
    return Market(items, fitted.predictors[0], fitted.order), objective, setup


def test_both_engines_learn_the_same_weights(setting):
    market, objective, setup = setting
    example = market.start(np.arange(1))
    engines = [kind(setup, example) for kind in (CsoaaEngine, SearchEngine)]
    bought = 0
    for row in range(EPISODES):
        direct, hooked = (
            engine.learn(market, market.start(np.array([row])), objective) for engine in engines
        )
        assert np.array_equal(direct, hooked)
        bought += direct.sum() - len(market.items.free_parts)
    direct, hooked = (engine.learner.weights() for engine in engines)
    assert bought > EPISODES / 2
    assert np.count_nonzero(direct) > 50
    assert np.array_equal(direct, hooked)


def test_the_search_engine_learns_the_same_from_a_batch(setting):
    market, objective, setup = setting
    rows = np.arange(40)
    single, batched = (SearchEngine(setup, market.start(rows[:1])) for _ in range(2))
    for row in rows:
        single.learn(market, market.start(rows[row : row + 1]), objective)
    batched.learn(market, market.start(rows), objective)
    np.testing.assert_allclose(single.learner.weights(), batched.learner.weights(), atol=1e-5)


def test_deviation_costs_are_those_of_rolling_out_every_action(setting):
    market, objective, _ = setting
    reference = Reference(market, objective)
    path = visit(market, keep_buying, market.start(np.arange(6)))
    costs = deviation_costs(market, path, reference, objective)
    for place in range(len(path.states)):
        state = path.states.take(np.array([place]))
        losses = {STOP: objective(state.rows, state.belief, state.spent)[0]}
        for action in np.flatnonzero(allowed(state)[0])[1:]:
            end = finish(market, reference, market.step(state, np.array([action])))
            losses[action] = objective(state.rows, end.belief, end.spent)[0]
        for action, loss in losses.items():
            assert costs[place, action] == pytest.approx(loss - min(losses.values()), abs=1e-6)


def test_the_reference_buys_only_to_mend_a_wrong_answer(setting):
    market, objective, _ = setting
    start = market.start(np.arange(EPISODES))
    end = finish(market, Reference(market, objective), start)
    was_right = start.belief.argmax(axis=1) == objective.labels
    assert not end.count[was_right].any()
    assert end.count.any()
    assert (end.belief.argmax(axis=1) == objective.labels)[end.count > 0].all()


@pytest.mark.parametrize("kind", [CsoaaEngine, SearchEngine])
def test_a_mixed_roll_in_starts_out_as_the_reference(setting, kind):
    market, objective, setup = setting
    start = market.start(np.arange(30))
    engine = kind(replace(setup, mixing_decay=1e-9), start)
    acquired = engine.learn(market, start, objective)
    expected = finish(market, Reference(market, objective), start).count
    assert np.array_equal(acquired.sum(axis=1) - len(market.items.free_parts), expected)
    assert Selector(setup.features, engine.learner.weights()).costs(start).any()
