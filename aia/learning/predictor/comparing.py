"""Which of several predictors answers best from partial inputs that it has not seen."""

import numpy as np

from aia.core.environment import Environment
from aia.core.state import NOTHING
from aia.learning.predictor.fitting import fit_predictor
from aia.learning.predictor.subsets import random_subsets
from aia.learning.problem import Problem, Rows
from aia.learning.splits import Splits

_DRAWS = 4
_WHOLE_SHARE = 0.25


def held_out_fit(problem: Problem, rows: Rows, name: str) -> float:
    """The mean log-likelihood of the validation rows. Problems of one seed are judged on the same subsets."""
    splits = Splits.assign(rows)
    fit = fit_predictor(problem, splits, random_subsets, f"candidate {name}")
    rng, total = problem.rng("candidates"), 0.0
    for _ in range(_DRAWS):
        subsets = random_subsets(splits.validation, _WHOLE_SHARE, rng)
        environment = Environment(splits.validation.items, fit.held_out, problem.order)
        at_hand = np.where(subsets.acquired, np.arange(subsets.acquired.shape[1]), NOTHING)
        belief = environment.start(subsets.rows, at_hand).belief
        total += float(problem.target.log_likelihood(belief, subsets.labels).mean())
    return total / _DRAWS
