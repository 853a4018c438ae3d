"""Answers that were paid for with a release are never paid for again."""

import shutil

import pyarrow.csv
import pytest

from tests.fixtures.answers import FIXTURES
from tests.fixtures.journals import label_tickets


def rows_in(folder):
    return pyarrow.csv.read_csv(folder / "labels.csv").select(["row", "label", "by", "cost"]).to_pydict()


@pytest.mark.parametrize("version", [1])
def test_a_finished_run_is_repeated_without_a_call(version, tmp_path):
    kept = FIXTURES / f"whole-journal-{version}"
    shutil.copy(kept / "paid.journal", tmp_path)
    assert label_tickets(tmp_path) == []
    assert rows_in(tmp_path) == rows_in(kept)
    assert set(rows_in(kept)["by"]) == {"paid", "aia"}
