"""Finds the group column, whose rows must stay in one split: that of --group, or else a recurring id."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Floats, Ints
from aia.core.errors import UsageError
from aia.core.quoting import brief
from aia.core.wording import option
from aia.data.columns.cells import Column, to_labels
from aia.data.columns.ids import has_id_name, id_values, is_id, may_be_id, names_individuals
from aia.data.columns.inference import match_column, resolve_column
from aia.data.columns.numbers import to_numbers
from aia.data.sources import Source
from aia.methods.splits import FOLDS
from aia.runtime.progress import inform, log

_MOST_ROWS = 2_000_000
_FEWEST_PAIRS = 20
# Fewer values under a name such as ward_id are categories.
_FEWEST_IDS = 20
# The rows of one value are alike if they differ by less than this share of what any two rows do.
_ALIKE = 0.5


@dataclass(frozen=True)
class _Id:
    name: str
    of_individuals: bool
    rows: int
    distinct: int


def find_group(
    sources: Sequence[Source], options: Mapping[str, Any], label: str | None, task: str
) -> str | None:
    """Returns the name of the group column, if there is one, and announces it if the user did not name it."""
    if options["group"] is not None:
        if options["no_group"]:
            raise UsageError.of("{--group} and {--no-group} contradict each other. Give one of them.")
        return resolve_column(sources[0], options["group"], option("group"))
    if options["no_group"] or task == "image":
        return None
    ids = [own for own in _count(sources, _candidates(sources, label, task)) if own.distinct < own.rows]
    usable = [own for own in ids if own.distinct >= FOLDS]
    if not usable:
        for own in [own for own in ids if own.distinct > 1][:1]:
            log.warning(
                f'"{brief(own.name)}" has only {own.distinct} values, too few to hold some out. The figures apply to '
                "new rows with those same values, and may be too optimistic for other values."
            )
        return None
    # A patient's id has the ids of their visits within it.
    best = min(usable, key=lambda own: (not own.of_individuals, own.distinct))
    inform(
        'Grouping by "{}": its {:,} values have {:,} rows, and rows that share a value are held out together. To '
        "change that, give {--group} or {--no-group}.",
        brief(best.name),
        best.distinct,
        best.rows,
    )
    return best.name


def group_column(options: Mapping[str, Any], group: str | None) -> list[tuple[str | int, str]]:
    """Returns the group column in the form that `Reader` takes. A column number is kept, as names vary by file."""
    named = options["group"]
    return [] if group is None else [(group if named is None else named, option("group"))]


def trained_group(group: str | None, sources: Sequence[Source]) -> list[tuple[str | int, str]]:
    """Returns the group column used in training, in the form that `Reader` takes, if every source has it."""
    if group is None or not all(match_column(source, group, ignored_too=True) for source in sources):
        return []
    return [(group, option("group"))]


def _candidates(sources: Sequence[Source], label: str | None, task: str) -> dict[str, bool]:
    """Maps each column that looks like a group id, even an ignored one, to whether it identifies individuals."""
    source, found, labels = sources[0], {}, [label] if label else []
    names = [name for name in source.every_column if name != label and name not in source.kinds]
    # Any bare word that could name individuals passes with a code under it.
    named = [name for name in names if has_id_name(name) or names_individuals(name, pa.array(["1"]))]
    first: dict[str, Any] = {} if task == "text" else next(iter(source.sample()[:1].to_pylist()), {})
    hinted = [name for name in names if name in first and may_be_id(name, first[name])]
    for name in dict.fromkeys([*named, *hinted]):
        cells = source.sample([name])[name]
        if pa.types.is_nested(cells.type) or (to_numbers(cells)[0] % 1 > 0).any():
            continue
        of_individuals, has_name = names_individuals(name, cells), has_id_name(name)
        others = [other for other in source.columns if other not in (label, name, *named)]
        alike = partial(_are_alike, source, name)
        if task == "text":
            # A file of texts often has the ids of shops or authors, which matter only if they give the label away.
            is_group = (of_individuals or has_name) and alike(labels)
        else:
            is_group = (
                of_individuals
                or (has_name and (is_id(name, cells) or alike(others)))
                # A mere hint needs rows that are alike in their label too, as that is what inflates the figures.
                or (alike(labels) and alike(others, beside_neighbours=True))
            )
        if is_group and all(match_column(other, name, ignored_too=True) for other in sources):
            found[name] = of_individuals
    return found


def _count(sources: Sequence[Source], candidates: Mapping[str, bool]) -> list[_Id]:
    """Counts each candidate's rows and distinct values, far into the data, since an id may recur only late."""
    values: dict[str, list[pa.Array]] = {name: [] for name in candidates}
    rows = 0
    for source in sources if candidates else ():
        located = [match_column(source, name, ignored_too=True) or name for name in candidates]
        for records in source.read(located) if rows < _MOST_ROWS else ():
            for name, column in zip(candidates, located, strict=True):
                if not pa.types.is_nested(records.table[column].type):
                    values[name].append(id_values(records.table[column]).drop_null())
            if (rows := rows + len(records)) >= _MOST_ROWS:
                break
    columns = {name: pa.chunked_array(own, pa.string()) for name, own in values.items()}
    return [_Id(name, candidates[name], len(own), len(own.unique())) for name, own in columns.items()]


def _are_alike(source: Source, name: str, others: list[str], beside_neighbours: bool = False) -> bool:
    """Tells whether rows that share a value in column `name` are also similar in most of the `others` columns.

    The control is random rows or, with `beside_neighbours`, the rows with the next lower value. That tells an id
    from a measurement, for which rows with close values are similar too.
    """
    sample = source.sample([name, *others])
    ids = id_values(sample[name]).dictionary_encode()
    codes = ids.indices.fill_null(-1).to_numpy()
    order = np.lexsort((codes, to_numbers(sample[name])[0]))
    same = (np.diff(codes[order]) == 0) & (codes[order[1:]] >= 0)
    firsts, seconds = order[:-1][same], order[1:][same]
    if len(ids.dictionary) < _FEWEST_IDS or len(firsts) < _FEWEST_PAIRS:
        return False
    controls = np.random.default_rng(0).permutation(seconds)
    if beside_neighbours:
        starts = np.flatnonzero(np.r_[True, ~same])
        controls = order[starts[np.cumsum(~same)[same]] - 1]
    columns = [sample[other] for other in others if not pa.types.is_nested(sample[other].type)]
    alike = [
        _distances(cells, firsts, seconds).mean() < _ALIKE * _distances(cells, firsts, controls).mean()
        for cells in columns
    ]
    return sum(alike) > len(alike) / 2


def _distances(cells: Column, firsts: Ints, seconds: Ints) -> Floats:
    """Returns the distance within each pair of rows: the difference of two numbers, or whether two words differ."""
    numbers, words = to_numbers(cells)
    if not words.any():
        return np.nan_to_num(np.abs(numbers[firsts] - numbers[seconds]))
    codes = to_labels(cells).dictionary_encode().indices.fill_null(-1).to_numpy()
    differ: Floats = (codes[firsts] != codes[seconds]).astype(float)
    return differ
