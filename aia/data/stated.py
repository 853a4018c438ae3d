"""Applies the user's reading options to a source, and finds the options that would read it the same way again."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from aia.core.errors import UsageError
from aia.core.quoting import brief, listing
from aia.core.wording import flag, option
from aia.data.columns.inference import match_column, resolve_column
from aia.data.columns.parser import CATEGORY, NUMBER, WORKBOOKS
from aia.data.columns.series import hold_sequences
from aia.data.formats.base import Source
from aia.data.formats.exports import check_redcap_records
from aia.data.formats.series import LongSeries
from aia.options.declaration import among, declared, listed
from aia.options.reading import SourceOptions, missing_words

_KINDS, _TABLES = (CATEGORY, NUMBER), ("csv", "tsv")
# The formats that an option is about, where that is not all of them.
_ONLY_FOR = {
    "delimiter": _TABLES,
    "quote": _TABLES,
    "header": _TABLES + WORKBOOKS,
    "skip_lines": _TABLES + WORKBOOKS,
    "sheet": WORKBOOKS,
    "records": ("json",),
}


def check_options_apply(sources: Sequence[Source], options: SourceOptions) -> None:
    """Refuses an option that would change nothing, since it is probably a mistake."""
    formats = {source.format for source in sources}
    if options.get("image_set") is not None and "voc" not in formats:
        raise UsageError.of(
            "{--image-set} names a split of a VOCdevkit, but this data is not one. Leave it out."
        )
    for name, value in among(options, _ONLY_FOR).items():
        if formats.isdisjoint(_ONLY_FOR[name]):
            named, first = option(name, False if name == "header" and not value else None), sources[0]
            problem = f"applies to {listing(_ONLY_FOR[name])}, and {first.name} is read as {first.format}."
            raise UsageError.of("{} {} Leave it out, or give {--format}.", named, problem).about(first.name)
    for name in ("ignore", *_KINDS):
        for wanted in listed(options.get(name)):
            if not any(_column(source, wanted) for source in sources):
                resolve_column(sources[0], wanted, option(name))


def as_stated(source: Source, options: SourceOptions) -> Source:
    """Applies options such as --missing and --ignore to a source. With --series-id it may return a new `LongSeries`."""
    source.missing = missing_words(options)
    if (decimal := options.get("decimal")) is not None:
        source.decimal_comma, source.decimal_stated = decimal == ",", True
    source.ignored |= {name for wanted in listed(options.get("ignore")) if (name := _column(source, wanted))}
    if not source.columns:
        raise UsageError.of("{--ignore} leaves no column of {}.", source.name).about(source.name)
    source.kinds, source.date_order = _stated_kinds(source, options), options.get("date_order")
    if options.get("class_numbers"):
        source.value_names = {}
    elif source.value_names:
        named = listing(source.value_names, 8)
        guess = f"The data set has names for the numbers in {named}, so the names are read."
        source.note(guess, "To keep the numbers, give {--class-numbers}.", class_numbers=True)
    series_id, time = options.get("series_id"), options.get("time")
    if series_id is None and options.get("text") is None:
        check_redcap_records(source)
    if series_id is None or _holds_whole_series(source, series_id):
        return source
    id_column = resolve_column(source, series_id, option("series_id"))
    time_column = None if time is None else resolve_column(source, time, option("time"))
    return LongSeries(source, id_column, time_column)


def repeating_options(sources: Sequence[Source], given: SourceOptions) -> dict[str, Any]:
    """Returns the options that reproduce how the data was read: those given, and those inferred for every source."""
    first, *others = (
        {**source.reading(), "decimal": "," if source.decimal_comma else None, **source.inferred}
        for source in sources
    )
    shared = {name: value for name, value in first.items() if all(own.get(name) == value for own in others)}
    shared["member"] = [source.member for source in sources if source.member] or None
    names = [name for name in declared(SourceOptions) if name != "text"]
    options = among(shared, names) | {
        name: value
        for name, value in among(given, names).items()
        if value != () and not (name in _KINDS and shared.get(name))
    }
    return {name: options[name] for name in names if name in options}


def lasting_options(sources: Sequence[Source], given: SourceOptions, labels: Iterable[str]) -> dict[str, Any]:
    """Returns the reading options that a model stores: those about what cells mean, not about a file's format."""
    options = among(sources[0].reading(), ("series_id", "time"))
    if (words := missing_words(given)) is not None:
        options["missing"] = tuple(words)
    # A model that knows its classes as numbers would not know them by their names.
    numbered = all(label.lstrip("-").isdecimal() for label in labels)
    if given.get("class_numbers") or (numbered and not any(source.value_names for source in sources)):
        options["class_numbers"] = True
    return options


def arguments(options: Mapping[str, Any]) -> list[str]:
    """Spells options as the words of a command line.

    >>> arguments({"header": False, "ignore": ["a", 2], "missing": "-9", "class_numbers": False})
    ['--no-header', '--ignore', 'a', '--ignore', '2', '--missing', '-9']
    """
    words = []
    for name, value in options.items():
        if value is True or (value is False and name == "header"):
            words.append(flag(name if value else f"no_{name}"))
        elif value is not False:
            words += [word for one in listed(value) for word in (flag(name), str(one))]
    return words


def _column(source: Source, wanted: str | int) -> str | None:
    """Finds a column by name or number. Returns None if it is absent, as it may be in one of several files."""
    if name := isinstance(wanted, str) and match_column(source, wanted, ignored_too=True):
        return name
    columns = source.every_column
    return columns[int(wanted)] if str(wanted).isdecimal() and int(wanted) < len(columns) else None


def _stated_kinds(source: Source, options: SourceOptions) -> dict[str, str]:
    kinds: dict[str, str] = {}
    for kind in _KINDS:
        for name in filter(None, (_column(source, wanted) for wanted in listed(options.get(kind)))):
            if kinds.setdefault(name, kind) != kind:
                template = '"{}" is given to both {--category} and {--number}. Keep one.'
                raise UsageError.of(template, brief(name))
    return kinds


def _holds_whole_series(source: Source, series_id: str | int) -> bool:
    """Returns whether each row is already a whole series, so that the --series-id stored in a model does not apply."""
    if _column(source, series_id) is not None:
        return False
    is_wide = sum(name[-1:].isdecimal() for name in source.columns) > len(source.columns) / 2
    return is_wide or bool(hold_sequences(source.sample().columns).any())
