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
from aia.labelling.rounds import RoundsResult, disagreement_bound
from aia.paid.answers import NO_LABEL, UNASKED
from aia.paid.journal import Journal
from aia.paid.journal_file import Entry
from aia.promises.audit import Audit


def packed(result: RoundsResult) -> Entry:
    """Returns a result as JSON. An array is little-endian, compressed by zlib, and in base 64."""
    wrote: Entry = {
        "paid": _pack(result.paid != UNASKED, "?"),
        "most_disagreements": result.most_disagreements,
    }
    if (audit := result.audit) is not None:
        wrote["audit"] = {
            "guesses": _pack(audit.guesses, "<i8"),
            "texts": _pack(np.isin(np.arange(len(result.paid)), audit.texts), "?"),
            "drawn": _pack(audit.drawn, "<i8"),
            "wrong": audit.wrong,
            "most_wrong": audit.most_wrong,
        }
    return wrote | {"guesses": _pack(result.guesses, "<i8"), "confidences": _pack(result.confidences, "<f4")}


def replayed(journal: Journal, buyer: Buyer, copies: Ints) -> RoundsResult:
    """Returns a certified run's result. It asks again only where a call had failed, which can only lower the bound."""
    try:
        kept, answers = _unpacked(journal.certificate or {}, len(copies)), journal.answers
    except (ValueError, KeyError, TypeError, zlib.error) as error:
        raise AiaError(
            f'{journal.name} is damaged in a line that starts with "certified". Delete that line.'
        ) from error
    buyer.buy(np.flatnonzero(was_paid := kept.paid != UNASKED))
    paid = np.where(was_paid | (answers.labels >= 0), answers.labels, UNASKED)
    is_settled = (paid != UNASKED) & answers.settled
    bound = disagreement_bound(kept.audit, paid, lambda texts: texts[is_settled[texts]], copies)
    return replace(kept, paid=paid, most_disagreements=min(bound, kept.most_disagreements))


def _unpacked(wrote: Entry, texts: int) -> RoundsResult:
    """Reads a result back. The paid labels are the journal's, so `paid` only marks the texts that were asked."""
    paid, audit = np.where(_unpack(wrote["paid"], "?", texts), NO_LABEL, UNASKED), None
    if kept := wrote.get("audit"):
        audited, drawn = np.flatnonzero(_unpack(kept["texts"], "?", texts)), _unpack(kept["drawn"], "<i8", -1)
        guesses = _unpack(kept["guesses"], "<i8", texts)
        audit = Audit(guesses, audited, drawn, int(kept["wrong"]), int(kept["most_wrong"]))
    guesses, confidences = (
        _unpack(wrote["guesses"], "<i8", texts),
        _unpack(wrote["confidences"], "<f4", texts),
    )
    return RoundsResult(paid, guesses, confidences, audit, int(wrote["most_disagreements"]))


def _pack(array: NDArray[Any], kind: str) -> str:
    return base64.b64encode(zlib.compress(array.astype(kind).tobytes())).decode()


def _unpack(text: str, kind: str, size: int) -> NDArray[Any]:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), kind).reshape(size)
