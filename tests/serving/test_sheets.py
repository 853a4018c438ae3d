"""A sheet of open cases, filled in round after round, by hand or by a function."""

import json
import logging

import numpy as np
import pyarrow as pa
import pytest

import aia
from aia.cli.main import run
from aia.model.choice import choose
from aia.serving.episode import LineProtocol
from tests.support import fitted_of, patients

FIELDS = ["label", "parts", "cost"]
POINTS = [{}, {"spend": "60%"}, {"spend": "100%"}, {"spend": "100%", "budget": 14}]
ROWS = patients(40, 3).append_column("id", pa.array(range(40)))


def cells_of(part):
    return ["panel_a", "panel_b"] if part == "panel" else [part]


def after_all_rounds(model, rows, lacking=(), **point):
    sheet = [dict.fromkeys(row) | {"id": str(row["id"])} for row in rows.to_pylist()]
    for _ in range(7):
        found = model.next(pa.Table.from_pylist(sheet), **point)
        for own, row, want in zip(sheet, rows.to_pylist(), found["want"].to_pylist(), strict=True):
            for name in cells_of(want) if want else ():
                assert own[name] is None
                own[name] = "unavailable" if want in lacking else "?" if row[name] is None else str(row[name])
    assert all(found["done"].to_pylist()) and found["price"].null_count == len(rows)
    return found


@pytest.mark.parametrize("point", POINTS)
def test_the_rounds_end_with_the_answers_of_predict(table_model, point):
    expected = table_model.predict(ROWS, **point)
    assert after_all_rounds(table_model, ROWS, **point).select(FIELDS) == expected.select(FIELDS)


def test_a_cell_that_says_not_done_is_still_to_be_ordered(table_model):
    def with_screen(cell):
        sheet = ROWS[:1].select(["id", "age", "ward"]).append_column("screen", [[cell]])
        return table_model.next(sheet, spend="100%").select(["want", "parts", "cost"])

    assert with_screen("Not done") == with_screen("not_ordered") == with_screen("") != with_screen("NA")


def test_a_sheet_goes_on_without_a_part_as_an_episode_does(table_model):
    found = after_all_rounds(table_model, ROWS[:10], ["screen"], spend="60%")
    for row, own in zip(ROWS.to_pylist(), found.to_pylist(), strict=False):
        row["panel"] = {name: row[name] for name in cells_of("panel")}
        had = {part: lambda value=row[part]: value for part in ("age", "ward", "confirm", "panel")}
        live = table_model.start(spend="60%").run(had)
        assert [getattr(live, name) for name in FIELDS] == [own[name] for name in FIELDS]


@pytest.mark.parametrize("point", POINTS)
def test_fetch_is_asked_for_just_what_predict_buys(table_model, point):
    calls = []

    def order(part, rows):
        calls.append((part, rows["id"].to_pylist()))
        own = ROWS.take(rows["id"])
        return own.select(cells_of(part)) if part == "panel" else own[part].to_numpy()

    found = table_model.predict(ROWS.select(["id"]), fetch=order, keep="id", **point)
    assert found == table_model.predict(ROWS, keep="id", **point)
    asked = sorted((row, part) for part, rows in calls for row in rows)
    assert asked == sorted((row, part) for row, own in enumerate(found["parts"].to_pylist()) for part in own)
    assert len(calls) <= 1 + 4 * 4


def test_fetch_may_have_no_result_no_part_or_a_bad_value(table_model):
    def order(part, rows):
        assert part == "screen" or 3 not in rows["id"].to_pylist()
        screens = [0.5, None, aia.UNAVAILABLE, "high"]
        return [screens[row] for row in rows["id"].to_pylist()] if part == "screen" else aia.UNAVAILABLE

    sheet = ROWS[:4].select(["id", "age", "ward"])
    found = table_model.predict(sheet, fetch=order, spend="100%")
    assert found["cost"].to_pylist() == [6, 6, 1, None]
    assert "not a number" in found["skipped"][3].as_py()
    with pytest.raises(aia.AiaError, match="given 4 rows and returned 1 values"):
        table_model.predict(sheet, fetch=lambda part, rows: [1], spend="100%")


def test_parts_that_nobody_asked_for_are_charged_and_used(table_model):
    sheet = pa.table({"age": [50, 50], "confirm": [4.2, 0.1], "screen": [None, 0.0]})
    found = table_model.next(sheet, spend="100%").to_pylist()
    assert [(row["label"], row["cost"]) for row in found] == [("ill", 20), ("well", 23)]
    episode = table_model.start(known={"age": 50}, bought={"confirm": 4.2}, spend="100%")
    assert (episode.next_part(), episode.price, episode.answer().cost) == (
        found[0]["want"],
        found[0]["price"],
        20,
    )
    assert episode.answer().probabilities == found[0]["probabilities"]


def test_what_was_bought_counts_against_the_budget(table_model):
    assert table_model.start(bought={"age": 50, "confirm": 4}, spend="100%", budget=20).next_part() is None
    assert table_model.start(known={"age": 50, "confirm": 4}, spend="100%", budget=20).next_part()
    with pytest.raises(aia.AiaError, match="either known or bought"):
        table_model.start(known={"age": 50}, bought={"age": 50})
    protocol = LineProtocol(fitted_of(table_model), choose(fitted_of(table_model), {}))
    assert protocol.reply(b'{"start": {"bought": {"screen": 3, "confirm": 4}}}')["cost"] == 23
    assert "error" in protocol.reply(b'{"start": {"bought": []}}')


def test_each_mistake_in_a_sheet_gets_a_line_and_every_row_its_output(table_model_file, tmp_path, capfd):
    (tmp_path / "ward.csv").write_text(
        "bed,age,note,confirm,panel_a,panel_b\n1,50,3,,,\n2,50,,4.1,,\n3,50,,,0.3,\n4,50,,high,,\n5,,,,,\n"
    )
    assert (
        run(["next", str(table_model_file), str(tmp_path / "ward.csv"), "--spend", "100%", "--budget", "15"])
        == 0
    )
    output, notices = capfd.readouterr()
    rows = list(map(json.loads, output.splitlines()))
    assert [(row["done"], row["cost"]) for row in rows] == [
        (False, 0),
        (True, 20),
        (False, 8),
        (None, None),
        (False, 0),
    ]
    assert (rows[4]["want"], rows[4]["price"], rows[4]["parts"]) == ("age", 0, [])
    lines = notices.splitlines()
    for words in (
        ["does not use bed, note"],
        ["--budget 15 is spent already", "line 3"],
        ['"panel" is only partly filled in', "line 4"],
        ["not a number", "line 5"],
        ["Order age for 1 row"],
        ["1 of 5 rows done, and 1 skipped", f"bill is {sum(row['price'] or 0 for row in rows):g}."],
    ):
        assert sum(all(word in line for word in words) for line in lines) == 1, words


def test_an_empty_row_is_a_case_unless_cases_have_names(table_model, tmp_path):
    for header, expected in (("age,screen", [[], ["age"], []]), ("age,bed", [["age"]])):
        (tmp_path / "sheet.csv").write_text(f"{header}\n,\n50,\n,\n")
        assert table_model.next(tmp_path / "sheet.csv")["parts"].to_pylist() == expected


def test_a_sheet_without_rows_and_a_model_of_texts(table_model, text_model):
    assert table_model.next(ROWS[:0]).column_names == table_model.next(ROWS).column_names
    assert not len(table_model.predict(ROWS[:0], fetch=print))
    with pytest.raises(aia.AiaError, match="is for tables"):
        text_model.next(ROWS)


def test_a_bad_cell_costs_a_row_its_answer_only_if_it_is_bought(table_model, caplog):
    expected = table_model.predict(ROWS).to_pylist()
    spoilt = ROWS.set_column(3, "confirm", pa.array(["pending"] * 40))
    with caplog.at_level(logging.INFO, "aia"):
        found = table_model.predict(spoilt).to_pylist()
    bought = np.array(["confirm" in row["parts"] for row in expected])
    assert 0 < bought.sum() < 40 and f"Skipped {bought.sum()} rows" in caplog.text
    for own, row, wanted in zip(found, expected, bought, strict=True):
        assert own["skipped"] == 'not a number in column "confirm"' if wanted else own == row
    assert table_model.predict_one(spoilt.to_pylist()[bought.argmin()]).skipped is None
