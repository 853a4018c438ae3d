"""A corpus of any size, for timing only: real sentences, recombined within a rating."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from aia.core.arrays import offsets_of, owners
from aia.data.output.writers import open_writer
from aia.tasks.text.fast_splitter import FastSplitter
from aia.tasks.text.markup import strip_markup

ROWS_AT_ONCE = 100_000


def write_corpus(real: Path, path: Path, rows: int, seed: int = 0) -> None:
    """Each review takes the rating and the length of a real one of 5 to 10 sentences, as in the paper."""
    reviews = pq.read_table(real, columns=["text", "rating"]).sort_by("rating")
    split = FastSplitter().split(strip_markup(reviews["text"].combine_chunks()))
    sizes, ratings = pc.list_value_length(split).to_numpy(), reviews["rating"].to_numpy()
    models = np.flatnonzero((sizes >= 5) & (sizes <= 10))
    sentences, sentence_ratings = split.flatten(), ratings[owners(sizes)]
    rng = np.random.default_rng(seed)
    with open_writer(path, None) as writer:
        for first in range(0, rows, ROWS_AT_ONCE):
            chosen = rng.choice(models, min(ROWS_AT_ONCE, rows - first))
            wanted = np.repeat(ratings[chosen], sizes[chosen])
            places = rng.integers(
                *(np.searchsorted(sentence_ratings, wanted, side) for side in ("left", "right"))
            )
            lists = pa.ListArray.from_arrays(
                offsets_of(sizes[chosen]).astype(np.int32), sentences.take(places)
            )
            writer.write(pa.table({"text": pc.binary_join(lists, " "), "rating": ratings[chosen]}))
