"""Counts a run's rows by label, with what the audit says of the errors among them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.labelling.goals import Goals, allowed_errors
from aia.paid.answers import NO_LABEL, UNASKED
from aia.promises.audit import Audit, Evidence

# The two sequential tests: of the positive rows that are missed, and of the rows that wrongly get that label.
MISSED, FALSE_POSITIVE = 0, 1


@dataclass(frozen=True)
class LabelTally:
    """The labels of a run at one moment, and the bounds that hold for them."""

    goals: Goals
    # The chance that any of the bounds is wrong.
    risk: float
    audit: Audit
    # For each text, what the paid model said, and whether that is final. A passing fault is not.
    paid: Ints
    is_answered: Bools

    @cached_property
    def written(self) -> Ints:
        """Each text's answer, by whichever model."""
        return np.where(self.paid == UNASKED, self.audit.guesses, self.paid)

    @cached_property
    def rows(self) -> int:
        return int(self.audit.copies.sum())

    @cached_property
    def given(self) -> Floats:
        """For each label, the rows that have it."""
        return self.by_label(self.written, self.audit.copies)

    @cached_property
    def guessed(self) -> Floats:
        """For each label, the unpaid rows that have it."""
        return self.by_label(self.written, self.audit.copies * (self.paid == UNASKED))

    def by_label(self, codes: Ints, rows: Ints) -> Floats:
        """Sums the texts' rows for each label that their answers have."""
        labels = self.goals.labels
        if labels.is_multi:
            return np.array(
                [rows[labels.has(codes, at)].sum() for at in range(len(labels.names))], np.float64
            )
        return np.bincount(codes[codes >= 0], rows[codes >= 0], len(labels.names)).astype(np.float64)

    @cached_property
    def sampled_share(self) -> float:
        """The share of the unpaid rows that the audit has seen, summed over its samples."""
        return float(self.audit.inclusion(self.is_answered).sum())

    @cached_property
    def errors(self) -> tuple[Floats, Floats]:
        """Estimates the rows that each label has missed, and those that it has wrongly got.

        Each has three rows: the estimate, and the ends of its 95% interval.
        """
        audit, labels = self.audit, self.goals.labels
        most = np.concatenate([audit.copies[~self.is_answered].sum() - self.guessed, self.guessed])
        estimates = np.outer([0, 0, 1], most)
        if self.sampled_share:
            texts = np.flatnonzero(self.is_answered & (self.paid != audit.guesses) & (audit.exposure > 0))
            paid, guessed = labels.members(self.paid[texts]), labels.members(audit.guesses[texts])
            estimates = audit.errors_left(
                texts, np.hstack([paid & ~guessed, guessed & ~paid]), self.is_answered
            )
            # A call that failed has left its row with no label, whatever the guess was.
            failed = audit.copies[~self.is_answered & (self.paid != UNASKED)].sum()
            estimates[2, : len(labels.names)] += failed
        missed, wrongly_given = np.split(estimates.clip(0, most), 2, axis=1)
        return missed, wrongly_given

    @cached_property
    def most_disagreements(self) -> int:
        """An upper bound on the rows whose label is not the paid model's."""
        audit, level = self.audit, self.goals.levels(self.risk)[0]
        is_wrong, looks = self.paid != audit.guesses, range(len(audit.samples) if level else 0)
        bounds = (self.disagreements_if(audit.most_wrong(at, is_wrong, level), at) for at in looks)
        return min(bounds, default=self.disagreements_if(self.rows))

    def disagreements_if(self, most_wrong: int, sample: int = 0) -> int:
        """Returns the most rows that disagree now, if at most so many guesses were wrong when a sample was drawn.

        Each wrong guess that has since been paid for lowers it. That is an exact count, so it costs no confidence.
        """
        audit, is_covered = self.audit, self.audit.exposure > sample
        unlabelled, unpaid = (audit.copies * (self.paid == state) for state in (NO_LABEL, UNASKED))
        corrected = audit.copies[(self.paid != audit.guesses) & self.is_answered & is_covered].sum()
        covered = min(max(most_wrong - corrected, 0), unpaid[is_covered].sum())
        return int(unlabelled.sum() + unpaid[~is_covered].sum() + covered)

    def candidates(self, test: int) -> Bools:
        """Marks the texts whose guess could be an error of this kind."""
        assert self.goals.positive_index is not None
        is_guessed = self.goals.labels.has(self.audit.guesses, self.goals.positive_index)
        return is_guessed if test == FALSE_POSITIVE else ~is_guessed

    def evidence(self, test: int) -> Evidence:
        assert self.goals.positive_index is not None
        is_positive, is_candidate = (
            self.goals.labels.has(self.paid, self.goals.positive_index),
            self.candidates(test),
        )
        is_error = is_candidate & self.is_answered & (is_positive if test == MISSED else ~is_positive)
        level = self.goals.levels(self.risk)[1 + test]
        return self.audit.evidence(test, is_error, is_candidate & ~self.is_answered, level)

    @cached_property
    def most_false_positives(self) -> int:
        assert self.goals.positive_index is not None
        return int(min(self.evidence(FALSE_POSITIVE).most_errors, self.guessed[self.goals.positive_index]))

    @cached_property
    def most_missed(self) -> int:
        """An upper bound on the positive rows that lack that label. A row whose call failed may be one."""
        copies, is_unknown = self.audit.copies, ~self.is_answered
        is_covered = self.candidates(MISSED) & (self.audit.exposure > 0)
        is_lacking = self.candidates(MISSED) | (self.paid != UNASKED)
        covered = min(self.evidence(MISSED).most_errors, copies[is_unknown & is_covered].sum())
        return int(covered + copies[is_unknown & is_lacking & ~is_covered].sum())

    @cached_property
    def certified(self) -> dict[str, tuple[int, int]]:
        """For each promise, by its option: the fewest rows that are right, and of how many."""
        counts = {}
        if self.goals.agree is not None:
            counts["agree"] = self.rows - self.most_disagreements, self.rows
        if (positive := self.goals.positive_index) is not None:
            right = int(self.given[positive]) - self.most_false_positives
            if self.goals.recall is not None:
                counts["recall"] = right, right + self.most_missed
            if self.goals.precision is not None:
                counts["precision"] = right, int(self.given[positive])
        return counts

    def holds(self, *promises: str) -> bool:
        """Returns whether these promises are certified. One that was not made holds."""
        counts = (
            (getattr(self.goals, name), *own) for name, own in self.certified.items() if name in promises
        )
        return all(rows - right <= allowed_errors(rows, share) for share, right, rows in counts)

    @property
    def all_hold(self) -> bool:
        return self.holds(*self.certified)

    def recalls(self) -> Floats:
        """Estimates each label's recall. The rows are the estimate and the ends of its interval, or NaN for none."""
        missed, wrongly_given = self.errors
        right = self.given - wrongly_given
        recalls = np.divide(right, right + missed, out=np.ones_like(right), where=right + missed > 0)
        return np.where(right[0] + missed[0] > 0, recalls[[0, 2, 1]], math.nan)

    def shares(self) -> Floats:
        """Estimates the share of the rows that the paid model would give each label, with the ends of its interval."""
        missed, wrongly_given = self.errors
        rows = self.given + missed[0] - wrongly_given[0]
        # The two kinds of error fall on different rows, so their margins add as independent ones do.
        join = np.hypot if self.sampled_share else np.add
        below = join(missed[0] - missed[1], wrongly_given[2] - wrongly_given[0])
        above = join(missed[2] - missed[0], wrongly_given[0] - wrongly_given[1])
        lowest = np.maximum(rows - below, self.given - self.guessed)
        shares: Floats = np.array([rows, lowest, rows + above]).clip(0, self.rows) / self.rows
        return shares
