"""Every command shows a model's costs in the same unit."""

import io
import sys
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

from aia.model.file import read_model, write_model
from tests.cli.screens import kept, screen_of
from tests.support import patients


@pytest.mark.parametrize(
    ("unit", "shown"), [("", set()), ("$", {"$"}), ("€", {"€"}), ("seconds", {" seconds"})]
)
def test_the_commands_agree_on_the_unit(unit, shown, tmp_path, capsys, monkeypatch):
    rows, model, fitted = tmp_path / "rows.parquet", tmp_path / "m.aia", read_model(kept("table-anytime"))
    pq.write_table(patients(20, 7), rows)
    write_model(replace(fitted, task=replace(fitted.task, unit=unit)), model)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"")))
    for command in (
        ["inspect", model],
        ["eval", model, rows],
        ["explain", model, "--data", rows, "--row", 0],
        ["predict", model, rows, "-o", tmp_path / "answers.csv"],
        ["ask", model],
    ):
        screen = screen_of(capsys, *command)
        assert {own for own in ("$", "€", " seconds") if own in screen.out + screen.err} == shown, command
