"""Learns the chooser: VW regresses each part's utility on the state, from purchases tried on training rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from aia.core.arrays import Bools, Floats
from aia.core.environment import Environment
from aia.core.parts import Batch, TaskPredictor
from aia.methods.problem import Problem
from aia.methods.two_stage.opening import better_opening
from aia.methods.two_stage.trials import Trials, explore, find_cuts, try_purchases
from aia.policies.chooser import ChooserInputs, UtilityChooser, stages
from aia.predictors.mixture import JointModel
from aia.runtime.progress import with_progress
from aia.vw.csoaa import CostSensitive

_RATE = 0.05
# A trial takes longer the more parts there are, so this is divided by the cube root of their number.
_TRIALS = 640_000
_MOST_TRIALS = 280_000
_TRIALS_PER_STATE = 8
_STATES_PER_ROW = 12
# For each round, its share of the trials and the chance of a random purchase on the way to them.
_ROUNDS = (0.2, 0.5), (0.35, 0.25), (0.45, 0.1)
_PASSES = 2
_FEWEST_UPDATES = 12_000
_SNAPSHOTS = 4
# The linear maps see only the features that are held most often: this many, or fewer among very many parts.
_MOST_KEPT_FEATURES, _MOST_KEPT_WEIGHTS = 128, 32_000
# One row in so many is kept from the linear maps, to weigh them against the mixture.
_ROWS_FOR_ONE_HELD_OUT = 5
_LEAST_NOISE = 0.01
# Where the trials show nothing, parts are still ranked by their estimates and prices.
_LEAST_TRUST = 0.01


def first_chooser(
    problem: Problem, mixture: JointModel | None, batch: Batch, predictor: TaskPredictor
) -> UtilityChooser:
    """Returns the chooser to start from, which follows the mixture alone."""
    nothing = np.empty(0, np.int64)
    inputs = ChooserInputs(problem.features, nothing, np.empty(0))
    start = Environment(batch.items, predictor, problem.order).start(np.arange(1))
    weights = np.zeros((2, inputs(start, nothing).shape[1], problem.order.slots))
    return UtilityChooser(inputs, nothing, weights, mixture, np.ones((2, 3)))


def learn_chooser(
    problem: Problem, batch: Batch, predictor: TaskPredictor, chooser: UtilityChooser
) -> UtilityChooser:
    """Improves a chooser by three rounds of policy iteration. Each looks one purchase further ahead."""
    environment = Environment(batch.items, predictor, problem.order)
    iteration = _ChooserIteration(problem, environment, problem.rng("chooser"))
    for share, exploration in with_progress(_ROUNDS, "Learning what to buy", "rounds"):
        chooser = iteration.improve(chooser, share, exploration)
        if len(iteration.history) > 1:
            chooser = replace(chooser, opening=better_opening(environment, chooser))
    return chooser


@dataclass(frozen=True)
class _ChooserIteration:
    problem: Problem
    environment: Environment
    rng: np.random.Generator
    history: list[Trials] = field(default_factory=list)

    def improve(self, previous: UtilityChooser, share: float, exploration: float) -> UtilityChooser:
        """Tries purchases along the chooser's paths, using `share` of all trials, and fits a new one to all."""
        problem, environment, rng = self.problem, self.environment, self.rng
        purchases = share * min(_TRIALS / problem.order.slots ** (1 / 3), _MOST_TRIALS)
        count = min(purchases / _TRIALS_PER_STATE, share * _STATES_PER_ROW * len(environment.items.sizes))
        states = explore(environment, previous, int(count), exploration, rng)
        # The first round has no learned utilities to look ahead with.
        looks_ahead = bool(self.history)
        self.history.append(
            try_purchases(environment, problem.target, states, int(purchases), previous, looks_ahead, rng)
        )

        trials = Trials.concatenate(self.history)
        acquired = problem.features.of_acquired(trials.states)
        most = min(_MOST_KEPT_FEATURES, _MOST_KEPT_WEIGHTS // problem.order.slots)
        kept = np.sort(np.argsort(-np.count_nonzero(acquired, axis=0), kind="stable")[:most])
        inputs = ChooserInputs(problem.features, *find_cuts(problem.features, acquired, trials))
        seen = inputs(trials.states, kept).astype(np.float32)
        late = np.arange(len(seen)) >= len(self.history[0].states)
        aside = (trials.states.rows % _ROWS_FOR_ONE_HELD_OUT == 0) & bool(previous.mixture)

        def regressed(utilities: Floats, used: Bools) -> Floats:
            return _regress(seen, utilities, trials.tried & used[:, None], rng)

        gains = regressed(trials.gains, ~aside)
        ahead = regressed(trials.look_ahead, late & ~aside) if looks_ahead else 0 * gains
        chooser = UtilityChooser(inputs, kept, np.array([gains, ahead]), previous.mixture, np.ones((2, 3)))
        if not aside.any():
            return chooser
        return replace(chooser, trust=_trust(chooser, trials.take(np.flatnonzero(aside)), late[aside], rng))


def _trust(chooser: UtilityChooser, trials: Trials, late: Bools, rng: np.random.Generator) -> Floats:
    """Weighs the chooser's estimates, alike for all parts, by trials that they were not fitted to (stacking).

    `late` marks the states whose look-ahead was measured.
    """
    tried, states = trials.tried, np.nonzero(trials.tried)[0]
    uncertainty, _ = chooser.inputs.features.target.uncertainty_features(trials.states.belief)
    # Gains are noisier where the answer is less certain.
    noise, by_stage = np.sqrt(uncertainty[states, 0] + _LEAST_NOISE), stages(trials.states.count)[states]

    def contrasts(values: Floats) -> Floats:
        """Only the differences between the parts on offer in one state matter to a choice."""
        means = (values * tried).sum(axis=1) / np.maximum(tried.sum(axis=1), 1)
        differences: Floats = (values[tried] - means[states]) / noise
        return differences

    def weights(estimates: list[Floats], measured: Floats, used: Bools) -> Floats:
        inputs = np.column_stack([stage * own for stage in by_stage.T for own in map(contrasts, estimates)])
        return _regress_non_negative(inputs[used], contrasts(measured)[used], rng).reshape(2, -1)

    *gains, look_ahead = chooser.estimates(trials.states)
    of_gains = weights(gains, trials.gains, np.ones(len(states), bool))
    of_look_ahead = weights([look_ahead], trials.look_ahead, late[states])
    return np.hstack([np.maximum(of_gains, _LEAST_TRUST), np.minimum(of_look_ahead, 1)])


def _regress_non_negative(inputs: Floats, utilities: Floats, rng: np.random.Generator) -> Floats:
    """Regresses utilities on a few inputs with VW, and leaves out each input that would get a negative weight."""
    weights, used = np.zeros(inputs.shape[1]), np.flatnonzero(inputs.any(axis=0))
    while len(used):
        gram = inputs[:, used].T @ inputs[:, used] / len(inputs)
        # The inputs are nearly collinear, and VW's few passes converge only once they are whitened.
        whiten = np.linalg.inv(np.linalg.cholesky(gram + 1e-3 * np.diag(gram.diagonal() + 1e-12))).T
        every = np.ones((len(inputs), 1), bool)
        found = whiten @ _regress(inputs[:, used] @ whiten / 4, utilities[:, None], every, rng)[:, 0] / 4
        if found.min() >= 0:
            weights[used] = found
            break
        used = used[found > 0]
    return weights


def _regress(inputs: Floats, utilities: Floats, tried: Bools, rng: np.random.Generator) -> Floats:
    """Regresses each slot's utility on the inputs with VW. Weights are averaged over the second half, for stability."""
    if not len(useful := np.flatnonzero(tried.any(axis=1))):
        return np.zeros((inputs.shape[1], tried.shape[1]))
    # A bias would not shrink with the uncertainty, and would decide the order wherever the answer is nearly certain.
    learner = CostSensitive(tried.shape[1], inputs.shape[1], 0, _RATE, bias=False)
    scale = max(float(utilities[tried].std()), 1e-9) * 4
    lines = learner.labelled(inputs[useful], -utilities[useful] / scale, tried[useful])
    passes = int(np.clip(_FEWEST_UPDATES // len(useful), _PASSES, 8))
    early, late = np.array_split(np.concatenate([rng.permutation(len(useful)) for _ in range(passes)]), 2)
    learner.learn(lines.take(early))
    snapshots = []
    for piece in np.array_split(late, _SNAPSHOTS):
        learner.learn(lines.take(piece))
        snapshots.append(learner.weights()[1:])
    weights: Floats = -scale * np.array(snapshots, np.float64).mean(axis=0)
    return weights
