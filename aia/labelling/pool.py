"""The texts with their local model, which learns from the paid answers and buys the cheaper parts of other texts."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.environment import Environment
from aia.core.loop import finish
from aia.core.orders import Free
from aia.core.state import NOTHING, STOP, State
from aia.labelling.local_model import LocalModel, PartItems, WorthItsPrice, subsets_of
from aia.labelling.parts import Blocks, CheapAnswer, Embeddings, Part, StartingBeliefs, Words
from aia.labelling.starting_model import StartingModel
from aia.paid.cheap import CheapAnswers
from aia.paid.question import LabelSet
from aia.paid.texts import Texts
from aia.predictors.text.embedding_heads import Lesson
from aia.tasks.text.embedding_cache import EmbeddingCache

# A text that was paid for because it was doubtful is harder than others of its score, so it counts less in calibration.
_DOUBTFUL_WEIGHT = 0.07
# The model's errors are taken to fall with this power of the number of paid texts.
_LEARNING_EXPONENT = 0.3
# The next dear calls are taken to be this share of those so far.
_NEXT_CALLS = 0.2
# Buying parts lowers the errors that a dear call removes, which makes further parts worth their price.
_BUYING_PASSES = 3
_SCORES_AT_ONCE = 1 << 20
# While paid texts are few, the words' head also learns from cheap answers. Each paid text displaces two of them.
_MOST_SECOND_HAND, _WORTH_OF_A_PAID_TEXT = 8_000, 2
# A model that is kept needs no encoder if that removes less than this share of the words' loss.
_LEAST_GAIN = 0.02


class Pool:
    """The texts with their local model. No feature is computed until one is needed."""

    def __init__(
        self,
        texts: Texts,
        labels: LabelSet,
        folder: Path,
        start: StartingModel | None,
        rng: np.random.Generator,
        encoder: EmbeddingCache | None = None,
        cheap: CheapAnswers | None = None,
    ) -> None:
        self.texts, self.labels, self.start, self._rng = texts, labels, start, rng
        self._encoder = encoder
        self._blocks = Blocks.of(texts, len(labels.names), folder)
        self.embeddings = None if encoder is None else Embeddings(texts, labels, self._blocks, encoder, rng)
        self.cheap = None if cheap is None else CheapAnswer(cheap, labels)
        # The answers that have been learned from, and -1 for the other texts; and their weights in calibration.
        self._codes, self._weights = np.full(len(texts), -1, np.int64), np.ones(len(texts), np.float32)
        # The texts to train on, the latest last.
        self.examples: Ints = np.zeros(0, np.int64)
        # For each unpaid text, the chance that its likeliest answer is wrong.
        self._doubts = np.zeros(len(texts), np.float32)
        self._model: LocalModel | None = None

    @property
    def can_guess(self) -> bool:
        return self.start is not None or len(self.examples) > 0

    def learn(self, numbers: Ints, codes: Ints, may_buy: bool = True) -> None:
        """Trains on all the texts that are labelled so far, whose numbers are in rising order.

        With `may_buy`, it then buys the embeddings and the cheap answers that are worth their price.
        """
        if not len(new := numbers[self._codes[numbers] < 0]):
            return
        self._weights[new[self._were_doubtful(new)]] = _DOUBTFUL_WEIGHT
        self._codes[numbers] = codes
        # Texts are numbered in the order of a hash, so the first ones are a random sample.
        most = self.words.most_examples
        self.examples = np.concatenate([self.examples, new[:most]])[-most:]
        for part in self._items.parts if may_buy else ():
            if len(tried := self._trial(part)):
                part.buy(tried)
        if self.cheap is not None:
            room = min(most, _MOST_SECOND_HAND) - _WORTH_OF_A_PAID_TEXT * len(self.examples)
            self.words.second_hand = self.cheap.answered(self._codes < 0, max(0, room))
        self._model = self._trained(np.sort(self.examples))
        for block, beliefs in self.beliefs():
            self._note(np.arange(block.start, block.stop), beliefs)
        for _ in range(_BUYING_PASSES if may_buy else 0):
            self._buy_parts()

    def beliefs(self) -> Iterator[tuple[slice, Floats]]:
        """Yields blocks of texts, with the probability that the paid model gives each label to each text."""
        for block in self._blocks if self.can_guess else ():
            yield block, self._state(np.arange(block.start, block.stop)).belief

    def stand_alone(self, paid: Ints, written: Ints) -> None:
        """Brings the model up to date with the `paid` answers, and makes it need only words and embeddings.

        A starting model or a cheap one cannot be kept with it, so it learns from the labels that they have `written`.
        """
        if self.start is not None or self.cheap is not None:
            self.start, self.cheap, self.examples, paid = None, None, self.examples[:0], written
            self._codes[:], self._weights[:], self._doubts[:] = -1, 1, 0
            self.words.second_hand = self.examples, self.labels.members(self.examples)
            vars(self).pop("_items", None)
        numbers = np.flatnonzero(paid >= 0)
        # A run that was written again from its journal has no model yet, and has embedded nothing.
        self.learn(numbers, paid[numbers], may_buy=self._model is None)

    def held_out_beliefs(self, numbers: Ints) -> Floats:
        """Returns the beliefs about some texts, which are out of fold for those that the model has trained on."""
        evidence = self._state(numbers).evidence
        _, places, rows = np.intersect1d(numbers, np.sort(self.examples), return_indices=True)
        evidence[places] = np.hstack(list(self.model.held_out[:, rows]))
        return self.model.belief(evidence)

    def sure_without_embedding(self) -> float:
        """Returns the confidence of the words from which a typical text is not worth its embedding."""
        assert self.embeddings is not None
        price, gain = np.median(self.embeddings.prices(self.examples)), self.model.gain(1, 1)
        return float(1 - price * self._errors_per_call() / gain) if gain > _LEAST_GAIN else 0.0

    @cached_property
    def words(self) -> Words:
        return Words(self.texts, self.labels, self._blocks, self._rng)

    @property
    def model(self) -> LocalModel:
        if self._model is None:
            self._model = self._trained(self.examples)
        return self._model

    @cached_property
    def _items(self) -> PartItems:
        start = (
            None
            if self.start is None
            else StartingBeliefs(self.texts, self.start, self._blocks, self._encoder)
        )
        parts = [part for part in (self.words, self.embeddings, start, self.cheap) if part is not None]
        return PartItems(parts, len(self.texts))

    @property
    def _environment(self) -> Environment:
        return Environment(self._items, self.model, Free(len(self._items.parts)))

    def _state(self, numbers: Ints) -> State:
        held = self._items.held(numbers)
        return self._environment.start(numbers, np.where(held, np.arange(held.shape[1]), NOTHING))

    def _were_doubtful(self, new: Ints) -> Bools:
        """Marks the newly paid texts that were among the most doubtful. The others are like those left unpaid."""
        unpaid = self._doubts[self._codes < 0]
        return self._doubts[new] > np.quantile(unpaid, max(0.5, 1 - 2 * len(new) / len(unpaid)))

    def _trial(self, part: Part) -> Ints:
        """Returns the earliest training texts that lack a part, as far as its budget for them goes."""
        tried = self.examples[np.cumsum(part.prices(self.examples)) <= part.trial_budget]
        return np.sort(tried[~part.held(tried)])

    def _trained(self, numbers: Ints) -> LocalModel:
        members, held = self.labels.members(self._codes[numbers]), self._items.held(numbers)
        weights = self._weights[numbers].astype(np.float64)
        held_out = np.zeros((held.shape[1], *members.shape), np.float32)
        for part, scores, own in zip(self._items.parts, held_out, held.T, strict=True):
            if own.any():
                lesson = Lesson(numbers[own], members[own], weights[own], not self.labels.is_multi)
                scores[own] = part.learn(lesson)
        return LocalModel(self.labels, held_out, subsets_of(held), members.astype(np.float32), weights)

    def _note(self, numbers: Ints, beliefs: Floats) -> None:
        is_unpaid, soft_labels = self._codes[numbers] < 0, self.words.soft_labels
        self._doubts[numbers] = self.model.doubts(beliefs) * is_unpaid
        sampled = is_unpaid & (numbers < len(soft_labels))
        soft_labels[numbers[sampled]] = beliefs[sampled]

    def _buy_parts(self) -> None:
        """Runs the acquisition loop on the unpaid texts. Those that would stop at once are spared its set-up."""
        items = self._items
        lacking = np.flatnonzero((self._codes < 0) & ~items.held(np.arange(len(self.texts))).all(axis=1))
        if not len(lacking):
            return
        policy = WorthItsPrice(self.model, self.texts.copies, self._errors_per_call())
        held = items.held(lacking)
        prices = items.prices(lacking, np.arange(held.shape[1])[None], held)
        going = lacking[policy.choose(lacking, held, self._doubts[lacking], prices) != STOP]
        at_once = _SCORES_AT_ONCE // len(self.labels.names)
        for numbers in (going[first : first + at_once] for first in range(0, len(going), at_once)):
            self._note(numbers, finish(self._environment, policy, self._state(numbers)).belief)

    def _errors_per_call(self) -> float:
        """Estimates the wrong rows that one more dear call would remove: its own, and those that it teaches away."""
        errors, paid = self._doubts * self.texts.copies, int(np.count_nonzero(self._codes >= 0))
        following = min(1 + int(_NEXT_CALLS * paid), max(1, len(errors) - paid))
        own = np.partition(errors, -following)[-following:].mean()
        return float(own + _LEARNING_EXPONENT * errors.sum() / paid)
