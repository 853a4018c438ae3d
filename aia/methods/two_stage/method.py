"""--method two-stage, the default for parts that can be bought in any order."""

from dataclasses import replace

from aia.core.environment import Environment
from aia.core.loop import visit
from aia.core.parts import Batch
from aia.core.replay import keep_buying
from aia.core.state import Chooser
from aia.methods.baselines import forward_selection
from aia.methods.drafts import fit_draft
from aia.methods.l2s.episodes import SelectorBatch
from aia.methods.l2s.sweep import prohibitive_lambda, sweep
from aia.methods.predictor_fitting import fit_predictor
from aia.methods.problem import Problem, Rows, Trained
from aia.methods.splits import Splits, at_most
from aia.methods.subsets import visited
from aia.methods.two_stage.chooser import learn_chooser
from aia.policies.baselines import FirstParts
from aia.policies.families import Plan
from aia.policies.features import StopFeatures
from aia.policies.long_paths import MANY_PARTS, LongPaths, replay_of_decisions

# Most stopping is decided within this many purchases.
_EARLY = 6
_TRIED_ROWS = 8000


def train_two_stage(problem: Problem, rows: Rows) -> Trained:
    """Learns a chooser, which is the same for every lambda, and then when to stop along its paths."""
    splits = Splits.assign(rows)
    draft = problem.draft or fit_draft(problem, splits)
    fixed = forward_selection(problem, splits.policy, draft)
    order: Chooser = fixed
    chooser: Chooser = learn_chooser(problem, _rows_for_trials(problem, splits), draft, fixed)
    sampler = visited(problem, draft, Plan(keep_buying, chooser), Plan(keep_buying, order), len(rows))
    fit = fit_predictor(problem, splits, sampler)
    if problem.order.slots >= MANY_PARTS:
        chooser, order = LongPaths(chooser, fixed), LongPaths(fixed, fixed)

    replay = replay_of_decisions(Environment(splits.policy.items, fit.held_out, problem.order, chooser))
    early = visit(replay, FirstParts(_EARLY), replay.start(splits.policy.rows)).states
    selectors = sweep(
        replace(problem, own_features=StopFeatures.fit(problem.features, early)),
        SelectorBatch.along(replay, splits.policy),
        prohibitive_lambda(problem, splits.policy, replay.paths),
        chooser,
    )
    recorded = replay if splits.validation is splits.policy else None
    return Trained((fit.predictor(),), selectors, order, splits.validation, (fit.held_out,), (), recorded)


def _rows_for_trials(problem: Problem, splits: Splits) -> Batch:
    """Returns the rows to try purchases on: the policy's or, for a table with few of those, the predictor's.

    Trials need no labels, which makes that safe for tables. A text predictor overfits its training rows too much.
    """
    if splits.folds is not None or problem.layout is None or len(splits.policy) >= _TRIED_ROWS:
        return splits.policy
    return at_most(splits.predictor, _TRIED_ROWS).load()
