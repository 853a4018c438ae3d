"""--method two-stage, the default for parts that can be bought in any order."""

from dataclasses import replace

import numpy as np

from aia.core.decisions import HORIZON, MANY_PARTS
from aia.core.environment import Environment
from aia.core.loop import visit
from aia.core.parts import Batch, TaskPredictor
from aia.core.replay import keep_buying
from aia.core.state import Chooser
from aia.methods.baselines import best_cheap_parts, forward_selection
from aia.methods.drafts import fit_draft
from aia.methods.l2s.episodes import SelectorBatch
from aia.methods.l2s.sweep import prohibitive_lambda, sweep
from aia.methods.predictor_fitting import fit_predictor
from aia.methods.problem import Problem, Rows, Trained
from aia.methods.splits import Splits, at_most, most_measured
from aia.methods.subsets import visited
from aia.methods.two_stage.chooser import first_chooser, learn_chooser
from aia.methods.two_stage.mixtures import Mixtures, fit_mixtures
from aia.methods.two_stage.trials import explore
from aia.policies.baselines import FirstParts, FixedOrder
from aia.policies.families import CheapFirst, Plan
from aia.policies.features import StopFeatures
from aia.policies.long_paths import LongPaths, Replanning, replay_of_decisions
from aia.predictors.base import Summariser
from aia.predictors.with_mixture import WithMixture

# Most stopping is decided within this many purchases, unless the parts are many.
_EARLY = 6
_TRIED_ROWS = 8000
# The states on which the predictor is weighed against the mixture.
_POOLED_STATES, _POOLED_DEPTH = 12_000, 64
_MOST_POOLED_PROBABILITIES = 1_000_000
_POOLED_EXPLORATION = 0.15
_POOLED_CELLS_AT_ONCE = 2_000_000


def train_two_stage(problem: Problem, rows: Rows) -> Trained:
    """Learns a chooser, which is the same for every lambda, and then when to stop along its paths."""
    splits = Splits.assign(rows)
    draft = problem.draft or fit_draft(problem, splits)
    fixed = forward_selection(problem, splits.policy, draft)
    mixtures = fit_mixtures(problem, splits) if problem.layout else None
    learned = first_chooser(problem, mixtures.held_out if mixtures else None, splits.policy, draft)
    guide: TaskPredictor = draft
    if mixtures:
        guide, _ = _joined(problem, splits.policy, mixtures, draft, draft, learned)
    learned = learn_chooser(problem, _rows_for_trials(problem, splits), guide, learned)
    sampler = visited(problem, guide, Plan(keep_buying, learned), Plan(keep_buying, fixed), len(rows))
    fit = fit_predictor(problem, splits, sampler)

    held_out: Summariser = fit.held_out
    predictor: Summariser = fit.predictor()
    choosers = learned, learned
    if mixtures:
        held_out, predictor = _joined(problem, splits.policy, mixtures, held_out, predictor, learned)
        choosers = learned, replace(learned, mixture=mixtures.shipped)
    many = problem.order.slots >= MANY_PARTS
    out_of_fold, chooser = map(Replanning, choosers) if many else choosers

    # Cross-fitted rows are all recorded, since the frontier is measured on them too.
    cross_fitted = splits.validation is splits.policy
    most_rows = None if cross_fitted else most_measured(problem.order.slots)
    environment = Environment(splits.policy.items, held_out, problem.order, out_of_fold)
    replay = replay_of_decisions(environment, most_rows)
    early = visit(
        replay, FirstParts(HORIZON if many else _EARLY), replay.start(splits.policy.rows[:most_rows])
    ).states
    selectors = sweep(
        replace(problem, own_features=StopFeatures.fit(problem.features, early)),
        SelectorBatch.along(replay, splits.policy),
        prohibitive_lambda(problem, splits.policy, replay.paths),
        chooser,
    )
    return Trained(
        (predictor,),
        selectors,
        _in_blocks_if_long(fixed),
        splits.validation,
        (held_out,),
        recorded=replay if cross_fitted else None,
        out_of_fold={id(chooser): out_of_fold},
        cheap_first=_cheap_first(problem, splits.policy, draft, fixed),
    )


def _cheap_first(
    problem: Problem, batch: Batch, predictor: TaskPredictor, fixed: FixedOrder
) -> CheapFirst | None:
    """Returns the baseline that puts the best cheap parts before the fixed order, if there are such parts."""
    if problem.layout is None or not len(parts := best_cheap_parts(problem, batch, predictor, fixed)):
        return None
    order = FixedOrder(np.concatenate([parts, fixed.slots[~np.isin(fixed.slots, parts)]]))
    return CheapFirst(_in_blocks_if_long(order), parts, problem.target.loss)


def _in_blocks_if_long(order: FixedOrder) -> Chooser:
    return LongPaths(order, order) if len(order.slots) >= MANY_PARTS else order


def _joined(
    problem: Problem,
    batch: Batch,
    mixtures: Mixtures,
    held_out: Summariser,
    final: Summariser,
    chooser: Chooser,
) -> tuple[Summariser, Summariser]:
    """Returns a held-out predictor and its final version, made ready for the mixture and perhaps pooled with it."""
    held_out = mixtures.marking(held_out)
    if not problem.pools:
        return held_out, final
    assert problem.layout is not None
    environment = Environment(batch.items, held_out, problem.order)
    count = min(_POOLED_STATES, _MOST_POOLED_PROBABILITIES // len(problem.target.names))
    # A state has several numbers for every part, so a wide table's are drawn in pieces.
    pieces, rng = 1 + count * problem.order.slots // _POOLED_CELLS_AT_ONCE, problem.rng("pool")
    drawn = (
        explore(environment, chooser, count // pieces, _POOLED_EXPLORATION, rng, _POOLED_DEPTH)
        for _ in range(pieces)
    )
    evidence, rows = map(np.concatenate, zip(*((own.evidence, own.rows) for own in drawn), strict=True))
    pooled = WithMixture.unfitted(held_out, mixtures.held_out, problem.layout, problem.target.prior)
    pooled = pooled.fitted(evidence, batch.labels[rows], len(np.unique(rows)))
    return pooled, replace(pooled, classifier=final, mixture=mixtures.shipped)


def _rows_for_trials(problem: Problem, splits: Splits) -> Batch:
    """Returns the rows to try purchases on: the policy's or, for a table with few of those, the predictor's.

    Trials need no labels, which makes that safe for tables. A text predictor overfits its training rows too much.
    """
    if splits.folds is not None or problem.layout is None or len(splits.policy) >= _TRIED_ROWS:
        return splits.policy
    return at_most(splits.predictor, _TRIED_ROWS).load()
