"""One-vs-rest logistic regression on imputed columns: one classifier, or one for each common set of acquired parts."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.losses import safe_log
from aia.core.storage import storable
from aia.predictors.base import DensePredictor, Shape
from aia.predictors.classical.standardiser import Standardiser, mean_imputed
from aia.predictors.classical.window import Examples, WindowLearner
from aia.tasks.dense import fingerprints

# Indicators and copied columns make the sample covariance singular.
_COVARIANCE_JITTER = 1e-2
_CELLS_AT_ONCE = 4_000_000
_FOLDS = 3
_SEARCH_EXAMPLES = 3_000
# C is a power of ten between these.
_LOWEST, _FIRST, _HIGHEST = -4, -1, 2
# A fit ends when no weight's gradient is above this, in units of about one standard error.
_TOLERANCE = 0.5
_MOST_STEPS = 100
# As a share of the penalty on the other weights.
_BIAS_PENALTY = 0.1
# The largest log-odds, which keeps their exponential within single precision.
_SUREST = 30


@storable("logistic-predictor")
@dataclass(frozen=True)
class LogisticPredictor(DensePredictor):
    standardiser: Standardiser
    covariance: Floats | None  # None for mean imputation
    subsets: Bools  # the set of acquired parts that each classifier is for
    weights: Floats  # of each classifier

    def probabilities(self, evidence: Floats) -> Floats:
        features = _imputed(self.standardiser(self.layout.values(evidence)), self.covariance)
        if len(self.subsets) == 1:
            return class_probabilities(features, self.weights[0])
        nearest = nearest_subset(self.layout.flags(evidence) > 0, self.subsets)
        found = np.empty((len(evidence), self.weights.shape[2]))
        for place, weights in enumerate(self.weights):
            found[nearest == place] = class_probabilities(features[nearest == place], weights)
        return found


class LogisticLearner(WindowLearner):
    follows_policy = True

    def __init__(self, shape: Shape, classifiers: int = 1, gaussian: bool = False) -> None:
        super().__init__(shape)
        self._gaussian = gaussian
        self._penalties = [PenaltySearch(shape.classes) for _ in range(classifiers)]
        self._searched_at = 0

    def fit(self, examples: Examples) -> LogisticPredictor:
        standardiser = Standardiser.fit(self.layout, examples.values)
        whole = standardiser(examples.values)
        covariance = covariance_of(whole) if self._gaussian else None
        observed = examples.acquired[:, self.layout.part_of_column[standardiser.columns]]
        features = _imputed(np.where(observed, whole, np.nan), covariance)

        firsts, _, counts = distinct_masks(examples.acquired)
        subsets = examples.acquired[firsts[np.argsort(-counts, kind="stable")[: len(self._penalties)]]]
        nearest = nearest_subset(examples.acquired, subsets)
        # The search costs more than the fit, so it waits until half of the examples are new.
        if outdated := self.seen - self._searched_at >= len(examples.labels) / 2:
            self._searched_at = self.seen
        items, weights = fingerprints(examples.values), []
        for place, penalty in enumerate(self._penalties[: len(subsets)]):
            own = np.flatnonzero(nearest == place)
            x, y = features[own], examples.labels[own]
            if outdated:
                penalty.search(x, y, items[own])
            weights.append(fit_weights(x, y, self.shape.classes, penalty.c))
        return LogisticPredictor(self.layout, standardiser, covariance, subsets, np.array(weights))


def nearest_subset(acquired: Bools, subsets: Bools) -> Ints:
    """Returns each row's nearest subset by Hamming distance. A tie goes to the earlier, more frequent one."""
    nearest: Ints = (acquired[:, None] != subsets).sum(axis=2).argmin(axis=1)
    return nearest


def _imputed(features: Floats, covariance: Floats | None) -> Floats:
    return mean_imputed(features) if covariance is None else gaussian_imputed(features, covariance)


def covariance_of(features: Floats) -> Floats:
    filled = mean_imputed(features).astype(np.float64)
    return filled.T @ filled / len(filled) + _COVARIANCE_JITTER * np.eye(filled.shape[1])


def gaussian_imputed(features: Floats, covariance: Floats) -> Floats:
    """Replaces each NaN with its mean given the row's observed features: C' A^-1 x, in equation 5.

    >>> gaussian_imputed(np.array([[2.0, np.nan]]), np.array([[1.0, 0.5], [0.5, 1.0]])).tolist()
    [[2.0, 1.0]]
    """
    observed = ~np.isnan(features)
    counts = observed.sum(axis=1)
    solved = np.zeros(features.shape)
    for count in np.unique(counts[(counts > 0) & (counts < features.shape[1])]):
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, min(len(alike), 1 + len(alike) * count**2 // _CELLS_AT_ONCE)):
            columns = np.nonzero(observed[rows])[1].reshape(len(rows), count)
            # A policy visits few subsets, so most rows share their A.
            firsts, subset, _ = distinct_masks(observed[rows])
            inverses = np.linalg.inv(covariance[columns[firsts, :, None], columns[firsts, None, :]])
            at = rows[:, None], columns
            solved[at] = (inverses[subset] @ features[at][:, :, None])[:, :, 0]
    return np.where(observed, features, solved @ covariance)


def distinct_masks(masks: Bools) -> tuple[Ints, Ints, Ints]:
    """Returns the index, inverse and counts that `np.unique` would give for the rows of a boolean matrix."""
    packed = np.ascontiguousarray(np.packbits(masks, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    return np.unique(keys, return_index=True, return_inverse=True, return_counts=True)[1:]


def fit_weights(features: Floats, labels: Ints, classes: int, c: float) -> Floats:
    """Fits one-vs-rest classifiers, and returns a column of weights for each class. The last row is the bias.

    The objective is LIBLINEAR's. Solving for all classes together takes two matrix products a step, which is several
    times as fast as calling LIBLINEAR for each class.
    """
    from scipy.optimize import minimize

    inputs = np.hstack([features, np.ones((len(labels), 1))], dtype=np.float32)
    truth = (labels[:, None] == np.arange(classes)).astype(np.float32)
    penalties = np.append(np.ones(features.shape[1]), _BIAS_PENALTY)[:, None] / c
    shares = (truth.sum(axis=0) + 1 / classes) / (len(labels) + 1)
    # In these units the loss is about equally curved along every weight, so that fewer steps are needed.
    units = (np.einsum("nd,nd->d", inputs, inputs)[:, None] * shares * (1 - shares) + penalties) ** -0.5
    start = np.zeros(units.shape)
    start[-1] = np.log(shares / (1 - shares))

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(units.shape) * units
        logits = inputs @ weights.astype(np.float32)
        odds = np.exp(logits.clip(-_SUREST, _SUREST))
        losses = np.maximum(np.log(1 + odds), logits) - truth * logits
        gradient = ((odds / (1 + odds) - truth).T @ inputs).T + penalties * weights
        return losses.sum(dtype=np.float64) + (penalties * weights**2).sum() / 2, (gradient * units).ravel()

    options = {"maxiter": _MOST_STEPS, "gtol": _TOLERANCE}
    found = minimize(loss_and_gradient, (start / units).ravel(), jac=True, method="L-BFGS-B", options=options)
    weights: Floats = found.x.reshape(units.shape) * units
    return weights


def class_probabilities(features: Floats, weights: Floats) -> Floats:
    """Returns the classes' sigmoids, normalised to sum to 1 as LIBLINEAR does."""
    sigmoids: Floats = 1 / (1 + np.exp(-(features @ weights[:-1] + weights[-1]).clip(-50, 50)))
    sigmoids /= sigmoids.sum(axis=1, keepdims=True)
    return sigmoids


class PenaltySearch:
    """Chooses the inverse penalty C by cross-validation on a sample, searching locally from the previous choice."""

    def __init__(self, classes: int) -> None:
        self._classes = classes
        self._power = _FIRST

    @property
    def c(self) -> float:
        return 10.0**self._power

    def search(self, features: Floats, labels: Ints, items: Ints) -> None:
        """Updates C. `items` is a hash of each example's item, which keeps an item's subsets in one fold."""
        # Whole items rather than scattered examples, so that each is repeated as often as in the full fit.
        share = min(1.0, _SEARCH_EXAMPLES / len(labels))
        sample = np.flatnonzero(items // _FOLDS % 1000 < 1000 * share)
        features, labels, folds = features[sample], labels[sample], items[sample] % _FOLDS

        @cache
        def log_loss(power: int) -> float:
            total = 0.0
            for fold in np.unique(folds):
                held = folds == fold
                weights = fit_weights(features[~held], labels[~held], self._classes, 10.0**power)
                found = class_probabilities(features[held], weights)
                total -= safe_log(found[np.arange(len(found)), labels[held]]).sum()
            return total

        best = self._power
        for step in (1, -1):
            while _LOWEST <= best + step <= _HIGHEST and log_loss(best + step) < log_loss(best):
                best += step
        self._power = best
