"""A neural network that answers from any subset of a table's columns.

It learns in turn from the subsets that it is shown, which follow the policy, and from whole rows under random masks.
The masks teach it every size of subset, and regularise it as dropout does.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from aia.core.arrays import Bools, Floats, Ints, Truths, softmax
from aia.core.layout import Layout
from aia.core.parts import Subsets
from aia.core.storage import storable
from aia.predictors.base import DensePredictor, Scorer, Shape
from aia.predictors.distinct_rows import DistinctRows
from aia.predictors.network_inputs import InputEncoding
from aia.predictors.perceptron import LossGradient, Perceptron
from aia.predictors.trees import tree_inputs

_MOST_ROWS = 1_000_000
_MOST_CELLS = 50_000_000
_SHOWN_EXAMPLES = 160_000
_MOST_PASSES = 16
_WIDTHS = 32, 256
_BATCHES = 64, 256
# Each row is learned from this often, times the root of its label's bits, within limits on the examples and on the
# work, which is the examples times the weights.
_EPOCHS = 30
_MOST_EXAMPLES = 800_000
_MOST_WORK = 1.8e11
_DRAFT_SHARE = 0.25
_FINE_TUNING_SHARE = 0.2
_BITS_OF_A_NUMBER = 3.0
# This is divided by the bits in all the labels.
_WEIGHT_DECAY = 2000.0
_LEAST_DECAY, _MOST_DECAY = 0.05, 2.0
# The group lasso rises by this much as the columns double, since more of them are then likely to be noise.
_SPARSITY, _MOST_SPARSITY = 0.01, 0.04
# The shares of the random masks that hide nothing, and that hide up to half. The rest keep a log-uniform share.
_WHOLE_SHARE, _MOSTLY_WHOLE_SHARE = 0.4, 0.35
_CELLS_AT_ONCE = 200_000

# Yields values and their labels, so many at a time, shuffled and without end.
Draw = Callable[[int, np.random.Generator], Iterator[tuple[Floats, Truths]]]


@storable("masked-network")
@dataclass(frozen=True)
class MaskedNetwork:
    encoding: InputEncoding
    perceptron: Perceptron

    def __call__(self, values: Floats) -> Floats:
        """Returns the outputs for rows as `tree_inputs` gives them."""
        at_once = 1 + 4 * _CELLS_AT_ONCE // max(self.perceptron.weights[0].shape)
        pieces = (values[first : first + at_once] for first in range(0, max(len(values), 1), at_once))
        return np.concatenate([self._precise(self.encoding(piece).astype(np.float64)) for piece in pieces])

    @cached_property
    def _precise(self) -> Perceptron:
        # In single precision, the size of a batch could tip a close decision.
        return self.perceptron.in_double_precision()


@storable("masked-network-predictor")
@dataclass(frozen=True)
class NetworkPredictor(DensePredictor):
    network: MaskedNetwork

    def probabilities(self, evidence: Floats) -> Floats:
        return softmax(self.network(tree_inputs(self.layout, evidence)))


class TableExamples:
    """A buffer of partial rows. It holds each row's values once, and a mask of bits for each subset of it."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self._whole = layout, DistinctRows(layout, _MOST_ROWS, _MOST_CELLS)
        self._shown: list[tuple[Ints, Ints]] = []

    def add(self, subsets: Subsets) -> None:
        held = (places := self._whole.add(subsets)) >= 0
        self._shown.append((places[held], np.packbits(subsets.acquired[held], axis=1)))

    def whole(self) -> tuple[Floats, Truths]:
        return self._whole.rows()

    def as_shown(self, size: int, rng: np.random.Generator) -> Iterator[tuple[Floats, Truths]]:
        """Yields the subsets that were shown."""
        rows, masks = map(np.concatenate, zip(*self._shown, strict=True))
        for some in _shuffled(len(rows), size, rng):
            yield self._masked(
                rows[some], np.unpackbits(masks[some], axis=1, count=self.layout.parts).view(bool)
            )

    def randomly_masked(self, size: int, rng: np.random.Generator) -> Iterator[tuple[Floats, Truths]]:
        """Yields the rows under fresh random masks."""
        parts = self.layout.parts
        for rows in _shuffled(self._whole.count, size, rng):
            kinds, draws = rng.random((2, size, 1))
            kept = np.where(kinds < _WHOLE_SHARE + _MOSTLY_WHOLE_SHARE, 1 - draws / 2, parts**-draws)
            limits = np.where(kinds < _WHOLE_SHARE, 255, 255 * kept).astype(np.uint8)
            yield self._masked(rows, rng.integers(256, size=(size, parts), dtype=np.uint8) <= limits)

    def unmasked(self, size: int, rng: np.random.Generator) -> Iterator[tuple[Floats, Truths]]:
        values, labels = self.whole()
        return ((values[rows], labels[rows]) for rows in _shuffled(self._whole.count, size, rng))

    def _masked(self, rows: Ints, acquired: Bools) -> tuple[Floats, Truths]:
        values, labels = self.whole()
        return self.layout.masked(values[rows], acquired), labels[rows]


def _shuffled(count: int, size: int, rng: np.random.Generator) -> Iterator[Ints]:
    waiting: Ints = np.empty(0, np.int64)
    while True:
        while len(waiting) < size:
            waiting = np.concatenate([waiting, rng.permutation(count)])
        yield waiting[:size]
        waiting = waiting[size:]


class NetworkLearner:
    """Trains a network whose size and training time grow with the rows and the classes, up to a limit."""

    online = False
    # It makes its own examples of whole rows.
    whole_share = 0.0

    def __init__(self, shape: Shape) -> None:
        assert shape.layout is not None
        self.shape, self.layout, self.examples = shape, shape.layout, TableExamples(shape.layout)
        wanted = _SHOWN_EXAMPLES * (_DRAFT_SHARE if shape.draft else 1)
        self.passes = int(np.clip(round(wanted / shape.rows), 1, _MOST_PASSES))
        self._fitted: Scorer | None = None

    def learn(self, subsets: Subsets) -> None:
        self.examples.add(subsets)
        self._fitted = None

    def predictor(self) -> Scorer:
        if self._fitted is None:
            self._fitted = self.fit()
        return self._fitted

    def fit(self) -> Scorer:
        return NetworkPredictor(self.layout, self.fit_network(log_loss_gradient, self.shape.classes))

    def fit_network(self, loss: LossGradient, outputs: int) -> MaskedNetwork:
        """Fits the network. The more its labels have to teach, the longer it learns and the less it is regularised."""
        rows, rng = len(self.examples.whole()[1]), np.random.default_rng(self.shape.seed)
        encoding = InputEncoding.of(self.layout, rows)
        width = int(np.clip(32 * round(np.sqrt(rows * outputs) / 40), *_WIDTHS))
        # A rare class's prior is far from zero, and a short training would not get there.
        prior = np.log(self._class_shares()) if self.shape.classes else np.zeros(outputs)
        start = MaskedNetwork(
            encoding, Perceptron.untrained((len(encoding.columns), width, width), prior, rng)
        )
        decay = min(_WEIGHT_DECAY / (1 + rows * self._bits()), _MOST_DECAY)
        sparsity = float(np.clip(_SPARSITY * np.log2(self.layout.columns / 8), _SPARSITY, _MOST_SPARSITY))
        kinds = self.examples.as_shown, self.examples.randomly_masked
        return self._trained(
            start, kinds, _DRAFT_SHARE if self.shape.draft else 1, loss, decay, sparsity, rng
        )

    def fine_tuned(self, network: MaskedNetwork, loss: LossGradient) -> MaskedNetwork:
        """Returns a copy that has gone on to learn from whole rows alone, with hardly any regularisation.

        Masks and penalties suit noisy labels. Where the whole row nearly decides the label, they blur the rule.
        """
        rng = np.random.default_rng([self.shape.seed, 1])
        return self._trained(
            network, [self.examples.unmasked], _FINE_TUNING_SHARE, loss, _LEAST_DECAY, 0, rng
        )

    def _trained(
        self,
        network: MaskedNetwork,
        kinds: Sequence[Draw],
        share: float,
        loss: LossGradient,
        decay: float,
        sparsity: float,
        rng: np.random.Generator,
    ) -> MaskedNetwork:
        """Trains on a minibatch of each kind in turn, for a share of the usual time."""
        rows, (inputs, width) = len(self.examples.whole()[1]), network.perceptron.weights[0].shape
        most = min(max(_MOST_EXAMPLES, 2 * rows), _MOST_WORK / ((inputs + width) * width))
        size = int(np.clip(rows // 16, *_BATCHES))
        steps = 2 + int(share * min(_EPOCHS * np.sqrt(max(self._bits(), 1)) * rows, most) / size)

        def minibatches(draw: Draw) -> Iterator[tuple[Floats, Truths]]:
            # Several are encoded at once where they are small.
            count = int(np.clip(_CELLS_AT_ONCE // (size * inputs), 1, steps // 2))
            for values, labels in draw(count * size, rng):
                encoded = network.encoding(values)
                for first in range(0, len(labels), size):
                    yield (
                        encoded[first : first + size] if count > 1 else encoded,
                        labels[first : first + size],
                    )

        in_turn = chain.from_iterable(zip(*map(minibatches, kinds), strict=True))
        return replace(network, perceptron=network.perceptron.trained(in_turn, steps, loss, decay, sparsity))

    def _bits(self) -> float:
        """Returns the entropy of a label."""
        if not self.shape.classes:
            return _BITS_OF_A_NUMBER
        shares = self._class_shares()
        return float(-shares @ np.log2(shares))

    def _class_shares(self) -> Floats:
        counts = np.bincount(self.examples.whole()[1], minlength=self.shape.classes) + 0.5
        shares: Floats = counts / counts.sum()
        return shares


def log_loss_gradient(logits: Floats, labels: Truths) -> Floats:
    errors = softmax(logits)
    errors[np.arange(len(labels)), labels] -= 1
    return errors
