"""Pools a classifier's probabilities with the mixture's, which are often the better ones from a few parts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aia.core.arrays import Floats, Ints, softmax
from aia.core.layout import Layout
from aia.core.losses import safe_log
from aia.core.parts import Subsets
from aia.core.storage import storable
from aia.predictors.base import Summariser
from aia.predictors.head import lbfgs
from aia.predictors.mixture import MOST_HELD, JointModel

# The numbers of parts at which the weights are fitted. At the first, from the last, and from all parts, the
# classifier answers alone.
_KNOTS = np.array([0, 1, 3, 8, 20, 48, MOST_HELD])
# Naive Bayes is too sure of what it rules out, so the mixture's probabilities get this floor.
_FLOOR = 1e-4
# A classifier that is this sure is not second-guessed, which saves most of the mixture's time on long paths.
_SURE = 0.9995
# A ridge penalty, in units of rows, that shrinks towards the classifier alone.
_PENALTY = 5.0


@storable("with-mixture")
@dataclass(frozen=True)
class WithMixture:
    """A logarithmic opinion pool, whose weights depend on the number of parts held."""

    classifier: Summariser
    mixture: JointModel
    layout: Layout
    prior: Floats
    # By inner knot, the weight that is added to the classifier's evidence against the prior, and the mixture's.
    weights: Floats

    @staticmethod
    def unfitted(classifier: Summariser, mixture: JointModel, layout: Layout, prior: Floats) -> "WithMixture":
        return WithMixture(classifier, mixture, layout, prior, np.zeros((len(_KNOTS) - 2, 2)))

    def fitted(self, evidence: Floats, labels: Ints, rows: int) -> "WithMixture":
        """Fits the weights to held-out examples, which were drawn from `rows` independent rows."""
        early = self._counts(evidence) < _KNOTS[-1]
        evidence, truth = evidence[early], (np.arange(early.sum()), labels[early])
        logs = safe_log(self.classifier.belief(evidence))
        shares, opinions = self._shares(evidence), self._opinions(evidence, logs)
        penalty = _PENALTY * len(evidence) / rows

        def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
            errors = softmax(logs + np.einsum("no,onk->nk", shares @ flat.reshape(-1, 2), opinions))
            loss = -np.log(errors[truth] + 1e-300).sum() + penalty * flat @ flat / 2
            errors[truth] -= 1
            return loss, (shares.T @ np.einsum("nk,onk->no", errors, opinions)).ravel() + penalty * flat

        best = lbfgs(loss_and_gradient, self.weights.ravel(), maxiter=40, ftol=1e-6)
        return replace(self, weights=best.reshape(-1, 2))

    def blank(self, rows: Ints) -> Floats:
        return self.classifier.blank(rows)

    def observe(self, evidence: Floats, parts: Ints, content: Any) -> Floats:
        return self.classifier.observe(evidence, parts, content)

    def summarise(self, subsets: Subsets) -> Floats:
        return self.classifier.summarise(subsets)

    def belief(self, evidence: Floats) -> Floats:
        belief, weights = self.classifier.belief(evidence), self._shares(evidence) @ self.weights
        if len(rows := np.flatnonzero(weights.any(axis=1) & (belief.max(axis=1) < _SURE))):
            logs = safe_log(belief[rows])
            opinions = self._opinions(evidence if len(rows) == len(evidence) else evidence[rows], logs)
            belief[rows] = softmax(logs + np.einsum("no,onk->nk", weights[rows], opinions))
        return belief

    def _counts(self, evidence: Floats) -> Floats:
        counts: Floats = self.layout.flags(evidence).sum(axis=1)
        return counts

    def _shares(self, evidence: Floats) -> Floats:
        """Returns each inner knot's share in each row's weights."""
        counts = self._counts(evidence)
        places = np.interp(counts * (counts < self.layout.parts), _KNOTS, np.arange(len(_KNOTS)))
        shares: Floats = np.maximum(1 - np.abs(places[:, None] - np.arange(1, len(_KNOTS) - 1)), 0)
        return shares

    def _opinions(self, evidence: Floats, logs: Floats) -> Floats:
        mixed = (1 - _FLOOR) * self.mixture.posterior(evidence) + _FLOOR * self.prior
        opinions: Floats = np.array([logs, safe_log(mixed)]) - safe_log(self.prior)
        return opinions
