"""Everything that training learns and a model file holds."""

from dataclasses import dataclass
from typing import Any

from aia.core.arrays import Ints
from aia.core.losses import Loss
from aia.core.orders import Order
from aia.core.parts import Predictor
from aia.core.storage import storable
from aia.model.certificate import Certificate
from aia.model.classes import Classes
from aia.model.frontier import Frontier
from aia.model.hedging import Hedging
from aia.tasks.base import Task


@storable("model")
@dataclass(frozen=True)
class Fitted:
    task: Task
    label_column: str
    classes: Classes
    loss: Loss
    order: Order
    predictors: tuple[Predictor, ...]
    frontier: Frontier
    hedging: Hedging | None
    # By the cap that each holds under.
    certificates: dict[str, Certificate]
    # The lowest hashes of the rows that trained or calibrated it, by which `aia calibrate` knows them again.
    training_sample: Ints
    # How it was trained and on what, as plain values for `aia inspect`.
    training: dict[str, Any]

    @property
    def calls_own_code(self) -> bool:
        """A user's predictor or cost function need not be safe to call from several threads."""
        return bool(self.training["own_code"])
