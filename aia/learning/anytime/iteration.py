"""Algorithm 1: the rewards depend on the classifier and its inputs on the policy, so they are learned in turn."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Ints
from aia.core.parts import Predictor
from aia.core.replay import keep_buying
from aia.core.state import Chooser
from aia.learning.anytime.exploration import Explorer, explorer
from aia.learning.anytime.mdp import Mdp
from aia.learning.anytime.ridge import FIRST_PENALTY, FOLDS, ridge_per_action, state_worths
from aia.learning.anytime.samples import Samples, subsets_visited
from aia.learning.subsets import random_subsets
from aia.policies.anytime import ActionValues
from aia.predictors.classical.window import WindowLearner
from aia.runtime.progress import stage

ITERATIONS = 16
_KEPT_BATCHES = 8
_EPISODES = 3_200
_STATES = 16_000
# Every kept state has a cell for each part and column, so a wide table gets fewer.
_MOST_CELLS = 4_000_000
_FEWEST_EPISODES = 20
_VALIDATION_EPISODES = 200
_REPEATED_SHARE = 0.95


@dataclass
class Training:
    """Without a learner, the classifier stays as it is given."""

    mdp: Mdp
    classifier: Predictor
    learner: WindowLearner | None
    rng: np.random.Generator
    _penalty: float = FIRST_PENALTY

    @staticmethod
    def with_learner(mdp: Mdp, learner: WindowLearner, rng: np.random.Generator) -> "Training":
        """The first classifier is fitted on random subsets."""
        for _ in range(learner.passes):
            learner.learn(random_subsets(mdp.batch, learner.whole_share, rng))
        return Training(mdp, learner.predictor(), learner if learner.follows_policy else None, rng)

    def run(self, iterations: int = ITERATIONS) -> ActionValues:
        policy: ActionValues | None = None  # random
        samples: list[Samples] = []
        with stage("Learning the anytime policy", iterations, "iterations") as advance:
            for iteration in range(iterations):
                samples = [*samples, self._gather_samples(policy, iteration / iterations)][-_KEPT_BATCHES:]
                self._update_classifier(samples[-1])
                samples = [batch.rewarded_by(self.mdp, self.classifier) for batch in samples]
                previous, policy = policy, self._update_policy(samples, policy)
                advance(1)
                # While the first, random batch is kept, a policy that repeats itself has not settled.
                if previous and iteration >= _KEPT_BATCHES and self._same_episodes(previous, policy):
                    break
        assert policy is not None
        return policy

    def fit_classifier_to(self, chooser: Chooser) -> Predictor:
        """The classifier for a finished policy, fitted on its own states with no exploration among them."""
        if self.learner is None:
            return self.classifier
        wanted = self.learner.room
        while wanted > 0:
            visits = self.mdp.run(keep_buying, self.classifier, self._draw_rows(), chooser)
            self.learner.learn(subsets_visited(self.mdp, visits, wanted, self.rng))
            wanted -= len(visits.states)
        return self.learner.predictor()

    def _gather_samples(self, policy: ActionValues | None, progress: float) -> Samples:
        settings = self.mdp.settings
        budgets = np.minimum(self.mdp.batch.items.full_costs, settings.budget)
        straying = explorer(policy, settings.exploration, progress, budgets, self.rng)
        return Samples.gather(self.mdp, straying, self.classifier, self._draw_rows())

    def _update_classifier(self, newest: Samples) -> None:
        if self.learner is not None:
            # The learner forgets its oldest examples, so this keeps it on the same batches as the policy.
            share = self.learner.room // _KEPT_BATCHES
            self.learner.learn(subsets_visited(self.mdp, newest.visits, share, self.rng))
            self.classifier = self.learner.predictor()

    def _update_policy(self, samples: list[Samples], previous: ActionValues | None) -> ActionValues:
        features = np.concatenate([batch.features for batch in samples])
        slots = np.concatenate([batch.slots for batch in samples])
        returns = np.concatenate([batch.returns for batch in samples]).astype(np.float32)
        advantages = returns - state_worths(features, slots, returns, previous.theta if previous else None)
        folds = np.concatenate([batch.rows for batch in samples]) % FOLDS
        theta, self._penalty = ridge_per_action(
            features, slots, advantages, folds, self.mdp.order.slots, self._penalty
        )
        return ActionValues(self.mdp.features, theta)

    def _same_episodes(self, old: ActionValues, new: ActionValues) -> bool:
        visits = self.mdp.run(
            Explorer(old, self.rng),
            self.classifier,
            self.mdp.batch.rows[: min(_VALIDATION_EPISODES, self._episodes)],
        )
        strayed = np.bincount(visits.episodes, Explorer(new, self.rng)(visits.states) != visits.actions)
        return bool(np.mean(strayed == 0) >= _REPEATED_SHARE)

    def _draw_rows(self) -> Ints:
        """Few rows are used several times: other actions on the same item still teach something new."""
        return np.resize(self.rng.permutation(len(self.mdp.batch)), self._episodes)

    @property
    def _episodes(self) -> int:
        mdp = self.mdp
        steps = min(mdp.settings.budget / mdp.typical_price, float(mdp.batch.items.sizes.mean()))
        states = min(_STATES, _MOST_CELLS / (mdp.order.slots + (mdp.layout.columns if mdp.layout else 0)))
        return int(np.clip(states / (1 + steps), _FEWEST_EPISODES, _EPISODES))
