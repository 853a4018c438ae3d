"""What programs can rely on, as facts by subject, and the record of those that were released.

At a release, `python -m tests.compatibility.surface` adds to released.txt the facts that today's manual shows. It
removes none. What the manual does not show is free to change.
"""

import inspect
import io
import json
import re
import tempfile
from collections import defaultdict
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from unittest.mock import patch

import click
import pyarrow.csv
import pyarrow.parquet

import aia
from aia.cli.main import cli, run
from aia.sklearn import AcquisitionClassifier, AcquisitionRegressor
from tests.compatibility.experiment_data import EXPERIMENT_DATA
from tests.fixtures.recipes import INPUTS
from tests.support import ROOT, patients

RECORD = Path(__file__).with_name("released.txt")
MODELS = INPUTS.parent / "format-1"
TEXT, TABLE, SERIES = (MODELS / f"{name}.aia" for name in ("text-calibrated", "table", "series"))
REVIEWS, PATIENTS, SIGNALS = (INPUTS / f"{name}.jsonl" for name in ("reviews", "patients", "series"))
# Objects whose members are all alike. The record gives their fields once, under *.
_ALIKE = re.compile(
    r"\.(curves|by_label|confusion|policies|strict_rule|classifiers|hedging|channels|static|static_penultimate|"
    r"patches_by_difficulty|budgets|budgets\.\*|columns|columns\.\*|columns\.\*\.\*)$"
)
_JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "list", dict: "object"}


def commands():
    yield "aia", [*cli.commands, *(flag for option in _parameters(cli) for flag in option.opts)]
    for name, command in cli.commands.items():
        arguments = [given for given in command.params if isinstance(given, click.Argument)]
        for place, argument in enumerate(arguments, 1):
            counts = ["takes one", *["takes several"] * (argument.nargs == -1)]
            yield f"aia {name}, argument {place}", [*counts, *["optional"] * (not argument.required)]
        for option in _parameters(command):
            if isinstance(option, click.Option):
                yield from ((f"aia {name} {flag}", list(_option_facts(option))) for flag in option.opts)


def _parameters(command):
    return command.get_params(click.Context(command, **cli.context_settings))


def _option_facts(option):
    yield "a flag" if option.is_flag else "takes a value"
    yield from ["optional"] * (not option.required) + ["repeatable"] * option.multiple
    yield from (f"choice {choice}" for choice in getattr(option.type, "choices", ()))
    # Most defaults are settled later, by the task, so the help is where they are stated. A phrase is no value.
    yield from (
        f"default {value}" for value in re.findall(r"\[default: (?!inferred)(\S+)\]", option.help or "")
    )


def python_names():
    yield "import aia", [name for name in aia.__all__ if hasattr(aia, name)]
    yield "aia.AiaError", [f"is an {base.__name__}" for base in aia.AiaError.__mro__ if base is Exception]
    yield from _calls("aia", aia, ["train", "load", "label", "count", "compare", "inspect"])
    for name in ("Model", "Episode", "Evaluation", "Predictor", "Comparison", "Explanation", "Count"):
        members = [member for member in dir(getattr(aia, name)) if not member.startswith("_")]
        yield f"aia.{name}", members
        yield from _calls(f"aia.{name}", getattr(aia, name), members)
    yield "aia.Answer()", _arguments(aia.Answer)
    name, methods = "aia.sklearn.AcquisitionClassifier", ["fit", "predict", "predict_proba", "acquire"]
    yield f"{name}()", _arguments(AcquisitionClassifier)
    yield from _calls(name, AcquisitionClassifier, methods)
    regressor = "aia.sklearn.AcquisitionRegressor"
    yield f"{regressor}()", _arguments(AcquisitionRegressor)
    yield from _calls(regressor, AcquisitionRegressor, ["fit", "predict", "predict_interval", "acquire"])
    fitted = AcquisitionClassifier("linear", options={"order": "sequential", "lam": 0.1})
    fitted.fit([[row % 2] for row in range(40)], [0, 1] * 20)
    yield name, [attribute for attribute in vars(fitted) if attribute.endswith("_")]


def _calls(prefix, owner, names):
    for name in names:
        if inspect.isfunction(function := getattr(owner, name, None)):
            yield f"{prefix}.{name}()", _arguments(function)


def _arguments(function):
    """`name #1` can be given first, `name=` can be left out, and `name=5` has that default."""
    facts, parameters = [], inspect.signature(function).parameters
    for place, given in enumerate((given for given in parameters.values() if given.name != "self"), 1):
        if given.kind is given.POSITIONAL_OR_KEYWORD:
            facts.append(f"{given.name} #{place}")
        if given.default is not given.empty:
            facts.append(f"{given.name}={'' if given.default is None else repr(given.default)}")
    return facts


def call(*arguments, stdin=b""):
    """The exit code and the output of a command."""
    output = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    typed = io.TextIOWrapper(io.BytesIO(stdin))
    with redirect_stdout(output), redirect_stderr(io.StringIO()), patch("sys.stdin", typed):
        return run(list(map(str, arguments))), output.buffer.getvalue().decode()


def exit_codes():
    Path("cut.aia").write_bytes(TABLE.read_bytes()[:2000])
    Path("empty.csv").touch()
    rows = REVIEWS.read_text()
    Path("4%.jsonl").write_text(20 * rows + 10 * "broken\n")
    Path("8%.jsonl").write_text(20 * rows + 21 * "broken\n")
    calls = {
        "success": ["predict", TABLE, PATIENTS],
        "help": ["train", "--help"],
        "no command": [],
        "an unknown option": ["predict", TABLE, PATIENTS, "--no-such-option"],
        "a missing argument": ["train", PATIENTS],
        "a wrong value": ["predict", TABLE, PATIENTS, "--spend", "lots"],
        "options that do not go together": ["predict", TABLE, PATIENTS, "--spend", "5", "--lambda", "1"],
        "missing data": ["predict", TABLE, "absent.csv"],
        "empty data": ["train", "empty.csv", "-o", "new.aia"],
        "4% of malformed rows in eval": ["eval", TEXT, "4%.jsonl", "--jobs", 1],
        "8% of malformed rows in eval": ["eval", TEXT, "8%.jsonl", "--jobs", 1],
        "8% of malformed rows in train": ["train", "8%.jsonl", "-o", "new.aia", "--jobs", 1],
        "8% of malformed rows in predict": ["predict", TEXT, "8%.jsonl", "--jobs", 1],
        "malformed rows with --strict": ["predict", TEXT, "4%.jsonl", "--strict", "--jobs", 1],
        "a missing model": ["predict", "absent.aia", PATIENTS],
        "a damaged model": ["predict", "cut.aia", PATIENTS],
    }
    for name, arguments in calls.items():
        yield f"exit code for {name}", [str(call(*arguments)[0])]
    with patch("zipfile.ZipFile", side_effect=KeyboardInterrupt):
        yield "exit code for Ctrl-C", [str(call("predict", TABLE, PATIENTS)[0])]


def fields(subject, value):
    """Each object's fields as `name:type`, under its path. A null has no type."""
    if isinstance(value, list):
        for element in value:
            yield from fields(f"{subject}[]", element)
    elif isinstance(value, dict):
        # Scene-15's budgets are measured times.
        if not subject.endswith("scene15 > .budgets"):
            yield subject, [f"{name}:{_JSON_TYPES.get(type(field), '')}" for name, field in value.items()]
        for name, field in value.items():
            yield from fields(f"{subject}.{'*' if _ALIKE.search(subject) else name}", field)


def _printed(subject, *arguments, stdin=b""):
    code, output = call(*arguments, stdin=stdin)
    assert code == 0, f"{subject} failed"
    lines = output.splitlines() if arguments[0] in ("predict", "ask", "next") else [output]
    for line in lines:
        yield from fields(f"{subject} > ", json.loads(line))


def outputs():
    hedged = ["--lambda", "0.05", "--accuracy", "80%"]
    Path("rows.jsonl").write_text(REVIEWS.read_text() + '{"text": "", "rating": 1}\n')
    predict = ["predict", TEXT, "rows.jsonl", *hedged, "--with-text", "--keep", "rating", "--jobs", 1]
    yield from _printed("predict, text", *predict)
    yield from _printed("predict, table", "predict", TABLE, PATIENTS, "--lambda", "0.05")
    assert call(*predict, "-o", "out.csv")[0] == call(*predict, "-o", "out.parquet")[0] == 0
    yield "predict -o FILE.csv", pyarrow.csv.read_csv("out.csv").column_names
    yield "predict -o FILE.parquet", pyarrow.parquet.read_schema("out.parquet").names

    yield from _printed("eval, text", "eval", TEXT, "rows.jsonl", *hedged, "--json", "--jobs", 1)
    diagnosed = ["--lambda", "0.05", "--budget", "30", "--diagnostics", "--json", "--jobs", 1]
    yield from _printed("eval, table", "eval", TABLE, PATIENTS, *diagnosed)
    yield from _printed("explain, text", "explain", TEXT, "We came. It was superb.", *hedged, "--json")
    yield from _printed("explain, table", "explain", TABLE, "--data", PATIENTS, "--lambda", "0.05", "--json")
    models = {"text": TEXT, "table": TABLE, "series": SERIES, "anytime": MODELS / "table-anytime.aia"}
    for name, model in (models | {"image": MODELS / "image.aia"}).items():
        yield from _printed(f"inspect, {name} model", "inspect", model, "--json")
    for name, data in {"text": "rows.jsonl", "table": PATIENTS, "series": SIGNALS}.items():
        yield from _printed(f"inspect, {name} data", "inspect", data, "--json")

    Path("sheet.csv").write_text("age,ward\n61,south\n")
    yield from _printed("next", "next", TABLE, "sheet.csv", "--spend", "100%")
    rival = MODELS / "table-linear.aia"
    yield from _printed("compare", "compare", TABLE, rival, "--data", PATIENTS, "--json", "--jobs", 1)
    quickly = ["--predictor", "linear", "--order", "sequential", "--lambda", "0.1", "--jobs", 1]
    Path("many.jsonl").write_text("".join(json.dumps(row) + "\n" for row in patients(300).to_pylist()))
    yield from _printed("train", "train", "many.jsonl", "-o", "new.aia", "--json", *quickly)
    yield from _printed(
        "predict, number", "predict", INPUTS.parent / "format-2" / "number-linear.aia", PATIENTS
    )
    labelled = aia.label(REVIEWS, labels=["a", "b"], labeller=lambda texts: ["a"] * len(texts))
    yield from fields("aia.label() > ", labelled.to_pylist())
    yield from fields("aia.label(), summary > ", json.loads(labelled.schema.metadata[b"summary"]))
    counted = aia.count(REVIEWS, labels=["a", "b"], labeller=lambda texts: ["a"] * len(texts), by="rating")
    yield from fields("aia.count() > ", counted.to_dict())
    assert call("predict", "new.aia", "many.jsonl", "--summary", "summary.json", "--jobs", 1)[0] == 0
    yield from fields("predict --summary > ", json.loads(Path("summary.json").read_text()))

    model = aia.load(TABLE)
    yield from fields("Model.predict() > ", model.predict(PATIENTS, lam=0.05, jobs=1).to_pylist())
    row = json.loads(PATIENTS.read_text().splitlines()[0])
    yield from fields("Model.predict_one() > ", asdict(model.predict_one(row, lam=0.05)))


def ask_protocol():
    start = {"start": {}}
    dialogues = {
        "start": (TABLE, [{"start": {"known": {"age": 61}}}]),
        "start with total_parts": (TEXT, [{"start": {"total_parts": 3}}]),
        "value": (TEXT, [start, {"value": "We came."}]),
        "unavailable": (TABLE, [start, {"unavailable": True}]),
        "end": (TEXT, [start, {"value": "We came."}, {"end": True}]),
        "stop": (TABLE, [start, {"stop": True}]),
        "a bad line": (TABLE, [{"no such message": 1}]),
    }
    for name, (model, messages) in dialogues.items():
        lines = "".join(json.dumps(message) + "\n" for message in messages).encode()
        hedged = ["--accuracy", "80%"] * (model == TEXT)
        replies = call("ask", model, "--json", "--spend", "100%", *hedged, stdin=lines)[1].splitlines()
        assert len(replies) == len(messages)
        yield from fields(f"ask, after {name} > ", json.loads(replies[-1]))


def experiment_results(names=tuple(EXPERIMENT_DATA)):
    for name in names:
        # Not through XDG_CACHE_HOME, which would also move the model hub's cache for the rest of the process.
        code, _ = call(
            "reproduce", name, *EXPERIMENT_DATA[name](), "--quick", "--cache-dir", "cache", "-o", name
        )
        assert code == 0, f"reproduce {name} failed"
        yield f"reproduce {name}, files", sorted(file.name for file in Path(name).iterdir())
        yield from fields(f"reproduce {name} > ", json.loads(Path(name, "results.json").read_text()))


SECTIONS = {
    "Commands": commands,
    "Exit codes": exit_codes,
    "Python": python_names,
    "Output fields": outputs,
    "The ask protocol": ask_protocol,
    "Experiments": experiment_results,
}


def observed(section, *arguments):
    found = defaultdict(dict)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for subject, facts in SECTIONS[section](*arguments):
            found[subject.strip()] |= dict.fromkeys(facts)
    return {subject: _without_implied(facts) for subject, facts in found.items()}


def _without_implied(facts):
    return [fact for fact in facts if not _holds_openly(fact, facts)]


def _holds_openly(fact, facts):
    """A fact that ends in : or = leaves the type or the default open."""
    return fact.endswith((":", "=")) and any(other != fact and other.startswith(fact) for other in facts)


def released():
    sections = {}
    for line in RECORD.read_text().splitlines():
        if line.startswith("## "):
            subjects = sections[line[3:]] = {}
        elif line and not line.startswith("#"):
            subject, *facts = line.split(" | ")
            subjects[subject] = facts
    return sections


def lost(recorded, found):
    return [subject for subject in recorded if subject not in found] + [
        f"{subject} | {fact}"
        for subject, facts in recorded.items()
        for fact in facts
        if subject in found and fact not in found[subject] and not _holds_openly(fact, found[subject])
    ]


def names_in_manual(root=ROOT):
    """Gives every name and option that the user's pages set as code."""
    pages = [root / "README.md", *(root / "docs").rglob("*.md")]
    text = "\n".join(page.read_text() for page in pages if page.name != "contributing.md")
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))
    # Each option has a Python twin.
    twins = [option.replace("-", "_") for option in re.findall(r"--([\w-]+)", code)]
    return {*re.findall(r"[\w-]+", code), *twins, "from_"}


def documented(section, found, names):
    """Keeps the facts of a section that use only the given names."""
    if section == "Exit codes":
        return found

    def is_shown(subject):
        if section == "Commands":
            return "argument" in subject or subject.split()[-1] in names
        path = subject if section == "Python" else subject.partition(">")[2]
        return set(re.findall(r"\w+", path)) <= names

    def names_of(subject, fact):
        is_wording = fact.startswith("is an") or (section == "Commands" and subject != "aia")
        return set() if is_wording or re.search(" #[0-9]", fact) else {re.split("[:=.]", fact)[0]}

    return {
        subject: [fact for fact in facts if subject.endswith("files") or names_of(subject, fact) <= names]
        for subject, facts in found.items()
        if is_shown(subject)
    }


def grow(sections):
    record, names = released(), names_in_manual()
    for section in sections:
        subjects = record.setdefault(section, {})
        for subject, facts in documented(section, observed(section), names).items():
            subjects[subject] = list(dict.fromkeys([*subjects.get(subject, ()), *facts]))
    write_record(record)


def write_record(record):
    lines = [line for line in RECORD.read_text().splitlines() if line.startswith("# ")]
    for section, subjects in record.items():
        lines += [
            "",
            f"## {section}",
            *(" | ".join([subject, *facts]) for subject, facts in subjects.items()),
        ]
    RECORD.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    grow(SECTIONS)
