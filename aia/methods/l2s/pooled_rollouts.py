"""Fast roll-outs of the reference policy, for the pooled predictor on two classes and equally priced parts.

Each state has a roll-out for every action, and each step of a roll-out tries every remaining part. With 25 patches
that is thousands of predictions for each state. Here a prediction is one number, computed from running sums and maxima.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.environment import Environment, SearchSpace
from aia.core.objective import Objective
from aia.core.orders import Free
from aia.core.state import State
from aia.predictors.pooled import OnlinePooledPredictor, log_count
from aia.tasks.dense import DenseItems
from aia.vw.oaa import oaa_probabilities

# This many scores still fit the processor's cache.
_SCORES_AT_ONCE = 60_000


@dataclass(frozen=True)
class _Pools:
    """Sets of parts: each one's item, the mask of its parts, and the sums and maxima of their standardised scores."""

    items: Ints
    acquired: Bools
    counts: Ints
    sums: Floats
    maxima: Floats

    def extended(self, chosen: Ints, parts: Ints, scores: Floats) -> "_Pools":
        """Returns the chosen sets, each with one more part."""
        items, acquired = self.items[chosen], self.acquired.take(chosen, 0)
        acquired[np.arange(len(chosen)), parts], new = True, scores[items, parts]
        sums, maxima = self.sums.take(chosen, 0) + new, np.maximum(self.maxima.take(chosen, 0), new)
        return _Pools(items, acquired, self.counts[chosen] + 1, sums, maxima)


@dataclass(frozen=True)
class PooledRollOuts:
    """Finds the same losses as roll-outs of `Reference`, whose best part is the one that most favours the label."""

    items: DenseItems
    predictor: OnlinePooledPredictor
    objective: Objective

    @staticmethod
    def of(space: SearchSpace, objective: Objective) -> "PooledRollOuts | None":
        """Returns the fast roll-outs for this search space, or None if they do not apply to it."""
        if not (isinstance(space, Environment) and isinstance(space.order, Free) and space.chooser is None):
            return None
        items, predictor = space.items, space.predictor
        if not (isinstance(items, DenseItems) and isinstance(predictor, OnlinePooledPredictor)):
            return None
        # The prices with everything bought show any discounts.
        prices = items.pricing.prices(np.array([[False], [True]]).repeat(space.order.slots, axis=1))
        applies = len(predictor.bias) == 2 and not np.ptp(prices) and space.budgets is None
        return PooledRollOuts(items, predictor, objective) if applies else None

    def losses(self, states: State) -> Floats:
        """Returns, by state and part, the final loss of buying the part and then following the reference."""
        rows, items = np.unique(states.rows, return_inverse=True)
        scores, signs = self._standard_scores(rows), 2 * self.objective.labels[rows].astype(np.float32) - 1
        held, all_scores = states.acquired[..., None], scores[items]
        sums, maxima = (all_scores * held).sum(axis=1), np.where(held, all_scores, -np.inf).max(axis=1)
        pools = _Pools(items, states.acquired, states.count, sums, maxima)

        origins, first_parts = np.nonzero(states.offer.buyable)
        logits = self._logits_with_each_part(pools, scores)[origins, first_parts]
        pools, going = pools.extended(origins, first_parts, scores), np.arange(len(origins))
        final = self._losses(rows[pools.items], logits, pools.counts)
        while len(going):
            for_label = self._logits_with_each_part(pools, scores) * signs[pools.items, None]
            np.putmask(for_label, pools.acquired, -np.inf)
            best = for_label.argmax(axis=1)
            logits = for_label[np.arange(len(best)), best] * signs[pools.items]
            after = self._losses(rows[pools.items], logits, pools.counts + 1)
            buying = np.flatnonzero((after < final[going]) & (pools.counts < scores.shape[1]))
            pools, going = pools.extended(buying, best[buying], scores), going[buying]
            final[going] = after[buying]
        losses = np.full(states.acquired.shape, np.inf)
        losses[origins, first_parts] = final
        return losses

    def _standard_scores(self, rows: Ints) -> Floats:
        count = self.predictor.layout.parts
        parts = np.tile(np.arange(count), len(rows))
        scores = self.predictor.scaler.standard(parts, self.items.content(rows.repeat(count), parts))
        return scores.reshape(len(rows), count, -1)

    def _logits_with_each_part(self, pools: _Pools, scores: Floats) -> Floats:
        """Returns, by set and part, the log-odds of the second class if that part were added to the set."""
        _, parts, width = scores.shape
        of_means, of_maxima, of_one = np.split(self._weights, [width, 2 * width])
        # The last axis has the plain term, and the term that is multiplied by the log of the count.
        terms = np.empty((len(pools.items), parts, 2), np.float32)
        at_once = 1 + _SCORES_AT_ONCE // scores[0].size
        for first in range(0, len(terms), at_once):
            some = slice(first, first + at_once)
            maxima = scores.take(pools.items[some], 0)
            np.maximum(maxima, pools.maxima[some, None].repeat(parts, axis=1), out=maxima)
            np.matmul(maxima.reshape(-1, width), of_maxima, out=terms[some].reshape(-1, 2))
        counts = (pools.counts[:, None] + 1).astype(np.float32)
        seen = log_count(counts)
        added, held = (scores @ of_means).transpose(2, 0, 1).take(pools.items, 1), pools.sums @ of_means
        logits: Floats = terms[..., 0] + seen * terms[..., 1] + (added[0] + seen * added[1]) / counts
        constant = held / counts + of_one
        logits += constant[:, :1] + seen * constant[:, 1:] + self.predictor.bias[1]
        return logits

    @cached_property
    def _weights(self) -> Floats:
        """The second class's weights, in two columns. With two classes, the first's are their negatives."""
        return np.ascontiguousarray(self.predictor.weights[:, 1].reshape(2, -1).T)

    def _losses(self, rows: Ints, logits: Floats, counts: Ints) -> Floats:
        beliefs = oaa_probabilities(np.array([-logits, logits]).T)
        return self.objective(rows, beliefs, counts * self.items.pricing.costs[0])
