"""The fitted image task, which turns image files into items whose parts are scored as they are bought."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Floats, Ints
from aia.core.errors import AiaError
from aia.core.layout import Layout
from aia.core.prices import PriceList
from aia.core.quoting import brief
from aia.core.storage import storable
from aia.data.columns.cells import to_text
from aia.data.columns.images import image_files
from aia.data.formats.base import Source
from aia.data.formats.columnar import InMemory
from aia.options.declaration import Columns
from aia.runtime.part_cache import content_key
from aia.tasks.base import Picture, Prepared, TaskDescription
from aia.tasks.dense import DenseItems, DenseTask, ScoredItems, unpack
from aia.tasks.image.collection import ImageCollection, image_column
from aia.tasks.image.features import FeatureStore, PartScorer
from aia.tasks.image.pixels import SIDE, BadImage, Pixels, decode, encode, read_file
from aia.tasks.live import LiveParts

Content = TypeVar("Content", Pixels, Floats)

_SHAPE = SIDE, SIDE, 3
_FILES_NAMED = 3
_IMAGES_FOR_QUANTILES = 5_000


@storable("score-layout", label_scores="leading")
@dataclass(frozen=True)
class ScoreLayout(Layout):
    """The layout of parts that each hold a score for every class.

    Each part's highest score is appended to the evidence vector, so that it need not be recomputed at every step.
    """

    # How many of a part's first scores are for the label. The rest are for other objects in the image.
    label_scores: int

    @staticmethod
    def of(scores: Floats, label_scores: int) -> "ScoreLayout":
        """Fits the layout to scores of shape (images, parts, classes)."""
        count, parts, classes = scores[:_IMAGES_FOR_QUANTILES].shape
        widths, categories = np.full(parts, classes), np.zeros(parts * classes, np.int64)
        quantiles = Layout.fit(widths, categories, scores[:count].reshape(count, -1)).quantiles
        return ScoreLayout(widths, categories, quantiles, label_scores)

    def blank(self, count: int) -> Floats:
        return np.pad(super().blank(count), ((0, 0), (0, self.parts)))

    def scaled(self, evidence: Floats) -> Floats:
        """Returns the policy's features: just each part's highest score, since the belief summarises the rest."""
        return evidence[:, self.columns + self.parts : self.columns + 2 * self.parts]

    def _fill(self, evidence: Floats, rows: Ints, parts: Ints, content: Floats) -> Floats:
        centres, spreads = self._score_statistics
        scores = content[:, : self.label_scores].astype(np.float32, copy=False)
        best = np.tanh((scores.max(axis=1) - centres[parts]) / (2 * spreads[parts]))
        self.scaled(evidence)[rows, parts] = np.where(np.isnan(best), 0, best)
        return super()._fill(evidence, rows, parts, content)

    @cached_property
    def _score_statistics(self) -> tuple[Floats, Floats]:
        quantiles = self.quantiles.reshape(self.parts, self.widths[0], -1)
        own = quantiles[:, : self.label_scores, 1:-1].astype(np.float32)
        return own.mean(axis=(1, 2)), own.std(axis=(1, 2)) + np.float32(1e-6)


@storable("image-task", pricing="tariff")
@dataclass(frozen=True)
class ImageTask(DenseTask):
    column: str
    scorer: PartScorer
    layout: Layout
    pricing: PriceList
    unit: str

    name = "image"
    content = "scores"

    @property
    def part_names(self) -> tuple[str, ...]:
        return tuple(self.scorer.parts)

    def shipped(self) -> "ImageTask":
        return ImageTask(self.column, self.scorer, self.layout, self.pricing, self.unit)

    def with_scores(self, collection: ImageCollection, scores: Floats) -> "ScoredImageTask":
        by_key = dict(zip(collection.keys.tolist(), scores.reshape(len(collection), -1), strict=True))
        return ScoredImageTask(self.column, self.scorer, self.layout, self.pricing, self.unit, by_key)

    def cached(self, sources: Sequence[Source], store: FeatureStore) -> "ScoredImageTask":
        """Returns the task with every part of these images already scored, to evaluate on them repeatedly."""
        collection = ImageCollection.gather(sources, [], store.executor)
        return self.with_scores(collection, self.scorer.every_part(collection, store))

    def locate(self, source: Source, text: Columns) -> list[str]:
        return [image_column(source, self.column)]

    def prepare(self, columns: Sequence[pa.ChunkedArray], source: Source) -> Prepared:
        return _load(columns[0], source, "pixels", np.zeros(_SHAPE, np.uint8), decode)

    def items(self, prepared: pa.Table) -> DenseItems:
        values = np.full((len(prepared), self.layout.columns), np.nan, np.float32)
        computed = np.zeros((len(prepared), self.layout.parts), bool)
        pixels = _pixels(prepared)

        def score(rows: Ints, parts: Ints) -> Floats:
            return self.scorer([pixels[row] for row in rows], parts)

        return ScoredItems(values, self.layout, self.pricing, score, computed)

    def fingerprints(self, prepared: pa.Table) -> Ints:
        return np.asarray(prepared["identity"])

    def as_table(self, item: Any) -> pa.Table:
        if isinstance(item, str | os.PathLike):
            return pa.table({self.column: [os.fspath(item)]})
        return pa.table({self.column: [item if isinstance(item, bytes) else encode(item)]})

    def live(self) -> LiveParts:
        return LiveParts(self.layout.parts, self.pricing, self._read_part)

    def _read_part(self, part: int, image: Any) -> Floats:
        """Returns the class scores of one part, given the whole image from the caller."""
        if image is None:
            return np.full((1, self.layout.widths[part]), np.nan, np.float32)
        source = InMemory(table := self.as_table(image))
        try:
            pixels = decode(read_file(image_files(table[self.column], source)[0]))
        except BadImage as error:
            name = self.part_names[part]
            raise AiaError(f'"{name}" needs an image or its path, but got {error}.') from error
        return self.scorer([pixels], np.array([part]))

    def show(self, prepared: pa.Table) -> list[list[str]]:
        return [list(self.scorer.parts.values())] * len(prepared)

    def picture(self, prepared: pa.Table) -> Picture:
        return Picture(_pixels(prepared)[0], self.scorer.boxes)

    def describe(self) -> TaskDescription:
        prices = dict(zip(self.part_names, self.pricing.costs.tolist(), strict=True))
        described: TaskDescription = {"image_column": self.column, **self.scorer.describe()}
        return described if self.unit in ("patches", "channels") else described | {"prices": prices}


@dataclass(frozen=True)
class ScoredImageTask(ImageTask):
    """The task during training, when every part of every image is already scored. No model stores it."""

    # By the hash of an image's bytes.
    scores: dict[int, Floats] = field(repr=False)
    trained_on: Ints = field(repr=False, default_factory=lambda: np.empty(0, np.int64))

    def prepare(self, columns: Sequence[pa.ChunkedArray], source: Source) -> Prepared:
        def look_up(data: bytes) -> Floats:
            if (key := content_key(data)) in self.scores:
                return self.scores[key]
            decode(data)  # raises for a broken image; a sound one is unknown only because it has no label
            return np.zeros(self.layout.columns)

        return _load(columns[0], source, "scores", np.zeros(self.layout.columns, np.float32), look_up)

    def items(self, prepared: pa.Table) -> DenseItems:
        return DenseItems(unpack(prepared["scores"]), self.layout, self.pricing)


def _pixels(prepared: pa.Table) -> Pixels:
    return np.asarray(prepared["pixels"].combine_chunks().flatten()).reshape(-1, *_SHAPE)


def _load(
    cells: pa.ChunkedArray, source: Source, name: str, blank: Content, convert: Callable[[bytes], Content]
) -> Prepared:
    """Reads each image file, and returns a table of `convert(bytes)` in column `name` and a hash in "identity"."""
    contents, keys = np.zeros((len(cells), blank.size), blank.dtype), np.zeros(len(cells), np.int64)
    malformed: dict[str, Bools] = {}
    remarks = []
    for place, file in enumerate(image_files(cells, source)):
        try:
            data = read_file(file)
            contents[place], keys[place] = convert(data).ravel(), content_key(data)
        except BadImage as error:
            malformed.setdefault(str(error), np.zeros(len(cells), bool))[place] = True
            # A row's number says little in a folder.
            if file is not None:
                remarks.append(f"{brief(file.name, 200)} is {error}.")
            elif cell := to_text(cells[place : place + 1])[0].as_py():
                remarks.append(f"There is no file {brief(cell, 200)}.")
    column = pa.FixedSizeListArray.from_arrays(pa.array(contents.ravel()), blank.size)
    return Prepared(pa.table({name: column, "identity": keys}), {}, malformed, remarks[:_FILES_NAMED])
