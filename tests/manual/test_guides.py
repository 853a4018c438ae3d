"""Each guide, followed as written on small files, does what it says."""

import json
import re

import pyarrow as pa
import pyarrow.csv
import pytest

from aia.data.examples import as_ordered, made_up_patients
from tests.manual.pages import follow, write_tables
from tests.paid.fakes import serving, tickets
from tests.predictors.cascades import model_answers
from tests.support import reviews


def test_read_less(tmp_path):
    new = reviews(300, 2)
    write_tables(tmp_path, {"reviews": reviews(500), "new-reviews": new})
    follow("docs/guides/read-less.md", tmp_path)
    rows = [json.loads(line) for line in (tmp_path / "trimmed.jsonl").read_text().splitlines()]
    sent, whole = [row["text_read"] for row in rows], new["text"].to_pylist()
    assert all(text.startswith(start) for start, text in zip(sent, whole, strict=True))
    assert 0.4 < len(" ".join(sent).split()) / len(" ".join(whole).split()) < 0.56
    assert max(pyarrow.csv.read_csv(tmp_path / "capped.csv")["cost"].to_pylist()) <= 40


def test_every_night(tmp_path):
    write_tables(tmp_path, {"reviews": reviews(500), "new-reviews": reviews(450, 2)})
    _, _, _, nights, alarm, *_, renewed = follow("docs/guides/every-night.md", tmp_path)
    assert nights.count("Wrote 150 answers") == 2 and "Nothing is new" in nights and "Drift" not in nights
    assert (
        "The job needs a look" in alarm
        and '"detected": true' in alarm
        and "Warning: incoming/wednesday" in alarm
    )
    assert "Wrote 150 answers" in renewed and "Drift" not in renewed
    assert len(list((tmp_path / "answers").glob("*.csv"))) == 3


def test_lab_tests(tmp_path):
    patients, new, past = (made_up_patients(2000, seed) for seed in range(3))
    write_tables(tmp_path, {"patients": patients, "new-patients": new, "past-patients": as_ordered(past)})
    _, evaluation, first_round, _ = follow("docs/guides/lab-tests.md", tmp_path)
    assert "precision" in evaluation and "Order blood" in first_round
    beds = pyarrow.csv.read_csv(tmp_path / "orders.csv").to_pylist()
    assert (beds[1]["kept.bed"], beds[1]["done"], beds[1]["label"]) == (2, True, "well")
    assert beds[2]["want"] != "blood"


def test_label_texts(tmp_path, monkeypatch):
    pytest.importorskip("openai", reason='needs the openai extra: pip install ".[openai]"')
    texts = {"tickets": tickets(500), "new-tickets": tickets(30, 1)}
    write_tables(tmp_path, {name: pa.table({"text": own}) for name, own in texts.items()})
    with serving(monkeypatch) as server:
        outputs = follow("docs/guides/label-texts.md", tmp_path)
    assert "No call was made" in outputs[0]
    assert "With 95% confidence, at least" in outputs[1]
    assert len(server.asked) == len(set(server.asked)) < 480
    assert 'would label "bug" have that label' in outputs[2]
    assert "Answer: billing" in outputs[4]
    assert any("share (95% interval)\n  billing" in own for own in outputs)
    assert float(outputs[-1]) >= 0.95


def test_model_cascade(tmp_path):
    write_tables(tmp_path, {"answers": model_answers(400), "answers-held-out": model_answers(300, 1)})
    outputs = follow("docs/guides/model-cascade.md", tmp_path)
    assert 10 < float(re.search(r"  large +([\d.]+)%", outputs[0])[1]) < 90
    assert outputs[1].startswith("B [") and "large" not in outputs[1]
    assert '"want": ' in outputs[2]
