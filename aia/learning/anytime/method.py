"""--method anytime: Algorithm 1 on the training rows, then a calibrated predictor for the policy that it found."""

from aia.core.errors import UsageError
from aia.core.market import ROUNDING, Market
from aia.core.parts import Batch, Predictor
from aia.learning.anytime.iteration import Training
from aia.learning.anytime.mdp import Mdp
from aia.learning.fixed_order import forward_selection
from aia.learning.free_choice import visited
from aia.learning.pretraining import fit_predictor
from aia.learning.problem import Problem, Rows, Trained
from aia.learning.roles import Roles
from aia.learning.subsets import random_subsets
from aia.policies.anytime import Interrupted, Interruptions, WithinBudget
from aia.policies.families import Plan
from aia.predictors.classical.window import WindowLearner

_MOST_ROWS = 20_000


def train_anytime(problem: Problem, rows: Rows) -> Trained:
    assert problem.anytime is not None
    budget, roles, rng = problem.anytime.budget, Roles.assign(rows), problem.rng("anytime")
    learner = problem.learner(len(roles.predictor))
    if isinstance(learner, WindowLearner):
        batch = roles.policy if roles.folds is not None else _at_most(roles.predictor, _MOST_ROWS)
        training = Training.with_learner(
            Mdp(batch, problem.order, problem.layout, problem.anytime), learner, rng
        )
        # The classifier of Algorithm 1 will know only the policy's subsets, and cannot judge other orders.
        general = training.classifier
    else:
        # Trees and n-grams are sure of the rows that they were trained on, which would falsify the rewards.
        general = fit_predictor(problem, roles, random_subsets, "first predictor").held_out
        training = Training(
            Mdp(roles.policy, problem.order, problem.layout, problem.anytime), general, None, rng
        )
    _check_budget(training.mdp, general)
    order = forward_selection(problem, roles.policy, general)
    family = Interruptions(
        WithinBudget(training.run(), order), float(roles.validation.items.full_costs.max())
    )

    fit = fit_predictor(
        problem, roles, visited(problem, general, family.plan(budget), Plan(Interrupted(budget), order))
    )
    return Trained((fit.predictor(),), family, order, roles.validation, (fit.held_out,))


def _at_most(rows: Rows, most: int) -> Batch:
    return (rows if len(rows) <= most else rows.split(most / len(rows))[0]).load()


def _check_budget(mdp: Mdp, classifier: Predictor) -> None:
    market = Market(mdp.batch.items, classifier, mdp.order)
    offer = market.start(mdp.batch.rows).offer
    cheapest, budget = offer.prices[offer.buyable].min(), mdp.settings.budget
    if cheapest > budget * (1 + ROUNDING):
        raise UsageError(f"--budget {budget:g} buys nothing: the cheapest part costs {cheapest:g}. Raise it.")
