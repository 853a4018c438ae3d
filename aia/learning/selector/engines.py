"""Runs Algorithm 2 on the engine that --engine names.

Given one episode at a time and reference roll-outs, the two engines learn the same weights to the last bit.
With learned roll-outs they differ a little, since VW updates the policy between the steps of an episode.
"""

import numpy as np

from aia.core.arrays import Floats
from aia.learning.problem import Problem
from aia.learning.selector.algorithm import learn_to_search
from aia.learning.selector.episodes import SelectorData, stream_episodes
from aia.learning.selector.learner import SelectorLearner, Setup
from aia.learning.selector.vw_search import learn_in_vw_search
from aia.vw.search import search_flags

_VW_DEFAULT_RATE = 0.5
# For each unit of the loss that there is to save, since VW's steps do not shrink with the costs.
_RATE = 0.05
# A mixed roll-in has all but left the reference by the end: its share is then e to the minus this.
_MIXING_FOLDS = 8


def train_selector(problem: Problem, data: SelectorData, lam: float) -> Floats:
    rng, setup = problem.rng("selector"), _setup(problem, data)
    example = next(data.batches(rng)).space.start(np.arange(1))
    slots, in_vw = example.offer.parts.shape[1], problem.search.engine == "search"

    def at_once(seen: int) -> int:
        if in_vw:
            # With one slot all episodes take the same actions, so their states are worth computing together.
            return int(np.clip(seen // 8, 1, 64)) if slots == 1 else 1
        # The policy stands still within a batch, so batches are small while it still changes fast.
        return int(np.clip(seen // 2, 32, max(32, 1024 // slots)))

    selector = SelectorLearner(
        setup, example, search_flags(setup.rollout, setup.mixing_decay) if in_vw else ""
    )
    learn = learn_in_vw_search if in_vw else learn_to_search
    return learn(stream_episodes(problem, data, lam, at_once, rng), selector)


def _setup(problem: Problem, data: SelectorData) -> Setup:
    search, loss = problem.search, problem.target.loss
    decay = min(0.5, _MIXING_FOLDS / (data.passes * data.rows)) if search.rollin == "mix" else None
    at_stake = max(loss.expected(problem.target.prior[None])[0] / loss.span, 0.01)
    rate = _VW_DEFAULT_RATE if problem.published else _RATE * at_stake
    return Setup(problem.features, search.rollout, decay, search.uniform_costs, rate, problem.seed)
