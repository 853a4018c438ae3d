"""A model of every released format opens, and answers as it did when it was written."""

import json
from pathlib import Path

import pytest

import aia
from tests.fixtures.write import as_item

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("task", ["text", "table", "series", "image"])
def test_a_model_of_format_1_answers_as_it_did(task):
    if task == "image":
        pytest.importorskip("skimage", reason="needs the image extra")
    model = aia.load(FIXTURES / f"format-1-{task}.aia")
    kept = json.loads((FIXTURES / f"format-1-{task}.json").read_text())
    for case in kept["cases"]:
        for item, expected in zip(kept["items"], case["answers"], strict=True):
            answer = model.predict_one(as_item(task, item), **case["options"])
            assert [answer.label, answer.parts, answer.cost] == expected[:3]
            assert answer.confidence == pytest.approx(expected[3], abs=1e-4)
