"""Every command of the guides, run as written."""

import json
import re
import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tests.support import ROOT, patients, reviews, run_shell


def follow(guide, folder, tables):
    """The output of each block of code."""
    for name, table in tables.items():
        pyarrow.csv.write_csv(table, folder / f"{name}.csv")
    shells = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"]}
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/guides" / guide).read_text(), re.DOTALL)
    return [run_shell(code, folder, shell=shells[language]) for language, code in blocks]


def scores(count, seed):
    rng = np.random.default_rng(seed)
    yes = rng.random(count) < 0.5
    small, large = (1 / (1 + np.exp(-skill * (2 * yes - 1) - rng.normal(0, 2, count))) for skill in (2, 8))
    columns = {"small_no": 1 - small, "small_yes": small, "large_no": 1 - large, "large_yes": large}
    return pa.table(columns | {"label": np.where(yes, "yes", "no")})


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
    outputs = follow(
        "model-cascade.md", tmp_path, {"scores": scores(400, 0), "scores-held-out": scores(300, 1)}
    )
    assert 10 < float(re.search(r"([\d.]+)%  large", outputs[0])[1]) < 90
    assert outputs[1] == "yes ['small'] 0.1\n"
    assert '{"done": true, "label": "yes"' in outputs[2]
