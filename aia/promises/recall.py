"""`--recall`: the probability thresholds at which each point reaches a given recall of each class.

A threshold is an order statistic of held-out rows of the class, as in Neyman-Pearson classification. A model does
not keep those rows, so it keeps the thresholds for a list of recalls.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from aia.core.amounts import Amount, parse_share
from aia.core.arrays import Floats, Ints
from aia.core.errors import UsageError
from aia.core.metrics import auroc_of
from aia.core.quoting import brief, listing
from aia.core.storage import storable
from aia.core.target import Target
from aia.core.wording import message, option
from aia.frontier.holdings import Holdings
from aia.frontier.points import STATIC, Frontier, OperatingPoint, neighbours_among
from aia.frontier.runs import HeldOutRows, labels_of, outcome_of
from aia.promises.base import MeasuredModel, Promise, Sample, Split, Terms
from aia.promises.bounds import LEVEL, recall_ranks
from aia.promises.conditions import MOST_CLASSES, UNCAPPED, CapTable, Scored, cap_key, independent_rows_of
from aia.runtime.progress import inform, stage, warn
from aia.tasks.table.items import TableItems

_RECALLS = np.array([*range(10, 60, 10), *range(60, 90, 5), *range(90, 100), 99.5, 99.9]) / 100
_POINTS_OF_A_CURVE = 10
_CAPS_WITH_FEW_PARTS = 5
# A row's belief may differ in its last digits from one batch to another.
_MARGIN = 1 - 1e-5
# The differences in AUROC that are worth running another point, and worth a warning.
_CLEARLY_BETTER, _MUCH_BETTER = 0.005, 0.02


@storable("recall-thresholds")
@dataclass(frozen=True)
class Recall(Promise):
    option: ClassVar = "recall"
    split: ClassVar = Split.UNSEEN

    recalls: Floats
    # The held-out rows of each class. Those of one group count as one.
    rows: Ints
    points: tuple[OperatingPoint, ...]
    # By point and class.
    aurocs: Floats
    # For each cap that was measured: the thresholds by point, class and recall, and what each point spent.
    thresholds: dict[str, Floats]
    costs: dict[str, Floats]
    # For a row off the measured path, by class and recall: the lowest of any point, cap or lack of parts.
    anywhere: Floats
    dearest_item: float
    # For any other cap, with entries by class and recall. A model of format 2 has none, and uses `anywhere`.
    capped: CapTable | None

    @classmethod
    def measure(cls, model: MeasuredModel, sample: Sample) -> Self | None:
        classes = len(model.target.names)
        if not 2 <= classes <= MOST_CLASSES:
            return None
        frontier, points = sample.frontier, _points_to_measure(sample.frontier, sample.earlier_points)
        views = _views(sample)
        labels = list(map(labels_of, views))
        rows = np.array([independent_rows_of(sample.held_out, code) for code in range(classes)])
        ranks = np.array([recall_ranks(count, _RECALLS) / max(count, 1) for count in rows.tolist()])

        thresholds, costs, aurocs = {}, {}, []
        with stage("Measuring the recall", len(sample.caps) * len(points), "points") as advance:
            for cap in sample.caps:
                runs, lowest, spent = [[own.under(cap) for own in view] for view in views], [], []
                for point in points:
                    outcomes = [outcome_of(own, frontier.plan(point)) for own in runs]
                    by_view = [
                        _thresholds(outcome.belief[np.arange(len(truths)), truths], truths, ranks)
                        for outcome, truths in zip(outcomes, labels, strict=True)
                    ]
                    lowest.append(np.min(by_view, axis=0))
                    spent.append(outcomes[0].spent[: len(sample.held_out[0].batch)].mean().round(9))
                    if cap is None:
                        belief = outcomes[0].belief
                        aurocs.append(
                            [auroc_of(belief[:, code], labels[0] == code) for code in range(classes)]
                        )
                    advance(1)
                thresholds[cap_key(cap)], costs[cap_key(cap)] = np.array(lowest), np.array(spent)
        # A point of an earlier frontier may cost more on these rows.
        priced = tuple(
            replace(point, cost=max(point.cost, float(cost))) if point in sample.earlier_points else point
            for point, cost in zip(points, costs[UNCAPPED], strict=True)
        )
        capped, lacking = _swept_thresholds(sample, rows)
        tables = [*thresholds.values(), *capped.values.values(), lacking]
        anywhere = np.concatenate([table.reshape(-1, *ranks.shape) for table in tables]).min(axis=0)
        return cls(
            _RECALLS, rows, priced, np.array(aurocs), thresholds, costs, anywhere, sample.dearest_item, capped
        )

    @classmethod
    def ask(cls, model: MeasuredModel, options: Mapping[str, Any], terms: Terms) -> Terms:
        if (given := options.get(cls.option)) is None:
            return terms
        recall, names = parse_share(given, option(cls.option)), model.target.names
        if not 2 <= len(names) <= MOST_CLASSES:
            raise UsageError.of("{--recall} is for models of 2 to {} classes. Leave it out.", MOST_CLASSES)
        if terms.positive is None:
            raise UsageError.of(
                "{--recall} needs to know which label to find. Give {--positive} with one of: {}.",
                listing(names),
            )
        if (measured := cls.of(model)) is None:
            raise UsageError.of(
                "This model was not measured for {--recall}, because it comes from an earlier release or was trained "
                "with weights. Run {aia calibrate} on fresh rows."
            )
        if terms.spend is not None:
            cost = terms.spend.per_row(model.frontier.full_cost)
            point = measured.point_at_cost(model.frontier, cost, terms.positive)
            # The threshold is exact for the plan that was measured, so that is kept where it spent little enough.
            guarded = terms.guards_spend and measured._cost_under(point, terms.budget) > cost
            terms = replace(terms, point=point, guards_spend=guarded)
        return terms.promising(cls.option, recall)

    def adjust(self, model: MeasuredModel, terms: Terms, target: Target) -> Target:
        return target.with_positive(self._asked(terms)[0], self.threshold(terms))

    def adjust_rows(
        self, model: MeasuredModel, terms: Terms, target: Target, belief: Floats, holdings: Holdings
    ) -> Target:
        if not holdings.off_path.any():
            return target
        usual = self.threshold(terms)
        thresholds = np.where(holdings.off_path, min(usual, self.threshold_anywhere(terms)), usual)
        return target.with_positive(self._asked(terms)[0], thresholds)

    def announce(self, model: MeasuredModel, terms: Terms) -> None:
        (positive, level), recall = self._asked(terms), terms.promised[self.option]
        asked, name = option(self.option, f"{100 * recall:g}%"), brief(model.target.names[positive])
        supported = self.recalls[recall_ranks(int(self.rows[positive]), self.recalls) > 0]
        if level >= len(supported):
            warn(
                'The model was measured on {:,} rows of "{}". That is too few to promise {}, so every row gets that '
                "label. {}.",
                int(self.rows[positive]),
                name,
                asked,
                _advice(supported, rows_needed(recall)),
            )
            return
        threshold = self.threshold(terms)
        inform(
            'To keep {}, the answer is "{}" whenever its probability is {:.3g} or more.',
            asked,
            name,
            threshold,
        )
        if terms.picked_by is None:
            self._suggest_spending(model.frontier, terms.point, positive)

    def threshold(self, terms: Terms) -> float:
        """Returns the probability at or above which a row is classified as positive.

        Between two measured settings or caps, it is the lower of their thresholds. With `guards_spend`, the policy
        does not plan for its cap and may end with fewer parts, so the thresholds of all lower caps count too.
        """
        (positive, level), point = self._asked(terms), terms.point
        if level == len(self.recalls):
            return 0.0
        key, places = cap_key(terms.budget, self.dearest_item), neighbours_among(self.points, point)
        own = self.thresholds.get(key, self.thresholds[UNCAPPED])[places, positive, level]
        if places and key in self.thresholds and not terms.guards_spend:
            return float(own.min())
        if self.capped is None or point.policy not in self.capped.values:
            return float(own.min(initial=self.anywhere[positive, level]))
        swept = self.capped.around(point, terms.budget, or_lower=terms.guards_spend)
        return float(own.min(initial=swept[..., positive, level].min()))

    def threshold_anywhere(self, terms: Terms) -> float:
        """Returns the cautious threshold for a row that holds a blank part or strayed from the calibrated path."""
        positive, level = self._asked(terms)
        return float(self.anywhere[positive, level]) if level < len(self.recalls) else 0.0

    def point_at_cost(self, frontier: Frontier, cost: float, positive: int) -> OperatingPoint:
        """Returns the frontier's point for this cost, unless another affordable point has a clearly better AUROC.

        A policy trained for the loss stops once its answer is clear. For a rare class, that is long before the rows
        near the recall threshold have been told apart.
        """
        affordable = [place for place, point in enumerate(self.points) if point.cost <= cost * (1 + 1e-9)]
        best = self.points[max(affordable, key=lambda place: self.aurocs[place, positive], default=0)]
        usual = frontier.at_cost(cost)
        lead = self._auroc(best, positive) - self._auroc(usual, positive)
        return best if lead > _CLEARLY_BETTER and usual.setting is not None else usual

    def _suggest_spending(self, frontier: Frontier, point: OperatingPoint, positive: int) -> None:
        """Warns, and suggests a --spend, if the default point has a poor AUROC for the positive class."""
        best = self.aurocs[:, positive].max()
        if (own := self._auroc(point, positive)) >= best - _MUCH_BETTER:
            return
        good = next(each for each in self.points if self._auroc(each, positive) >= best - _MUCH_BETTER / 2)
        percent = min(100, int(100 * good.cost / frontier.full_cost) + 1)
        picked = self.point_at_cost(frontier, percent / 100 * frontier.full_cost, positive)
        warn(
            "The default point has an AUROC of about {:.2f}. With {--spend} it is about {:.2f}, so the same recall "
            "would bring fewer false alarms.",
            own,
            self._auroc(picked, positive),
            spend=f"{percent}%",
        )

    def _asked(self, terms: Terms) -> tuple[int, int]:
        """Returns the positive class, and the index of the lowest measured recall that is at least the promised one."""
        assert terms.positive is not None
        return terms.positive, int(np.searchsorted(self.recalls, terms.promised[self.option] - 1e-9))

    def _cost_under(self, point: OperatingPoint, budget: Amount | None) -> float:
        """Returns what the point spent under the cap, or infinity if that was not measured."""
        costs = self.costs.get(cap_key(budget, self.dearest_item))
        return np.inf if costs is None else float(costs[neighbours_among(self.points, point)].max())

    def _auroc(self, point: OperatingPoint, positive: int) -> float:
        return float(self.aurocs[neighbours_among(self.points, point), positive].mean())


def rows_needed(recall: float) -> int | None:
    """Returns the fewest rows of a class that can support this recall, or None if no number can.

    >>> rows_needed(0.9), rows_needed(1)
    (29, None)
    """
    higher = _RECALLS[recall - 1e-9 <= _RECALLS]
    return int(np.ceil(np.log(LEVEL) / np.log(higher[0]))) if len(higher) else None


def _advice(supported: Floats, needed: int | None) -> str:
    if len(supported):
        more = message(", or give {aia calibrate} at least {:,} rows of that label", needed) if needed else ""
        return f"Ask for {100 * supported[-1]:g}% or less" + more
    if needed:
        return message("Give {aia calibrate} at least {:,} rows of that label", needed)
    return message("Ask for less, and give {aia calibrate} more rows")


def _views(sample: Sample) -> list[Sequence[HeldOutRows]]:
    """Lists the versions of the held-out rows that a threshold must hold for, starting with the rows as given.

    The second has the final predictors. Where many rows share a belief, as before the first purchase, it differs
    slightly from the out-of-fold one, and a threshold between the two would miss all those rows. The third has a
    table's missing values as recorded, since the imputed values are a guess.
    """
    recorded = [
        replace(own, batch=replace(own.batch, items=items.as_recorded()))
        for own in sample.held_out
        if isinstance(items := own.batch.items, TableItems)
        and items.unmeasured is not None
        and items.unmeasured.any()
    ]
    return [view for view in (sample.held_out, [sample.shipped] if sample.shipped else [], recorded) if view]


def _points_to_measure(frontier: Frontier, others: Sequence[OperatingPoint]) -> tuple[OperatingPoint, ...]:
    """Lists, by rising cost, the points that the model runs, and enough of every curve to choose among by AUROC."""
    points = [*frontier.points(), frontier.default(), *others]
    for name, curve in frontier.curves.items():
        costs = curve.costs
        if frontier.family(name).continuous:
            costs = costs[np.linspace(0, len(costs) - 1, _POINTS_OF_A_CURVE).round().astype(int)]
        points += map(curve.at_cost, costs)
    distinct = {(point.policy, point.setting): point for point in reversed(points)}
    return tuple(sorted(distinct.values(), key=lambda point: (point.cost, point.policy != STATIC)))


def _swept_thresholds(sample: Sample, rows: Ints) -> tuple[CapTable, Floats]:
    """Returns the thresholds under a grid of caps, and with parts withheld. `rows` is the size of each class."""
    sweep, grid = sample.sweep, sample.sweep.grid
    ranks = np.array([_ranks_among_fewer(count, sweep.most_of_a_class) for count in rows.tolist()])

    def thresholds(results: list[list[Scored]], labels: Ints) -> Floats:
        found = [[_thresholds(run.probability, labels, ranks) for run in some] for some in results]
        return np.array(found, np.float32)

    capped = grid.table(thresholds(sweep.under_caps, sweep.labels))
    if sample.shipped:
        # Many rows get one belief only where they hold few parts, so the lowest caps are enough.
        few = np.s_[:, :_CAPS_WITH_FEW_PARTS]
        shipped = replace(sweep, held_out=[sample.shipped], grid=replace(grid, caps=grid.caps[few]))
        for family, own in shipped.grid.table(thresholds(shipped.under_caps, shipped.labels)).values.items():
            capped.values[family][few] = np.minimum(capped.values[family][few], own)
    return capped, thresholds(sweep.without_parts(sample.frontier.learned.everything()), sweep.labels)


def _ranks_among_fewer(rows: int, most: int) -> Floats:
    """Returns `recall_ranks`, as shares, for a subsample of at most `most` of a class's rows.

    A recall that the whole class supports, but the subsample does not, gets rank 1.
    """
    taken, supported = min(rows, most), recall_ranks(rows, _RECALLS) > 0
    return np.maximum(recall_ranks(taken, _RECALLS), supported) / max(taken, 1)


def _thresholds(probabilities: Floats, labels: Ints, ranks: Floats) -> Floats:
    """Returns the thresholds by class and recall, from the probability that each row gave its true class.

    `ranks` has the order statistic for each, as a share of the class. Where it is 0, so is the threshold.
    """
    thresholds = np.where(ranks > 0, 1, 0).astype(np.float32)
    for code, shares in enumerate(ranks):
        if len(scores := np.sort(probabilities[labels == code])):
            places = np.maximum(np.ceil(shares * len(scores) - 1e-9).astype(int), 1) - 1
            thresholds[code] = np.minimum(thresholds[code], _MARGIN * scores[places])
    return thresholds
