"""One policy's results on labelled rows, added up batch by batch and given as a point of `aia eval`."""

from typing import Any

import numpy as np

from aia.core.arrays import Ints
from aia.core.loop import Outcome
from aia.core.metrics import Tally, wilson_interval
from aia.core.parts import Batch
from aia.model.fitted import Fitted


class Score:
    def __init__(self, model: Fitted, policy: str, setting: float | None) -> None:
        self._model, self._policy, self._setting = model, policy, setting
        self._tally = Tally.empty(len(model.classes))
        nodes = len(model.hedging.hierarchy.nodes) if model.hedging else 0
        self._answered_nodes, self._right_nodes = np.zeros(nodes), np.zeros(nodes)

    @property
    def rows(self) -> int:
        return int(self._tally.rows.sum())

    def add(self, batch: Batch, outcome: Outcome, nodes: Ints | None) -> None:
        """`nodes` are the hedged answers, if any. A label that the model does not know is always missed."""
        loss, classes = self._model.loss, len(self._model.classes)
        known, labels = batch.labels < classes, np.minimum(batch.labels, classes - 1)
        answers = loss.answers(outcome.belief)
        losses = np.where(known, loss.observed(outcome.belief, labels), loss.span)
        self._tally.add(batch.labels, answers, losses, outcome.spent, batch.items.full_costs)
        if self._model.hedging:
            nodes = answers if nodes is None else nodes
            right = known & self._model.hedging.hierarchy.covers[nodes, labels]
            self._answered_nodes += np.bincount(nodes, minlength=len(self._answered_nodes))
            self._right_nodes += np.bincount(nodes, right, len(self._right_nodes))

    def absorb(self, other: "Score") -> None:
        self._tally.absorb(other._tally)
        self._answered_nodes += other._answered_nodes
        self._right_nodes += other._right_nodes

    def point(self) -> dict[str, Any]:
        tally, rows = self._tally, self.rows
        right = float(self._right_nodes.sum() if self._model.hedging else tally.right.sum())
        by_label = {
            name: {
                "rows": int(tally.rows[code]),
                "recall": float(tally.right[code] / tally.rows[code]),
                **self._costs(code),
            }
            for code, name in enumerate(self._model.classes.names)
            if tally.rows[code]
        }
        return {
            "policy": self._policy,
            "setting": self._setting,
            "accuracy": right / rows,
            "accuracy_interval": list(wilson_interval(right, rows)),
            "macro_f1": tally.macro_f1,
            "loss": tally.loss / rows,
            **self._costs(slice(None)),
            "by_label": by_label,
            **self._hedged(),
        }

    def _costs(self, classes: int | slice) -> dict[str, float]:
        tally = self._tally
        rows, spent = np.sum(tally.rows[classes]), np.sum(tally.spent[classes])
        return {
            "cost": round(float(spent / rows), 9),
            "cost_fraction": round(float(spent / np.sum(tally.full_cost[classes])), 9),
            "mean_item_fraction": round(float(np.sum(tally.item_fractions[classes]) / rows), 9),
        }

    def _hedged(self) -> dict[str, Any]:
        if not self._model.hedging:
            return {}
        tree, shares = self._model.hedging.hierarchy, self._answered_nodes / self.rows
        return {
            "specificity": float(self._right_nodes @ tree.specificities / self.rows),
            "hedged": {
                "label_accuracy": float(self._tally.right.sum() / self.rows),
                "levels": np.bincount(tree.levels, shares).tolist(),
                "nodes": {tree.nodes[node]: float(shares[node]) for node in np.flatnonzero(shares)},
            },
        }
