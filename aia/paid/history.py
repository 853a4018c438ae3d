"""Reads what a journal's file says of one model's answers to some texts."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations

from aia.core.arrays import Bools
from aia.paid.answers import NO_LABEL, Answers, Charge, PaidAnswer
from aia.paid.callers.failures import CUT_OFF, NOT_A_LABEL, TOO_LONG, Cause, failure_named
from aia.paid.fingerprints import Fingerprint, differences
from aia.paid.journal_file import Entry, JournalFile
from aia.paid.setups import CallSetup, RunKey
from aia.paid.texts import Texts

# Version 1 did not keep the labels' order. Up to this many labels, it is found by trying every order.
_MOST_LABELS_TRIED = 7
# A longer reply may have been shortened for the journal.
_SURELY_WHOLE = 190
_CALLS = {"asked", "retried", "text"}


class History:
    """The answers, runs and certificates in a journal."""

    def __init__(self, file: JournalFile, setup: CallSetup, texts: Texts) -> None:
        self.answers, self.has_labels = Answers(len(texts), setup.is_cheap), False
        # By source, what the calls of other cheap models have cost.
        self.cheap_accounts: dict[str, Answers] = defaultdict(lambda: Answers(len(texts), is_cheap=True))
        # The set-up of another source whose labels the journal holds, if there is one.
        self.other_setup: Entry | None = None
        # The model's latest fingerprint, and the parts that it changes itself.
        self.fingerprint: Fingerprint = {}
        self.own_state: set[str] = set()
        # For each run on these rows, the texts that were settled when it first started.
        self.settled_before: dict[RunKey, Bools] = {}
        # What each certified run wrote. Version 1 did not keep that.
        self.certified: dict[RunKey, Entry | None] = {}
        self.batch_lines: list[tuple[RunKey, Entry]] = []
        self._setup, self._texts = setup, texts
        self._labels = setup.labels
        self._setups: dict[str, Entry] = {}
        self._orders: dict[tuple[str, ...] | None, None] = {}
        # The fingerprint under which each text was settled with no label.
        self._failed_under: dict[int, Fingerprint] = {}
        # The replies of those among them that version 1 settled.
        self._old_replies: dict[int, str] = {}
        # These describe the run whose lines are being read.
        self._run = RunKey("", "", math.inf)
        self._had_fewer_tokens = self._is_old = False
        # The calls that have no outcome yet, by their source's account and their text.
        self._under_way: dict[tuple[Answers, int], Charge] = {}
        with file.reporting_damage():
            for entry in file.entries():
                self._read(entry)
        self._count_lost_calls()

    def changed(self, now: Fingerprint) -> list[str]:
        """Lists the parts of the model that have changed since its labels were bought, or a batch was sent."""
        sent, done = ({own["batch"] for _, own in self.batch_lines if own.get(key)} for key in ("id", "done"))
        return self._changed(self.fingerprint, now) if self.has_labels or sent - done else []

    def stale(self, now: Fingerprint) -> list[int]:
        """Lists the texts that got no label from a script, a function or a request that has been changed since."""
        stale = []
        for number, then in self._failed_under.items():
            changed, failure = set(self._changed(then, now)), failure_named(self.answers.why[number])
            by_request = "request" in changed and failure is not None and failure.cause is Cause.REQUEST
            if by_request or changed - {"request", "endpoint"}:
                stale.append(number)
        return stale

    def outdated(self) -> dict[int, int | None]:
        """Finds the texts that version 1 settled with no label, though they may get one now.

        Each comes with the label that its reply is read as today, or with None if it has to be asked again.
        """
        outdated: dict[int, int | None] = {}
        for number, words in self._old_replies.items():
            if (why := self.answers.why[number]) == TOO_LONG.why:
                outdated[number] = None
            elif why == NOT_A_LABEL.why:
                label = self._labels.named_by(words) if len(words) < _SURELY_WHOLE else None
                # An endpoint was not asked for a structured reply then.
                if label is not None or self._setup.prompt is not None:
                    outdated[number] = label
        return outdated

    def forget(self, number: int) -> None:
        """Marks a text as never asked. What its calls have cost stays in the bill."""
        self.answers.forget(number)
        self._failed_under.pop(number, None)
        self._old_replies.pop(number, None)
        for settled in self.settled_before.values():
            settled[number] = False

    def orders(self) -> Iterator[tuple[str, ...]]:
        """Yields the orders in which the runs on these rows may have had the labels."""
        yield from filter(None, self._orders)
        if None in self._orders and len(self._labels.names) <= _MOST_LABELS_TRIED:
            yield from permutations(self._labels.names)

    def _changed(self, then: Fingerprint, now: Fingerprint) -> list[str]:
        return [part for part in differences(then, now) if part not in self.own_state]

    def _read(self, entry: Entry) -> None:
        if "setup" in entry:
            self._setups[entry["source"]] = dict(entry["setup"])
        if entry["source"] not in (self._setup.source, None):
            self._read_of_another_source(entry)
        elif "setup" in entry:
            self._count_lost_calls()
            self._had_fewer_tokens = (entry.get("max_tokens") or math.inf) < (self._setup.max_tokens or 0)
            self._is_old = "fingerprint" not in entry
            self.fingerprint = self.fingerprint | entry.get("fingerprint", {})
        elif "state" in entry:
            self.own_state.update(entry["state"])
        elif "forget" in entry:
            if (number := self._texts.number_of(entry["forget"])) is not None:
                self.forget(number)
        elif "run" in entry:
            self._read_start(entry)
        elif "certified" in entry:
            self.certified[self._run] = entry.get("wrote")
        elif "batch" in entry or "wave" in entry:
            self.batch_lines.append((self._run, entry))
        else:
            self._read_call(entry)

    def _read_of_another_source(self, entry: Entry) -> None:
        if self._setup.is_cheap:  # the dear model's history has seen to these
            return
        if not self._setups[entry["source"]].get("cheap"):
            if entry.get("label") is not None:
                self.other_setup = self._setups[entry["source"]]
        elif "setup" in entry:
            self._count_lost_calls()
        elif entry.keys() & _CALLS:
            account = self.cheap_accounts[entry["source"]]
            if (answered := self._read_charge(entry, account)) is not None:
                account.charge(*answered)

    def _read_start(self, entry: Entry) -> None:
        self._run = RunKey.from_json(entry)
        if self._run.rows == self._texts.rows_digest:
            if sorted(entry.get("order", self._labels.names)) != sorted(self._labels.names):
                raise ValueError("other labels")
            self._orders[tuple(entry.get("order", ())) or None] = None
            self.settled_before.setdefault(self._run, self.answers.settled.copy())

    def _read_call(self, entry: Entry) -> None:
        has_label = "text" in entry and entry["label"] is not None
        label = self._labels.from_json(entry["label"]) if has_label else NO_LABEL
        self.has_labels |= has_label
        if (answered := self._read_charge(entry, self.answers)) is None:
            return
        number, charge = answered
        why, words = str(entry.get("why", "")), str(entry.get("reply", ""))
        again = bool(entry.get("again")) or (why == CUT_OFF.why and self._had_fewer_tokens)
        self.answers.record(number, PaidAnswer(label, charge, why, words, again))
        self._failed_under.pop(number, None)
        self._old_replies.pop(number, None)
        if label == NO_LABEL and not again:
            self._failed_under[number] = self.fingerprint
            if self._is_old:
                self._old_replies[number] = words

    def _read_charge(self, entry: Entry, account: Answers) -> tuple[int, Charge] | None:
        """Follows a call's cost. For an answer to one of the texts, it returns the text and the charge to enter."""
        [kind] = entry.keys() & _CALLS
        charge = Charge(
            float(entry.get("cost", 0)), float(entry.get("unconfirmed", 0)), entry.get("basis", "")
        )
        if not (charge.cost >= 0 and charge.unconfirmed >= 0 and charge.most < math.inf):
            raise ValueError("no cost")
        if (number := self._texts.number_of(entry[kind])) is None:
            return None
        self._under_way.pop((account, number), None)
        if kind == "asked":
            self._under_way[account, number] = charge
        elif kind == "retried":
            account.charge(number, charge)
        return (number, charge) if kind == "text" else None

    def _count_lost_calls(self) -> None:
        while self._under_way:
            (account, number), charge = self._under_way.popitem()
            account.charge(number, charge)
