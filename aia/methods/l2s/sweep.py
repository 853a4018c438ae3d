"""Trains a selector for each lambda, over one shared predictor."""

from functools import partial

import numpy as np

from aia.core.arrays import Floats
from aia.core.loop import Paths
from aia.core.parts import Batch
from aia.core.state import Chooser
from aia.methods.l2s.engines import train_selectors, uses_recorded_paths
from aia.methods.l2s.episodes import SelectorBatch
from aia.methods.l2s.learner import SelectorLearner
from aia.methods.problem import Problem
from aia.policies.families import Selectors
from aia.runtime.executor import Executor
from aia.runtime.progress import stage

_LAMBDAS = 12
EPISODES = 5_000
_MOST_PASSES = 10


def prohibitive_lambda(problem: Problem, batch: Batch, paths: Paths) -> float:
    """Returns the lambda above which buying does not pay: the best fall in loss per share of cost on any prefix."""
    labels = batch.labels[: len(paths.counts)]
    start = problem.target.loss.observed(paths.outcome(0 * paths.counts).belief, labels).mean()
    steepest = 0.05 * problem.target.loss.span
    for count in range(1, min(paths.counts.max(), 32) + 1):
        outcome = paths.outcome(np.minimum(paths.counts, count))
        fall = start - problem.target.loss.observed(outcome.belief, labels).mean()
        steepest = max(steepest, fall / max(outcome.spent.mean() / problem.full_cost, 1e-6))
    return float(steepest)


def lambdas_to_train(problem: Problem, prohibitive: float) -> Floats:
    """Returns the lambdas that the user gave, or else 0 and a geometric series below the prohibitive one."""
    spread = prohibitive * np.geomspace(0.008, 0.6, _LAMBDAS - 1)
    return np.unique(problem.search.lambdas or [0.0, *(float(f"{lam:.2g}") for lam in spread)])


def sweep(
    problem: Problem,
    batch: SelectorBatch,
    prohibitive: float,
    chooser: Chooser | None = None,
    episodes: int = EPISODES,
) -> Selectors:
    """Runs Algorithm 2 for every lambda, on about `episodes` episodes each, and returns the family of selectors."""
    passes = int(np.clip(round(episodes / len(batch.labels)), 1, _MOST_PASSES))
    lambdas = lambdas_to_train(problem, prohibitive)
    # Along recorded paths the selectors share most of their work, and end before a worker process would start.
    together = uses_recorded_paths(problem.search, batch.space)
    executor = Executor() if together else problem.executor
    groups = [lambdas.tolist()] if together else lambdas[:, None].tolist()
    weights = []
    with stage("Learning when to stop", len(lambdas), "lambdas") as advance:
        for learned in executor.map(partial(_learn_weights, problem, batch, passes), groups):
            weights.append(learned)
            advance(len(learned))
    return Selectors(
        problem.features,
        lambdas,
        np.concatenate(weights),
        (0,) * len(lambdas),
        chooser,
        problem.full_cost,
        prohibitive,
        batch.buys_first_part,
    )


def _learn_weights(problem: Problem, batch: SelectorBatch, passes: int, lambdas: list[float]) -> Floats:
    learner = SelectorLearner.of(problem, batch.space, lambdas, passes * len(batch.labels))
    train_selectors(problem, [learner], [batch] * passes, problem.rng("selector"))
    return learner.average()
