"""A model remembers the options that say what its data's cells mean."""

from pathlib import Path

import pyarrow as pa

import aia
from tests.data.test_published import hugging_face
from tests.support import reviews

RELEASED = Path(__file__).parents[1] / "fixtures" / "format-1"


def test_the_words_for_a_missing_value(tmp_path):
    regions, doses = ["NA", "EU"] * 15, [-9, 1.5, 2.5] * 10
    table = pa.table({"from": regions, "dose": doses, "label": regions})
    aia.train(table, missing="-9", predictor="linear", lam=0.01, jobs=1).save(tmp_path / "m.aia")
    model = aia.load(tmp_path / "m.aia")
    assert model.predict(table, spend="100%")["label"].to_pylist() == regions
    assert model.evaluate(table).to_dict()["rows"] == 30
    assert model.predict(table, keep="dose")["kept"][0].as_py() == {"dose": -9}
    coded, absent = ({"from": "NA", "dose": dose} for dose in (-9, None))
    assert model.predict_one(coded, spend="100%") == model.predict_one(absent, spend="100%")
    live = [model.start(known=item, spend="100%").answer().confidence for item in (coded, absent)]
    assert live[0] == live[1]
    fetched = [
        model.predict(
            table.select(["from"]), fetch=lambda part, rows, dose=dose: [dose] * len(rows), spend="100%"
        )
        for dose in (-9, "?")
    ]
    assert fetched[0] == fetched[1]


def test_a_released_model_keeps_the_numbers_of_classes():
    texts = reviews(4)["text"].to_pylist()
    found = aia.load(RELEASED / "text.aia").evaluate(hugging_face([1] * 4, texts)).to_dict()
    assert (
        found
        == aia.load(RELEASED / "text.aia").evaluate(pa.table({"text": texts, "label": [1] * 4})).to_dict()
    )
