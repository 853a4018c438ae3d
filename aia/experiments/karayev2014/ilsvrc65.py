"""Karayev et al., section 4.3: a path through 57 one-against-all classifiers, and hedging along it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product, starmap
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Floats, Ints
from aia.core.errors import AiaError
from aia.core.hierarchy import Hierarchy
from aia.core.parts import Batch
from aia.experiments.claims import Claim, Measurement
from aia.experiments.driver import Plot, RunContext, Table
from aia.experiments.figures import AREA, answers_on_hierarchy, side_by_side, specificity_against_cost
from aia.experiments.karayev2014.policies import (
    ABLATIONS,
    FULL_GAMMA,
    OURS,
    POLICIES,
    RANDOM,
    ByPolicy,
    Entry,
    PolicyExperiment,
    PricedRows,
    SeedSplit,
    TrainedPolicy,
)
from aia.experiments.registry import EXPERIMENTS
from aia.predictors.classical.window import whole_evidence
from aia.promises.hedging import darts
from aia.training.hierarchy_file import Tree

_ORIGINAL, _TABLE, _TREE = "ilsvrc65_clf_outputs_val.mat", "ilsvrc65.parquet", "ilsvrc65-hierarchy.csv"
PROMISE = 0.9
BUDGET = 26
_BUDGETS, _QUICK_BUDGETS = (13, BUDGET, 39, 57), (13, BUDGET)
_TEST_SHARE = 0.3
_VARIANTS = _NORMALISED, _LEAK_FREE = "row-normalised", "leak-free"
_STATIC = ("static-greedy", "static-non-myopic")
# Interpolated areas, read by eye from Figure 5a.
_PUBLISHED = {
    OURS: {13: 0.91, 26: 0.84, 39: 0.79, 57: 0.74},
    RANDOM: {13: 0.93, 26: 0.87, 39: 0.82, 57: 0.77},
}
# The accuracy of the top class in the authors' file.
_PUBLISHED_ACCURACY = 0.386
# What Deng et al.'s code finds on all rows, for each promised accuracy.
_PUBLISHED_LAMBDAS = {
    0.6: 0.167376,
    0.7: 0.501449,
    0.8: 1.018948,
    0.9: 1.944213,
    0.95: 2.96201,
    0.99: 5.545548,
}


@dataclass(frozen=True)
class Confidences:
    """Each image's 57 Platt-scaled SVM confidences, its label, and the tree over the labels."""

    confidences: Floats  # a column for each class, in the hierarchy's order
    labels: Ints
    hierarchy: Hierarchy

    @property
    def probabilities(self) -> Floats:
        """The confidences normalised to sum to 1, as in the paper. This leaks a little of the unbought columns."""
        normalised: Floats = self.confidences / self.confidences.sum(axis=1, keepdims=True)
        return normalised


def read_confidences(path: Path) -> Confidences:
    """Reads the authors' MATLAB file or the Parquet table, or a folder that holds either."""
    from scipy.io.matlab import MatReadError

    advice = EXPERIMENTS["ilsvrc65"].data
    candidates = [path / _TABLE, path / _ORIGINAL] if path.is_dir() else [path]
    file = next((file for file in candidates if file.is_file()), None)
    if file is None:
        raise AiaError(f"{path} holds neither {_ORIGINAL} nor {_TABLE}. {advice}")
    try:
        data = _from_matlab(file) if file.suffix == ".mat" else _from_table(file)
    except (MatReadError, OSError, ValueError, LookupError, TypeError, pa.ArrowException) as error:
        raise AiaError(f"{file} cannot be read as the ILSVRC-65 confidences. {advice}") from error
    if not (np.isfinite(data.confidences) & (data.confidences >= 0)).all():
        raise AiaError(f"{file} has confidences that are missing or below 0. {advice}")
    return data


def _from_matlab(file: Path) -> Confidences:
    from scipy.io import loadmat

    content = loadmat(file, simplify_cells=True)
    scores = content["decision_values"]
    classes = scores.shape[1]
    confidences = 1 / (1 + np.exp(content["platt_a"][:classes] * scores + content["platt_b"][:classes]))
    # MATLAB counts from 1, and the root's parent is 0 or empty.
    names = [node["words"].split(",")[0].replace(" ", "_") for node in content["tree"]]
    parents = [int(np.sum(node["parent"])) for node in content["tree"]]
    edges = {name: names[parent - 1] for name, parent in zip(names, parents, strict=True) if parent > 0}
    tree = Tree(str(file), edges)
    return Confidences(confidences, content["labels"].astype(np.int64) - 1, tree.over(names[:classes]))


def _from_table(file: Path) -> Confidences:
    import pyarrow.parquet as pq

    table = pq.read_table(file)
    classes = [name for name in table.column_names if name != "label"]
    labels = np.array([classes.index(label) for label in table["label"].to_pylist()])
    confidences = np.column_stack([table[name].to_numpy() for name in classes]).astype(np.float64)
    return Confidences(confidences, labels, Tree.read(str(file.with_name(_TREE))).over(classes))


@dataclass(frozen=True)
class HedgedAnswers:
    """The hedged answers at every cost (Figures 5b and 5c), for the concatenated test rows of all seeds."""

    hierarchy: Hierarchy
    answers: Ints  # a row for each cost, from 0
    labels: Ints

    @property
    def right(self) -> Bools:
        return self.hierarchy.covers[self.answers, self.labels]

    @property
    def specificities(self) -> Floats:
        return self.hierarchy.specificities[self.answers] * self.right

    def curves(self) -> tuple[Floats, Floats]:
        return self.right.mean(axis=1), self.specificities.mean(axis=1)

    def shares(self, cost: int) -> Floats:
        """Returns the share of the answers at each node."""
        return np.bincount(self.answers[cost], minlength=len(self.hierarchy.nodes)) / len(self.labels)


class Ilsvrc65(PolicyExperiment[Confidences]):
    predictor = "confidences"

    @staticmethod
    def load(run: RunContext) -> Confidences:
        return read_confidences(run.data[0])

    def split(self, variant: str, seed: int) -> SeedSplit:
        values = self.data.probabilities if variant == _NORMALISED else self.data.confidences
        parts = {f"class-{place}": 1 for place in range(values.shape[1])}
        rows = PricedRows(values, self.data.labels, parts, np.ones(len(parts)))
        return rows.stratified_split(self.run, seed, _TEST_SHARE)

    def entries(self) -> list[Entry]:
        budgets = _QUICK_BUDGETS if self.run.quick else _BUDGETS
        ablations = (Entry(_NORMALISED, BUDGET, OURS, ablation=name) for name in ABLATIONS)
        return [*starmap(Entry, product(_VARIANTS, budgets, POLICIES)), *ablations]

    @cached_property
    def _hedged(self) -> dict[str, HedgedAnswers]:
        hedged = {variant: self._hedge(variant, at_each_cost=True) for variant in _VARIANTS}
        return hedged | {"one lambda for all costs": self._hedge(_NORMALISED, at_each_cost=False)}

    def _hedge(self, variant: str, at_each_cost: bool) -> HedgedAnswers:
        """Applies DARTS to our policy's answers, so that an unsure answer becomes a broader class.

        DARTS is calibrated on the training rows: at each cost if `at_each_cost`, or else once with all parts bought.
        """
        hierarchy, splits, answers = self.data.hierarchy, self.splits[variant], []
        for policy, split in zip(self.results[Entry(variant, BUDGET, OURS)], splits, strict=True):
            train, tested = split.training.rows.load(), _beliefs_by_cost(policy, split, split.test)
            if at_each_cost:
                beliefs = _beliefs_by_cost(policy, split, train)
                lambdas = [darts(hierarchy, own, train.labels, PROMISE) for own in beliefs]
            else:
                layout = split.training.problem.layout
                assert layout is not None
                whole = policy.classifier.belief(whole_evidence(layout, train, train.rows))
                lambdas = [darts(hierarchy, whole, train.labels, PROMISE)] * len(tested)
            answers.append([hierarchy.hedge(*pair) for pair in zip(tested, lambdas, strict=True)])
        labels = np.hstack([split.test.labels for split in splits])
        return HedgedAnswers(hierarchy, np.hstack(answers), labels)

    @cached_property
    def _darts_lambdas(self) -> dict[float, float]:
        hierarchy, columns, labels = self.data.hierarchy, self.data.probabilities, self.data.labels
        return {accuracy: darts(hierarchy, columns, labels, accuracy) for accuracy in _PUBLISHED_LAMBDAS}

    def setting(self) -> str:
        times = "once" if self.run.quick else f"{len(self.run.seeds)} times"
        return (
            f"{len(self.data.labels):,} images and {self.data.hierarchy.classes} confidences of cost 1; a stratified "
            f"{_TEST_SHARE:.0%} held out, {times}. Hedging promises {PROMISE:.0%}."
        )

    def claims(self) -> Iterator[Claim]:
        for claims_of, variant in product((self._policy_claims, self._hedging_claims), _VARIANTS):
            yield from claims_of(variant)
        static = (self.by_budget(_NORMALISED)[BUDGET][name] for name in _STATIC)
        text = f"Budget {BUDGET}, {_NORMALISED}, {FULL_GAMMA}: lead over the better static policy"
        yield self._ablations[FULL_GAMMA].claim_lead(text, None, *static, more=self._gain_from_tuning)
        flat = np.mean(self.data.confidences.argmax(axis=1) == self.data.labels)
        cause = (
            f"No training is involved, so the confidences differ from the authors'. Their top class is right for "
            f"{flat:.1%} of the images here, and for {_PUBLISHED_ACCURACY:.1%} in the authors' file."
        )
        for accuracy, paper in _PUBLISHED_LAMBDAS.items():
            text, ours = (
                f"DARTS's lambda for {accuracy:.0%}",
                Measurement.exact(self._darts_lambdas[accuracy]),
            )
            yield Claim.within(text, paper, ours, paper - 5e-6, paper + 5e-6, cause=cause)

    @cached_property
    def _ablations(self) -> ByPolicy:
        ablated = {name: self.scores[Entry(_NORMALISED, BUDGET, OURS, ablation=name)] for name in ABLATIONS}
        return ByPolicy({"none": self.scores[Entry(_NORMALISED, BUDGET, OURS)], **ablated})

    @property
    def _gain_from_tuning(self) -> str:
        gain = self._ablations["none"].lead_over(self._ablations[FULL_GAMMA])
        return (
            f"A return that is summed over {BUDGET} steps is noisy: tuning gamma lowers the area by {gain}."
        )

    def _policy_claims(self, variant: str) -> Iterator[Claim]:
        for budget, scores in self.by_budget(variant).items():
            ours, where, paper = scores[OURS], f"Budget {budget:g}, {variant}", None
            if variant == _NORMALISED:
                area, random = (_PUBLISHED[name][int(budget)] for name in (OURS, RANDOM))
                paper = random - area
                yield ours.claim_area(f"{where}: area as published, or lower", area, 0.01, scores[RANDOM])
            yield ours.claim_lead(f"{where}: lead over random", paper, scores[RANDOM])
            static = (scores[name] for name in _STATIC)
            yield ours.claim_lead(f"{where}: lead over the better static policy", None, *static)

    def _hedging_claims(self, variant: str) -> Iterator[Claim]:
        hedged, ours = self._hedged[variant], self.scores[Entry(variant, BUDGET, OURS)]
        cost = hedged.right.mean(axis=1).argmin()
        text, lowest = f"Hedged, {variant}: lowest accuracy at any cost", ours.mean(hedged.right[cost] * 1.0)
        cause = (
            f"At cost {cost}, the hedge fits the training rows, which the policy has seen, but not new ones."
        )
        yield Claim.not_below(text, PROMISE, lowest, PROMISE, cause=cause)
        half, at_leaves = (len(hedged.answers) - 1) // 2, (hedged.answers < hedged.hierarchy.classes) * 1.0
        errors = np.interp([half, len(hedged.answers) - 1], *ours.curve)
        cause = f"After cost {half}, the error without hedging only moves from {errors[0]:.3f} to {errors[1]:.3f}."
        for what, values in (("specificity rises", hedged.specificities), ("leaf answers rise", at_leaves)):
            rise = ours.mean(values[-1] - values[half])
            yield Claim.positive(f"Hedged, {variant}: {what} after cost {half}", None, rise, cause)

    def departures(self) -> list[str]:
        return [
            "The policies are trained and tested on splits of the validation images, which are what the authors' "
            "repository holds. The paper's areas are read by eye from its figure.",
            "Each seed draws its own split. An image counts once in an interval, however many splits test it.",
            "The paper divides each row by its sum, so a bought column tells of those not bought. The leak-free "
            "columns are the confidences before that division.",
            "The hedge is calibrated at each cost. The paper uses one lambda, and its accuracy is .87 to .89.",
            *super().departures(),
        ]

    def record(self) -> dict[str, Any]:
        columns = {
            variant: {budget: scores.record() for budget, scores in self.by_budget(variant).items()}
            for variant in _VARIANTS
        }
        return {
            "budget": BUDGET,
            "splits": len(self.run.seeds),
            "policies": columns[_NORMALISED][BUDGET],
            "columns": columns,
            "ablations": self._ablations.record(),
            "hedging": {name: _hedging_record(hedged) for name, hedged in self._hedged.items()},
            "darts_lambdas": self._darts_lambdas,
        }

    def tables(self) -> list[Table]:
        tables = []
        for variant in _VARIANTS:
            for budget, scores in self.by_budget(variant).items():
                published = {name: (areas[int(budget)], None) for name, areas in _PUBLISHED.items()}
                title = f"Budget {budget}, {variant} columns"
                tables.append(scores.table(title, published if variant == _NORMALISED else {}))
        title = f"Ablations of the dynamic non-myopic policy: budget {BUDGET}, {_NORMALISED} columns"
        return [*tables, self._ablations.table(title, {}, "Ablation")]

    def plots(self) -> list[Plot]:
        by_budget, hierarchy = self.by_budget(_NORMALISED), self.data.hierarchy
        classes = hierarchy.nodes[: hierarchy.classes]
        return [
            _paper_plot(by_budget),
            by_budget[BUDGET].error_plot(str(BUDGET)),
            self.area_plot(_NORMALISED, "Row-normalised columns, as in Figure 5a. Bars are 95% intervals."),
            self.area_plot(_LEAK_FREE, "The same with leak-free columns.", "-leak-free"),
            self.trajectory_plot(_NORMALISED, BUDGET, ("static-non-myopic", OURS), classes),
            *_hedging_plots(self._hedged),
        ]


def _beliefs_by_cost(policy: TrainedPolicy, split: SeedSplit, batch: Batch) -> Floats:
    """Returns beliefs of shape (costs, rows, classes). Every part costs 1, so all episodes have the same steps."""
    beliefs = policy.paths(split, batch).beliefs
    return beliefs.reshape(len(batch), -1, beliefs.shape[1]).swapaxes(0, 1)


def _paper_plot(by_budget: Mapping[float, ByPolicy]) -> Plot:
    budgets = np.array(list(by_budget))
    # Both panels list all five policies in one order, so that each has the colour that it has in the other figures.
    published = {name: _PUBLISHED.get(name, {}) for name in reversed(POLICIES)}
    paper = {name: (np.array(list(own)), np.array(list(own.values()))) for name, own in published.items()}
    ours = {
        name: (budgets, np.array([own[name].area.value for own in by_budget.values()])) for name in published
    }
    figure = side_by_side({"The paper": paper, "Ours": ours}, "Budget", AREA)
    return Plot("beside-the-paper", "Figure 5a, as far as it can be read by eye, beside ours.", figure)


def _hedging_record(hedged: HedgedAnswers) -> list[dict[str, Any]]:
    levels = hedged.hierarchy.levels
    return [
        {
            "cost": cost,
            "accuracy": accuracy,
            "specificity": specificity,
            "share_by_level": np.bincount(levels, hedged.shares(cost)),
        }
        for cost, (accuracy, specificity) in enumerate(zip(*hedged.curves(), strict=True))
    ]


def _hedging_plots(hedges: dict[str, HedgedAnswers]) -> list[Plot]:
    ours = hedges[_NORMALISED]
    curves = {name: own.curves() for name, own in hedges.items()}
    last = len(ours.answers) - 1
    shares = {f"Cost {cost}": ours.shares(cost) for cost in (1, last // 4, last // 2, last)}
    return [
        Plot(
            "specificity-against-cost",
            "Hedged answers of the dynamic non-myopic policy, as in Figure 5b: calibrated at each cost for either kind "
            "of columns, and with one lambda, calibrated on whole row-normalised rows.",
            specificity_against_cost(np.arange(last + 1.0), curves, PROMISE),
        ),
        Plot(
            "hierarchy",
            "The share of answers at each node, as in Figure 5c. Leaves are orange.",
            answers_on_hierarchy(ours.hierarchy, shares),
        ),
    ]
