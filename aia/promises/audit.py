"""Bounds and estimates the errors among the rows that `aia label` has not paid for. See docs/labelling.md.

An audit fixes the local model's guesses, draws rows at random, and pays for their labels. It bounds the errors in
one finite pool of rows, where the other promises bound a model's errors on rows that are yet to come.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.promises.bounds import LEVEL, most_wrong


def draw_rows(copies: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Draws rows uniformly without replacement, and returns their texts. A duplicated text may come twice."""
    ends = np.cumsum(copies)
    return ends.searchsorted(rng.permutation(int(ends[-1]))[:count], side="right")


def level_of_look(sample: int, level: float) -> float:
    """Returns the part of the chance of a wrong bound that goes to one sample. The first has nearly all.

    >>> [round(level_of_look(sample, 0.05), 4) for sample in range(3)]
    [0.045, 0.0025, 0.0008]
    """
    return level * (0.1 / (sample * (sample + 1)) if sample else 0.9)


class AuditSample(NamedTuple):
    """Rows that were drawn uniformly from all that were unpaid at the time."""

    # The text of each drawn row.
    drawn: Ints
    # The stake of each sequential test on this sample, from 0 to below 1. They were set before the draw.
    stakes: tuple[float, ...]


class Evidence(NamedTuple):
    """The state of a sequential test. It rules out that as many as `threshold / weight` errors are left."""

    threshold: float
    weight: float

    @property
    def most_errors(self) -> float:
        return max(0, math.floor(self.threshold / self.weight)) if self.weight else math.inf


@dataclass(frozen=True)
class Audit:
    """Random samples of the unpaid rows, which show how many of the local model's guesses are wrong.

    The guesses were fixed before any row was drawn, and stay fixed: a row changes only by being paid for.
    """

    guesses: Ints
    copies: Ints
    # For each text, how many of the samples could have drawn it. Those are always the first ones.
    exposure: Ints
    samples: tuple[AuditSample, ...] = ()

    @staticmethod
    def of(guesses: Ints, copies: Ints) -> "Audit":
        """Returns an audit that has no sample yet."""
        return Audit(guesses, copies, np.zeros(len(copies), np.int32))

    def eligible(self, unpaid: Ints) -> Ints:
        """Keeps the texts that the next sample may draw: every sample so far could have drawn them, and none has."""
        return np.setdiff1d(unpaid[self.exposure[unpaid] == len(self.samples)], self.drawn)

    def with_sample(self, among: Ints, sample: AuditSample) -> "Audit":
        exposure = self.exposure.copy()
        exposure[among] += 1
        return Audit(self.guesses, self.copies, exposure, (*self.samples, sample))

    @cached_property
    def drawn(self) -> Ints:
        """The text of each row that any sample has drawn."""
        return np.concatenate([np.zeros(0, np.int64), *(sample.drawn for sample in self.samples)])

    @cached_property
    def populations(self) -> Floats:
        """For each sample, the number of rows that it was drawn from."""
        by_exposure = np.bincount(self.exposure, self.copies, len(self.samples) + 1)
        return np.cumsum(by_exposure[::-1], dtype=np.float64)[::-1][1:]

    def most_wrong(self, sample: int, is_wrong: Bools, level: float) -> int:
        """Returns an exact bound on the wrong guesses among the rows that one sample was drawn from.

        Its size was set beforehand, so each sample is one look at the data. All the looks share `level`.
        """
        drawn, rows = self.samples[sample].drawn, int(self.populations[sample])
        return most_wrong(rows, len(drawn), int(is_wrong[drawn].sum()), level_of_look(sample, level))

    def evidence(self, test: int, is_error: Bools, is_unknown: Bools, level: float) -> Evidence:
        """Runs a test by betting on the errors of one kind that are left among the texts with no answer.

        If a sample of a fraction f of rows with R errors finds h of them, then (1 - s)^h / (1 - s f)^R has a mean of at
        most 1 for any stake s (Hoeffding, 1963). The product over the samples is thus a supermartingale, and by
        Ville's inequality it ever reaches 1 / level with a chance of at most `level`. So the bound may be looked at
        after every sample, and any rows may be paid for in between.

        `is_unknown` marks the texts with no answer that could be such errors. Each counts against the bound if it was
        drawn, or was left out of a later sample.
        """
        stakes = np.array([sample.stakes[test] for sample in self.samples])
        fractions = np.array([len(sample.drawn) for sample in self.samples]) / self.populations
        weights = np.concatenate([[0], np.cumsum(-np.log1p(-stakes * fractions))])
        is_audited = self.exposure > 0
        is_suspect = (is_error | is_unknown) & is_audited
        hits = np.array([is_suspect[sample.drawn].sum() for sample in self.samples])
        left_out = self.copies[is_suspect] @ (weights[-1] - weights[self.exposure[is_suspect]])
        found = self.copies[is_error & is_audited].sum()
        threshold = -math.log(level) - hits @ np.log1p(-stakes) + left_out - weights[-1] * found
        return Evidence(float(threshold), float(weights[-1]))

    def inclusion(self, is_answered: Bools) -> Floats:
        """Returns, for each sample, the chance that it drew a given row and got its answer."""
        return np.asarray([is_answered[sample.drawn].sum() for sample in self.samples] / self.populations)

    def errors_left(self, texts: Ints, errors: Bools, is_answered: Bools) -> Floats:
        """Estimates the errors of several kinds that are left. The rows are the estimate and the ends of its interval.

        `errors` has a row for each of `texts`, which are all the answered texts whose guess was wrong, and a column
        for each kind. With one sample the 95% interval is exact, and with several it treats them as one.
        """
        fractions, rows = self.inclusion(is_answered), int(self.populations[0])
        hits = np.bincount(self.drawn, minlength=len(self.copies))[texts] @ errors
        # The hits that the errors which have since been paid for would give on average.
        explained = (self.copies[texts] * np.append(0, fractions.cumsum())[self.exposure[texts]]) @ errors
        drawn = max(int(hits.max(initial=1)), round(rows * (1 - np.prod(1 - fractions))))
        counts, places = np.unique(hits, return_inverse=True)
        least = [rows - most_wrong(rows, drawn, drawn - count, LEVEL / 2) for count in counts.tolist()]
        most = [most_wrong(rows, drawn, count, LEVEL / 2) for count in counts.tolist()]
        deviations = np.array([0 * counts, least - counts * rows / drawn, most - counts * rows / drawn])
        estimates: Floats = (hits - explained) / fractions.sum() + deviations[:, places]
        return estimates
