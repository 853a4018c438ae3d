"""Runs `aia count` from end to end: from data and options to each label's share."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np

from aia.core.arrays import Floats
from aia.labelling.counting.groups import Grouping, Groups
from aia.labelling.counting.results import CountQuote, CountSummary, GroupSummary
from aia.labelling.counting.rounds import CountRounds, plain_sample_size
from aia.labelling.counting.sample import CountSample
from aia.labelling.job import Job, Run, check_files, open_job
from aia.labelling.results import full_bill
from aia.labelling.shares import Share
from aia.options.labelling import CountOptions, check_count_options
from aia.paid.answers import NO_LABEL, UNASKED
from aia.paid.batches.wave_calls import WaveCalls
from aia.paid.journal import Journal
from aia.paid.paid_model import PaidModel
from aia.paid.setups import COUNT_RUN
from aia.paid.texts import digest
from aia.runtime.progress import warn

# A warning says that the groups are too small to sample, if they take more calls than this and most of the rows.
_MANY_CALLS = 2000


@dataclass(frozen=True)
class CountJob:
    """A job in which each label's share is wanted to `within` either way."""

    job: Job
    within: float
    groups: Groups | None

    def quote(self) -> CountQuote:
        """Estimates how many calls the count would take."""
        whole, groups = self.job.quote(), self.groups
        sizes = np.array([whole.rows]) if groups is None else groups.rows.sum(axis=0)
        fewest, most = (min(calls, whole.texts) for calls in plain_sample_size(sizes, self.within))
        return CountQuote(
            whole.rows,
            whole.texts,
            0 if groups is None else len(sizes),
            whole.prompt,
            (fewest, most),
            (whole.bill * fewest / whole.texts, whole.bill * most / whole.texts),
            whole.bill,
        )

    def run(self) -> CountSummary:
        """Counts the labels, and goes on from the journal."""
        quote = self.quote()
        if quote.groups and quote.calls[0] > max(_MANY_CALLS, quote.texts / 2):
            warn(
                "The groups are so small that at least {:,} of the {:,} texts will be paid for. To pay less, use "
                "fewer groups or a wider {--within}.",
                quote.calls[0],
                quote.texts,
            )
        with self.job.open_journal(self._steering) as (job, journal):
            _start_as_earlier_counts(journal)
            with job.open_run(journal, "Counting") as run:
                rows = None if self.groups is None else self.groups.rows
                sample = CountSample(run.buyer, job.paid_model.labels, job.texts.copies, rows)
                CountRounds(sample, run.buyer, run.pool, self.within, run.rng).run()
                run.buyer.reveal_all()
                summary = self._summary(sample, run, journal)
                if isinstance(run.calls, WaveCalls) and not summary.is_within:
                    run.calls.end_short()
        return summary

    def _steering(self, order: tuple[str, ...]) -> str:
        job, groups = self.job, self.groups
        start, seed = None if job.start is None else job.start.digest, int(job.options["seed"])
        options = repr((order, job.paid_model.setup.max_tokens, self.within, seed, start)).encode()
        cells = () if groups is None else (groups.rows.indptr, groups.rows.indices, groups.rows.data)
        return COUNT_RUN + digest(options + b"".join(own.astype("<i8").tobytes() for own in cells))

    def _summary(self, sample: CountSample, run: Run, journal: Journal) -> CountSummary:
        texts, paid_model, answers = self.job.texts, self.job.paid_model, journal.answers
        counts, sizes, is_paid = sample.counts(), sample.sizes, answers.labels != UNASKED
        names, starts = ([], []) if self.groups is None else (self.groups.names, self.groups.starts)
        order = list(map(journal.labels.names.index, paid_model.labels.names))
        shares: Floats = np.stack(counts, axis=2)[:, order] / sizes[:, None, None]
        paid_rows, labels = is_paid @ sample.rows, paid_model.labels.values.to_pylist()
        unlabelled: Counter[str] = Counter()
        for number in np.flatnonzero(
            (sample.failed() | run.buyer.unanswerable()) & (answers.labels == NO_LABEL)
        ).tolist():
            unlabelled[answers.why[number]] += int(texts.copies[number])
        return CountSummary(
            rows=len(texts.numbers),
            paid=int(is_paid.sum()),
            bill=float(answers.costs.sum()),
            is_priced=paid_model.is_priced(answers),
            shares=[
                Share(group, label, share, (low, high))
                for at, group in [(-1, None), *enumerate(names)]
                for label, (share, low, high) in zip(labels, shares[at].tolist(), strict=True)
            ],
            within=self.within,
            reached=float((counts.margins / sizes).max()),
            is_within=not counts.exceed(self.within * sizes).any(),
            by=None if self.groups is None else self.groups.title,
            groups=[
                GroupSummary(name, None if start is None else str(start), int(sizes[at]), int(paid_rows[at]))
                for at, (name, start) in enumerate(zip(names, starts, strict=True))
            ],
            texts=len(texts),
            earlier_bill=min(run.earlier_bill, answers.bill),
            unconfirmed_bill=answers.unconfirmed,
            unpriced_calls=answers.unpriced,
            full_bill=full_bill(paid_model.prices.estimate(texts.sizes), answers.labels, answers),
            reached_max_bill=run.calls.out_of_money,
            failed_rows=int(texts.copies[sample.failed()].sum()),
            unlabelled=dict(unlabelled.most_common()),
            examples={why: words for why, words in answers.examples.items() if why in unlabelled},
            journal=journal.name,
        )


def _start_as_earlier_counts(journal: Journal) -> None:
    """Hides the answers of the counts that came just before this one, so that it draws its sample as they did.

    Where it draws their texts, those cost nothing, and are still part of a random sample. Known beforehand, they
    would stand only for their own rows.
    """
    started = journal.started
    earlier = started[: started.index(journal.run)] if journal.run in started else started
    if counts := list(takewhile(lambda run: run.is_count, reversed(earlier))):
        journal.start_as(counts[-1])


@contextmanager
def open_count_job(data: Any, options: CountOptions, paid_model: PaidModel) -> Iterator[CountJob]:
    """Checks the options and reads the data, so that every refusal comes before anything is paid."""
    within, grouping = check_count_options(options), Grouping(options)
    check_files(data, options, [("plot", options["plot"])])
    with open_job(data, options, paid_model, grouping.columns) as job:
        yield CountJob(job, within, grouping.groups(job.texts))
