"""Keeps what a certified run wrote, so that its replay needs no local model, which a later version may change."""

import base64
import zlib
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aia.core.arrays import Ints
from aia.core.errors import AiaError
from aia.labelling.buyer import Buyer
from aia.labelling.goals import Goals
from aia.labelling.rounds import RoundsResult
from aia.labelling.tally import LabelTally
from aia.paid.answers import UNASKED
from aia.paid.journal import Journal
from aia.paid.journal_file import Entry
from aia.promises.audit import Audit, AuditSample


def packed(result: RoundsResult) -> Entry:
    """Returns a result as JSON. An array is little-endian, compressed by zlib, and in base 64."""
    tally, audit = result.tally, result.tally.audit
    return {
        "paid": _pack(tally.paid != UNASKED, "?"),
        "guesses": _pack(audit.guesses, "<i8"),
        "confidences": _pack(result.confidences, "<f4"),
        "steps": _pack(result.steps, "<i4"),
        "stages": result.stages,
        "risk": tally.risk,
        "positive": tally.goals.positive,
        "exposure": _pack(audit.exposure, "<i4"),
        "samples": [{"drawn": _pack(own.drawn, "<i8"), "stakes": own.stakes} for own in audit.samples],
    }


def replayed(journal: Journal, buyer: Buyer, copies: Ints, goals: Goals) -> RoundsResult:
    """Returns a certified run's result. It asks again only where a call had failed, which can only help a bound."""
    wrote, answers, texts = journal.certificate or {}, journal.answers, len(copies)
    try:
        was_paid, risk = _unpack(wrote["paid"], "?", texts), float(wrote["risk"])
        samples = tuple(
            AuditSample(_unpack(own["drawn"], "<i8", -1), tuple(own["stakes"])) for own in wrote["samples"]
        )
        audit = Audit(
            _unpack(wrote["guesses"], "<i8", texts), copies, _unpack(wrote["exposure"], "<i4", texts), samples
        )
        confidences, steps = (
            _unpack(wrote["confidences"], "<f4", texts),
            _unpack(wrote["steps"], "<i4", texts),
        )
        stages, goals = list(wrote["stages"]), replace(goals, positive=wrote["positive"])
    except (ValueError, KeyError, TypeError, zlib.error) as error:
        raise AiaError(
            f'{journal.name} is damaged in a line that starts with "certified". Delete that line.'
        ) from error
    buyer.buy(np.flatnonzero(was_paid))
    # What other runs have bought since is used too, unless it is no label.
    buyer.labels = np.where(was_paid | (answers.labels >= 0), answers.labels, UNASKED)
    return RoundsResult(
        LabelTally(goals, risk, audit, buyer.labels, buyer.answered()), confidences, steps, stages
    )


def _pack(array: NDArray[Any], kind: str) -> str:
    return base64.b64encode(zlib.compress(array.astype(kind).tobytes())).decode()


def _unpack(text: str, kind: str, size: int) -> NDArray[Any]:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), kind).reshape(size)
