"""The results of a run: its rows, what it has bought, and what it certifies."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Bools, Floats, Ints
from aia.core.units import counted
from aia.core.wording import joined, message
from aia.labelling.rounds import RoundsResult
from aia.paid.answers import NO_LABEL, UNASKED, Answers
from aia.paid.callers.failures import failure_named
from aia.paid.cheap import CheapRecord
from aia.paid.paid_model import PaidModel
from aia.paid.question import LabelSet
from aia.paid.texts import Texts
from aia.promises.audit import Audit, allowed_disagreements
from aia.promises.bounds import LEVEL, most_wrong

_NO_MONEY = message("{--max-bill} was reached before any label came")
_MOST_CAUSES_NAMED = 2


@dataclass(frozen=True)
class Quote:
    """What labelling everything would take."""

    rows: int
    texts: int
    # The first row's prompt, or None where a command or a function makes its own.
    prompt: str | None
    bill: float
    most: float
    # What the cheap model would charge for every text, if it has a price.
    cheap_bill: float | None = None


@dataclass(frozen=True)
class LabelSummary:
    """The figures of one label."""

    label: str
    rows: int
    paid_rows: int
    # The label's estimated recall against the paid model, or None if the audit met no row of it.
    agreement: float | None
    # The 95% interval of that recall.
    interval: tuple[float, float] | None
    # The audit's rows that the paid model gave this label.
    audited_rows: int


@dataclass(frozen=True)
class Summary:
    """The figures of a run. Rows without a text are not counted."""

    rows: int
    texts: int
    paid_rows: int
    paid_texts: int
    audited_rows: int
    # The texts that the cheap model was asked about, and the unpaid rows that have its answer as their label.
    cheap_texts: int
    cheap_rows: int
    # The bill for all models, and the part of it for cheap ones.
    bill: float
    cheap_bill: float
    # The part of the bill that the journal held already.
    earlier_bill: float
    # Beside the bill, the most that calls may have cost whose replies did not come or did not say.
    unconfirmed_bill: float
    # The calls that the bill leaves out, since they have no price and stated no cost where others did.
    unpriced_calls: int
    unpriced_cheap_calls: int
    # The estimated cost of asking the dear model about every distinct text.
    full_bill: float
    promised: float
    certified: float
    promise_holds: bool
    reached_max_bill: bool
    # Rows with no label, by reason.
    unlabelled: dict[str, int]
    # For some of those reasons, the words of one reply.
    examples: dict[str, str]
    by_label: list[LabelSummary]
    # The file that holds the paid answers.
    journal: str
    # Why the run stopped paying, if too many rows got no label.
    stopped: str = ""

    @property
    def shortfall(self) -> str | None:
        """Why the promise does not hold, if it does not."""
        if self.promise_holds:
            return None
        holds = f"{rounded_down(self.certified)} agreement is certified, not {100 * self.promised:g}%"
        if self.reached_max_bill and not self.stopped:
            return message("{--max-bill} was reached, so {}. Raise it to go on from the journal.", holds)
        causes = joined(
            " ", (f"For {counted(rows, 'row')}, " + self.explained(why) for why, rows in self._main_causes)
        )
        if self.stopped:
            return message("So far {}. {}", holds, joined(" ", filter(None, [causes, self.stopped])))
        return message("The paid model left too many rows without a label, so {}. {}", holds, causes)

    def explained(self, why: str) -> str:
        """Gives a reason why rows have no label, with one reply's words and the advice for that cause."""
        failure, words = failure_named(why), self.examples.get(why)
        said = (why if failure is None else failure.why) + (f" ({words})." if words else ".")
        return said if failure is None else said + " " + failure.advice

    @property
    def _main_causes(self) -> list[tuple[str, int]]:
        return list(self.unlabelled.items())[:_MOST_CAUSES_NAMED]


@dataclass(frozen=True)
class Labelled:
    """A finished run."""

    texts: Texts
    paid_model: PaidModel
    agree: float
    result: RoundsResult
    # Each text's label, by whichever model.
    written: Ints
    answers: Answers
    cheap: CheapRecord
    earlier_bill: float
    out_of_money: bool
    journal: str
    # The labels in the order given, which a run that goes on from the journal may not have.
    shown: tuple[str, ...] = ()

    def tables(self) -> Iterator[pa.Table]:
        """Yields the output in pieces, with a row for every row of the data, in order."""
        texts, paid = self.texts, self.result.paid
        costs = self.answers.costs + self.cheap.costs
        for rows, places in texts.rows():
            numbers, skipped = texts.numbers[places], places < 0
            labels, is_paid = self.written[numbers], paid[numbers] != UNASKED
            unlabelled = skipped | (labels == NO_LABEL)
            confidences = np.where(is_paid, 1, self.result.confidences[numbers].astype(np.float64).round(6))
            reasons = np.full(len(rows), None, object)
            reasons[unlabelled & ~skipped] = list(map(self._reason, numbers[unlabelled & ~skipped].tolist()))
            by = pa.array(
                np.where(is_paid, 2, self._is_cheap[numbers]), mask=skipped | (unlabelled & ~is_paid)
            )
            columns = {
                "source": rows["source"],
                "row": rows["row"],
                "label": self._label_column(np.where(unlabelled, NO_LABEL, labels)),
                "by": pa.array(["aia", "cheap", "paid"]).take(by),
                "confidence": pa.array(confidences, mask=unlabelled),
                "cost": np.where(texts.is_first[places] & ~skipped, costs[numbers], 0),
                "skipped": pc.coalesce(rows["skipped"], pa.array(reasons, pa.string())),
            }
            yield pa.table(columns | {name: rows[name] for name in rows.column_names if name == "kept"})

    @cached_property
    def summary(self) -> Summary:
        result, answers, copies = self.result, self.answers, self.texts.copies
        rows, is_paid = len(self.texts.numbers), result.paid != UNASKED
        unlabelled: Counter[str] = Counter()
        for number in np.flatnonzero(self.written == NO_LABEL).tolist():
            unlabelled[self._reason(number)] += int(copies[number])
        disagreements = max(result.most_disagreements, unlabelled.total())
        by_label = {own.label: own for own in _by_label(result, self.written, copies, self.paid_model.labels)}
        cheap_bill = float(self.cheap.costs.sum())
        return Summary(
            rows=rows,
            texts=len(copies),
            paid_rows=int(copies[is_paid].sum()),
            paid_texts=int(is_paid.sum()),
            audited_rows=0 if result.audit is None else len(result.audit.drawn),
            cheap_texts=int(np.count_nonzero(self.cheap.labels != UNASKED)),
            cheap_rows=int(copies[self._is_cheap & ~is_paid].sum()),
            bill=float(answers.costs.sum()) + cheap_bill,
            cheap_bill=cheap_bill,
            earlier_bill=min(self.earlier_bill, answers.bill + cheap_bill),
            unconfirmed_bill=answers.unconfirmed + self.cheap.unconfirmed,
            unpriced_calls=answers.unpriced,
            unpriced_cheap_calls=self.cheap.unpriced,
            full_bill=_full_bill(self.paid_model.prices.estimate(self.texts.sizes), result.paid, answers),
            promised=self.agree,
            certified=(rows - disagreements) / rows,
            promise_holds=disagreements <= allowed_disagreements(rows, self.agree),
            reached_max_bill=self.out_of_money,
            unlabelled=dict(unlabelled.most_common()),
            examples={why: words for why, words in answers.examples.items() if why in unlabelled},
            by_label=[by_label[name] for name in self.shown or by_label],
            journal=self.journal,
            stopped=result.stopped,
        )

    def _label_column(self, codes: Ints) -> pa.Array:
        """Spells answers for the output. A list has its labels in the order given."""
        labels = self.paid_model.labels
        shown = replace(labels, names=self.shown or labels.names)
        return shown.column(labels.recoded(codes, shown.names))

    @cached_property
    def _is_cheap(self) -> Bools:
        """Marks the texts whose label is the one that the cheap model gave."""
        marked: Bools = (self.cheap.labels >= 0) & (self.cheap.labels == self.written)
        return marked

    def _reason(self, number: int) -> str:
        return self.answers.why.get(number, _NO_MONEY)


def rounded_down(share: float) -> str:
    """Writes a share as a percentage that never overstates it.

    >>> rounded_down(0.94999), rounded_down(0.95)
    ('94.99%', '95%')
    """
    return f"{math.floor(10_000 * share + 1e-8) / 100:g}%"


def _full_bill(estimates: Floats, paid: Ints, answers: Answers) -> float:
    """Estimates the bill for every text. The estimates are scaled by how those of the paid texts turned out."""
    charged = (paid != UNASKED) & (answers.costs > 0)
    estimated = estimates[charged].sum()
    correction = answers.costs[charged].sum() / estimated if estimated else 0.0 if (paid >= 0).any() else 1.0
    return float(answers.bill + correction * estimates[paid == UNASKED].sum())


def _by_label(result: RoundsResult, written: Ints, copies: Ints, labels: LabelSet) -> list[LabelSummary]:
    """Counts each label's rows, and estimates its recall from the audit."""

    def rows(numbers: Ints, places: Ints) -> Floats:
        marks = (labels.has(places[numbers], label) for label in range(len(labels.names)))
        return np.array([copies[numbers][marked].sum() for marked in marks], np.float64)

    paid, everything, audit = result.paid, np.arange(len(copies)), result.audit
    given, bought = rows(everything, written), rows(everything, paid)
    # The counts of errors have three rows: the estimate, and the ends of its interval.
    audited, (missed, wrongly_given) = np.zeros(len(given), int), np.zeros((2, 3, len(given)))
    if audit is not None and len(audit.drawn) and not labels.is_multi:
        # Rows that the audit stands for, less those that have been corrected since.
        drawn, corrected = audit.drawn[paid[audit.drawn] >= 0], audit.texts[paid[audit.texts] >= 0]
        wrong, corrected = (some[paid[some] != audit.guesses[some]] for some in (drawn, corrected))
        audited, guessed = np.bincount(paid[drawn], minlength=len(given)), given - bought
        missed, wrongly_given = (
            np.clip(_scaled(audit, places[wrong], copies, len(given)) - rows(corrected, places), 0, most)
            for places, most in ((paid, guessed.sum() - guessed), (audit.guesses, guessed))
        )
    right, all_paid = given - wrongly_given, not (paid == UNASKED).any()
    recalls, highs, lows = (right / np.maximum(right + missed, 1e-9)).tolist()
    is_measured = (bought > 0) & ((audited > 0) | all_paid)
    return [
        LabelSummary(
            name,
            int(given[at]),
            int(bought[at]),
            recalls[at] if is_measured[at] else None,
            (lows[at], highs[at]) if is_measured[at] else None,
            int(audited[at]),
        )
        for at, name in enumerate(labels.names)
    ]


def _scaled(audit: Audit, found: Ints, copies: Ints, labels: int) -> Floats:
    """Scales each label's count among the drawn rows to all that the audit stands for, with an exact 95% interval."""
    rows, drawn = int(copies[audit.texts].sum()), len(audit.drawn)
    counts, places = np.unique(np.bincount(found, minlength=labels), return_inverse=True)
    least = [rows - most_wrong(rows, drawn, drawn - count, LEVEL / 2) for count in counts.tolist()]
    most = [most_wrong(rows, drawn, count, LEVEL / 2) for count in counts.tolist()]
    return np.array([audit.weight(copies) * counts, least, most])[:, places]
