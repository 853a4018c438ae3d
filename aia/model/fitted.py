"""Everything that training learns and a model file holds."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import numpy as np

from aia.core.arrays import Ints
from aia.core.parts import TaskPredictor
from aia.core.storage import storable
from aia.drift.profile import ValidationProfile
from aia.frontier.points import OperatingPoint
from aia.model.sketch import RowSketch
from aia.options.declaration import Options
from aia.promises.base import MeasuredModel

_FEWEST_ROWS_TO_CHOOSE_ON = 20


@storable("settings")
@dataclass(frozen=True)
class Settings:
    """The settings of the training algorithm, with every default filled in."""

    order: str
    method: str
    predictor: str
    # The options that only this method has, by name.
    method_options: dict[str, Any]
    paper: bool
    seed: int


@storable("training")
@dataclass(frozen=True)
class TrainingRecord:
    settings: Settings
    # A user's predictor or cost function need not be safe to call from several threads.
    own_code: bool
    rows: int
    # The numbers of skipped rows, by reason.
    skipped: dict[str, int]
    validation_rows: int
    mean_parts: float
    mean_full_cost: float
    # The column whose rows were held out together.
    group: str | None = None


@storable("model")
@dataclass(frozen=True)
class Fitted(MeasuredModel):
    label_column: str
    predictors: tuple[TaskPredictor, ...]
    # What measured the frontier: "validation" rows, "cross-validation", or the "training" rows themselves.
    measured_by: str
    # A sketch of the training rows, and one of the rows of each calibration.
    sketches: tuple[RowSketch, ...]
    training: TrainingRecord
    # The reading options that say what the data means, and so hold for later files too.
    reading: dict[str, Any]
    # Formats 1 and 2 kept the lowest hashes of those rows, exactly. Calibration replaces them with a sketch.
    training_sample: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    # What new batches are compared with, for drift. Formats 1 and 2 have none, nor has a model of very few rows.
    profile: ValidationProfile | None = None

    def with_reading(self, options: Options) -> Options:
        """Returns `options`, with any unset option for reading data filled in as it was in training."""
        given = {name for name, value in options.items() if value is not None and value is not False}
        kept = {name: value for name, value in self.reading.items() if name not in given}
        return cast(Options, {**options, **kept})

    @cached_property
    def default_point(self) -> OperatingPoint:
        """The point to run when no option picks one.

        A model that was measured on a handful of rows buys everything, since on so few rows some cheap point always
        looks best by chance.
        """
        enough = self.training.validation_rows >= _FEWEST_ROWS_TO_CHOOSE_ON
        return self.frontier.default() if enough or self.frontier.is_anytime else self.frontier.everything

    @property
    def as_published(self) -> bool:
        return self.training.settings.paper
