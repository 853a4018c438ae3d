"""`--min-accuracy`: the cheapest point whose accuracy has a 95% lower confidence bound of at least that much."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from aia.core.amounts import Amount, parse_share
from aia.core.arrays import Floats, Ints
from aia.core.errors import UsageError
from aia.core.metrics import recalls_of
from aia.core.sampling_error import Z95_ONE_SIDED, wilson_interval
from aia.core.storage import storable
from aia.core.wording import message, option
from aia.frontier.points import OperatingPoint, neighbours_among
from aia.frontier.runs import labels_of, outcome_of
from aia.promises.base import MeasuredModel, Promise, Sample, Split, Terms
from aia.promises.conditions import MOST_CLASSES, UNCAPPED, CapTable, cap_key

_HAIR = 1e-9


@storable("min-accuracy")
@dataclass(frozen=True)
class MinAccuracy(Promise):
    """The measured accuracy of each point, which the frontier itself gives only for zero-one loss and no cap."""

    option: ClassVar = "min_accuracy"
    split: ClassVar = Split.UNSEEN

    # The held-out rows of each class.
    sizes: Ints
    points: tuple[OperatingPoint, ...]
    # The share of a class that was answered rightly, by point and class.
    found: Floats
    dearest_item: float
    # The accuracies under caps. None in a model of format 2.
    capped: CapTable | None

    @classmethod
    def measure(cls, model: MeasuredModel, sample: Sample) -> Self | None:
        frontier, classes = sample.frontier, len(model.target.names)
        if not 2 <= classes <= MOST_CLASSES:
            return None
        points = tuple(dict.fromkeys([*frontier.points(), frontier.default()]))
        labels, runs = labels_of(sample.held_out), [own.runs for own in sample.held_out]
        beliefs = (outcome_of(runs, frontier.plan(point)).belief for point in points)
        found = np.array([recalls_of(model.target.loss.answers(own), labels, classes) for own in beliefs])

        # The sweep leaves out rows of the common classes, so the others weigh more.
        sweep, sizes = sample.sweep, np.bincount(labels, minlength=classes)
        weights = sizes[sweep.labels] / np.bincount(sweep.labels)[sweep.labels] / len(labels)
        capped = np.array([[weights @ run.right for run in some] for some in sweep.under_caps], np.float32)
        return cls(sizes, points, found, sample.dearest_item, sweep.grid.table(capped))

    @classmethod
    def ask(cls, model: MeasuredModel, options: Mapping[str, Any], terms: Terms) -> Terms:
        if (given := options.get(cls.option)) is None:
            return terms
        if not model.target.names:
            raise UsageError.of(
                "{--min-accuracy} is for labels that are classes, but this model predicts a number. Use {--spend} or "
                "{--max-drop}."
            )
        wanted, rows = parse_share(given, option(cls.option)), model.frontier.independent_rows
        if not rows:
            raise UsageError.of(
                "{--min-accuracy} does not apply: this model was measured on its training rows. Run "
                "{aia calibrate} on fresh rows."
            )
        accuracies = _under_cap(model, _accuracies(model), terms.budget)
        reached = [point for point in accuracies if _bound(accuracies[point], rows) >= wanted - _HAIR]
        if not reached:
            raise _out_of_reach(model, wanted, max(accuracies.values()), terms.budget)
        point = min(reached, key=lambda point: point.cost)
        reason = message("{:.1%} right, for {--min-accuracy}", accuracies[point], min_accuracy=given)
        return replace(terms, point=point, reason=reason)

    def share_found(self, point: OperatingPoint, code: int) -> float:
        """Returns the recall of one class at this point."""
        return float(self._found_at(point)[code])

    def accuracy(self, point: OperatingPoint) -> float:
        return float(self._found_at(point) @ self.sizes / self.sizes.sum())

    def _found_at(self, point: OperatingPoint) -> Floats:
        """Averages the measured neighbours of a point. If its family has none, the nearest in cost stands in."""
        if not (places := neighbours_among(self.points, point)):
            places = [int(np.argmin([abs(own.cost - point.cost) for own in self.points]))]
        found: Floats = self.found[places].mean(axis=0)
        return found


def _bound(accuracy: float, rows: float) -> float:
    return wilson_interval(accuracy * rows, rows, Z95_ONE_SIDED)[0]


def _accuracies(model: MeasuredModel) -> dict[OperatingPoint, float]:
    """Returns the accuracy of each of the frontier's points, under no cap."""
    points, loss = model.frontier.points(), model.target.loss.name
    if loss == "zero-one":
        return {point: 1 - point.loss for point in points}
    if (measured := MinAccuracy.of(model)) is None:
        can_measure = len(model.target.names) <= MOST_CLASSES
        raise UsageError.of(
            "{--min-accuracy} does not apply: this model stores its {} loss at each point, but not its accuracy. Use "
            "{--spend} or {--max-drop}.{}",
            loss,
            message(" Or measure it again with {aia calibrate}.") if can_measure else "",
        )
    return {point: measured.accuracy(point) for point in points}


def _under_cap(
    model: MeasuredModel, accuracies: dict[OperatingPoint, float], cap: Amount | None
) -> dict[OperatingPoint, float]:
    """Returns the accuracies under a cap, each lowered by its worst fall at the neighbouring measured caps."""
    measured = MinAccuracy.of(model)
    if cap_key(cap, measured.dearest_item if measured else math.inf) == UNCAPPED:
        return accuracies
    if measured is None or measured.capped is None:
        can_measure = len(model.target.names) <= MOST_CLASSES
        raise UsageError.of(
            "This model's accuracy was not measured under a cap, so {--min-accuracy} does not go with "
            "{--budget}. Leave one out{}.",
            message(", or measure the model again with {aia calibrate}") if can_measure else "",
            budget=cap,
        )
    table = measured.capped
    lost = replace(table, values={family: own[:, -1:] - own for family, own in table.values.items()})
    return {
        point: max(accuracy - float(lost.around(point, cap).max(initial=0)), 0)
        for point, accuracy in accuracies.items()
    }


def _out_of_reach(model: MeasuredModel, wanted: float, best: float, cap: Amount | None) -> UsageError:
    is_balanced = model.target.loss.name == "balanced"
    return UsageError.of(
        "No point{} reaches {--min-accuracy} with 95% confidence. The most accurate point scored {:.1%}, which is "
        "enough to promise {}. Ask for that or less{}.{}",
        message(" within {--budget}", budget=cap) if cap else "",
        best,
        _floored(_bound(best, model.frontier.independent_rows)),
        message(", or give {aia calibrate} more rows") if best > wanted else "",
        message(" For the highest accuracy, train with {--loss zero-one}.") if is_balanced else "",
        min_accuracy=f"{100 * wanted:g}%",
    )


def _floored(share: float) -> str:
    """Rounds a share down, so that the user can give it as the next --min-accuracy.

    >>> _floored(0.84488), _floored(0.57)
    ('84.48%', '57%')
    """
    return f"{math.floor(share * 1e4 + 1e-6) / 100:g}%"
