"""Cells as records hold them, and as people type them again."""

import csv
import logging
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import aia
from aia.data.sources import open_sources
from aia.options.training import train_options
from aia.runtime.executor import Executor
from aia.tasks.costs_file import CostsFile
from aia.tasks.reader import Reader, skip_log
from aia.training.inspection import inspect_data
from aia.training.resolving import fit_task

INCOMES = list(range(12_000, 92_000, 2_000))
WEIGHTS = [f"{50 + n * 1.5:g}" for n in range(40)]
PERCENTAGES = [f"{n}%" for n in range(0, 100, 3)]
FRACTIONS = [n / 100 for n in range(0, 100, 3)]
DAYS = [date(2021, 1, 13) + timedelta(11 * n) for n in range(40)]


@pytest.fixture(autouse=True)
def _every_notice(caplog):
    caplog.set_level(logging.INFO, "aia")


@pytest.fixture
def write(tmp_path):
    def write(cells, beside="1", delimiter=",", name="x"):
        """A CSV file for a list, and a Parquet file for an Arrow array."""
        path, labels = tmp_path / f"{len(list(tmp_path.iterdir()))}", ["ab"[n % 2] for n in range(len(cells))]
        if isinstance(cells, pa.Array):
            pq.write_table(pa.table({name: cells, "other": [beside] * len(cells), "label": labels}), path)
        else:
            with path.open("w", newline="", encoding="utf-8") as file:
                rows = [(cell, beside, label) for cell, label in zip(cells, labels, strict=True)]
                csv.writer(file, delimiter=delimiter).writerows([(name, "other", "label"), *rows])
        return path

    return write


def fitted(path, **options):
    options = train_options(task="table", **options)
    with open_sources(path, options) as sources:
        return fit_task(sources, options, "label", Executor())


def shown(task, path, **options):
    """The first part of each row as the task reads it, or why the row is skipped."""
    with open_sources(path, options) as sources:
        [chunk] = Reader(task, skip_log({}, default=None), options).chunks(sources)
    parts = iter(task.show(chunk.prepared))
    return [reason or next(parts)[0] for reason in chunk.reasons or [None] * len(chunk.used)]


def values(task, cells):
    return [float(task.read_part(0, cell)[0, 0]) for cell in cells]


@pytest.mark.parametrize(
    ("cells", "first", "message"),
    [
        ([f"{weight} kg" for weight in WEIGHTS], "50 kg", "numbers in kg"),
        (["50KG", *WEIGHTS[1:20], *(f"{weight} kg" for weight in WEIGHTS[20:])], "50 kg", 'category="x"'),
        ([f"{n} year{'s' * (n > 1)}" for n in range(1, 40)], "1 years", "numbers in years"),
        (["4,5 µg/l", *(f"{n} µg/L" for n in range(30))], "4.5 μg/L", ""),
        (["($1,200.50)", "$3", "4 USD", "$5,000"], "-1200.5 $", ""),
        (["#DIV/0!", *WEIGHTS], "missing", ""),
        ([*["<0.01"] * 40, "0.5", "0.7", "1.2"], "0.01", "has values such as <5"),
        (["12-", "3", "4"], "-12", ""),
        (
            [f"{weight} {'LH'[n % 2]}" if n % 5 < 4 else weight for n, weight in enumerate(WEIGHTS)],
            "50",
            "flags",
        ),
        ([f"{weight} L" for weight in WEIGHTS], "50 L", "numbers in L"),
        (["LESS THAN 30", *WEIGHTS], "30", "has values such as <5"),
        (["1,23,456", "3", "4"], "123456", ""),
        ([f"CHF {weight}" for weight in WEIGHTS], "50 CHF", ""),
        ([f"R$ {weight}" for weight in WEIGHTS], "50 R$", ""),
        (["₩5,000.5", "₩300"], "5000.5 ₩", ""),
        ([*["Not recorded", "unknown", "--", "NOT_DONE"] * 20, *WEIGHTS], "missing", ""),
        (["1,234", "0,125"], "1.234", ""),
        (["1,234", "2,345.5"], "1234", ""),
        (["1.234", "1.234.567"], "1234", ""),
        (["1,234", "12"], "1234", 'If it means 1.234, give decimal=","'),
        ([f"{n:,}".replace(",", ".") for n in [*INCOMES, 120, 450, 980]], "12000", 'give decimal="."'),
        (["7.412", "7.350"] * 10, "7.412", ""),
        (["05", "11", "12", "01"] * 5, "5", ""),
        (["20240312", "20240313"] * 5, "20240312", ""),
        (["1700000000000000001", *(str(17 * 10**17 + 3 * n) for n in range(400))], "1700000000000000001", ""),
        (["1000000.25", "1000000.26", "1000000.27"], "1000000.25", ""),
    ],
)
def test_numbers_in_training(write, caplog, cells, first, message):
    task = fitted(path := write(cells))
    assert task.columns[0].categories is None
    assert shown(task, path)[0] == first
    assert not any("column" in cell for cell in shown(task, path))
    assert message in caplog.text if message else "WARNING" not in caplog.text


def test_a_labs_flags_and_comparisons_are_read(write):
    task = fitted(write([f"{weight} mmol/L" for weight in WEIGHTS]))
    flagged = [
        "61 L",
        "61H",
        "61 HH",
        "61 LL",
        "61*",
        "61 (H)",
        "61 [L]",
        "61 High",
        "61 LOW",
        "61 ↑",
        "*61",
        "H 61",
    ]
    flagged += ["61 mmol/L H", "61 mmol/L (L)", "61 H*", "61 Critical High", "61 or more", "at least 61"]
    assert shown(task, write(flagged)) == ["61 mmol/L"] * len(flagged)
    words, signs = ["Less than 61", "greater than 61 H", "below 61 mmol/L"], ["<61", ">61", "<61"]
    assert shown(task, write(words)) == shown(task, write(signs)) != ['not a number in column "x"'] * 3
    assert all("column" in cell for cell in shown(task, write(["L4", "61 mL", "61 mg/L", "High", "61 Hz"])))


def test_a_word_among_flagged_results_spoils_only_its_row(write):
    path = write([*(f"{weight} {'LH'[n % 2]}" for n, weight in enumerate(WEIGHTS)), "clotted"])
    assert shown(fitted(path), path)[-2:] == ["108.5", 'not a number in column "x"']


def test_litres_among_millilitres_and_codes_are_no_flags(write):
    task = fitted(write([f"{weight} mL" for weight in WEIGHTS]))
    assert shown(task, write(["2 L", "70 mL H"])) == ['a number in another unit (L) in column "x"', "70 mL"]
    assert len(fitted(write(["1L", "1H", "2L", "2H"] * 5)).columns[0].categories) == 4


def test_a_skipped_row_quotes_its_cell(write, caplog):
    shown(fitted(write(WEIGHTS)), write(["50", "see note", "60"]))
    assert 'line 3, "see note")' in caplog.text


def test_another_currency_than_in_training_is_malformed(write):
    other = 'a number in another unit than $ in column "x"'
    task = fitted(mixed := write(["$3", "$5", "4 €"]))
    assert shown(task, mixed) == ["3 $", "5 $", other]
    assert shown(task, write(["4 USD", "4", "¥400", "4%"])) == ["4 $", "4 $", other, other]


@pytest.mark.parametrize(
    ("cells", "categories", "message"),
    [
        (
            ["01", "1", "02", "2"] * 3,
            4,
            'leading zeros, so it is read as categories. If that is wrong, give number="x"',
        ),
        (["02134", "10001", "00501"] * 3, 3, "leading zeros"),
        (["100000001", "100000002", "900000001", "900000002"], 4, "differ only at the end"),
        (["36 months", "60 months"] * 5, 2, ""),
        (["<5", "5", ">5"] * 5, 3, ""),
        (["1:20", "1:40"] * 5, 2, ""),
        ([f"{n}{seat}" for n in range(1, 13) for seat in "ABC"], 36, ""),
        (["1 week", "2 months", *(f"{n} days" for n in range(2, 14))], 14, ""),
        ([f"{110 + n}/80" for n in range(30)], 30, ""),
        (["1.2.10", "1.3.11"], 2, ""),
        (["North", "North", "NORTH", " north", "South"], 2, 'To keep them apart, give category="x"'),
        (["Aa", "aa", "AA"], 3, "are two categories"),
    ],
)
def test_categories_in_training(write, caplog, cells, categories, message):
    # A category is stored only if five rows share it.
    task = fitted(path := write(cells * 5))
    assert len(task.columns[0].categories) == categories
    assert "missing" not in shown(task, path)
    assert message in caplog.text if message else "WARNING" not in caplog.text


@pytest.mark.parametrize(
    ("cells", "message", "settling"),
    [
        (
            [f"{weight} {'kg' if n % 2 else 'lb'}" for n, weight in enumerate(WEIGHTS)],
            r"mixes units \(lb, kg\).*category=.x.",
            {"category": ["x"]},
        ),
        ([f"{n}k" if n % 4 else f"{n}00" for n in range(1, 41)], "k, none", {"category": ["x"]}),
        ([*map(str, DAYS), *["pending"] * 5], 'its dates. Give missing="pending"', {"missing": ["pending"]}),
        ([*WEIGHTS, *["ND"] * 60], 'its numbers. Give missing="ND"', {"missing": ["ND"]}),
        (["01/02/2024", "03/04/2024"], 'date_order="dmy"', {"date_order": "dmy"}),
        (["36%", "0.4", "12%"], 'percentages and fractions.*number="x"', {"number": ["x"]}),
    ],
)
def test_a_column_in_doubt_is_refused_with_the_option_that_settles_it(write, cells, message, settling):
    with pytest.raises(aia.AiaError, match=message):
        fitted(path := write(cells))
    assert (fitted(path, **settling).columns[0].categories is None) == ("category" not in settling)


def test_a_code_for_gaps_is_refused_only_if_it_predicts_the_label(write):
    telling = write([weight if n % 2 else "-999" for n, weight in enumerate(WEIGHTS * 2)])
    with pytest.raises(aia.AiaError, match="Give missing=-999"):
        fitted(telling)
    assert fitted(telling, missing=["-999"]).empty == "unmeasured"
    assert fitted(telling, empty="missing").empty == "missing"
    assert fitted(write([*WEIGHTS, *["-999"] * 40])).empty == "missing"


def test_a_limit_is_just_beyond_its_number(write):
    task = fitted(write([*WEIGHTS, *["<50"] * 20, "> 110"]))
    under, at_most, at, over = values(task, ["<50", "≤ 50", "50", ">50"])
    assert 49.999 < under < at_most == at == 50 < over < 50.001


def test_infinities_are_about_the_highest_and_the_lowest_value(write):
    for cells in [*WEIGHTS, "inf", "-Inf"], pa.array([*map(float, WEIGHTS), np.inf, -np.inf]):
        task = fitted(path := write(cells))
        highest, lowest = map(float, shown(task, path)[-2:])
        assert (lowest, highest) == (50, 110)
        assert values(task, [np.inf, "-∞"]) == pytest.approx([highest, lowest], abs=0.001)
    assert values(fitted(write(WEIGHTS)), ["Infinity", "-inf"]) == [110, 50]


@pytest.mark.parametrize(
    "spell",
    [
        str,
        "{:%Y/%m/%d}".format,
        "{:%d/%m/%Y}".format,
        "{0.month}/{0.day}/{0:%Y}".format,
        "{:%d.%m.%y}".format,
        "{:%d %b %Y}".format,
        "{:%d-%b-%y}".format,
        "{:%A, %B %d, %Y} at 12:00 AM".format,
        "{:%Y-%m-%d}T02:00:00+02:00".format,
        "{0.year}年{0.month}月{0.day}日".format,
    ],
)
def test_a_date_is_the_same_however_it_is_spelt(write, spell):
    path = write(list(map(spell, DAYS)))
    assert shown(fitted(path), path) == shown(fitted(write(DAYS)), path) == list(map(str, DAYS))


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        (pa.date32(), DAYS),
        (pa.date64(), DAYS),
        (pa.timestamp("ns"), [datetime(2024, 3, 1, 8) + timedelta(seconds=n) for n in range(20)]),
        (pa.time32("s"), [time(10 + n % 9, n) for n in range(20)]),
        (pa.duration("ms"), [timedelta(hours=5 * n) for n in range(20)]),
    ],
)
def test_parquets_own_types_are_read_like_their_text(write, kind, cells):
    typed, text = write(pa.array([*cells, None], kind)), write([*cells, ""])
    for task in fitted(typed), fitted(text):
        assert task.columns[0].categories is None
        assert shown(task, typed) == shown(task, text) == [*map(str, cells), "missing"]


def test_a_time_zone_is_turned_to_utc(write):
    task = fitted(write(DAYS))
    path = write(pa.array([datetime(2021, 5, 1, 6, tzinfo=UTC)], pa.timestamp("s", "Asia/Tokyo")))
    assert shown(task, path) == ["2021-05-01 06:00:00"]


def test_a_spreadsheet_and_its_export_are_read_alike(write, tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    times = [time(10 + n % 9, n) for n in range(20)]
    for held, exported in (
        (FRACTIONS, PERCENTAGES),
        (DAYS, [f"{day:%m/%d/%Y}" for day in DAYS]),
        (times, times),
    ):
        book = openpyxl.Workbook()
        for row in [("x", "other", "label"), *((cell, 1, "a") for cell in held)]:
            book.active.append(row)
        book.save(sheet := tmp_path / "sheet.xlsx")
        export = write(exported)
        for task in fitted(sheet), fitted(export):
            assert task.columns[0].categories is None
            assert shown(task, sheet) == shown(task, export)


BOTH_WAYS = 'a date with its day or its month first in column "x"'
COMMA = 'a number with a decimal or a thousands comma in column "x"'
WIDE = [1.5**n for n in range(25)]


@pytest.mark.parametrize(
    ("training", "cell", "options", "expected"),
    [
        (["North", "New York"] * 5, "NORTH", {}, "North"),
        (["North", "New York"] * 5, " new\xa0 york", {}, "New York"),
        (["North", "New York"] * 5, "North.", {}, "North"),
        (["North", "New York"] * 5, "West", {}, "missing"),
        (["yes", "no"] * 5, "TRUE", {}, "yes"),
        ([0, 1] * 20, "Yes", {}, "1"),
        (INCOMES, "yes", {}, 'not a number in column "x"'),
        (["007", "012"] * 5, "7", {}, "007"),
        (["01", "1", "02"] * 5, "2", {}, "missing"),
        (INCOMES, "62,500", {}, "62500"),
        (INCOMES, "62.500", {}, "62500"),
        ([1500, *INCOMES], "62.500", {}, "62500"),
        ([60, 61, 63, *INCOMES], "62.500", {}, "62.5"),
        (INCOMES, "62 500 €", {}, "62500"),
        (INCOMES, "62.500", {"decimal": "."}, "62.5"),
        (INCOMES, "62.5", {}, "62.5"),
        (WEIGHTS, "62,500", {}, "62.5"),
        (WEIGHTS, "62.500", {}, "62.5"),
        (WIDE, "6,250", {}, COMMA),
        (WIDE, "6.250", {}, "6.25"),
        (WIDE, "6,250", {"decimal": "."}, "6250"),
        (WIDE, "6,250", {"decimal": ","}, "6.25"),
        (WIDE, "6.250", {"decimal": ","}, "6250"),
        (FRACTIONS, "1%", {}, "0.01"),
        (WEIGHTS, "60 %", {}, "60"),
        (PERCENTAGES, "0.36", {}, "36%"),
        (PERCENTAGES, "1", {}, "1%"),
        ([f"{weight} kg" for weight in WEIGHTS], "60", {}, "60 kg"),
        (
            [f"{weight} kg" for weight in WEIGHTS],
            "130 lb",
            {},
            'a number in another unit than kg in column "x"',
        ),
        (WEIGHTS, "60 kg", {}, 'a number with an unknown unit in column "x"'),
        (WEIGHTS, "60 kg", {"number": "x"}, "60"),
        (DAYS, "01/02/2022", {}, BOTH_WAYS),
        (DAYS, "01/02/2022", {"date_order": "mdy"}, "2022-01-02"),
        ([f"{day:%d/%m/%Y}" for day in DAYS], "01/02/2022", {}, "2022-02-01"),
        (DAYS, "44593", {}, "2022-02-01"),
        (DAYS, "20220201", {}, "2022-02-01"),
        (DAYS, "infinity", {}, "2022-03-16"),
        (DAYS, "2022-02-30", {}, 'not a date in column "x"'),
        (DAYS, "10:30", {}, 'not a date in column "x"'),
    ],
)
def test_a_cell_is_read_by_what_the_model_knows(write, training, cell, options, expected):
    task = fitted(write(training))
    assert shown(task, write([cell]), **options) == [expected]
    if "column" in expected and not options:
        with pytest.raises(aia.AiaError, match='"x"'):
            values(task, [cell])
    elif expected != "missing" and not options:
        assert [task.columns[0].show(value) for value in values(task, [cell])] == [expected]


def test_one_columns_style_does_not_decide_anothers(write):
    assert shown(fitted(write(INCOMES)), write(["62,500"], beside="1,2")) == ["62500"]
    assert shown(fitted(write(WEIGHTS)), write(["62.500"], beside="1,2", delimiter=";")) == ["62.5"]
    path = write([f"{income:,}" for income in INCOMES], beside="1,2")
    assert shown(fitted(path), path)[0] == "12000"


def test_a_unit_in_the_columns_name_may_stand_in_its_cells(write):
    assert values(fitted(write(WEIGHTS, name="weight_kg")), ["60 kg"]) == [60]


def test_a_float_from_python_is_never_in_doubt(write):
    task = fitted(write(INCOMES))
    assert values(task, [62.125, "62.125"]) == [62.125, 62125]
    assert shown(task, task.as_table({"x": 62.125, "other": 1})) == ["62.125"]


def test_a_number_in_json_is_as_it_stands(write, tmp_path, caplog):
    (path := tmp_path / "row.jsonl").write_text('{"x": 62.125, "other": 1}\n')
    assert shown(fitted(write(INCOMES)), path) == ["62.125"]
    assert "If it means 1234, give decimal=" in caplog.text


def test_dates_in_words_are_no_prose(write):
    assert inspect_data(write([f"{day:%d %B %Y}" for day in DAYS]), train_options())["task"] == "table"


def test_a_row_of_units_is_not_the_header(tmp_path):
    (path := tmp_path / "d.csv").write_text(
        "price,mass,visit,ward\n$,kg,,\n3,70,2024-01-02,a\n4,,2024-01-03,b\n"
    )
    with open_sources(path) as [source]:
        assert source.columns == ["price", "mass", "visit", "ward"]


def test_a_costs_file_may_be_typed_another_way(tmp_path):
    (path := tmp_path / "c.csv").write_text('part,cost,group\nIron,"1,250",blood\nzinc,22.5 EUR,Blood\n')
    costs = CostsFile.read(path, ["iron", "zinc"], {})
    assert list(costs.columns.values()) == [["iron"], ["zinc"]]
    assert (costs.pricing.costs.tolist(), costs.pricing.groups.tolist()) == ([1250, 22.5], [0, 0])
    path.write_text('part,cost\niron,"1,250"\nzinc,22\n')
    with pytest.raises(aia.AiaError, match=r"two ways\. Write 1250 or 1\.2500"):
        CostsFile.read(path, ["iron", "zinc"], {})


def test_a_table_without_rows_is_no_crash(write):
    assert inspect_data(write([]), train_options())["rows"] == 0


def test_the_user_overrules_every_guess(write):
    assert fitted(write([1, 2, 3] * 5), category="x").columns[0].categories == ("1", "2", "3")
    assert fitted(write(["North", "NORTH"] * 5), category=0).columns[0].categories == ("NORTH", "North")
    assert fitted(write(range(30)), number="X").part_names[0] == "x"  # which is otherwise a row number
    path = write(["01", "1", "n.d."] * 3)
    assert shown(fitted(path, number=["x"]), path)[:3] == ["1", "1", 'not a number in column "x"']
    path = write(["01/02/2024", "03/04/2024"])
    assert shown(fitted(path, date_order="dmy"), path) == ["2024-02-01", "2024-04-03"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"category": "x", "number": "x"}, "both category= and number="),
        ({"category": "y"}, 'no column "y"'),
        ({"category": "label"}, "parts of a table"),
        ({"category": "x"}, 'reads "x" as a number'),
    ],
)
def test_a_kind_that_cannot_apply_is_refused(write, options, message):
    with pytest.raises(aia.AiaError, match=message):
        shown(fitted(path := write(WEIGHTS)), path, **options)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["01", "1"] * 3, "--category x"),
        ([f"{day:%d/%m/%Y}" for day in DAYS], "--number x --date-order dmy"),
        ([f"{income:,}" for income in INCOMES], "--decimal ."),
    ],
)
def test_inspect_prints_the_options_that_repeat_it(write, cells, words):
    assert words in " ".join(inspect_data(write(cells, beside="1,2"), train_options())["options"])


def test_a_model_keeps_what_it_knows_of_its_columns(tmp_path):
    rng = np.random.default_rng(0)
    late, days = rng.random(120) < 0.5, rng.integers(300, size=120)
    columns = {
        "stamp": 20240312 + late,
        "visit": [f"{date(2020, 1, 1) + timedelta(int(day)):%d/%m/%Y}" for day in days + 400 * late],
    }
    for name, cells in columns.items():
        data = pa.table({name: cells, "label": late.astype(int)})
        aia.train(data[:80], task="table", predictor="naive-bayes", lam=0.1, jobs=1).save(tmp_path / "m.aia")
        answers = aia.load(tmp_path / "m.aia").predict(data[80:], spend="100%")
        assert answers["label"].to_pylist() == late[80:].tolist()


def test_every_way_of_asking_reads_a_cell_alike(write):
    model = aia.train(write(INCOMES), predictor="naive-bayes", lam=0.1, jobs=1, costs={"x": 0, "other": 1})

    def answers(cell):
        row = {"x": cell, "other": 1}
        fetched = model.predict(pa.table({"id": [1]}), fetch=lambda part, rows: [row[part]])
        tables = model.predict(write([cell])), model.next(write([cell])), fetched
        single = model.predict_one(row), model.start(known=row).answer()
        return [table["confidence"][0].as_py() for table in tables] + [own.confidence for own in single]

    assert answers("62,500") == answers("$62 500") == answers("62.500") == answers(62500) != answers(62.5)
