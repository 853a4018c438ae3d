"""Every command of the guides, run as written."""

import json
import re
import sys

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


def test_trim_documents(tmp_path):
    new = reviews(300, 2).drop_columns("rating")
    follow("trim-documents.md", tmp_path, {"labelled": reviews(500), "held-out": reviews(100, 1), "new": new})
    rows = [json.loads(line) for line in (tmp_path / "trimmed.jsonl").read_text().splitlines()]
    assert all(
        text.startswith(row["text_read"]) for row, text in zip(rows, new["text"].to_pylist(), strict=True)
    )
    sent, whole = (
        len(" ".join(texts).split())
        for texts in ([row["text_read"] for row in rows], new["text"].to_pylist())
    )
    assert 0.4 < sent / whole < 0.56


def test_lab_tests(tmp_path):
    outputs = follow(
        "lab-tests.md", tmp_path, {"patients": patients(300), "recent-patients": patients(1000, 1)}
    )
    assert "certified for --max-drop 5% on 1,000 rows" in outputs[-2]
    assert "Answer: ill" in outputs[-1]


def test_model_cascade(tmp_path):
    tables = {"answers": model_answers(400), "answers-held-out": model_answers(300, 1)}
    outputs = follow("model-cascade.md", tmp_path, tables)
    assert 10 < float(re.search(r"([\d.]+)%  large", outputs[0])[1]) < 90
    assert outputs[1].startswith("B [") and "large" not in outputs[1]
    assert '"want": ' in outputs[2]
