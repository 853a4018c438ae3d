"""--method two-stage, the default for parts that can be bought in any order."""

from aia.core.environment import Environment
from aia.core.parts import TaskPredictor
from aia.core.replay import Replay, keep_buying
from aia.core.state import Chooser
from aia.learning.fixed_order import forward_selection
from aia.learning.methods.two_stage.chooser import Round, learn_chooser
from aia.learning.predictor.fitting import Fit, fit_predictor
from aia.learning.predictor.on_policy import visited
from aia.learning.predictor.subsets import random_subsets
from aia.learning.problem import Problem, Rows, Trained
from aia.learning.selector.episodes import SelectorBatch
from aia.learning.selector.sweep import prohibitive_lambda, sweep
from aia.learning.splits import Splits
from aia.policies.families import Plan


def train_two_stage(problem: Problem, rows: Rows) -> Trained:
    """A chooser names the next part, whatever lambda is; along its paths, selectors learn when to stop."""
    splits = Splits.assign(rows)
    rough = fit_predictor(problem, splits, random_subsets, "first predictor").held_out
    order = forward_selection(problem, splits.policy, rough)

    def refit(guide: TaskPredictor, chooser: Chooser, name: str) -> Fit:
        learned, baseline = Plan(keep_buying, chooser), Plan(keep_buying, order)
        return fit_predictor(problem, splits, visited(problem, guide, learned, baseline), name)

    first = learn_chooser(problem, splits.policy, rough, order, Round("first chooser", 350_000))
    better = refit(rough, first, "second predictor").held_out
    chooser = learn_chooser(
        problem, splits.policy, better, first, Round("chooser", 1_000_000, len(first.weights))
    )
    fit = refit(better, chooser, "predictor")

    replay = Replay.of(Environment(splits.policy.items, fit.held_out, problem.order, chooser))
    selector_batch = SelectorBatch.along(replay, splits.policy)
    selectors = sweep(
        problem, selector_batch, prohibitive_lambda(problem, splits.policy, replay.paths), chooser
    )
    recorded = replay if splits.validation is splits.policy else None
    return Trained((fit.predictor(),), selectors, order, splits.validation, (fit.held_out,), (), recorded)
