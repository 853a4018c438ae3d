"""A model of every released format opens, and answers as it did when it was written."""

import json
from pathlib import Path

import pyarrow as pa
import pytest

import aia

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("name", ["format-1-text", "format-1-table"])
def test_an_old_model_answers_as_it_did(name):
    model, kept = aia.load(FIXTURES / f"{name}.aia"), json.loads((FIXTURES / f"{name}.json").read_text())
    for case in kept["cases"]:
        answers = model.predict(pa.Table.from_pylist(kept["rows"]), **case["options"]).to_pylist()
        for answer, expected in zip(answers, case["answers"], strict=True):
            assert [answer[field] for field in ("label", "parts", "cost")] == expected[:3]
            assert answer["confidence"] == pytest.approx(expected[3], abs=1e-5)
