"""A multilayer perceptron in NumPy, and its training by AdamW."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from aia.core.arrays import Floats, Truths
from aia.core.storage import storable

# From outputs and their truths to the gradient of each example's loss.
LossGradient = Callable[[Floats, Truths], Floats]

_RATE = 0.01
# The rate falls with the square root of the first layer's inputs, beyond this many.
_INPUTS_AT_FULL_RATE = 256
_WARM_UP_SHARE = 0.05
_MOMENTUM = 0.9
_SQUARE_DECAY = 0.99
# Adam updates this many parameters at a time, which fit in a core's cache.
_PARAMETERS_AT_ONCE = 32_768
_STEPS_BETWEEN_FLUSHES = 64


@storable("perceptron")
@dataclass(frozen=True)
class Perceptron:
    """A multilayer perceptron with ReLU hidden layers, and a skip connection from the inputs to the outputs.

    The inputs may be a SciPy sparse array.
    """

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]
    direct: Floats

    def __call__(self, inputs: Floats) -> Floats:
        return self._activations(inputs)[-1]

    def in_double_precision(self) -> "Perceptron":
        weights, biases = (
            tuple(own.astype(np.float64) for own in arrays) for arrays in (self.weights, self.biases)
        )
        return Perceptron(weights, biases, self.direct.astype(np.float64))

    @staticmethod
    def untrained(widths: tuple[int, ...], outputs: Floats, rng: np.random.Generator) -> "Perceptron":
        """Returns a network that always gives `outputs`. `widths` are those of the inputs and the hidden layers."""
        hidden = [rng.normal(0, fan**-0.5, (fan, width)) for fan, width in pairwise(widths)]
        last, direct = (np.zeros((fan, len(outputs))) for fan in (widths[-1], widths[0]))
        return Perceptron((*hidden, last), (*map(np.zeros, widths[1:]), outputs), direct)

    def trained(
        self,
        batches: Iterator[tuple[Floats, Truths]],
        steps: int,
        loss: LossGradient,
        decay: float,
        sparsity: float = 0.0,
    ) -> "Perceptron":
        """Returns a copy that has learned from `steps` more minibatches, in single precision.

        `sparsity` is a group lasso on each input's weights, in steps of Adam: an input keeps them only while their
        gradient is that far above the noise.
        """
        layers = zip(
            (*self.biases, np.zeros(self.direct.shape[1])), (*self.weights, self.direct), strict=True
        )
        flat = np.concatenate([np.vstack(layer).ravel() for layer in layers])
        sizes = [own.shape for own in (*self.weights, self.direct)]
        # All parameters lie in one array, so that a step of Adam is a few calls.
        state = np.zeros((6, len(flat)), np.float32)
        network, gradients, rates, decays = (_views(own, sizes) for own in state[:4])
        state[0], state[2], state[3] = flat, _RATE, decay
        decays.biases[-1][:] = 0
        first_rate = rates.weights[0][:] = _RATE * min(_INPUTS_AT_FULL_RATE / len(self.direct), 1) ** 0.5
        pieces = np.array_split(state, 1 + state.shape[1] // _PARAMETERS_AT_ONCE, axis=1)

        for step in range(1, steps + 1):
            network._backpropagate(*next(batches), loss, gradients)
            done = step / (steps + 1)
            schedule = min(done / _WARM_UP_SHARE, 1 - done)
            for piece in pieces:
                _update(piece, step, schedule)
            _shrink_rows(network.weights[0], sparsity * schedule * first_rate)
            _shrink_rows(network.direct, sparsity * schedule * _RATE)
        return _views(state[0].copy(), sizes)

    def _activations(self, inputs: Floats) -> list[Floats]:
        layers = [inputs]
        for weights, biases in zip(self.weights, self.biases, strict=True):
            sums = layers[-1] @ weights
            sums += biases
            layers.append(sums if weights is self.weights[-1] else np.maximum(sums, 0, out=sums))
        layers[-1] += inputs @ self.direct
        return layers

    def _backpropagate(self, inputs: Floats, truths: Truths, loss: LossGradient, into: "Perceptron") -> None:
        *layers, outputs = self._activations(inputs)
        errors: Floats = (loss(outputs, truths) / len(truths)).astype(np.float32)
        # Subnormal numbers are very slow, and a sure answer's errors would lead to them.
        errors[np.abs(errors) < 1e-10] = 0
        into.direct[:] = inputs.T @ errors
        for depth in reversed(range(len(layers))):
            into.weights[depth][:] = layers[depth].T @ errors
            errors.sum(axis=0, out=into.biases[depth])
            if depth:
                errors = errors @ self.weights[depth].T
                errors *= layers[depth] > 0


def _update(state: Floats, step: int, schedule: float) -> None:
    """Takes a step of AdamW in place."""
    weights, gradient, rates, decays, mean, square = state
    mean *= _MOMENTUM
    mean += gradient
    gradient *= gradient
    square *= _SQUARE_DECAY
    square += gradient
    # The floor and the flush keep these clear of subnormal numbers.
    square += 1e-14
    if step % _STEPS_BETWEEN_FLUSHES == 0:
        for own in (mean, weights):
            own[np.abs(own) < 1e-20] = 0
    change = np.divide(mean, np.sqrt(square, out=gradient), out=gradient)
    change *= (1 - _MOMENTUM) * ((1 - _SQUARE_DECAY**step) / (1 - _SQUARE_DECAY)) ** 0.5
    change += decays * weights
    change *= rates
    change *= schedule
    weights -= change


def _shrink_rows(weights: Floats, amount: float) -> None:
    """Lowers each row's root mean square by `amount`, or to zero: the proximal step of the group lasso."""
    sizes = np.sqrt(np.einsum("ij,ij->i", weights, weights) / weights.shape[1] + 1e-20)
    weights *= np.maximum(1 - amount / sizes, 0)[:, None]


def _views(flat: Floats, sizes: list[tuple[int, ...]]) -> Perceptron:
    ends = np.cumsum([(1 + fan) * width for fan, width in sizes])
    *layers, direct = [
        own.reshape(-1, width) for own, (_, width) in zip(np.split(flat, ends[:-1]), sizes, strict=True)
    ]
    return Perceptron(tuple(layer[1:] for layer in layers), tuple(layer[0] for layer in layers), direct[1:])
