"""Algorithm 1 of Karayev et al. It alternates between fitting the classifier and fitting the policy."""

from dataclasses import dataclass, replace

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.loop import Visits, acquire
from aia.core.parts import Batch, Subsets, TaskPredictor
from aia.core.replay import keep_buying
from aia.core.state import STOP, Chooser, State
from aia.methods.anytime.mdp import Explorer, Mdp, explorer
from aia.methods.anytime.ridge import FIRST_PENALTY, FOLDS, ridge_per_action, state_values
from aia.methods.subsets import random_subsets
from aia.policies.anytime import ActionValues
from aia.predictors.classical.window import WindowLearner
from aia.runtime.progress import with_progress

_KEPT_BATCHES = 8
# An iteration renews only an eighth of the samples. So the slow steps, which are to refit the classifier and to search
# for the ridge penalty, are taken once in this many iterations.
_THOROUGH_EVERY = 3
_SHARES_OF_GAMMA = (0.75, 0.5, 0.25)
# An iteration has an episode for each training row, within these limits, unless that would make too many states.
_ENOUGH_EPISODES, _MOST_EPISODES = 1_600, 3_200
_STATES = 16_000
# Every kept state has a cell for each part and column, so a wide table gets fewer.
_MOST_CELLS = 4_000_000
_FEWEST_EPISODES = 20
VALIDATION_EPISODES = 200
_REPEATED_SHARE = 0.95


@dataclass(frozen=True)
class Samples:
    """The episodes of one iteration, as examples for the classifier and for the policy."""

    visits: Visits
    # The states in which the policy itself chose a part, and their features.
    choices: Ints
    features: Floats
    # The returns of those choices, under `classifier` and `gamma`.
    returns: Floats
    classifier: TaskPredictor
    gamma: float

    @staticmethod
    def gather(mdp: Mdp, policy: Explorer, classifier: TaskPredictor, rows: Ints) -> "Samples":
        features: list[Floats] = []

        def keeping_features(state: State) -> Ints:
            features.append(mdp.features(state))
            return policy(state, features[-1])

        visits = mdp.run(keeping_features, classifier, rows)
        states = visits.states
        started = True if policy.random_starts is None else states.spent >= policy.random_starts[states.rows]
        choices = np.flatnonzero((visits.actions != STOP) & started)
        returns = mdp.returns(visits, states.belief)[choices]
        return Samples(
            visits, choices, np.concatenate(features)[choices], returns, classifier, mdp.settings.gamma
        )

    @property
    def slots(self) -> Ints:
        return self.visits.actions[self.choices] - 1

    @property
    def rows(self) -> Ints:
        return self.visits.states.rows[self.choices]

    def rewarded_by(self, mdp: Mdp, classifier: TaskPredictor) -> "Samples":
        """Recomputes the returns for a new gamma or a refitted classifier, which reads the same evidence."""
        if classifier is self.classifier and mdp.settings.gamma == self.gamma:
            return self
        returns = mdp.returns(self.visits, classifier.belief(self.visits.states.evidence))
        return replace(self, returns=returns[self.choices], classifier=classifier, gamma=mdp.settings.gamma)


def subsets_visited(batch: Batch, visits: Visits, most: int, rng: np.random.Generator) -> Subsets:
    states = visits.states
    return Subsets(batch, states.rows, states.acquired).take(rng.permutation(len(states))[:most])


@dataclass(frozen=True)
class _FittedPolicy:
    values: ActionValues
    penalty: float


@dataclass
class PolicyIteration:
    """Learns the policy and, given a `learner`, refits the classifier too.

    The first `held_back` rows of the batch are not trained on, and are used to test whether the policy has
    converged.
    """

    mdp: Mdp
    classifier: TaskPredictor
    learner: WindowLearner | None
    rng: np.random.Generator
    held_back: int

    @staticmethod
    def with_learner(
        mdp: Mdp, learner: WindowLearner, rng: np.random.Generator, held_back: int
    ) -> "PolicyIteration":
        """Returns a `PolicyIteration` whose initial classifier is fitted on random subsets of parts."""
        for _ in range(learner.passes):
            learner.learn(random_subsets(mdp.batch, learner.whole_share, rng).take(slice(held_back, None)))
        refitted = learner if learner.follows_policy else None
        return PolicyIteration(mdp, learner.predictor(), refitted, rng, held_back)

    def run(self) -> ActionValues:
        """Runs Algorithm 1, and returns the policy's Q function."""
        settings = self.mdp.settings
        iterations = settings.most_iterations
        # Gamma is tuned once the first policies have found what looking ahead can bring.
        tuning = min(_KEPT_BATCHES, iterations) - 1 if settings.tunes_gamma and settings.gamma else None
        fit: _FittedPolicy | None = None
        samples: list[Samples] = []
        for iteration in with_progress(range(iterations), "Learning the anytime policy", "iterations"):
            policy = fit.values if fit else None  # at first it is random
            samples = [*samples, self._gather_samples(policy, iteration / iterations)][-_KEPT_BATCHES:]
            thorough = iteration % _THOROUGH_EVERY == 0
            self._update_classifier(samples[-1], refit=thorough)
            samples = [batch.rewarded_by(self.mdp, self.classifier) for batch in samples]
            fit = self._update_policy(samples, fit, search=thorough)
            if iteration == tuning:
                fit = self._tune_gamma(samples, fit)
            if self._converged(policy, fit.values, iteration):
                break
        assert fit is not None
        return fit.values

    def fit_classifier_to(self, chooser: Chooser) -> TaskPredictor:
        """Returns the classifier refitted on the states that a finished policy visits without exploration."""
        if self.learner is None:
            return self.classifier
        wanted = self.learner.room
        while wanted > 0:
            visits = self.mdp.run(keep_buying, self.classifier, self._draw_rows(), chooser)
            self.learner.learn(subsets_visited(self.mdp.batch, visits, wanted, self.rng))
            wanted -= len(visits.states)
        return self.learner.predictor()

    def _gather_samples(self, policy: ActionValues | None, progress: float) -> Samples:
        settings = self.mdp.settings
        budgets = np.minimum(self.mdp.batch.items.full_costs, settings.budget)
        exploring = explorer(policy, settings.exploration, progress, budgets, self.rng)
        return Samples.gather(self.mdp, exploring, self.classifier, self._draw_rows())

    def _update_classifier(self, latest: Samples, refit: bool) -> None:
        if self.learner is not None:
            # The learner forgets its oldest examples, so this keeps it on the same batches as the policy.
            share = self.learner.room // _KEPT_BATCHES
            self.learner.learn(subsets_visited(self.mdp.batch, latest.visits, share, self.rng))
            if refit:
                self.classifier = self.learner.predictor()

    def _update_policy(
        self, samples: list[Samples], previous: _FittedPolicy | None, search: bool
    ) -> _FittedPolicy:
        """Fits Q to the advantages of the samples' choices. `search` cross-validates the penalty anew."""
        features = np.concatenate([batch.features for batch in samples])
        slots = np.concatenate([batch.slots for batch in samples])
        returns = np.concatenate([batch.returns for batch in samples]).astype(np.float32)
        theta, penalty = (previous.values.theta, previous.penalty) if previous else (None, FIRST_PENALTY)
        advantages = returns - state_values(features, slots, returns, theta)
        folds = np.concatenate([batch.rows for batch in samples]) % FOLDS
        theta, penalty = ridge_per_action(
            features, slots, advantages, folds, self.mdp.order.slots, penalty, search
        )
        return _FittedPolicy(ActionValues(self.mdp.features, theta), penalty)

    def _tune_gamma(self, samples: list[Samples], fit: _FittedPolicy) -> _FittedPolicy:
        """Refits Q with smaller gammas, and goes on with the one whose policy does best on training rows.

        A return that is summed over dozens of steps is so noisy that it can hide which action is best. A smaller
        gamma lowers that noise, but may miss a purchase that only pays off later. All policies are judged alike, by
        their undiscounted return on the same rows.
        """
        mdps, fits = [self.mdp], [fit]
        for share in _SHARES_OF_GAMMA:
            mdps.append(self.mdp.with_gamma(share * self.mdp.settings.gamma))
            samples = [batch.rewarded_by(mdps[-1], self.classifier) for batch in samples]
            fits.append(self._update_policy(samples, fits[-1], search=True))
        rows = self._draw_rows()
        values = [self.mdp.value(Explorer(own.values, self.rng), self.classifier, rows) for own in fits]
        best = int(np.argmax(values))
        self.mdp = mdps[best]
        return fits[best]

    def _converged(self, old: ActionValues | None, new: ActionValues, iteration: int) -> bool:
        # While the first batch, from the random policy, is still trained on, an unchanged policy may yet change.
        if old is None or iteration < _KEPT_BATCHES:
            return False
        rows = self.mdp.batch.rows[: min(self.held_back, VALIDATION_EPISODES, self._episodes)]
        environment, differs = self.mdp.environment(self.classifier), np.zeros(len(rows), bool)
        for episodes, state, actions in acquire(
            environment, Explorer(old, self.rng), environment.start(rows)
        ):
            differs[episodes] |= Explorer(new, self.rng)(state) != actions
            if np.mean(~differs) < _REPEATED_SHARE:
                return False
        return True

    def _draw_rows(self) -> Ints:
        """Draws one iteration's rows, with repeats if there are too few, since a repeat explores other actions."""
        return np.resize(self.rng.permutation(self.mdp.batch.rows[self.held_back :]), self._episodes)

    @property
    def _episodes(self) -> int:
        mdp = self.mdp
        steps = min(mdp.settings.budget / mdp.typical_price, float(mdp.batch.items.sizes.mean()))
        states = min(_STATES, _MOST_CELLS / (mdp.order.slots + (mdp.layout.columns if mdp.layout else 0)))
        wanted = np.clip(len(mdp.batch) - self.held_back, _ENOUGH_EPISODES, _MOST_EPISODES)
        return int(np.clip(states / (1 + steps), _FEWEST_EPISODES, wanted))
