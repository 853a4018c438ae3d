"""TB;DL's data and runs: VOC 2007 as patch scores, and what the dynamic and static policies do with them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Floats, Ints, owners
from aia.core.errors import AiaError
from aia.core.parts import Batch, TaskPredictor
from aia.core.replay import keep_buying
from aia.core.state import STOP, Policy, State
from aia.data.sources import Source, open_sources
from aia.experiments.driver import RunContext
from aia.experiments.registry import EXPERIMENTS
from aia.experiments.training import as_batch, read_rows, with_problem
from aia.frontier.runs import Runs
from aia.methods.l2s.published import train_jointly
from aia.methods.splits import at_most
from aia.policies.baselines import FixedOrder
from aia.policies.families import Plan
from aia.policies.selector import Selector
from aia.runtime.part_cache import PartCache
from aia.runtime.progress import quiet_logistic_regression
from aia.tasks.image.collection import ImageCollection
from aia.tasks.image.patches import EveryPatch, Grid, Patches
from aia.tasks.image.task import ScoredImageTask
from aia.training.trainer import Training

GRID = Grid(5, 5)
_LABEL = "person"
_QUICK_IMAGES = 400
# The sets to train and to test on, in order of preference.
_SPLITS = ("trainval", "test"), ("train", "val")
# The static model k takes the patches that are numbered k or lower (Figure 4).
_RINGS = np.array(
    [[7, 6, 6, 6, 7], [6, 5, 3, 5, 6], [6, 2, 1, 4, 6], [6, 5, 4, 5, 6], [7, 6, 6, 6, 7]]
).ravel()
CENTRE_OUTWARDS = np.argsort(_RINGS, kind="stable")
_INVERSE_PENALTIES = (1e-3, 1e-2, 1e-1)
_NO_PENALTY = 1e6
_FOLDS = 3
COMPARED_AT = (2, 3, 5, 9)


@dataclass(frozen=True)
class PatchFeatures:
    """The static family's inputs, of shape (images, patches, columns), and the training labels."""

    train: Floats
    labels: Ints
    test: Floats


@dataclass(frozen=True)
class People:
    training: Training
    test: Batch
    # The test images whose only persons are marked difficult.
    hard: Bools
    scores: PatchFeatures
    # The inputs of the patch classifier's last layer. They are large, so they are loaded where they are used.
    penultimate: Callable[[], PatchFeatures]
    encoder: str | None
    # The names of VOC's sets that are trained and tested on.
    sets: tuple[str, str] = _SPLITS[-1]


@dataclass(frozen=True)
class PolicyResult:
    """What one lambda's policy did with the test images. Each array has a row for each seed."""

    # For each image: whether the answer was right, its task loss, and the number of patches bought.
    right: Floats
    losses: Floats
    counts: Floats
    # By image and number of patches, whether its predictor is right if it may not stop: in its own order, and from
    # the centre outwards. They separate the gain of choosing from that of stopping.
    in_own_order: Floats
    from_centre: Floats
    # The share of the images that had each patch bought, as a grid.
    shares: Floats

    @staticmethod
    def stacked(seeds: "list[PolicyResult]") -> "PolicyResult":
        return PolicyResult(*map(np.concatenate, zip(*(vars(seed).values() for seed in seeds), strict=True)))

    def objective(self, lam: float) -> Floats:
        """Returns each image's objective: its loss, plus lambda times the share of the patches bought."""
        return self.losses + lam * self.counts / len(GRID)


Curve = dict[float, PolicyResult]
# For each number of patches, which test images are right. Training these takes no seed.
Static = dict[int, Floats]


@dataclass(frozen=True)
class EngineCheck:
    """How closely the two engines agree, when each trains the published algorithm on the same few images."""

    images: int
    # For each test image, whether both policies bought the same patches and gave the same answer.
    same: Floats
    # The mean number of patches that VW's policy bought.
    patches: float
    # The largest difference between their weights, as a share of the largest weight.
    weight_difference: float


def load_people(run: RunContext) -> People:
    (train_name, path), (test_name, test_path) = find_split(run.data)
    store = run.feature_store
    with (
        open_sources(path, {"image_set": train_name}) as train_set,
        open_sources(test_path, {"image_set": test_name}) as test_set,
    ):
        train, test = _labelled(train_set, run), _labelled(test_set, run)
        if not len(test):
            raise AiaError(
                f'The set "{test_name}" of {test_path} has no labelled images. {EXPERIMENTS["tbdl"].data}'
            )
        if run.quick:
            files = list(map(train.file, range(len(train))))
            images = pa.table({"image": files, _LABEL: train.columns[_LABEL]})
            training = read_rows(run, images, task="image", label=_LABEL, device=run.device)
        else:
            training = read_rows(
                run, path, task="image", label=_LABEL, image_set=train_name, device=run.device
            )
        task = training.training_set.task
        assert isinstance(task, ScoredImageTask) and isinstance(task.scorer, Patches)
        patches = task.scorer
        test_scores = patches.every_part(test, store)
        [cache] = store.features(train, [EveryPatch(patches.extractor, GRID)])

    labels, truth = ((np.array(own.columns[_LABEL]) == "1").astype(np.int64) for own in (train, test))
    scores = np.array([task.scores[key] for key in train.keys.tolist()]).reshape(len(train), len(GRID), -1)
    return People(
        training,
        as_batch(training, test_scores, truth),
        np.array([_LABEL in (names or "").split(",") for names in test.columns["difficult"]]),
        PatchFeatures(scores, labels, test_scores),
        partial(_penultimate, cache, train.keys, labels, test.keys),
        patches.describe().get("encoder"),
        (train_name, test_name),
    )


def find_split(paths: Sequence[Path]) -> list[tuple[str, Path]]:
    """Returns the name and the path of the training set, and then those of the test set."""

    def first_with(name: str) -> Path | None:
        for path in paths:
            with suppress(AiaError), open_sources(path, {"image_set": name}) as sources:
                if _LABEL in sources[0].tags:
                    return path
        return None

    for train_name, test_name in _SPLITS:
        if (test := first_with(test_name)) and (train := first_with(train_name)):
            if unused := [path for path in paths if path not in (train, test)]:
                raise AiaError(
                    f"{unused[0]} would not be used: it has no readable set of VOC 2007 that the others lack. "
                    f"{EXPERIMENTS['tbdl'].data}"
                )
            return [(train_name, train), (test_name, test)]
    raise AiaError(
        f"{' with '.join(map(str, paths))} is no VOCdevkit with a person class and sets to train and to test on. "
        f"{EXPERIMENTS['tbdl'].data}"
    )


def _labelled(sources: Sequence[Source], run: RunContext) -> ImageCollection:
    images = ImageCollection.gather(sources, [_LABEL, "difficult"], run.executor)
    labelled = np.flatnonzero([label is not None for label in images.columns[_LABEL]])
    return images.take(labelled[:_QUICK_IMAGES] if run.quick else labelled)


def _penultimate(cache: PartCache, train: Ints, labels: Ints, test: Ints) -> PatchFeatures:
    seen, unseen = (cache.get(keys).reshape(len(keys), len(GRID), -1) for keys in (train, test))
    return PatchFeatures(seen, labels, unseen)


def run_default(training: Training, test: Batch) -> Curve:
    """Trains as `aia train` does, and runs each lambda on the test images."""
    trained = training.learn(training.rows)
    plans = {lam: trained.learned.plan(lam) for lam in trained.learned.trained_settings()}
    return _run_plans(training, plans, trained.predictors, test)


def run_published(training: Training, test: Batch) -> Curve:
    """Trains the published algorithm on all the training images, and runs each lambda on the test images."""
    lambdas = training.problem.search.lambdas
    selectors, predictors = zip(*train_jointly(training.problem, training.rows, lambdas), strict=True)
    plans = {lam: Plan(selectors[place], None, place) for place, lam in enumerate(lambdas)}
    return _run_plans(training, plans, predictors, test)


def _run_plans(
    training: Training, plans: Mapping[float, Plan], predictors: tuple[TaskPredictor, ...], test: Batch
) -> Curve:
    runs, most = Runs(test.items, training.problem.order, predictors), max(COMPARED_AT)

    def never_stopping(plan: Plan) -> Bools:
        policy: Policy = (
            replace(plan.policy, may_stop=False)
            if plan.chooser is None and isinstance(plan.policy, Selector)
            else keep_buying
        )

        def until_most(state: State) -> Ints:
            return np.where(state.count < most, policy(state), STOP)

        beliefs = runs.paths(replace(plan, policy=until_most)).beliefs.reshape(len(test), most + 1, -1)
        right: Bools = beliefs.argmax(axis=2) == test.labels[:, None]
        return right

    curve, centre = {}, FixedOrder(CENTRE_OUTWARDS)
    for lam, plan in plans.items():
        outcome, parts = runs.purchases(plan)
        bought = np.bincount(parts, minlength=len(GRID)).reshape(GRID.rows, GRID.columns)
        measures = (
            outcome.belief.argmax(axis=1) == test.labels,
            training.target.loss.observed(outcome.belief, test.labels),
            outcome.count,
            never_stopping(plan),
            never_stopping(replace(plan, chooser=centre)),
            bought / len(test),
        )
        curve[lam] = PolicyResult(*(np.array([own], float) for own in measures))
    return curve


def compare_engines(training: Training, images: int, test: Batch) -> EngineCheck:
    """Trains one lambda on about this many images, by VW's own search and by the csoaa engine."""
    rows, search = at_most(training.rows, images), training.problem.search
    weights, results = [], []
    for engine in ("search", "csoaa"):
        problem = with_problem(training, search=replace(search, engine=engine, one_by_one=True)).problem
        [(selector, predictor)] = train_jointly(problem, rows, search.lambdas)
        outcome, parts = Runs(test.items, problem.order, (predictor,)).purchases(Plan(selector))
        bought = np.zeros((len(test), len(GRID)))
        bought[owners(outcome.count), parts] = 1
        weights.append(selector.weights)
        results.append(np.column_stack([bought, outcome.belief.argmax(axis=1)]))
    same, patches = (results[0] == results[1]).all(axis=1), results[0][:, :-1].sum(axis=1).mean()
    difference = np.abs(weights[0] - weights[1]).max() / max(np.abs(weights[0]).max(), 1e-12)
    return EngineCheck(len(rows), same.astype(float), float(patches), float(difference))


def static_family(load: Callable[[], PatchFeatures], truth: Ints) -> Static:
    """Trains and tests a model for each fixed set of patches, from the centre outwards."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    features, right = load(), {}
    for ring in np.unique(_RINGS):
        taken = ring >= _RINGS
        regression = LogisticRegression(max_iter=300, tol=1e-3)
        search = GridSearchCV(regression, {"C": _INVERSE_PENALTIES}, scoring="neg_log_loss", cv=_FOLDS)
        model = make_pipeline(StandardScaler(), search)
        with quiet_logistic_regression():
            model.fit(_pooled(features.train, taken), features.labels)
        right[int(taken.sum())] = (model.predict(_pooled(features.test, taken)) == truth).astype(float)
    return right


def unpooled_static(features: PatchFeatures, truth: Ints) -> Static:
    """Trains and tests models of 9 and 25 patches that have a weight for each score of each patch, and no penalty."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    right = {}
    for count in (9, len(GRID)):
        train, test = (
            own[:, CENTRE_OUTWARDS[:count]].reshape(len(own), -1) for own in (features.train, features.test)
        )
        model = make_pipeline(StandardScaler(), LogisticRegression(C=_NO_PENALTY, max_iter=300, tol=1e-3))
        with quiet_logistic_regression():
            right[count] = (model.fit(train, features.labels).predict(test) == truth).astype(float)
    return right


def _pooled(features: Floats, taken: Bools) -> Floats:
    """Returns the mean and the maximum of each feature over the `taken` patches, as the dynamic policies use."""
    return np.hstack([features[:, taken].mean(axis=1), features[:, taken].max(axis=1)])
