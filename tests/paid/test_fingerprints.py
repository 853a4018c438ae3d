"""A changed script or function is noticed, and an unchanged one is not refused."""

import os
import re
import shlex
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from aia.core.errors import UsageError
from aia.paid import fingerprints, function_prints
from tests.paid.fakes import Function, first_words, label, tickets

SCRIPT = """
import json, sys
LABEL = {!r}
for line in sys.stdin:
    print(json.dumps({{"id": json.loads(line)["id"], "label": LABEL}}), flush=True)
    open(sys.argv[1], "a").write("call\\n")
"""
MODULE = """
import argparse, dataclasses, functools, logging, re
import helper
WORDS, PATTERN, API_KEY = {"bug", "crash", "error"}, re.compile("refund"), "one"
OPTIONS = argparse.Namespace(model="small", output="a.csv")
log = logging.getLogger("mine")
@dataclasses.dataclass
class Settings:
    limit: int = 5
    def scaled(self):
        return 2 * self.limit
@functools.cache
def cached(text):
    return text + "?"
def ask(texts, settings=Settings(), *, retries=3):
    log.info(API_KEY + OPTIONS.model)
    return [helper.pick(cached(text), WORDS, PATTERN) for text in texts if text not in {"a", "b", "c"}]
"""


def always(label):
    return lambda texts: [label] * len(texts)


def answer_with(label, texts):
    return [label] * len(texts)


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ask.py").write_text(SCRIPT.format("bug"))
    (tmp_path / "calls.log").write_text("started\n")
    return {"command": [sys.executable, "-S", "ask.py", "calls.log"]}


def calls_in(folder):
    return (folder / "calls.log").read_text().count("call")


def test_a_changed_script_is_refused_and_the_advice_works(script, tmp_path):
    label(tickets(5), **script)
    label(tickets(5), **script)  # its log has changed
    (tmp_path / "ask.py").write_text(SCRIPT.format("other"))
    with pytest.raises(UsageError, match=r"\(ask\.py\) has changed.*still the same model") as raised:
        label(tickets(5), **script)
    assert label(tickets(5), **script, model="new")[0][0]["label"] == "other"
    for same in (raised.value.options, {}):
        assert label(tickets(5), **script, **same)[0][0]["label"] == "bug"
    assert (list(raised.value.options), calls_in(tmp_path)) == (["model"], 10)


def test_a_named_model_may_change_with_a_warning(script, tmp_path):
    label(tickets(5), **script, model="mine")
    (tmp_path / "ask.py").write_text(SCRIPT.format("other"))
    with pytest.warns(match=r"\(ask.py\) has changed") as shown:
        assert label(tickets(5), **script, model="mine")[0][0]["label"] == "bug"
    assert shown[0].filename.endswith("fakes.py")


def test_other_data_gets_no_answer_of_the_script_as_it_was(script, tmp_path):
    label(tickets(5), **script)
    (tmp_path / "ask.py").write_text(SCRIPT.format("other"))
    with pytest.warns(match="has changed since 5 of these texts were paid for"):
        assert {row["label"] for row in label(tickets(6)[:2] + tickets(5), **script)[0]} == {"other"}


@pytest.mark.parametrize(
    "command", ["sh ask.py", "sh --script=ask.py", "sh -c 'python ask.py | cat'", "sh -m ask", "./ask.py"]
)
def test_the_ways_to_name_a_file(script, tmp_path, command):
    before = fingerprints.of_command(shlex.split(command))
    (tmp_path / "ask.py").write_text(SCRIPT.format("other"))
    [part] = fingerprints.differences(before, fingerprints.of_command(shlex.split(command)))
    assert part.endswith("ask.py")


def test_a_script_that_is_edited_during_a_run_is_not_taken_for_a_log():
    before = {"ask.py": "1", "calls.log": "1"}
    assert fingerprints.own_state(before, dict.fromkeys(before, "2")) == {"calls.log"}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda texts: ["bug"] * len(texts), lambda texts: ["other"] * len(texts)),
        (always("bug"), always("other")),
        (partial(answer_with, "bug"), partial(answer_with, "other")),
        (partial(map, {"a": "bug"}.get), partial(map, {"a": "other"}.get)),
        (Function(always("bug")), Function(always("other"))),
        (Function(always("bug")).__call__, Function(always("other")).__call__),
        (
            partial(lambda table, _: table, np.array(["bug"])),
            partial(lambda table, _: table, np.array(["other"])),
        ),
    ],
)
def test_another_function_under_the_same_name_is_refused(first, second, tmp_path):
    for _ in range(2):
        label(["a"], labeller=first, journal=tmp_path / "paid")
    with pytest.raises(UsageError, match="still the same model, run once with model="):
        label(["a"], labeller=second, journal=tmp_path / "paid")


def test_two_lambdas_are_two_jobs():
    assert label(["a"], labeller=lambda texts: ["bug"])[0][0]["label"] == "bug"
    assert label(["a"], labeller=lambda texts: ["other"])[0][0]["label"] == "other"


def test_what_a_function_changes_itself_is_no_change_and_hides_none(journals):
    state, cache = {"calls": 0, "label": "bug"}, {}

    def ask(texts):
        state["calls"] += len(texts)
        cache.update(dict.fromkeys(texts))
        return [state["label"]] * len(texts)

    for texts in (["private words"], tickets(50), ["private words"], tickets(50)):
        label(texts, labeller=ask)
    assert state["calls"] == 51
    state["label"] = "other"
    with pytest.raises(UsageError, match=r"\(state\) has changed"):
        label(["private words"], labeller=ask)
    assert not any("private" in file.read_text() for file in journals.glob("*/*"))


def test_a_mended_function_is_asked_again_only_where_it_gave_no_label():
    texts, same = tickets(300), {"model": "mine", "agree": "90%"}
    with pytest.warns(match="no label"):
        label(texts, labeller=(broken := Function(lambda asked: [text[:3] for text in asked])), **same)
    _, summary = label(texts, labeller=(mended := Function()), **same)
    assert (summary["promise_holds"], summary["unlabelled"]) == (True, {})
    assert summary["paid_texts"] < 250
    assert set(first_words(set(broken.asked) & set(mended.asked))) == {"billing", "other"}


def fingerprint_of(source, helper, folder, monkeypatch):
    for name, text in (("helper", helper), ("mine", source)):
        module = type(sys)(name)
        module.__file__ = str(folder / f"{name}.py")
        monkeypatch.setitem(sys.modules, name, module)
        exec(text, vars(module))
    return function_prints.of_function(module.ask)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('"crash"', '"freeze"', "WORDS"),
        ("refund", "invoice", "PATTERN"),
        ("small", "large", "model"),
        ("int = 5", "int = 6", "limit"),
        ("2 *", "3 *", "scaled"),
        ('"?"', '"!"', "__wrapped__"),
        ("retries=3", "retries=4", "retries"),
        ("return 1", "return 2", "pick"),
        ('"one"', '"two"', None),
        ("a.csv", "b.csv", None),
        ("def ask", "# A comment.\n\ndef unused(): pass\ndef ask", None),
    ],
)
def test_what_a_function_refers_to(old, new, named, tmp_path, monkeypatch):
    sources = (MODULE, "def pick(*given): return 1")
    before = fingerprint_of(*sources, tmp_path, monkeypatch)
    after = fingerprint_of(*(source.replace(old, new) for source in sources), tmp_path, monkeypatch)
    assert set(map(fingerprints.shown, fingerprints.differences(before, after))) == {named} - {None}


def test_a_fingerprint_is_the_same_in_a_new_process(tmp_path):
    (tmp_path / "helper.py").write_text(
        "import threading\nLOCK = threading.Lock()\ndef pick(*_): return LOCK"
    )
    ending = "from aia.paid.function_prints import of_function\nprint(sorted(of_function(ask).items()))"
    (tmp_path / "mine.py").write_text(MODULE + ending)
    first, second = (
        subprocess.check_output(
            [sys.executable, tmp_path / "mine.py"], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second
    assert re.search(b"LOCK.*WORDS|WORDS.*LOCK", first)
