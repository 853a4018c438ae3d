"""Files to try the three jobs on: real film reviews, made-up patients, and a stand-in for a paid model."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from aia.data.examples.patients import PRICES, as_ordered, made_up_patients
from aia.data.imdb import imdb_split


def example_files() -> dict[str, tuple[bytes, str]]:
    """By name, each file's content and what it is."""
    reviews, new_reviews = (rows.add_column(0, "id", pa.array(np.arange(len(rows)))) for rows in imdb_split())
    patients, new_patients, past = (made_up_patients(2000, seed) for seed in range(3))
    tables = {
        "reviews.csv": (reviews, "real IMDb reviews (Maas et al., 2011), with their sentiment"),
        "new-reviews.csv": (new_reviews, "others"),
        "patients.csv": (patients, "made-up patients, with every test and a diagnosis"),
        "new-patients.csv": (new_patients, "others"),
        "past-patients.csv": (as_ordered(past), "others, with only the tests that somebody ordered"),
        "prices.csv": (PRICES, "made-up prices of their columns"),
        "unlabelled.csv": (reviews.drop_columns("sentiment"), "texts of reviews.csv, with no labels"),
    }
    stand_in = Path(__file__).with_name("stand_in.py")
    return {name: (_csv(rows), f"{len(rows):,} {what}") for name, (rows, what) in tables.items()} | {
        stand_in.name: (stand_in.read_bytes(), "A stand-in for a paid model, which looks the labels up")
    }


def _csv(rows: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(rows, sink)
    return bytes(sink.getvalue())
