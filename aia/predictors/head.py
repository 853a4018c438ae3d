"""The head, which calibrates a predictor's scores with a logistic regression that is fitted on held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from aia.core.arrays import Floats, Ints, softmax
from aia.core.parts import Subsets
from aia.core.storage import storable
from aia.predictors.base import AnyHead, Scorer

# With more classes there are too few rows for a weight between every two of them.
_MOST_MIXED_CLASSES = 16
# Ridge penalties, in units of examples, that shrink the head towards a plain rescaling of the scores.
_MIXING_PENALTY = 30.0
_SCALE_PENALTY = 0.3


@storable("head")
@dataclass(frozen=True)
class Head:
    scales: Floats  # one for each block of class scores
    mixing: Floats  # from every input to every class

    def __call__(self, blocks: list[Floats], others: Floats) -> Floats:
        # Laid out class by class, so that NumPy's inner loops run over the many rows.
        logits = self.mixing.T.dot(_inputs(blocks, others).T).T
        for scale, block in zip(self.scales, blocks, strict=True):
            logits += scale * block
        return softmax(logits)

    @staticmethod
    def fit(
        blocks: list[Floats],
        others: Floats,
        labels: Ints,
        penalty: float = _MIXING_PENALTY,
        scale_penalty: float = _SCALE_PENALTY,
    ) -> "Head":
        stacked = np.stack(blocks, dtype=np.float64)
        unchanged = np.eye(len(blocks))[0]
        scales = unchanged + _minimise(
            stacked[0],
            labels,
            np.einsum("ank,bnk->ab", stacked, stacked) / stacked.shape[2],
            scale_penalty,
            forward=lambda weights: np.tensordot(weights, stacked, 1),
            backward=lambda errors: np.tensordot(stacked, errors, 2),
            shape=(len(blocks),),
        )
        inputs = _inputs(blocks, others)
        mixing = _minimise(
            np.tensordot(scales, stacked, 1),
            labels,
            inputs.T @ inputs,
            penalty,
            forward=lambda weights: inputs @ weights,
            backward=lambda errors: inputs.T @ errors,
            shape=(inputs.shape[1], stacked.shape[2]),
        )
        return Head(scales, mixing)


def _inputs(blocks: list[Floats], others: Floats) -> Floats:
    mixed = blocks if blocks[0].shape[1] <= _MOST_MIXED_CLASSES else []
    # A large constant leaves the intercept all but unpenalised.
    return np.concatenate([*mixed, others, np.full((len(others), 1), 10.0)], axis=1, dtype=np.float64)


def lbfgs(
    loss_and_gradient: Callable[[Floats], tuple[float, Floats]], start: Floats, **options: float
) -> Floats:
    from scipy.optimize import minimize

    best: Floats = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    return best


def _minimise(
    base: Floats,
    labels: Ints,
    gram: Floats,
    penalty: float,
    forward: Callable[[Floats], Floats],
    backward: Callable[[Floats], Floats],
    shape: tuple[int, ...],
) -> Floats:
    """Minimises the penalised log loss of `base + forward(weights)`, whitening the nearly collinear inputs."""
    whiten = np.linalg.inv(np.linalg.cholesky(0.1 * gram + penalty * np.eye(len(gram)))).T
    truth = np.arange(len(labels)), labels

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        weights = whiten @ flat.reshape(shape)
        errors = softmax(base + forward(weights))
        loss = -np.log(errors[truth] + 1e-300).sum() + penalty * (weights**2).sum() / 2
        errors[truth] -= 1
        return loss, (whiten.T @ (backward(errors) + penalty * weights)).ravel()

    return whiten @ lbfgs(loss_and_gradient, np.zeros(shape).ravel(), maxiter=60, ftol=1e-5).reshape(shape)


@storable("calibrated")
@dataclass(frozen=True)
class ScorerWithHead:
    scorer: Scorer
    head: AnyHead

    @property
    def adds_up(self) -> bool:
        return bool(getattr(self.scorer, "adds_up", False))

    @property
    def remembers_rows(self) -> bool:
        return bool(getattr(self.scorer, "remembers_rows", False))

    def blank(self, rows: Ints) -> Floats:
        return self.scorer.blank(rows)

    def observe(self, evidence: Floats, parts: Ints, content: Any) -> Floats:
        return self.scorer.observe(evidence, parts, content)

    def summarise(self, subsets: Subsets) -> Floats:
        return self.scorer.summarise(subsets)

    def belief(self, evidence: Floats) -> Floats:
        return self.head(*self.scorer.signals(evidence))
