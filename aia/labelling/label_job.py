"""Runs `aia label` from end to end: from data and options to labelled rows."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from aia.core.wording import option
from aia.labelling import certificates
from aia.labelling.goals import Goals
from aia.labelling.job import Job, check_files, open_job
from aia.labelling.results import Labelled, Quote
from aia.labelling.rounds import Rounds
from aia.labelling.saving import check_savable, save_model
from aia.labelling.waves import Waves
from aia.options.declaration import listed
from aia.options.labelling import LabelOptions
from aia.paid.batches.wave_calls import WaveCalls
from aia.paid.cheap import CheapRecord
from aia.paid.journal import Journal
from aia.paid.paid_model import PaidModel
from aia.paid.setups import RunKey
from aia.paid.texts import digest
from aia.promises.bounds import LEVEL
from aia.runtime.executor import serial_linear_algebra
from aia.runtime.progress import log

# The share of the risk that a first run under --max-bill leaves for later runs that raise it.
_LEFT_FOR_LATER = 0.2


@dataclass(frozen=True)
class LabelJob:
    """A job in which every text is to get a label."""

    job: Job
    options: LabelOptions
    goals: Goals

    def quote(self) -> Quote:
        return self.job.quote()

    def run(self, inherited: Path | None = None) -> Labelled:
        """Labels the texts, and goes on from the journal. `inherited` is where version 1 kept the default one."""
        with self.job.open_journal(self._steering, inherited) as (job, journal):
            labelled = replace(self._label(job, journal), shown=self.job.paid_model.setup.labels.names)
            if labelled.result.is_finished and journal.certificate is None:
                journal.record_certified(
                    labelled.summary.promises[0].certified, certificates.packed(labelled.result)
                )
        return labelled

    def save(self, labelled: Labelled) -> None:
        """Writes the model of `--save`, if that is given."""
        if (path := self.options["save"]) is not None:
            with serial_linear_algebra():
                paid = labelled.result.tally.paid
                save_model(path, labelled.pool, paid, labelled.written, self.options["seed"])
            log.info(f"Wrote {path}.")

    def _steering(self, order: tuple[str, ...]) -> str:
        goals = self.goals
        steering = (
            order,
            self.job.paid_model.setup.max_tokens,
            (goals.agree, goals.recall, goals.precision, None if goals.wants_the_rarer else goals.positive),
            int(self.options["seed"]),
            None if self.job.start is None else self.job.start.digest,
        )
        return digest(repr(steering).encode())

    def _label(self, job: Job, journal: Journal) -> Labelled:
        """`job` has the labels in the journal's order."""
        goals, copies = replace(self.goals, labels=job.paid_model.labels), job.texts.copies
        with job.open_run(journal, "Labelling") as run:
            if journal.certificate is None:
                plan = Waves if isinstance(run.calls, WaveCalls) else Rounds
                risk = LEVEL * _share_of_risk(journal.run, journal.started)
                result = plan(run.buyer, run.pool, copies, goals, run.rng, risk).run()
                if isinstance(run.calls, WaveCalls) and not result.is_finished:
                    run.calls.end_short()
            else:
                result = certificates.replayed(journal, run.buyer, copies, goals)
        return Labelled(
            job.texts,
            job.paid_model,
            result,
            journal.answers,
            CheapRecord.of(journal, run.cheap),
            run.earlier_bill,
            run.calls.out_of_money or run.buyer.out_of_money,
            journal.name,
            run.pool,
        )


@contextmanager
def open_label_job(data: Any, options: LabelOptions, paid_model: PaidModel) -> Iterator[LabelJob]:
    """Checks the options and reads the data, so that every refusal comes before anything is paid."""
    goals = Goals.of(options, paid_model.labels)
    check_files(
        data,
        options,
        [("save", options["save"]), ("summary", options["summary"]), ("report", options["report"])],
    )
    if options["save"] is not None:
        check_savable(paid_model.labels)
    kept = [(name, option("keep")) for name in listed(options["keep"])]
    with open_job(data, options, paid_model, lambda source: kept) as job:
        yield LabelJob(job, options, goals)


def _share_of_risk(run: RunKey, started: Sequence[RunKey]) -> float:
    """Returns a run's share of the 5% chance of a wrong bound.

    A run that falls short of money is tried again until one succeeds, so all those runs have to share it.

    >>> runs = [RunKey("a", "b", max_bill) for max_bill in (10, 20, 30, math.inf)]
    >>> [round(_share_of_risk(run, runs), 3) for run in runs], _share_of_risk(runs[-1], [])
    ([0.8, 0.1, 0.033, 0.067], 1.0)
    """
    earlier = started[: started.index(run)] if run in started else started
    tries = sum(
        other.rows == run.rows and other.max_bill < math.inf and not other.is_count for other in earlier
    )
    left = _LEFT_FOR_LATER / tries if tries else 1.0
    return left if run.max_bill == math.inf else left - _LEFT_FOR_LATER / (tries + 1)
