"""Chooses the texts that `aia count` pays for, in rounds, until every interval is narrow enough.

The intervals hold whatever the local model believes. The model and the constants here change only the bill.
"""

from typing import Any

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.labelling.buyer import Buyer
from aia.labelling.counting.estimator import RowEstimate, Z
from aia.labelling.counting.sample import CountSample
from aia.labelling.pool import Pool
from aia.labelling.waves import WaveBuyer
from aia.paid.answers import UNASKED

_FIRST_ROUND = 60
# A round adds at most this share to the texts drawn, and at least this share to the weight of an open group.
_GROWTH, _LEAST_STEP = 0.6, 0.04
# The share of what is still needed that each wave aims at. The last ones have a margin, since few others follow.
_WAVE_AIMS = (0.1, 0.3, 1.0, 1.5, 2.0, 4.0)
# The model learns once its labels have grown by this factor, if at least so many are there and still needed.
_RETRAIN_AFTER, _WORTH_TRAINING = 1.2, 40
# This share of the odds is spread over all rows alike, so that no drawn row stands for very many.
_UNIFORM_SHARE = 0.5
# The model is trusted to leave at least this share of a plain sample's variance.
_LEAST_VARIANCE = 0.1
# A text with higher odds is paid for outright.
_HIGHEST_ODDS = 2.0
# Until a group has about so many draws, it is taken to need as many as all rows together do.
_FEW_DRAWS = 50
# Further calls make up for failed ones that take at most this share of an interval.
_FAILED_MARGIN = 0.25


class CountRounds:
    """One count, which is to know each label's share of each group of `sample` to `within` either way."""

    def __init__(
        self,
        sample: CountSample,
        buyer: Buyer,
        pool: Pool,
        within: float,
        rng: np.random.Generator,
    ) -> None:
        self._sample, self._buyer, self._pool = sample, buyer, pool
        self._margins = within * sample.sizes
        # A text is drawn once the hazards of its rounds add up to its clock. The clocks depend only on the seed, so
        # a count with other options draws many of the same texts.
        self._clocks = rng.exponential(size=len(sample.copies))
        # The model's beliefs, as labels by texts.
        self._beliefs: Any = None
        self._trained_on = 0

    def run(self) -> None:
        """Pays for texts until the intervals are narrow enough, or until the money or the waves run out."""
        sample, buyer = self._sample, self._buyer
        while (counts := sample.counts()).exceed(self._margins).any() and self._can_buy():
            margins = self._margins
            likely = sample.counts(allow_for_failures=False) if sample.failed().any() else counts
            if not isinstance(buyer, WaveBuyer):  # only a wave asks again for the calls that failed
                margins = margins - np.minimum(counts.margins - likely.margins, _FAILED_MARGIN * margins)
            if (is_open := likely.exceed(margins)).any():
                self._draw(is_open, margins)
            elif len(failed := self._to_ask_again()):
                buyer.buy(failed)
            else:
                return

    def _can_buy(self) -> bool:
        buyer = self._buyer
        return not buyer.out_of_money and (not isinstance(buyer, WaveBuyer) or buyer.waves_left > 0)

    def _was_capped(self) -> bool:
        return self._buyer.is_capped if isinstance(self._buyer, WaveBuyer) else self._buyer.out_of_money

    def _to_ask_again(self) -> Ints:
        return np.flatnonzero((self._buyer.labels == UNASKED) & ~self._sample.is_undrawn)

    def _draw(self, is_open: Bools, margins: Floats) -> None:
        """Runs one round for the groups that are open."""
        so_far, clocks = self._sample.estimate(), self._clocks
        # An interval is rounded outwards to whole rows, which may add one.
        steps = is_open * self._steps(so_far, np.maximum(margins - 1, np.maximum(margins / 2, 1e-3)))
        doubts, variance = self._doubts(so_far)
        if self._learn(_expected_draws(self._odds(steps, doubts, variance))):
            doubts, variance = self._doubts(so_far)
        odds = self._limited(self._odds(steps, doubts, variance))
        hazards = np.where(odds > _HIGHEST_ODDS, np.inf, np.log1p(odds))
        drawn = np.flatnonzero(clocks < hazards)
        # They are asked in the order in which their clocks run out, so a round that is cut short is still a sample.
        drawn = drawn[np.lexsort((clocks[drawn], clocks[drawn] / hazards[drawn]))]
        if len(asked := np.concatenate([self._to_ask_again(), drawn])):
            self._buyer.buy(asked)
        if self._was_capped() and (is_unasked := self._buyer.labels[drawn] == UNASKED).any():
            drawn, first = drawn[: is_unasked.argmax()], drawn[is_unasked.argmax()]
            reached = clocks[first] / hazards[first]
            hazards = hazards * reached if reached else np.zeros(len(hazards))
        self._sample.add(drawn, np.expm1(hazards), self._beliefs, variance * doubts**2)
        self._clocks = np.where(self._sample.is_undrawn, clocks - hazards, np.inf)

    def _steps(self, so_far: RowEstimate, margins: Floats) -> Floats:
        """Returns the weight that each group still needs. A weight is one over the variance expected of 50%."""
        weights, drawn, growth = self._sample.weights, self._sample.drawn, so_far.growth_for(margins)
        needed, own = (Z / margins) ** 2, weights * growth
        if weights[-1]:
            trust = drawn / (drawn + _FEW_DRAWS) * (weights > 0)
            blended = trust * own + (1 - trust) * own[-1] * (margins[-1] / margins) ** 2
            needed = np.maximum(blended, np.minimum(own, 2 * weights))
        return np.asarray(np.maximum(needed - weights, _LEAST_STEP * np.maximum(weights, needed)))

    def _doubts(self, so_far: RowEstimate) -> tuple[Floats, float]:
        """Returns the standard deviation of each text's error relative to the mean, and the variance at that mean.

        The labels with the widest intervals count most. The variance is scaled to a label with a share of 50%.
        """
        undrawn = self._sample.copies * self._sample.is_undrawn
        if self._beliefs is None:
            return np.ones(len(undrawn)), 0.25
        undrawn /= undrawn.sum()
        variances, plain = np.zeros(len(undrawn)), 1e-12
        urgencies = so_far.margins.max(axis=0)[-1] ** 4 + 1e-12
        for stored, urgency in zip(self._beliefs, urgencies / urgencies.max(), strict=True):
            beliefs = stored.astype(np.float64)
            variances += urgency * beliefs * (1 - beliefs)
            plain += urgency * (mean := undrawn @ beliefs) * (1 - mean)
        deviations = np.sqrt(variances) + 1e-9
        doubts = _UNIFORM_SHARE + (1 - _UNIFORM_SHARE) * deviations / (undrawn @ deviations)
        return doubts, 0.25 * float(np.clip(undrawn @ (variances / doubts) / plain, _LEAST_VARIANCE, 1))

    def _odds(self, steps: Floats, doubts: Floats, variance: float) -> Floats:
        """Returns the odds that add `steps` to the groups' weights. They are in proportion to rows times doubt."""
        rows, doubts = self._sample.rows, doubts * self._sample.is_undrawn
        # The limit still has a group paid for whole, but keeps such groups from filling every round before others.
        rates = np.minimum(steps * variance * (doubts @ rows), 1.1 * _HIGHEST_ODDS / _UNIFORM_SHARE)
        return np.asarray(
            doubts * np.maximum(rows @ np.append(rates[:-1], 0), rates[-1] * self._sample.copies)
        )

    def _limited(self, odds: Floats) -> Floats:
        """Scales the odds to the size of the next round, so that the model can learn before the rest is drawn."""
        from scipy.optimize import brentq

        most = max(_FIRST_ROUND, _GROWTH * self._sample.drawn[-1])
        if isinstance(buyer := self._buyer, WaveBuyer):
            aim = _WAVE_AIMS[-min(buyer.waves_left, len(_WAVE_AIMS))]
            odds = odds * max(aim, 1)
            most = max(most, min(aim, 1) * _expected_draws(odds))
            # A wave that the money limits is drawn larger and cut short, so that no tiny waves follow for the rest.
            affordable = max(buyer.affordable_at_once, 1)
            most = min(most, affordable + 3 * np.sqrt(affordable) if self._sample.drawn[-1] else affordable)
        if _expected_draws(odds) <= most:
            return odds
        log_scale = brentq(lambda log: _expected_draws(odds * np.exp(log)) - most, -100, 0)
        return np.asarray(odds * np.exp(log_scale))

    def _learn(self, calls_needed: float) -> bool:
        """Trains the model on all answers so far, if that is worth its time. Returns whether the beliefs changed."""
        numbers, pool = self._buyer.trainable(), self._pool
        is_due = len(numbers) >= max(_RETRAIN_AFTER * self._trained_on, _WORTH_TRAINING)
        if calls_needed < _WORTH_TRAINING or not (is_due or (pool.can_guess and self._beliefs is None)):
            return False
        pool.learn(numbers, self._buyer.labels[numbers])
        self._trained_on = len(numbers)
        self._beliefs = np.empty((len(pool.labels.names), len(self._clocks)), np.float16)
        for texts, beliefs in pool.beliefs():
            self._beliefs[:, texts] = beliefs.T
        return True


def plain_sample_size(sizes: Floats, within: float) -> tuple[int, int]:
    """Returns about how many rows groups of these sizes need with no model: if a label is absent, and if it has 50%.

    >>> plain_sample_size(np.array([25_000]), 0.02), plain_sample_size(np.array([20, 30]), 0.02)
    ((191, 2191), (50, 50))
    """
    margins = np.maximum(np.floor(within * sizes), 1e-9)
    fewest, most = Z**2 / margins, np.maximum(Z**2 / margins, sizes * (Z / 2 / margins) ** 2)
    fewest, most = (round((sizes * odds / (1 + odds)).sum()) for odds in (fewest, most))
    return fewest, most


def _expected_draws(odds: Floats) -> float:
    return float((odds / (1 + odds)).sum())
