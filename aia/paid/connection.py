"""Connects a run to its paid model, for single calls or for waves."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from aia.core.errors import UsageError
from aia.paid.batches.log import BatchLog
from aia.paid.batches.wave_calls import DirectCourier, WaveCalls
from aia.paid.calls import Calls
from aia.paid.journal import Journal
from aia.paid.paid_model import PaidModel
from aia.paid.texts import Texts


@contextmanager
def open_calls(
    paid_model: PaidModel, texts: Texts, journal: Journal, max_bill: float
) -> Iterator[Calls | WaveCalls]:
    batches = BatchLog(journal, texts)
    if paid_model.connect_for_batches is not None:
        with closing(paid_model.connect_for_batches(texts, batches)) as server:
            yield WaveCalls(server, batches, texts, paid_model, journal, max_bill)
        return
    if any(map(batches.is_awaited, batches.under_way)):
        raise UsageError.of(
            "An earlier run sent these texts as a batch that is still open, so they would be paid for twice. Add "
            "{--batch} to collect its answers, or name a new {--journal} to pay again.",
            batch=True,
        )
    with closing(paid_model.connect()) as caller:
        if paid_model.in_waves:
            yield WaveCalls(
                DirectCourier(caller, texts, journal), batches, texts, paid_model, journal, max_bill
            )
        else:
            yield Calls(caller, texts, paid_model, journal, max_bill)
