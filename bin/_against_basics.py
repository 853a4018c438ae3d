"""Training, prediction and start-up on made-up rows: a quick check that nothing has slowed."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from _against import Against
from _corpus import write_corpus

# Fewer rows train a table's policy for about as long as a text's.
REVIEWS_PER_TABLE_ROW = 50


@cache
def reviews(against: Against, rows: int, seed: int) -> Path:
    path = against.folder / f"reviews-{rows}-{seed}.jsonl"
    write_corpus(against.data / "reviews" / "hotels-train.parquet", path, rows, seed)
    return path


@cache
def table(against: Against, rows: int, seed: int) -> Path:
    path, rng = against.folder / f"table-{rows}-{seed}.parquet", np.random.default_rng(seed)
    values = rng.normal(size=(rows, 8))
    label = values @ 0.7 ** np.arange(8) + rng.normal(0, 0.3, rows) > 0
    pq.write_table(
        pa.table({f"x{place}": own for place, own in enumerate(values.T)} | {"label": label}), path
    )
    return path


def training_data(against: Against) -> dict[str, Path]:
    return {
        "text": reviews(against, against.rows, 0),
        "table": table(against, max(against.rows // REVIEWS_PER_TABLE_ROW, 100), 0),
    }


def prediction(task: str, data: Path, side: Path) -> list:
    return ["-m", "aia", "predict", side / f"basic-{task}.aia", data, "--lambda", 0.05]


def train(against: Against) -> None:
    for task, data in training_data(against).items():
        against.race_training(task, f"basic-{task}.aia", data)


def predict(against: Against) -> None:
    fresh = {"text": reviews(against, 2 * against.rows, 1), "table": table(against, against.rows // 2, 1)}
    for task, data in training_data(against).items():
        against.ensure_trained(f"basic-{task}.aia", data)
        against.race(task, partial(prediction, task, fresh[task]))


def start(against: Against) -> None:
    against.ensure_trained("basic-text.aia", training_data(against)["text"])
    # These are short, and so noisier.
    runs = 3 * against.runs
    against.race("aia --help", lambda side: ["-m", "aia", "--help"], runs)
    against.race("one prediction", partial(prediction, "text", reviews(against, 1, 0)), runs)


CASES = {"train": train, "predict": predict, "start": start}
