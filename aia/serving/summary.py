"""How a run of `aia predict` ends: its notice of drift, its --summary, and the failures that it reports last."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, LiteralString, NotRequired, TypedDict, cast

from aia.core.errors import AiaError, DriftError, UsageError
from aia.core.quoting import listing
from aia.core.units import counted
from aia.data.sources import input_files
from aia.model.fitted import Fitted
from aia.model.inspection import SCHEMA
from aia.options.model_use import PredictOptions
from aia.runtime.atomic import check_output, names_folder, write_bytes
from aia.runtime.outputs import STDOUT, descriptor_of, warn_visibly
from aia.serving.allowances import Bill
from aia.serving.answers import COST_DECIMALS
from aia.serving.drift import DriftMonitor, DriftVerdict


class Totals(TypedDict):
    # All rows, of which `skipped` have no answer.
    rows: int
    skipped: int
    bill: float
    full_bill: float
    drift: DriftVerdict


class FileSummary(TypedDict):
    """What became of one file under --new-only. One that was answered also has its `Totals`."""

    source: str
    output: str
    status: Literal["answered", "failed", "waiting"]
    # Why it was not answered.
    error: NotRequired[str]


class BatchSummary(Totals):
    """The JSON of --summary."""

    schema: int
    unit: str
    # Only under --new-only: the files that were new, and the number of the others.
    files: NotRequired[list[FileSummary]]
    passed_over: NotRequired[int]


def check_summary_options(options: PredictOptions, data: Any, output: str | None = None) -> None:
    """Checks, before any work, that the summary can be written. `data` is what it must not replace."""
    if options.get("output_format") and not options.get("new_only"):
        template = "{--output-format} goes with {--new-only}. Otherwise the output's name gives its format."
        raise UsageError.of(template, new_only=True)
    if (path := _summary_path(options)) is None:
        return
    if names_folder(path):
        raise UsageError.of("{--summary} is one file. Give a name such as summary.json.")
    if output == "-" and descriptor_of(path) == STDOUT:
        raise UsageError.of("The answers go to standard output, so {--summary} needs a file.")
    if output and not options.get("new_only") and Path(output).resolve() in Path(path).resolve().parents:
        raise UsageError.of(
            "{} is replaced as a whole, so {--summary} cannot be in it. Put the summary outside that folder.",
            output,
        )
    # Under --new-only, an empty folder gives an empty list.
    check_output(path, [] if isinstance(data, list) and not data else input_files(data))


def is_summary(path: Path) -> bool:
    """Returns whether a file is the summary of an earlier run, and so is no data."""
    with suppress(OSError), path.open("rb") as file:
        return re.match(rb'\{\n  "schema": \d+,\n  "unit": ".*",\n  "rows": ', file.read(200)) is not None
    return False


def totals_of(bill: Bill, drift: DriftVerdict) -> Totals:
    spent, everything = (round(float(own), COST_DECIMALS) for own in (bill.spent, bill.for_everything))
    return Totals(
        rows=bill.rows, skipped=bill.rows - bill.answered, bill=spent, full_bill=everything, drift=drift
    )


def summary_of(unit: str, bill: Bill, drift: DriftVerdict) -> BatchSummary:
    return cast(BatchSummary, {"schema": SCHEMA, "unit": unit, **totals_of(bill, drift)})


def summarise(bill: Bill, drift: DriftMonitor, options: PredictOptions) -> BatchSummary:
    """Announces any drift in one batch, and returns the summary, which it also writes if that is asked for."""
    drift.announce()
    summary = summary_of(drift.model.task.unit, bill, drift.verdict())
    publish_summary(summary, options)
    return summary


def publish_summary(summary: BatchSummary, options: PredictOptions) -> None:
    """Writes --summary. If the user asked about drift and it could not be checked, says why."""
    is_asked = options.get("summary") or options.get("on_drift")
    if is_asked and summary["rows"] and (why := summary["drift"]["unchecked"]):
        warn_visibly("Drift was not checked. " + why)
    if (path := _summary_path(options)) is not None:
        write_bytes(path, (json.dumps(summary, indent=2) + "\n").encode())


def raise_failures(
    model: Fitted, summary: BatchSummary, options: PredictOptions, answers: Any = None
) -> None:
    """Raises an error if files failed, or if --on-drift fail cannot pass the rows. Call it once all is written."""
    template = _drift_failure(model, summary) if options.get("on_drift") == "fail" else None
    if failed := [own["source"] for own in summary.get("files", []) if own["status"] == "failed"]:
        has_drifted = bool(template) and summary["drift"]["detected"]
        raise AiaError(
            f"{counted(len(failed), 'file')} could not be answered: {listing(failed, 5)}. Every run fails until such "
            f"files are fixed or removed.{' Drift was found in the others.' * has_drifted}"
        )
    if template:
        error = DriftError.of(template)
        error.answers = answers
        raise error


def _drift_failure(model: Fitted, summary: BatchSummary) -> LiteralString | None:
    """Returns why --on-drift fail ends the run with an error, or None. Rows that no run will check do not pass."""
    if summary["drift"]["detected"]:
        template = "Every answer was given, but the rows have drifted, and {--on-drift fail} is set."
        if "files" in summary:
            template += (
                " Every run fails until those files are fixed or removed, or one run accepts them with "
                "{--on-drift warn}."
            )
        return template
    if model.profile is None:
        return (
            "Every answer was given, but {--on-drift fail} is set and this model cannot check for drift. Run "
            "{aia calibrate} on it or train it again, or else use {--on-drift warn}."
        )
    # Under --new-only, too few rows wait to be checked with those of later runs.
    if summary["drift"]["unchecked"] and summary["rows"] and "files" not in summary:
        return (
            "Every answer was given, but {--on-drift fail} is set and the rows are too few to check for drift. "
            "Answer more rows at once, or else use {--on-drift warn}."
        )
    return None


def _summary_path(options: PredictOptions) -> str | None:
    path = options.get("summary")
    return None if path is None else "/dev/stdout" if path == "-" else str(path)
