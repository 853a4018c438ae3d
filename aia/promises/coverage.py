"""`--coverage`: conformal intervals around a number (Lei et al. 2018, with a spread for each row).

A policy stops where it feels sure, rightly or not, so a margin that holds over all states need not hold where it
stops. The margin is therefore measured on the final beliefs of each policy, at each setting. A row under a cap, or
off that path, gets a margin of its own from `RowMargins`.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from aia.core.amounts import Amount, parse_share
from aia.core.arrays import Bools, Floats, Truths
from aia.core.errors import UsageError
from aia.core.losses import SPREAD, DistanceLoss
from aia.core.storage import storable
from aia.core.target import Target
from aia.core.wording import option
from aia.frontier.holdings import Holdings
from aia.frontier.points import EVERYTHING, STATIC, OperatingPoint
from aia.frontier.runs import labels_of, outcome_of
from aia.policies.baselines import FixedOrder
from aia.policies.families import Plan
from aia.policies.long_paths import LongPaths
from aia.policies.selector import blend
from aia.predictors.trees import Trees, boost
from aia.promises.base import MeasuredModel, Promise, Sample, Split, Terms
from aia.promises.bounds import conformal_margins
from aia.promises.conditions import NO_CAP, Reruns, settings_and_plans
from aia.runtime.progress import stage
from aia.tasks.table.task import TableTask

_USUAL_COVERAGE, _MOST_COVERAGE = 0.9, 0.999
_COVERAGES = np.concatenate(
    [np.arange(0, 0.8, 0.05), np.arange(0.8, 0.995, 0.01), [0.995, 0.998, _MOST_COVERAGE]]
)
_MOST_SETTINGS = 24

# The trees of `RowMargins` get an input for each part only where there are at most so many.
_MOST_NAMED_PARTS = 100
_SHARES_SPENT = (0.3, 0.6)
# Each plan gets as many random runs as buy about so many parts, within these limits.
_PURCHASES, _FEWEST_RUNS, _MOST_RUNS, _MOST_RUNS_OF_A_ROW = 40_000, 300, 6_000, 10
_LEAST_SCORE = 1e-3
_ROUNDS = 25
_FOLDS = 3
_TREES = {
    "objective": "quantile",
    "alpha": 0.9,
    "learning_rate": 0.2,
    "num_leaves": 8,
    "min_data_in_leaf": 100,
    "max_bin": 16,
}


@storable("row-margins")
@dataclass(frozen=True)
class RowMargins:
    """Predicts an interval's margin for a row that holds any set of parts, as under a cap or with missing parts.

    A predictor's spread is least reliable for sets of parts that it seldom saw. So held-out rows are run under
    random caps and with random parts withheld, and boosted trees learn the 90% quantile of their conformity scores
    from the parts held and the belief. Each row's margin is scaled by that quantile.
    """

    # In LightGBM's text format. They give the logarithm of a row's scale.
    trees: bytes
    # How many parts have an input of their own.
    named_parts: int
    # By coverage, in units of a row's scale.
    margins: Floats

    @staticmethod
    def measure(sample: Sample, coverages: Floats) -> "RowMargins":
        sizes, rows = sample.held_out[0].batch.items.sizes, sum(len(own.batch) for own in sample.held_out)
        named_parts = int(sizes[0]) if np.ptp(sizes) == 0 and sizes[0] <= _MOST_NAMED_PARTS else 0
        each = min(np.clip(_PURCHASES / sizes.mean(), _FEWEST_RUNS, _MOST_RUNS) / rows, _MOST_RUNS_OF_A_ROW)
        # A row that ends with the same parts twice counts once.
        examples = np.unique(_random_runs(sample, each, named_parts), axis=0)
        inputs, scores, folds = examples[:, :-2], examples[:, -2], examples[:, -1]

        def grown(used: Bools | slice) -> bytes:
            return boost(inputs[used], np.log(scores[used] + _LEAST_SCORE), _ROUNDS, _TREES)

        # Trees fit their own rows too well, so each row's scale comes from trees that did not see its group.
        scales = np.empty(len(scores))
        for own in (folds == fold for fold in np.unique(folds)):
            scales[own] = np.exp(Trees(grown(~own))(inputs[own], raw=True)).ravel()
        margins = conformal_margins(scores / scales, coverages, min(rows, len(scores)))
        return RowMargins(grown(slice(None)), named_parts, margins)

    def scales(self, belief: Floats, holdings: Holdings) -> Floats:
        scales: Floats = np.exp(self._trees(_inputs(belief, holdings, self.named_parts), raw=True))
        return scales.ravel()

    @cached_property
    def _trees(self) -> Trees:
        return Trees(self.trees)


@storable("intervals")
@dataclass(frozen=True)
class Coverage(Promise):
    """The promise of --coverage, stored as quantiles of the held-out rows' conformity scores."""

    option: ClassVar = "coverage"
    split: ClassVar = Split.VALIDATION

    rows: int
    coverages: Floats
    # Only models of format 2 were measured under caps. Later ones have `by_row` for that.
    caps: Floats
    full_cost: float
    # For each family: its rising settings, and the margins by setting, cap and coverage.
    settings: dict[str, Floats]
    margins: dict[str, Floats]
    dearest_item: float
    by_row: RowMargins | None

    @classmethod
    def measure(cls, model: MeasuredModel, sample: Sample) -> Self | None:
        target, frontier, labels = model.target, sample.frontier, labels_of(sample.held_out)
        if target.conformity_scores(target.prior[None], labels[:1]) is None:
            return None
        # The finite-sample correction is that for the independent rows: a group's count as one.
        rows = sum(own.batch.effective_size() for own in sample.held_out)
        levels = np.minimum(_COVERAGES * ((1 + 1 / rows) / (1 + 1 / len(labels))), 1)

        def margins_of(plan: Plan) -> Floats:
            advance(1)
            belief = outcome_of([own.runs for own in sample.held_out], plan).belief
            return conformal_margins(_scores(target, belief, labels), levels)[None]

        families = tuple(frontier.curves)
        settings, plans = settings_and_plans(frontier, families, _MOST_SETTINGS, frontier.points())
        with stage("Measuring the intervals", sum(map(len, plans.values())), "points") as advance:
            margins = {name: np.array(list(map(margins_of, own)), np.float32) for name, own in plans.items()}
            by_row = RowMargins.measure(sample, levels)
        caps = np.array([NO_CAP])
        return cls(rows, _COVERAGES, caps, frontier.full_cost, settings, margins, sample.dearest_item, by_row)

    @classmethod
    def ask(cls, model: MeasuredModel, options: Mapping[str, Any], terms: Terms) -> Terms:
        given, measured = options.get(cls.option), cls.of(model)
        if given is None:
            return terms.promising(cls.option, _USUAL_COVERAGE) if measured else terms
        if measured is None:
            raise UsageError.of(
                "{--coverage} sets the prediction interval of a number, but this model predicts classes. Leave it "
                "out."
            )
        coverage = parse_share(given, option(cls.option))
        most = min(measured.rows / (measured.rows + 1), _MOST_COVERAGE)
        if not 0 < coverage <= most:
            raise UsageError.of(
                "{--coverage} cannot be {}: the {:,} rows that measured the model support a share above 0% and up to "
                "{:g}%. Ask for a share in that range, or give {aia calibrate} more rows.",
                given,
                measured.rows,
                math.floor(1000 * most) / 10,
            )
        return terms.promising(cls.option, coverage)

    def adjust(self, model: MeasuredModel, terms: Terms, target: Target) -> Target:
        return target.with_margin(self._margin(terms.point, terms.budget, terms.promised[self.option]))

    def adjust_rows(
        self, model: MeasuredModel, terms: Terms, target: Target, belief: Floats, holdings: Holdings
    ) -> Target:
        budget, coverage = terms.budget, terms.promised[self.option]
        binds = budget is not None and budget.per_row(self.dearest_item) < self.dearest_item
        # Format 2 cut paths short at each cap, which is right only in a given order.
        measured_under_caps = self.by_row is None and model.order.slots == 1
        if not (off_path := holdings.off_path | (binds and not measured_under_caps)).any():
            return target
        anywhere = self._margins_anywhere(model, belief, holdings, coverage)
        return target.with_margin(np.where(off_path, anywhere, self._margin(terms.point, budget, coverage)))

    def _margin(self, point: OperatingPoint, budget: Amount | None, coverage: float) -> float:
        """Interpolates the measured margins. An unmeasured policy gets the margin of buying everything."""
        policy = point.policy if point.policy in self.margins else EVERYTHING
        cap = NO_CAP if budget is None else budget.per_row(self.full_cost)
        margins = _interpolated(self.margins[policy], self.settings[policy], point.setting or 0)
        return float(_interpolated(_interpolated(margins, self.caps, cap), self.coverages, coverage))

    def _margins_anywhere(
        self, model: MeasuredModel, belief: Floats, holdings: Holdings, coverage: float
    ) -> Floats:
        """Returns a margin for each row that is valid even if the row has left the measured path."""
        if self.by_row is not None:
            margin = _interpolated(self.by_row.margins, self.coverages, coverage)
            return margin * self.by_row.scales(belief, holdings)
        widest = np.max([own.max(axis=(0, 1)) for own in self.margins.values()], axis=0)
        shortfalls = _least_spreads(model, holdings) / belief[:, SPREAD]
        usual = self._margin(model.frontier.everything, None, coverage)
        return np.maximum(_interpolated(widest, self.coverages, coverage), usual * shortfalls)


def _interpolated(table: Floats, rising: Floats, value: float) -> Floats:
    """Interpolates a table along its first axis, whose entries belong to the `rising` values."""
    return blend(table, float(np.interp(value, rising, np.arange(len(rising)))))


def _scores(target: Target, belief: Floats, labels: Truths) -> Floats:
    scores = target.conformity_scores(belief, labels)
    assert scores is not None
    return scores


def _random_runs(sample: Sample, each: float, named_parts: int) -> Floats:
    """Runs each row about `each` times with each of a few plans. Returns each run's inputs, score and fold."""
    frontier, rng, examples = sample.frontier, np.random.default_rng(0), []
    static = frontier.baselines[STATIC]
    # Both orders to their end, and two policies that stop where they feel sure.
    stopping = (frontier.plan(frontier.at_cost(share * frontier.full_cost)) for share in _SHARES_SPENT)
    plans = frontier.learned.everything(), static.plan(static.settings()[-1]), *stopping
    for own in sample.held_out:
        batch = own.batch
        folds = (batch.rows if batch.groups is None else batch.groups) % _FOLDS
        for plan in plans:
            chosen = np.resize(rng.permutation(len(batch)), int(np.ceil(each * len(batch))))
            belief, holdings = Reruns(own, chosen).at_random(plan, rng)
            scores = _scores(sample.target, belief, batch.labels[chosen])
            examples.append(np.column_stack([_inputs(belief, holdings, named_parts), scores, folds[chosen]]))
    return np.concatenate(examples)


def _inputs(belief: Floats, holdings: Holdings, named_parts: int) -> Floats:
    """Returns the trees' inputs: each row's estimate and spread, its number of parts, and a flag for each part."""
    rows, parts = holdings.held
    inputs = np.zeros((len(belief), 3 + named_parts), np.float32)
    inputs[:, :2], inputs[:, 2] = belief, np.bincount(rows, minlength=len(belief))
    named = parts < named_parts
    inputs[rows[named], 3 + parts[named]] = 1
    return inputs


def _least_spreads(model: MeasuredModel, holdings: Holdings) -> Floats | float:
    """Returns a lower bound on each row's spread, for a table model of format 2, which has no `RowMargins`.

    Such a model's spread may be far too small for parts that it seldom saw together. But it stores the error after
    each part of its fixed order, so a row gets the error of the longest prefix of that order that it holds.
    """
    task, loss, frontier = model.task, model.target.loss, model.frontier
    if not isinstance(task, TableTask) or not isinstance(loss, DistanceLoss):
        return 0.0
    chooser, curve = frontier.baselines[STATIC].plan(1).chooser, frontier.curves[STATIC]
    chooser = chooser.order if isinstance(chooser, LongPaths) else chooser
    order = chooser.slots if isinstance(chooser, FixedOrder) else np.arange(task.layout.parts)
    held = np.zeros((len(holdings.counts), task.layout.parts), bool)
    held[holdings.held] = True
    counts = held[:, order[~np.isin(order, task.pricing.free_parts)]].cumprod(axis=1).sum(axis=1)
    losses = curve.losses[np.searchsorted(curve.settings, counts, side="right") - 1]
    spreads: Floats = losses ** (1 / loss.power)
    return spreads
