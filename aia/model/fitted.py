"""Everything that training learns and a model file holds."""

from dataclasses import dataclass

from aia.core.arrays import Ints
from aia.core.orders import Order
from aia.core.parts import TaskPredictor
from aia.core.storage import storable
from aia.core.target import Target
from aia.frontier.certificate import Certificate
from aia.frontier.hedging import Hedging
from aia.frontier.points import Frontier
from aia.model.record import TrainingRecord
from aia.tasks.base import Task


@storable("model")
@dataclass(frozen=True)
class Fitted:
    task: Task
    label_column: str
    target: Target
    order: Order
    predictors: tuple[TaskPredictor, ...]
    frontier: Frontier
    hedging: Hedging | None
    # By the cap that each holds under.
    certificates: dict[str, Certificate]
    # The lowest hashes of the rows that trained or calibrated it, by which `aia calibrate` knows them again.
    training_sample: Ints
    training: TrainingRecord

    @property
    def as_published(self) -> bool:
        return self.training.settings.paper
