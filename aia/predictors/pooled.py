"""A logistic regression on pooled scores, for parts that each score the same classes, such as image patches.

Trees have to learn what a score means separately for every part. Here the parts share one set of coefficients and
differ only in a pooling weight, so a few thousand rows are enough.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from aia.core.arrays import Floats, Ints, offsets_of, softmax
from aia.core.errors import UsageError
from aia.core.layout import Layout
from aia.core.parts import Subsets
from aia.core.storage import storable
from aia.predictors.base import BufferedLearner, DensePredictor, Shape
from aia.predictors.head import lbfgs
from aia.predictors.linear import OnlineDenseLearner
from aia.vw.oaa import oaa_probabilities

_EXAMPLES = 16_000
_MOST_PASSES = 12
_MOST_CELLS = 30_000_000
# Ridge penalties, in units of rows: towards equal weights for the parts, and towards one score for each class.
_PART_PENALTY = 1.0
_MIXING_PENALTY = 30.0
_STEPS = 40
_BLOCKS = 4
_ONLINE_EXAMPLES = 8_000
# In the online learner's average, the first half of training counts for 0.5 to this power.
_AVERAGING_POWER = 3


@storable("score-units")
@dataclass(frozen=True)
class ScoreScaler:
    """Standardises scores, using each score's mean within each part and its standard deviation averaged over parts."""

    centres: Floats
    spreads: Floats

    @staticmethod
    def of(layout: Layout) -> "ScoreScaler":
        if np.ptp(layout.widths) or layout.categories.any():
            raise UsageError.of(
                "{--predictor pooled} needs parts that each hold the same numeric scores, in the same order. Group "
                "the columns that way in {--costs}, or choose another predictor."
            )
        quantiles = layout.quantiles.reshape(layout.parts, layout.widths[0], -1)[..., 1:-1].astype(np.float32)
        return ScoreScaler(quantiles.mean(axis=2), quantiles.std(axis=2).mean(axis=0) + np.float32(1e-6))

    def standard(self, parts: Ints, scores: Floats) -> Floats:
        """Standardises the scores of these parts. A missing score becomes 0."""
        standard: Floats = scores - self.centres.take(parts, 0)
        standard /= self.spreads
        standard[np.isnan(standard)] = 0
        return standard


@dataclass(frozen=True)
class _Observed:
    """The acquired parts of a batch with their standardised scores, concatenated row by row."""

    rows: Ints
    parts: Ints
    scores: Floats
    offsets: Ints

    @staticmethod
    def of(layout: Layout, scaler: ScoreScaler, evidence: Floats) -> "_Observed":
        rows, parts = np.divmod(np.flatnonzero(layout.flags(evidence) > 0), layout.parts)
        scores = layout.values(evidence).reshape(len(evidence), layout.parts, layout.widths[0])[rows, parts]
        scores = scaler.standard(parts, scores)
        return _Observed(rows, parts, scores, offsets_of(np.bincount(rows, minlength=len(evidence))))

    @cached_property
    def maxima(self) -> Floats:
        """Returns each score's maximum over a row's parts: one patch that shows a person outweighs many that do not."""
        maxima = np.zeros((len(self.offsets) - 1, self.scores.shape[1]), np.float32)
        # Rows of one size at a time, which is several times as fast as `reduceat`.
        sizes = np.diff(self.offsets)
        for size in np.unique(sizes[sizes > 0]):
            own = np.flatnonzero(sizes == size)
            maxima[own] = self.scores.take(self.offsets[own] + np.arange(size)[:, None], 0).max(axis=0)
        return maxima

    def sums(self, part_weights: Floats) -> tuple[Floats, Floats]:
        """Returns each row's sums of the weighted scores, and of the weights."""
        from scipy.sparse import csr_array

        count, weights = len(self.offsets) - 1, part_weights.astype(np.float32)[self.parts]
        total = np.bincount(self.rows, weights, count)[:, None].astype(np.float32)
        members = csr_array((weights, np.arange(len(weights)), self.offsets), shape=(count, len(weights)))
        return members @ self.scores, total

    def pooled(self, part_weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Returns the inputs of the regression, the scores' weighted means, and the sum of the weights."""
        sums, total = self.sums(part_weights)
        inputs = _inputs(sums, self.maxima, total)
        return inputs, inputs[:, : sums.shape[1]], total


def log_count(parts_seen: Floats) -> Floats:
    """Returns the factor by which a second copy of the pooled scores is multiplied.

    With more parts seen, a given mean is stronger evidence and a given maximum is weaker.
    """
    return np.log1p(parts_seen) - 1


def _inputs(sums: Floats, maxima: Floats, total: Floats) -> Floats:
    seen = log_count(total)
    plain = np.hstack([sums / np.maximum(total, 1e-9), maxima, np.ones_like(seen)])
    return np.hstack([plain, plain * seen])


@storable("pooled-predictor", scaler="units", part_weights="trust")
@dataclass(frozen=True)
class PooledPredictor(DensePredictor):
    """The pooled classifier. Its evidence carries running sums and maxima, so that a step adds only the new part."""

    scaler: ScoreScaler
    part_weights: Floats
    weights: Floats

    def blank(self, rows: Ints) -> Floats:
        return np.pad(super().blank(rows), ((0, 0), (0, 2 * self.layout.widths[0] + 1)))

    def observe(self, evidence: Floats, parts: Ints, content: Floats) -> Floats:
        after = super().observe(evidence, parts, content)
        sums, maxima, total = self._pools(after)
        counted = self.layout.flags(after)[np.arange(len(parts)), parts, None]
        scores, weights = self.scaler.standard(parts, content), counted * self.part_weights[parts, None]
        np.copyto(maxima, scores, where=(counted > 0) & ((total == 0) | (scores > maxima)))
        sums += weights * scores
        total += weights
        return after

    def summarise(self, subsets: Subsets) -> Floats:
        seen = _Observed.of(self.layout, self.scaler, evidence := super().summarise(subsets))
        sums, total = seen.sums(self.part_weights)
        return np.hstack([evidence, sums, seen.maxima, total], dtype=evidence.dtype)

    def probabilities(self, evidence: Floats) -> Floats:
        return softmax(_inputs(*self._pools(evidence)) @ self.weights)

    def _pools(self, evidence: Floats) -> tuple[Floats, Floats, Floats]:
        """Returns views of the sums of the weighted scores, their maxima, and the sum of the weights."""
        width = self.layout.widths[0]
        return evidence[:, -2 * width - 1 : -width - 1], evidence[:, -width - 1 : -1], evidence[:, -1:]


class PooledLearner(BufferedLearner):
    whole_share = 0.1

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self._scaler, self.room = ScoreScaler.of(self.layout), _MOST_CELLS // self.layout.columns
        self.passes = int(np.clip(_EXAMPLES // shape.rows, 1, _MOST_PASSES))

    def fit(self, inputs: Floats, labels: Ints) -> PooledPredictor:
        layout, truth = self.layout, np.eye(self.shape.classes, dtype=np.float32)[labels]
        seen = _Observed.of(layout, self._scaler, inputs)
        return PooledPredictor(layout, self._scaler, *_fit(seen, truth, layout.parts, self.passes))


@storable("online-pooled-predictor", scaler="units")
@dataclass(frozen=True)
class OnlinePooledPredictor(DensePredictor):
    scaler: ScoreScaler
    weights: Floats
    bias: Floats

    def probabilities(self, evidence: Floats) -> Floats:
        inputs = _evenly_pooled(self.layout, self.scaler, evidence)
        return oaa_probabilities(inputs @ self.weights + self.bias)


class OnlinePooledLearner(OnlineDenseLearner):
    """Trains VW's one-against-all on the pooled scores, with equal weights for the parts.

    Its predictor averages the weights over training (averaged SGD), since the last weights alone are noisy.
    """

    whole_share = 0.1

    def __init__(self, shape: Shape) -> None:
        assert shape.layout is not None
        self._scaler = ScoreScaler.of(shape.layout)
        super().__init__(shape, partial(_evenly_pooled, shape.layout, self._scaler))
        self.passes = int(np.clip(_ONLINE_EXAMPLES // shape.rows, 1, _MOST_PASSES))
        self._examples, self._average = 0, np.zeros_like(np.vstack(self.weights_and_bias()))

    def learn(self, subsets: Subsets) -> None:
        super().learn(subsets)
        before, self._examples = self._examples, self._examples + len(subsets.rows)
        kept = (before / max(self._examples, 1)) ** _AVERAGING_POWER
        self._average = kept * self._average + (1 - kept) * np.vstack(self.weights_and_bias())

    def predictor(self) -> OnlinePooledPredictor:
        # On a cluster the workers do the learning, and this learner only holds their merged weights.
        weights = self._average if self._examples else np.vstack(self.weights_and_bias())
        return OnlinePooledPredictor(self.layout, self._scaler, weights[:-1], weights[-1])


def _evenly_pooled(layout: Layout, scaler: ScoreScaler, evidence: Floats) -> Floats:
    return _Observed.of(layout, scaler, evidence).pooled(np.ones(layout.parts))[0]


def _fit(seen: _Observed, truth: Floats, parts: int, passes: int) -> tuple[Floats, Floats]:
    """Fits each part's pooling weight together with the coefficients of the softmax classifier.

    The coefficients are shrunk towards a learned combination of the matrices from `_weight_templates`.
    """
    templates = _weight_templates(seen.pooled(np.ones(parts))[1], truth)
    width, shape = seen.scores.shape[1], templates.shape[1:]
    penalties = np.full((shape[0], 1), _MIXING_PENALTY * passes)
    penalties[[2 * width, -1]] = 0.1

    def unpack(flat: Floats) -> tuple[Floats, Floats, Floats]:
        log_weights, multiples, rest = np.split(flat, [parts, parts + _BLOCKS])
        rest = rest.reshape(shape)
        return log_weights, rest, (np.tensordot(multiples, templates, 1) + rest).astype(np.float32)

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        log_weights, rest, weights = unpack(flat * steps)
        part_weights = np.exp(log_weights.clip(-10, 10))
        inputs, means, total = seen.pooled(part_weights)
        beliefs = softmax(inputs @ weights)
        errors = beliefs - truth
        by_weight = inputs.T @ errors
        by_plain, by_scaled = np.split(errors @ weights.T, 2, axis=1)
        by_mean = (by_plain[:, :width] + by_scaled[:, :width] * inputs[:, -1:]) / np.maximum(total, 1e-9)
        by_total = np.einsum("ij,ij->i", by_scaled, inputs[:, : 2 * width + 1]) / (1 + total[:, 0])
        by_total -= np.einsum("ij,ij->i", by_mean, means)
        by_member = np.einsum("ij,ij->i", by_mean[seen.rows], seen.scores) + by_total[seen.rows]
        pull = _PART_PENALTY * passes * log_weights
        loss = -np.log(np.einsum("ij,ij->i", beliefs, truth) + 1e-30).sum(dtype=np.float64)
        loss += ((penalties * rest**2).sum() + pull @ log_weights) / 2
        gradient = np.concatenate([
            part_weights * np.bincount(seen.parts, by_member, parts) + pull,
            np.tensordot(templates, by_weight, 2),
            (by_weight + penalties * rest).ravel(),
        ])  # fmt: skip
        return loss / len(truth), gradient * steps / len(truth)

    # A part's weight affects few rows, so it needs larger steps.
    steps = np.concatenate([np.full(parts, np.sqrt(parts)), np.ones(_BLOCKS + np.prod(shape))])
    start = np.zeros(len(steps))
    start[parts] = 1
    log_weights, _, weights = unpack(lbfgs(loss_and_gradient, start, maxiter=_STEPS) * steps)
    return np.exp(log_weights.clip(-10, 10)), weights


def _weight_templates(means: Floats, truth: Floats) -> Floats:
    """Returns the matrices that the coefficients are shrunk towards, one for each block of pooled inputs.

    Each has one nonzero entry per class: the sign of the correlation, at the score most correlated with that class.
    """
    width, classes = means.shape[1], np.arange(truth.shape[1])
    agreement = (means - means.mean(axis=0)).T @ truth / (means.std(axis=0)[:, None] + 1e-9)
    own = np.abs(agreement).argmax(axis=0)
    templates = np.zeros((_BLOCKS, 2 * (2 * width + 1), len(classes)))
    for template, first in zip(templates, (0, width, 2 * width + 1, 3 * width + 1), strict=True):
        template[first + own, classes] = np.sign(agreement[own, classes])
    return templates
