"""Parts in their own order: a calibrated predictor, and selectors that decide only when to stop."""

from contextlib import nullcontext

import numpy as np

from aia.core.market import Market
from aia.core.replay import Replay
from aia.learning.l2s import Lesson, train_selector
from aia.learning.pretraining import fine_tune, fit_predictor
from aia.learning.problem import Problem, Rows, Trained
from aia.learning.roles import Roles
from aia.learning.subsets import random_prefixes
from aia.learning.sweep import EPISODES, prohibitive_lambda, sweep


def train_sequential(problem: Problem, rows: Rows) -> Trained:
    roles = Roles.assign(rows)
    # VW keeps one core busy here, so the workers of the sweep can start on the others.
    with problem.executor.warming_up(train_selector) if roles.folds is None else nullcontext():
        fit = fit_predictor(problem, roles, random_prefixes)
    replay = Replay.of(Market(roles.policy.items, fit.held_out, problem.order))
    prohibitive = prohibitive_lambda(problem, roles.policy, replay.paths)
    # Stopping is all that this policy does, and it gains from a second and a third look at its rows.
    episodes = int(np.clip(3 * len(roles.policy), EPISODES, 3 * EPISODES))
    selectors = sweep(problem, Lesson.along(replay, roles.policy), prohibitive, episodes=episodes)
    if roles.folds is not None:
        return Trained((fit.predictor(),), selectors, None, roles.validation, (fit.held_out,))
    if fit.learner.online:
        # The selectors are done with their rows, so the predictor can have them.
        fine_tune(fit.learner, roles.policy, random_prefixes, problem.rng("fine-tuning"))
    predictors = (fit.predictor(),)
    return Trained(predictors, selectors, None, roles.validation, predictors)
