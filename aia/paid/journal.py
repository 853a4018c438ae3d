"""Records every run, call and paid answer in a journal, so that none is bought twice. See docs/paid-models.md.

It only grows. A call is written before it is made, and an answer before it is used. A DIGEST is the first 32
hexadecimal digits of SHA-256 over UTF-8. Every line but the first has a "source", which is the key of a set-up.
A CHARGE is those fields of a `Charge` that are not zero or empty.

{"format": "aia-journal", "version": 2}
    The first line. A change that an earlier release would misread raises the version, and every later release
    must still read the journals in tests/fixtures.
{"setup": {"model", "prompt", "labels"}, "fingerprint", "max_tokens"}
    A process begins to write. "prompt", and a command in "model", are digests. With --multi-label the set-up
    also has "multi_label", and each answer's "label" is a list. That of a cheap model has "cheap". A journal has
    the labels of one dear model, and of any number of cheap ones.
{"state": [PART, ...]}
    The model changes these parts of its fingerprint by running, so they are not compared.
{"run": DIGEST, "rows": DIGEST, "order": [LABEL, ...]}, perhaps with "max_bill", "in_waves" and "cheap_price"
    A run begins to call. "run" stands for its other options.
{"asked": DIGEST, CHARGE}
    A call for this text starts. With no later line for it, it was lost, and has this charge.
{"retried": DIGEST, CHARGE}
    The call failed, and is to be made again.
{"text": DIGEST, "label", CHARGE}
    The answer. The last one for a text and a source holds. With a null label come "why", and perhaps "reply" and
    "again" (a later run asks again).
{"forget": DIGEST}
    The text got no label for a cause that has gone, and counts as never asked.
{"batch", ...} or {"wave", ...}
    The state of the calls that were handed in together. See batches/log.py.
{"certified": SHARE, "wrote"}
    The run has ended, and its promise holds. "wrote" has its guesses and its audit.

Version 1 had no sources, one line for a set-up and its run, and one "cost" in a line.
`JournalFile.entries` migrates such lines.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from aia.core.arrays import Bools
from aia.core.errors import AiaError, UsageError
from aia.core.quoting import listing
from aia.core.wording import joined, message, option, renamed
from aia.options.cheap import CHEAP_NAMES
from aia.paid import fingerprints
from aia.paid.answers import NO_LABEL, Answers, Charge, PaidAnswer
from aia.paid.history import History
from aia.paid.journal_file import Entry, JournalFile, open_locked, open_to_read
from aia.paid.journal_places import JournalPlace
from aia.paid.setups import CallSetup, RunKey
from aia.paid.texts import Texts
from aia.runtime.outputs import warn_visibly
from aia.runtime.progress import log

_PARTS_OF_A_SETUP = {
    "model": "model or command",
    "prompt": "prompt",
    "labels": "list of labels",
    "multi_label": message("choice of {--multi-label}", multi_label=True),
}
_NO_FINGERPRINT = message(
    "An earlier version of aia wrote this journal, so aia cannot tell whether your script or function has changed "
    "since. If it now calls another model, name a new {--journal}."
)
_NO_GUESSES = (
    "An earlier version of aia finished this job, and kept the paid answers but not the local model's labels. This "
    "run uses all those answers, and pays for a new audit."
)

# Returns the key that the run now starting would have with the labels in a given order.
WantedRun = Callable[[tuple[str, ...]], RunKey]


class Journal:
    """The answers that earlier runs have paid for, and the record of this run's calls, for one model."""

    def __init__(
        self,
        file: JournalFile,
        place: JournalPlace,
        setup: CallSetup,
        wanted: WantedRun,
        texts: Texts,
        dear: "Journal | None" = None,
    ) -> None:
        self._file, self._setup, self._texts, self.name = file, setup, texts, file.name
        self._place, self._fingerprint = place, setup.fingerprint()
        self._has_setup = self._has_run = self._has_answered = False
        self._past = past = self._read(place.inherited)
        self.answers, self.has_labels, self.batch_lines = past.answers, past.has_labels, past.batch_lines
        self.labels = setup.labels
        # By source, what each model of the job has cost. The journals of a dear and a cheap model share it.
        self.accounts: dict[str, Answers] = dict(past.cheap_accounts) if dear is None else dear.accounts
        self.accounts[setup.source] = self.answers
        if not (dear and dear.certificate):  # a replay asks the cheap model nothing
            self._check_model(is_default=bool(place.folders) or setup.is_cheap)
        order, self.run = self._find_run(wanted)
        # What this run wrote when it was certified, if it has been.
        self.certificate: Entry | None = past.certified.get(self.run) if dear is None else dear.certificate
        if past.certified and not any(past.certified.values()):
            log.warning(_NO_GUESSES)
        self._reopen_failures()
        # The lines of other jobs about the batches that they have sent to the same server.
        self.other_batch_lines: list[Entry] = []
        for other in self._other_jobs() if not self.is_certified else ():
            self._take_answers(other, ~self.answers.settled)
            if "endpoint" not in fingerprints.differences(other.fingerprint, self._fingerprint):
                self.other_batch_lines += [entry for _, entry in other.batch_lines if "batch" in entry]
        # A run's choices depend on the labels' order, so it goes on in the order in which it was started.
        self.answers.labels = setup.labels.recoded(self.answers.labels, order)
        self.labels = replace(setup.labels, names=order)
        # The runs on these rows, in the order of their first starts.
        self.started = list(past.settled_before)
        # The texts that were settled when this run was first started.
        self.settled_before = past.settled_before.get(self.run, self.answers.settled.copy())

    @property
    def is_certified(self) -> bool:
        return self.certificate is not None

    def of_cheap_model(self, setup: CallSetup) -> "Journal":
        """Opens the lines of a cheap model, which is asked in this run."""
        setup, place = replace(setup, labels=self.labels), replace(self._place, inherited=None)
        return Journal(self._file, place, setup, lambda order: self.run, self._texts, dear=self)

    @property
    def bill(self) -> float:
        """What all the models have cost."""
        return sum(own.bill for own in self.accounts.values())

    @property
    def committed(self) -> float:
        """The most that all the models can have cost, which is what --max-bill counts."""
        return sum(own.bill + own.unconfirmed for own in self.accounts.values())

    @property
    def is_worth_keeping(self) -> bool:
        return self.has_labels or any("id" in entry for _, entry in self.batch_lines)

    def start_as(self, run: RunKey) -> None:
        """Has this run start from the answers that an earlier one started from, and meet the others as it asks."""
        self.settled_before = self._past.settled_before[run]

    def record_call(self, number: int, if_lost: Charge) -> None:
        self._append_to_run({"asked": self._texts.digests[number].decode()} | _charge_as_json(if_lost))

    def record_retry(self, number: int, charge: Charge) -> None:
        self._append_to_run({"retried": self._texts.digests[number].decode()} | _charge_as_json(charge))
        self.answers.charge(number, charge)

    def record_answer(self, number: int, answer: PaidAnswer) -> None:
        self._begin_run()
        if not self._has_answered:  # at once, since a kill leaves no time for it
            self._has_answered = True
            self.record_own_state()
        self._keep(number, answer)

    def record_batch(self, entry: Entry) -> None:
        """Writes a line about calls that were handed in together, and forces it to disk."""
        self._append_to_run(entry)
        self.batch_lines.append((self.run, entry))
        self.sync()

    def record_certified(self, share: float, wrote: Entry) -> None:
        self._append_to_run({"certified": share, "wrote": wrote})
        self.sync()

    def record_own_state(self) -> None:
        """Records which parts of the fingerprint changed while the model answered, such as a log or a cache."""
        if self._has_answered:
            self._add_own_state(fingerprints.own_state(self._fingerprint, self._setup.fingerprint()))

    def take_late_answers(self, numbers: list[int]) -> None:
        """Copies the answers to some texts that other jobs have got since this run began."""
        is_wanted = np.isin(np.arange(len(self._texts)), numbers)
        self._begin_run()
        for other in self._other_jobs():
            self._take_answers(other, is_wanted & ~self.answers.settled)

    def sync(self) -> None:
        self._file.sync()

    def _read(self, inherited: Path | None) -> History:
        """Reads the journal. If it is empty, the job's journal of version 1 is first copied into it."""
        past = History(self._file, self._setup, self._texts)
        if inherited is None or not self._file.is_empty:
            return past
        with open_to_read(inherited) as old:
            if History(old, self._setup, self._texts).has_labels:
                log.info(f"Reusing the paid answers in {inherited}.")
                for entry in old.entries():
                    if entry["source"] == self._setup.source:
                        self._file.append(entry)
        return History(self._file, self._setup, self._texts)

    def _check_model(self, is_default: bool) -> None:
        """Refuses the answers of another model, and of a changed one unless the user has named it."""
        past, setup = self._past, self._setup
        if past.other_setup is not None:
            raise _other_setup_error(self.name, past.other_setup, setup)
        if past.has_labels and not (past.fingerprint or setup.is_named):
            log.warning(_NO_FINGERPRINT)
        if not (changed := past.changed(self._fingerprint)):
            return
        what = message(
            "{} has changed since the answers in {} were bought.", _listed(changed, self._setup), self.name
        )
        if not setup.is_named:
            afresh = (
                "give that option a name of your own" if is_default else message("name a new {--journal}")
            )
            raise UsageError.of(
                "{} If it is still the same model, run once with {--model}. If not, {} to pay for new answers.",
                what,
                afresh,
                model=setup.model,
            )
        self._warn(
            what
            + message(
                " They are still used, because {--model} is the same. To pay for new answers, name a new {--journal}."
            )
        )
        self._begin_setup()

    def _find_run(self, wanted: WantedRun) -> tuple[tuple[str, ...], RunKey]:
        """Returns the order of labels and the key of an earlier run with these options, or else of a new run."""
        past, given = self._past, self._setup.labels.names
        runs = [(order, wanted(order)) for order in chain([given], past.orders())]
        # Once a run is certified, another --max-bill or price is no reason to pay for more.
        certified = (
            (order, run)
            for order, own in runs
            for run in past.certified
            if (run.rows, run.options) == (own.rows, own.options)
        )
        started = ((order, run) for order, run in runs if run in past.settled_before)
        return next(chain(certified, started), runs[0])

    def _reopen_failures(self) -> None:
        """Marks texts as never asked if they got no label for a cause that has gone, such as a mended script."""
        past = self._past
        outdated = {} if self.is_certified else past.outdated()
        for number, label in (dict.fromkeys(past.stale(self._fingerprint)) | outdated).items():
            self._append({"forget": self._texts.digests[number].decode()})
            past.forget(number)
            if label is not None:
                self._keep(number, PaidAnswer(label, Charge()))

    def _other_jobs(self) -> Iterator[History]:
        """Reads the journals of the same question on other data. A damaged one stops no run."""
        setup = replace(self._setup, labels=self.labels)
        for path in self._place.other_paths():
            try:
                with open_to_read(path) as file:
                    yield History(file, setup, self._texts)
            except AiaError as error:
                log.warning(error.message + " Its answers are not used.")

    def _take_answers(self, other: History, is_wanted: Bools) -> None:
        """Copies the answers that another job has bought for the wanted texts."""
        is_new = other.answers.settled & is_wanted & other.has_labels
        is_new[[*other.stale(self._fingerprint), *other.outdated()]] = False
        if not is_new.any():
            return
        if changed := other.changed(self._fingerprint):
            said = message(
                "{} has changed since {:,} of these texts were paid for",
                _listed(changed, self._setup),
                is_new.sum(),
            )
            if not self._setup.is_named:
                advice = message("To use those answers, stop and add {--model}.", model=self._setup.model)
                self._warn(said + ", so they are asked again. " + advice)
                return
            self._warn(said + message(". Those answers are still used, because {--model} is the same."))
        self._add_own_state(other.own_state)
        for number in np.flatnonzero(is_new).tolist():
            self._keep(number, other.answers.of(number))

    def _warn(self, warning: str) -> None:
        warn_visibly(renamed(warning, CHEAP_NAMES) if self._setup.is_cheap else warning)

    def _add_own_state(self, parts: set[str]) -> None:
        if new := parts - self._past.own_state:
            self._past.own_state |= new
            self._append({"state": sorted(new)})

    def _keep(self, number: int, answer: PaidAnswer) -> None:
        label = None if answer.label == NO_LABEL else self.labels.as_json(answer.label)
        line = {"text": self._texts.digests[number].decode(), "label": label} | _charge_as_json(answer.charge)
        notes = {"why": answer.why, "reply": answer.words, "again": answer.again}
        self._append(line | {name: value for name, value in notes.items() if value})
        self.answers.record(number, answer)
        self.has_labels |= label is not None

    def _append_to_run(self, entry: Entry) -> None:
        self._begin_run()
        self._append(entry)

    def _begin_run(self) -> None:
        if not self._has_run:
            self._has_run = True
            self._append(self.run.as_json() | {"order": self.labels.names})

    def _append(self, entry: Entry) -> None:
        self._begin_setup()  # not before, so that a replay leaves the file as it is
        self._file.append(entry | {"source": self._setup.source})

    def _begin_setup(self) -> None:
        if not self._has_setup:
            self._has_setup, setup = True, self._setup
            self._append(
                {"setup": setup.as_json(), "fingerprint": self._fingerprint, "max_tokens": setup.max_tokens}
            )


@contextmanager
def open_journal(place: JournalPlace, setup: CallSetup, wanted: WantedRun, texts: Texts) -> Iterator[Journal]:
    """Opens a job's journal. An error that ends the run gains the advice on how to go on."""
    with open_locked(place.path) as file:
        journal = Journal(file, place, setup, wanted, texts)
        try:
            yield journal
        except BaseException as error:
            with suppress(AiaError):
                journal.record_own_state()
            if journal.is_worth_keeping:
                advice = (
                    f"The answers so far are saved in {journal.name}, and the next run continues from them."
                )
                if isinstance(error, AiaError):
                    raise type(error)(error.message + f" {advice}") from error.__cause__
                error.add_note(advice)
            raise
        journal.record_own_state()


def _charge_as_json(charge: Charge) -> Entry:
    return {name: value for name, value in charge._asdict().items() if value}


def _other_setup_error(name: str, other: Entry, setup: CallSetup) -> UsageError:
    changed = [part for part in _PARTS_OF_A_SETUP if other.get(part) != setup.as_json().get(part)]
    same = "Change that back to use them"
    if changed == ["model"] and setup.prompt is None:
        same = message("If it is still the same model, add {--model}", model=other["model"])
    return UsageError.of(
        "The answers in {} were bought with another {}. {}, or name a new file with {--journal} to pay for new "
        "answers.",
        name,
        joined(" and ", (_PARTS_OF_A_SETUP[part] for part in changed)),
        same,
    )


def _listed(parts: list[str], setup: CallSetup) -> str:
    """Names the parts of a model that have changed, as the subject of a sentence."""
    if options := [part for part in parts if part in ("endpoint", "request")]:
        return option(options[0])
    kind = "cheap" if setup.is_cheap else "paid"
    return f"The {kind} model's code ({listing(list(dict.fromkeys(map(fingerprints.shown, parts))))})"
