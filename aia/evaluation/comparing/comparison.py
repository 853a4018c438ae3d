"""`aia compare`: from models and labelled data to a comparison."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa

from aia.core.amounts import Amount
from aia.core.arrays import Floats, Ints
from aia.core.errors import UsageError
from aia.core.quoting import brief
from aia.evaluation.accumulator import Accumulator
from aia.evaluation.batches import groups_in
from aia.evaluation.comparing.comparable import CommonMeasure, check_comparable, common_measure, shared_unit
from aia.evaluation.comparing.rows import shared_rows
from aia.evaluation.paired import Estimate, PairedSums
from aia.evaluation.results import (
    SCHEMA,
    ComparedModel,
    ComparisonResult,
    Difference,
    ModelValues,
    ValuesAtCost,
    as_curve,
)
from aia.evaluation.scoring import ModelScores, ScoredRows
from aia.frontier.points import OperatingPoint
from aia.model.choice import Choice, choose
from aia.model.fitted import Fitted
from aia.model.notices import warn_of_missing_percent
from aia.options.declaration import among
from aia.options.model_use import CompareOptions
from aia.options.point import PointOptions, checked_picks
from aia.runtime.executor import executing, serial_linear_algebra
from aia.runtime.progress import inform, stage
from aia.serving.allowances import BatchAccount

# Shares of the full cost. They lie closer at the cheap end, because prices may span orders of magnitude.
_SHARES = np.union1d(
    np.outer([1e-5, 1e-4, 1e-3, 1e-2], [1, 1.5, 2, 3, 4, 5, 7.5]), np.arange(4, 41) / 40
).round(9)
_COSTS_IN_THE_MEAN = 200


def model_names(paths: Sequence[str | Path]) -> list[str]:
    """Names models by their files, as briefly as they can be told apart.

    >>> model_names(["old/a.aia", "new/a.aia", "new/b.aia", "new/b.aia"])
    ['old/a.aia', 'new/a.aia', 'b.aia', 'b.aia (2)']
    """
    files = Counter(Path(path).name for path in set(map(str, paths)))
    names = [Path(path).name if files[Path(path).name] == 1 else str(path) for path in paths]
    repeats = [names[: place + 1].count(name) for place, name in enumerate(names)]
    return [name + f" ({repeat})" * (repeat > 1) for name, repeat in zip(names, repeats, strict=True)]


def compare(models: Mapping[str, Fitted], data: Any, options: CompareOptions) -> ComparisonResult:
    """Scores each model as `aia eval` does, on the rows that all can use, and finds their differences at equal cost."""
    check_comparable(models, label_is_given=options.get("label") is not None)
    chosen = [(model, _choice(name, model, options)) for name, model in models.items()]
    warn_of_missing_percent(*max(chosen, key=lambda own: own[0].frontier.full_cost))
    measure = common_measure(models)
    total = _Comparer(chosen, measure)
    accounts = [BatchAccount(choice.spend) for _, choice in chosen]
    own_code = any(model.training.own_code for model in models.values())
    with (
        executing(1 if own_code else options.get("jobs")) as executor,
        shared_rows(models, data, options) as rows,
        serial_linear_algebra(),
        stage("Comparing") as advance,
    ):
        for part in executor.overlap(total.of_batch, rows.batches(chosen, accounts, executor)):
            total.absorb(part)
            advance(part.rows)
        if total.rows < 2:
            raise rows.too_few(total.rows)

    for place, (name, model) in enumerate(models.items()):
        total.scores[place].warn_of_unseen_labels(f"{name}: ")
        total.scores[place].overlap.warn_of_figures(name)
        accounts[place].announce(model.task.unit, name)
    results = [total.result(place, name) for place, name in enumerate(models)]
    compared, overall, at_cost = _at_equal_cost(total.frontiers, results, chosen[0][1].spend)
    return {
        "schema": SCHEMA,
        "rows": total.rows,
        "skipped": dict(rows.skipped),
        "filtered": rows.filtered,
        "target": chosen[0][0].target.kind,
        "unit": shared_unit(models),
        "loss": measure.loss,
        "measure": measure.field,
        "models": results,
        "compared": compared,
        "overall": overall,
        "at_cost": at_cost,
    }


class PairedFrontiers(Accumulator):
    """Accumulates several models' frontiers on the same rows. `sizes` has each model's number of points."""

    def __init__(self, sizes: Sequence[int], measure: CommonMeasure) -> None:
        self._measure = measure
        self._points = [[(model, point) for point in range(size)] for model, size in enumerate(sizes)]
        self.sums = PairedSums(point for own in self._points for point in own)
        # For each pair of models, the batches in which they lost or spent differently on some row.
        self.differing: Counter[tuple[int, int]] = Counter()

    def add(self, columns: Sequence[Floats], groups: Ints | None = None) -> None:
        """Adds an array for each model, which has the rows' losses at each point and then their costs at each."""
        losses, costs = zip(*(np.split(own, 2) for own in columns), strict=True)
        self.sums.add(list(np.vstack(losses)), list(np.vstack(costs)), groups)
        pairs = combinations(range(len(columns)), 2)
        self.differing.update((a, b) for a, b in pairs if not np.array_equal(columns[a], columns[b]))

    def mean_losses(self, model: int) -> list[float]:
        return [self.sums.loss(point).value for point in self._points[model]]

    def over(self, costs: Floats) -> ModelValues:
        """Returns each model's value and each pair's difference, averaged over these costs."""
        values = [self._value(points, costs) for points in self._points]
        differences: list[Difference] = []
        for earlier, later in combinations(range(len(values)), 2):
            lead, margin = self.sums.difference(values[later], values[earlier])
            margin *= (earlier, later) in self.differing
            interval = [lead - margin, lead + margin]
            differences.append({"model": later, "against": earlier, "difference": lead, "interval": interval})
        return {"values": [own.value for own in values], "differences": differences}

    def _value(self, points: Sequence[tuple[int, int]], costs: Floats) -> Estimate:
        losses, gradients, _ = self.sums.losses_at(points, costs)
        gradient = self._measure.slope(losses) @ gradients / len(costs)
        return Estimate(float(self._measure.value(losses).mean()), gradient)


class _Comparer(Accumulator):
    """Accumulates every statistic of a comparison: each model's scores, and their paired differences."""

    def __init__(self, chosen: Sequence[tuple[Fitted, Choice]], measure: CommonMeasure) -> None:
        self._chosen, self._measure = chosen, measure
        self.scores: dict[int, ModelScores[OperatingPoint]] = {}
        for place, (model, choice) in enumerate(chosen):
            points = [*map(model.frontier.at_cost, model.frontier.shown_costs()), model.frontier.everything]
            others = {point: choice.for_rival(point) for point in points}
            self.scores[place] = ModelScores(model, choice, others, partial(measure.losses, model.target))
        self.frontiers = PairedFrontiers([len(scores.others) + 1 for scores in self.scores.values()], measure)
        self.full_losses = np.zeros(len(chosen))

    @property
    def rows(self) -> int:
        return self.scores[0].full.rows

    def of_batch(self, tables: Sequence[pa.Table]) -> "_Comparer":
        """Scores one batch into a new comparer. `tables` holds the batch's rows once for each model."""
        part = _Comparer(self._chosen, self._measure)
        part.frontiers.add([part._score(*own) for own in enumerate(tables)], groups_in(*tables))
        return part

    def _score(self, place: int, table: pa.Table) -> Floats:
        """Scores one model's rows, and lets go of their recorded paths before the next model records its own."""
        pieces = self.scores[place].add(table)
        self.full_losses[place] += sum(float(own.full.compared.sum()) for own in pieces)
        return np.hstack(list(map(_columns, pieces)))

    def result(self, place: int, name: str) -> ComparedModel:
        scores = self.scores[place]
        points = [score.result() for score in (*scores.others.values(), scores.chosen, scores.full)]
        losses = np.array([*self.frontiers.mean_losses(place), self.full_losses[place] / self.rows])
        for point, value in zip(points, self._measure.value(losses).tolist(), strict=True):
            point["value"] = value
        *curve, full = points
        return {
            "name": name,
            "unseen_labels": dict(scores.unseen_labels),
            "seen_share": scores.overlap.share,
            "chosen": curve[-1],
            "full": full,
            "curve": as_curve(curve),
        }


def _columns(scored: ScoredRows[OperatingPoint]) -> Floats:
    """Stacks the rows' losses and costs. The chosen point comes last, so it replaces any other of the same cost."""
    points = [*scored.others.values(), scored.chosen]
    return np.array([*(own.compared for own in points), *(own.costs for own in points)], np.float64)


def _choice(name: str, model: Fitted, options: CompareOptions) -> Choice:
    point = cast(PointOptions, among(options, ("spend", "min_accuracy", "budget")))
    picks = checked_picks(point)
    try:
        return choose(model, point)
    except UsageError as error:
        if "min_accuracy" not in picks:
            raise
        raise UsageError.of("{}: {}", brief(name), error.message) from None


def _at_equal_cost(
    frontiers: PairedFrontiers, models: Sequence[ComparedModel], spend: Amount | None
) -> tuple[ValuesAtCost, ModelValues, list[ValuesAtCost]]:
    """Returns the models' values at the cost of the verdict, averaged over all costs, and on a grid of costs."""
    full_cost = max(model["full"]["cost"] for model in models)
    costs = [point["cost"] for model in models for point in model["curve"]]
    cheapest, dearest = min(filter(None, costs), default=0), max(costs)

    def at(cost: float) -> ValuesAtCost:
        share = round(cost / full_cost, 9) if full_cost else 0.0
        return {"cost": round(cost, 9), "cost_fraction": share, **frontiers.over(np.array([cost]))}

    if spend is None:
        compared = min(filter(None, (model["chosen"]["cost"] for model in models)), default=dearest)
    elif (compared := spend.value * (full_cost if spend.is_share else 1)) > dearest * (1 + 1e-9):
        capped = (
            "No model spends as much as {--spend}, so they are compared at the highest cost that one reaches."
        )
        inform(capped, spend=spend)
    grid = [cost for cost in (_SHARES * full_cost).tolist() if 0.7 * cheapest <= cost < dearest * (1 - 1e-6)]
    overall = frontiers.over((np.arange(_COSTS_IN_THE_MEAN) + 0.5) / _COSTS_IN_THE_MEAN * dearest)
    return at(min(compared, dearest)), overall, [at(cost) for cost in (*grid, dearest)]
