"""Measures every family of policies on held-out rows, and keeps the Pareto front of cost and loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from aia.core.arrays import Floats, offsets_of
from aia.core.environment import Environment
from aia.frontier.estimation import Drop, estimate_drops, independent_rows
from aia.frontier.points import (
    CASCADE,
    CHEAP_FIRST,
    LEARNED,
    LEAST_SHIPPED_SHARE,
    ONE_MORE,
    STATIC,
    THRESHOLD,
    UNTIL_SURE,
    Curve,
    Frontier,
    family_named,
)
from aia.frontier.runs import HeldOutRows
from aia.methods.baselines import best_cascades
from aia.methods.problem import Problem, Trained
from aia.policies.baselines import FixedOrder, RandomOrder
from aia.policies.families import Family, LearnedFamily, Plan, Random, Static, Thresholds
from aia.policies.long_paths import LongPaths, buys_in_blocks
from aia.runtime.progress import stage

_BISECTIONS = 7
# Nothing is interpolated, so around the points that are kept the gaps are halved this much more often.
_FURTHER_BISECTIONS = 2
# Means of the same costs or losses differ by rounding.
_DIGITS = 10
_MOST_MODELS = 16
# A cross-validated loss misses the final model's by more than its rows alone explain, since no fold is that model.
_CROSS_FITTED_VARIANCE = 1.5


class RowDrops(NamedTuple):
    """A plan's cost on each row, and its extra loss over buying everything, as a share of the loss's range."""

    spent: Floats
    # By the row's label, and as the belief from all parts expects.
    observed: Floats
    expected: Floats


# By family and setting.
DropCache = dict[tuple[str, float], RowDrops]


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A measured point that may become part of the frontier."""

    policy: str
    setting: float
    cost: float
    drop: Drop
    # The variance of the drop that comes from measuring other predictors than those that the model ships.
    mismatch: float = 0
    # Only the out-of-fold predictors buy anything, because their priors differ a little. The model would not.
    idle: bool = False
    # The final model buys far less than the out-of-fold predictors did, so this cost and loss do not describe it.
    overstated: bool = False


def baselines_for(problem: Problem, trained: Trained) -> dict[str, Family]:
    """Returns, by name, the baseline families of policies that the learned policy is compared with."""
    items, loss = trained.validation.items, problem.target.loss
    most_parts = int(items.sizes.max()) - len(items.free_parts)
    baselines: dict[str, Family] = {
        STATIC: Static(trained.fixed_order, most_parts, trained.static_predictors),
        THRESHOLD: Thresholds(trained.fixed_order, loss, buys_first_part=not len(items.free_parts)),
        "random": Random(problem.free_choice, most_parts, problem.seed),
    }
    if isinstance(trained.fixed_order, LongPaths):
        # Drawing every part of a long path on its own would take most of an evaluation's time.
        later = FixedOrder(problem.rng("random order").permutation(problem.order.slots))
        baselines["random"] = Static(LongPaths(RandomOrder(problem.seed), later), most_parts)
    if trained.cheap_first:
        baselines[CHEAP_FIRST] = trained.cheap_first
    if problem.vote_columns and 1 < problem.order.slots <= _MOST_MODELS and not problem.published:
        environment = Environment(items, trained.held_out[0], problem.order)
        offer = environment.start(np.arange(1)).offer
        # At one price for all, no part is cheap enough to be worth skipping.
        if len(np.unique(offer.prices[offer.buyable])) > 1:
            baselines[CASCADE] = best_cascades(environment, loss)
    return baselines


def measure_frontier(
    samples: Sequence[HeldOutRows],
    learned: LearnedFamily,
    baselines: dict[str, Family],
    budget: float | None,
    substitute: bool,
    shipped: HeldOutRows | None = None,
    cache: DropCache | None = None,
) -> Frontier:
    """Measures the frontier of cost and loss on all the samples together.

    With `substitute`, a baseline replaces the learned policy wherever it is better. If the first sample has
    out-of-fold predictors, `shipped` holds its first rows with the final predictors. Calls with the same first
    sample can share a `cache`, so that the sample is run only once.
    """
    meter = _Meter(samples, learned.everything(), shipped, cache)
    names = [
        LEARNED,
        STATIC,
        THRESHOLD,
        *[ONE_MORE] * substitute,
        *sorted(baselines.keys() & {CASCADE, CHEAP_FIRST}),
    ]
    # On a long path the late gains are too small and rare for the selectors to learn, so they all stop early.
    if substitute and buys_in_blocks(learned.everything().chooser):
        names.append(UNTIL_SURE)
    tracers = [_Tracer(name, family_named(name, learned, baselines), meter) for name in names]
    traces: dict[str, list[_Candidate]] = {}

    def kept(losses: dict[_Candidate, float]) -> list[_Candidate]:
        offered = (point for point in losses if not point.overstated)
        rivals = offered if substitute else [*traces[LEARNED], traces[STATIC][0]]
        # A discount can make everything cheaper in the learned order than most of it is in another.
        affordable = {point: losses[point] for point in rivals if point.cost <= meter.cost_of_everything}
        return _unbeaten(affordable, meter.span)

    with stage("Measuring the frontier", len(names), "policies") as advance:
        for tracer in tracers:
            traces[tracer.name] = tracer.trace()
            advance(1)
        best = set(kept(meter.estimate([*chain(*traces.values())])[0]))
        for tracer in tracers:
            traces[tracer.name] = tracer.refined(traces[tracer.name], best)

    losses, errors = meter.estimate([*chain(*traces.values())])
    points = kept(losses)
    return Frontier(
        learned,
        baselines,
        {name: _curve(name, trace, losses) for name, trace in traces.items()},
        np.array([point.cost for point in points]),
        tuple(point.policy for point in points),
        meter.full_cost,
        float(meter.full_losses.mean()),
        meter.span,
        budget,
        np.array([errors[point] for point in points]),
        independent_rows(meter.full_losses, meter.groups) / (_CROSS_FITTED_VARIANCE if shipped else 1),
    )


def _unbeaten(losses: dict[_Candidate, float], span: float) -> list[_Candidate]:
    """Returns the Pareto front of cost and loss, cheapest first.

    A learned policy or a cascade is also kept when it ties with a cheaper point: its extra parts changed no answer
    on these rows, but may help on others.
    """

    def loss(point: _Candidate) -> float:
        return round(losses[point] / span, _DIGITS)

    def rank(point: _Candidate) -> tuple[float, float, bool]:
        # Of the policies that spent nothing on these rows, only the static one is sure to on others.
        return round(point.cost, _DIGITS), loss(point), point.policy != (LEARNED if point.cost else STATIC)

    nothing, *others = sorted(losses, key=rank)
    kept = [nothing]
    for point in others:
        as_good = point.policy in (LEARNED, CASCADE) and loss(point) == loss(kept[-1]) < loss(nothing)
        if (loss(point) < loss(kept[-1]) or as_good) and point.cost > kept[-1].cost:
            kept.append(point)
    return kept


class _SampleMeter:
    """Measures plans against buying everything, row by row, on one sample."""

    def __init__(self, sample: HeldOutRows, everything: Plan) -> None:
        self.sample, self.full = sample, sample.runs.outcome(everything)
        self.full_losses = sample.losses(self.full).astype(np.float64)
        self._full_expected = sample.loss.expected(self.full.belief)

    def rows(self, plan: Plan) -> RowDrops:
        outcome, loss = self.sample.runs.outcome(plan), self.sample.loss
        observed = self.sample.losses(outcome) - self.full_losses
        expected = loss.expected_by(outcome.belief, self.full.belief) - self._full_expected
        return RowDrops(outcome.spent, observed / loss.span, expected / loss.span)


class _Meter:
    """Measures plans against buying everything, on all the samples together."""

    def __init__(
        self,
        samples: Sequence[HeldOutRows],
        everything: Plan,
        shipped: HeldOutRows | None,
        cache: DropCache | None,
    ) -> None:
        self._meters = [_SampleMeter(sample, everything) for sample in samples]
        self._shipped, self._cache = _SampleMeter(shipped, everything) if shipped else None, cache
        batches = [sample.batch for sample in samples]
        self.span = samples[0].loss.span
        self.full_cost = float(np.concatenate([batch.items.full_costs for batch in batches]).mean())
        # Points need be no closer in cost than this: a small share of everything, and of one part.
        self.finest_step = self.full_cost * min(0.004, 0.25 / batches[0].items.sizes.mean())
        self.full_losses = np.concatenate([own.full_losses for own in self._meters])
        # A discount can make this differ from the full cost, since it is spent in the learned order.
        self.cost_of_everything = float(np.concatenate([own.full.spent for own in self._meters]).mean())
        numbers = [
            b.rows if b.groups is None else np.unique(b.groups, return_inverse=True)[1] for b in batches
        ]
        firsts = offsets_of(np.array([own.max() + 1 for own in numbers]))
        # A number for each row, from 0, that rows share if they are not independent.
        self.groups = np.concatenate([own + first for own, first in zip(numbers, firsts, strict=False)])

    def measure(self, policy: str, setting: float, plan: Plan) -> _Candidate:
        cache = {} if self._cache is None else self._cache
        if (policy, setting) not in cache:
            cache[policy, setting] = self._meters[0].rows(plan)
        pieces = cache[policy, setting], *(own.rows(plan) for own in self._meters[1:])
        rows = RowDrops(*map(np.concatenate, zip(*pieces, strict=True)))
        cost, drop = float(rows.spent.mean()), Drop.of(rows.observed, rows.expected, self.groups)
        if self._shipped is None:
            return _Candidate(policy, setting, cost, drop)

        # The shipped predictors have seen these rows, so they can only raise a cost or an uncertainty.
        own = self._shipped.rows(plan)
        count, spent = len(own.spent), float(own.spent.mean())
        out_of_fold = float(rows.spent[:count].mean())
        excess = float(own.expected.mean() - rows.expected[:count].mean())
        # A predictor that remembers its training rows stops early on them, which says nothing about new rows.
        remembers = any(getattr(one, "remembers_rows", False) for one in self._shipped.sample.predictors)
        return _Candidate(
            policy,
            setting,
            spent + (cost - out_of_fold) if spent > out_of_fold else cost,
            drop,
            mismatch=drop.observed_variance + max(excess, 0) ** 2,
            idle=cost > 0 and not spent,
            overstated=not remembers and spent < LEAST_SHIPPED_SHARE * out_of_fold,
        )

    def estimate(self, points: list[_Candidate]) -> list[dict[_Candidate, float]]:
        """Returns each point's loss, and the standard error of its difference from buying everything."""
        shares = np.array([point.cost for point in points]) / self.full_cost
        families = [point.policy for point in points]
        drops, variances = estimate_drops([point.drop for point in points], shares, families)
        # No estimate leaves the range of what the labels showed, so an accuracy never exceeds 100%.
        observed = [0, *(point.drop.expected + point.drop.residual for point in points)]
        losses = self.full_losses.mean() + self.span * drops.clip(min(observed), max(observed))
        errors = self.span * np.sqrt(variances + [point.mismatch for point in points])
        return [dict(zip(points, own.tolist(), strict=True)) for own in (losses, errors)]


@dataclass(frozen=True)
class _Tracer:
    """Traces the curve of cost and loss for one family of policies, cheapest point first."""

    name: str
    family: Family
    meter: _Meter

    def trace(self) -> list[_Candidate]:
        """Measures the settings of the family, and bisects between them until their costs are close together."""
        first, *others = map(self._measure, self.family.settings())
        points = [first]
        for point in others:
            points += [*self._between(points[-1], point, _BISECTIONS, 1), point]
        return _of_rising_cost(points)

    def refined(self, points: list[_Candidate], around: set[_Candidate]) -> list[_Candidate]:
        """Returns `points` with more settings measured, by bisection, on either side of those in `around`."""
        closer = points[:1]
        for cheap, dear in pairwise(points):
            depth = _FURTHER_BISECTIONS * (cheap in around or dear in around)
            closer += [*self._between(cheap, dear, depth, 0.4), dear]
        return _of_rising_cost(closer)

    def _between(
        self, cheap: _Candidate, dear: _Candidate, depth: int, coarseness: float
    ) -> list[_Candidate]:
        close = dear.cost - cheap.cost <= coarseness * (self.meter.finest_step + 0.06 * cheap.cost)
        if close or not depth or not self.family.continuous:
            return []
        middle = self._measure((cheap.setting + dear.setting) / 2)
        return [
            *self._between(cheap, middle, depth - 1, coarseness),
            middle,
            *self._between(middle, dear, depth - 1, coarseness),
        ]

    def _measure(self, setting: float) -> _Candidate:
        return self.meter.measure(self.name, float(setting), self.family.plan(setting))


def _of_rising_cost(points: list[_Candidate]) -> list[_Candidate]:
    points = [point for point in points if not point.idle] or points
    dearest = np.maximum.accumulate([point.cost for point in points])
    return [point for point, rise in zip(points, np.diff(dearest, prepend=-1), strict=True) if rise > 0]


def _curve(name: str, points: list[_Candidate], losses: dict[_Candidate, float]) -> Curve:
    settings, costs, own_losses = np.array([(own.setting, own.cost, losses[own]) for own in points]).T.copy()
    return Curve(name, settings, costs, own_losses, np.zeros(len(points), bool))
