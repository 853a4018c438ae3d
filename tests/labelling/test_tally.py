import numpy as np
import pytest

from aia.labelling.goals import Goals
from aia.labelling.tally import LabelTally
from aia.paid.answers import NO_LABEL, UNASKED
from aia.paid.question import LabelSet
from aia.promises.audit import Audit, AuditSample

LABELS = LabelSet.parse("common,rare")


def tally_of(goals, guesses, paid, copies=None, drawn=None, failed=()):
    copies = np.ones(len(paid), int) if copies is None else np.array(copies)
    audit, is_answered = Audit.of(np.array(guesses), copies), np.array(paid) != UNASKED
    if drawn is not None:
        audit = audit.with_sample(np.arange(len(paid)), AuditSample(np.array(drawn), (0.9, 0.9)))
    is_answered[list(failed)] = False
    return LabelTally(goals, 0.05, audit, np.array(paid), is_answered)


def test_what_counts_against_the_agreement():
    # Text 2 timed out, which does not show that its guess was wrong.
    paid = [1, NO_LABEL, NO_LABEL, 0, UNASKED]
    tally = tally_of(Goals(LABELS), [0] * 5, paid, [5, 3, 2, 1, 100], drawn=[0, 1], failed=[2])
    assert tally.disagreements_if(20) == 20 - 5 - 3 + 3 + 2
    assert tally.disagreements_if(111) == 100 + 3 + 2


def test_with_no_audit_every_unpaid_row_counts_against_recall_and_precision():
    goals = Goals(LABELS, None, 0.5, 0.5, "rare")
    # Paid positives; guessed positives; guessed negatives; a refusal; and a call that failed, which may be positive.
    paid = [1, UNASKED, UNASKED, NO_LABEL, NO_LABEL]
    tally = tally_of(goals, [1, 1, 0, 0, 1], paid, [20, 10, 7, 100, 3], failed=[4])
    assert tally.certified == {"recall": (20, 20 + 7 + 3), "precision": (20, 30)}
    assert tally.shares()[:, 1] * 140 == pytest.approx([30, 20, 40])


@pytest.mark.parametrize(
    "goals",
    [Goals(LABELS), Goals(LABELS, 0.9, 0.9, 0.9, "rare"), Goals(LABELS, None, None, 0.9, "rare")],
)
def test_the_promises_share_one_risk(goals):
    assert sum(goals.levels(0.05)) == pytest.approx(0.05)


def test_the_intervals_cover_a_rare_labels_recall_and_share():
    rng, rows, covered, widths = np.random.default_rng(0), np.arange(2000), np.zeros(2), []
    truth = (rows < 100).astype(int)
    guesses = np.where(rows < 30, 0, np.where(rows >= 1990, 1, truth))
    for _ in range(60):
        paid, drawn = np.full(2000, UNASKED), rng.permutation(2000)[:150]
        paid[drawn] = truth[drawn]
        tally = tally_of(Goals(LABELS), guesses, paid, drawn=drawn)
        (_, low, high), (_, least, most) = tally.recalls()[:, 1], tally.shares()[:, 1]
        covered += low <= tally.written[:100].mean() <= high, least <= 0.05 <= most
        widths.append((high - low, most - least))
    assert covered.min() >= 57
    assert (np.mean(widths, axis=0) < [0.8, 0.08]).all()  # from 0 to 1 would cover too
