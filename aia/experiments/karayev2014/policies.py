"""The five policies of Karayev et al., section 4: how all three experiments train, score and report them."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.environment import Environment
from aia.core.loop import Paths, record
from aia.core.losses import entropy_share
from aia.core.parts import Batch, TaskPredictor
from aia.core.replay import keep_buying
from aia.core.state import Chooser
from aia.evaluation.anytime_curve import AnytimeCurve, areas
from aia.experiments import figures
from aia.experiments.claims import Claim, Measurement
from aia.experiments.driver import Data, Experiment, Plot, RunContext, Steps, Table
from aia.experiments.training import as_batch, read_table, with_problem
from aia.methods.anytime.method import published_iteration
from aia.methods.problem import Anytime
from aia.options.training import TrainOptions
from aia.policies.baselines import RandomOrder
from aia.training.trainer import Training

RANDOM, OURS = "random", "dynamic-non-myopic"
# The state and gamma of each learned policy.
LEARNED = {
    "static-greedy": ("static", 0.0),
    "static-non-myopic": ("static", 1.0),
    "dynamic-greedy": ("dynamic", 0.0),
    OURS: ("dynamic", 1.0),
}
POLICIES = (RANDOM, *LEARNED)
FULL_GAMMA = "gamma held at 1"
# The settings that each ablation of our policy changes.
ABLATIONS: dict[str, dict[str, Any]] = {
    FULL_GAMMA: {"tunes_gamma": False},
    "z-scores for ranks": {"ranks": False},
    "gamma held at 1, and z-scores": {"tunes_gamma": False, "ranks": False},
}
MEASURES = ("area", "area_interpolated", "final_error")
_QUICK_ITERATIONS = 6
_TRAINING_DEPARTURES = [
    "The paper holds gamma at 1. Here both non-myopic policies are refitted with gammas of 0.75, 0.5 and 0.25 after 8 "
    "iterations, and training goes on with the gamma whose policy does best on training rows. The tables list them.",
    "The policy's regressions are fitted to the returns minus a linear estimate of the state's value. That lowers the "
    "noise, and does not change which action is best.",
    "As in the authors' code, the policy is fitted on the states of the last 8 iterations, and training stops once "
    "95% of the validation episodes repeat. The paper's text asks for all states and all episodes.",
    "The classifier is refitted, and the policy's penalty is cross-validated, at every third iteration. The paper "
    "does both at every iteration, which is far slower.",
    "All policies are trained in the same way. The authors report the best of several configurations for each, "
    "chosen by its test area.",
]
_TRAINING_CHOICES = [
    "The paper does not say how the dynamic state scales the values bought. Here it holds their ranks among the "
    "training values.",
    "Exploration is the paper's softmax, with the temperature in units of the spread of Q. The authors' code used "
    "epsilon-greedy exploration.",
    "The validation episodes come from 8% of the training rows.",
]
# The paper's interpolated area and final error, for the policies that it gives them for.
Published = Mapping[str, tuple[float, float | None]]


@dataclass(frozen=True)
class Entry:
    """A policy to train on one variant of an experiment's data. `predictor` replaces the experiment's own."""

    variant: str
    budget: float
    policy: str
    predictor: str | None = None
    ablation: str | None = None  # a key of ABLATIONS


@dataclass(frozen=True)
class PricedRows:
    """Labelled rows whose columns are grouped into consecutive parts. `widths` has each part's column count."""

    values: Floats
    labels: Ints
    widths: dict[str, int]
    costs: Floats

    def split(self, run: RunContext, seed: int, is_test: Bools) -> "SeedSplit":
        values, labels, costs = self.values, self.labels, self.costs.tolist()
        training = read_table(run, seed, values[~is_test], labels[~is_test], self.widths, costs)
        test = as_batch(training, values[is_test], labels[is_test])
        return SeedSplit(training, test, np.flatnonzero(is_test))

    def stratified_split(self, run: RunContext, seed: int, share: float) -> "SeedSplit":
        from sklearn.model_selection import train_test_split

        rows = np.arange(len(self.labels))
        _, test = train_test_split(rows, test_size=share, random_state=seed, stratify=self.labels)
        return self.split(run, seed, np.isin(rows, test))


@dataclass(frozen=True)
class SeedSplit:
    """One seed's training and test rows."""

    training: Training
    test: Batch
    test_rows: Ints  # their places in the whole data


@dataclass(frozen=True)
class TrainedPolicy:
    chooser: Chooser
    classifier: TaskPredictor
    budget: float
    gamma: float | None  # as training chose it; None for a policy that is not learned

    def paths(self, split: SeedSplit, batch: Batch) -> Paths:
        order, budgets = split.training.problem.order, np.full(len(batch), self.budget)
        environment = Environment(batch.items, self.classifier, order, self.chooser, budgets)
        return record(environment, keep_buying, environment.start(batch.rows))


@dataclass(frozen=True)
class PolicyScores:
    """One policy's errors on the concatenated test rows of all seeds."""

    by_row: Floats  # a row for each of MEASURES
    rows: Ints
    seeds: Ints
    # The costs, and the mean error if interrupted at each.
    curve: tuple[Floats, Floats]
    # For each row, the interpolated area under the classifier's entropy, which is what the reward lowers.
    entropy_areas: Floats
    gammas: list[float]  # of each seed, if the policy is learned

    @staticmethod
    def of(policies: Sequence[TrainedPolicy], splits: Sequence[SeedSplit]) -> "PolicyScores":
        by_row, errors, entropies = [], [], []
        for policy, split in zip(policies, splits, strict=True):
            paths, budgets = policy.paths(split, split.test), np.full(len(split.test), policy.budget)
            wrong, curve = paths.beliefs.argmax(axis=1) != split.test.labels[paths.episodes], AnytimeCurve()
            curve.add(paths, wrong, budgets)
            by_row.append(np.array([*areas(paths, wrong, budgets), wrong[paths.offsets[1:] - 1]]))
            entropies.append(areas(paths, entropy_share(paths.beliefs), budgets)[1])
            points = curve.summary()["curve"]
            errors.append([point["error"] for point in points])
        rows, costs = [split.test_rows for split in splits], np.array([point["cost"] for point in points])
        seeds = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        gammas = [policy.gamma for policy in policies if policy.gamma is not None]
        mean_curve = costs, np.mean(errors, axis=0)
        return PolicyScores(
            np.hstack(by_row), np.hstack(rows), seeds, mean_curve, np.hstack(entropies), gammas
        )

    def __getitem__(self, measure: str) -> Measurement:
        values, distinct = self.by_row[MEASURES.index(measure)], len(np.unique(self.rows))
        if measure == "final_error":
            return Measurement.of_share(values.mean() * distinct, distinct).with_seeds(self._by_seed(values))
        return self.mean(values)

    @property
    def area(self) -> Measurement:
        """The interpolated area under the error curve, which the paper compares policies by."""
        return self["area_interpolated"]

    def mean(self, values: Floats) -> Measurement:
        """Estimates the mean of a value for each test row. A row that several seeds test counts once."""
        return Measurement.of_mean(values, self.rows).with_seeds(self._by_seed(values))

    def lead_over(self, *rivals: "PolicyScores") -> Measurement:
        """Estimates, row by row, how much lower the interpolated area is than that of the best rival."""
        return self.mean((_best(rivals).by_row - self.by_row)[MEASURES.index("area_interpolated")])

    def entropy_lead_over(self, rival: "PolicyScores") -> Measurement:
        return self.mean(rival.entropy_areas - self.entropy_areas)

    def claim_lead(self, text: str, paper: float | None, *rivals: "PolicyScores", more: str = "") -> Claim:
        """Judges the claim that this policy beats the best rival. `more` is added to the cause of a failure."""
        lead = self.entropy_lead_over(_best(rivals))
        cause = (
            f"The policy does lead in the area under the entropy, which it is trained to lower, by {lead}. But a "
            "more confident classifier is not always a more accurate one."
            if lead.low > 0
            else f"Even in the area under the entropy, which the policy is trained to lower, its lead is {lead}."
        )
        return Claim.positive(text, paper, self.lead_over(*rivals), f"{cause} {more}".strip())

    def claim_area(self, text: str, paper: float, margin: float, random: "PolicyScores") -> Claim:
        """Judges the claim that the area is at most `margin` above the paper's."""
        cause = f"The random policy's area is {random.area}, and this one leads it by only {self.lead_over(random)}."
        return Claim.within(text, paper, self.area, high=paper + margin, cause=cause)

    def _by_seed(self, values: Floats) -> list[float]:
        return [float(values[self.seeds == seed].mean()) for seed in np.unique(self.seeds)]


def _best(rivals: Sequence[PolicyScores]) -> PolicyScores:
    return min(rivals, key=lambda rival: rival.area.value)


class ByPolicy(dict[str, PolicyScores]):
    """The scores of several policies at one budget, and how they are reported."""

    def record(self) -> dict[str, Any]:
        return {
            name: {
                **{measure: own[measure].value for measure in MEASURES},
                "intervals": {measure: [own[measure].low, own[measure].high] for measure in MEASURES},
                "gammas": own.gammas,
            }
            for name, own in self.items()
        }

    def table(self, title: str, published: Published, what: str = "Policy") -> Table:
        header = [what, "Area (steps)", "Area (interpolated)", "Final error", "Gamma of each seed"]
        header += ["Paper's area (interpolated)", "Paper's final error"] if published else []
        rows = [
            [
                name,
                *(own[m] for m in MEASURES),
                ", ".join(f"{gamma:g}" for gamma in own.gammas),
                *published.get(name, (None, None)),
            ]
            for name, own in self.items()
        ]
        return Table(title, header, [row[: len(header)] for row in rows])

    def paper_plot(self, published: Published, figure: str) -> Plot:
        labels = {"area_interpolated": figures.AREA, "final_error": "Final error"}
        panels = {
            label: (
                [published.get(name, (None, None))[place] for name in self],
                np.array([astuple(own[measure]) for own in self.values()]),
            )
            for place, (measure, label) in enumerate(labels.items())
        }
        caption = (
            f"The numbers of the paper's {figure} beside ours. Lower is better, and bars are 95% intervals."
        )
        return Plot("beside-the-paper", caption, figures.paired_bars(list(self), panels))

    def error_plot(self, budget: str, unit: str = "") -> Plot:
        # Ours goes first, and each of the five keeps its colour in every figure.
        curves = {policy: self[policy].curve for policy in (*reversed(POLICIES), *self)}
        figure = figures.error_against_cost(curves, f"Cost {unit}".strip())
        caption = f"Test error against cost, for a budget of {budget}."
        return Plot("error-against-cost", caption, figure)


class PolicyExperiment(Experiment[Data, Entry, TrainedPolicy]):
    """Trains each entry as `aia train --method anytime --paper` does, but with gamma tuned, and then tests it."""

    predictor = "logistic"
    # Policies that are given and not learned, besides the random one.
    fixed_policies: ClassVar[Mapping[str, Chooser]] = {}

    @abstractmethod
    def entries(self) -> list[Entry]: ...

    @abstractmethod
    def split(self, variant: str, seed: int) -> SeedSplit: ...

    def departures(self) -> list[str]:
        return _TRAINING_DEPARTURES

    def choices(self) -> list[str]:
        return _TRAINING_CHOICES

    @cached_property
    def splits(self) -> dict[str, list[SeedSplit]]:
        """For each variant of the data, a split for each seed."""
        variants = dict.fromkeys(entry.variant for entry in self.entries())
        return {variant: [self.split(variant, seed) for seed in self.run.seeds] for variant in variants}

    def steps(self, seed: int) -> Steps[Entry, TrainedPolicy]:
        steps, fixed = {}, {RANDOM: RandomOrder(seed), **self.fixed_policies}
        for entry in self.entries():
            state, gamma = LEARNED.get(entry.policy, LEARNED[OURS])
            settings = Anytime(entry.budget, gamma, state, tunes_gamma=True)
            settings = replace(settings, **ABLATIONS[entry.ablation]) if entry.ablation else settings
            settings = replace(settings, most_iterations=_QUICK_ITERATIONS) if self.run.quick else settings
            predictor = entry.predictor or self.predictor
            options: TrainOptions = {
                "method": "anytime",
                "paper": True,
                "budget": entry.budget,
                "predictor": predictor,
            }
            training = self.splits[entry.variant][seed - self.run.seed].training.with_options(options)
            steps[entry] = partial(_train, training, settings, fixed.get(entry.policy))
        return steps

    @cached_property
    def scores(self) -> dict[Entry, PolicyScores]:
        return {key: PolicyScores.of(own, self.splits[key.variant]) for key, own in self.results.items()}

    def by_budget(self, variant: str) -> dict[float, ByPolicy]:
        """Groups a variant's scores by budget and policy, leaving out ablations and other predictors."""
        found: dict[float, ByPolicy] = {}
        for entry, scores in self.scores.items():
            if entry.variant == variant and entry.predictor is None and entry.ablation is None:
                found.setdefault(entry.budget, ByPolicy())[entry.policy] = scores
        return found

    def area_plot(self, variant: str, caption: str, suffix: str = "", unit: str = "") -> Plot:
        by_budget = self.by_budget(variant)
        budgets = sorted(by_budget)
        rows = {
            policy: np.array([astuple(by_budget[budget][policy].area) for budget in budgets])
            for policy in reversed(POLICIES)
        }
        figure = figures.area_against_budget(budgets, rows, f"Budget {unit}".strip())
        return Plot(f"area-against-budget{suffix}", caption, figure)

    def trajectory_plot(
        self, variant: str, budget: float, names: Sequence[str], parts: Sequence[str]
    ) -> Plot:
        split = self.splits[variant][0]
        paths = {
            name: self.results[Entry(variant, budget, name)][0].paths(split, split.test) for name in names
        }
        caption = (
            "The parts bought at each step. Larger nodes and heavier edges carry more of the test episodes."
        )
        return Plot("trajectories", caption, figures.trajectory_graph(paths, parts))


def _train(training: Training, settings: Anytime, fixed: Chooser | None) -> TrainedPolicy:
    training = with_problem(training, anytime=settings)
    iteration, _ = published_iteration(training.problem, training.rows)
    # A policy that is not learned still gets a classifier for its own states.
    chooser = fixed or iteration.run()
    gamma = None if fixed else iteration.mdp.settings.gamma
    return TrainedPolicy(chooser, iteration.fit_classifier_to(chooser), settings.budget, gamma)
