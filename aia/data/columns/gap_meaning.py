"""Decides what a table's missing values (gaps) mean, for --empty: never ordered, or bought with no result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Bools, Floats, Ints
from aia.core.errors import AiaError
from aia.core.quoting import brief, listing
from aia.core.wording import message
from aia.data.columns.cells import Column, nulls, to_labels, to_text
from aia.data.columns.gaps import GAPS_AMONG_NUMBERS, cells_among, empty_cells, gap_cells, unavailable_cells
from aia.data.columns.labels import label_sets
from aia.data.columns.numbers import to_numbers
from aia.data.formats.base import Source
from aia.runtime.progress import inform, log

# Gaps predict the label if they remove this share of its entropy, and the effect is significant.
_PREDICTIVE_SHARE = 0.005
_SIGNIFICANCE = 0.001
# Statistics packages write these for a gap. Positive codes such as 999 are as often real values.
_GAP_CODES = (-99, -999, -9999, -99999)

# Some rows of a source, with the label last.
Sampled = tuple[pa.Table, Source]


@dataclass(frozen=True)
class GapMeaning:
    empty: str = "missing"
    # Whether a word such as NA also marks a part that nobody ordered. It does if the training data has such words.
    gap_words: bool = False

    def blanks(self, cells: Column, source: Source, holds_numbers: bool | None = None) -> Bools:
        """Returns a mask of the cells to blank out as unmeasured. `holds_numbers` is inferred if it is None."""
        if self.empty != "unmeasured":
            return np.zeros(len(cells), bool)
        if not self.gap_words:
            return unavailable_cells(cells)
        return _gaps(cells, source) if holds_numbers is None else gap_cells(cells, source, holds_numbers)


def settle_gaps(sample: Sequence[Sampled], priced: Mapping[str, Sequence[int]], empty: str) -> GapMeaning:
    """Decides what gaps mean, given --empty as `empty`. `priced` maps each priced part to its column indices."""
    if empty == "missing" or not sample or not priced:
        return GapMeaning("missing" if empty == "auto" else empty)

    def by_part(table: pa.Table, source: Source) -> Bools:
        each = ([_gaps(table.column(at), source) for at in places] for places in priced.values())
        return np.column_stack([np.all(columns, axis=0) for columns in each])

    if empty == "auto":
        _refuse_predictive_codes(sample, priced)
    gaps = np.concatenate([by_part(*some) for some in sample])
    if empty == "auto" and not (gaps.any() and _predict_the_label(gaps, list(priced), sample)):
        return GapMeaning()
    places = [at for own in priced.values() for at in own]
    has_words = any(_has_gap_words(table.column(at), source) for table, source in sample for at in places)
    return GapMeaning("unmeasured", has_words)


def _gaps(cells: Column, source: Source) -> Bools:
    gaps = gap_cells(cells, source, holds_numbers=False)
    if source.missing is None and not cells_among(cells, GAPS_AMONG_NUMBERS).any():
        return gaps
    numbers, words = to_numbers(cells, source.decimal_comma)
    return gap_cells(cells, source, holds_numbers=np.isfinite(numbers).sum() > (words & ~gaps).sum())


def _has_gap_words(cells: Column, source: Source) -> bool:
    return bool((_gaps(cells, source) & ~empty_cells(cells, source) & ~unavailable_cells(cells)).any())


def _refuse_predictive_codes(sample: Sequence[Sampled], priced: Mapping[str, Sequence[int]]) -> None:
    """Refuses a code such as -999, far below a column's other values, if it predicts the label as a gap would."""
    for part, at in ((part, at) for part, places in priced.items() for at in places):
        if not any(_may_hold_a_code(table.column(at)) for table, _ in sample):
            continue
        values = np.concatenate([to_numbers(table.column(at), own.decimal_comma)[0] for table, own in sample])
        code = np.fmin.reduce(values, initial=0)
        if code not in _GAP_CODES or (values[values != code] < code / 2).any():
            continue
        *_, counts, sizes = _by_label((values == code)[:, None], sample)
        if len(sizes) and len(_predictive(counts, sizes)):
            raise AiaError(
                f'"{brief(part)}" has {code:g} in many rows. That looks like a code for a missing value, and it '
                "predicts the label. "
                + message(
                    "Give {--missing} if it means no value, or {--empty missing} to learn from it.",
                    missing=code,
                )
            )


def _may_hold_a_code(cells: Column) -> bool:
    """Tests cheaply whether a column may hold a missing-value code such as -999, to avoid parsing most columns."""
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return pc.min(cells).as_py() in _GAP_CODES
    return bool(pc.any(pc.match_substring(to_text(cells), "-99")).as_py())


def _by_label(gaps: Bools, sample: Sequence[Sampled]) -> tuple[pa.Array, Ints, Floats, Floats]:
    """Returns the labels, each row's bin from `label_sets`, the gap counts by bin and part, and each bin's size."""
    labels = pa.concat_arrays([to_labels(table.columns[-1], own.missing_labels) for table, own in sample])
    gaps, labels = gaps[~nulls(labels)], labels.drop_null()
    sets = np.unique(label_sets(labels, sample[0][1]) if len(labels) else [], return_inverse=True)[1]
    sizes = np.bincount(sets).astype(np.float64)
    counts = np.array([gaps[sets == code].sum(axis=0) for code in range(len(sizes))], np.float64)
    return labels, sets, counts, sizes


def _predict_the_label(gaps: Bools, parts: list[str], sample: Sequence[Sampled]) -> bool:
    """Says whether the gaps predict the label, which decides --empty auto, and tells the user."""
    labels, sets, counts, sizes = _by_label(gaps, sample)
    if not len(labels):
        return False
    if not len(predictive := _predictive(counts, sizes)):
        template = (
            "Empty cells do not predict the label, so they count as parts that were bought but gave no result "
            "({--empty missing})."
        )
        inform(template)
        return False
    shares = counts[:, predictive[0]] / sizes
    most, least = (_name_of(labels.filter(sets == code)) for code in (shares.argmax(), shares.argmin()))
    names = [parts[part] for part in predictive]
    log.info(
        f"Empty cells in {listing(names, 6)} predict the label: {brief(names[0])} has no value in {shares.max():.0%} "
        f"of {most} and {shares.min():.0%} of {least}. "
        + message(
            "So they count as parts that nobody ordered ({--empty unmeasured}), and the model does not learn from "
            "which cells are empty. If they were bought and had no result, give {--empty missing}."
        )
    )
    return True


def _name_of(labels: pa.Array) -> str:
    distinct = labels.unique()
    return "labels such as " * (len(distinct) > 1) + f'"{brief(distinct[0].as_py())}"'


def _predictive(gaps: Floats, sizes: Floats) -> Ints:
    """Returns the parts whose gaps predict the label, strongest first, by a Bonferroni-corrected G-test.

    `gaps` has counts of shape (labels, parts), and `sizes` has the number of rows with each label.
    """
    from scipy.special import chdtrc, xlogy

    def entropy(counts: Floats) -> Floats:
        """Returns the entropy of the labels, times the number of rows."""
        total = counts.sum(axis=0)
        nats: Floats = xlogy(total, total) - xlogy(counts, counts).sum(axis=0)
        return nats

    removed = np.maximum(entropy(sizes) - entropy(gaps) - entropy(sizes[:, None] - gaps), 0)
    chances = chdtrc(len(sizes) - 1, 2 * removed) * np.count_nonzero(gaps.any(axis=0))
    clear = (chances < _SIGNIFICANCE) & (removed > _PREDICTIVE_SHARE * entropy(sizes))
    order = np.argsort(-removed, kind="stable")
    predictive: Ints = order[clear[order]]
    return predictive
