"""`--max-drop`: the cheapest point that is, with 95% confidence, nearly as good as buying everything."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from aia.core.amounts import Amount, parse_share
from aia.core.arrays import Floats
from aia.core.errors import UsageError
from aia.core.storage import storable
from aia.core.wording import message, option
from aia.frontier.points import OperatingPoint
from aia.promises.base import MeasuredModel, Promise, Sample, Split, Terms
from aia.promises.bounds import LEVEL, betting_p_value, exact_p_value
from aia.promises.conditions import UNCAPPED, cap_key
from aia.runtime.progress import warn

# Nobody asks for a certificate of a point that saves less than this.
_WORTHWHILE_SAVING = 0.05
_ROW_COUNTS = np.outer(10 ** np.arange(1, 7), [1, 1.5, 2, 3, 5, 7]).ravel().astype(int)


@storable("certificate")
@dataclass(frozen=True)
class Certificate:
    """The statistics for testing each point against buying everything, the most expensive point first.

    They are sums of the rows' differences in loss, as shares of the loss's range, and of their squares.
    """

    points: tuple[OperatingPoint, ...]
    rows: int
    totals: Floats
    squares: Floats
    # The largest difference, for all points or for each. None where a difference can only be -1, 0 or 1.
    largest: Floats | float | None
    # False for validation rows, on which the points were chosen. They can only tell how many rows would do.
    valid: bool

    @staticmethod
    def of(
        points: tuple[OperatingPoint, ...], differences: Floats, largest: Floats | float | None, valid: bool
    ) -> "Certificate":
        """Sums up the differences, which are given by point and row."""
        totals, squares = differences.sum(axis=1), (differences**2).sum(axis=1)
        return Certificate(points, differences.shape[1], totals, squares, largest, valid)

    def cheapest(self, drop: float) -> OperatingPoint | None:
        """Returns the cheapest point that is certified to lose at most `drop`, or None if there is none.

        This is fixed-sequence testing: it ends at the first failure, so it needs no correction for multiple tests.
        """
        certified = None
        for place, point in enumerate(self.points if self.valid else ()):
            if not self._passes(self.rows, self.totals[place], self.squares[place], drop, place):
                break
            certified = point
        return certified

    def rows_needed(self, drop: float) -> int | None:
        """Estimates how many such rows it would take to certify a point that is cheaper than buying everything."""
        saving = [point.cost <= (1 - _WORTHWHILE_SAVING) * self.points[0].cost for point in self.points]
        tested = saving.index(True) + 1 if any(saving) else len(saving)
        mean, square = self.totals[:tested].max() / self.rows, self.squares[:tested].max() / self.rows
        # More rows may show a difference where these few showed none.
        square = max(square, 1 / self.rows)
        for rows in _ROW_COUNTS[(self.rows * self.valid < _ROW_COUNTS) & (mean < drop)]:
            if self._passes(rows, rows * max(mean, 0), rows * square, drop, tested - 1):
                return int(rows)
        return None

    def _passes(self, rows: int, total: float, squares: float, drop: float, place: int) -> bool:
        if self.largest is None:
            return drop >= 1 or exact_p_value(rows, total, squares, drop) <= LEVEL
        largest = np.broadcast_to(self.largest, len(self.points))[place]
        return betting_p_value(rows, total, squares, drop, largest) <= LEVEL


@storable("max-drop")
@dataclass(frozen=True)
class MaxDrop(Promise):
    option: ClassVar = "max_drop"
    split: ClassVar = Split.CERTIFICATE

    # By `cap_key`, since a certificate holds under one cap only.
    certificates: dict[str, Certificate]

    @classmethod
    def measure(cls, model: MeasuredModel, sample: Sample) -> Self:
        return cls({cap_key(cap): _certify(sample, cap) for cap in sample.caps})

    @classmethod
    def ask(cls, model: MeasuredModel, options: Mapping[str, Any], terms: Terms) -> Terms:
        if (given := options.get(cls.option)) is None:
            return terms
        drop, cap = parse_share(given, option(cls.option)), terms.budget
        asked, certificate = option(cls.option, f"{100 * drop:g}%"), certificates_of(model).get(cap_key(cap))
        if certificate and (point := certificate.cheapest(drop)) and (point.setting is not None or cap):
            reason = message("certified for {} on {:,} rows", asked, certificate.rows)
            return replace(terms, point=point, reason=reason)
        advice = _advice(certificate, drop, cap)
        if cap_key(cap) != UNCAPPED:
            raise UsageError.of(
                "No point can be certified for {} within {--budget}. {} To buy all that the cap allows, with no "
                "promise, give {--spend 100%} in its place.",
                asked,
                advice,
                budget=cap,
            )
        # Without a cap, buying everything keeps the promise.
        warn("No point can be certified for {}. {}", asked, advice)
        reason = message("no cheaper point is certified for {}", asked)
        return replace(terms, point=model.frontier.everything, reason=reason)


def certificates_of(model: MeasuredModel) -> dict[str, Certificate]:
    measured = MaxDrop.of(model)
    return measured.certificates if measured else {}


def _certify(sample: Sample, cap: Amount | None) -> Certificate:
    """Builds the certificate under a cap. The order of its tests comes from the frontier, not from these rows."""
    [rows], frontier = sample.held_out, sample.frontier
    points = tuple(sorted(frontier.points(), key=lambda point: -point.cost))
    full, runs = rows.losses(rows.runs.outcome(frontier.learned.everything())), rows.under(cap)
    differences = np.array([rows.losses(runs.outcome(frontier.plan(point))) - full for point in points])
    differences = differences / rows.loss.span
    return Certificate.of(points, differences, rows.loss.largest_difference(differences), sample.valid)


def _advice(certificate: Certificate | None, drop: float, cap: Amount | None) -> str:
    if certificate is None:
        return message(
            "The model was not measured under this cap. Run {aia calibrate --budget} on fresh rows.",
            budget=cap,
        )
    has, needed = f"{certificate.rows:,}" if certificate.valid else "no", certificate.rows_needed(drop)
    if not needed:
        return f"The model has {has} calibration rows, and more would hardly help."
    return message(
        "The model has {} calibration rows. Run {aia calibrate} on about {:,} new labelled rows.",
        has,
        needed,
    )
