"""Free parts, and paths through many parts."""

import numpy as np
import pyarrow as pa
import pytest

import aia
from aia.core.decisions import HORIZON, is_decision
from aia.core.loop import finish, finish_with_parts
from aia.core.replay import keep_buying
from aia.data.notices import SkipLog
from aia.data.sources import open_sources
from aia.frontier.runs import Runs
from aia.model.choice import choose
from aia.policies import long_paths
from aia.tasks.reader import Reader
from tests.support import HINT_PRICES, accuracy, faint_signals, fitted_of, hinted


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_parts_that_every_row_gets_for_nothing_come_first():
    rows = faint_signals(120, columns=3).append_column("price", pa.array(np.zeros(120)))
    costs = pa.table({"part": ["x0", "x1", "x2"], "cost": [1, 1, 1], "cost_column": ["price", "price", None]})
    model = aia.train(rows, costs=costs, predictor="linear", lam=0.05, jobs=1)
    assert all(own[0] != "x2" for own in model.predict(rows, spend="100%")["parts"].to_pylist())


def test_a_spend_below_the_best_first_part_buys_it_for_the_rows_that_need_it_most():
    model, rows = aia.train(hinted(600), costs=HINT_PRICES, predictor="linear", jobs=1), hinted(2000, 1)
    answers = model.predict(rows, spend=4)
    assert set(map(tuple, answers["parts"].to_pylist())) == {("hint",), ("hint", "scan")}
    assert 3 < np.mean(answers["cost"]) <= 4 * 1.03
    # Buying nothing gets 70% right.
    assert accuracy(answers, rows["label"]) > 0.87


@pytest.fixture(scope="module")
def wide():
    """Every third column is cheaper once another of those has been bought."""
    grouped = np.arange(34) % 3 == 0
    costs = {"part": [f"x{place}" for place in range(34)], "cost": 1.0 + grouped}
    costs |= {"group": np.where(grouped, "lab", None), "cost_after_group": np.where(grouped, 1.5, None)}
    return aia.train(faint_signals(200), costs=pa.table(costs), predictor="linear", lam=[0, 0.05], jobs=1)


def test_far_along_a_path_a_policy_stops_only_at_decisions(wide):
    answers = pa.concat_tables(wide.predict(faint_signals(100, 1), lam=lam) for lam in (0, 0.02, 0.05))
    counts = np.array([len(own) for own in answers["parts"].to_pylist()])
    assert ((counts > HORIZON) & (counts < 34)).any() and (counts < HORIZON).any()
    assert (is_decision(counts) | (counts == 34)).all()


@pytest.mark.parametrize(
    ("family", "setting"),
    [("learned", 0.0), ("until-sure", 0.99), ("threshold", 0.99), ("static", 22), ("random", 22)],
)
def test_skipping_between_decisions_ends_where_the_loop_does(wide, family, setting):
    fitted = fitted_of(wide)
    items = fitted.task.items(_prepared(fitted, faint_signals(60, 2)))
    plan = fitted.frontier.family(family).plan(setting)
    runs = Runs(items, fitted.order, fitted.predictors)
    environment = runs.environment(plan)
    skipped, stepped = runs.outcome(plan), finish(environment, plan.policy, environment.start(np.arange(60)))
    assert (stepped.count > HORIZON).any()
    assert skipped.count.tolist() == stepped.count.tolist()
    assert skipped.spent == pytest.approx(stepped.spent)
    assert skipped.belief == pytest.approx(stepped.belief, abs=1e-5)
    parts = finish_with_parts(environment, plan.policy, environment.start(np.arange(60)))[1]
    assert np.array_equal(long_paths.finish_skipping(environment, plan.policy)[1], parts)
    assert np.array_equal(runs.purchases(plan)[1], parts)


def test_until_sure_buys_in_the_learned_order_up_to_its_threshold(wide):
    fitted = fitted_of(wide)
    runs = Runs(fitted.task.items(_prepared(fitted, faint_signals(60, 2))), fitted.order, fitted.predictors)
    outcome, bought = runs.purchases(fitted.frontier.family("until-sure").plan(0.95))
    orders = runs.purchases(fitted.frontier.learned.everything())[1].reshape(60, 34)
    assert np.array_equal(bought, orders[np.arange(34) < outcome.count[:, None]])
    assert (outcome.count < 34).any() and (outcome.belief.max(axis=1)[outcome.count < 34] >= 0.95).all()
    assert "until-sure" in fitted.frontier.curves


def test_a_late_purchase_depends_on_the_values_bought(wide):
    """Two rows that hold the same parts would get the same next one from any fixed order."""
    rows = faint_signals(30, 4).select([f"x{place}" for place in range(25)]).to_pylist()
    assert len({wide.start(bought=row, spend="100%").next_part() for row in rows}) > 1


def test_everything_of_very_many_parts_comes_in_the_fixed_order(wide, monkeypatch):
    rows = faint_signals(20, 5)
    chosen = wide.predict(rows, spend="100%")
    monkeypatch.setattr(long_paths, "VERY_MANY_PARTS", 34)
    fixed, capped = wide.predict(rows, spend="100.0%"), wide.predict(rows, spend="100%", budget="50%")
    assert len(set(map(tuple, fixed["parts"].to_pylist()))) == 1
    plan = choose(fitted_of(wide), {"spend": "100%"}).plan(fitted_of(wide).frontier)
    assert long_paths.at_every_count(plan.policy) is keep_buying, "or the purchases are not made in one step"
    assert len(set(map(tuple, capped["parts"].to_pylist()))) > 1
    assert fixed["confidence"].to_pylist() == pytest.approx(chosen["confidence"].to_pylist(), abs=1e-5)
    assert fixed["cost"].to_pylist() == pytest.approx(chosen["cost"].to_pylist())


@pytest.mark.parametrize("point", [{"lam": 0.05}, {"spend": "30%", "budget": "95%"}])
def test_a_sure_row_with_many_parts_at_hand_buys_no_more(wide, point):
    row = {f"x{place}": 3.0 for place in range(HORIZON + 6)}
    assert not is_decision(np.array([len(row)]))
    assert wide.start(known=row, **point).next_part() is None
    assert wide.next([row], **point)["want"].to_pylist() == [None]


def test_a_case_that_is_resumed_between_decisions_goes_on_as_it_would_have(wide):
    rows = faint_signals(100, 1)
    paths = wide.predict(rows, lam=0)["parts"].to_pylist()
    row, parts = next(own for own in zip(rows.to_pylist(), paths, strict=True) if len(own[1]) == 25)
    bought = {part: row[part] for part in parts[:24]}
    assert wide.start(bought=bought, lam=0).next_part() == parts[24]
    assert wide.next([bought], lam=0)["want"].to_pylist() == [parts[24]]


def test_predict_skips_to_the_answers_of_an_episode(wide):
    rows, point = faint_signals(8, 3), {"spend": "100%"}
    answers = wide.predict(rows, **point).to_pylist()
    assert max(len(answer["parts"]) for answer in answers) > HORIZON
    for row, answer in zip(rows.to_pylist(), answers, strict=True):
        episode = wide.start(**point)
        while part := episode.next_part():
            episode.observe(row[part])
        assert (episode.answer().parts, episode.answer().cost) == (answer["parts"], answer["cost"])
        assert episode.answer().confidence == pytest.approx(answer["confidence"], abs=1e-5)


def _prepared(fitted, table):
    with open_sources(table, {}) as sources:
        return next(Reader(fitted.task, SkipLog(max_share=None), {}).chunks(sources)).prepared
