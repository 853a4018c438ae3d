"""Training with the defaults on real data."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from _against import Against

FEW_TEXTS = 3_000


def spam(against: Against) -> None:
    against.race_training("training on spam", "spam.aia", against.data / "tables" / "spam-train.csv")


def thyroid(against: Against) -> None:
    rows, costs = (against.data / "tables" / f"thyroid-{name}.csv" for name in ("train", "costs"))
    against.race_training("training on thyroid, with its costs", "thyroid.aia", rows, "--costs", costs)


def wide(against: Against) -> None:
    """Spam, with its columns repeated ten times under a little noise."""
    *columns, labels = pyarrow.csv.read_csv(against.data / "tables" / "spam-train.csv").columns
    values = np.tile(np.column_stack(columns), 10)
    values *= np.random.default_rng(0).lognormal(0, 0.1, values.shape)
    cells = {f"x{place}": column for place, column in enumerate(values.T)} | {"label": labels}
    pyarrow.csv.write_csv(pa.table(cells), path := against.folder / "wide.csv")
    against.race_training(f"training on {values.shape[1]} columns", "wide.aia", path)


def few_texts(against: Against) -> None:
    for name in ("hotels", "books"):
        reviews = pq.read_table(
            against.data / "reviews" / f"{name}-train.parquet", columns=["text", "rating"]
        )
        chosen = np.random.default_rng(0).choice(len(reviews), FEW_TEXTS, replace=False)
        pq.write_table(reviews.take(chosen), path := against.folder / f"few-{name}.parquet")
        against.race_training(f"training on {FEW_TEXTS:,} reviews of {name}", f"few-{name}.aia", path)


CASES = {"spam": spam, "thyroid": thyroid, "wide": wide, "few-texts": few_texts}
