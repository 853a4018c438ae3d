"""Karayev et al., section 4.2: which feature channels to compute for a scene, within a budget of time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from aia.core.arrays import Bools, Floats
from aia.core.prices import PriceList
from aia.core.replay import keep_buying
from aia.experiments.karayev2014 import policy_report
from aia.experiments.karayev2014.five_policies import OURS, POLICIES, RANDOM, Contest, Scores, Split, Trial
from aia.experiments.karayev2014.scene15_data import Scenes, load
from aia.experiments.results import Claim, Estimate, Plot, Results, Run, Table
from aia.experiments.scored_images import Scored, right_at
from aia.policies.families import Plan
from aia.runtime.progress import stage
from aia.tasks.image.channels import NETWORK
from aia.tasks.image.layout import ScoreLayout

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


def run(given: Run) -> Results:
    return compare(load(given.data[0], given), given)


def compare(scenes: Scenes, given: Run) -> Results:
    from sklearn.model_selection import train_test_split

    rows = np.arange(len(scenes.labels))
    tested = train_test_split(rows, test_size=_TEST_SHARE, random_state=given.seed, stratify=scenes.labels)[1]
    is_test = np.isin(rows, tested)
    compared = {
        _CLASSICAL: _compare(scenes.classical(), is_test, (BUDGET,) if given.quick else _BUDGETS, given)
    }
    if NETWORK in scenes.names:
        compared[_WITH_NETWORK] = _compare(scenes, is_test, (BUDGET,), given)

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
            "Intervals cover the sampling of test images, and not the chance in training.",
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


def _compare(scenes: Scenes, is_test: Bools, shares: tuple[float, ...], given: Run) -> Comparison:
    costs, (count, parts, classes) = 1000 * scenes.seconds, scenes.scores.shape
    split = Split.of(scenes.scores.reshape(count, -1), scenes.labels, is_test, np.full(parts, classes), costs)
    budgets = {share: round(float(share * costs.sum()), 1) for share in shares}
    trials = {}
    with stage("Comparing policies", len(shares), "budgets") as advance:
        for budget in budgets.values():
            trials[budget] = Contest(split, budget, given.seed, given.quick).five_policies()
            advance(1)
    by_budget = {
        budget: {name: own.scores() for name, own in five.items()} for budget, five in trials.items()
    }

    budget = budgets[BUDGET]
    scored = Scored(
        scenes.scores, scenes.labels, ScoreLayout.of(scenes.scores[~is_test], classes), PriceList.flat(costs)
    )
    shuffled = np.random.default_rng(given.seed).permutation(np.flatnonzero(~is_test))
    trained, test = (
        scored.take(shuffled).by_default_method((), given.seed),
        scored.take(np.flatnonzero(is_test)),
    )
    everything = trained.learned.everything()
    frontier = [test.paths(trained, trained.learned.plan(lam)) for lam in trained.learned.settings()]
    full = test.right(test.paths(trained, everything))
    points = [(float(paths.outcome().spent.mean()), test.right(paths)) for paths in frontier]
    on_average = right_at(budget, [(0.0, 0 * full), *points, (float(costs.sum()), full)])
    assert on_average is not None
    capped = test.right(test.paths(trained, Plan(keep_buying, everything.chooser), budget))
    return Comparison(scenes.names, budget, trials[budget], by_budget, full, capped, on_average)


def _accuracy(right: Floats) -> Estimate:
    return Estimate.of_share(right.sum(), len(right))


def _claims(name: str, own: Comparison) -> list[Claim]:
    name, as_published, ours = name.capitalize(), name == _CLASSICAL, own.scores[OURS]
    claims = [
        Claim.within(
            f"{name}: accuracy of all",
            _PUBLISHED_ACCURACY if as_published else None,
            _accuracy(own.full),
            low=0.8,
        )
    ]
    for rival in POLICIES[:-1]:
        theirs, best = _PUBLISHED.get(rival, (None, None))[0], _PUBLISHED[OURS][0]
        paper = round(theirs - best, 3) if as_published and theirs and best else None
        claims.append(
            Claim.positive(f"{name}: {OURS} leads {rival}", paper, ours.lead_over(own.scores[rival]))
        )
    for budget, scores in own.by_budget.items():
        if budget != own.budget:
            best_other = min(
                (scores[rival] for rival in POLICIES[:-1]), key=lambda s: s["area_interpolated"].value
            )
            text = f"{name}: {OURS} leads all others at {budget:g} ms"
            claims.append(Claim.positive(text, None, scores[OURS].lead_over(best_other)))
    return claims + [
        Claim.within(
            f"{name}: default method's drop, {how}", None, Estimate.of_mean(own.full - right), high=0.05
        )
        for how, right in (("a sixth on average", own.on_average), ("a sixth at most", own.capped))
    ]


def _json(own: Comparison) -> dict[str, Any]:
    return {
        "budget": own.budget,
        "policies": policy_report.as_json(own.scores),
        "budgets": {budget: policy_report.as_json(scores) for budget, scores in own.by_budget.items()},
        "default_method": {
            "all_channels": _accuracy(own.full),
            "budget_on_average": _accuracy(own.on_average),
            "budget_at_most": _accuracy(own.capped),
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
        *plots,
        policy_report.area_plot(
            main.by_budget, "Classical channels, as in Figure 4b. Bars are 95% intervals.", unit=_UNIT
        ),
        policy_report.trajectory_plot({name: main.trials[name] for name in POLICIES[1:]}, main.names),
    ]
