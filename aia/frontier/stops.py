"""Finds where policies stop along recorded paths, with the same result as running the acquisition loop.

Measuring a frontier runs hundreds of plans on the same paths. So the values that they share are computed once for
every state, and each plan then checks many steps at a time.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.decisions import is_decision
from aia.core.loop import Outcome
from aia.core.losses import Loss
from aia.core.replay import Replay, keep_buying
from aia.core.state import STOP, Policy, State
from aia.policies.baselines import AfterOnePart, FirstParts, OneMoreIfUnsure, Threshold
from aia.policies.long_paths import OnlyAtDecisions
from aia.policies.selector import BlendedSelector, excess_costs

_FIRST_STEPS = 4
_STATES_AT_ONCE = 1 << 16
# Whether a policy stops at each of these places in the record, given that there is more to buy.
Rule = Callable[[Ints], Bools]


@dataclass
class Stops:
    replay: Replay
    # By the id of what they were computed from, which is kept with them so that the id stays its own.
    _shared: dict[int, tuple[object, Floats]] = field(default_factory=dict)

    def outcome(self, policy: Policy) -> Outcome:
        paths, ends = self.replay.paths, self._ends(self._rule(policy))
        return Outcome(paths.beliefs.take(ends, 0), paths.spent[ends], self.replay.counts[ends])

    def _ends(self, stops: Rule) -> Ints:
        """Returns the index of each path's stopping state. Each pass checks twice as many steps as the last."""
        offsets = self.replay.paths.offsets
        ends, going, at, steps = offsets[1:] - 1, np.arange(len(offsets) - 1), offsets[:-1], _FIRST_STEPS
        while len(going):
            last = ends[going]
            places = np.minimum(at + np.arange(steps)[:, None], last)
            found = np.where(stops(places.ravel()).reshape(places.shape), places, last).min(axis=0)
            ends[going] = found
            still = np.flatnonzero(found >= at + steps)
            going, at, steps = going[still], at[still] + steps, 2 * steps
        return ends

    def _rule(self, policy: Policy) -> Rule:
        """Returns a policy's stopping rule, vectorised over recorded states. Unknown policies are simply called."""
        counts = self.replay.counts
        match policy:
            case _ if policy is keep_buying:
                return lambda at: np.zeros(len(at), bool)
            case FirstParts(count):
                return lambda at: counts[at] >= count
            case AfterOnePart(later):
                stops = self._rule(later)
                return lambda at: (counts[at] > 0) & stops(at)
            case OnlyAtDecisions(there):
                stops, may_stop = self._rule(there), self._are_decisions
                return lambda at: may_stop[at] & stops(at)
            case Threshold(loss, confidence):
                expected = self._expected(loss)
                return lambda at: 1 - expected[at] / loss.span >= confidence
            case OneMoreIfUnsure(count, threshold):
                sure = self._rule(threshold)
                return lambda at: counts[at] + sure(at) > count
            case BlendedSelector():
                return self._selector_rule(policy)
        return lambda at: policy(self.replay.at(at)) == STOP

    def _selector_rule(self, selector: BlendedSelector) -> Rule:
        """Returns a blend's stopping rule, by interpolating the cached outputs of its two trained selectors."""
        excess_by_selector = self._for_every_state(
            selector.trained,
            lambda states: excess_costs(selector.trained, selector.features.of_belief(states)),
        )
        expected, prices = self._expected(selector.features.target.loss), self.replay.paths.prices
        place, share = divmod(selector.place, 1)
        below, above = excess_by_selector[int(place)], excess_by_selector[int(np.ceil(selector.place))]

        def stops(at: Ints) -> Bools:
            price, excess = prices[at], below[at]
            if share:
                excess += share * (above[at] - excess)
            stop: Bools = excess >= (-selector.surcharge * price if selector.surcharge else 0)
            if selector.lambda_per_price > 0:  # no part is worth more than all the loss that is left
                stop |= selector.lambda_per_price * price > expected[at]
            return stop

        return stops

    @cached_property
    def _are_decisions(self) -> Bools:
        return is_decision(self.replay.counts)

    def _expected(self, loss: Loss) -> Floats:
        return self._for_every_state(loss, lambda states: loss.expected(states.belief))

    def _for_every_state(self, source: object, compute: Callable[[State], Floats]) -> Floats:
        """Computes a value for every recorded state, once for each `source`."""
        if id(source) not in self._shared:
            places = np.arange(len(self.replay.counts))
            pieces = np.split(places, places[_STATES_AT_ONCE::_STATES_AT_ONCE])
            computed = np.concatenate([compute(self.replay.at(some)) for some in pieces], axis=-1)
            self._shared[id(source)] = source, computed
        return self._shared[id(source)][1]
