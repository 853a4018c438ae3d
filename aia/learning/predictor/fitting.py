"""Training the predictor on partial inputs, and its head on held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aia.core.parts import Batch, Subsets, TaskPredictor
from aia.learning.predictor.passes import learn_from, slices, train_in_passes
from aia.learning.predictor.subsets import Sampler, nothing_bought
from aia.learning.predictor.variation import varied
from aia.learning.problem import Problem
from aia.learning.splits import Splits
from aia.predictors.base import AnyHead, Learner, Scorer
from aia.predictors.head import ScorerWithHead
from aia.predictors.ngram import NgramPredictor
from aia.predictors.out_of_fold import OutOfFold
from aia.runtime.progress import stage

_HEAD_EXAMPLES = 24_000
_HEAD_WHOLE_SHARE = 0.15


@dataclass(frozen=True)
class Fit:
    learner: Learner
    head: AnyHead
    # Answers for the policy and validation rows, having seen none of them.
    held_out: ScorerWithHead
    final: Callable[[], Scorer]

    def predictor(self) -> TaskPredictor:
        return ScorerWithHead(self.final(), self.head)


def fit_predictor(problem: Problem, splits: Splits, sampler: Sampler, name: str = "predictor") -> Fit:
    """`Fit.predictor` gives what the model ships, and does the last of the work only if it is called."""
    rng, sampler = problem.rng(name), varied(sampler, problem.layout)
    scorer: Scorer
    if splits.folds is None:
        learner = train_in_passes(problem, splits.predictor, sampler, name)
        scorer, final = learner.predictor(), learner.predictor
    else:
        learner = problem.learner(len(splits.predictor))
        shown = [
            _shuffled(sampler(splits.policy, learner.whole_share, rng), rng) for _ in range(learner.passes)
        ]
        scorers = []
        folds = 1 + int(splits.folds.max())
        with stage(f"Training the {name}", folds, "folds") as advance:
            for fold in range(folds):
                partial = problem.learner(len(splits.predictor))
                learn_from(
                    partial, (some.take(np.flatnonzero(splits.folds[some.rows] != fold)) for some in shown)
                )
                scorers.append(partial.predictor())
                advance(1)
        scorer = OutOfFold(scorers, splits.folds)

        def final() -> Scorer:
            # Sums of word weights grow with more training, which would shift every threshold measured on the folds.
            if bags := [scorer for scorer in scorers if isinstance(scorer, NgramPredictor)]:
                return NgramPredictor.mean(bags)
            learn_from(learner, shown)
            return learner.predictor()

    head = _fit_head(problem, scorer, splits.policy, sampler, rng)
    return Fit(learner, head, ScorerWithHead(scorer, head), final)


def fine_tune(learner: Learner, batch: Batch, sampler: Sampler, rng: np.random.Generator) -> None:
    learn_from(
        learner, (_shuffled(sampler(batch, learner.whole_share, rng), rng) for _ in range(learner.passes))
    )


def _shuffled(subsets: Subsets, rng: np.random.Generator) -> Subsets:
    return subsets.take(rng.permutation(len(subsets.rows)))


def _fit_head(
    problem: Problem, scorer: Scorer, batch: Batch, sampler: Sampler, rng: np.random.Generator
) -> AnyHead:
    draws = int(np.clip(round(_HEAD_EXAMPLES / len(batch)) - 1, 1, 6))
    shown = [nothing_bought(batch), *(sampler(batch, _HEAD_WHOLE_SHARE, rng) for _ in range(draws))]
    evidence = np.concatenate([scorer.summarise(some) for subsets in shown for some in slices(subsets)])
    return problem.fit_head(*scorer.signals(evidence), np.concatenate([subsets.labels for subsets in shown]))
