"""`--accuracy`: keeps a promised accuracy by giving coarser answers in a hierarchy (Karayev et al., section 4.3).

The paper sets the Lagrange multiplier of the DARTS algorithm once for all costs, and falls short of its promise.
Here it is measured for every policy at every cost and cap. It is called the caution, since lambda is the price of
cost.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from aia.core.amounts import parse_share
from aia.core.arrays import Floats, Ints
from aia.core.errors import UsageError
from aia.core.hierarchy import Hierarchy
from aia.core.storage import storable
from aia.core.wording import option
from aia.frontier.holdings import Holdings
from aia.promises.base import MeasuredModel, Promise, Sample, Split, Terms
from aia.promises.bounds import accuracy_bound
from aia.promises.conditions import CapGrid, CapTable, Reruns, settings_and_plans
from aia.runtime.progress import warn, with_progress

_BISECTIONS = 25
_CAUTIONS = np.concatenate([[0], np.geomspace(0.05, 12, 64), np.geomspace(14, 2000, 16)])
_MOST_SETTINGS = 16
_CAP_SHARES = np.array([0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1])


def darts(hierarchy: Hierarchy, belief: Floats, labels: Ints, accuracy: float) -> float:
    """Finds the least caution that keeps this accuracy, by bisection as Deng et al. do."""
    low, high = 0.0, (accuracy * hierarchy.rewards.max() - hierarchy.rewards.min()) / (1 - accuracy)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        right = hierarchy.covers[hierarchy.hedge(belief, middle), labels].sum()
        low, high = (low, middle) if accuracy_bound(right, len(labels)) > accuracy else (middle, high)
    return float(high)


@storable("hedging")
@dataclass(frozen=True)
class Hedging(Promise):
    """The promise of --accuracy, stored as counts of right answers at each caution, so that it needs no rows."""

    option: ClassVar = "accuracy"
    split: ClassVar = Split.HEDGE

    rows: int
    cautions: Floats
    # Its entries are by caution.
    right: CapTable
    # The same where parts cannot be had, by set of such parts, plan and caution. None if that was not measured.
    right_without_parts: Ints | None

    @classmethod
    def measure(cls, model: MeasuredModel, sample: Sample) -> Self | None:
        if (hierarchy := model.hierarchy) is None:
            return None
        [rows], frontier = sample.held_out, sample.frontier
        families = settings_and_plans(frontier, (*frontier.curves, *frontier.baselines), _MOST_SETTINGS)
        grid, counted = CapGrid.of(rows.batch.items, _CAP_SHARES, *families), dict[bytes, Ints]()

        def count_right(belief: Floats) -> Ints:
            # Many caps and settings end in the same beliefs.
            key = hashlib.blake2b(belief.tobytes()).digest()
            if key not in counted:
                right = hierarchy.covers[hierarchy.hedge_at_each(belief, _CAUTIONS), rows.batch.labels]
                counted[key] = right.sum(axis=1) * sample.valid
            return counted[key]

        budgets = with_progress(grid.budgets(rows.batch.items), "Measuring the coarser answers", "caps")
        capped = [
            [count_right(runs.outcome(plan).belief) for plan in grid.plans]
            for runs in map(rows.capped, budgets)
        ]
        reruns = Reruns(rows, rows.batch.rows)
        withheld = reruns.parts_to_withhold(frontier.learned.everything())
        lacking = [list(map(count_right, beliefs)) for beliefs in reruns.without_parts(grid.plans, withheld)]
        right = grid.table(np.array(capped, np.int32))
        without_parts = np.array(lacking, np.int32) if lacking else None
        return cls(len(rows.batch) * sample.valid, _CAUTIONS, right, without_parts)

    @classmethod
    def ask(cls, model: MeasuredModel, options: Mapping[str, Any], terms: Terms) -> Terms:
        if (given := options.get(cls.option)) is None:
            return terms
        if not model.target.names:
            raise UsageError.of(
                "{--accuracy} is for classes, but this model predicts a number. For an interval, use {--coverage}."
            )
        if (measured := cls.of(model)) is None:
            raise UsageError.of(
                "{--accuracy} gives coarser answers, so it needs a model trained with {--hierarchy FILE.csv}. To "
                "spend the least that reaches an accuracy, use {--min-accuracy}.",
                min_accuracy=given if str(given).endswith("%") else "80%",
            )
        accuracy = parse_share(given, option(cls.option))
        if accuracy_bound(measured.rows, measured.rows) <= accuracy:
            warn(
                "The {:,} rows that measured the model are too few to promise {--accuracy}, so every coarser answer "
                "is the root of the hierarchy. Ask for less, or give {aia calibrate} more rows.",
                measured.rows,
                accuracy=given,
            )
        return terms.promising(cls.option, accuracy)

    def nodes(self, model: MeasuredModel, terms: Terms, belief: Floats, holdings: Holdings | None) -> Ints:
        """Returns each row's node, at the highest caution that the nearest measured caps and settings needed.

        A row off the measured path gets the highest caution that was needed under any measured condition.
        """
        assert model.hierarchy is not None
        accuracy = terms.promised[self.option]
        right = self.right.around(terms.point, terms.budget, or_lower=terms.guards_spend).min(axis=(0, 1))
        nodes = self._hedged(model.hierarchy, belief, right, accuracy)
        if holdings is not None and (off_path := holdings.off_path).any():
            nodes[off_path] = self._hedged(model.hierarchy, belief[off_path], self._fewest_right, accuracy)
        return nodes

    @cached_property
    def _fewest_right(self) -> Ints:
        tables = (*self.right.values.values(), self.right_without_parts)
        counts = [table.reshape(-1, len(self.cautions)) for table in tables if table is not None]
        fewest: Ints = np.concatenate(counts).min(axis=0)
        return fewest

    def _hedged(self, hierarchy: Hierarchy, belief: Floats, right: Ints, accuracy: float) -> Ints:
        enough = np.flatnonzero(accuracy_bound(right, self.rows) > accuracy)
        if not len(enough):
            return np.full(len(belief), hierarchy.levels.argmin())
        return hierarchy.hedge(belief, float(self.cautions[enough[0]]))
