"""Every command of the guides, run as written."""

import json
import re
import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tests.predictors.cascades import model_answers
from tests.support import ROOT, patients, reviews, run_shell


def follow(guide, folder, tables):
    """The output of each block of code."""
    for name, table in tables.items():
        pyarrow.csv.write_csv(table, folder / f"{name}.csv")
    shells = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"]}
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/guides" / guide).read_text(), re.DOTALL)
    return [run_shell(code, folder, shell=shells[language]) for language, code in blocks]


def test_read_less(tmp_path):
    new = reviews(300, 2).drop_columns("rating")
    follow("read-less.md", tmp_path, {"labelled": reviews(500), "held-out": reviews(100, 1), "new": new})
    rows = [json.loads(line) for line in (tmp_path / "trimmed.jsonl").read_text().splitlines()]
    assert all(
        text.startswith(row["text_read"]) for row, text in zip(rows, new["text"].to_pylist(), strict=True)
    )
    sent, whole = (
        len(" ".join(texts).split())
        for texts in ([row["text_read"] for row in rows], new["text"].to_pylist())
    )
    assert 0.4 < sent / whole < 0.56


def as_ordered(rows):
    """The ill had most tests, and the well had few."""
    rng, ill = np.random.default_rng(0), rows["diagnosis"].to_numpy() == "ill"
    for part in (["screen"], ["confirm"], ["panel_a", "panel_b"]):
        kept = pa.array(np.arange(len(rows)), mask=rng.random(len(rows)) < np.where(ill, 0.1, 0.6))
        for name in part:
            rows = rows.set_column(rows.column_names.index(name), name, rows[name].take(kept))
    return rows


def test_lab_tests(tmp_path):
    tables = {
        "past": as_ordered(patients(500)),
        "fully-tested": patients(400, 1),
        "recent": patients(1000, 2),
    }
    _, evaluation, *rounds = follow("lab-tests.md", tmp_path, tables)
    assert float(re.search(r"\n +ill +\d+ +([\d.]+)", evaluation)[1]) >= 90
    shown = re.findall(r"```\n(Order.*?)```", (ROOT / "docs/guides/lab-tests.md").read_text(), re.DOTALL)
    assert all(lines in output for lines, output in zip(shown, rounds, strict=True)), rounds
    bed = pyarrow.csv.read_csv(tmp_path / "orders.csv").to_pylist()[1]
    assert (bed["kept.bed"], bed["done"], bed["label"]) == (2, True, "well")


def test_model_cascade(tmp_path):
    tables = {"answers": model_answers(400), "answers-held-out": model_answers(300, 1)}
    outputs = follow("model-cascade.md", tmp_path, tables)
    assert 10 < float(re.search(r"([\d.]+)%  large", outputs[0])[1]) < 90
    assert outputs[1].startswith("B [") and "large" not in outputs[1]
    assert '"want": ' in outputs[2]
