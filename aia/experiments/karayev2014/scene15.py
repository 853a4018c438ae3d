"""Karayev et al., section 4.2: which feature channels to compute for a scene, within a budget of time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.errors import AiaError
from aia.core.replay import keep_buying
from aia.data.formats.images import Pictures
from aia.data.sources import open_sources
from aia.experiments.claims import Claim, Measurement, interpolated
from aia.experiments.driver import Plot, RunContext, Steps, Table
from aia.experiments.karayev2014.policies import (
    OURS,
    POLICIES,
    RANDOM,
    ByPolicy,
    Entry,
    PolicyExperiment,
    PricedRows,
    Published,
    SeedSplit,
)
from aia.experiments.registry import EXPERIMENTS
from aia.frontier.runs import Runs
from aia.policies.families import Plan
from aia.tasks.base import TaskContext
from aia.tasks.image.channels import CLASSICAL, NETWORK, NETWORK_SIDE, Channels
from aia.tasks.image.collection import ImageCollection, LabelledImages
from aia.tasks.image.network import default_encoder, load_network

# The images of each class that train the SVMs, and the most that are left for the policies.
_IMAGES, _QUICK_IMAGES = (100, 10_000), (20, 30)
_FEWEST_OF_A_CLASS = 10
# Shares of the cost of all channels. The paper's 5 seconds are a sixth of its 29.6.
BUDGET = 1 / 6
_BUDGETS = (1 / 12, BUDGET, 1 / 3)
_TEST_SHARE = 0.4
_CLASSICAL, _WITH_NETWORK = "classical channels", "with the network"
# An ablation, in which every classical channel costs 1.
_EQUAL_PRICES, _EQUAL_BUDGET = "equal prices", 4
_STATIC = "static-non-myopic"
_UNIT = "(CPU milliseconds)"
_PUBLISHED: Published = {
    RANDOM: (0.447, 0.301),
    "static-greedy": (0.293, 0.256),
    "dynamic-greedy": (0.219, 0.175),
    OURS: (0.195, 0.145),
}
_PUBLISHED_ACCURACY = 0.91


@dataclass(frozen=True)
class Scenes:
    """Each channel's SVM scores, for the images that the SVMs did not learn from."""

    names: list[str]
    seconds: Floats
    scores: Floats  # images by channels by classes
    labels: Ints
    svm_images: int


def score_channels(run: RunContext) -> Scenes:
    """Trains the channels' SVMs on some images of each class, and scores the others."""
    path, store, advice = run.data[0], run.feature_store, EXPERIMENTS["scene15"].data
    with open_sources(path) as sources:
        if not all(isinstance(source, Pictures) and "label" in source.columns for source in sources):
            raise AiaError(f"{path} does not hold a folder of images for each class. {advice}")
        context = TaskContext(sources, "label", {}, run.seed, run.executor, run.cache_dir, True)
        examples = LabelledImages.gather(context)
        labels = np.unique(np.array(examples.collection.columns["label"]), return_inverse=True)[1]
        if labels.max() < 2 or np.bincount(labels).min() < _FEWEST_OF_A_CLASS:
            raise AiaError(
                f"{path} needs 3 classes or more, of {_FEWEST_OF_A_CLASS} images or more. {advice}"
            )

        # A ready-made train folder goes first; otherwise the order is that of the images' hashes. Neither
        # depends on the seed, so that every seed finds the channels in the cache.
        ready = [own for own in sources if Path(own.name).name == "train"]
        preferred = np.isin(examples.collection.keys, ImageCollection.gather(ready, [], run.executor).keys)
        for_svms, for_policies = np.zeros((2, len(labels)), bool)
        most, most_others = _QUICK_IMAGES if run.quick else _IMAGES
        for members in (np.flatnonzero(labels == label) for label in range(labels.max() + 1)):
            members = members[np.argsort(~preferred[members], kind="stable")]
            count = min(most, preferred[members].sum() or most, len(members) // 2)
            for_svms[members[:count]] = for_policies[members[count : count + most_others]] = True

        network = load_network(default_encoder(run.device), NETWORK_SIDE, run.device)
        names = [*CLASSICAL, NETWORK] if network else list(CLASSICAL)
        channels, _ = Channels.fit(names, network, examples.take(for_svms), store)
        scores = channels.every_part(examples.collection.take(for_policies), store)
    return Scenes(names, channels.seconds, scores, labels[for_policies], int(for_svms.sum()))


class Scene15(PolicyExperiment[Scenes]):
    """The Scene-15 experiment, in which a channel's price is its CPU time in milliseconds."""

    @staticmethod
    def load(run: RunContext) -> Scenes:
        # The prices are measured times, so a resumed run has to take them from the checkpoint.
        return run.once("Scoring the channels", {"channels": partial(score_channels, run)})["channels"]

    @cached_property
    def _costs(self) -> dict[str, Floats]:
        costs = 1000 * self.data.seconds
        with_network = {_WITH_NETWORK: costs} if NETWORK in self.data.names else {}
        return {_CLASSICAL: costs[: len(CLASSICAL)], **with_network}

    def _budget(self, variant: str, share: float = BUDGET) -> float:
        return round(float(share * self._costs[variant].sum()), 1)

    @cached_property
    def _main_scores(self) -> ByPolicy:
        return self.by_budget(_CLASSICAL)[self._budget(_CLASSICAL)]

    def split(self, variant: str, seed: int) -> SeedSplit:
        costs = np.ones(len(CLASSICAL)) if variant == _EQUAL_PRICES else self._costs[variant]
        values = self.data.scores[:, : len(costs)].reshape(len(self.data.labels), -1)
        parts = dict.fromkeys(self.data.names[: len(costs)], int(self.data.scores.shape[2]))
        return PricedRows(values, self.data.labels, parts, costs).stratified_split(
            self.run, seed, _TEST_SHARE
        )

    def entries(self) -> list[Entry]:
        shares = [BUDGET] if self.run.quick else _BUDGETS
        return [
            *(
                Entry(_CLASSICAL, self._budget(_CLASSICAL, share), name)
                for share in shares
                for name in POLICIES
            ),
            *(Entry(_EQUAL_PRICES, _EQUAL_BUDGET, name) for name in (_STATIC, OURS)),
        ]

    @cached_property
    def _default_method(self) -> dict[str, Floats]:
        """For each variant, the three rows of `_by_default_method` for the test images of all seeds."""

        def steps(seed: int) -> Steps[str, Floats]:
            return {
                variant: partial(_by_default_method, self.split(variant, seed), self._budget(variant))
                for variant in self._costs
            }

        results = self.run.each_seed("Training the default method", steps)
        return {variant: np.hstack(seeds) for variant, seeds in results.items()}

    @cached_property
    def _channels(self) -> list[tuple[str, float, Measurement]]:
        """Each channel's name, its cost, and its accuracy alone."""
        right = self.data.labels == self.data.scores.argmax(axis=2).T
        alone = [Measurement.of_share(float(own.sum()), len(own)) for own in right]
        return list(zip(self.data.names, (1000 * self.data.seconds).round(3).tolist(), alone, strict=True))

    def setting(self) -> str:
        data, tested = self.data, len(self.splits[_CLASSICAL][0].test)
        return (
            f"{data.svm_images:,} images train an SVM for each of {len(data.names)} channels; "
            f"{len(data.labels) - tested:,} train the policies and {tested:,} test them. The main budget is a sixth "
            f"of the cost of all channels: {self._budget(_CLASSICAL):g} ms for the classical ones."
        )

    def claims(self) -> Iterator[Claim]:
        rivals = POLICIES[:-1]
        for budget, scores in self.by_budget(_CLASSICAL).items():
            ours = scores[OURS]
            if budget != self._budget(_CLASSICAL):
                text, others = (
                    f"At {budget:g} ms, {OURS} leads all others",
                    (scores[rival] for rival in rivals),
                )
                yield ours.claim_lead(text, None, *others, more=self._at_equal_prices)
                continue
            for rival in rivals:
                paper = round(_PUBLISHED[rival][0] - _PUBLISHED[OURS][0], 3) if rival in _PUBLISHED else None
                text = f"At {budget:g} ms, {OURS} leads {rival}"
                yield ours.claim_lead(text, paper, scores[rival], more=self._at_equal_prices)
        for variant in self._costs:
            yield from self._default_method_claims(variant)

    @property
    def _at_equal_prices(self) -> str:
        scores = self.by_budget(_EQUAL_PRICES)[_EQUAL_BUDGET]
        ours, static = scores[OURS], scores[_STATIC]
        return (
            f"In the ablation where all channels cost the same, its lead over {_STATIC} is "
            f"{ours.entropy_lead_over(static)} in entropy, and {ours.lead_over(static)} in error."
        )

    def _default_method_claims(self, variant: str) -> Iterator[Claim]:
        name, mean = variant.capitalize(), self._main_scores[OURS].mean
        full, capped, on_average = self._default_method[variant]
        best, price, alone = max(self._channels[: len(self._costs[variant])], key=lambda own: own[2].value)
        cause = f"The best channel, {best}, has an accuracy of {alone.value:.3f} alone."
        paper = _PUBLISHED_ACCURACY if variant == _CLASSICAL else None
        yield Claim.within(f"{name}: accuracy of all", paper, mean(full), low=0.8, cause=cause)
        cause += f" It takes {price:g} ms, against a budget of {self._budget(variant):g} ms."
        for how, right in (("a sixth on average", on_average), ("a sixth at most", capped)):
            text = f"{name}: default method's drop, {how}"
            yield Claim.within(text, None, mean(full - right), high=0.05, cause=cause)

    def departures(self) -> list[str]:
        return [
            "The channels are our own, built on scikit-image after those of the paper, and over a hundred times as "
            "fast. There is none of its three channels of geometric context. Prices are the CPU time measured on this "
            "machine, so the results move a little from one machine to another.",
            "The SVMs read the 200 leading principal components of each channel.",
            "The paper has no network as a channel. With the neural extra, the default method is also run with one.",
            "The default method is the two-stage method with the pooled predictor, which is in neither paper.",
            "Each seed splits the images anew between training the policies and testing them. The SVMs are the same.",
            *super().departures(),
        ]

    def record(self) -> dict[str, Any]:
        return {
            **self._record_of(_CLASSICAL),
            "policies": self._main_scores.record(),
            "budgets": {budget: own.record() for budget, own in self.by_budget(_CLASSICAL).items()},
            "equal_prices": self.by_budget(_EQUAL_PRICES)[_EQUAL_BUDGET].record(),
            "channels": {
                name: {"milliseconds": cost, "accuracy": alone} for name, cost, alone in self._channels
            },
            "with_network": self._record_of(_WITH_NETWORK) if _WITH_NETWORK in self._costs else None,
        }

    def _record_of(self, variant: str) -> dict[str, Any]:
        accuracies = map(self._main_scores[OURS].mean, self._default_method[variant])
        names = "all_channels", "budget_at_most", "budget_on_average"
        return {"budget": self._budget(variant), "default_method": dict(zip(names, accuracies, strict=True))}

    def tables(self) -> list[Table]:
        tables = [Table("Channels", ["Channel", "CPU milliseconds", "Accuracy alone"], self._channels)]
        for budget, scores in self.by_budget(_CLASSICAL).items():
            published = _PUBLISHED if budget == self._budget(_CLASSICAL) else {}
            tables.append(scores.table(f"Budget {budget:g} ms", published))
        title = f"Ablation: all channels cost the same, and the budget buys {_EQUAL_BUDGET}"
        return [*tables, self.by_budget(_EQUAL_PRICES)[_EQUAL_BUDGET].table(title, {})]

    def plots(self) -> list[Plot]:
        budget = self._budget(_CLASSICAL)
        return [
            self._main_scores.paper_plot(_PUBLISHED, "Figure 4a, on its own channels,"),
            self._main_scores.error_plot(f"{budget:g} ms", _UNIT),
            self.area_plot(
                _CLASSICAL, "The area for each budget, as in Figure 4b. Bars are 95% intervals.", unit=_UNIT
            ),
            self.trajectory_plot(_CLASSICAL, budget, POLICIES[1:], CLASSICAL),
        ]


def _by_default_method(split: SeedSplit, budget: float) -> Floats:
    """Returns which test images are right: with all channels, within the budget, and at the budget on average."""
    training = split.training.with_options({"predictor": "pooled"})
    trained, test = training.learn(training.rows), split.test

    def run_plan(plan: Plan, budgets: Floats | None = None) -> tuple[float, Floats]:
        outcome = Runs(test.items, training.problem.order, trained.predictors, budgets).outcome(plan)
        return float(outcome.spent.mean()), (outcome.belief.argmax(axis=1) == test.labels).astype(float)

    everything = trained.learned.everything()
    full_cost, full = run_plan(everything)
    points = [run_plan(trained.learned.plan(lam)) for lam in trained.learned.settings()]
    on_average = interpolated(budget, [(0.0, 0 * full), *points, (full_cost, full)])
    assert on_average is not None
    _, capped = run_plan(Plan(keep_buying, everything.chooser), np.full(len(test), budget))
    return np.array([full, capped, on_average])
