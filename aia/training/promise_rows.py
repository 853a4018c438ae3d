"""Selects the rows that certify a promise: one from each group, and no duplicates of rows that the model has seen."""

from dataclasses import dataclass, replace

import numpy as np

from aia.core.arrays import Bools, Ints
from aia.core.parts import Batch
from aia.frontier.runs import HeldOutRows
from aia.methods.splits import promise_shares
from aia.runtime.cache import KEY
from aia.runtime.progress import log, warn
from aia.tasks import dense
from aia.tasks.base import SupervisedTask
from aia.tasks.table.items import TableItems
from aia.training.copies import GROUPED
from aia.training.corpus import CachedRows
from aia.training.seen_rows import content_hashes

_SURVEYED_ROWS = 10_000
# Rows are equal by chance if shuffling each column makes real rows more often than this.
_COMMON_COINCIDENCE = 0.05
_NOTABLE_SHARE = 0.05


@dataclass(frozen=True)
class SetAside:
    """The split of the rows into those for --max-drop's certificate, those for --accuracy's hedge, and the rest."""

    certificate: CachedRows | None
    hedge: CachedRows | None
    rest: CachedRows

    @staticmethod
    def of(rows: CachedRows, hedged: bool) -> "SetAside":
        shares = promise_shares(len(rows), rows.groups, hedged, rows.width)
        pieces = iter(rows.pieces(*filter(None, shares)))
        certificate, hedge = (next(pieces) if share else None for share in shares)
        return SetAside(certificate, hedge, next(pieces))


def equal_by_chance(rows: CachedRows) -> bool:
    """Tells whether equal rows are different items, as in a table of a few flags, and not copies of one."""
    if rows.task.content != "columns":
        return False
    items = rows.first(_SURVEYED_ROWS).load().items
    if not isinstance(items, TableItems):
        return False
    real, firsts = np.unique(dense.fingerprints(items.values), return_index=True)
    shuffled = np.random.default_rng(0).permuted(items.values[firsts], axis=0)
    return bool(np.isin(dense.fingerprints(shuffled), real).mean() > _COMMON_COINCIDENCE)


def load_for_promise(
    rows: CachedRows | None, by_chance: bool, seen_before: Ints | None = None
) -> Batch | None:
    """Loads the rows that are unseen and independent. Returns None if there are none.

    `seen_before` has the hashes of rows that the model may have seen.
    """
    if rows is None:
        return None
    usable = _usable(rows, by_chance, seen_before)
    if (left_out := len(usable) - usable.sum()) > _NOTABLE_SHARE * len(usable):
        warn(
            "Of the {:,} rows set aside for {--max-drop} and {--accuracy}, {:,} are not used, because they duplicate "
            "other rows, or the model may have seen them.",
            len(usable),
            left_out,
        )
    independent = _one_of_each_group(rows, usable, by_chance)
    if usable.sum() - independent.sum() > _NOTABLE_SHARE * usable.sum():
        log.info(
            "The rows of a group are not independent, so the promises use only one row per group: "
            f"{independent.sum():,} of {usable.sum():,} rows."
        )
    return rows.load_only(independent) if independent.any() else None


def with_whole_groups(
    certifying: HeldOutRows, rows: CachedRows, by_chance: bool, seen_before: Ints | None = None
) -> HeldOutRows:
    """Returns the certifying rows with the rest of their groups, since accuracy and cost are means over all rows."""
    usable = _usable(rows, by_chance, seen_before)
    if usable.sum() - len(certifying.batch) <= _NOTABLE_SHARE * usable.sum():
        return certifying
    return replace(certifying, batch=rows.load_only(usable))


def _usable(rows: CachedRows, by_chance: bool, seen_before: Ints | None) -> Bools:
    """Returns a mask of the rows that are not duplicates and that the model has not seen, even several of a group."""
    return np.ones(len(rows.contents()), bool) if by_chance else _unshared(rows, seen_before)


def _one_of_each_group(rows: CachedRows, usable: Bools, by_chance: bool) -> Bools:
    """Returns a mask of one random usable row from each group. Rows that are only equal by chance are all kept."""
    table = rows.read([GROUPED])
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(usable))
    kept: Bools = usable & ~table[GROUPED].to_numpy() & by_chance
    kept[shuffled[np.unique(table[KEY].to_numpy()[shuffled], return_index=True)[1]]] = True
    return kept


def _unshared(rows: CachedRows, seen_before: Ints | None) -> Bools:
    """Returns a mask of the rows that occur in no other split and are new to the model, without their repeats."""
    hashes = rows.contents()
    distinct, firsts = np.unique(hashes, return_index=True)
    used = np.zeros(len(distinct), bool) if seen_before is None else np.isin(distinct, seen_before)
    for others in rows.other_contents():
        used |= np.isin(distinct, others)
    if isinstance(rows.task, SupervisedTask):
        used |= np.isin(distinct, content_hashes(rows.task.trained_on))
    return np.isin(np.arange(len(hashes)), firsts[~used])
