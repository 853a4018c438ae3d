"""Reviews and their sentences."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from aia.tasks.text.fast_splitter import FastSplitter
from aia.tasks.text.markup import strip_markup


def load_reviews(path: Path, short: bool) -> tuple[pa.Table, list[list[str]]]:
    """The rows with text, and the sentences of each. `short` keeps those of 5 to 10 sentences."""
    reviews = pq.read_table(path, columns=["text", "rating"])
    sentences = FastSplitter().split(strip_markup(reviews["text"].combine_chunks()))
    sizes = pc.list_value_length(sentences).to_numpy()
    kept = pa.array((sizes >= 5) & (sizes <= 10) if short else sizes > 0)
    return reviews.filter(kept), sentences.filter(kept).to_pylist()
