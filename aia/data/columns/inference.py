"""Finds the column that the user names, or infers the text and label columns from names and cells."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.errors import AiaError, nearest
from aia.core.quoting import brief, listing
from aia.core.wording import message, option, options_of
from aia.data.columns.cells import Column, to_labels, to_text
from aia.data.columns.dates import may_be_moment
from aia.data.columns.ids import has_id_name, is_id
from aia.data.columns.names import LABEL_NAMES, TEXT_NAMES, bookkeeping, is_text_name, is_title_name, name_key
from aia.data.columns.numbers import to_numbers
from aia.data.formats.base import Source

_FEW_ROWS = 20
_MANY_NAMES = 100
_MOST_HALF_STEPS = 10

PROSE_WORDS = 3
_CLEAR_PROSE_WORDS = 8
SPACELESS = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
# Stops, endings and particles, which the names of places and firms lack.
_SPACELESS_GRAMMAR = r"[。！？，、]|\p{Hiragana}.*\p{Hiragana}{2}|[的了很不是我太没沒也吗嗎]"
_FEWEST_SENTENCES = 12


class NoLabelColumn(AiaError):
    """Raised where no column looks like a label. `aia inspect` carries on without one."""


def resolve_column(source: Source, wanted: str | int, named: str) -> str:
    """Finds a column by the name or 0-based number that the user gave. `named` is the option to cite in errors."""
    if isinstance(wanted, str) and (name := _known(source, wanted, ignored_too=True)) is not None:
        return name
    if re.fullmatch(r"-?[0-9]{1,18}", str(wanted)):
        if 0 <= int(wanted) < len(source.every_column):
            return source.every_column[int(wanted)]
        advice = message(" Give {} a name, or a number from 0 to {}.", named, len(source.every_column) - 1)
        raise source.error(f"has no column {wanted}. " + _its_columns(source) + advice)
    if source.has_later(str(wanted), thorough=True):
        return str(wanted)
    [name] = options_of(named)
    hint = option(name, _likeliest(source, str(wanted), name))
    raise source.error(
        message('has no column "{}". {} Try {}.', brief(str(wanted)), _its_columns(source), hint)
    )


def match_column(source: Source, name: str, *, ignored_too: bool = False) -> str | None:
    """Finds the column of this name, ignoring case and spaces."""
    known = _known(source, name, ignored_too)
    if known is None and name not in source.ignored and source.has_later(name, thorough=False):
        return name
    return known


def find_text_column(source: Source) -> str:
    """Infers the column that holds the texts. It is never a title or a summary."""
    found = _text_candidates(source, source.sample())
    if len(found) > 1:
        raise _ambiguous(source, "text", found)
    if not found:
        raise AiaError(_absent(source, "text")).about(source.name)
    return found[0]


def find_label_column(source: Source, exclude: Sequence[str] = ()) -> str:
    """Infers the column that holds the labels, from its name, its cells and its position."""
    excluded = set(exclude) | bookkeeping(source.columns)
    columns = [name for name in source.columns if name not in excluded]
    if {"_input_hash", "label", "answer"}.issubset(source.columns):
        raise source.error(
            'is a Prodigy export: "label" is a suggestion, which "answer" accepts or rejects.',
            "Give {--label} answer, or keep only the accepted rows and give {--label} label.",
        )
    found = _named(columns, LABEL_NAMES)
    if (usual := source.usual_label) in columns:
        if len(found) != 1:
            return str(usual)
        sample = source.sample(list({found[0], str(usual)}))
        if _is_measured(sample[found[0]]) and not _is_measured(sample[usual]):  # the named column is a score
            return str(usual)
    if list(map(name_key, found)) == ["y"] and "x" in map(name_key, columns):
        found = []  # y is a coordinate
    if len(found) > 1:  # a column named "score" may be a measurement
        sample = source.sample()
        found = [name for name in found if _looks_like_labels(sample[name])] or found
    found = found or _labels_by_cells(source, columns, has_inputs=bool(exclude))
    if len(found) > 1:
        raise _ambiguous(source, "label", _likeliest_first(found, source))
    if not found:
        advice = message(" If the texts have no labels, {aia label} can label them.")
        error = NoLabelColumn(_absent(source, "label") + (advice if holds_text(source) else ""))
        raise error.about(source.name)
    return found[0]


def _labels_by_cells(source: Source, columns: list[str], has_inputs: bool) -> list[str]:
    """Returns the columns that could be the label, judged by their values and position when no name gives it away."""
    sample = source.sample()
    columns = [name for name in columns if not (has_id_name(name) and is_id(name, sample[name]))]
    found = [name for name in columns if _looks_like_labels(sample[name])]
    found = [name for name in found if not _is_tick_box(sample[name])] or found
    found = [name for name in found if name_key(name) != "y" and _has_label_name(name)] or _outermost(found)
    if [name for name in found if not _is_measured(sample[name])] == columns[-1:]:
        found = columns[-1:]
    if not source.has_header and found[:1] == source.columns[:1] and source.columns[-1] not in found:
        return found[:1]  # the usual layout of corpora and series
    if len(columns) == 1 and has_inputs and not is_id(columns[0], sample[columns[0]], source.has_header):
        return columns
    if len(found) == 1 and source.has_header and not _is_placed_as_label(found[0], columns):
        raise _ambiguous(source, "label", found)
    return found


def names_text_and_label(source: Source) -> bool:
    """Says whether a source has both a column named like a text and a column named like a label."""
    return bool(_named(source.columns, TEXT_NAMES) and _named(source.columns, LABEL_NAMES))


def holds_text(source: Source) -> bool:
    """Says whether a source is clearly a corpus of texts, rather than a table of features."""
    sample, width = source.sample(), len(source.columns) - len(bookkeeping(source.columns))
    for name in _text_candidates(source, sample):
        surely_named = name_key(name) in TEXT_NAMES[0]
        if surely_named and (width <= 3 or mean_words(sample[name]) > 1 or not len(sample)):
            return True
        likely = is_text_name(name.rpartition(".")[2]) or is_text_name(name) or width <= 3
        if mean_words(sample[name]) >= PROSE_WORDS if likely else is_clear_prose(sample[name]):
            return True
        if is_text_name(name) and width <= 2:
            return True
    return False


def _known(source: Source, name: str, ignored_too: bool) -> str | None:
    if name in source.ignored:  # then it means the next column of that name
        twins = next((twins for twins in source.duplicates if twins[0] == name), [])
        return next((twin for twin in twins if twin not in source.ignored), name if ignored_too else None)
    if name in source.stored or name in source.constants or name in source.hidden:
        return name
    columns = source.every_column if ignored_too else source.columns
    for simplify in (lambda text: "".join(text.casefold().split()), _without_separators):
        matches = [column for column in columns if simplify(column) == simplify(name)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise AiaError(
                f'In {source.name}, "{name}" could be any of: {listing(matches)}. Give the exact name.'
            ).about(source.name)
    return None


def _without_separators(name: str) -> str:
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())


def _likeliest(source: Source, wanted: str, option_name: str) -> str:
    """Suggests a column in place of one that does not exist: a near spelling, or else the one with a usual name."""
    usual = _named(source.columns, {"text": TEXT_NAMES, "label": LABEL_NAMES}.get(option_name, ()))
    is_typo = get_close_matches(wanted.casefold(), [name.casefold() for name in source.columns], cutoff=0.75)
    return usual[0] if usual and not is_typo else nearest(wanted, source.columns) or "0"


def _named(columns: Sequence[str], tiers: Sequence[set[str]]) -> list[str]:
    """Returns the columns that match the first tier of names with any match. `reviews.rating` may match `rating`."""
    for simplify in (name_key, lambda name: name_key(re.split(r"[./]", name)[-1])):
        for names in tiers:
            if found := [column for column in columns if simplify(column) in names]:
                return _outermost(found)
    return []


def _outermost(names: list[str]) -> list[str]:
    """Drops nested names such as `user.name`, unless all are nested, since a top-level field is likelier meant."""
    return [name for name in names if not re.search(r"\w\.[^\W\d]", name)] or names


def _is_placed_as_label(name: str, columns: Sequence[str]) -> bool:
    at_an_end = name in (columns[0], columns[-1], _outermost(list(columns))[-1])
    return at_an_end or _has_label_name(name)


def _has_label_name(name: str) -> bool:
    """Says whether a column is named like a label, ignoring brackets as in "Rating (1-5)"."""
    return bool(_named([re.sub(r"[(\[].*", "", name)], LABEL_NAMES))


def _likeliest_first(found: list[str], source: Source) -> list[str]:
    """Sorts candidate label columns by fewest distinct values. Without a header, the first and last columns lead."""
    sample = source.sample()
    values = {name: len(to_text(sample[name]).unique()) for name in found}
    ends = found if source.has_header else (source.columns[0], source.columns[-1])
    return sorted(found, key=lambda name: (name not in ends, values[name] < 2, values[name]))


def _text_candidates(source: Source, sample: pa.Table) -> list[str]:
    added = bookkeeping(source.columns)
    columns = [name for name in source.columns if name not in added and not is_title_name(name)]
    columns = [name for name in columns if _may_be_text(sample[name])]
    if named := _named(columns, TEXT_NAMES):
        return named
    words = {name: mean_words(sample[name]) for name in columns}
    prose = [name for name in columns if words[name] >= PROSE_WORDS and _is_varied(sample[name])]
    if not source.has_header and len(prose) > 1:
        # Nothing names the title here, but it is much shorter than the text.
        longest = max(words[name] for name in prose)
        return [name for name in prose if words[name] > longest / 2.5]
    if not prose and len(source.columns) <= 2:
        return [name for name in columns if words[name] > 1 or len(source.columns) == 1]
    return _outermost(prose)


def _may_be_text(column: Column) -> bool:
    """Says whether a column could be text: it is empty, or holds something other than numbers, dates or lists."""
    if pa.types.is_nested(column.type):
        return False
    first = list(filter(None, to_text(column[:_FEW_ROWS]).to_pylist()))
    if first and all(map(may_be_moment, first)):
        return False
    numbers, others = to_numbers(column)
    return bool(others.sum() >= np.isfinite(numbers).sum())


def _is_varied(column: Column) -> bool:
    """Says whether a column is free text, rather than categories with long names."""
    return bool(pc.count_distinct(to_text(column)).as_py() > len(column) / 2) or is_clear_prose(column)


def _looks_like_labels(column: Column) -> bool:
    """Says whether a column holds a few short values that recur, or could in more rows."""
    if pa.types.is_nested(column.type):
        return False
    cells = to_text(column).drop_null()
    values = cells.unique()
    if len(cells) >= _FEW_ROWS and len(values) > len(cells) / 2:
        return False
    classes = to_labels(values).drop_null().to_pylist()
    if all(re.fullmatch(r"-?\d{1,3}", label) for label in classes):
        return bool(classes)
    return len(values) < len(cells) and len(classes) <= _MANY_NAMES and not is_clear_prose(values)


def _is_tick_box(column: Column) -> bool:
    """Says whether a column has one value and is otherwise often empty, as a survey's check boxes are."""
    labels = to_labels(column)
    return len(labels.drop_null().unique()) == 1 and bool(labels.null_count > len(labels) / 10)


def _is_measured(column: Column) -> bool:
    """Returns whether a column is continuous: it has too many distinct non-integers to be half-star ratings."""
    numbers, _ = to_numbers(column)
    return len(np.unique(numbers[numbers % 1 > 0])) > _MOST_HALF_STEPS


def _ambiguous(source: Source, kind: str, found: Sequence[str]) -> AiaError:
    template = "Cannot tell which column of {} is the {}. It could be: {}. Name it, as in {}."
    return AiaError.of(template, source.name, kind, listing(found), option(kind, found[0])).about(source.name)


def _absent(source: Source, kind: str) -> str:
    template = "Cannot find a {} column in {}. {} Name it with {}."
    return message(template, kind, source.name, _its_columns(source), option(kind))


def _its_columns(source: Source) -> str:
    columns = f"{'Its' if source.has_header else 'It has no header, and its'} columns are: {listing(source.columns)}."
    if source.has_header or source.format == "text":
        return columns
    return columns + message(" If its first row names them, give {--header}.", header=True)


def mean_words(column: Column) -> float:
    """Returns the mean word count of the non-empty cells. In scripts without spaces, two characters count as a word."""
    text = _text_starts(column)
    gaps = pc.count_substring_regex(text, rf"\s+|{SPACELESS}{{2}}")
    return float(pc.mean(gaps).as_py()) + 1 if len(text) else 0.0


def is_clear_prose(column: Column) -> bool:
    """Says whether a column is clearly prose: long cells, or varied sentences in Japanese or Chinese."""
    words = mean_words(column)
    if not PROSE_WORDS <= words < _CLEAR_PROSE_WORDS:
        return words >= _CLEAR_PROSE_WORDS
    text = _text_starts(column)
    sentences = text.filter(pc.match_substring_regex(text, _SPACELESS_GRAMMAR))
    is_varied = len(sentences.unique()) >= min(_FEWEST_SENTENCES, len(text))
    return is_varied and len(sentences) > len(text) / 2


def _text_starts(column: Column) -> pa.Array:
    """Returns the first 2,000 characters of each cell, leaving out the cells that are blank or JSON."""
    text = pc.utf8_trim_whitespace(pc.utf8_slice_codeunits(to_text(column), 0, 2000))
    is_json = pc.match_substring_regex(text, r"^(\{.*\}|\[.*\])$")
    return text.filter(pc.and_not(pc.not_equal(text, ""), is_json))


def locate_all(source: Source, names: list[str]) -> list[str]:
    """Finds each of a model's columns in a source, and refuses a source that lacks one."""
    found = [match_column(source, name) for name in names]
    if None in found:
        name = names[found.index(None)]
        closest = nearest(name, source.columns)
        raise source.error(f'has no column "{name}", which the model can buy. The nearest is "{closest}".')
    return [column for column in found if column is not None]
