"""Keeps the rounds that a count has drawn, and turns their answers into numbers of rows with intervals."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from aia.core.arrays import Bools, Floats, Ints
from aia.labelling.buyer import Buyer
from aia.labelling.counting.estimator import Draw, RowEstimate, estimate
from aia.paid.answers import UNASKED
from aia.paid.question import LabelSet

_ROUNDING = 1e-6


class Counts(NamedTuple):
    """Estimated numbers of rows for each group and label, with their 95% intervals."""

    rows: Floats
    low: Floats
    high: Floats

    @property
    def margins(self) -> Floats:
        """Each group's largest distance from an estimate to an end of its interval."""
        return np.asarray(np.maximum(self.rows - self.low, self.high - self.rows).max(axis=1))

    def exceed(self, margins: Floats) -> Bools:
        """Marks the groups in which some interval is wider than this, on either side."""
        return self.margins > margins + _ROUNDING


class CountSample:
    """The texts that have been drawn. All rows together count as one more group, which comes last."""

    def __init__(self, buyer: Buyer, labels: LabelSet, copies: Ints, groups: Any) -> None:
        """`groups` is a sparse matrix of how many rows each text has in each group, or None."""
        self._buyer, self._labels = buyer, labels
        self.copies = copies.astype(np.float64)
        self.rows = csr_array(self.copies[:, None])
        if groups is not None:
            self.rows = hstack([groups, self.rows], "csr")
        self.sizes: Floats = self.rows.sum(axis=0)
        # Answers that another run has bought are no random sample, so they stand only for their own rows.
        self.is_undrawn: Bools = buyer.labels == UNASKED
        self._earlier = self._known(np.flatnonzero(~self.is_undrawn))
        self._draws: list[Draw] = []
        # For each group: the texts that were drawn, and the sum of the rounds' weights.
        self.drawn, self.weights = np.zeros((2, len(self.sizes)))

    def add(self, drawn: Ints, odds: Floats, beliefs: Floats | None, variances: Floats) -> None:
        """Records a round in which each text had these odds of being drawn.

        `beliefs` is the local model's, as labels by texts, and `variances` is what was expected of its errors.
        """
        rows, inverse_odds = self.rows, 1 / np.where(odds > 0, odds, np.inf)
        # A round says nothing of a group in which some text could not be drawn.
        is_covered = (self.is_undrawn & (odds == 0)) @ rows == 0
        weights = is_covered / np.maximum((variances * inverse_odds) @ rows.power(2), _ROUNDING**2)
        heaviest = rows.multiply(inverse_odds[:, None]).max(axis=0).toarray().ravel()
        self.is_undrawn[drawn] = False
        if beliefs is None:
            shares = self._plain_shares(drawn, inverse_odds[drawn])
            beliefs = np.broadcast_to(shares[:, None], (len(shares), len(odds)))
        expected = np.array([(own * self.is_undrawn).astype(np.float64) @ rows for own in beliefs]).T
        of_drawn = beliefs[:, drawn].T.astype(np.float64)
        self._draws.append(
            Draw(drawn, rows[drawn].T, inverse_odds[drawn], of_drawn, expected, weights, heaviest)
        )
        self.drawn += self._draws[-1].rows.sign().sum(axis=1)
        self.weights += weights

    def failed(self) -> Bools:
        """Marks the drawn texts that a passing fault, such as a time-out, has left unanswered."""
        return ~self.is_undrawn & ~self._buyer.answered()

    def estimate(self, in_place_of_failed: float | None = None) -> RowEstimate:
        """Combines the rounds. A failed call counts with the given probability of each label, or else the model's."""
        failed = self.failed()
        answers = [
            np.where(
                failed[draw.texts, None],
                draw.beliefs if in_place_of_failed is None else in_place_of_failed,
                self._labels.members(self._buyer.labels[draw.texts]),
            )
            for draw in self._draws
        ]
        return estimate(self._draws, answers, self._earlier)

    def counts(self, allow_for_failures: bool = True) -> Counts:
        """Returns the estimates with their intervals, which by default allow for any answer to a failed call."""
        failed, is_sampled = self.failed(), self.weights[:, None] > 0
        likely = fewest = most = self.estimate()
        # Whatever was drawn, the truth lies between `least` and `greatest`.
        is_known = self._buyer.answered()
        least = self._known(np.flatnonzero(is_known))
        if not allow_for_failures:
            is_known = is_known | failed
            least += sum(own.rows @ (own.beliefs * failed[own.texts, None]) for own in self._draws)
        elif failed.any():
            fewest, most = self.estimate(0), self.estimate(1)
        greatest = least + (~is_known @ self.rows)[:, None]
        usual = likely.rows[-1] / self.sizes[-1] if is_sampled[-1] else 1 / max(2, len(self._labels.names))
        rows = np.where(is_sampled, likely.rows, least + usual * (greatest - least))
        if len(rows) > 1:
            # The groups add up to a closer estimate for all rows. Their stops bias it a little, and many groups
            # would add that up too. So its interval rests only on the rounds that sampled every group.
            rows[-1] = rows[:-1].sum(axis=0)
        rows = rows.clip(least, greatest)
        low = np.where(is_sampled, np.floor(fewest.rows - fewest.margins[0] + _ROUNDING), 0)
        high = np.where(is_sampled, np.ceil(most.rows + most.margins[1] - _ROUNDING), np.inf)
        return Counts(rows, low.clip(least, rows), high.clip(rows, greatest))

    def _plain_shares(self, drawn: Ints, inverse_odds: Floats) -> Floats:
        """Returns each label's share so far, which stands in for a model. The first round has to use its own."""
        if self.weights[-1]:
            return np.asarray(self.estimate().rows[-1] / self.sizes[-1]).clip(0, 1)
        weights = self.copies[drawn] * inverse_odds * ~self.failed()[drawn]
        members = self._labels.members(self._buyer.labels[drawn])
        return np.asarray(weights @ members / max(weights.sum(), _ROUNDING))

    def _known(self, texts: Ints) -> Floats:
        """Counts each label's rows in each group, among some paid texts."""
        return np.asarray(self.rows[texts].T @ self._labels.members(self._buyer.labels[texts]), np.float64)
