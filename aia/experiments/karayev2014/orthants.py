"""Karayev et al., section 4.1: on synthetic points, cheap coordinate signs say which expensive part holds the label."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, ClassVar

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.state import Chooser, State
from aia.experiments.claims import Claim
from aia.experiments.driver import Plot, RunContext, Table
from aia.experiments.karayev2014.policies import (
    OURS,
    POLICIES,
    RANDOM,
    ByPolicy,
    Entry,
    PolicyExperiment,
    PricedRows,
    SeedSplit,
)

DIMENSIONS = 3
CORNERS = np.array(list(product((-1, 1), repeat=DIMENSIONS)))
CLASSES = len(CORNERS)
WIDTHS = np.array([1] * DIMENSIONS + [CLASSES] * CLASSES)
COSTS = np.array([1.0] * DIMENSIONS + [10.0] * CLASSES)
PART_NAMES = (*(f"d{axis}" for axis in range(DIMENSIONS)), *(f"q{orthant}" for orthant in range(CLASSES)))
# An expensive part is informative when the point's signs and its corner agree by at least this much.
RULES = {"loose": 1, "strict": DIMENSIONS}
_NOISE = 0.5

BUDGET = 13
_OTHER_BUDGETS, _QUICK_OTHER_BUDGETS = (3, 24), (3,)
_ROWS, _QUICK_ROWS = (16_000, 4_000), (1_000, 1_000)
_OPTIMAL = "optimal"
# From the authors' figure.
_PUBLISHED = {
    "random": (0.617, 0.453),
    "static-greedy": (0.610, 0.444),
    "static-non-myopic": (0.455, 0.355),
    "dynamic-greedy": (0.618, 0.452),
    OURS: (0.331, 0.0),
    _OPTIMAL: (0.318, 0.0),
}
# Each rival of the logistic regression, with the paper's claim about it.
_RIVAL_CLASSIFIERS: dict[str, tuple[Callable[..., Claim], str]] = {
    "naive-bayes": (Claim.positive, "Logistic regression beats naive Bayes"),
    "logistic-gaussian": (Claim.positive, "Mean imputation beats Gaussian"),
    "logistic-3": (Claim.not_below, "One classifier does as well as 3"),
    "logistic-6": (Claim.not_below, "One classifier does as well as 6"),
}


def generate(count: int, rule: str, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Draws points and labels. A row has the point's signs, then a part for each orthant: one-hot label or noise."""
    labels = rng.integers(CLASSES, size=count)
    signs = np.sign(CORNERS[labels] + rng.standard_normal((count, DIMENSIONS)))
    informative = signs @ CORNERS.T >= RULES[rule]
    noise = rng.normal(0, _NOISE, (count, CLASSES, CLASSES))
    expensive = np.where(informative[:, :, None], np.eye(CLASSES)[labels, None], noise)
    return np.hstack([signs, expensive.reshape(count, -1)]), labels


@dataclass(frozen=True)
class Optimal:
    """The optimal policy, which buys every sign, and then the expensive part of the orthant that they name."""

    def __call__(self, state: State) -> tuple[Ints, Floats]:
        orthant = (np.nan_to_num(state.evidence[:, :DIMENSIONS]) @ CORNERS.T).argmax(axis=1)
        return np.where(state.count < DIMENSIONS, state.count, DIMENSIONS + orthant), state.offer.hints


class Orthants(PolicyExperiment[tuple[int, int]]):
    """The orthants experiment. Its `data` is the numbers of training and test points; its variants are `RULES`."""

    fixed_policies: ClassVar[Mapping[str, Chooser]] = {_OPTIMAL: Optimal()}

    @staticmethod
    def load(run: RunContext) -> tuple[int, int]:
        return _QUICK_ROWS if run.quick else _ROWS

    def split(self, variant: str, seed: int) -> SeedSplit:
        count, parts = sum(self.data), dict(zip(PART_NAMES, WIDTHS.tolist(), strict=True))
        rows = PricedRows(*generate(count, variant, np.random.default_rng(seed)), parts, COSTS)
        split = rows.split(self.run, seed, np.arange(count) >= self.data[0])
        # Every seed draws points of its own.
        return replace(split, test_rows=split.test_rows + seed * count)

    def entries(self) -> list[Entry]:
        other_budgets = _QUICK_OTHER_BUDGETS if self.run.quick else _OTHER_BUDGETS
        return [
            *(Entry(rule, BUDGET, name) for rule in RULES for name in (*POLICIES, _OPTIMAL)),
            *(Entry("loose", budget, name) for budget in other_budgets for name in POLICIES),
            *(Entry("loose", BUDGET, OURS, predictor) for predictor in _RIVAL_CLASSIFIERS),
        ]

    @cached_property
    def _compared(self) -> tuple[ByPolicy, ByPolicy, ByPolicy]:
        """The scores at the main budget: of the policies under each rule, and of the classifiers."""
        loose, strict = (self.by_budget(rule)[BUDGET] for rule in RULES)
        rivals = {name: self.scores[Entry("loose", BUDGET, OURS, name)] for name in _RIVAL_CLASSIFIERS}
        return loose, strict, ByPolicy({"logistic": loose[OURS], **rivals})

    def setting(self) -> str:
        train, test = self.data
        return f"Three dimensions, {train:,} training and {test:,} test points for each seed, a budget of {BUDGET}."

    def claims(self) -> Iterator[Claim]:
        scores, strict, classifiers = self._compared
        ours, optimal, (area, error), rivals = scores[OURS], scores[_OPTIMAL], _PUBLISHED[OURS], POLICIES[:-1]
        cause = (
            f"With the optimal policy the same kind of classifier has an area of {optimal.area} and a final error of "
            f"{optimal['final_error']}. Any excess over those comes from the learned policy."
        )
        text = "Dynamic non-myopic ends without error"
        yield Claim.within(text, error, ours["final_error"], high=0.01, cause=cause)
        yield Claim.within(
            "Dynamic non-myopic reaches the published area", area, ours.area, high=area + 0.004, cause=cause
        )
        paper, lead = _PUBLISHED[_OPTIMAL][0] - area, ours.lead_over(optimal)
        yield Claim.within(
            "Dynamic non-myopic does as well as optimal: lead in area", paper, lead, low=-0.02, cause=cause
        )
        for name in rivals:
            yield ours.claim_lead(
                f"Dynamic non-myopic beats {name}: lead in area", _PUBLISHED[name][0] - area, scores[name]
            )
        for name in rivals:
            text = f"The area of {name} is as published, or lower"
            yield scores[name].claim_area(text, _PUBLISHED[name][0], 0.05, scores[RANDOM])
        why = "The paper describes this rule, but its numbers come from the loose one."
        yield Claim.not_comparable(
            "Dynamic non-myopic's area under the strict rule", None, strict[OURS].area, why
        )
        for name, (judge, text) in _RIVAL_CLASSIFIERS.items():
            rival = classifiers[name]
            cause = (
                f"The part that the policy buys is the label itself, so with {name} the final error is already "
                f"{rival['final_error']}. Its area is {rival.area.value:.3f}, and the optimal policy's is "
                f"{optimal.area.value:.3f}. That leaves another classifier little to gain."
            )
            yield judge(f"{text}: lead in area", None, ours.lead_over(rival), cause=cause)

    def departures(self) -> list[str]:
        return [
            "The main results use the loose rule of the authors' generator, as the published numbers do: an expensive "
            "part is informative in its own orthant and the three next to it. The paper's text has the strict rule.",
            "Each policy's classifier is fitted once more on the finished policy's own states.",
            *super().departures(),
        ]

    def record(self) -> dict[str, Any]:
        scores, strict, classifiers = map(ByPolicy.record, self._compared)
        return {
            "budget": BUDGET,
            "policies": {name: scores[name] for name in POLICIES},
            _OPTIMAL: scores[_OPTIMAL],
            "strict_rule": strict,
            "budgets": {budget: own.record() for budget, own in sorted(self.by_budget("loose").items())},
            "classifiers": classifiers,
        }

    def tables(self) -> list[Table]:
        scores, strict, classifiers = self._compared
        return [
            scores.table("Policies", _PUBLISHED),
            strict.table("Policies under the strict rule", {}),
            classifiers.table("Classifiers, each with its dynamic non-myopic policy", {}, "Predictor"),
        ]

    def plots(self) -> list[Plot]:
        scores, *_ = self._compared
        return [
            scores.paper_plot(_PUBLISHED, "Figure 3"),
            scores.error_plot(str(BUDGET)),
            self.area_plot("loose", "Each policy is trained anew for each budget. Bars are 95% intervals."),
            self.trajectory_plot("loose", BUDGET, POLICIES, PART_NAMES),
        ]
