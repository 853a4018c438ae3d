"""--method anytime: learns a policy by Algorithm 1 of Karayev et al., and then fits a predictor for that policy."""

import numpy as np

from aia.core.environment import ROUNDING, Environment
from aia.core.errors import UsageError
from aia.core.loop import visit
from aia.core.parts import Batch, Subsets, TaskPredictor
from aia.core.replay import keep_buying
from aia.methods.anytime.iteration import VALIDATION_EPISODES, PolicyIteration, subsets_visited
from aia.methods.anytime.mdp import Mdp
from aia.methods.baselines import forward_selection
from aia.methods.predictor_fitting import fit_predictor
from aia.methods.problem import Anytime, Problem, Rows, Trained
from aia.methods.splits import Splits, at_most, validation_share
from aia.methods.subsets import Sampler, random_subsets, visited
from aia.policies.anytime import ActionValues, Interrupted, Interruptions, WithinBudget
from aia.policies.families import Plan
from aia.predictors.classical.window import WindowLearner
from aia.runtime.progress import log

_MOST_ROWS = 20_000
_ROWS_FOR_THE_ORDER = 1_000
_SMALLER_BUDGETS = 0.2


def train_anytime(problem: Problem, rows: Rows) -> Trained:
    assert problem.anytime is not None
    if problem.published and isinstance(problem.learner(len(rows)), WindowLearner):
        return _train_as_published(problem, rows)
    splits = Splits.assign(rows)
    training = _prepare(problem, problem.anytime, splits)
    # Algorithm 1 will fit the classifier to the policy's subsets. Only this initial one suits every order.
    general = training.classifier
    _check_budget(training.mdp, general)
    order = forward_selection(problem, splits.policy, general)
    chooser = WithinBudget(training.run(), order)
    if (gamma := training.mdp.settings.gamma) < problem.anytime.gamma:
        log.info(f"The policy uses a gamma of {gamma:g}, which did best on the training rows.")

    until = Interrupted(problem.anytime.budget)
    sampler = visited(problem, general, Plan(until, chooser), Plan(until, order), len(rows))
    fits = [fit_predictor(problem, splits, sampler)]
    if training.learner is not None:
        # A linear classifier cannot serve the baselines' subsets without doing worse on the policy's own.
        sampler = _own_states(problem, general, chooser.learned)
        fits.append(fit_predictor(problem, splits, sampler, "policy's classifier"))
    family = Interruptions(chooser, len(fits) - 1, float(splits.validation.items.full_costs.max()))
    predictors, held_out = tuple(fit.predictor() for fit in fits), tuple(fit.held_out for fit in fits)
    return Trained(predictors, family, order, splits.validation, held_out)


def _train_as_published(problem: Problem, rows: Rows) -> Trained:
    """Trains as the paper does, keeping Algorithm 1's classifier without cross-fitting or calibration."""
    training, validation = published_iteration(problem, rows)
    general = training.classifier
    _check_budget(training.mdp, general)
    # Only the baselines, and costs beyond the budget, follow this order.
    sample = at_most(rows.split(validation_share(rows))[1], _ROWS_FOR_THE_ORDER).load()
    order = forward_selection(problem, sample, general)
    chooser = WithinBudget(training.run(), order)
    predictors = general, training.fit_classifier_to(chooser.learned)
    family = Interruptions(chooser, 1, float(validation.items.full_costs.max()))
    return Trained(predictors, family, order, validation, predictors)


def published_iteration(problem: Problem, rows: Rows) -> tuple[PolicyIteration, Batch]:
    """Sets up Karayev et al.'s policy iteration (Algorithm 1), and returns it with the held-out rows."""
    validation = rows.split(validation_share(rows))[0].load()
    batch = at_most(rows, len(validation) + _MOST_ROWS).load()
    learner = problem.learner(len(batch) - len(validation))
    assert problem.anytime is not None and isinstance(learner, WindowLearner)
    mdp = Mdp(batch, problem.order, problem.layout, problem.anytime)
    return PolicyIteration.with_learner(mdp, learner, problem.rng("anytime"), len(validation)), validation


def _prepare(problem: Problem, settings: Anytime, splits: Splits) -> PolicyIteration:
    learner, rng = problem.learner(len(splits.predictor)), problem.rng("anytime")
    if isinstance(learner, WindowLearner):
        batch = splits.policy if splits.folds is not None else at_most(splits.predictor, _MOST_ROWS).load()
        mdp = Mdp(batch, problem.order, problem.layout, settings)
        return PolicyIteration.with_learner(mdp, learner, rng, _held_back(batch))
    # Trees and n-grams overfit their training rows, which would falsify the rewards, so these are held out.
    held_out = fit_predictor(problem, splits, random_subsets, "first predictor", draft=True).held_out
    mdp = Mdp(splits.policy, problem.order, problem.layout, settings, problem.target.uncertainty)
    return PolicyIteration(mdp, held_out, None, rng, _held_back(splits.policy))


def _held_back(batch: Batch) -> int:
    return int(np.clip(len(batch) // 10, 1, VALIDATION_EPISODES))


def _own_states(problem: Problem, guide: TaskPredictor, policy: ActionValues) -> Sampler:
    """Returns a sampler of the states that the policy visits. Some episodes get a smaller budget, as in real use."""

    def sample(batch: Batch, whole_share: float, rng: np.random.Generator) -> Subsets:
        shares = np.minimum(rng.random(len(batch)) / _SMALLER_BUDGETS, 1)
        environment = Environment(batch.items, guide, problem.order, policy, shares * policy.features.budget)
        visits = visit(environment, keep_buying, environment.start(batch.rows))
        return subsets_visited(batch, visits, len(batch), rng)

    return sample


def _check_budget(mdp: Mdp, classifier: TaskPredictor) -> None:
    environment = Environment(mdp.batch.items, classifier, mdp.order)
    offer = environment.start(mdp.batch.rows).offer
    cheapest, budget = offer.prices[offer.buyable].min(), mdp.settings.budget
    if cheapest > budget * (1 + ROUNDING):
        raise UsageError.of(
            "{--budget} buys nothing: the cheapest part costs {:g}. Raise it.", cheapest, budget=budget
        )
