"""Episodes, from Python and through `aia ask`."""

import json
import re
import subprocess
from dataclasses import replace

import pytest

import aia
from tests.support import command, run_aia

FILLER = "We saw the pool by the bar on day 3 there."
ILL = {"age": 61, "ward": "east", "screen": 3.1, "confirm": 4.2, "panel": {"panel_a": None, "panel_b": True}}


def functions(values):
    return {part: lambda value=value: value for part, value in values.items()}


def test_only_wanted_parts_are_fetched(table_model):
    fetched = []
    answer = table_model.start().run(
        {part: lambda part=part: fetched.append(part) or ILL[part] for part in ILL}
    )
    assert fetched == answer.parts == ["age", "screen", "confirm"]
    assert (answer.label, answer.cost, answer.full_cost) == ("ill", 5 + 18, 32)


def test_the_answer_is_valid_at_any_moment(table_model):
    episode = table_model.start()
    assert (episode.answer().label, episode.answer().cost, episode.next_part(), episode.price) == (
        "well",
        0,
        "age",
        0,
    )
    episode.observe(61)
    assert (episode.next_part(), episode.next_part(), episode.price) == ("screen", "screen", 5)
    episode.stop()
    assert (episode.next_part(), episode.answer().parts) == (None, ["age"])
    with pytest.raises(aia.AiaError, match="episode is over"):
        episode.observe(1)


def test_an_unavailable_part_is_not_charged_or_asked_for_again(table_model):
    answer = table_model.start(spend="100%").run(
        functions({part: ILL[part] for part in ILL if part != "screen"})
    )
    assert ("screen" not in answer.parts, answer.cost, answer.label) == (True, 20 + 1 + 8, "ill")


def test_known_parts_are_free_and_resume_a_case(table_model):
    whole = table_model.start().run(functions(ILL))
    resumed = table_model.start(known={"age": 61, "screen": 3.1}).run(functions(ILL))
    assert resumed == replace(whole, cost=18)


def test_after_the_deadline_nothing_is_asked_for(table_model):
    assert table_model.start().run(functions(ILL), deadline=0).parts == []


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"screen": "high"}, "must be a number"),
        ({"screen": "3 kg"}, "an unknown unit"),
        ({"ward": "west"}, "It is one of: "),
        ({"panel": 1}, "keys panel_a, panel_b"),
        ({"scren": 1}, 'nearest is "screen"'),
    ],
)
def test_a_bad_value_is_explained(table_model, known, message):
    with pytest.raises(aia.AiaError, match=message):
        table_model.start(known=known)


def test_a_text_of_unknown_length(text_model):
    episode = text_model.start(spend="100%")
    episode.observe(FILLER)
    episode.unavailable()
    episode.observe("The bed was superb.")
    assert (episode.next_part(), episode.answer().total_parts) == (3, None)
    episode.end()
    answer = episode.answer()
    assert (episode.next_part(), answer.label, answer.parts, answer.cost, answer.full_cost) == (
        None,
        5,
        [0, 2],
        2,
        3,
    )


def test_a_share_of_an_unknown_length_is_refused(text_model):
    with pytest.raises(aia.AiaError, match="not known"):
        text_model.start(budget="50%")
    episode = text_model.start(budget="50%", spend="100%", total_parts=4)
    assert episode.run(functions(dict.fromkeys(range(4), FILLER))).parts == [0, 1]


def test_the_line_protocol_survives_bad_lines_and_serves_many_episodes(table_model_file):
    with subprocess.Popen(
        command("ask", table_model_file, "--json"), stdin=-1, stdout=-1, stderr=-3
    ) as process:

        def say(line):
            process.stdin.write((line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        assert "start" in say({"value": 1})["error"]
        first = say({"start": {"known": {"age": 61}}})
        assert first | {"confidence": 0} == {
            "want": "screen",
            "price": 5,
            "label": "well",
            "confidence": 0,
            "cost": 0,
        }
        bad = [
            b"{oops",
            b"\xff\xfe",
            b"[" * 9999,
            [],
            {"value": "x"},
            {"value": [1]},
            {"stop": 0},
            {"start": {"known": {"x": 1}}},
        ]
        assert all(list(say(line)) == ["error"] for line in bad)
        assert (say({"value": 3.1}) | {"confidence": 0, "label": 0}) == {
            "want": "confirm", "price": 18, "label": 0, "confidence": 0, "cost": 5,
        }  # fmt: skip
        last = say({"value": 4.2})
        assert (last["done"], last["label"], last["parts"], last["cost"]) == (
            True,
            "ill",
            ["age", "screen", "confirm"],
            23,
        )
        assert say({"start": {}})["want"] == "age"
        assert say({"stop": True})["parts"] == []
        process.stdin.close()
    assert process.returncode == 0


def test_the_prompt_asks_again_after_a_mistake(table_model_file):
    done = run_aia("ask", table_model_file, "--known", "age=61", stdin="hihg\n3,1\n4.2\n")
    assert len(re.findall(r"screen \(\S+ to \S+\), 5 > ", done.stderr)) == 2
    assert 'must be a number, not "hihg". Try again.' in done.stderr
    assert done.stdout.startswith("Answer: ill (")
    assert done.stdout.endswith("for 23.\n")
