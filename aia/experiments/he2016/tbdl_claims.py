"""Judges the claims of TB;DL that concern one method's curve, and measures the cause of each that fails."""

from collections.abc import Iterator

import numpy as np

from aia.core.arrays import Bools, Floats
from aia.experiments.claims import Claim, Measurement, interpolated
from aia.experiments.he2016.tbdl_runs import COMPARED_AT, GRID, Curve, PolicyResult, Static

# Patches and accuracy, from the vector figures of the workshop version.
PAPER_DYNAMIC = {1.2: 0.718, 2: 0.7485, 3.2: 0.7565, 5.2: 0.762, 8.9: 0.7828, 14.7: 0.7882, 19.6: 0.7895}
PAPER_STATIC = {1: 0.7022, 2: 0.7313, 3: 0.7395, 5: 0.759, 9: 0.7712, 21: 0.7675, 25: 0.7612}
# The patches that it buys at lambda 1.
PAPER_PATCHES = {"hard": 10.4, "other": 8.8}
_CENTRE = np.pad(np.ones((3, 3), bool), 1)


def claims_of(name: str, curve: Curve, static: Static, hard: Bools) -> Iterator[Claim]:
    yield from (_lead_claim(name, curve, static, patches) for patches in COMPARED_AT)
    yield from _looking_claims(name, curve)
    text, unseen = f"{name}: patches left unseen at lambda 0", len(GRID) - curve[0].counts
    paper, cause = round(len(GRID) - max(PAPER_DYNAMIC), 1), "Its policy expects every further patch to help."
    yield Claim.positive(text, paper, Measurement.of_seeds(unseen), cause)
    for lam, paper_lead in ((1.0, round(PAPER_PATCHES["hard"] - PAPER_PATCHES["other"], 1)), (0.0, None)):
        point, missed = curve[lam], (1 - curve[lam].right[:, hard]).sum(axis=1).mean() / max(hard.sum(), 1)
        cause = (
            f"The policy looks further only where it is in doubt, and it takes {missed:.0%} of the hard images for "
            "images without a person."
        )
        text = f"{name}: more patches on hard images at lambda {lam:g}"
        yield Claim.positive(text, paper_lead, _more_on_hard(point, hard), cause)


def _lead_claim(name: str, curve: Curve, static: Static, patches: int) -> Claim:
    text = f"{name}: lead over static at {patches} patches"
    dynamic = float(np.interp(patches, list(PAPER_DYNAMIC), list(PAPER_DYNAMIC.values())))
    paper, nearest = round(dynamic - PAPER_STATIC[patches], 4), _nearest(curve, patches)
    right = _at(curve, patches)
    lead = Measurement.of_seeds((nearest.right if right is None else right) - static[patches])
    if right is None:
        why = f"No lambda spends that much. This is the lead at {nearest.counts.mean():.1f} patches."
        return Claim.not_comparable(text, paper, lead, why)
    sources = sources_of_lead(curve, static, patches).items()
    shown = ", ".join(f"{own:+.3f} from {source}" for source, own in sources)
    return Claim.positive(text, paper, lead, f"The lead is made up of {shown}.")


def _looking_claims(name: str, curve: Curve) -> Iterator[Claim]:
    gains = np.array([_gain_from_choosing(curve, patches) for patches in COMPARED_AT])
    shown = ", ".join(f"{own.mean():+.3f} at {count}" for count, own in zip(COMPARED_AT, gains, strict=True))
    cause = f"With the same predictor, its own order changes the accuracy by {shown} patches."
    text = f"{name}: its own order of patches is no worse than centre outwards"
    yield Claim.not_below(text, None, Measurement.of_seeds(gains.mean(axis=0)), cause=cause)

    buying = [point for point in curve.values() if point.shares.any(axis=(1, 2)).all()] or [curve[0]]
    first, last = central_share(buying[0]), central_share(buying[-1])
    cause = (
        f"It puts {first.mean():.0%} of its looks in the central nine when it buys least, and {last.mean():.0%} when "
        f"it buys most. Looking at random would put {_CENTRE.mean():.0%} there."
    )
    text = f"{name}: share of looks in the central nine at the highest lambda"
    yield Claim.within(text, None, _over_seeds(first), low=0.5, cause=cause)
    text = f"{name}: that share falls with lambda, so the looks spread outwards"
    yield Claim.positive(text, None, _over_seeds(first - last), cause)


def central_share(point: PolicyResult) -> Floats:
    """Returns, for each seed, the share of the patches bought that are among the central nine."""
    shares: Floats = point.shares[:, _CENTRE].sum(axis=1) / np.maximum(point.shares.sum(axis=(1, 2)), 1e-12)
    return shares


def _over_seeds(by_seed: Floats) -> Measurement:
    return Measurement.exact(round(by_seed.mean(), 3)).with_seeds(by_seed.tolist())


def sources_of_lead(curve: Curve, static: Static, patches: int) -> dict[str, float]:
    """Splits the lead over the static model into gains from the predictor, choosing patches, and stopping.

    The gain from stopping is left out if no lambda buys that many patches.
    """
    point, right = _nearest(curve, patches), _at(curve, patches)
    central, chosen = point.from_centre[..., patches].mean(), point.in_own_order[..., patches].mean()
    sources = {"its predictor": central - static[patches].mean(), "where it looks": chosen - central}
    return sources if right is None else sources | {"when it stops": right.mean() - chosen}


def _gain_from_choosing(curve: Curve, patches: int) -> Floats:
    point = _nearest(curve, patches)
    gains: Floats = point.in_own_order[..., patches] - point.from_centre[..., patches]
    return gains


def lead_over_static(point: PolicyResult, static: Static) -> Measurement:
    """Estimates the lead at each seed's own mean number of patches, between the static models on either side."""
    counts = point.counts.mean(axis=1).clip(min(static), max(static))
    rivals = np.array([interpolated(count, list(static.items())) for count in counts])
    return Measurement.of_seeds(point.right - rivals)


def _at(curve: Curve, patches: float) -> Floats | None:
    """Returns each image's correctness by seed, interpolated at a mean number of patches. None if out of range."""
    rows = [
        interpolated(patches, [(own.counts[seed].mean(), own.right[seed]) for own in curve.values()])
        for seed in range(len(curve[0].right))
    ]
    return None if any(row is None for row in rows) else np.array(rows)


def _nearest(curve: Curve, patches: float) -> PolicyResult:
    return min(curve.values(), key=lambda point: abs(point.counts.mean() - patches))


def by_difficulty(point: PolicyResult, hard: Bools) -> dict[str, Measurement]:
    kinds = {"hard": point.counts[:, hard], "other": point.counts[:, ~hard]}
    return {
        kind: Measurement.of_seeds(own) if own.shape[1] > 1 else Measurement.exact(own.sum() / len(own))
        for kind, own in kinds.items()
    }


def _more_on_hard(point: PolicyResult, hard: Bools) -> Measurement:
    if min(hard.sum(), (~hard).sum()) < 2:
        return Measurement(0, -len(GRID), len(GRID))
    counts = point.counts.mean(axis=0)
    on_hard, on_others = Measurement.of_mean(counts[hard]), Measurement.of_mean(counts[~hard])
    spread = np.hypot(on_hard.high - on_hard.value, on_others.high - on_others.value)
    by_seed = point.counts[:, hard].mean(axis=1) - point.counts[:, ~hard].mean(axis=1)
    return Measurement.around(on_hard.value - on_others.value, spread).with_seeds(by_seed.tolist())
