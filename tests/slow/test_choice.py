"""--spend and --budget, over random prices, groups, free parts and amounts."""

import logging
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aia
from aia.model.choice import choose
from tests.fixtures.answers import FIXTURES, Fixture
from tests.support import fitted_of, reviews

PARTS = list("abcde")
METHODS = [
    {},
    {"order": "sequential", "loss": "log"},
    {"method": "l2s", "loss": "balanced"},
    {"method": "anytime", "budget": "60%", "lam": None},
    {"paper": True, "predictor": "linear"},
]
shares = st.integers(0, 1100).map(lambda thousandths: thousandths / 1000)


@dataclass
class Case:
    model: aia.Model
    # Those that its points were measured on.
    rows: pa.Table

    @property
    def full_cost(self):
        return fitted_of(self.model).frontier.full_cost

    def costs(self, **point):
        return self.model.predict(self.rows, **point)["cost"].to_numpy()


def random_prices(rng):
    costs = np.exp(rng.uniform(-2, 4, len(PARTS))).round(2)
    costs[rng.permutation(len(PARTS))[: rng.integers(3)]] = 0
    groups = [str(group) if group else None for group in rng.integers(3, size=len(PARTS))]
    after = [
        cost * rng.choice([0.1, 0.8]) if group else None for cost, group in zip(costs, groups, strict=True)
    ]
    return pa.table({"part": PARTS, "cost": costs, "group": groups, "cost_after_group": after})


def noisy_tests(rng, count, strengths):
    ill = rng.random(count) < 0.3
    cells = {
        part: strength * ill + rng.normal(size=count) for part, strength in zip(PARTS, strengths, strict=True)
    }
    return pa.table(cells | {"label": np.where(ill, "ill", "well")})


@cache
def priced_case(seed):
    rng = np.random.default_rng(seed)
    strengths = rng.uniform(0, 2, len(PARTS))
    rows = noisy_tests(rng, 100, strengths)
    options = {"lam": [0.05, 0.4], "predictor": "logistic"} | METHODS[seed % len(METHODS)]
    model = aia.train(rows, costs=random_prices(rng), jobs=1, **options)
    if "paper" in options:  # it validates on a few rows, and does not say which
        rows = noisy_tests(rng, 150, strengths)
        model = model.calibrate(rows)
    return Case(model, rows)


@pytest.fixture(scope="module", params=[*range(len(METHODS)), "text", "calibrated"])
def case(request, text_model):
    if request.param == "text":
        return Case(text_model, reviews(1500))
    if request.param == "calibrated":
        fresh = noisy_tests(np.random.default_rng(9), 150, [2, 0, 1, 0, 1])
        return Case(priced_case(0).model.calibrate(fresh), fresh)
    return priced_case(request.param)


def as_amount(case, share, outright):
    # Less than one sentence is refused as a missing percent sign.
    amount = max(share * case.full_cost, 1 if fitted_of(case.model).task.unit else 0)
    return (amount, amount) if outright or share > 1 else (f"{100 * share}%", share * case.full_cost)


@settings(max_examples=8)
@given(shares, shares, st.booleans())
def test_a_budget_is_never_exceeded_and_breaks_no_spend(case, spend, budget, outright):
    cap, (asked, most) = max(budget * case.full_cost, 1), as_amount(case, spend, outright)
    costs = case.costs(spend=asked, budget=cap)
    assert costs.max() <= cap * (1 + 1e-6)
    assert costs.mean() <= most + 1e-6


@settings(max_examples=12)
@given(shares, st.booleans())
def test_spend_holds_on_the_rows_that_it_was_measured_on(case, share, outright):
    asked, most = as_amount(case, share, outright)
    assert case.costs(spend=asked).mean() <= most + 1e-6


def test_more_money_picks_no_cheaper_point_and_no_worse_one(case):
    points = [
        choose(fitted_of(case.model), {"spend": f"{share}%"}).point for share in np.arange(0, 100, 0.25)
    ]
    assert points[0].cost == 0
    assert len(set(points)) > 3
    for poorer, richer in pairwise(points):
        assert richer.cost >= poorer.cost
        assert richer.loss <= poorer.loss + 1e-9


def test_no_rule_does_better_for_the_same_money_or_less(case):
    frontier = fitted_of(case.model).frontier
    names = ["learned"] if fitted_of(case.model).as_published else frontier.curves
    for curve in map(frontier.curves.get, names):
        for setting, cost, loss in zip(curve.settings, curve.costs, curve.losses, strict=True):
            if cost < frontier.full_cost - 1e-6 and frontier.at_cost(cost).loss > loss + 1e-9:
                # A point is withheld only where the final model buys far less than was measured.
                assert curve.name == "learned" and case.costs(lam=setting).mean() < 0.75 * cost


@pytest.fixture(scope="module")
def one_dear_test():
    """The fixed order starts with the dear test, so the simple rules have no cheap point."""
    rows = noisy_tests(np.random.default_rng(0), 200, [0.6, 4, 0, 0, 0]).select(["a", "b", "label"])
    prices = pa.table({"part": ["a", "b"], "cost": [1, 10]})
    return Case(aia.train(rows, costs=prices, predictor="logistic", lam=[0.05, 0.4], jobs=1), rows)


def test_a_dear_first_test_is_not_bought_for_everyone_with_little_money(one_dear_test):
    for share in (5, 20, 50, 85):
        assert one_dear_test.costs(spend=f"{share}%").mean() <= 11 * share / 100


def test_a_budget_that_just_fits_the_dear_test_does_not_have_it_bought_for_everyone(one_dear_test):
    model, rows, point = one_dear_test.model, one_dear_test.rows, {"spend": 5, "budget": 10.5}
    costs = one_dear_test.costs(**point)
    assert 0 < costs.mean() <= 5
    assert model.evaluate(rows, **point).chosen["cost"] == pytest.approx(costs.mean())
    for row, cost in zip(rows[:10].to_pylist(), costs, strict=False):
        assert model.start(**point).run({part: lambda value=row[part]: value for part in "ab"}).cost == cost


@pytest.mark.parametrize(("spend", "hint"), [(0, ""), ("2%", ""), (0.4, 'write spend="40%"')])
def test_too_little_buys_nothing_and_names_a_sum_that_helps(one_dear_test, spend, hint, caplog):
    with caplog.at_level(logging.WARNING, "aia"):
        assert not one_dear_test.costs(spend=spend).any()
    assert hint in caplog.text
    named = caplog.text.split('The least that improves the answers is spend="')[1].split('"')[0]
    nothing, useful = (choose(fitted_of(one_dear_test.model), {"spend": sum_}).point for sum_ in (0, named))
    assert useful.loss < nothing.loss


def test_between_two_parts_the_second_goes_to_the_doubtful_items(table_model):
    frontier = fitted_of(table_model).frontier
    static, one_more = frontier.curves["static"], frontier.curves["one-more"]
    between = (static.costs[1] < one_more.costs) & (one_more.costs < static.costs[2])
    by_lot = np.interp(one_more.costs[between], static.costs, static.losses)
    assert between.any()
    assert one_more.losses[between].mean() < by_lot.mean()


@pytest.mark.parametrize("name", ["text-one-selector", "text-anytime", "table-confidences"])
def test_a_model_of_format_1_does_not_overspend(name):
    """Each of these names a rule as the winner at a cost below the rule's cheapest point."""
    frontier = fitted_of(Fixture(FIXTURES / "format-1" / f"{name}.aia").load()).frontier
    steps = zip(frontier.steps, frontier.winners, strict=True)
    assert any(frontier.curves[winner].costs[0] > cost for cost, winner in steps)
    for cost in np.linspace(0, frontier.full_cost, 200):
        assert frontier.at_cost(cost).cost <= cost + 1e-9
