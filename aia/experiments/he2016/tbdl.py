"""He et al., section 6.2: is there a person in the image? TB;DL looks at a few of its 25 patches."""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from aia.core.arrays import Floats
from aia.experiments.he2016.tbdl_data import GRID, People, load
from aia.experiments.he2016.tbdl_static import static_family
from aia.experiments.results import Claim, Estimate, Plot, Results, Run, Table
from aia.experiments.scored_images import right_at
from aia.learning.methods.l2s.published import train_published
from aia.learning.problem import Search, Trained
from aia.report.figures.patches import accuracy_against_patches, heat_maps, patches_by_difficulty

DEFAULT, PUBLISHED, UNIFORM = "default method", "published algorithm", "published, uniform costs"
OWN_ROLLOUTS = "published, learned roll-outs"
_PAPER_LAMBDAS = (3.5, 2.0, 1.0, 0.0)
# Between 1 and 0 lies most of our frontier.
_LAMBDAS = (3.5, 2.0, 1.0, 0.25, 0.0)
_FINE_LAMBDAS = (0.7, 0.5, 0.35, 0.17, 0.1, 0.05, 0.02)
# Patches and accuracy, from the vector figures of the workshop version.
_PAPER_DYNAMIC = {1.2: 0.718, 2: 0.7485, 3.2: 0.7565, 5.2: 0.762, 8.9: 0.7828, 14.7: 0.7882, 19.6: 0.7895}
_PAPER_STATIC = {1: 0.7022, 2: 0.7313, 3: 0.7395, 5: 0.759, 9: 0.7712, 21: 0.7675, 25: 0.7612}
_PAPER_HARD_LEAD = 10.4 - 8.8
_COMPARED_AT = (2, 3, 5, 9)
_CENTRE = np.pad(np.ones((3, 3), bool), 1)


@dataclass(frozen=True)
class Point:
    """What one lambda's policy did with each test image."""

    right: Floats
    counts: Floats
    shares: Floats  # of the images that had each patch bought, as a grid


Curve = dict[float, Point]


def run(given: Run) -> Results:
    return compare(load(given.data[0], given), given)


def compare(data: People, given: Run) -> Results:
    lambdas = _PAPER_LAMBDAS if given.quick else _LAMBDAS

    def published(rollout: str, uniform_costs: bool = False) -> Trained:
        search = Search("csoaa", "learn", rollout, lambdas, uniform_costs)
        return train_published(data.train.problem(search, True, given.seed), data.train)

    curves = {
        DEFAULT: _curve(data, data.train.by_default_method((*_LAMBDAS, *_FINE_LAMBDAS), given.seed)),
        PUBLISHED: _curve(data, published("ref")),
        OWN_ROLLOUTS: _curve(data, published("learn")),
        UNIFORM: _curve(data, published("ref", uniform_costs=True)),
    }
    static, penultimate = (
        static_family(train, data.train.labels, test, data.test.labels)
        for train, test in ((data.train.scores, data.test.scores), data.penultimate)
    )
    main = {name: curves[name] for name in (PUBLISHED, DEFAULT)}
    return Results(
        setting=f"Person or not: trained on {len(data.train):,} distinct images of the train set and tested on "
        f"{len(data.test):,} of the val set, {data.hard.sum():,} of them hard.",
        claims=[
            *(claim for name, curve in main.items() for claim in _claims(name, curve, static, data)),
            *_side_claims(curves, static, penultimate, lambdas),
        ],
        departures=_departures(data.encoder),
        measured={
            "encoder": data.encoder,
            "curves": {
                name: [_json(lam, own, data) for lam, own in curve.items()] for name, curve in curves.items()
            },
            "static": {count: _accuracy(right) for count, right in static.items()},
            "static_penultimate": {count: _accuracy(right) for count, right in penultimate.items()},
        },
        tables=[
            *(_table(name, curve, data) for name, curve in curves.items()),
            Table(
                "The static family",
                ["Patches", "Accuracy", "With penultimate-layer features", "Paper"],
                [[n, _accuracy(static[n]), _accuracy(penultimate[n]), _PAPER_STATIC[n]] for n in static],
            ),
        ],
        plots=_plots(curves, main, static, data, lambdas),
    )


def _curve(data: People, trained: Trained) -> Curve:
    curve = {}
    for lam in reversed(trained.learned.trained_settings()):
        paths = data.test.paths(trained, trained.learned.plan(lam))
        bought = np.bincount(paths.bought(paths.counts), minlength=len(GRID)).reshape(GRID.rows, GRID.columns)
        curve[lam] = Point(data.test.right(paths), paths.counts.astype(float), bought / len(data.test))
    return curve


def _accuracy(right: Floats) -> Estimate:
    return Estimate.of_share(right.sum(), len(right))


def _at(curve: Curve, patches: float) -> Floats | None:
    return right_at(patches, [(point.counts.mean(), point.right) for point in curve.values()])


def _by_difficulty(point: Point, data: People) -> dict[str, Estimate]:
    kinds = {"hard": point.counts[data.hard], "other": point.counts[~data.hard]}
    return {
        kind: Estimate.of_mean(own) if len(own) > 1 else Estimate.exact(own.sum())
        for kind, own in kinds.items()
    }


def _claims(name: str, curve: Curve, static: dict[int, Floats], data: People) -> list[Claim]:
    name, claims = name.capitalize(), []
    for patches in _COMPARED_AT:
        paper = float(np.interp(patches, list(_PAPER_DYNAMIC), list(_PAPER_DYNAMIC.values())))
        text, lead = (
            f"{name}: lead over static at {patches} patches",
            round(paper - _PAPER_STATIC[patches], 4),
        )
        if (right := _at(curve, patches)) is None:
            nearest = min(curve.values(), key=lambda point: abs(point.counts.mean() - patches))
            why = f"No lambda spends that much. This is the lead at {nearest.counts.mean():.1f} patches."
            claims.append(
                Claim.not_comparable(text, lead, Estimate.of_mean(nearest.right - static[patches]), why)
            )
        else:
            claims.append(Claim.positive(text, lead, Estimate.of_mean(right - static[patches])))

    thrifty = next((point.shares for point in curve.values() if point.shares.any()), np.ones(_CENTRE.shape))
    central = Estimate.exact(round(thrifty[_CENTRE].sum() / thrifty.sum(), 3))
    left_out = Estimate.of_mean(len(GRID) - curve[0].counts)
    claims += [
        Claim.within(f"{name}: share of looks in the central nine when thriftiest", None, central, low=0.5),
        Claim.positive(
            f"{name}: patches left unseen at lambda 0", round(len(GRID) - max(_PAPER_DYNAMIC), 1), left_out
        ),
    ]
    for lam, paper_lead in ((1.0, round(_PAPER_HARD_LEAD, 1)), (0.0, None)):
        hard, other = _by_difficulty(curve[lam], data).values()
        more, spread = hard.value - other.value, np.hypot(hard.high - hard.value, other.high - other.value)
        text = f"{name}: more patches on hard images at lambda {lam:g}"
        claims.append(Claim.positive(text, paper_lead, Estimate(more, more - spread, more + spread)))
    return claims


def _side_claims(
    curves: dict[str, Curve],
    static: dict[int, Floats],
    penultimate: dict[int, Floats],
    lambdas: tuple[float, ...],
) -> list[Claim]:
    def objective(name: str) -> Floats:
        """Of each image, over all lambdas."""
        points = ((lam, curves[name][lam]) for lam in lambdas)
        losses: Floats = np.mean(
            [1 - own.right + lam * own.counts / len(GRID) for lam, own in points], axis=0
        )
        return losses

    drop = np.mean([curves[PUBLISHED][lam].right - curves[UNIFORM][lam].right for lam in lambdas], axis=0)
    lead = np.mean([static[count] - penultimate[count] for count in static], axis=0)
    return [
        Claim.positive(
            "Uniform action costs raise the objective",
            None,
            Estimate.of_mean(objective(UNIFORM) - objective(PUBLISHED)),
        ),
        Claim.positive("Uniform action costs lower the accuracy", None, Estimate.of_mean(drop)),
        Claim.not_below(
            "Class scores do as well as penultimate-layer features", None, Estimate.of_mean(lead)
        ),
        Claim.positive(
            "Static: 9 patches beat all 25",
            round(_PAPER_STATIC[9] - _PAPER_STATIC[25], 4),
            Estimate.of_mean(static[9] - static[25]),
        ),
    ]


def _departures(encoder: str | None) -> list[str]:
    network = (
        f"the last layer of {encoder}"
        if encoder
        else "a classifier on classical descriptors (no neural extra)"
    )
    return [
        f"The paper fine-tunes all of VGG-16, with a softmax over 21 classes. We train {network}, with log-odds for "
        "each class, cross-fitted on the training images. The paper does not name its split. So accuracies are not "
        "comparable, and the claims are about leads.",
        "Every predictor is a logistic regression on the means and peaks of the patches' scores.",
        "The published algorithm runs on the csoaa engine, which works out the same costs as VW's search for many "
        "episodes at once. Its selector also sees which patches it holds, and their scores for a person.",
        "Learned roll-outs are no part of the paper. Uniform costs are compared at the same lambdas, and averaged.",
        "Between two lambdas, accuracy is interpolated linearly. Intervals cover the sampling of test images, and not "
        "the chance in training.",
        "An image is hard if it has persons and all are marked difficult. It counts as showing a person.",
        "Penultimate-layer features are compared on the static family, and averaged over its seven models.",
    ]


def _json(lam: float, point: Point, data: People) -> dict[str, Any]:
    return {
        "lambda": lam,
        "patches": point.counts.mean(),
        "accuracy": _accuracy(point.right),
        "patches_by_difficulty": _by_difficulty(point, data),
        "heat_map": point.shares,
    }


def _table(name: str, curve: Curve, data: People) -> Table:
    rows = [
        [lam, round(point.counts.mean(), 2), _accuracy(point.right), *_by_difficulty(point, data).values()]
        for lam, point in curve.items()
    ]
    return Table(
        name.capitalize(), ["Lambda", "Patches", "Accuracy", "Patches, hard images", "Patches, others"], rows
    )


def _plots(
    curves: dict[str, Curve],
    main: dict[str, Curve],
    static: dict[int, Floats],
    data: People,
    lambdas: tuple[float, ...],
) -> list[Plot]:
    def line(points: dict[Any, Any]) -> tuple[Floats, Floats]:
        return np.array(list(points), float), np.array(list(points.values()))

    lines = {
        name: line({point.counts.mean(): point.right.mean() for point in curve.values()})
        for name, curve in curves.items()
    }
    lines["static, centre outwards"] = line({count: right.mean() for count, right in static.items()})
    lines |= {"paper: dynamic": line(_PAPER_DYNAMIC), "paper: static": line(_PAPER_STATIC)}
    maps = {name: {lam: curve[lam].shares for lam in lambdas} for name, curve in main.items()}
    counts = {
        name: {
            f"{kind} images": np.array([astuple(_by_difficulty(curve[lam], data)[kind]) for lam in lambdas])
            for kind in ("hard", "other")
        }
        for name, curve in main.items()
    }
    return [
        Plot(
            "frontier",
            "Accuracy against patches, as in Figure 4. The paper's curves are with its own network and split.",
            accuracy_against_patches(lines),
        ),
        Plot(
            "heat-maps",
            "How often each patch is bought. Figure 5 has the lambdas 3.5, 2, 1 and 0.",
            heat_maps(maps),
        ),
        Plot(
            "hard-images",
            "Patches bought for hard and other images, as in Figure 6. Bars are 95% intervals.",
            patches_by_difficulty(lambdas, counts),
        ),
    ]
