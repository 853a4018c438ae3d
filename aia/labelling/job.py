"""From data and options to labelled rows."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aia.core.amounts import parse_share
from aia.core.errors import AiaError, UsageError
from aia.data.sources import input_files
from aia.labelling.answers import NO_LABEL, UNASKED, Answers
from aia.labelling.audit import allowed_disagreements
from aia.labelling.calls import Calls
from aia.labelling.journal import open_journal
from aia.labelling.labelled import Labelled
from aia.labelling.local.features import Features
from aia.labelling.local.kept import StartingModel, check_savable, save_model
from aia.labelling.local.model import LocalModel
from aia.labelling.paid_model import PaidModel
from aia.labelling.purchases import Purchases
from aia.labelling.rounds import Rounds
from aia.labelling.summary import Quote
from aia.labelling.texts import Texts, digest, read_texts
from aia.options.labelling import LabelOptions
from aia.runtime.atomic import check_output, names_folder, write_errors
from aia.runtime.executor import serial_linear_algebra
from aia.runtime.progress import log, stage


@dataclass(frozen=True)
class Job:
    """The data is read, and no call has been made."""

    options: LabelOptions
    paid_model: PaidModel
    start: StartingModel | None
    texts: Texts
    folder: Path

    def quote(self) -> Quote:
        texts, prices, prompt = self.texts, self.paid_model.prices, self.paid_model.prompt
        first = None if prompt is None else prompt.about(texts[int(texts.numbers[0])])
        most = len(texts) * prices.at_most(math.ceil(texts.sizes.mean()))
        return Quote(len(texts.numbers), len(texts), first, float(prices.estimate(texts.sizes).sum()), most)

    def run(self) -> Labelled:
        texts, paid_model, options = self.texts, self.paid_model, self.options
        path = None if options["journal"] is None else Path(options["journal"])
        max_bill = math.inf if options["max_bill"] is None else options["max_bill"]
        with (
            closing(paid_model.connect()) as caller,
            open_journal(path, paid_model.setup, self._identity(), texts) as journal,
            serial_linear_algebra(),
        ):
            answers = journal.answers
            earlier_bill = answers.bill
            self._recall_prices(answers, max_bill)
            calls = Calls(
                caller, texts, paid_model.labels, journal, paid_model.prices, paid_model.concurrency, max_bill
            )
            # Rows that an earlier run has audited are paid for by now, so this one draws others.
            seeds = np.random.default_rng([options["seed"], int(journal.settled_before.sum())]).spawn(2)
            model = self._local_model(seeds[0])
            with stage("Labelling", None, "texts", lambda: f"bill {answers.bill:,.6g}") as advance:
                purchases = Purchases(calls, journal, advance)
                try:
                    outcome = Rounds(purchases, model, texts.copies, self.allowed, seeds[1]).run()
                except AiaError as error:
                    kept = f" The same command goes on from the answers in {path}." * bool(
                        path and journal.has_labels
                    )
                    raise type(error)(f"{error}{kept}") from getattr(caller, "error", None)
        if answers.bill > max(max_bill, earlier_bill) * (1 + 1e-9):
            log.warning("A call cost more than its price allowed for, so the bill is above --max-bill.")
        guesses = NO_LABEL if model.knows_nothing else outcome.guesses
        written = np.where(outcome.paid == UNASKED, guesses, outcome.paid)
        return Labelled(
            texts, paid_model, self.agree, outcome, written, answers, earlier_bill, calls.out_of_money
        )

    def save(self, labelled: Labelled) -> None:
        if (path := self.options["save"]) is not None:
            labels, seed = self.paid_model.labels, self.options["seed"]
            save_model(path, self.texts, labelled.written, labels, self.start, seed)
            log.info(f"Wrote {path}.")

    @property
    def agree(self) -> float:
        return parse_share(self.options["agree"], "--agree")

    @property
    def allowed(self) -> int:
        return allowed_disagreements(len(self.texts.numbers), self.agree)

    def _identity(self) -> str:
        steering = (
            digest(self.texts.digests.tobytes()),
            digest(self.texts.copies.astype("<i8").tobytes()),
            self.paid_model.labels.names,
            self.allowed,
            None if self.options["max_bill"] is None else float(self.options["max_bill"]),
            int(self.options["seed"]),
            None if self.start is None else self.start.digest,
        )
        return digest(repr(steering).encode())

    def _recall_prices(self, answers: Answers, max_bill: float) -> None:
        prices, paid = self.paid_model.prices, np.flatnonzero(answers.settled & ~answers.delayed)
        if len(paid):
            log.info(f"The journal has the answers for {int(answers.settled.sum()):,} of these texts.")
        if max_bill < math.inf:
            if not prices.is_known:
                log.info(
                    "If the command's costs vary, give the highest as --price, for --max-bill to rely on."
                )
            for number in paid[answers.costs[paid] > 0].tolist():
                prices.note(float(answers.costs[number]), int(self.texts.sizes[number]))

    def _local_model(self, rng: np.random.Generator) -> LocalModel:
        classes, start = len(self.paid_model.labels.names), self.start

        def prepare() -> Features:
            return Features.of(self.texts, classes, self.folder, None if start is None else start.inputs, rng)

        return LocalModel(prepare, classes, None if start is None else start.log_beliefs, rng)


@contextmanager
def open_job(data: Any, options: LabelOptions, paid_model: PaidModel) -> Iterator[Job]:
    """All that can be refused is refused here, before anything is paid."""
    _check_files(data, options)
    if options["save"] is not None:
        check_savable(paid_model.labels)
    start = None if options["from_"] is None else StartingModel.read(options["from_"], paid_model.labels)
    with write_errors(options["cache_dir"] or tempfile.gettempdir()):
        scratch = tempfile.TemporaryDirectory(prefix="aia-", dir=options["cache_dir"])
    with scratch as folder, read_texts(data, options, Path(folder)) as texts:
        yield Job(options, paid_model, start, texts, Path(folder))


def _check_files(data: Any, options: LabelOptions) -> None:
    inputs = [*input_files(data), *map(Path, filter(None, [options["prompt"]]))]
    for flag, path in (("--journal", options["journal"]), ("--save", options["save"])):
        if path is not None:
            if str(path) == "-" or names_folder(path) or (Path(path).exists() and not Path(path).is_file()):
                raise UsageError(f"{flag} writes one plain file, so it cannot be {path}. Give a file's name.")
            check_output(path, inputs)
    journal, save = options["journal"], options["save"]
    if journal is not None and save is not None and Path(journal).resolve() == Path(save).resolve():
        raise UsageError(f"--save would replace the journal {journal}. Choose another name.")
