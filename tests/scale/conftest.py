import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from tests.support import reviews


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """120,000 distinct reviews in six files, one of which has a row with no text."""
    folder, seeds = tmp_path_factory.mktemp("corpus"), reviews(2000, sizes=(2, 5))
    for shard in range(6):
        rows = seeds.take(np.random.default_rng(shard).integers(len(seeds), size=20_000))
        numbers = pa.array(np.arange(20_000) + 20_000 * shard)
        texts = pc.binary_join_element_wise(rows["text"], " Booking ", numbers.cast(pa.string()), "")
        texts = pc.if_else(pc.equal(numbers, 70_000), "", texts)
        pq.write_table(
            pa.table({"id": numbers, "text": texts, "rating": rows["rating"]}), folder / f"{shard}.parquet"
        )
    return folder
