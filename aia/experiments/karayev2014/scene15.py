"""Karayev et al., section 4.2: which feature channels to compute for a scene, within a budget of time."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from aia.core.arrays import Bools, Floats
from aia.core.replay import keep_buying
from aia.experiments.images import right_at
from aia.experiments.karayev2014 import policy_report
from aia.experiments.karayev2014.five_policies import (
    OURS,
    POLICIES,
    RANDOM,
    Entry,
    Scores,
    Split,
    Trial,
    mean_over_seeds,
    stratified_test,
    train_all,
)
from aia.experiments.karayev2014.scene15_data import Scenes, load
from aia.experiments.results import Claim, Estimate, Plot, Results, Table
from aia.experiments.run import Run
from aia.frontier.runs import Runs
from aia.policies.families import Plan
from aia.tasks.image.channels import NETWORK

# Shares of the cost of all channels. The paper's 5 seconds are a sixth of its 29.6.
BUDGET = 1 / 6
_BUDGETS = (1 / 12, BUDGET, 1 / 3)
_TEST_SHARE = 0.4
_CLASSICAL, _WITH_NETWORK = "classical channels", "with the network"
_UNIT = "(CPU milliseconds)"
# Interpolated area and final error.
_PUBLISHED: dict[str, tuple[float | None, float | None]] = {
    RANDOM: (0.447, 0.301),
    "static-greedy": (0.293, 0.256),
    "dynamic-greedy": (0.219, 0.175),
    OURS: (0.195, 0.145),
}
_PUBLISHED_ACCURACY = 0.91
_TWO_CHANNELS = (
    "Two cheap channels already give most of the accuracy, which leaves a dynamic state little to decide."
)


@dataclass(frozen=True)
class Comparison:
    """All policies on one set of channels. Budgets are in milliseconds."""

    names: list[str]
    budget: float
    trials: dict[str, Trial]
    by_budget: dict[float, dict[str, Scores]]
    # Which test images the default method gets right: with all channels, within the budget, and spending
    # the budget on average.
    full: Floats
    capped: Floats
    on_average: Floats

    @property
    def scores(self) -> dict[str, Scores]:
        return self.by_budget[self.budget]

    def mean(self, values: Floats) -> Estimate:
        """Of a value for each seed's test images, end to end."""
        return mean_over_seeds(values, self.scores[OURS].rows, self.scores[OURS].seeds)


def run(given: Run) -> Results:
    # Kept, since prices are measured, and a resumed run has to go on with the same ones.
    [scenes] = given.steps(
        "Scoring the channels", {("channels",): partial(load, given.data[0], given)}
    ).values()
    return compare(scenes, given)


def compare(scenes: Scenes, given: Run) -> Results:
    tests = {seed: stratified_test(scenes.labels, _TEST_SHARE, seed) for seed in given.seeds}
    is_test, shares = tests[given.seed], (BUDGET,) if given.quick else _BUDGETS
    compared = {_CLASSICAL: _compare(_CLASSICAL, scenes.classical(), tests, shares, given)}
    if NETWORK in scenes.names:
        compared[_WITH_NETWORK] = _compare(_WITH_NETWORK, scenes, tests, (BUDGET,), given)

    main = compared[_CLASSICAL]
    alone = [_accuracy(right) for right in (scenes.labels == scenes.scores.argmax(axis=2).T).astype(float)]
    channels = list(zip(scenes.names, (1000 * scenes.seconds).round(3).tolist(), alone, strict=True))
    return Results(
        setting=f"{scenes.svm_images:,} images train an SVM for each of {len(scenes.names)} channels; "
        f"{(~is_test).sum():,} train the policies and {is_test.sum():,} test them. The main budget is a sixth of "
        f"the cost of all channels: {main.budget:g} ms for the classical ones.",
        claims=[claim for name, own in compared.items() for claim in _claims(name, own)],
        departures=[
            "The channels are our own, built on scikit-image after those of the paper, and over a hundred times as "
            "fast. There is none of its three channels of geometric context. Prices are the CPU time measured on this "
            "machine, so the results move a little from one machine to another.",
            "The SVMs read the 200 leading principal components of each channel.",
            "A network is no channel of the paper. Where the neural extra is installed, it is compared separately.",
            "The default method is the two-stage method with the pooled predictor, which is in neither paper.",
            "Each seed splits the images anew between training the policies and testing them. The SVMs are the same.",
            *policy_report.TRAINING_DEPARTURES,
        ],
        measured={
            **_json(main),
            "channels": {
                name: {"milliseconds": cost, "accuracy": accuracy} for name, cost, accuracy in channels
            },
            "with_network": _json(compared[_WITH_NETWORK]) if _WITH_NETWORK in compared else None,
        },
        tables=[
            Table("Channels", ["Channel", "CPU milliseconds", "Accuracy alone"], channels),
            *(
                policy_report.policy_table(
                    f"Budget {budget:g} ms, {name}", scores, _PUBLISHED if scores is main.scores else {}
                )
                for name, own in compared.items()
                for budget, scores in own.by_budget.items()
            ),
        ],
        plots=_plots(compared),
    )


def _compare(
    title: str, scenes: Scenes, tests: dict[int, Bools], shares: tuple[float, ...], given: Run
) -> Comparison:
    costs, (count, _, classes) = 1000 * scenes.seconds, scenes.scores.shape
    values = scenes.scores.reshape(count, -1)
    parts = dict(zip(scenes.names, [classes] * len(scenes.names), strict=True))
    splits = [
        Split.of(given, seed, values, scenes.labels, test, parts, costs) for seed, test in tests.items()
    ]
    budgets = {share: round(float(share * costs.sum()), 1) for share in shares}
    trials = train_all(
        given,
        {
            (title, budget, name): (Entry(name, budget), splits)
            for budget in budgets.values()
            for name in POLICIES
        },
    )
    by_budget = {
        budget: {name: Scores.pooled(trials[title, budget, name]) for name in POLICIES}
        for budget in budgets.values()
    }
    budget = budgets[BUDGET]
    steps = {(title, place): partial(_by_default_method, split, budget) for place, split in enumerate(splits)}
    right = np.hstack(list(given.steps("Training the default method", steps).values()))
    first = {name: trials[title, budget, name][0] for name in POLICIES}
    return Comparison(scenes.names, budget, first, by_budget, *right)


def _by_default_method(split: Split, budget: float) -> Floats:
    training = split.training.with_options({"predictor": "pooled"})
    trained, test = training.learn(training.rows), split.test

    def run_plan(plan: Plan, budgets: Floats | None = None) -> tuple[float, Floats]:
        outcome = Runs(test.items, training.problem.order, trained.predictors, budgets).outcome(plan)
        return float(outcome.spent.mean()), (outcome.belief.argmax(axis=1) == test.labels).astype(float)

    everything = trained.learned.everything()
    full_cost, full = run_plan(everything)
    points = [run_plan(trained.learned.plan(lam)) for lam in trained.learned.settings()]
    on_average = right_at(budget, [(0.0, 0 * full), *points, (full_cost, full)])
    assert on_average is not None
    _, capped = run_plan(Plan(keep_buying, everything.chooser), np.full(len(test), budget))
    return np.array([full, capped, on_average])


def _accuracy(right: Floats) -> Estimate:
    return Estimate.of_share(right.sum(), len(right))


def _claims(name: str, own: Comparison) -> list[Claim]:
    name, as_published, ours = name.capitalize(), name == _CLASSICAL, own.scores[OURS]
    claims = [
        Claim.within(
            f"{name}: accuracy of all",
            _PUBLISHED_ACCURACY if as_published else None,
            own.mean(own.full),
            low=0.8,
        )
    ]
    for rival in POLICIES[:-1]:
        theirs, best = _PUBLISHED.get(rival, (None, None))[0], _PUBLISHED[OURS][0]
        paper = round(theirs - best, 3) if as_published and theirs and best else None
        claims.append(
            Claim.positive(
                f"{name}: {OURS} leads {rival}", paper, ours.lead_over(own.scores[rival]), _TWO_CHANNELS
            )
        )
    for budget, scores in own.by_budget.items():
        if budget != own.budget:
            best_other = min(
                (scores[rival] for rival in POLICIES[:-1]), key=lambda s: s["area_interpolated"].value
            )
            text = f"{name}: {OURS} leads all others at {budget:g} ms"
            claims.append(Claim.positive(text, None, scores[OURS].lead_over(best_other), _TWO_CHANNELS))
    return claims + [
        Claim.within(f"{name}: default method's drop, {how}", None, own.mean(own.full - right), high=0.05)
        for how, right in (("a sixth on average", own.on_average), ("a sixth at most", own.capped))
    ]


def _json(own: Comparison) -> dict[str, Any]:
    return {
        "budget": own.budget,
        "policies": policy_report.as_json(own.scores),
        "budgets": {budget: policy_report.as_json(scores) for budget, scores in own.by_budget.items()},
        "default_method": {
            "all_channels": own.mean(own.full),
            "budget_on_average": own.mean(own.on_average),
            "budget_at_most": own.mean(own.capped),
        },
    }


def _plots(compared: dict[str, Comparison]) -> list[Plot]:
    main = compared[_CLASSICAL]
    plots = [
        policy_report.error_plot(
            own.scores,
            f"Test error against cost, for a budget of {own.budget:g} ms, {name}.",
            "error-against-cost" if own is main else "error-against-cost-network",
            _UNIT,
        )
        for name, own in compared.items()
    ]
    return [
        policy_report.paper_plot(main.scores, _PUBLISHED, "Figure 4a, on its own channels,"),
        *plots,
        policy_report.area_plot(
            main.by_budget, "Classical channels, as in Figure 4b. Bars are 95% intervals.", unit=_UNIT
        ),
        policy_report.trajectory_plot({name: main.trials[name] for name in POLICIES[1:]}, main.names),
    ]
