"""Features of many images, each computed once: in parallel, and into the cache."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from aia.core.arrays import Bools, Floats
from aia.core.storage import storable
from aia.runtime.devices import CPU, Device, OnDevice
from aia.runtime.executor import Executor
from aia.runtime.part_cache import PartCache
from aia.runtime.progress import stage
from aia.tasks.image import descriptors
from aia.tasks.image.collection import ImageCollection
from aia.tasks.image.grid import Grid
from aia.tasks.image.pixels import Pixels, decode

# Raise it whenever a change to the code changes any feature.
_EDITION = "images-1"
_IMAGES_AT_ONCE = 64


class Describer(Protocol):
    @property
    def cache_key(self) -> str:
        """Names all that the features depend on, besides the image."""

    def __call__(self, images: list[Pixels]) -> Floats:
        """A row for each image."""


@storable("classical-patch")
@dataclass(frozen=True)
class ClassicalPatch:
    """What describes a patch where there is no network: its edges, its texture and its colours."""

    cache_key = "classical"

    def __call__(self, images: list[Pixels]) -> Floats:
        return np.array([descriptors.patch(pixels) for pixels in images], np.float32)


@dataclass(frozen=True)
class EveryPatch:
    """The features of all of an image's patches, end to end."""

    describer: Describer
    grid: Grid

    @property
    def cache_key(self) -> str:
        return f"{self.describer.cache_key}-{self.grid}"

    def __call__(self, images: list[Pixels]) -> Floats:
        patches = [self.grid.cut(pixels, part) for pixels in images for part in range(len(self.grid))]
        return self.describer(patches).reshape(len(images), -1)


@dataclass(frozen=True)
class FeatureStore:
    executor: Executor
    folder: Path

    def place(self, cache_key: str) -> Path:
        return self.folder / _EDITION / cache_key

    def features(self, collection: ImageCollection, describers: Sequence[Describer]) -> list[PartCache]:
        """A cache for each describer that holds every image of the collection."""
        caches = [PartCache(self.place(describer.cache_key)) for describer in describers]
        absent = ~np.column_stack([cache.holds(collection.keys) for cache in caches])
        devices = list(map(_device_of, describers))
        for device in dict.fromkeys(devices):
            own = absent & np.array([other == device for other in devices])
            _compute(collection, describers, caches, own, device.executor(self.executor))
        return caches


def _device_of(describer: Describer) -> Device:
    own = describer.describer if isinstance(describer, EveryPatch) else describer
    return own.device if isinstance(own, OnDevice) else CPU


def _compute(
    collection: ImageCollection,
    describers: Sequence[Describer],
    caches: list[PartCache],
    absent: Bools,
    executor: Executor,
) -> None:
    if len(waiting := np.flatnonzero(absent.any(axis=1))):
        pieces = [waiting[at : at + _IMAGES_AT_ONCE] for at in range(0, len(waiting), _IMAGES_AT_ONCE)]
        work = (([collection.file(image) for image in piece], absent[piece]) for piece in pieces)
        with stage("Computing parts", len(waiting), "images") as advance:
            for piece, results in zip(
                pieces, executor.map(partial(_describe, describers), work), strict=True
            ):
                for which, (values, seconds) in results.items():
                    keys = collection.keys[piece[absent[piece, which]]]
                    caches[which].put(keys, values, np.full(len(keys), seconds))
                advance(len(piece))


def _describe(
    describers: Sequence[Describer], piece: tuple[list[bytes], Bools]
) -> dict[int, tuple[Floats, float]]:
    """By describer, the features that are wanted of it, and its seconds for one image."""
    files, wanted = piece
    images = list(map(decode, files))
    results = {}
    for which in np.flatnonzero(wanted.any(axis=0)).tolist():
        own = [images[place] for place in np.flatnonzero(wanted[:, which])]
        describers[which](own[:1])  # imports and filter banks are no part of the price
        # Waiting for a GPU may take no CPU time.
        clock = time.perf_counter if _device_of(describers[which]).is_gpu else time.process_time
        start = clock()
        values = describers[which](own)
        results[which] = values, (clock() - start) / len(own)
    return results
