"""Finds a column of images, whose cells are paths or the bytes of the files."""

import pyarrow as pa

from aia.core.errors import AiaError
from aia.core.quoting import listing
from aia.data.columns.cells import to_text
from aia.data.columns.names import is_text_name, name_key
from aia.data.columns.numbers import has_numeric_type
from aia.data.files.raw_file import RawFile
from aia.data.formats.base import Source
from aia.data.formats.images import IMAGE_SUFFIXES, Pictures, starts_like_image

_PROBES = 20


def find_image_column(source: Source) -> str:
    found = _image_columns(source, source.sample())
    if not found:
        raise AiaError(
            f"Cannot find images in {source.name}. Its columns are: {listing(source.columns)}. "
            "Give a folder per class, a VOCdevkit, or a file with a column of paths such as cats/1.jpg."
        ).about(source.name)
    return found[0]


def holds_images(source: Source) -> bool:
    """Says whether a source is clearly an image data set, rather than texts or measurements that also have images."""
    sample = source.sample()
    for name in _image_columns(source, sample):
        others = [other for other in source.columns if other != name]
        at_hand = any(image_files(sample[name][:_PROBES], source))
        return len(others) <= 1 or (at_hand and not any(map(is_text_name, others)))
    return False


def image_files(column: pa.ChunkedArray, source: Source) -> list[RawFile | None]:
    """Returns the file of each cell, or None where it has none."""
    if (held := _held_bytes(column)) is not None:
        name = f"in {source.name}"
        return [None if data is None else RawFile.of_bytes(name, data) for data in held.to_pylist()]
    return [source.follow(cell.strip()) if cell else None for cell in to_text(column).to_pylist()]


def _image_columns(source: Source, sample: pa.Table) -> list[str]:
    if isinstance(source, Pictures):
        return ["image"]
    found = [name for name in source.columns if _looks_like_images(sample[name][:_PROBES])]
    return sorted(found, key=lambda name: not name_key(name).startswith(("image", "img")))


def _looks_like_images(column: pa.ChunkedArray) -> bool:
    if (held := _held_bytes(column)) is not None:
        return any(map(starts_like_image, held.drop_null().to_pylist()))
    if pa.types.is_nested(column.type) or has_numeric_type(column):
        return False
    cells = [cell.strip().lower() for cell in to_text(column).to_pylist() if cell]
    return 2 * sum(cell.endswith(IMAGE_SUFFIXES) and "://" not in cell for cell in cells) > len(cells)


def _held_bytes(column: pa.ChunkedArray) -> pa.Array | None:
    """Returns a column's binary cells, if it has them. Hugging Face keeps them in a struct, beside a path."""
    cells = column.combine_chunks()
    if pa.types.is_struct(cells.type) and cells.type.get_field_index("bytes") >= 0:
        cells = cells.flatten()[cells.type.get_field_index("bytes")]
    return cells if pa.types.is_binary(cells.type) or pa.types.is_large_binary(cells.type) else None
