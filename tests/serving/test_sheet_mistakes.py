"""Mistakes in a sheet cost no money: a misspelt column, a value far outside training, and rows that are no cases."""

import json

import pyarrow as pa
import pytest

import aia
from aia.cli.main import run
from tests.support import patients

SHEET = {"bed": [1, 2], "age": [50, 61]}


@pytest.mark.parametrize("written", ["confirmm", "cnofirm", "Confirm (mg)", "conf", "confirm_result"])
def test_a_misspelt_part_is_refused_with_both_names(table_model, written):
    sheet, orders = pa.table(SHEET | {written: [0.5, None]}), []
    for call in (
        table_model.next,
        lambda rows: table_model.predict(rows, fetch=lambda *order: orders.append(order)),
    ):
        with pytest.raises(aia.AiaError) as refusal:
            call(sheet)
        assert f'"{written}"' in str(refusal.value) and '"confirm"' in str(refusal.value)
    assert not orders


def test_a_column_that_is_something_else_gets_through(table_model):
    alike = pa.table(SHEET | {"confirmm": [0.5, None]})
    assert (
        len(table_model.next(alike, keep="confirmm")) == len(table_model.next(alike, ignore="confirmm")) == 2
    )
    assert len(table_model.next(alike.append_column("confirm", pa.array([0.1, None])))) == 2
    assert len(table_model.next(pa.table(SHEET | {"confirmed": ["by Ann", "by Bob"]}))) == 2


def test_an_episode_names_the_part_that_was_meant(table_model):
    for given in ("known", "bought"):
        with pytest.raises(aia.AiaError, match=r'"confirmm".*"confirm"'):
            table_model.start(**{given: {"confirmm": 0.5}})


def test_a_gross_value_keeps_its_case_open_until_it_is_confirmed(table_model, caplog):
    sheet = pa.table({"age": ["5000", "0.5", "5000!", "50"]})
    rows = table_model.next(sheet, spend="100%").to_pylist()
    for row in rows[:2]:
        assert (row["done"], row["want"], row["confidence"]) == (None, None, None)
        assert row["doubt"].startswith("age of ") and "outside what training saw" in row["doubt"]
    for row in rows[2:]:
        assert row["done"] is False and row["want"] and row["doubt"] is None
    assert "write ! after it" in caplog.text


def test_every_way_of_answering_has_the_same_doubt(table_model, caplog):
    [row] = patients(1).to_pylist()
    row["age"] = 5000
    rows = pa.Table.from_pylist([row])
    [doubt] = table_model.predict(rows)["doubt"].to_pylist()
    assert doubt.startswith("age of 5000 is outside") and doubt in caplog.text
    assert table_model.predict(rows, fetch=print)["doubt"].to_pylist() == [doubt]
    assert (
        table_model.predict_one(row).doubt == table_model.start(known={"age": 5000}).answer().doubt == doubt
    )


def test_a_part_that_is_not_bought_raises_no_doubt(table_model):
    rows = pa.Table.from_pylist([patients(1).to_pylist()[0] | {"confirm": 1e6}])
    doubts = [table_model.predict(rows, spend=spend)["doubt"][0].as_py() for spend in (0, "100%")]
    assert doubts[0] is None and doubts[1].startswith("confirm of ")


def test_totals_and_dashes_get_no_order_and_are_not_counted(table_model_file, tmp_path, capfd):
    (tmp_path / "ward.csv").write_text("name,age,screen\n---,---,---\nAnn,50,\nTotal,,\n")
    assert run(["next", str(table_model_file), str(tmp_path / "ward.csv"), "--spend", "100%"]) == 0
    output, notices = capfd.readouterr()
    rows = list(map(json.loads, output.splitlines()))
    assert [row.get("skipped") for row in rows] == ["a line of dashes", None, "a row of totals"]
    assert [bool(row["want"]) for row in rows] == [False, True, False]
    assert "0 of 1 row done" in notices and "a row of totals (first at" in notices
