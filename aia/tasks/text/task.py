"""The text task, in which the parts of a text are its sentences."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Floats, Ints, offsets_of, owners
from aia.core.errors import AiaError, UsageError
from aia.core.orders import Jumps, Order, Sequential
from aia.core.parts import Bags
from aia.core.quoting import brief, listing
from aia.core.storage import storable
from aia.core.wording import message, option
from aia.data.columns.cells import flat, in_place, to_text
from aia.data.columns.inference import find_text_column, match_column, resolve_column
from aia.data.formats.base import Source
from aia.data.limits import MAX_PARTS
from aia.options.declaration import Columns, listed
from aia.tasks.base import Prepared, TaskContext, TaskDescription
from aia.tasks.live import LiveItem
from aia.tasks.text.fast_splitter import FastSplitter
from aia.tasks.text.markup import strip_markup
from aia.tasks.text.ngrams import ngrams
from aia.tasks.text.pricing import UNITS, Pricing
from aia.tasks.text.punkt import PunktSplitter
from aia.tasks.text.titles import warn_of_stated_labels
from aia.tasks.text.utf8 import unpack

_PUNKT_SAMPLE_CHARACTERS = 4_000_000
_HASHED_AT_ONCE = 8192


def text_columns(source: Source, text: Columns) -> list[str]:
    """Returns the columns that `--text` names, in its order, or else the likeliest one."""
    columns = [resolve_column(source, own, option("text")) for own in listed(text)]
    if repeated := [name for name in columns if columns.count(name) > 1]:
        raise UsageError.of('{--text} names "{}" twice. Give each column once.', brief(repeated[0]))
    return columns or [find_text_column(source)]


@dataclass(frozen=True)
class Sentences:
    """A batch of texts, stored as one flat array of sentences. A sentence is featurised only when it is bought."""

    sentences: pa.Array
    sentence_prices: Ints
    offsets: Ints
    free_parts = np.empty(0, np.int64)
    unavailable = None
    # Hashing a few sentences that are then not bought costs less than a step for each.
    cheap_to_look_ahead = True

    @cached_property
    def sizes(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def full_costs(self) -> Floats:
        return np.diff(offsets_of(self.sentence_prices)[self.offsets]).astype(np.float64)

    def prices(self, rows: Ints, parts: Ints, acquired: Bools) -> Floats:
        prices: Floats = self.sentence_prices[self.offsets[rows, None] + parts].astype(np.float64)
        return prices

    def content(self, rows: Ints, parts: Ints) -> Any:
        return ngrams(self.sentences.take(self.offsets[rows] + parts))


class HashedSentences(Sentences):
    """Texts whose n-grams are all hashed once and kept, since training reads each sentence many times."""

    def content(self, rows: Ints, parts: Ints) -> Bags:
        places = self.offsets[rows] + parts
        bags = self._bags.take(places)
        return Bags(bags.values.to_numpy(), bags.offsets.to_numpy(), self.sentences.take(places))

    @cached_property
    def _bags(self) -> pa.LargeListArray:
        firsts = range(0, len(self.sentences), _HASHED_AT_ONCE)
        pieces = (ngrams(self.sentences.slice(first, _HASHED_AT_ONCE)) for first in firsts)
        return pa.concat_arrays([pa.LargeListArray.from_arrays(bags.offsets, bags.ids) for bags in pieces])


class LiveText(LiveItem):
    """A text that arrives sentence by sentence, in an episode."""

    may_end = True

    def __init__(self, pricing: Pricing, featurise: Callable[[pa.Array], Any]) -> None:
        self._pricing, self._featurise = pricing, featurise
        self.priced_by_content = pricing.unit != "parts"
        self._sentences: dict[int, pa.Array] = {}
        self._prices: dict[int, float] = {}

    def supply(self, part: int, value: Any) -> None:
        if value is not None and not isinstance(value, str):
            raise AiaError(f"A sentence must be a string, not {type(value).__name__}.")
        text = (value or "").encode(errors="replace").decode().strip()
        self._sentences[part] = strip_markup(pa.array([text], pa.string()))
        self._prices[part] = float(self._pricing(self._sentences[part])[0])

    def content(self, part: int) -> Any:
        return self._featurise(self._sentences[part])

    def prices(self, parts: Ints, acquired: Bools) -> Floats:
        return np.array([[self._prices.get(part, 1.0) for part in row] for row in parts.tolist()])

    def full_cost(self, parts: int) -> float | None:
        return None if self.priced_by_content else float(parts)


@storable("text-task")
@dataclass(frozen=True)
class TextTask:
    """Splits the texts of one or more columns into sentences, and prices them."""

    column: str
    splitter: FastSplitter | PunktSplitter
    pricing: Pricing
    # The columns whose sentences come before those of `column`, such as a title.
    leading_columns: tuple[str, ...] = ()

    name = "text"
    content = "bags"
    layout = None
    part_names = None
    cheapest_price = 1.0
    default_order = "sequential"

    @staticmethod
    def fit(
        context: TaskContext,
        text: Columns = None,
        splitter: str = "fast",
        cost_unit: str = "parts",
        tokenizer: str | None = None,
    ) -> "TextTask":
        if (cost_unit == "tokens") != (tokenizer is not None):
            raise UsageError.of(
                "{--cost-unit tokens} and {--tokenizer NAME} go together. Give both, or neither."
            )
        sources, reserved = context.sources, context.reserved
        columns = text_columns(sources[0], text)
        for column in (own for own in columns if own in reserved):
            template = '"{}" cannot be both the text and {}. Check {--text} and {--label}.'
            raise UsageError.of(template, column, reserved[column])
        if context.label is not None and len(columns) > 1:
            warn_of_stated_labels(sources[0], columns, context.label)
        pricing = Pricing.by_tokens(tokenizer) if tokenizer else Pricing(cost_unit)
        task = TextTask(columns[-1], FastSplitter(), pricing, tuple(columns[:-1]))
        if splitter == "punkt":
            return replace(task, splitter=PunktSplitter.fit(lambda: task._sample(sources, text)))
        return task

    @property
    def columns(self) -> list[str]:
        return [*self.leading_columns, self.column]

    @property
    def unit(self) -> str:
        return UNITS[self.pricing.unit]

    def shipped(self) -> "TextTask":
        return self

    def order(self, name: str) -> Order:
        return Sequential() if name == "sequential" else Jumps()

    def locate(self, source: Source, text: Columns) -> list[str]:
        if text is not None:
            return text_columns(source, text)
        found = list(filter(None, (match_column(source, name) for name in self.columns)))
        if self.leading_columns and len(found) < len(self.columns):
            absent = next(name for name in self.columns if not match_column(source, name))
            template = 'has no column "{}", and the model reads {}. Name each column to read with {--text}.'
            raise source.error(message(template, brief(absent), listing(self.columns)))
        return found or text_columns(source, None)

    def prepare(self, columns: Sequence[pa.ChunkedArray], source: Source) -> Prepared:
        split = _joined([self.splitter.split(strip_markup(to_text(own).fill_null(""))) for own in columns])
        offsets = split.offsets.to_numpy()
        prices = pa.ListArray.from_arrays(offsets, self.pricing(split.values))
        size_in_bytes = np.diff(in_place(split.values)[1][offsets])
        unusable = {
            "empty text": size_in_bytes == 0,
            f"more than {MAX_PARTS:,} sentences": np.diff(offsets) > MAX_PARTS,
        }
        return Prepared(pa.table({"sentences": split, "prices": prices}), unusable)

    def items(self, prepared: pa.Table) -> Sentences:
        sentences, prices = flat(prepared["sentences"]), flat(prepared["prices"])
        offsets = sentences.offsets.to_numpy().astype(np.int64)
        return Sentences(sentences.flatten(), prices.flatten().to_numpy(), offsets - offsets[0])

    def fingerprints(self, prepared: pa.Table) -> Ints:
        items = self.items(prepared)
        data, offsets = unpack(items.sentences)
        bounds = offsets[items.offsets].tolist()
        return np.array([zlib.crc32(data[start:end]) for start, end in pairwise(bounds)], np.int64)

    def as_table(self, item: Any) -> pa.Table:
        """Takes a string, or for a model of several columns also a dict with a string or None for each of them."""
        if isinstance(item, str):
            item = dict.fromkeys(self.leading_columns) | {self.column: item}
        elif not self.leading_columns:
            raise UsageError(
                f"This model reads text, so an item must be a string, not {type(item).__name__}."
            )
        if not isinstance(item, dict) or not all(
            isinstance(item.get(name, 0), str | None) for name in self.columns
        ):
            raise UsageError(
                f"This model reads {listing(self.columns)}, so an item must be one string, or a dict with a string "
                "or None for each of those."
            )
        return pa.table(
            {name: [(item[name] or "").encode(errors="replace").decode()] for name in self.columns}
        )

    def context_dependent(self, columns: Sequence[pa.ChunkedArray], source: Source) -> Bools:
        return np.zeros(len(columns[0]), bool)

    def live(self) -> LiveText:
        return LiveText(self.pricing, ngrams)

    def show(self, prepared: pa.Table) -> list[list[str]]:
        sentences: list[list[str]] = prepared["sentences"].to_pylist()
        return sentences

    def describe(self) -> TaskDescription:
        splitter = "fast" if isinstance(self.splitter, FastSplitter) else "punkt"
        several: TaskDescription = {"text_columns": self.columns} if self.leading_columns else {}
        return {"text_column": self.column, **several, "splitter": splitter, "cost_unit": self.pricing.unit}

    def _sample(self, sources: list[Source], text: Columns) -> list[str]:
        texts: list[str] = []
        room = _PUNKT_SAMPLE_CHARACTERS
        for records in (records for source in sources for records in source.read(self.locate(source, text))):
            cells = pa.concat_arrays([to_text(column).drop_null() for column in records.table.columns])
            for one in strip_markup(cells).to_pylist():
                texts.append(one)
                room -= len(one)
                if room <= 0:
                    return texts
        return texts


def _joined(splits: list[pa.ListArray]) -> pa.ListArray:
    """Gives each row the sentences of all its columns, one column after another."""
    if len(splits) == 1:
        return splits[0]
    sentences = pa.concat_arrays([own.flatten() for own in splits])
    rows = np.concatenate([owners(np.diff(own.offsets.to_numpy())) for own in splits])
    # An empty cell is split into one empty sentence, which only a row without any other keeps.
    kept = np.diff(in_place(sentences)[1]) > 0
    firsts = offsets_of(np.diff(splits[0].offsets.to_numpy()))[:-1]
    kept[firsts] |= np.bincount(rows[kept], minlength=len(firsts)) == 0
    places, sizes = np.flatnonzero(kept), np.bincount(rows[kept], minlength=len(firsts))
    in_order = sentences.take(places[np.argsort(rows[places], kind="stable")])
    return pa.ListArray.from_arrays(offsets_of(sizes).astype(np.int32), in_order)
