"""Tests a batch against the validation rows, and says in words what has changed.

Every test is of an effect size: Cohen's d for a mean, Cohen's h for a share, and a distance for the words. A change
counts only if the whole confidence interval of its size lies beyond a tolerance. So a small difference is ignored
however many rows show it, and a model that was measured on few rows needs a larger one.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from aia.core.anonymity import FEWEST_PEOPLE
from aia.core.arrays import Floats
from aia.core.quoting import brief, listing
from aia.core.units import amount, share
from aia.drift.cells import BOUGHT, CellEvents
from aia.drift.profile import FEWEST_ROWS, ValidationProfile
from aia.drift.sums import ANSWERS, CONFIDENCE, COST, LOG_FULL_COST, Sums
from aia.drift.words import Openings, WordCounts
from aia.frontier.points import LEAST_SHIPPED_SHARE, OperatingPoint
from aia.promises.base import MeasuredModel
from aia.tasks.table.task import TableTask

# Cohen's "small" effect.
_TOLERANCE = 0.2
# The chance that sampling error alone carries one kind of test past the tolerance, where the true size is just at it.
_LEVEL = 0.05
# The chance that any event of a table seems to have changed at all, where none has.
_LEVEL_OF_ANY_CHANGE = 0.01
# A measure that hardly varies would make any difference look large. These must be exceeded as well.
_LEAST_COST_RATIO = 1.2
_LEAST_SHARE = 0.03
_LEAST_CONFIDENCE = 0.05
# The total variation distance between the frequencies of words, beyond what sampling error explains.
_WORD_TOLERANCE = 0.04
_NAMED = 3


@dataclass(frozen=True)
class DriftTest:
    """The sums of a batch that ran at `point`, beside the model's profile."""

    model: MeasuredModel
    profile: ValidationProfile
    point: OperatingPoint
    batch: Sums
    # Whether a cap or unavailable parts kept the rows from buying as they would at that point.
    is_cut_short: bool
    # Whether the profile is of out-of-fold predictors, and not of the one that answered the batch.
    is_cross_validated: bool
    # For texts: their words, and a sample from which the notice takes its examples.
    words: WordCounts | None = None
    sample: Openings | None = None

    def reasons(self) -> list[str]:
        """Returns a sentence for each change that matters."""
        return [*self._vocabulary(), *self._values(), *self._answers(), *self._confidence(), *self._cost()]

    def _vocabulary(self) -> Iterator[str]:
        if (vocabulary := self.profile.vocabulary) is None or self.words is None:
            return
        distance, beyond_chance = vocabulary.distance(self.words, self.profile.independence)
        if beyond_chance > _WORD_TOLERANCE:
            words = vocabulary.risen(self.sample) if self.sample else []
            risen = f" These words have become more common: {listing(words)}." if words else ""
            yield (
                f"Vocabulary: the texts start with different words than in validation ({share(distance)} of the words "
                f"differ).{risen}"
            )

    def _answers(self) -> Iterator[str]:
        target = self.model.target
        moved = self._moved(ANSWERS, len(target.names) or 1)
        if not target.names:
            for _, *means in moved:
                now, before = np.asarray(target.answer_fields(np.column_stack([means, [1, 1]]))["label"])
                yield f"Answers: the mean answer is {now:.6g}, against {before:.6g} in validation."
        elif moved := [own for own in moved if abs(own[1] - own[2]) > _LEAST_SHARE]:
            place, now, before = max(moved, key=lambda own: own[1] - own[2])
            yield (
                f'Answers: the model expects "{brief(target.names[place])}" in {share(now)} of the rows, against '
                f"{share(before)} in validation."
            )

    def _confidence(self) -> Iterator[str]:
        for _, now, before in self._moved(CONFIDENCE):
            if not self.model.target.names:
                if abs(now - before) > math.log(_LEAST_COST_RATIO):
                    yield f"Confidence: the intervals are {math.exp(before - now):.2g} times as wide as in validation."
            elif abs(now - before) > _LEAST_CONFIDENCE:
                yield f"Confidence: the mean confidence is {share(now)}, against {share(before)} in validation."

    def _cost(self) -> Iterator[str]:
        unit = self.model.task.unit
        for _, now, before in [] if self.is_cut_short else self._moved(COST):
            least = most = before
            if self.is_cross_validated:
                # The frontier lets the final predictor spend anything in this range.
                least, most = LEAST_SHIPPED_SHARE * before, max(before, self.point.cost)
            if not least / _LEAST_COST_RATIO <= now <= most * _LEAST_COST_RATIO:
                usual = amount(most if now > most else before, unit)
                yield f"Cost: the mean cost per row is {amount(now, unit)}, against {usual} in validation."
        for _, now, before in self._moved(LOG_FULL_COST):
            if abs(now - before) > math.log(_LEAST_COST_RATIO):
                whole, usual = (amount(math.exp(own), unit) for own in (now, before))
                yield f"Cost: the full cost of a typical row is {whole}, against {usual} in validation."

    def _moved(self, first: int, count: int = 1) -> list[tuple[int, float, float]]:
        """Finds the measures whose mean is clearly above, or clearly below, that of every comparable point.

        Returns each one's index from `first`, its mean in the batch, and the nearest mean in validation.
        """
        own, batch, profile = slice(first, first + count), self.batch, self.profile
        gaps = batch.means[own] - profile.means[self._comparable, own]
        spreads = np.sqrt(np.maximum(batch.variances[own], profile.variances[self._comparable, own]))
        margins = spreads * (_TOLERANCE + _z(2 * count) * self._error)
        moved = (gaps > margins).all(axis=0) | (gaps < -margins).all(axis=0)
        nearest = gaps[np.abs(gaps).argmin(axis=0), np.arange(count)]
        means = batch.means[own]
        return [
            (at, float(means[at]), float(means[at] - nearest[at])) for at in np.flatnonzero(moved).tolist()
        ]

    @property
    def _error(self) -> float:
        """The standard error of an effect size over all the rows."""
        profile = self.profile
        return math.sqrt(
            1 / (self.batch.rows * self._independence) + 1 / (profile.rows * profile.independence)
        )

    @property
    def _independence(self) -> float:
        """How many independent rows one row of the batch is worth, if its groups are like those of validation.

        n rows are taken to hold at least √n groups. So gross changes stay visible where the groups are large.
        """
        return max(self.profile.independence, self.batch.rows**-0.5)

    @property
    def _comparable(self) -> slice:
        """The measured points between which the batch should lie: its own, its neighbours, or all the cheaper ones."""
        place = self.profile.place_of(self.point)
        if place is not None and not self.is_cut_short:
            return slice(place, place + 1)
        above = sum(own.cost <= self.point.cost for own in self.profile.points)
        return slice(0 if self.is_cut_short else max(above - 2, 0), above + 2)

    def _values(self) -> Iterator[str]:
        """Finds the columns in which some event, such as a value above the median, has become commoner.

        The policy decides which rows buy a column, and that alone can change an event's share among the buyers. So
        the event must also be commoner among all the rows. Where the purchases at the batch's point were not
        measured, it must be commoner than if every row bought the column, which no policy can bring about.
        """
        if not isinstance(task := self.model.task, TableTask) or not self.batch.events.size:
            return
        profile, place = self.profile, None if self.is_cut_short else self.profile.place_of(self.point)
        now, before = self.batch.events, profile.events[-1 if place is None else place]
        buyers, usual_buyers = (np.maximum(own[:, [BOUGHT]], 1) for own in (now, before))
        # The stored counts are rounded.
        most = np.minimum(before + FEWEST_PEOPLE // 2, usual_buyers)
        z = _z(BOUGHT * int((buyers >= FEWEST_ROWS).sum()), _LEVEL_OF_ANY_CHANGE)
        errors = np.sqrt(1 / (buyers * self._independence) + 1 / (usual_buyers * profile.independence))
        # A change must be significant among all the tests, and on its own be clearly beyond the tolerance.
        margins = np.maximum(z * errors, _TOLERANCE + _z(1) * errors)
        is_large = _cohens_h(now / buyers, most / usual_buyers) > margins
        of_all, usually = now / self.batch.rows, most / profile.rows
        commoner = (of_all - usually > _LEAST_SHARE) & (_cohens_h(of_all, usually) > z * self._error)
        enough = np.minimum(buyers, usual_buyers) >= FEWEST_ROWS
        # The change that touches the most rows comes first, since it may have caused the others.
        excess = np.where(enough & commoner & is_large, of_all - usually, 0)
        columns = [
            own for own in np.argsort(-excess.max(axis=1), kind="stable").tolist() if excess[own].any()
        ]
        events = CellEvents(task)
        for column in columns[:_NAMED]:
            event = int(excess[column].argmax())
            shares = now[column, event] / buyers[column, 0], before[column, event] / usual_buyers[column, 0]
            found = events.in_words(column, event, share(shares[0]))
            rows = "the rows" if buyers[column, 0] == self.batch.rows else "the rows that bought it"
            yield (
                f'Values: "{brief(events.name(column))}" is {found} of {rows}, against '
                f"{share(shares[1])} in validation."
            )
        if others := [events.name(column) for column in columns[_NAMED:]]:
            yield f"Values: also changed: {listing(others, 8)}."


def _z(tests: int, level: float = _LEVEL) -> float:
    """Returns the normal quantile for one of several one-sided tests, by Bonferroni's correction."""
    return NormalDist().inv_cdf(1 - level / max(tests, 1))


def _cohens_h(one: Floats, other: Floats) -> Floats:
    """Returns the difference of two shares on the arcsine scale, where a share of n rows has the variance 1 / n."""
    difference: Floats = 2 * (np.arcsin(np.sqrt(one.clip(0, 1))) - np.arcsin(np.sqrt(other.clip(0, 1))))
    return difference
