"""The reader checks its options, and lets small files share batches without changing an answer."""

import json
import logging

import numpy as np
import pyarrow as pa
import pytest

import aia
from aia.core.errors import UsageError
from aia.data.sources import open_sources
from aia.serving import batches
from aia.tasks import reader
from aia.tasks.table.task import TableTask
from tests.support import fitted_of, patients, reviews


def write(folder, rows, rng):
    """Files of up to three rows, in two formats, with a few broken lines."""
    for number, some in enumerate(
        np.array_split(rows, np.sort(rng.integers(len(rows), size=len(rows) // 2)))
    ):
        if number % 8 < 5:
            cells = [list(rows[0]), *(["" if own is None else own for own in row.values()] for row in some)]
            lines, suffix = [",".join(f'"{cell}"' for cell in line) for line in cells], "csv"
        else:
            lines, suffix = list(map(json.dumps, some)), "jsonl"
        lines += ["{,"] * (number % 13 == 7 and len(some) > 1)
        (folder / f"{number:03}.{suffix}").write_text("".join(f"{line}\n" for line in lines))


def assert_as_one_by_one(call, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "aia")
    together, said = call(), caplog.messages.copy()
    caplog.clear()
    with monkeypatch.context() as patch:
        patch.setattr(reader, "FEW_ROWS", -1)
        assert (together, said) == (call(), caplog.messages)
    caplog.clear()
    return together, said


def test_texts(text_model, tmp_path, caplog, monkeypatch):
    rows = reviews(50, seed=3).to_pylist()
    rows[9]["text"], rows[20]["rating"] = " ", None
    write(tmp_path, rows, np.random.default_rng(0))
    (tmp_path / "005b.csv").write_bytes("id,text,rating\n1,Le café était très bon.,5\n".encode("cp1252"))
    answers, said = assert_as_one_by_one(
        lambda: text_model.predict(tmp_path, keep="id", jobs=1).to_pylist(), caplog, monkeypatch
    )
    assert {"empty text", None} <= {row["skipped"] for row in answers}
    assert any("not valid UTF-8" in notice for notice in said)
    assert_as_one_by_one(
        lambda: text_model.evaluate(tmp_path, max_skipped="50%", jobs=1).chosen, caplog, monkeypatch
    )


def test_one_files_cells_do_not_decide_how_anothers_are_read(table_model, tmp_path, caplog, monkeypatch):
    rows = patients(50, seed=3).to_pylist()
    for place, cell in enumerate(["1,234", "0,125", "1,234.5", "1.234", "high", "?", "36%", "2,500"]):
        rows[5 * place + 1]["screen"] = cell
    rows[12]["ward"] = "west"
    write(tmp_path, rows, np.random.default_rng(1))
    answers, _ = assert_as_one_by_one(
        lambda: table_model.predict(tmp_path, spend="100%", jobs=1).to_pylist(), caplog, monkeypatch
    )
    assert any(row["skipped"] for row in answers)


def test_only_a_file_with_an_ambiguous_cell_is_parsed_alone(tmp_path, monkeypatch):
    incomes = np.arange(12_000, 92_000, 2_000)
    rows = pa.table({"income": incomes, "ward": ["north", "south"] * 20, "label": incomes > 50_000})
    model = aia.train(rows, predictor="linear", order="sequential", lam=0.1, jobs=1)
    for number, cell in enumerate(["30000", "41000.5", "62.500", "70000", "?", "15000.25"]):
        (tmp_path / f"{number}.csv").write_text(f"income,ward\n{cell},north\n")
    sizes, prepare = [], TableTask.prepare

    def counting(task, columns, source):
        sizes.append(len(columns[0]))
        return prepare(task, columns, source)

    monkeypatch.setattr(TableTask, "prepare", counting)
    answers = model.predict(tmp_path, spend="100%", jobs=1)
    assert sizes == [2, 1, 3]
    # Beside 41000.5, the point of 62.500 would have been decimal.
    assert answers["label"][2] == answers["label"][3] != answers["label"][0]


def test_a_table_in_many_files_is_surveyed_as_in_one(tmp_path):
    header = "dose,ward,label"
    lines = [f"{'?' if n == 3 else n * 1.5},{'ab'[n % 3 > 0]},{n % 2}" for n in range(40)]
    for name, some in {"whole": lines, **{f"part-{n:02}": [line] for n, line in enumerate(lines)}}.items():
        (tmp_path / f"{name}.csv").write_text("\n".join([header, *some]))
    whole, parts = (
        fitted_of(aia.train(tmp_path / name, predictor="linear", order="sequential", lam=0.1, jobs=1)).task
        for name in ("whole.csv", "part-*.csv")
    )
    assert whole.columns == parts.columns
    np.testing.assert_array_equal(whole.layout.quantiles, parts.layout.quantiles)


@pytest.fixture
def one_row_each(tmp_path):
    for number in range(30):
        (tmp_path / f"{number:02}.csv").write_text(f'text\n"{"" if number == 20 else "It was fine."}"\n')
    return tmp_path


def test_they_share_a_batch_of_at_most_so_many_rows(text_model, one_row_each):
    with open_sources(one_row_each) as sources:
        chunks = reader.Reader(fitted_of(text_model).task, reader.skip_log({}), {}, most_rows=12).chunks(
            sources
        )
        assert [len(chunk.records) for chunk in chunks] == [12, 12, 6]


def test_strict_names_the_file_and_its_line(text_model, one_row_each):
    with pytest.raises(aia.AiaError, match=r"20\.csv, line 2: empty text"):
        text_model.predict(one_row_each, strict=True, jobs=1)


def test_batches_of_answers_shrink_with_the_classes(text_model, monkeypatch):
    model, rows = fitted_of(text_model), reviews(25)
    monkeypatch.setattr(batches, "BATCH_PROBABILITIES", 10 * len(model.target.names))
    tables = list(batches.BatchRun(model, text_model._choose({}), {"jobs": 1}).tables(rows))
    assert max(map(len, tables)) <= 10
    assert pa.concat_tables(tables)["row"].to_pylist() == list(range(25))


def test_a_text_column_is_refused_for_a_model_that_reads_none(table_model):
    with pytest.raises(UsageError, match="text= does not apply to a table model"):
        table_model.predict(patients(5, seed=3), text="age")
