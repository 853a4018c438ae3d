"""`aia explain` for people."""

from dataclasses import replace
from unicodedata import east_asian_width

import pytest

from aia.report.explanation import render_explanation
from aia.serving.explanation import Belief, Explanation, Step


def belief(ill):
    return Belief("ill" if ill > 0.5 else "well", max(ill, 1 - ill), {"ill": ill, "well": 1 - ill})


PLAIN = Explanation(
    {}, belief(0.3), [Step("screen", "3.1", 5, belief(0.8))], {}, 5, 25, "$", None, "table", None
)


def test_the_value_stands_before_the_answer_that_it_caused():
    shown = render_explanation(PLAIN)
    assert ["screen", "3.1", "$5", "ill", "80%"] in map(str.split, shown.splitlines())
    assert shown.endswith("Answer: ill (80% sure), for $5 of $25 (20%).")


@pytest.mark.parametrize("word", ["long ", "x", "部屋"])
@pytest.mark.parametrize("task", ["table", "text"])
def test_anything_fits_80_columns_and_keeps_the_step_that_mattered(task, word):
    parts = {f"{word * 20}{place}": word * 500 for place in range(300)}
    steps = [Step(place, word * 500, 1234.5, belief(0.3 if place < 137 else 0.9)) for place in range(300)]
    shown = render_explanation(
        replace(PLAIN, known=parts, unbought=parts, steps=steps, task=task, true_label=word * 50)
    )
    lines = shown.splitlines()
    assert max(sum(1 + (east_asian_width(char) == "W") for char in line) for line in lines) <= 80
    assert len(lines) < 70 and "\n  137 " in shown and "\0" not in shown
