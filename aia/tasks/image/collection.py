"""The distinct, readable images of some data, with what is known of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Ints, scramble
from aia.core.errors import AiaError
from aia.data.columns.cells import to_labels
from aia.data.columns.images import find_image_column, image_files
from aia.data.columns.inference import match_column
from aia.data.files.raw_file import RawFile
from aia.data.limits import MAX_IMAGE_BYTES, MB
from aia.data.sources import Source
from aia.runtime.executor import Executor
from aia.runtime.part_cache import content_key
from aia.runtime.progress import stage
from aia.tasks.image.pixels import BadImage, Pixels, decode

IMAGES_IN_A_BATCH = 256


def read(file: RawFile | None) -> bytes:
    if file is None:
        raise BadImage("no image file")
    try:
        with file.open() as stream:
            data = stream.read(MAX_IMAGE_BYTES + 1)
    except AiaError as error:
        raise BadImage("an unreadable image file") from error
    if len(data) > MAX_IMAGE_BYTES:
        raise BadImage(f"an image file of over {MAX_IMAGE_BYTES // MB} MB")
    return data


def image_column(source: Source, usual: str | None = None) -> str:
    """Also has the source give small batches, since a short path stands for many pixels."""
    source.batch_rows = IMAGES_IN_A_BATCH
    return (usual and match_column(source, usual)) or find_image_column(source)


@dataclass(frozen=True)
class ImageCollection:
    """In order of key, so that neither the order of the files nor their names change what is learned."""

    keys: Ints
    files: list[RawFile]
    # The columns that were asked for, as labels.
    columns: dict[str, list[str | None]]

    @staticmethod
    def gather(sources: Sequence[Source], columns: Sequence[str], executor: Executor) -> "ImageCollection":
        entries: dict[int, tuple[RawFile, tuple[str | None, ...]]] = {}

        def unseen() -> Iterator[dict[int, bytes]]:
            for batch in (batch for source in sources for batch in _rows(source, columns)):
                fresh = {}
                for file, *cells in batch:
                    try:
                        key = content_key(data := read(file))
                    except BadImage:
                        continue
                    if key not in entries:
                        entries[key], fresh[key] = (file, tuple(cells)), data
                yield fresh

        keys: list[int] = []
        with stage("Checking images", unit="images") as advance:
            for sound in executor.map(_decodable, unseen()):
                keys += sound
                advance(len(sound))
        keys.sort()
        cells = {name: [entries[key][1][place] for key in keys] for place, name in enumerate(columns)}
        return ImageCollection(np.array(keys, np.int64), [entries[key][0] for key in keys], cells)

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, chosen: Ints | Bools) -> "ImageCollection":
        places = np.arange(len(self))[chosen].tolist()
        columns = {name: [cells[place] for place in places] for name, cells in self.columns.items()}
        return ImageCollection(self.keys[places], [self.files[place] for place in places], columns)

    def file(self, place: int) -> bytes:
        return read(self.files[place])

    def pixels(self, place: int) -> Pixels:
        return decode(self.file(place))

    def draws(self, seed: int, group: str | None = None) -> Ints:
        """A random number for each image, the same for all of one group."""
        keys = self.keys.copy()
        for place, name in enumerate(self.columns[group] if group else ()):
            if name is not None:
                keys[place] = content_key(name.encode())
        draws: Ints = (scramble(keys.view(np.uint64) + np.uint64(seed)) >> np.uint64(1)).astype(np.int64)
        return draws


def _rows(source: Source, columns: Sequence[str]) -> Iterator[Iterator[tuple[Any, ...]]]:
    image, found = image_column(source), [match_column(source, name) for name in columns]
    for records in source.read([image, *filter(None, found)]):
        cells = (to_labels(records.table[name]) if name else pa.nulls(len(records)) for name in found)
        yield zip(image_files(records.table[image], source), *(own.to_pylist() for own in cells), strict=True)


def _decodable(files: dict[int, bytes]) -> list[int]:
    keys = []
    for key, data in files.items():
        try:
            decode(data)
        except BadImage:
            continue
        keys.append(key)
    return keys
