"""Draft predictors: quick fits on random subsets of parts, used to train policies and to choose a kind of predictor."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from aia.core.arrays import Floats
from aia.core.parts import Subsets
from aia.methods.predictor_fitting import fit_predictor, slices, with_head
from aia.methods.problem import Problem
from aia.methods.splits import FOLDS, Splits, at_most
from aia.methods.subsets import random_subsets
from aia.predictors.base import Scorer
from aia.predictors.blend import BlendPredictor
from aia.predictors.head import ScorerWithHead
from aia.predictors.out_of_fold import OutOfFold
from aia.predictors.trees import TreePredictor, Trees

# From this many rows on, two folds are enough for a draft.
_HALVED_FROM = 1500
_MOST_ROWS = 100_000
_JUDGED_SUBSETS = 12_000
_MOST_DRAWS = 4
_WHOLE_SHARE = 0.25
_BOOSTING_SHARES = (0.2, 0.3, 0.45, 0.67)
# The final trees see more rows than a draft's, or fewer kinds of subset, and so can take more rounds.
_BOOSTING_MARGIN = 1.5


def fit_draft(problem: Problem, splits: Splits, name: str = "draft predictor") -> ScorerWithHead:
    """Fits a draft predictor whose predictions for the policy and validation rows are out of sample."""
    if splits.folds is not None and len(splits.predictor) >= _HALVED_FROM:
        splits = replace(splits, folds=(splits.folds >= FOLDS // 2).astype(np.int64))
    else:
        splits = replace(splits, predictor=at_most(splits.predictor, _MOST_ROWS))
    return fit_predictor(problem, splits, random_subsets, name, draft=True).held_out


def held_out_log_likelihoods(problem: Problem, splits: Splits, draft: Scorer | ScorerWithHead) -> Floats:
    """Returns each validation row's mean log-likelihood over random subsets of parts, which the seed fixes."""
    rng, batch = problem.rng("candidates"), splits.validation

    def judged(subsets: Subsets) -> Floats:
        return problem.target.log_likelihood(draft.belief(draft.summarise(subsets)), subsets.labels)

    draws = range(int(np.clip(_JUDGED_SUBSETS // len(batch), 1, _MOST_DRAWS)))
    shown = (random_subsets(batch, _WHOLE_SHARE, rng) for _ in draws)
    fits: Floats = np.mean([np.concatenate(list(map(judged, slices(subsets)))) for subsets in shown], axis=0)
    return fits


def with_best_boosting(
    problem: Problem, splits: Splits, draft: ScorerWithHead
) -> tuple[float, ScorerWithHead]:
    """Returns the share of the usual boosting rounds that fits held-out rows best, and the draft cut to that share.

    On noisy labels the usual number overfits, and where the rule is simple it wastes time.
    """
    whole = draft.scorer
    scorers = whole.scorers if isinstance(whole, OutOfFold) else [whole]
    if not isinstance(scorers[0], TreePredictor | BlendPredictor) or scorers[0].trees is None:
        return 1.0, draft

    def changed(change: Callable[[Any], Scorer]) -> Scorer:
        return (
            replace(whole, scorers=list(map(change, scorers)))
            if isinstance(whole, OutOfFold)
            else change(whole)
        )

    def fit_with(share: float) -> float:
        trees_alone = changed(lambda own: TreePredictor(own.layout, Trees(own.trees).first(share)))
        return float(held_out_log_likelihoods(problem, splits, trees_alone).mean())

    if (share := _BOOSTING_MARGIN * max(_BOOSTING_SHARES, key=fit_with)) >= 1:
        return 1.0, draft
    shorter = changed(lambda own: replace(own, trees=Trees(own.trees).first(share)))
    rng = problem.rng("shorter draft")
    return share, with_head(problem, shorter, splits.policy, random_subsets, rng, cross_fitted=False)
