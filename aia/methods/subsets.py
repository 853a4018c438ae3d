"""Samplers of the partial inputs that a predictor is trained on: prefixes, random subsets and a policy's states."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np

from aia.core.arrays import Bools, Floats, Ints, owners, places_within, ranges
from aia.core.decisions import HORIZON
from aia.core.environment import Environment
from aia.core.layout import Layout
from aia.core.loop import Paths, record
from aia.core.parts import Batch, Items, Subsets, TaskPredictor
from aia.core.state import STOP, State
from aia.methods.problem import Problem
from aia.policies.families import Plan

# Draws subsets, given a batch, the share that should be whole items, and a random generator.
Sampler = Callable[[Batch, float, np.random.Generator], Subsets]
_LATER_START_SHARE = 0.15
_MOST_SKIPPED = 3
_HIDDEN_SHARE = 0.1
_RANDOM_SHARE = 0.3
_BASELINE_SHARE = 0.25
_DEVIATING_SHARE = 0.3
# The rows that follow their own path, times the parts.
_FOLLOWED_CELLS = 3_000_000


def random_prefixes(batch: Batch, whole_share: float, rng: np.random.Generator) -> Subsets:
    sizes = batch.items.sizes
    lengths = np.where(rng.random(len(batch)) < whole_share, sizes, rng.integers(1, sizes + 1))
    return prefixes_of(batch, batch.rows, lengths)


def all_prefixes(batch: Batch, whole_share: float, rng: np.random.Generator) -> Subsets:
    sizes = batch.items.sizes
    shuffled = rng.permutation(sizes.sum())
    return prefixes_of(batch, owners(sizes)[shuffled], 1 + places_within(sizes)[shuffled])


def random_subsets(batch: Batch, whole_share: float, rng: np.random.Generator) -> Subsets:
    return _random_subsets_of(batch, batch.rows, whole_share, rng)


def _random_subsets_of(batch: Batch, rows: Ints, whole_share: float, rng: np.random.Generator) -> Subsets:
    sizes, width = batch.items.sizes[rows], batch.items.sizes.max()
    draws = rng.random((len(rows), width))
    draws[~_first(sizes, width)] = 2
    counts = random_counts(sizes, whole_share, rng)
    return _with_free_parts(batch, rows, draws <= np.sort(draws)[np.arange(len(rows)), counts - 1, None])


def random_counts(sizes: Ints, whole_share: float, rng: np.random.Generator) -> Ints:
    """Draws a subset size for each item, log-uniformly since policies mostly see few parts. `whole_share` get all."""
    counts = (2 * (sizes / 2 + 1) ** rng.random(len(sizes))).astype(np.int64) - 1
    return np.where(rng.random(len(sizes)) < whole_share, sizes, np.minimum(counts, sizes))


def along_paths(batch: Batch, rows: Ints, paths: Paths, limits: Ints | None = None) -> Subsets:
    """Returns the subset of parts that each row's path acquired, by its end or within `limits` purchases."""
    counts = paths.counts if limits is None else np.minimum(paths.counts, limits)
    acquired = np.zeros((len(rows), batch.items.sizes.max()), bool)
    acquired[owners(counts), paths.bought(counts)] = True
    return _with_free_parts(batch, rows, acquired)


def nothing_bought(batch: Batch) -> Subsets:
    return prefixes_of(batch, batch.rows, np.zeros(len(batch), np.int64))


def prefixes_of(batch: Batch, rows: Ints, lengths: Ints) -> Subsets:
    return _with_free_parts(batch, rows, _first(lengths, batch.items.sizes.max()))


def _first(lengths: Ints, width: int) -> Bools:
    return np.arange(width) < lengths[:, None]


def _with_free_parts(batch: Batch, rows: Ints, acquired: Bools) -> Subsets:
    acquired[:, batch.items.free_parts] = True
    return Subsets(batch, rows, acquired)


def varied(sampler: Sampler, layout: Layout | None) -> Sampler:
    """Wraps a sampler so that it also draws kinds of input that occur in deployment but not in the training rows."""

    def with_later_starts(batch: Batch, whole_share: float, rng: np.random.Generator) -> Subsets:
        """Skips some texts' first sentences, so that the predictor does not learn to ignore every opening."""
        if len(batch.items.free_parts):  # all the words come as one free part
            return sampler(batch, whole_share, rng)
        skipped = rng.integers(1, _MOST_SKIPPED + 1, len(batch))
        skipped *= rng.random(len(batch)) < _LATER_START_SHARE
        later = _WithoutOpenings(batch.items, np.minimum(skipped, batch.items.sizes - 1))
        return sampler(Batch(later, batch.labels), whole_share, rng)

    def with_hidden_parts(batch: Batch, whole_share: float, rng: np.random.Generator) -> Subsets:
        """Sometimes hides a part that every input shows, such as a free one, since a new row may lack it."""
        subsets = sampler(batch, whole_share, rng)
        for part in np.flatnonzero(subsets.acquired.all(axis=0)):
            subsets.acquired[rng.random(len(subsets.rows)) < _HIDDEN_SHARE, part] = False
        return subsets

    if layout is None:
        return with_later_starts
    return sampler if layout.gapless is None else with_hidden_parts


@dataclass(frozen=True)
class _WithoutOpenings:
    """A view of texts that omits the first `skipped[row]` sentences of each."""

    texts: Items
    skipped: Ints

    free_parts = np.empty(0, np.int64)
    unavailable = None

    @cached_property
    def sizes(self) -> Ints:
        return self.texts.sizes - self.skipped

    @property
    def full_costs(self) -> Floats:
        return self.texts.full_costs

    def prices(self, rows: Ints, parts: Ints, acquired: Bools) -> Floats:
        return self.texts.prices(rows, parts + self.skipped[rows, None], acquired)

    def content(self, rows: Ints, parts: Ints) -> Any:
        return self.texts.content(rows, parts + self.skipped[rows])


def visited(problem: Problem, guide: TaskPredictor, learned: Plan, baseline: Plan, all_rows: int) -> Sampler:
    """Returns a sampler that mostly draws the subsets of parts that the learned policy visits.

    It also draws subsets that the baseline visits, so that the baseline is judged fairly, and random subsets, so
    that the policy can still find something better. A batch that is sampled again has its paths recorded. Paths are
    dear in a wide table, so there only some of `all_rows` follow their own, and the rest borrow one.
    """
    followed = min(_FOLLOWED_CELLS / (all_rows * problem.layout.parts), 1) if problem.layout else 1
    # For each plan, the latest batch and its paths, if they were recorded.
    latest: dict[int, tuple[Batch, Paths | None]] = {}

    def run(batch: Batch, rows: Ints, plan: Plan, limits: Ints) -> Paths:
        def policy(state: State) -> Ints:
            return np.where(state.count < limits[state.rows], plan.policy(state), STOP)

        predictor = guide if plan is learned else _NoPredictor()
        environment = Environment(batch.items, predictor, problem.order, plan.chooser)
        return record(environment, policy, environment.start(rows))

    def partway(batch: Batch, rows: Ints, plan: Plan, rng: np.random.Generator) -> Bools:
        limits = random_counts(np.minimum(batch.items.sizes, HORIZON) + 1, 0, rng) - 1
        last, paths = latest.get(id(plan), (None, None))
        if batch is not last and followed == 1:
            paths, acquired = None, along_paths(batch, rows, run(batch, rows, plan, limits)).acquired
        else:
            leaders = np.arange(ceil(followed * len(batch)))
            if batch is not last or paths is None:
                paths = run(batch, leaders, plan, np.full(len(batch), HORIZON))
            lenders = np.where(rows < len(leaders), rows, rng.integers(len(leaders), size=len(rows)))
            counts = np.minimum(paths.counts[lenders], limits[rows])
            acquired = prefixes_of(batch, rows, 0 * rows).acquired
            acquired[owners(counts), paths.parts[ranges(paths.offsets[lenders], counts)]] = True
        latest[id(plan)] = batch, paths
        # The policy compares its path with one-step deviations, so the predictor must know those too.
        deviating = np.flatnonzero(rng.random(len(rows)) < _DEVIATING_SHARE)
        acquired[deviating, rng.integers(batch.items.sizes[rows[deviating]])] = True
        return acquired

    def sample(batch: Batch, whole_share: float, rng: np.random.Generator) -> Subsets:
        at_random = max(_RANDOM_SHARE, whole_share)
        subsets, guided = nothing_bought(batch), rng.random(len(batch)) >= at_random
        others = np.flatnonzero(~guided)
        subsets.acquired[others] = _random_subsets_of(batch, others, whole_share / at_random, rng).acquired
        for_baseline = rng.random(len(batch)) < _BASELINE_SHARE
        for plan, marked in ((learned, guided & ~for_baseline), (baseline, guided & for_baseline)):
            if marked.any():
                subsets.acquired[marked] = partway(batch, np.flatnonzero(marked), plan, rng)
        return subsets

    return sample


class _NoPredictor:
    """A predictor that computes nothing. It serves the baseline, whose purchases do not depend on predictions."""

    def blank(self, rows: Ints) -> Floats:
        return np.empty((len(rows), 0))

    def observe(self, evidence: Floats, parts: Ints, content: object) -> Floats:
        return evidence

    def belief(self, evidence: Floats) -> Floats:
        return evidence
