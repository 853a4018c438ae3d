"""What the chosen point has to beat: everything, the baselines at its cost, and one answer for all rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from aia.core.parts import Batch
from aia.evaluation.differences import Differences, Key, Mixture, at_equal_cost
from aia.evaluation.scoring import RowLosses
from aia.frontier.choice import Choice
from aia.frontier.points import LEARNED, STATIC, THRESHOLD
from aia.model.fitted import Fitted
from aia.serving.fields import as_column

_CURVES = (LEARNED, STATIC, THRESHOLD, "random")
_CHOSEN, _UNCAPPED, _CONSTANT = ("chosen", None), ("uncapped", None), ("constant", None)


class Rivals:
    """Added up batch by batch."""

    def __init__(self, model: Fitted, choice: Choice, curves: Mapping[str, Sequence[Key]]) -> None:
        self._model, self._choice = model, choice
        self._compared = Differences([_CHOSEN, _UNCAPPED, *(key for name in _CURVES for key in curves[name])])
        self._of_labels = Differences([_CHOSEN, _UNCAPPED, _CONSTANT])
        self._belief = model.target.prior[None]
        if choice.recall is not None:
            # The commonest label would not keep the promise. Calling every row positive does.
            self._belief = (np.arange(self._belief.size) == choice.positive)[None].astype(float)
        self._constant = model.target.tally()

    def add(
        self, batch: Batch, chosen: RowLosses, uncapped: RowLosses, others: Mapping[Key, RowLosses]
    ) -> None:
        own: dict[Key, RowLosses] = {_CHOSEN: chosen, _UNCAPPED: uncapped}
        self._compared.add({key: losses.compared for key, losses in {**others, **own}.items()})
        beliefs = self._belief.repeat(len(batch), axis=0)
        constant = self._constant.add(batch.labels, beliefs, np.zeros(len(batch)), batch.items.full_costs)
        self._of_labels.add({key: losses.of_labels for key, losses in own.items()} | {_CONSTANT: constant})

    def absorb(self, other: "Rivals") -> None:
        self._compared.absorb(other._compared)
        self._of_labels.absorb(other._of_labels)
        self._constant.absorb(other._constant)

    def summary(self, curves: Mapping[str, Sequence[Mapping[str, Any]]], cost: float) -> dict[str, Any]:
        """Fields of `aia eval --json`. `cost` is that of the chosen point."""
        target = self._model.target
        scale = target.loss_fields(1.0)["loss"]
        everything: dict[str, Mixture] = {"everything": {_UNCAPPED: 1.0}}
        rivals = everything | {name: at_equal_cost(curves[name], cost) for name in _CURVES}
        gains = {name: self._compared.gain(_CHOSEN, rival, scale) for name, rival in rivals.items()}
        metrics = self._constant.metrics()
        return {
            "gains": gains | {"constant": self._of_labels.gain(_CHOSEN, {_CONSTANT: 1}, scale)},
            "constant": {
                "answer": as_column(target.answer_fields(self._belief)["label"], 1)[0].as_py(),
                **{field: metrics.get(field) for field in ("accuracy", "loss", "rmse", "mae")},
                "gain_of_everything": self._of_labels.gain(_UNCAPPED, {_CONSTANT: 1}, scale),
            },
        }
