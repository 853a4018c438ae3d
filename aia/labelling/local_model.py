"""The local model as a predictor of the acquisition loop, and the policy that buys the parts that are worth it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.state import STOP, State
from aia.labelling.parts import Part
from aia.paid.question import LabelSet
from aia.predictors.text.stacking import Stack

# A stack is fitted on at most this many scores of each part.
_MOST_SCORES = 100_000


@dataclass(frozen=True)
class PartItems:
    """The texts as items of the acquisition loop. A part's content is its scores, and it is bought when first read."""

    parts: Sequence[Part]
    texts: int
    free_parts = np.empty(0, np.int64)
    unavailable = None

    @cached_property
    def sizes(self) -> Ints:
        return np.broadcast_to(len(self.parts), self.texts)

    @property
    def full_costs(self) -> Floats:
        return np.asarray(sum(part.prices(np.arange(self.texts)) for part in self.parts))

    def held(self, rows: Ints) -> Bools:
        return np.column_stack([part.held(rows) for part in self.parts])

    def prices(self, rows: Ints, parts: Ints, acquired: Bools) -> Floats:
        prices = np.column_stack([part.prices(rows) for part in self.parts])
        return np.take_along_axis(prices, parts, axis=1)

    def content(self, rows: Ints, parts: Ints) -> list[tuple[int, Bools, Floats]]:
        """Returns each part that occurs, with a mask of its rows and their scores."""
        found = []
        for place in np.unique(parts).tolist():
            part, own = self.parts[place], rows[chosen := parts == place]
            if len(lacking := own[~part.held(own)]):
                part.buy(lacking)
            found.append((place, chosen, part.scores(own)))
        return found


@dataclass(frozen=True)
class LocalModel:
    """Predicts from any subset of the parts. Its evidence is their scores side by side, with zeros for the others.

    Each subset has its own `Stack`, fitted when it is first needed, on the paid rows that have those parts. A subset
    is written as a number with a bit for each part.
    """

    labels: LabelSet
    # For the paid rows: each part's out-of-fold scores, the subset that each row has, its labels and its weight.
    held_out: Floats
    subsets: Ints
    targets: Floats
    weights: Floats
    _stacks: dict[tuple[int, bytes], Stack] = field(default_factory=dict)

    def blank(self, rows: Ints) -> Floats:
        return np.zeros((len(rows), len(self.held_out) * len(self.labels.names)), np.float32)

    def observe(self, evidence: Floats, parts: Ints, content: Any) -> Floats:
        seen = self._by_part(evidence.copy())
        for place, chosen, scores in content:
            seen[chosen, place] = scores
        return seen.reshape(evidence.shape)

    def belief(self, evidence: Floats) -> Floats:
        scores = self._by_part(evidence)
        subsets = subsets_of(np.einsum("npk,npk->np", scores, scores) > 0)
        beliefs = np.empty((len(scores), scores.shape[2]), np.float32)
        for subset in np.unique(subsets).tolist():
            own = subsets == subset
            used = scores[own].swapaxes(0, 1)[self._places(subset or 1)]
            beliefs[own] = self.stack(subset or 1).probabilities(used)
        return beliefs

    def stack(self, subset: int) -> Stack:
        return self._fitted(subset, self._rows_with(subset))

    def _fitted(self, subset: int, rows: Ints) -> Stack:
        if (key := (subset, rows.tobytes())) not in self._stacks:
            scores, is_exclusive = self.held_out[:, rows][self._places(subset)], not self.labels.is_multi
            self._stacks[key] = Stack.fit(scores, self.targets[rows], self.weights[rows], is_exclusive)
        return self._stacks[key]

    def gain(self, subset: int, part: int) -> float:
        """Returns the share of the Brier loss of a subset that one more part removes, on the paid rows."""
        rows = self._rows_with(larger := subset | 1 << part)
        losses = []
        for own in (subset, larger):
            beliefs = self._fitted(own, rows).probabilities(self.held_out[:, rows][self._places(own)])
            losses.append(self.weights[rows] @ np.square(beliefs - self.targets[rows]).sum(axis=1))
        # The constant keeps a few rows that are all predicted well from showing a large gain by chance.
        return float((losses[0] - losses[1]) / (losses[0] + 1))

    def doubts(self, beliefs: Floats) -> Floats:
        """Returns the chance that each text's likeliest answer is wrong."""
        return 1 - self.labels.chances(beliefs, self.labels.likeliest(beliefs))

    def _rows_with(self, subset: int) -> Ints:
        rows = np.flatnonzero(self.subsets & subset == subset)
        return np.sort(rows[np.argsort(self._keys[rows])[: _MOST_SCORES // len(self.labels.names)]])

    @cached_property
    def _keys(self) -> Floats:
        return np.random.default_rng(0).random(len(self.weights))

    def _places(self, subset: int) -> list[int]:
        return [place for place in range(len(self.held_out)) if subset >> place & 1]

    def _by_part(self, evidence: Floats) -> Floats:
        return evidence.reshape(len(evidence), len(self.held_out), len(self.labels.names))


@dataclass(frozen=True)
class WorthItsPrice:
    """Buys the part that removes the most expected errors for its price, if that is more than a dear call would."""

    model: LocalModel
    copies: Ints
    errors_per_call: float

    def __call__(self, state: State) -> Ints:
        return self.choose(state.rows, state.acquired, self.model.doubts(state.belief), state.offer.prices)

    def choose(self, rows: Ints, acquired: Bools, doubts: Floats, prices: Floats) -> Ints:
        subsets, gains = subsets_of(acquired), np.zeros(acquired.shape)
        for subset in np.unique(subsets).tolist():
            for part in (part for part in range(acquired.shape[1]) if not subset >> part & 1):
                gains[subsets == subset, part] = self.model.gain(subset, part)
        errors_per_call = gains * (self.copies[rows] * doubts)[:, None] / np.maximum(prices, 1e-9)
        return np.where(
            errors_per_call.max(axis=1) > self.errors_per_call, errors_per_call.argmax(axis=1) + 1, STOP
        )


def subsets_of(acquired: Bools) -> Ints:
    subsets: Ints = acquired @ (1 << np.arange(acquired.shape[1]))
    return subsets
