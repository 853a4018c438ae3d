import numpy as np
import pytest
from sklearn.linear_model import Ridge

from aia.core.arrays import softmax
from aia.core.environment import Environment
from aia.core.loop import acquire
from aia.core.losses import entropy
from aia.core.orders import Free
from aia.core.replay import keep_buying
from aia.methods.anytime.iteration import PolicyIteration, Samples
from aia.methods.anytime.mdp import Explorer, Mdp, reward
from aia.methods.anytime.ridge import FIRST_PENALTY, FOLDS, ridge_per_action
from aia.methods.problem import Anytime
from aia.policies.anytime import ActionValues


@pytest.fixture(scope="module")
def world(split_of, fitted):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=200)
    split = split_of(labels[:, None] + rng.standard_normal((200, 4)), labels)
    return lambda **settings: Mdp(split.train, Free(4), split.layout, Anytime(**settings)), fitted(
        "naive-bayes", split
    )


@pytest.mark.parametrize(("setup_cost", "expected"), [(0, 0.7), (2, 7 / 8), (3, 6.75 / 7), (4, 1), (9, 1)])
def test_the_reward_is_the_area_between_setup_cost_and_budget(setup_cost, expected):
    found = reward(np.ones(1), np.array([2.0]), np.array([4.0]), Anytime(10, setup_cost=setup_cost))
    assert found == pytest.approx([expected])


def test_an_episode_returns_the_area_above_its_entropy_curve(world):
    make, classifier = world
    mdp = make(budget=3.5)
    visits = mdp.run(keep_buying, classifier, np.arange(5))
    doubts = entropy(visits.states.belief).reshape(4, 5) / np.log(2)
    area = np.trapezoid(doubts[0] - np.vstack([doubts, doubts[-1]]), [0, 1, 2, 3, 3.5], axis=0) / 3.5
    assert mdp.returns(visits, visits.states.belief)[:5] == pytest.approx(area)


def test_a_greedy_return_is_the_next_reward_alone(world):
    make, classifier = world
    mdp = make(budget=3, gamma=0)
    visits = mdp.run(keep_buying, classifier, np.arange(1))
    gains = -np.diff(entropy(visits.states.belief)) / np.log(2)
    assert mdp.returns(visits, visits.states.belief) == pytest.approx([*(gains * [2.5, 1.5, 0.5] / 3), 0])


def test_only_the_dynamic_state_holds_the_observed_values(world):
    make, classifier = world
    static, dynamic = make(budget=2, state="static"), make(budget=2)
    state = static.run(keep_buying, classifier, np.arange(1)).states.take(np.array([1]))
    column = static.batch.items.values[:, 0]
    rank = 3**0.5 * (2 * np.mean(column < column[0]) - 1)
    assert static.features(state).tolist() == [[0, 1, 1, 1, 0.5, 1]]
    assert dynamic.features(state)[0] == pytest.approx([0, 1, 1, 1, rank, 0, 0, 0, 0.5, 1], abs=0.05)


def test_exploration_draws_from_the_softmax_or_at_random(world):
    make, classifier = world
    mdp, q = make(budget=2, state="static"), np.array([0.0, 0.1, 0.2, 0.5])
    values = ActionValues(mdp.features, np.vstack([np.zeros((5, 4)), q]))
    state = Environment(mdp.batch.items, classifier, mdp.order).start(np.zeros(20_000, int))

    def shares(**straying):
        return np.bincount(Explorer(values, np.random.default_rng(0), **straying)(state))[1:] / len(state)

    assert shares(temperature=2) == pytest.approx(softmax(q[None] / (2 * q.std()))[0], abs=0.015)
    assert shares(epsilon=0.4) == pytest.approx([0.1, 0.1, 0.1, 0.7], abs=0.015)


def test_the_way_to_a_random_start_is_not_learned_from(world):
    make, classifier = world
    policy = Explorer(None, np.random.default_rng(0), random_starts=np.array([0, 1.5]))
    samples = Samples.gather(make(budget=3), policy, classifier, np.arange(2))
    assert np.bincount(samples.rows).tolist() == [3, 1]


@pytest.mark.parametrize("samples", [600, 20], ids=["tall", "wide"])
def test_each_action_gets_its_ridge_solution_at_the_best_tied_penalty(samples):
    rng = np.random.default_rng(0)
    x, actions, folds = (
        rng.standard_normal((samples, 15)),
        rng.integers(2, size=samples),
        np.arange(samples) % FOLDS,
    )
    y = x[np.arange(samples), actions] + rng.standard_normal(samples)
    theta, penalty = ridge_per_action(x, actions, y, folds, 3, FIRST_PENALTY)

    def solution(rows, alpha):
        return Ridge(alpha, fit_intercept=False).fit(x[rows], y[rows]).coef_

    def held_out_error(alpha):
        pairs = [
            ((actions == a) & (folds != f), (actions == a) & (folds == f))
            for a in (0, 1)
            for f in range(FOLDS)
        ]
        return sum(((x[held] @ solution(seen, alpha) - y[held]) ** 2).sum() for seen, held in pairs)

    np.testing.assert_allclose(
        theta.T, [solution(actions == 0, penalty), solution(actions == 1, penalty), [0] * 15]
    )
    assert held_out_error(penalty) <= min(held_out_error(penalty * 4), held_out_error(penalty / 4))


def test_the_iteration_stops_on_rows_that_it_does_not_learn_from(world, monkeypatch):
    make, classifier = world
    run, learned, judged = Mdp.run, set(), set()

    def learning(mdp, policy, classifier, rows):
        learned.update(rows.tolist())
        return run(mdp, policy, classifier, rows)

    def judging(environment, policy, start):
        judged.update(start.rows.tolist())
        return acquire(environment, policy, start)

    monkeypatch.setattr(Mdp, "run", learning)
    monkeypatch.setattr("aia.methods.anytime.iteration.acquire", judging)
    mdp = make(budget=2, most_iterations=9, tunes_gamma=True)
    PolicyIteration(mdp, classifier, None, np.random.default_rng(0), 20).run()
    assert (judged, learned) == (set(range(20)), set(range(20, 160)))


def test_a_policy_is_valued_by_its_undiscounted_return(world):
    make, classifier = world
    rows = np.arange(5)
    visits = make(budget=3).run(keep_buying, classifier, rows)
    expected = make(budget=3).returns(visits, visits.states.belief)[:5].mean()
    assert make(budget=3, gamma=0.25).value(keep_buying, classifier, rows) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("tunes", "values", "gamma"), [(True, [1, 2, 3, 2], 0.4), (True, [1] * 4, 0.8), (False, [], 0.8)]
)
def test_gamma_is_lowered_only_where_that_does_better(world, monkeypatch, tunes, values, gamma):
    make, classifier = world
    scores = iter(values)
    monkeypatch.setattr(Mdp, "value", lambda *_: next(scores))
    mdp = make(budget=2, gamma=0.8, most_iterations=2, tunes_gamma=tunes)
    iteration = PolicyIteration(mdp, classifier, None, np.random.default_rng(0), 20)
    iteration.run()
    assert iteration.mdp.settings.gamma == pytest.approx(gamma)


def test_samples_get_new_returns_under_a_new_gamma(world):
    make, classifier = world
    samples = Samples.gather(
        make(budget=3), Explorer(None, np.random.default_rng(0)), classifier, np.arange(1)
    )
    rewards = samples.rewarded_by(make(budget=3, gamma=0), classifier).returns
    assert samples.returns == pytest.approx(rewards[::-1].cumsum()[::-1])
