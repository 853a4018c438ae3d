"""`aia predict --new-only`: one output for each file of a growing folder, and none made twice.

Each file is a batch of its own, so its answers do not depend on which other files arrived with it.
"""

import hashlib
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, cast

from aia.core.errors import AiaError, UsageError
from aia.core.quoting import brief, listing
from aia.data.files.paths import expand, walk
from aia.data.formats import EmptyFile
from aia.data.opener import NOT_DATA
from aia.data.output.writers import open_writer
from aia.model.choice import Choice
from aia.model.file import model_digest
from aia.model.fitted import Fitted
from aia.model.notices import announce
from aia.options.declaration import declared, listed
from aia.options.model_use import PredictOptions
from aia.options.reading import ReadOptions
from aia.runtime.atomic import remove_drafts, write_errors
from aia.runtime.outputs import current_outputs, fail_once_written, warn_visibly
from aia.runtime.progress import log
from aia.serving.allowances import Bill
from aia.serving.batches import BatchRun
from aia.serving.drift import DriftMonitor, DriftSigns, DriftVerdict, warn_of_drift
from aia.serving.receipts import RECEIPTS, Content, Receipt, Receipts, stamp_of
from aia.serving.summary import (
    BatchSummary,
    FileSummary,
    check_summary_options,
    is_summary,
    publish_summary,
    summary_of,
    totals_of,
)

# A file that changes within this time is taken to be still arriving.
QUIET_SECONDS = 1.0
# What programs call a file while they write it.
_UNFINISHED = (".tmp", ".part", ".partial", ".filepart", ".crdownload", "~")
# Files of fewer answers are also checked together. A larger one in that pool would dilute their drift.
_SMALL_FILE = 200
_STILL_WRITTEN = "It is still being written."


@dataclass(frozen=True)
class _Input:
    path: Path
    # Its output's path within the output folder.
    output: PurePosixPath


def answer_new_files(
    model: Fitted, choice: Choice, data: Any, output: str, options: PredictOptions
) -> BatchSummary:
    """Answers the files of `data` that have no current output in the folder `output`, and goes on past a bad one."""
    folder, names = Path(output), expand(data)
    _check_call(names, folder, options)
    inputs = _inputs(names, folder, options)
    with Receipts.locked(folder) as receipts:
        check_summary_options(options, [own.path for own in inputs], output)
        run = _FolderRun(model, choice, options, folder, receipts)
        new = [own for own in inputs if not run.is_answered(own)]
        if new:
            announce(model, choice)
        stamps = _stamps_once_quiet(new)
        files = [run.answer(own, stamps.get(own)) for own in new]
        # Where the call suits no file at all, the call is wrong and not the data.
        if run.wrong_calls and len(run.wrong_calls) == len(inputs):
            raise run.wrong_calls[0]
        summary = summary_of(model.task.unit, run.bill, run.check_drift())
        summary["passed_over"], summary["files"] = len(inputs) - len(new), files
        run.announce_failures(files)
        publish_summary(summary, options)
        # A scheduler may retry a failed run, and that must not pass.
        if options.get("on_drift") != "fail":
            run.clear_alarms()
    return summary


class _FolderRun:
    """Answers files one by one, and adds up their bills and their drift."""

    def __init__(
        self, model: Fitted, choice: Choice, options: PredictOptions, folder: Path, receipts: Receipts
    ) -> None:
        self._model, self._choice, self._options = model, choice, options
        self._folder, self._receipts, self._job = folder, receipts, _job_digest(model, choice, options)
        self.bill, self.wrong_calls = Bill(), list[UsageError]()
        self._has_checked = False
        # The small files that have yet to be checked together, each with its receipt for afterwards.
        self._together, self._pooled = DriftMonitor(model, choice), dict[_Input, Receipt]()
        # These, like the pool, include what earlier runs left.
        self._drifted, self._failures = dict[_Input, Receipt](), list[str]()

    def is_answered(self, file: _Input) -> bool:
        """Returns whether the file's output is whole, and was made from its present content by this very job."""
        old = self._receipts.get(file.output)
        if old is None or old.job != self._job or old.read is None or old.written is None:
            return False
        read, written = old.read.renewed(file.path), old.written.renewed(self._folder / file.output)
        if read is None or written is None:
            return False
        if (receipt := replace(old, source=str(file.path.resolve()), read=read, written=written)) != old:
            self._receipts.put(file.output, receipt)
        self._note(file, receipt, DriftSigns.from_json(receipt.signs) if receipt.signs else None)
        return True

    def answer(self, file: _Input, stamp: str | None) -> FileSummary:
        """Answers one file, unless it has changed since it had this stamp."""
        summary = FileSummary(source=str(file.path), output=str(self._folder / file.output), status="waiting")
        try:
            run = self._write(file) if _stamp(file) == stamp else None
        except EmptyFile:
            return summary | {"error": "It is empty."}
        except (AiaError, OSError) as error:
            if _stamp(file) == stamp:
                self.wrong_calls += [error] if isinstance(error, UsageError) else []
                cause = error.message if isinstance(error, AiaError) else f"{error.strerror or error}."
                return summary | {"status": "failed", "error": cause}
            run = None
        if run is None:
            return summary | {"error": _STILL_WRITTEN}
        self.bill += run.bill
        return cast(
            FileSummary, {**summary, "status": "answered", **totals_of(run.bill, run.drift.verdict())}
        )

    def check_drift(self) -> DriftVerdict:
        """Checks together the small files that raised no alarm alone, and then warns of every alarm.

        If their rows are too few, they stay in the pool for the next run.
        """
        if self._pooled and self._together.verdict()["unchecked"]:
            self._pool_removed_files()
        together = self._together.verdict()
        if not together["unchecked"]:
            names = listing([str(own.path) for own in self._pooled], 3)
            alarm = [f"{names} together: {why}" for why in together["reasons"]]
            for file, receipt in self._pooled.items():
                self._receipts.put(file.output, checked := replace(receipt, alarm=alarm))
                if alarm:
                    self._drifted[file] = checked
        if not (reasons := list(dict.fromkeys(why for own in self._drifted.values() for why in own.alarm))):
            return (together | {"unchecked": None}) if self._has_checked else together
        warn_of_drift(reasons)
        return DriftVerdict(detected=True, reasons=reasons, unchecked=None)

    def announce_failures(self, files: list[FileSummary]) -> None:
        for own in files:
            if own["status"] == "waiting":
                warn_visibly(f"{own['source']} is left for the next run. " + own["error"])
            elif own["status"] == "failed":
                warn_visibly(f"{own['source']} was not answered. " + own["error"])
        if self._failures:
            fail_once_written(self._failures[0])

    def clear_alarms(self) -> None:
        for file, receipt in self._drifted.items():
            self._receipts.put(file.output, replace(receipt, alarm=[]))

    def _pool_removed_files(self) -> None:
        """Adds to the pool the unchecked files of earlier runs that have since been moved away."""
        present = {str(own.output) for own in self._pooled}
        for receipt in self._receipts.awaiting_check(self._job):
            if receipt.signs and receipt.output not in present and not Path(receipt.source).exists():
                self._together.update(DriftSigns.from_json(receipt.signs))
                gone = _Input(Path(receipt.source), PurePosixPath(receipt.output))
                self._pooled[gone] = replace(receipt, signs=None)

    def _note(self, file: _Input, receipt: Receipt, signs: DriftSigns | None) -> None:
        """Keeps what the end of the run must check or report about an answered file."""
        if receipt.alarm:
            self._drifted[file] = receipt
        if receipt.failure:
            self._failures.append(receipt.failure)
        if signs:
            self._together.update(signs)
            self._pooled[file] = replace(receipt, signs=None)

    def _write(self, file: _Input) -> BatchRun:
        target, read = self._folder / file.output, Content.of(file.path)
        claim, run = self._claim(file, read), BatchRun(self._model, self._choice, self._options)
        log.info(f"Answering {file.path}.")
        outputs = current_outputs()
        try:
            with open_writer(target, sys.stdout.buffer) as writer:
                run.write(str(file.path), writer, announces_point=False)
                if stamp_of(file.path) != read.stamp:
                    raise AiaError(_STILL_WRITTEN)
        finally:
            failure, outputs.failure = outputs.failure, None
        verdict = run.drift.verdict()
        self._has_checked |= not verdict["unchecked"]
        alarm = [f"{file.path}: {why}" for why in verdict["reasons"]]
        signs = None if alarm or run.bill.answered >= _SMALL_FILE else run.drift.observed
        receipt = Receipt(
            claim.source,
            claim.job,
            read,
            Content.of(target),
            alarm,
            signs.to_json() if signs else None,
            failure,
        )
        self._receipts.put(file.output, receipt)
        self._note(file, receipt, signs if receipt.signs else None)
        return run

    def _claim(self, file: _Input, read: Content) -> Receipt:
        """Takes the output's name for this file, unless that would lose a file that is not its own earlier output."""
        target, source, old = self._folder / file.output, file.path.resolve(), self._receipts.get(file.output)
        if target.exists():
            if old is None or target.is_dir():
                raise AiaError(f"{target} is there already, and aia did not write it. Move it away.")
            # The same content under another path is the same file, moved.
            if old.source not in ("", str(source)) and not (old.read and old.read.sha256 == read.sha256):
                raise AiaError(
                    f"{target} holds the answers for {old.source}. Move it away, or give each input folder its "
                    "own output folder."
                )
        with write_errors(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            if old is not None:
                remove_drafts(target)
        claim = Receipt(str(source), self._job)
        if old is None:
            self._receipts.put(file.output, claim)
        return claim


def _check_call(names: list[str], folder: Path, options: PredictOptions) -> None:
    if options.get("member"):
        template = (
            "{--new-only} takes whole files, so it does not go with {--member}. Name them, as in 'in/*.csv'."
        )
        raise UsageError.of(template, new_only=True)
    if folder.suffix.lower() in (".csv", ".jsonl", ".parquet") or (folder.exists() and not folder.is_dir()):
        raise UsageError.of(
            "{--new-only} writes into a folder, but {} is the name of a file.", folder, new_only=True
        )
    if (folder / "part-00000.parquet").exists():
        raise UsageError(
            f"{folder} holds the Parquet files of an earlier run, so its rows would appear twice. Name a new folder."
        )
    for path in map(Path, names):
        if not path.is_file() and not path.is_dir():
            template = "{--new-only} needs files or folders, to tell what has changed. {} is neither."
            raise UsageError.of(template, path, new_only=True)
        if path.resolve().is_relative_to(folder.resolve()):
            raise UsageError(
                f"The input {path} is within the output folder {folder}. Name another output folder."
            )


def _inputs(names: list[str], folder: Path, options: PredictOptions) -> list[_Input]:
    """Lists the data files. An output keeps its input's whole name, so that a.csv and a.jsonl do not clash."""
    suffix = options.get("output_format") or "parquet"
    outputs = folder.resolve()
    holds_outputs = cache(lambda own: own == outputs or (own / RECEIPTS).is_dir())

    def files() -> Iterator[tuple[Path, PurePosixPath]]:
        for root in map(Path, names):
            if root.is_file():
                yield root, PurePosixPath(root.name)
                continue
            for inner in walk(root):
                is_output = any(holds_outputs((root / own).resolve()) for own in inner.parents[:-1])
                if not is_output and inner.suffix.lower() not in NOT_DATA and (root / inner).is_file():
                    yield root / inner, inner

    found: dict[PurePosixPath, _Input] = {}
    for path, inner in files():
        if not path.name.lower().endswith(_UNFINISHED) and not is_summary(path):
            own = _Input(path, inner.with_name(f"{inner.name}.{suffix}"))
            if not (first := found.setdefault(own.output, own)).path.samefile(path):
                raise UsageError(
                    f"{first.path} and {path} would both be answered in {brief(str(own.output))}. Name the folder "
                    "that holds them both."
                )
    return list(found.values())


def _stamps_once_quiet(files: list[_Input]) -> dict[_Input, str | None]:
    """Takes the files' stamps, and then waits until the newest has had time to change again."""
    stamps, newest = {own: _stamp(own) for own in files}, 0.0
    for own in files:
        with suppress(OSError):
            newest = max(newest, own.path.stat().st_mtime)
    time.sleep(min(max(newest + QUIET_SECONDS - time.time(), 0), QUIET_SECONDS))
    return stamps


def _stamp(file: _Input) -> str | None:
    with suppress(OSError):
        return stamp_of(file.path)
    return None


def _job_digest(model: Fitted, choice: Choice, options: PredictOptions) -> str:
    """Returns a hash of all that decides a file's answers, apart from the file."""
    terms = choice.point, choice.budget, choice.spend, choice.positive, choice.promised
    # Defaults are left out, so that an upgrade which adds an option does not make every file new.
    stated = {
        name: list(map(str, values))
        for name, (_, option) in sorted(declared(PredictOptions).items())
        if name in (*declared(ReadOptions), "keep", "with_text")
        and (values := listed(options.get(name))) not in ([], [option.default])
    }
    return hashlib.sha256(repr((model_digest(model), terms, stated)).encode()).hexdigest()
