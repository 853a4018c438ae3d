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
from aia.core.quoting import brief, listing
from aia.core.units import counted
from aia.core.wording import joined, message
from aia.labelling.pool import Pool
from aia.labelling.rounds import RoundsResult
from aia.labelling.shares import Share
from aia.labelling.tally import LabelTally
from aia.paid.answers import NO_LABEL, UNASKED, Answers
from aia.paid.callers.failures import failure_named
from aia.paid.cheap import CheapRecord
from aia.paid.paid_model import PaidModel
from aia.paid.texts import Texts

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
    # The share of the rows to which the paid model would give this label that have it, as the audit estimates it.
    # It is None if there was no audit, or no such row is known.
    recall: float | None
    # The 95% interval of that recall.
    interval: tuple[float, float] | None
    # The audit's rows that the paid model gave this label.
    audited_rows: int


@dataclass(frozen=True)
class PromiseSummary:
    """A share that was promised, and the share that is certified with 95% confidence."""

    # "agreement", "recall" or "precision".
    name: str
    # The label that it is about, or None for the agreement.
    label: str | None
    promised: float
    certified: float
    holds: bool
    # The rows that the certified share is of. For a recall, that is the most that can be positive.
    rows: int

    @property
    def what(self) -> str:
        return self.name if self.label is None else f'{self.name} of "{brief(self.label)}"'


@dataclass(frozen=True)
class BillStep:
    """One purchase of a run, with the totals after it."""

    # "earlier" for what other runs had bought, "sample", "training", "audit", "corrections" or "cheap".
    stage: str
    paid_texts: int
    bill: float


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
    # The agreement that was promised and that is certified, or None if only --recall or --precision was given.
    promised: float | None
    certified: float | None
    promises: list[PromiseSummary]
    # Whether all of those hold.
    promise_holds: bool
    # The labels that still seemed to miss too many rows when the money or the waves ran out.
    short_labels: list[str]
    reached_max_bill: bool
    # Rows with no label, by reason.
    unlabelled: dict[str, int]
    # For some of those reasons, the words of one reply.
    examples: dict[str, str]
    by_label: list[LabelSummary]
    shares: list[Share]
    steps: list[BillStep]
    # The file that holds the paid answers.
    journal: str
    # Why the run stopped paying, if too many rows got no label.
    stopped: str = ""
    schema: int = 1

    @property
    def shortfall(self) -> str | None:
        """Why the run has not delivered what it should, if it has not."""
        if self.promise_holds and not self.short_labels:
            return None
        holds = " and ".join(
            f"{rounded_down(own.certified)} {own.what} is certified, short of the promised {100 * own.promised:g}%"
            for own in self.promises
            if not own.holds
        )
        holds = holds or f"too many rows of {listing(self.short_labels)} seem to be missed"
        if self.reached_max_bill and not self.stopped:
            return message(
                "{--max-bill} was reached, so {}. Raise it and run again; the answers so far are not paid for twice.",
                holds,
            )
        causes = joined(
            " ",
            (
                f"For {counted(rows, 'row')}, " + explained(why, self.examples)
                for why, rows in self._main_causes
            ),
        )
        if self.stopped:
            return message("So far {}. {}", holds, joined(" ", filter(None, [causes, self.stopped])))
        return message("The paid model left too many rows without a label, so {}. {}", holds, causes)

    @property
    def _main_causes(self) -> list[tuple[str, int]]:
        return list(self.unlabelled.items())[:_MOST_CAUSES_NAMED]


@dataclass(frozen=True)
class Labelled:
    """A finished run."""

    texts: Texts
    paid_model: PaidModel
    result: RoundsResult
    answers: Answers
    cheap: CheapRecord
    earlier_bill: float
    out_of_money: bool
    journal: str
    pool: Pool
    # The labels in the order given, which a run that goes on from the journal may not have.
    shown: tuple[str, ...] = ()

    @property
    def written(self) -> Ints:
        """Each text's label, by whichever model."""
        return self.result.tally.written

    @property
    def is_priced(self) -> bool:
        """Whether the bill is in money. With no price given or reported, it counts calls."""
        return self.paid_model.is_priced(self.answers)

    def tables(self) -> Iterator[pa.Table]:
        """Yields the output in pieces, with a row for every row of the data, in order."""
        texts, paid = self.texts, self.result.tally.paid
        costs = self.answers.costs + self.cheap.costs
        audited = _audited_rows(texts.numbers, self.result.tally.audit.drawn)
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
                "audited": audited[places] & ~skipped,
            }
            yield pa.table(columns | {name: rows[name] for name in rows.column_names if name == "kept"})

    @cached_property
    def summary(self) -> Summary:
        result, answers, copies = self.result, self.answers, self.texts.copies
        tally, is_paid = result.tally, result.tally.paid != UNASKED
        unlabelled: Counter[str] = Counter()
        for number in np.flatnonzero(self.written == NO_LABEL).tolist():
            unlabelled[self._reason(number)] += int(copies[number])
        names, promises = tally.goals.labels.names, _promises(tally)
        by_label, shares = _by_label(tally), _shares(tally)
        order, cheap_bill = list(map(names.index, self.shown or names)), float(self.cheap.costs.sum())
        return Summary(
            rows=tally.rows,
            texts=len(copies),
            paid_rows=int(copies[is_paid].sum()),
            paid_texts=int(is_paid.sum()),
            audited_rows=len(tally.audit.drawn),
            cheap_texts=int(np.count_nonzero(self.cheap.labels != UNASKED)),
            cheap_rows=int(copies[self._is_cheap & ~is_paid].sum()),
            bill=float(answers.costs.sum()) + cheap_bill,
            cheap_bill=cheap_bill,
            earlier_bill=min(self.earlier_bill, answers.bill + cheap_bill),
            unconfirmed_bill=answers.unconfirmed + self.cheap.unconfirmed,
            unpriced_calls=answers.unpriced,
            unpriced_cheap_calls=self.cheap.unpriced,
            full_bill=full_bill(self.paid_model.prices.estimate(self.texts.sizes), tally.paid, answers),
            promised=tally.goals.agree,
            certified=None if tally.goals.agree is None else promises[0].certified,
            promises=promises,
            promise_holds=tally.all_hold,
            short_labels=[names[at] for at in result.short],
            reached_max_bill=self.out_of_money,
            unlabelled=dict(unlabelled.most_common()),
            examples={why: words for why, words in answers.examples.items() if why in unlabelled},
            by_label=[by_label[at] for at in order],
            shares=[shares[at] for at in order],
            steps=_steps(result, answers.costs, cheap_bill),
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


def explained(why: str, examples: dict[str, str]) -> str:
    """Gives a reason why rows have no label, with the words of its example reply and the advice for that cause."""
    failure, words = failure_named(why), examples.get(why)
    said = (why if failure is None else failure.why) + (f" ({words})." if words else ".")
    return said if failure is None else said + " " + failure.advice


def rounded_down(share: float) -> str:
    """Writes a share as a percentage that never overstates it.

    >>> rounded_down(0.94999), rounded_down(0.95)
    ('94.99%', '95%')
    """
    return f"{math.floor(10_000 * share + 1e-8) / 100:g}%"


def full_bill(estimates: Floats, paid: Ints, answers: Answers) -> float:
    """Estimates the bill for every text. The estimates are scaled by how those of the paid texts turned out."""
    charged = (paid != UNASKED) & (answers.costs > 0)
    estimated = estimates[charged].sum()
    correction = answers.costs[charged].sum() / estimated if estimated else 0.0 if (paid >= 0).any() else 1.0
    return float(answers.bill + correction * estimates[paid == UNASKED].sum())


def _audited_rows(numbers: Ints, drawn: Ints) -> Bools:
    """Marks as many rows of each text as the audit has drawn. Such rows are alike, so it marks the first."""
    marked, left = np.zeros(len(numbers), bool), Counter(drawn.tolist())
    for row in np.flatnonzero(np.isin(numbers, drawn)).tolist():
        marked[row] = left[numbers[row]] > 0
        left[numbers[row]] -= 1
    return marked


def _promises(tally: LabelTally) -> list[PromiseSummary]:
    return [
        PromiseSummary(
            "agreement" if name == "agree" else name,
            None if name == "agree" else tally.goals.positive,
            getattr(tally.goals, name),
            right / rows if rows else 1.0,
            tally.holds(name),
            rows,
        )
        for name, (right, rows) in tally.certified.items()
    ]


def _by_label(tally: LabelTally) -> list[LabelSummary]:
    drawn = tally.audit.drawn
    audited = tally.by_label(tally.paid[drawn], np.ones_like(drawn))
    is_measured = tally.sampled_share > 0 or bool(tally.is_answered.all())
    return [
        LabelSummary(
            name,
            int(tally.given[at]),
            int(tally.given[at] - tally.guessed[at]),
            recall if (is_known := is_measured and not math.isnan(recall)) else None,
            (low, high) if is_known else None,
            int(audited[at]),
        )
        for at, (name, (recall, low, high)) in enumerate(
            zip(tally.goals.labels.names, tally.recalls().T.tolist(), strict=True)
        )
    ]


def _shares(tally: LabelTally) -> list[Share]:
    labels, shares = tally.goals.labels.values.to_pylist(), tally.shares().T.tolist()
    return [
        Share(None, label, share, (low, high))
        for label, (share, low, high) in zip(labels, shares, strict=True)
    ]


def _steps(result: RoundsResult, costs: Floats, cheap_bill: float) -> list[BillStep]:
    """Lists the dear model's purchases. The cheap model's calls come between them, and make one last step."""
    is_paid, count = result.tally.paid != UNASKED, len(result.stages)
    texts, bills = np.bincount(result.steps, is_paid, count), np.bincount(result.steps, costs, count)
    totals = zip(result.stages, texts.cumsum().tolist(), bills.cumsum().tolist(), strict=True)
    steps = [
        BillStep(stage, int(paid), bill)
        for at, (stage, paid, bill) in enumerate(totals)
        if texts[at] or bills[at]
    ]
    return steps + [BillStep("cheap", int(texts.sum()), float(costs.sum()) + cheap_bill)] * bool(cheap_bill)
