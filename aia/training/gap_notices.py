"""What training tells the user about the gaps in a table."""

import numpy as np

from aia.core.arrays import Bools, Floats
from aia.core.messages import brief, listing
from aia.core.parts import Batch
from aia.core.target import Target
from aia.runtime.progress import log
from aia.tasks.table.items import TableItems

# Gaps predict the label if they remove this share of its entropy, and chance is no explanation.
_TELLING_SHARE = 0.005
_LEVEL = 0.001
_FEW_VALUES = 10
_NO_PROMISE = (
    "--max-drop, --recall and --coverage are estimates too, until aia calibrate is given rows without gaps."
)


def announce_gaps(batch: Batch, target: Target, parts: tuple[str, ...], empty: str | None) -> None:
    """`empty` is the user's --empty, if any."""
    items = batch.items
    if not isinstance(items, TableItems) or empty == "missing":
        return
    strata, names = target.strata(batch.labels)
    members = (strata == np.arange(len(names))[:, None]).astype(np.float32)
    gaps, sizes = _counts(members, items.without_result)
    if len(telling := _telling(gaps, sizes)):
        shares = gaps[:, telling[0]] / np.maximum(sizes, 1)
        most, least = shares.argmax(), np.where(sizes > 0, shares, 2).argmin()
        advice = (
            "--empty missing, the default, learns from that, which is right if they were bought and had no result. "
            "If nobody ordered them, the model will fail in live use: train with --empty unmeasured."
            if empty is None
            else "They hold a word such as ? or NA, which means a purchase with no result, so the model learns from "
            "that. If nobody ordered them, empty those cells."
        )
        log.warning(
            f"The gaps in {listing((parts[part] for part in telling), 6)} predict the label: "
            f'{brief(parts[telling[0]])} has no value in {shares[most]:.0%} of "{brief(names[most])}" '
            f'and {shares[least]:.0%} of "{brief(names[least])}". {advice}'
        )
    if items.unmeasured is not None and items.unmeasured.any():
        _announce_unmeasured(*_counts(members, items.unmeasured), parts, names)


def warn_if_filled_in(batch: Batch) -> None:
    """For `aia calibrate`, whose rows are there to make promises."""
    items = batch.items
    if isinstance(items, TableItems) and items.unmeasured is not None and items.unmeasured.any():
        log.warning(
            f"{items.unmeasured.any(axis=1).sum():,} of {len(batch):,} rows lack a part. It is filled in from similar "
            f"rows, so the frontier is an estimate. {_NO_PROMISE}"
        )


def _announce_unmeasured(gaps: Floats, sizes: Floats, parts: tuple[str, ...], names: tuple[str, ...]) -> None:
    log.info(
        f"{gaps.sum() / sizes.sum() / gaps.shape[1]:.0%} of the parts were not measured. For training they are "
        "filled in from similar rows, so the frontier is an estimate for when whatever is ordered has a value. "
        + _NO_PROMISE
    )
    values = sizes[:, None] - gaps
    scarce = (values < _FEW_VALUES) & (gaps > values)
    if scarce.any():
        cases = (f"{parts[part]} for {names[label]}" for part, label in np.argwhere(scarce.T))
        log.warning(
            f"Hardly ever measured, so the model cannot learn what they show: {listing(cases, 6)}. "
            "It needs rows of every label that have the part."
        )


def _counts(members: Floats, gaps: Bools) -> tuple[Floats, Floats]:
    """The gaps by label and part, and the rows by label."""
    return (members @ gaps).astype(np.float64), members.sum(axis=1, dtype=np.float64)


def _telling(gaps: Floats, sizes: Floats) -> list[int]:
    """The parts whose gaps predict the label, the most telling first: a G-test of independence."""
    from scipy.special import chdtrc, xlogy

    def spread(counts: Floats) -> Floats:
        """The rows times the entropy of their labels."""
        total = counts.sum(axis=0)
        nats: Floats = xlogy(total, total) - xlogy(counts, counts).sum(axis=0)
        return nats

    removed = np.maximum(spread(sizes) - spread(gaps) - spread(sizes[:, None] - gaps), 0)
    chances = chdtrc(np.count_nonzero(sizes) - 1, 2 * removed) * np.count_nonzero(gaps.any(axis=0))
    clear = (chances < _LEVEL) & (removed > _TELLING_SHARE * spread(sizes))
    return [int(part) for part in np.argsort(-removed, kind="stable") if clear[part]]
