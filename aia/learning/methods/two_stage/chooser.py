"""Learns the chooser: VW regresses each part's worth on the state, from purchases tried on training rows."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Bools, Floats
from aia.core.environment import Environment
from aia.core.parts import Batch, TaskPredictor
from aia.core.state import Chooser
from aia.learning.methods.two_stage.cuts import find_cuts
from aia.learning.methods.two_stage.trials import Trials, explore, try_purchases
from aia.learning.problem import Problem
from aia.policies.chooser import ChooserInputs, LookAheadChooser
from aia.runtime.progress import with_progress
from aia.vw.csoaa import CostSensitive

_RATE = 0.1
# A trial takes longer the more parts there are, so this is divided by the cube root of their number.
_TRIALS = 600_000
_MOST_TRIALS = 280_000
_TRIALS_PER_STATE = 11
_STATES_PER_ROW = 12
_PASSES = 2
_FEWEST_UPDATES = 12_000
_SNAPSHOTS = 4


@dataclass(frozen=True)
class _Round:
    """Of policy iteration. Each looks one purchase further ahead than the one before."""

    # Of all the trials.
    share: float
    exploration: float


_ROUNDS = _Round(0.25, 0.5), _Round(0.3, 0.25), _Round(0.45, 0.1)


def learn_chooser(
    problem: Problem, batch: Batch, predictor: TaskPredictor, first: Chooser
) -> LookAheadChooser:
    """Starts on the states that `first` reaches, and goes on with its own."""
    rng, environment = problem.rng("chooser"), Environment(batch.items, predictor, problem.order)
    purchases = min(_TRIALS / problem.order.slots ** (1 / 3), _MOST_TRIALS)
    count = min(purchases / _TRIALS_PER_STATE, _STATES_PER_ROW * len(batch))
    chooser: LookAheadChooser | None = None
    history: list[Trials] = []
    for round in with_progress(_ROUNDS, "Learning what to buy", "rounds"):
        states = explore(environment, chooser or first, int(round.share * count), round.exploration, rng)
        history.append(
            try_purchases(environment, problem.target, states, int(round.share * purchases), chooser, rng)
        )
        trials = Trials.concatenate(history)
        inputs = ChooserInputs(problem.features, *find_cuts(problem.features, trials))
        seen = inputs(trials.states)
        tells = _regress(seen, trials.told, trials.tried, rng)
        latest = slice(len(history[0].states), None)
        opens = (
            _regress(seen[latest], trials.opened[latest], trials.tried[latest], rng) if chooser else 0 * tells
        )
        chooser = LookAheadChooser(inputs, tells, opens)
    assert chooser
    return chooser


def _regress(inputs: Floats, worths: Floats, tried: Bools, rng: np.random.Generator) -> Floats:
    """The mean of VW's weights over the second half of its passes, which is far steadier than the last."""
    # A bias would not shrink with the doubt, and so would decide the order wherever the answer is nearly certain.
    learner = CostSensitive(tried.shape[1], inputs.shape[1], 0, _RATE, bias=False)
    scale = max(float(worths[tried].std()), 1e-9) * 4
    useful = np.flatnonzero(tried.any(axis=1))
    lines = learner.labelled(inputs[useful], -worths[useful] / scale, tried[useful])
    passes = int(np.clip(_FEWEST_UPDATES // len(useful), _PASSES, 8))
    early, late = np.array_split(np.concatenate([rng.permutation(len(useful)) for _ in range(passes)]), 2)
    learner.learn(lines.take(early))
    snapshots = []
    for piece in np.array_split(late, _SNAPSHOTS):
        learner.learn(lines.take(piece))
        snapshots.append(learner.weights()[1:])
    weights: Floats = -scale * np.array(snapshots, np.float64).mean(axis=0)
    return weights
