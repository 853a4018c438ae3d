"""Opens what `aia label` and `aia count` both work with: the data, the journal, the calls and the local model."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from aia.core.arrays import Bools
from aia.core.errors import UsageError
from aia.core.wording import message, option
from aia.data.sources import input_files
from aia.labelling.buyer import Buyer, UsableBill
from aia.labelling.encoder_choice import chosen_encoder
from aia.labelling.pool import Pool
from aia.labelling.results import Quote
from aia.labelling.starting_model import StartingModel
from aia.labelling.waves import WaveBuyer
from aia.options.labelling import AskingOptions, check_bound
from aia.paid.answers import Answers
from aia.paid.batches.wave_calls import WaveCalls
from aia.paid.calls import Calls
from aia.paid.cheap import USUAL_PRICE, CheapAnswers, cheap_bill_so_far, open_cheap, relative_price
from aia.paid.connection import open_calls
from aia.paid.journal import Journal, open_journal
from aia.paid.journal_file import holds_a_journal
from aia.paid.journal_places import JournalPlace
from aia.paid.paid_model import PaidModel
from aia.paid.prices import note_earlier_costs
from aia.paid.setups import RunKey
from aia.paid.texts import KeptColumns, Texts, digest, read_texts
from aia.runtime.atomic import check_output, names_folder
from aia.runtime.executor import serial_linear_algebra
from aia.runtime.outputs import warn_visibly
from aia.runtime.progress import inform, log, stage
from aia.runtime.scratch import scratch_folder
from aia.tasks.text.embedding_cache import EmbeddingCache


@dataclass(frozen=True)
class Run:
    """The means of one run, while its calls are open."""

    calls: Calls | WaveCalls
    # With --batch it is a `WaveBuyer`.
    buyer: Buyer
    pool: Pool
    # For the run's own random draws.
    rng: np.random.Generator
    # What the journal's answers had cost when the run started.
    earlier_bill: float
    cheap: CheapAnswers | None


@dataclass(frozen=True)
class Job:
    """A question about some texts. The data is read, and no call has been made."""

    options: AskingOptions
    paid_model: PaidModel
    start: StartingModel | None
    encoder: EmbeddingCache | None
    texts: Texts
    folder: Path

    def quote(self) -> Quote:
        """Estimates what labelling every text would cost."""
        texts, prices, prompt = self.texts, self.paid_model.prices, self.paid_model.prompt
        first = None if prompt is None else prompt.about(texts[int(texts.numbers[0])])
        most = len(texts) * prices.at_most(math.ceil(texts.sizes.mean()))
        bill, cheap = float(prices.estimate(texts.sizes).sum()), self.paid_model.cheap
        cheap_bill = (
            cheap.prices.estimate(texts.sizes).sum().item() if cheap and cheap.prices.is_given else None
        )
        return Quote(len(texts.numbers), len(texts), first, bill, most, cheap_bill)

    @contextmanager
    def open_journal(
        self, steering: Callable[[tuple[str, ...]], str], inherited: Path | None = None
    ) -> "Iterator[tuple[Job, Journal]]":
        """Yields the journal, and the job with its labels in the order that the journal's run has.

        `steering` gives a digest of the options that decide which texts are paid for, for an order of the labels.
        `inherited` is where version 1 kept the default journal.
        """
        named, setup, rows = self.options["journal"], self.paid_model.setup, self.texts.rows_digest
        place = JournalPlace.default(setup, rows, inherited) if named is None else JournalPlace(Path(named))

        cheap, cheap_price = self.paid_model.cheap, relative_price(self.paid_model, self.texts)

        def wanted(order: tuple[str, ...]) -> RunKey:
            options = steering(order) + ("" if cheap is None else f" {cheap.setup.source}")
            if self.options["encoder"] != "auto":
                options += f" {digest(os.fsencode(self.options['encoder']))}"
            return RunKey(rows, options, self.max_bill, self.paid_model.in_waves, cheap_price)

        with open_journal(place, setup, wanted, self.texts) as journal, serial_linear_algebra():
            yield self._with_labels(journal.labels.names), journal

    @contextmanager
    def open_run(self, journal: Journal, activity: str) -> Iterator[Run]:
        """Connects to the paid model, and shows the progress under the name `activity`."""
        texts, paid_model, answers = self.texts, self.paid_model, journal.answers
        if not journal.is_certified:
            check_bound(self.options)
        max_bill = min(self.max_bill, journal.run.max_bill)
        quote = self.quote()
        untried = 0 if paid_model.prices.is_tried else quote.bill / len(texts)
        self._recall_prices(answers, max_bill)
        # Rows that an earlier run has audited are paid for by now, so this one draws others.
        seeds = np.random.default_rng([self.options["seed"], int(journal.settled_before.sum())]).spawn(2)
        with (
            open_calls(paid_model, texts, journal, max_bill) as calls,
            stage(activity, None, "texts", lambda: f"bill {journal.bill:,.6g}") as advance,
            open_cheap(paid_model.cheap, texts, journal, max_bill, lambda count: advance(0)) as cheap,
        ):
            earlier_bill, cheap_bill = journal.bill, partial(cheap_bill_so_far, journal, cheap)
            usable_bill = self._usable_bill(journal, cheap_bill, quote)
            pool = Pool(texts, paid_model.labels, self.folder, self.start, seeds[0], self.encoder, cheap)
            buyer = Buyer(calls, journal, usable_bill, advance)
            if isinstance(calls, WaveCalls):
                calls.begin(advance)
                buyer = WaveBuyer(
                    calls, journal, usable_bill, advance, quote.most / len(texts), untried, cheap_bill
                )
            yield Run(calls, buyer, pool, seeds[1], earlier_bill, cheap)
        if journal.bill > max(max_bill, earlier_bill) * (1 + 1e-9):
            warn_visibly(
                message("A call cost more than the price that you gave, so the bill is above {--max-bill}.")
            )

    def _with_labels(self, order: tuple[str, ...]) -> "Job":
        """Returns the job with its labels in another order. The prompt keeps the order that was given."""
        labels, start = self.paid_model.labels, self.start
        if start is not None:
            start = replace(start, places=[order.index(labels.names[place]) for place in start.places])
        return replace(self, paid_model=self.paid_model.reordered(order), start=start)

    @property
    def max_bill(self) -> float:
        return math.inf if self.options["max_bill"] is None else float(self.options["max_bill"])

    def _usable_bill(self, journal: Journal, cheap_bill: Callable[[], float], quote: Quote) -> UsableBill:
        """Returns a function that gives --max-bill less the cheap calls so far, and the part that no call can use.

        A call starts only if the most that it can cost still fits, and that bound rises with the stated costs.
        """
        prices, sizes, answers = self.paid_model.prices, self.texts.sizes, journal.answers
        margin, estimates = prices.margin(sizes), prices.estimate(sizes)

        def usable(asked: Bools) -> float:
            limit = journal.run.max_bill - cheap_bill()
            if not (answers.has_stated and (estimated := estimates[asked].sum())):
                return limit - margin
            markup = max(1.0, float(answers.costs[asked].sum() / estimated))
            return limit - markup * max(0.0, quote.most - quote.bill) / len(sizes)

        return usable

    def _recall_prices(self, answers: Answers, max_bill: float) -> None:
        if (answers.settled & ~answers.delayed).any():
            log.info(
                f"The journal already has paid answers for {int(answers.settled.sum()):,} of these texts."
            )
        if max_bill == math.inf:
            return
        if answers.is_in_money and not (answers.has_stated or self.paid_model.prices.is_given):
            raise UsageError.of(
                "Earlier calls for these texts had a price, so {--max-bill} cannot count calls. Give {--price} again."
            )
        note_earlier_costs(self.paid_model.prices, answers, self.texts.sizes)


@contextmanager
def open_job(
    data: Any, options: AskingOptions, paid_model: PaidModel, kept: KeptColumns = lambda source: ()
) -> Iterator[Job]:
    """Reads the data and the model of --from, so that every refusal comes before anything is paid."""
    start = None if options["from_"] is None else StartingModel.read(options["from_"], paid_model.labels)
    if paid_model.cheap is not None and not paid_model.cheap.prices.is_given:
        inform(
            "No {--cheap-price} was given, so a cheap call is assumed to cost {:.0%} of an expensive one.",
            USUAL_PRICE,
        )
    find = partial(paid_model.sent_columns, text=options["text"])
    with (
        scratch_folder(options["cache_dir"]) as folder,
        read_texts(data, options, folder, find, kept) as texts,
    ):
        yield Job(options, paid_model, start, chosen_encoder(options, len(texts)), texts, folder)


def check_files(data: Any, options: AskingOptions, outputs: Sequence[tuple[str, str | Path | None]]) -> None:
    """Refuses a journal or an output that is no plain file, or that would replace an input or one of the others.

    `outputs` has each option's name with its value.
    """
    inputs = [*input_files(data), *map(Path, filter(None, [options["prompt"]]))]
    taken: dict[Path, str] = {}
    for name, path in (("journal", options["journal"]), *outputs):
        if path is None:
            continue
        if str(path) == "-" or names_folder(path) or (Path(path).exists() and not Path(path).is_file()):
            raise UsageError.of(
                "{} writes one plain file, so it cannot be {}. Give a file's name.", option(name), path
            )
        check_output(path, inputs, is_model=name == "save")
        if name != "journal" and holds_a_journal(Path(path)):
            raise UsageError.of("{} would replace the journal {}. Choose another name.", option(name), path)
        if (other := taken.setdefault(Path(path).resolve(), name)) != name:
            what = "the journal" if other == "journal" else message("the file of {},", option(other))
            raise UsageError.of("{} would replace {} {}. Choose another name.", option(name), what, path)
