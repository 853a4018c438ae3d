"""What an experiment finds: measured values, and the paper's claims judged by them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.sampling_error import wilson_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HELD, NOT_HELD, NOT_COMPARABLE = "held", "not held", "not comparable"
_UNKNOWN = "Not known."
_TOO_WIDE = "Ours is on the right side, but these test rows and seeds are too few to rule out chance."


@dataclass(frozen=True)
class Estimate:
    """A measured value with its 95% interval."""

    value: float
    low: float
    high: float

    @staticmethod
    def of_mean(samples: Floats | Sequence[float], items: Ints | None = None) -> "Estimate":
        """Student's interval. Give differences, row by row, to compare two methods.

        Where repeated splits test an item more than once, `items` names each sample's, and it counts once.

        >>> str(Estimate.of_mean([1.0, 2.0, 3.0]))
        '2.000 (-0.484 to 4.484)'
        """
        from scipy.stats import t

        mean = float(np.mean(samples))
        item = np.arange(len(samples)) if items is None else np.unique(items, return_inverse=True)[1]
        deviations = np.bincount(item, np.subtract(samples, mean))
        count = len(deviations)
        spread = float(t.ppf(0.975, count - 1) * np.sqrt(count * deviations.var(ddof=1)) / len(samples))
        return Estimate(mean, mean - spread, mean + spread)

    @staticmethod
    def by_jackknife(value: float, without_each_group: Sequence[float]) -> "Estimate":
        """For a measure that is no mean, such as macro-F1, taken again with each group of rows left out."""
        pseudo = Estimate.of_mean((len(without_each_group) - 1) * np.array(without_each_group))
        spread = pseudo.high - pseudo.value
        return Estimate(value, value - spread, value + spread)

    @staticmethod
    def of_share(successes: float, trials: float) -> "Estimate":
        return Estimate(float(successes / trials), *wilson_interval(successes, trials))

    @staticmethod
    def of_seeds(by_seed: Floats) -> "Estimate":
        """The mean of a value for each test row, with a row of them for each seed."""
        return Estimate.of_mean(np.mean(by_seed, axis=0)).with_seeds([own.mean() for own in by_seed])

    def with_seeds(self, by_seed: Sequence[float]) -> "Estimate":
        """Widens an interval for the sampling of test rows by the chance in training, as Welch adds variances.

        >>> str(Estimate.exact(2.0).with_seeds([1.0, 2.0, 3.0]))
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
        return Estimate(value, value - widened(value - self.low), value + widened(self.high - value))

    @staticmethod
    def exact(value: float) -> "Estimate":
        return Estimate(value, value, value)

    def __str__(self) -> str:
        if self.low == self.high:
            return f"{self.value:.7g}"
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


@dataclass(frozen=True)
class Claim:
    """The verdict follows from the estimate and the rule; an experiment never states one itself."""

    text: str
    paper: float | None
    ours: Estimate
    verdict: str
    rule: str
    # Of a claim that did not hold.
    cause: str | None = None

    @staticmethod
    def within(
        text: str,
        paper: float | None,
        ours: Estimate,
        low: float = -math.inf,
        high: float = math.inf,
        cause: str = _UNKNOWN,
    ) -> "Claim":
        """For a level that should be reached. `cause` is shown if ours misses it."""
        ends = [
            f"{word} {end:.7g}" for word, end in (("at least", low), ("at most", high)) if math.isfinite(end)
        ]
        rule = f"Holds if the whole interval is {' and '.join(ends)}."
        if low <= ours.low and ours.high <= high:
            return Claim(text, paper, ours, HELD, rule)
        return Claim(text, paper, ours, NOT_HELD, rule, _TOO_WIDE if low <= ours.value <= high else cause)

    @staticmethod
    def positive(text: str, paper: float | None, lead: Estimate, cause: str = _UNKNOWN) -> "Claim":
        """For "A beats B". A lead that chance could explain does not count."""
        rule = "Holds if the whole interval is above 0."
        if lead.low > 0:
            return Claim(text, paper, lead, HELD, rule)
        # A lead as large as the paper's is not ruled out, so nothing but chance needs explaining.
        undecided = lead.value > 0 and (cause == _UNKNOWN or (paper is not None and lead.high >= paper))
        return Claim(text, paper, lead, NOT_HELD, rule, _TOO_WIDE if undecided else cause)

    @staticmethod
    def not_below(
        text: str, paper: float | None, ours: Estimate, level: float = 0.0, cause: str = _UNKNOWN
    ) -> "Claim":
        """For "A is no worse than B", and for a promise that is kept within sampling error."""
        rule = f"Holds unless the whole interval is below {level:g}."
        if ours.high >= level:
            return Claim(text, paper, ours, HELD, rule)
        return Claim(text, paper, ours, NOT_HELD, rule, cause)

    @staticmethod
    def not_comparable(text: str, paper: float | None, ours: Estimate, why: str) -> "Claim":
        return Claim(text, paper, ours, NOT_COMPARABLE, why)


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | float | Estimate | None]]


@dataclass(frozen=True)
class Plot:
    name: str  # of its file, without the extension
    caption: str
    figure: "Figure"


@dataclass(frozen=True)
class Results:
    setting: str  # what was run, in a sentence or two
    claims: list[Claim]
    departures: list[str]
    # The experiment's own keys in results.json. Estimates and NumPy values may stand anywhere in it.
    measured: dict[str, Any]
    tables: list[Table] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)


def shown(cell: str | float | Estimate | None) -> str:
    """
    >>> shown(None), shown(0.25), shown(13)
    ('', '0.25', '13')
    """
    return "" if cell is None else f"{cell:.7g}" if isinstance(cell, float) else str(cell)
