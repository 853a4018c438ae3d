"""The frontier beside the baselines, on labelled rows."""

import copy
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.loop import Outcome, Paths, record
from aia.core.losses import Objective
from aia.core.market import Market
from aia.core.metrics import Tally, wilson_interval
from aia.core.parts import Batch
from aia.core.replay import keep_buying
from aia.data.labels import unseen_label_warning
from aia.model.choice import Choice
from aia.model.fitted import Fitted
from aia.model.frontier import LEARNED, Frontier, OperatingPoint
from aia.model.purchases import Purchases
from aia.model.reading import Chunk
from aia.model.runs import Runs
from aia.policies.families import Plan
from aia.policies.reference import Reference, best_in_hindsight
from aia.runtime.progress import log, stage

SCHEMA = 1
# Where a family has a point at any cost, the shares of the full cost that it is shown at.
_SHARES = np.array([0, 1, 2, 3.5, 5, 7.5, 10, 12.5, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 70, 80, 90]) / 100
_REFERENCE_LAMBDAS = (1e-6, *np.geomspace(0.5, 500, 13).round(2).tolist())
_REFERENCE_PATIENCE = 12
_MOST_PARTS_AT_ONCE = 400_000
_REFERENCE = "reference"

Key = tuple[str, float | None]


@dataclass(frozen=True)
class Evaluation:
    """What `aia eval` measures. Each point is a dict, as described in docs/output.md."""

    _report: dict[str, Any]

    @property
    def rows(self) -> int:
        return int(self._report["rows"])

    @property
    def full(self) -> dict[str, Any]:
        """The point at which everything is acquired."""
        return dict(self._report["full"])

    @property
    def chosen(self) -> dict[str, Any]:
        """The point that `predict` runs with the same options."""
        return dict(self._report["chosen"])

    @property
    def curves(self) -> dict[str, list[dict[str, Any]]]:
        return dict(self._report["curves"])

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `aia eval --json`."""
        return copy.deepcopy(self._report)

    def __repr__(self) -> str:
        accuracy, share = self.chosen["accuracy"], self.chosen["cost_fraction"]
        return f"<Evaluation of {self.rows:,} rows: accuracy {accuracy:.1%} at {share:.0%} of the cost>"


class Evaluator:
    def __init__(self, model: Fitted, choice: Choice) -> None:
        self._model, self._choice = model, choice
        self._curves = _curve_keys(model.frontier)
        self._chosen = _key(choice.point)
        keys = {self._chosen, *(key for keys in self._curves.values() for key in keys)}
        self._tallies = {key: Tally.empty(len(model.classes)) for key in keys}
        # Unlike the curves, this one is free of the budget.
        self._full = Tally.empty(len(model.classes))
        self._purchases = Purchases(model.task.part_names)
        self._unseen: Counter[str] = Counter()

    @property
    def rows(self) -> int:
        return int(self._full.rows.sum())

    def add(self, chunks: Iterable[Chunk]) -> None:
        task, classes = self._model.task, self._model.classes
        with stage("Evaluating") as advance:
            for chunk in chunks:
                assert chunk.labels is not None
                labels = classes.encode(chunk.labels)
                self._unseen.update(chunk.labels.filter(pa.array(labels == len(classes))).to_pylist())
                size = max(
                    1, int(_MOST_PARTS_AT_ONCE / self._model.training["mean_parts"] / len(classes) * 5)
                )
                for first in range(0, len(labels), size):
                    self._add(
                        Batch(task.items(chunk.prepared[first : first + size]), labels[first : first + size])
                    )
                advance(len(chunk.records))
        if self._unseen:
            log.warning(f"{unseen_label_warning(self._unseen)} They count as wrong.")

    def result(self, skipped: dict[str, int], filtered: int) -> Evaluation:
        curves = {}
        for name, keys in self._curves.items():
            points = (self._point(key, self._tallies[key]) for key in keys)
            curves[name] = sorted(
                {point["cost"]: point for point in points}.values(), key=lambda point: point["cost"]
            )
        return Evaluation({
            "schema": SCHEMA,
            "rows": self.rows,
            "skipped": skipped,
            "filtered": filtered,
            "unseen_labels": dict(self._unseen),
            "loss": self._model.loss.name,
            "unit": self._model.task.unit,
            "full": self._point(_key(self._model.frontier.everything), self._full),
            "chosen": self._point(self._chosen, self._tallies[self._chosen]),
            "curves": curves,
            "purchases": self._purchases.summary(),
        })  # fmt: skip

    def _add(self, batch: Batch) -> None:
        model, frontier = self._model, self._model.frontier
        runs = Runs(batch.items, model.order, model.predictors, self._choice.budgets(batch.items))
        uncapped = runs if runs.budgets is None else Runs(batch.items, model.order, model.predictors)
        self._count(self._full, batch, uncapped.outcome(frontier.learned.everything()))
        self._purchases.add(runs.paths(frontier.plan(self._choice.point)))

        # To the reference, a label that the model cannot give is as good as any other.
        known = np.minimum(batch.labels, len(model.classes) - 1)
        objective = Objective(model.loss, 0.0, known, np.full(len(batch), frontier.full_cost))
        foresight = self._reference_paths(runs, objective)
        for (policy, setting), tally in self._tallies.items():
            if policy == _REFERENCE:
                assert setting is not None
                outcome = best_in_hindsight(foresight, replace(objective, lam=setting))
            else:
                outcome = runs.outcome(frontier.plan(OperatingPoint(policy, setting, 0, 0)))
            self._count(tally, batch, outcome)

    def _reference_paths(self, runs: Runs, objective: Objective) -> Paths:
        if runs.order.slots == 1:
            return runs.paths(Plan(keep_buying))
        market: Market = runs.market(Plan(keep_buying))
        greedy = Reference(market, replace(objective, lam=1e-3 * objective.loss.span), _REFERENCE_PATIENCE)
        return record(market, greedy, market.start(np.arange(len(objective.labels))))

    def _count(self, tally: Tally, batch: Batch, outcome: Outcome) -> None:
        loss, last = self._model.loss, len(self._model.classes) - 1
        losses = np.where(
            batch.labels > last, loss.span, loss.observed(outcome.belief, np.minimum(batch.labels, last))
        )
        tally.add(batch.labels, loss.answers(outcome.belief), losses, outcome.spent, batch.items.full_costs)

    def _point(self, key: Key, tally: Tally) -> dict[str, Any]:
        rows, right = tally.rows.sum(), tally.right.sum()
        by_label = {
            name: {
                "rows": int(tally.rows[code]),
                "recall": float(tally.right[code] / tally.rows[code]),
                **_costs(tally, code),
            }
            for code, name in enumerate(self._model.classes.names)
            if tally.rows[code]
        }
        return {
            "policy": key[0],
            "setting": key[1],
            "accuracy": float(right / rows),
            "accuracy_interval": list(wilson_interval(right, rows)),
            "macro_f1": tally.macro_f1,
            "loss": tally.loss / float(rows),
            **_costs(tally, slice(None)),
            "by_label": by_label,
        }


def _costs(tally: Tally, classes: int | slice) -> dict[str, float]:
    rows, spent = np.sum(tally.rows[classes]), np.sum(tally.spent[classes])
    return {
        "cost": round(float(spent / rows), 9),
        "cost_fraction": round(float(spent / np.sum(tally.full_cost[classes])), 9),
        "mean_item_fraction": round(float(np.sum(tally.item_fractions[classes]) / rows), 9),
    }


def _key(point: OperatingPoint) -> Key:
    return point.policy, point.setting


def _curve_keys(frontier: Frontier) -> dict[str, list[Key]]:
    costs, everything = _SHARES * frontier.full_cost, _key(frontier.everything)

    def spread(name: str) -> list[Key]:
        return [_key(frontier.curves[name].at_cost(cost)) for cost in costs]

    def listed(name: str) -> list[Key]:
        return [(name, float(setting)) for setting in frontier.family(name).settings()]

    return {
        "aia": [*(_key(frontier.at_cost(cost)) for cost in costs), everything],
        LEARNED: [
            *spread(LEARNED),
            *((LEARNED, lam) for lam in frontier.learned.trained_settings()),
            everything,
        ],
        "static": [everything, *listed("static")],
        "threshold": [*spread("threshold"), ("threshold", 1.0)],
        "random": listed("random"),
        _REFERENCE: [(_REFERENCE, lam * frontier.span) for lam in _REFERENCE_LAMBDAS],
    }
