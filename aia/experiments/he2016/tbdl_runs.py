"""For TB;DL: the methods trained with each seed, and what each did with the test images."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.parts import Batch
from aia.core.replay import keep_buying
from aia.core.state import STOP, Policy, State
from aia.experiments.he2016.tbdl_data import GRID, Features, People
from aia.experiments.he2016.tbdl_static import CENTRE_OUTWARDS, static_family
from aia.experiments.run import Run
from aia.experiments.training import with_problem, with_seed
from aia.frontier.runs import Runs
from aia.options.training import TrainOptions
from aia.policies.baselines import FixedOrder
from aia.policies.families import Plan
from aia.policies.selector import Selector
from aia.runtime.executor import Executor
from aia.training.trainer import Training

DEFAULT, PUBLISHED, UNIFORM = "default method", "published algorithm", "published, uniform costs"
OWN_ROLLOUTS = "published, learned roll-outs"
_PAPER_LAMBDAS = (3.5, 2.0, 1.0, 0.0)
# Between 1 and 0 lies most of our frontier.
_LAMBDAS = (3.5, 2.0, 1.0, 0.25, 0.0)
COMPARED_AT = (2, 3, 5, 9)
_FINE_LAMBDAS = (0.7, 0.5, 0.35, 0.17, 0.1, 0.05, 0.02)


@dataclass(frozen=True)
class Point:
    """What one lambda's policy did. Each array has a row for each seed."""

    # Of each test image.
    right: Floats
    counts: Floats
    # The accuracy of its predictor after each number of patches, if it may not stop: in its own order, and from
    # the centre outwards. They tell what choosing brings from what stopping brings.
    in_own_order: Floats
    from_centre: Floats
    # Of the images that had each patch bought, as a grid.
    shares: Floats

    @staticmethod
    def stacked(seeds: "list[Point]") -> "Point":
        return Point(*map(np.concatenate, zip(*(vars(seed).values() for seed in seeds), strict=True)))


Curve = dict[float, Point]
# By number of patches, which test images are right. No chance is involved in training these.
Static = dict[int, Floats]


@dataclass(frozen=True)
class Measured:
    lambdas: tuple[float, ...]
    curves: dict[str, Curve]
    static: Static
    penultimate: Static


def train_and_test(data: People, given: Run) -> Measured:
    lambdas = _PAPER_LAMBDAS if given.quick else _LAMBDAS
    paper: TrainOptions = {"paper": True, "engine": "csoaa", "lam": lambdas}
    methods: dict[str, TrainOptions] = {
        DEFAULT: {"predictor": "pooled", "lam": (*_LAMBDAS, *_FINE_LAMBDAS)},
        PUBLISHED: paper,
        OWN_ROLLOUTS: paper | {"rollout": "learn"},
        UNIFORM: paper,
    }
    steps = {}
    for name, options in methods.items():
        for seed in given.seeds:
            training = with_seed(given, data.training, seed).with_options(options)
            training = replace(training, executor=Executor(), checkpoints=given.checkpoints(name, seed))
            if name == UNIFORM:
                training = with_problem(training, search=replace(training.problem.search, uniform_costs=True))
            steps[name, seed] = partial(_one_method, training, data.test)
    tested = given.steps("Training the policies", steps)

    def static(features: Callable[[], Features]) -> Callable[[], Static]:
        return partial(_static, features, data.test.labels)

    scores, penultimate = given.steps(
        "Training the static families",
        {("scores",): static(partial(replace, data.scores)), ("penultimate",): static(data.penultimate)},
    ).values()
    curves = {
        name: {
            lam: Point.stacked([tested[name, seed][lam] for seed in given.seeds])
            for lam in tested[name, given.seed]
        }
        for name in methods
    }
    return Measured(lambdas, curves, scores, penultimate)


def _one_method(training: Training, test: Batch) -> Curve:
    trained, most = training.learn(training.rows), max(COMPARED_AT)
    runs = Runs(test.items, training.problem.order, trained.predictors)

    def never_stopping(plan: Plan) -> Floats:
        policy: Policy = (
            replace(plan.policy, may_stop=False)
            if plan.chooser is None and isinstance(plan.policy, Selector)
            else keep_buying
        )

        def until_most(state: State) -> Ints:
            return np.where(state.count < most, policy(state), STOP)

        beliefs = runs.paths(replace(plan, policy=until_most)).beliefs.reshape(len(test), most + 1, -1)
        accuracies: Floats = (beliefs.argmax(axis=2) == test.labels[:, None]).mean(axis=0)
        return accuracies

    curve, centre = {}, FixedOrder(CENTRE_OUTWARDS)
    for lam in reversed(trained.learned.trained_settings()):
        plan = trained.learned.plan(lam)
        paths = runs.paths(plan)
        bought = np.bincount(paths.bought(), minlength=len(GRID)).reshape(GRID.rows, GRID.columns)
        measures = (
            paths.outcome().belief.argmax(axis=1) == test.labels,
            paths.counts,
            never_stopping(plan),
            never_stopping(replace(plan, chooser=centre)),
            bought / len(test),
        )
        curve[lam] = Point(*(np.array([own], float) for own in measures))
    return curve


def _static(features: Callable[[], Features], truth: Ints) -> Static:
    own = features()
    return static_family(own.train, own.labels, own.test, truth)
