"""Karayev et al., section 4.1: cheap signs say which expensive part holds the label."""

from aia.experiments.karayev2014 import policy_report
from aia.experiments.karayev2014.five_policies import OURS, POLICIES, Entry, Scores, Split, train_all
from aia.experiments.karayev2014.orthant_data import PART_NAMES, Optimal, orthants
from aia.experiments.results import Claim, Estimate, Results
from aia.experiments.run import Run

BUDGET = 13
_OTHER_BUDGETS, _QUICK_OTHER_BUDGETS = (3, 24), (3,)
_ROWS, _QUICK_ROWS = (16_000, 4_000), (1_000, 1_000)
_OPTIMAL = "optimal"
# Interpolated area and final error, from the authors' figure.
_PUBLISHED = {
    "random": (0.617, 0.453),
    "static-greedy": (0.610, 0.444),
    "static-non-myopic": (0.455, 0.355),
    "dynamic-greedy": (0.618, 0.452),
    OURS: (0.331, 0.0),
    _OPTIMAL: (0.318, 0.0),
}
_RIVAL_CLASSIFIERS = ("logistic-gaussian", "logistic-3", "logistic-6", "naive-bayes")
_ONE_HOT = (
    "The part that the policy buys is the label itself, which any classifier reads without error. The paper makes "
    "this claim for its tasks in general."
)


def run(given: Run) -> Results:
    train, test = _QUICK_ROWS if given.quick else _ROWS
    other_budgets = _QUICK_OTHER_BUDGETS if given.quick else _OTHER_BUDGETS
    loose, strictly = (
        [orthants(given, train, test, rule, seed) for seed in given.seeds] for rule in ("loose", "strict")
    )
    six = {name: Entry(name, BUDGET) for name in POLICIES} | {_OPTIMAL: Entry(Optimal(), BUDGET)}
    entries: dict[tuple[object, str], tuple[Entry, list[Split]]] = {
        **{(BUDGET, name): (entry, loose) for name, entry in six.items()},
        **{("strict", name): (entry, strictly) for name, entry in six.items()},
        **{(budget, name): (Entry(name, budget), loose) for budget in other_budgets for name in POLICIES},
        **{("classifier", name): (Entry(OURS, BUDGET, name), loose) for name in _RIVAL_CLASSIFIERS},
    }
    trials = train_all(given, entries)

    def scores_of(group: object) -> dict[str, Scores]:
        return {name: Scores.pooled(own) for (other, name), own in trials.items() if other == group}

    by_budget: dict[float, dict[str, Scores]] = {
        budget: scores_of(budget) for budget in (BUDGET, *other_budgets)
    }
    scores, strict = by_budget[BUDGET], scores_of("strict")
    classifiers = {"logistic": scores[OURS], **scores_of("classifier")}

    return Results(
        setting=f"Three dimensions, {train:,} training and {test:,} test points for each seed, a budget of {BUDGET}.",
        claims=[*_policy_claims(scores, strict), *_classifier_claims(classifiers)],
        departures=[
            "The main results use the loose rule of the authors' generator, as the published numbers do: an expensive "
            "part is informative in its own orthant and the three next to it. The paper's text has the strict rule.",
            "Each policy's classifier is fitted once more on the finished policy's own states.",
            *policy_report.TRAINING_DEPARTURES,
        ],
        measured={
            "budget": BUDGET,
            "policies": policy_report.as_json({name: scores[name] for name in POLICIES}),
            _OPTIMAL: policy_report.as_json(scores)[_OPTIMAL],
            "strict_rule": policy_report.as_json(strict),
            "budgets": {budget: policy_report.as_json(by_budget[budget]) for budget in sorted(by_budget)},
            "classifiers": policy_report.as_json(classifiers),
        },
        tables=[
            policy_report.policy_table("Policies", scores, _PUBLISHED),
            policy_report.policy_table("Policies under the strict rule", strict, {}),
            policy_report.policy_table(
                "Classifiers, each with its dynamic non-myopic policy", classifiers, {}, "Predictor"
            ),
        ],
        plots=[
            policy_report.paper_plot(scores, _PUBLISHED, "Figure 3"),
            policy_report.error_plot(scores, f"Test error against cost, for a budget of {BUDGET}."),
            policy_report.area_plot(
                by_budget, "Each policy is trained anew for each budget. Bars are 95% intervals."
            ),
            policy_report.trajectory_plot({name: trials[BUDGET, name][0] for name in POLICIES}, PART_NAMES),
        ],
    )


def _policy_claims(scores: dict[str, Scores], strict: dict[str, Scores]) -> list[Claim]:
    ours, (area, error) = scores[OURS], _PUBLISHED[OURS]
    rivals = [name for name in POLICIES if name != OURS]
    return [
        Claim.within("Dynamic non-myopic ends without error", error, ours["final_error"], high=error + 0.01),
        Claim.within("It reaches the published area", area, ours["area_interpolated"], high=area + 0.004),
        Claim.within(
            "It does as well as optimal: lead in area",
            _PUBLISHED[_OPTIMAL][0] - area,
            ours.lead_over(scores[_OPTIMAL]),
            low=-0.02,
        ),
        *(
            Claim.positive(
                f"It beats {name}: lead in area", _PUBLISHED[name][0] - area, ours.lead_over(scores[name])
            )
            for name in rivals
        ),
        *(
            Claim.within(
                f"The area of {name} is as published, or lower",
                _PUBLISHED[name][0],
                scores[name]["area_interpolated"],
                high=_PUBLISHED[name][0] + 0.05,
            )
            for name in rivals
        ),
        Claim.not_comparable(
            "Its area under the strict rule",
            None,
            strict[OURS]["area_interpolated"],
            "The paper describes this rule, but its numbers come from the loose one.",
        ),
    ]


def _classifier_claims(classifiers: dict[str, Scores]) -> list[Claim]:
    def lead(name: str) -> Estimate:
        return classifiers["logistic"].lead_over(classifiers[name])

    return [
        Claim.positive(
            "Logistic regression beats naive Bayes: lead in area", None, lead("naive-bayes"), _ONE_HOT
        ),
        Claim.positive(
            "Mean imputation beats Gaussian: lead in area", None, lead("logistic-gaussian"), _ONE_HOT
        ),
        Claim.not_below("One classifier does as well as 3: lead in area", None, lead("logistic-3")),
        Claim.not_below("One classifier does as well as 6: lead in area", None, lead("logistic-6")),
    ]
