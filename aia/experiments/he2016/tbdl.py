"""He et al., section 6.2: is there a person in the image? TB;DL looks at a few of its 25 patches."""

from dataclasses import asdict, astuple, replace
from functools import cached_property, partial
from itertools import chain, product
from typing import Any

import numpy as np

from aia.core.arrays import Bools, Floats
from aia.experiments.claims import Claim, Measurement
from aia.experiments.driver import Experiment, Plot, Steps, Table
from aia.experiments.figures import heat_maps, patches_by_difficulty, side_by_side
from aia.experiments.he2016 import ALGORITHM_CHOICES, ALGORITHM_DEPARTURES, tbdl_runs
from aia.experiments.he2016.tbdl_claims import (
    PAPER_DYNAMIC,
    PAPER_PATCHES,
    PAPER_STATIC,
    by_difficulty,
    central_share,
    claims_of,
    lead_over_static,
    sources_of_lead,
)
from aia.experiments.he2016.tbdl_runs import COMPARED_AT, Curve, EngineCheck, People, PolicyResult, Static
from aia.experiments.training import with_loss, with_problem, with_seed
from aia.predictors.pooled import OnlinePooledLearner
from aia.runtime.executor import Executor
from aia.training.trainer import Training

DEFAULT, PUBLISHED = "default method", "published algorithm"
ZERO_ONE, SEES_PATCHES, UNIFORM = "zero-one loss", "selector sees the patches", "uniform costs"
# The paper's four, and two more that reach down to about one patch.
_LAMBDAS = (6.0, 5.0, 3.5, 2.0, 1.0, 0.0)
_QUICK_LAMBDAS = (3.5, 1.0, 0.0)
# The default method has the zero-one loss, under which a patch is worth less.
_DEFAULT_LAMBDAS = (3.5, 2.0, 1.4, 1.0, 0.7, 0.5, 0.35, 0.25, 0.17, 0.1, 0.05, 0.02, 0.0)
_DEFAULT_SHOWN = (3.5, 2.0, 1.0, 0.5, 0.25, 0.0)
_ABLATION_LAMBDA = 3.5
# VW's search takes about a hundred times as long for each image.
_IMAGES_FOR_SEARCH, _QUICK_IMAGES_FOR_SEARCH = 120, 12
_STATIC = "static, centre outwards"
_HEADER = "Patches", "Accuracy", "Lead over static", "Looks in the central nine"
_MAIN, _ABLATIONS = (PUBLISHED, DEFAULT), (ZERO_ONE, SEES_PATCHES, UNIFORM)


class Tbdl(Experiment[People, str, Curve]):
    load = staticmethod(tbdl_runs.load_people)

    def steps(self, seed: int) -> Steps[str, Curve]:
        default = self._training(seed).with_options({"predictor": "pooled", "lam": _DEFAULT_LAMBDAS})
        one = self._published(seed, (_ABLATION_LAMBDA,))
        trainings = {
            DEFAULT: default,
            PUBLISHED: self._published(seed, _QUICK_LAMBDAS if self.run.quick else _LAMBDAS),
            ZERO_ONE: self._published(seed, (_ABLATION_LAMBDA,), "zero-one"),
            SEES_PATCHES: with_problem(one, own_features=one.problem.features),
            UNIFORM: with_problem(one, search=replace(one.problem.search, uniform_costs=True)),
        }
        steps = {}
        for name, training in trainings.items():
            resumable = with_problem(training, checkpoints=self.run.checkpoints(name, seed))
            run = tbdl_runs.run_default if name == DEFAULT else tbdl_runs.run_published
            steps[name] = partial(run, resumable, self.data.test)
        return steps

    def _training(self, seed: int) -> Training:
        return replace(with_seed(self.run, self.data.training, seed), executor=Executor())

    def _published(self, seed: int, lambdas: tuple[float, ...], loss: str = "log") -> Training:
        training = self._training(seed).with_options({"paper": True, "engine": "csoaa", "lam": lambdas})
        return with_problem(with_loss(training, loss), make_learner=OnlinePooledLearner)

    @cached_property
    def curves(self) -> dict[str, Curve]:
        """Each method's results over all seeds, from its highest lambda to its lowest."""
        return {
            name: {
                lam: PolicyResult.stacked([curve[lam] for curve in seeds])
                for lam in sorted(seeds[0], reverse=True)
            }
            for name, seeds in self.results.items()
        }

    @cached_property
    def _static_families(self) -> dict[str, Static]:
        inputs = {"scores": partial(replace, self.data.scores), "penultimate": self.data.penultimate}
        train = partial(tbdl_runs.static_family, truth=self.data.test.labels)
        steps = {name: partial(train, load) for name, load in inputs.items()}
        return self.run.once("Training the static families", steps)

    @cached_property
    def _engines(self) -> EngineCheck:
        images = _QUICK_IMAGES_FOR_SEARCH if self.run.quick else _IMAGES_FOR_SEARCH
        training = self._published(self.run.seed, (_ABLATION_LAMBDA,))
        step = partial(tbdl_runs.compare_engines, training, images, self.data.test)
        return self.run.once("Comparing the two engines", {"engines": step})["engines"]

    def setting(self) -> str:
        train, test = self.data.sets
        return (
            f"The task is to tell whether an image shows a person. Each method trains on "
            f"{len(self.data.training.rows):,} images of the {train} set, and is tested on {len(self.data.test):,} of "
            f"the {test} set, of which {self.data.hard.sum():,} are hard."
        )

    def claims(self) -> list[Claim]:
        curves, static, hard = self.curves, self._static_families["scores"], self.data.hard
        return [
            *chain(*(claims_of(name.capitalize(), curves[name], static, hard) for name in _MAIN)),
            self._engine_claim(),
            self._uniform_claim(),
            *self._static_claims(),
        ]

    def _engine_claim(self) -> Claim:
        check = self._engines
        text = f"VW's search and the csoaa engine, trained on {check.images} images: share of test images treated alike"
        cause = (
            f"Their weights differ by up to {check.weight_difference:.1e} of the largest. The engines round "
            "differently, and one close decision that falls the other way changes all later training."
        )
        return Claim.within(text, None, Measurement.exact(round(check.same.mean(), 4)), low=0.99, cause=cause)

    def _uniform_claim(self) -> Claim:
        published, uniform = (self.curves[name][_ABLATION_LAMBDA] for name in (PUBLISHED, UNIFORM))
        static = self._static_families["scores"]
        rise = uniform.objective(_ABLATION_LAMBDA) - published.objective(_ABLATION_LAMBDA)
        cause = (
            f"With uniform costs the policy buys {uniform.counts.mean():.1f} patches for a log loss of "
            f"{uniform.losses.mean():.3f}, against {published.counts.mean():.1f} for {published.losses.mean():.3f}. "
            "True costs come from roll-outs of the reference, which knows the label, so they make buying look better "
            "than it is. The lead over a static model that buys as many patches is "
            f"{lead_over_static(uniform, static)} with uniform costs and {lead_over_static(published, static)} without."
        )
        text = f"Uniform action costs raise the objective, at lambda {_ABLATION_LAMBDA:g}"
        return Claim.positive(text, None, Measurement.of_seeds(rise), cause)

    def _static_claims(self) -> list[Claim]:
        static, penultimate = self._static_families.values()
        leads = {count: static[count] - penultimate[count] for count in static}
        shown = ", ".join(f"{-own.mean():+.3f} at {count}" for count, own in leads.items())
        cause = f"The scores keep only part of what the network sees. Its features gain {shown} patches."
        lead = Measurement.of_mean(np.mean(list(leads.values()), axis=0))
        unpooled = tbdl_runs.unpooled_static(self.data.scores, self.data.test.labels)
        pooling = (
            "Our static models pool the patches' scores, so more patches bring no more weights to overfit with. With "
            "a weight for each score of each patch and no penalty, the lead of 9 patches over 25 is "
            f"{Measurement.of_mean(unpooled[9] - unpooled[25])}."
        )
        paper, nine = (
            round(PAPER_STATIC[9] - PAPER_STATIC[25], 4),
            Measurement.of_mean(static[9] - static[25]),
        )
        return [
            Claim.not_below("Class scores do as well as penultimate-layer features", None, lead, cause=cause),
            Claim.positive("Static: 9 patches beat all 25", paper, nine, pooling),
        ]

    def choices(self) -> list[str]:
        return [
            "These choices are fixed in the code. They were made on held-out parts of VOC 2007's trainval set, "
            "without its test images. The table of ablations shows what undoing the first two does in this run.",
            "The task loss is the log loss. Under the zero-one loss the reference repairs any mistake with one patch, "
            "so the patches differ less in the costs that the selector learns from.",
            "The selector sees the features of TL;DR, which are all computed from the prediction and the number of "
            "patches. It does not see which patches it holds, or their scores.",
            "The predictor is a logistic regression on the mean and the maximum of each score over the patches seen. "
            "It learns online at VW's default rate, and its weights are averaged over training.",
            "A ninth of the training images pre-train the predictor, as in TL;DR.",
            *ALGORITHM_CHOICES,
            "Each static model also takes the means and maxima of the scores. It is fitted to convergence on all the "
            "training images, with a cross-validated penalty.",
            "An image is hard if it has persons and all are marked difficult. It counts as showing a person.",
        ]

    def departures(self) -> list[str]:
        classical = "a classifier on classical descriptors (no neural extra)"
        network = f"the last layer of {self.data.encoder}" if self.data.encoder else classical
        return [
            f"The paper fine-tunes all of VGG-16, with a softmax over 21 classes. We train {network}, with log-odds "
            "for each class, cross-fitted on the training images. So accuracies are not comparable, and the claims "
            "are about leads.",
            *ALGORITHM_DEPARTURES,
            "The published algorithm runs on the csoaa engine, because VW's own search is too slow with 26 actions. "
            "That engine computes the same costs for up to 39 episodes at once, and updates the policy after them. "
            "The claim that compares the engines has both update it after every episode.",
            "Between two lambdas, accuracy is interpolated linearly.",
            "All seeds share the patch classifier and the test images.",
            "Penultimate-layer features are compared on the static family, and averaged over its seven models.",
        ]

    def record(self) -> dict[str, Any]:
        static, penultimate = self._static_families.values()
        return {
            "encoder": self.data.encoder,
            "image_sets": self.data.sets,
            "curves": {
                name: [_record(lam, own, static, self.data.hard) for lam, own in curve.items()]
                for name, curve in self.curves.items()
            },
            "sources_of_lead": {
                name: {count: sources_of_lead(self.curves[name], static, count) for count in COMPARED_AT}
                for name in _MAIN
            },
            "engines": asdict(self._engines) | {"same": self._engines.same.mean()},
            "static": {count: _accuracy(right) for count, right in static.items()},
            "static_penultimate": {count: _accuracy(right) for count, right in penultimate.items()},
        }

    def tables(self) -> list[Table]:
        (static, penultimate), leads = self._static_families.values(), []
        for name, patches in product(_MAIN, COMPARED_AT):
            sources = sources_of_lead(self.curves[name], static, patches).values()
            leads.append([name.capitalize(), patches, *(round(own, 3) for own in sources), None][:5])
        sources_header = ["Its predictor, on the static patches", "Where it looks", "When it stops"]
        ablations = [
            [name.capitalize(), *_cells(self.curves[name][_ABLATION_LAMBDA], static)]
            for name in (PUBLISHED, *_ABLATIONS)
        ]
        return [
            Table("Where the lead over static comes from", ["Method", "Patches", *sources_header], leads),
            Table(
                f"Ablations of the published algorithm, at lambda {_ABLATION_LAMBDA:g}",
                ["Variant", *_HEADER],
                ablations,
            ),
            *(_table(name, self.curves[name], static, self.data.hard) for name in _MAIN),
            Table(
                "The static family",
                ["Patches", "Accuracy", "With penultimate-layer features", "Paper"],
                [[n, _accuracy(static[n]), _accuracy(penultimate[n]), PAPER_STATIC[n]] for n in static],
            ),
        ]

    def plots(self) -> list[Plot]:
        def line(points: dict[Any, Any]) -> tuple[Floats, Floats]:
            return np.array(list(points), float), 100 * np.array(list(points.values()))

        curves, hard, static = self.curves, self.data.hard, self._static_families["scores"]
        ours = {
            name: line({own.counts.mean(): own.right.mean() for own in curves[name].values()})
            for name in _MAIN
        }
        ours[_STATIC] = line({count: right.mean() for count, right in static.items()})
        paper = {PUBLISHED: line(PAPER_DYNAMIC), _STATIC: line(PAPER_STATIC)}
        lambdas = list(curves[PUBLISHED])
        shown = {PUBLISHED: lambdas, DEFAULT: lambdas if self.run.quick else _DEFAULT_SHOWN}
        maps = {name: {lam: curves[name][lam].shares.mean(axis=0) for lam in shown[name]} for name in _MAIN}
        shared = [lam for lam in lambdas if lam in curves[DEFAULT]]
        bars = {
            f"{kind} images": np.array([[patches if lam == 1 else np.nan] * 3 for lam in shared])
            for kind, patches in PAPER_PATCHES.items()
        }
        counts = {"The paper": bars}
        for name in _MAIN:
            found = [by_difficulty(curves[name][lam], hard) for lam in shared]
            counts[f"Ours: {name}"] = {
                f"{kind} images": np.array([astuple(own[kind]) for own in found]) for kind in PAPER_PATCHES
            }
        return [
            Plot(
                "frontier",
                "Accuracy against patches: Figure 4 beside ours. The paper's curves are with its own network and "
                "split.",
                side_by_side({"The paper": paper, "Ours": ours}, "Mean number of patches", "Accuracy (%)"),
            ),
            Plot(
                "heat-maps",
                "How often each patch is bought. Figure 5 has the lambdas 3.5, 2, 1 and 0, and gives no numbers. "
                "The two methods have different task losses, so a lambda does not mean the same for both.",
                heat_maps(maps),
            ),
            Plot(
                "hard-images",
                "Patches bought for hard and other images: Figure 6, at lambda 1, beside ours. Bars are 95% intervals.",
                patches_by_difficulty(shared, counts),
            ),
        ]


def _accuracy(right: Floats) -> Measurement:
    """Estimates the accuracy from one row of test images, or from a row for each seed."""
    by_seed, images = np.atleast_2d(right).mean(axis=1), right.shape[-1]
    return Measurement.of_share(by_seed.mean() * images, images).with_seeds(by_seed.tolist())


def _record(lam: float, point: PolicyResult, static: Static, hard: Bools) -> dict[str, Any]:
    return {
        "lambda": lam,
        "patches": point.counts.mean(),
        "accuracy": _accuracy(point.right),
        "lead": lead_over_static(point, static),
        "central_share": central_share(point).mean(),
        "patches_by_difficulty": by_difficulty(point, hard),
        "heat_map": point.shares.mean(axis=0),
    }


def _cells(point: PolicyResult, static: Static) -> list[object]:
    patches, central = round(point.counts.mean(), 2), f"{central_share(point).mean():.0%}"
    return [patches, _accuracy(point.right), lead_over_static(point, static), central]


def _table(name: str, curve: Curve, static: Static, hard: Bools) -> Table:
    rows = [
        [lam, *_cells(point, static), *by_difficulty(point, hard).values()] for lam, point in curve.items()
    ]
    return Table(name.capitalize(), ["Lambda", *_HEADER, "Patches, hard images", "Patches, others"], rows)
