"""Measurements with their 95% intervals, and the papers' claims as judged by them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.sampling_error import wilson_interval

HELD, NOT_HELD, NOT_COMPARABLE = "held", "not held", "not comparable"
_TOO_WIDE = "Ours is on the right side, but these test rows and seeds are too few to rule out chance."


@dataclass(frozen=True)
class Measurement:
    """A measured value with its 95% interval."""

    value: float
    low: float
    high: float

    @staticmethod
    def of_mean(samples: Floats | Sequence[float], items: Ints | None = None) -> "Measurement":
        """Estimates a mean by Student's interval. To compare two methods, give their differences row by row.

        If repeated splits test an item more than once, `items` gives each sample's item, and the interval is
        clustered by item.

        >>> str(Measurement.of_mean([1.0, 2.0, 3.0]))
        '2.000 (-0.484 to 4.484)'
        """
        from scipy.stats import t

        mean = float(np.mean(samples))
        item = np.arange(len(samples)) if items is None else np.unique(items, return_inverse=True)[1]
        deviations = np.bincount(item, np.subtract(samples, mean))
        count = len(deviations)
        spread = float(t.ppf(0.975, count - 1) * np.sqrt(count * deviations.var(ddof=1)) / len(samples))
        return Measurement.around(mean, spread)

    @staticmethod
    def by_jackknife(value: float, without_each_group: Sequence[float]) -> "Measurement":
        """Estimates a measure such as macro-F1, from its values with each group of rows left out in turn."""
        pseudo = Measurement.of_mean((len(without_each_group) - 1) * np.array(without_each_group))
        return Measurement.around(value, pseudo.high - pseudo.value)

    @staticmethod
    def of_share(successes: float, trials: float) -> "Measurement":
        """Estimates a share by Wilson's interval."""
        return Measurement(float(successes / trials), *wilson_interval(successes, trials))

    @staticmethod
    def of_seeds(by_seed: Floats) -> "Measurement":
        """Estimates the mean of an array of shape (seeds, test rows), where all seeds test the same rows."""
        return Measurement.of_mean(np.mean(by_seed, axis=0)).with_seeds([own.mean() for own in by_seed])

    def with_seeds(self, by_seed: Sequence[float]) -> "Measurement":
        """Widens an interval for the sampling of test rows by the variance between seeds, by Welch's method.

        >>> str(Measurement.exact(2.0).with_seeds([1.0, 2.0, 3.0]))
        '2.000 (-0.484 to 4.484)'
        """
        from scipy.stats import norm, t

        count = len(by_seed)
        if count < 2 or not (training := float(np.var(by_seed, ddof=1)) / count) > 1e-24:
            return self

        def widened(spread: float) -> float:
            total = (spread / norm.ppf(0.975)) ** 2 + training
            return float(t.ppf(0.975, (count - 1) * (total / training) ** 2) * math.sqrt(total))

        value = self.value
        return Measurement(value, value - widened(value - self.low), value + widened(self.high - value))

    @staticmethod
    def exact(value: float) -> "Measurement":
        return Measurement(value, value, value)

    @staticmethod
    def around(value: float, spread: float) -> "Measurement":
        return Measurement(value, value - spread, value + spread)

    def __str__(self) -> str:
        if self.low == self.high:
            return f"{self.value:.7g}"
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


@dataclass(frozen=True)
class Claim:
    """A claim of a paper, with a verdict that is computed from our measurement by a rule."""

    text: str
    paper: float | None
    ours: Measurement
    verdict: str
    rule: str
    # Why the claim did not hold.
    cause: str | None = None

    @staticmethod
    def within(
        text: str,
        paper: float | None,
        ours: Measurement,
        low: float = -math.inf,
        high: float = math.inf,
        *,
        cause: str,
    ) -> "Claim":
        """Judges a claim that a value lies between `low` and `high`. `cause` is shown if it does not hold."""
        bounds = {"at least": low, "at most": high}
        ends = [f"{word} {end:.7g}" for word, end in bounds.items() if math.isfinite(end)]
        rule = f"Holds if the whole interval is {' and '.join(ends)}."
        if low <= ours.low and ours.high <= high:
            return Claim(text, paper, ours, HELD, rule)
        return Claim(text, paper, ours, NOT_HELD, rule, _TOO_WIDE if low <= ours.value <= high else cause)

    @staticmethod
    def positive(text: str, paper: float | None, lead: Measurement, cause: str) -> "Claim":
        """Judges "A beats B". A lead that chance could explain does not count."""
        rule = "Holds if the whole interval is above 0."
        if lead.low > 0:
            return Claim(text, paper, lead, HELD, rule)
        # A lead as large as the paper's is not ruled out, so nothing but chance needs explaining.
        undecided = lead.value > 0 and paper is not None and lead.high >= paper
        return Claim(text, paper, lead, NOT_HELD, rule, _TOO_WIDE if undecided else cause)

    @staticmethod
    def not_below(
        text: str, paper: float | None, ours: Measurement, level: float = 0.0, *, cause: str
    ) -> "Claim":
        """Judges "A is no worse than B", or a promise that is kept within sampling error."""
        rule = f"Holds unless the whole interval is below {level:g}."
        if ours.high >= level:
            return Claim(text, paper, ours, HELD, rule)
        return Claim(text, paper, ours, NOT_HELD, rule, cause)

    @staticmethod
    def not_comparable(text: str, paper: float | None, ours: Measurement, why: str) -> "Claim":
        return Claim(text, paper, ours, NOT_COMPARABLE, why)


def interpolated(cost: float, points: list[tuple[float, Floats]]) -> Floats | None:
    """Returns each test row's value at a mean cost, or None if out of range. A point is (cost, the rows' values).

    >>> interpolated(2.0, [(5.0, np.ones(1)), (1.0, np.zeros(1))])
    array([0.25])
    """
    for (low, below), (high, above) in pairwise(sorted(points, key=lambda point: point[0])):
        if low <= cost <= high:
            return below + (above - below) * (cost - low) / max(high - low, 1e-12)
    return None
