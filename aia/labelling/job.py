"""Runs `aia label` from end to end: from data and options to labelled rows."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from aia.core.amounts import parse_share
from aia.core.arrays import Bools
from aia.core.errors import UsageError
from aia.core.wording import message, option
from aia.data.sources import input_files
from aia.labelling import certificates
from aia.labelling.buyer import Buyer, UsableBill
from aia.labelling.model_files import StartingModel, check_savable, save_model
from aia.labelling.pool import Pool
from aia.labelling.results import Labelled, Quote
from aia.labelling.rounds import Rounds, share_of_risk
from aia.labelling.waves import WaveBuyer, Waves
from aia.options.labelling import LabelOptions, check_bound
from aia.paid.answers import NO_LABEL, UNASKED, Answers
from aia.paid.batches.wave_calls import WaveCalls
from aia.paid.connection import open_calls
from aia.paid.journal import Journal, open_journal
from aia.paid.journal_places import JournalPlace
from aia.paid.paid_model import PaidModel
from aia.paid.setups import RunKey
from aia.paid.texts import Texts, digest, read_texts
from aia.promises.audit import allowed_disagreements
from aia.runtime.atomic import check_output, names_folder
from aia.runtime.executor import serial_linear_algebra
from aia.runtime.outputs import warn_visibly
from aia.runtime.progress import log, stage
from aia.runtime.scratch import scratch_folder


@dataclass(frozen=True)
class Job:
    """A labelling job whose data is read, and for which no call has been made."""

    options: LabelOptions
    paid_model: PaidModel
    start: StartingModel | None
    texts: Texts
    folder: Path

    def quote(self) -> Quote:
        """Estimates what labelling every text would cost."""
        texts, prices, prompt = self.texts, self.paid_model.prices, self.paid_model.prompt
        first = None if prompt is None else prompt.about(texts[int(texts.numbers[0])])
        most = len(texts) * prices.at_most(math.ceil(texts.sizes.mean()))
        return Quote(len(texts.numbers), len(texts), first, float(prices.estimate(texts.sizes).sum()), most)

    def run(self, inherited: Path | None = None) -> Labelled:
        """Labels the texts, and goes on from the journal. `inherited` is where version 1 kept the default one."""
        named, setup = self.options["journal"], self.paid_model.setup
        if named is None:
            place = JournalPlace.default(setup, self.texts.rows_digest, inherited)
        else:
            place = JournalPlace(Path(named))
        with (
            open_journal(place, setup, self._wanted_run, self.texts) as journal,
            serial_linear_algebra(),
        ):
            labelled = self._with_labels(journal.labels)._label(journal)
            labelled = replace(labelled, shown=setup.labels)
            if labelled.summary.promise_holds and journal.certificate is None:
                journal.record_certified(labelled.summary.certified, certificates.packed(labelled.result))
        return labelled

    def save(self, labelled: Labelled) -> None:
        """Writes the model of `--save`, if that is given."""
        if (path := self.options["save"]) is not None:
            labels, seed = labelled.paid_model.labels, self.options["seed"]
            save_model(path, self.texts, labelled.written, labels, self.start, seed)
            log.info(f"Wrote {path}.")

    @property
    def agree(self) -> float:
        return parse_share(self.options["agree"], option("agree"))

    @property
    def allowed(self) -> int:
        return allowed_disagreements(len(self.texts.numbers), self.agree)

    def _with_labels(self, order: tuple[str, ...]) -> "Job":
        """Returns the job with its labels in another order. The prompt keeps the order that was given."""
        labels, start = self.paid_model.labels, self.start
        if start is not None:
            start = replace(start, places=[order.index(labels.names[place]) for place in start.places])
        return replace(
            self, paid_model=replace(self.paid_model, labels=replace(labels, names=order)), start=start
        )

    def _wanted_run(self, order: tuple[str, ...]) -> RunKey:
        steering = (
            order,
            self.paid_model.setup.max_tokens,
            self.allowed,
            int(self.options["seed"]),
            None if self.start is None else self.start.digest,
        )
        return RunKey(
            self.texts.rows_digest, digest(repr(steering).encode()), self._max_bill, self.paid_model.in_waves
        )

    def _label(self, journal: Journal) -> Labelled:
        texts, paid_model, answers = self.texts, self.paid_model, journal.answers
        if not journal.is_certified:
            check_bound(self.options)
        earlier_bill, max_bill = answers.bill, min(self._max_bill, journal.run.max_bill)
        quote = self.quote()
        untried = 0 if paid_model.prices.is_tried else quote.bill / len(texts)
        usable_bill = self._usable_bill(journal, quote)
        self._recall_prices(answers, max_bill)
        # Rows that an earlier run has audited are paid for by now, so this one draws others.
        seeds = np.random.default_rng([self.options["seed"], int(journal.settled_before.sum())]).spawn(2)
        pool = Pool(texts, paid_model.labels, self.folder, self.start, seeds[0])
        with (
            open_calls(paid_model, texts, journal, max_bill) as calls,
            stage("Labelling", None, "texts", lambda: f"bill {answers.bill:,.6g}") as advance,
        ):
            buyer, plan = Buyer(calls, journal, usable_bill, advance), Rounds
            if isinstance(calls, WaveCalls):
                calls.begin(advance)
                buyer = WaveBuyer(calls, journal, usable_bill, advance, quote.most / len(texts), untried)
                plan = Waves
            if journal.certificate is None:
                rounds = plan(buyer, pool, texts.copies, self.allowed, seeds[1])
                result = rounds.run(share_of_risk(journal.run, journal.started))
                if isinstance(calls, WaveCalls) and result.most_disagreements > self.allowed:
                    calls.end_short()
            else:
                result = certificates.replayed(journal, buyer, texts.copies)
        if answers.bill > max(max_bill, earlier_bill) * (1 + 1e-9):
            warn_visibly(
                message("A call cost more than its price allowed for, so the bill is above {--max-bill}.")
            )
        guesses = result.guesses if pool.can_guess or journal.certificate is not None else NO_LABEL
        written = np.where(result.paid == UNASKED, guesses, result.paid)
        return Labelled(
            texts,
            paid_model,
            self.agree,
            result,
            written,
            answers,
            earlier_bill,
            calls.out_of_money,
            journal.name,
        )

    @property
    def _max_bill(self) -> float:
        return math.inf if self.options["max_bill"] is None else float(self.options["max_bill"])

    def _usable_bill(self, journal: Journal, quote: Quote) -> UsableBill:
        """Returns a function that gives --max-bill less the part that no call can use.

        A call starts only if the most that it can cost still fits, and that bound rises with the stated costs.
        """
        prices, sizes, answers = self.paid_model.prices, self.texts.sizes, journal.answers
        margin, estimates = prices.margin(sizes), prices.estimate(sizes)

        def usable(asked: Bools) -> float:
            if not (answers.has_stated and (estimated := estimates[asked].sum())):
                return journal.run.max_bill - margin
            markup = max(1.0, float(answers.costs[asked].sum() / estimated))
            return journal.run.max_bill - markup * max(0.0, quote.most - quote.bill) / len(sizes)

        return usable

    def _recall_prices(self, answers: Answers, max_bill: float) -> None:
        """Tells the prices what earlier calls have cost, so that their bound holds from the first call."""
        prices, paid = self.paid_model.prices, np.flatnonzero(answers.settled & ~answers.delayed)
        if len(paid):
            log.info(f"The journal has the answers for {int(answers.settled.sum()):,} of these texts.")
        if max_bill < math.inf:
            for number in paid[answers.costs[paid] > 0].tolist():
                prices.note(float(answers.costs[number]), int(self.texts.sizes[number]))


@contextmanager
def open_job(data: Any, options: LabelOptions, paid_model: PaidModel) -> Iterator[Job]:
    """Checks the options and reads the data, so that every refusal comes before anything is paid."""
    _check_files(data, options)
    if options["save"] is not None:
        check_savable(paid_model.labels)
    start = None if options["from_"] is None else StartingModel.read(options["from_"], paid_model.labels)
    with scratch_folder(options["cache_dir"]) as folder, read_texts(data, options, folder) as texts:
        yield Job(options, paid_model, start, texts, folder)


def _check_files(data: Any, options: LabelOptions) -> None:
    inputs = [*input_files(data), *map(Path, filter(None, [options["prompt"]]))]
    journal, save = options["journal"], options["save"]
    for name, path in (("journal", journal), ("save", save)):
        if path is not None:
            if str(path) == "-" or names_folder(path) or (Path(path).exists() and not Path(path).is_file()):
                raise UsageError.of(
                    "{} writes one plain file, so it cannot be {}. Give a file's name.", option(name), path
                )
            check_output(path, inputs, is_model=name == "save")
    if journal is not None and save is not None and Path(journal).resolve() == Path(save).resolve():
        raise UsageError.of("{--save} would replace the journal {}. Choose another name.", journal)
