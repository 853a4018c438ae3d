"""A server's batch interface: a file of requests is uploaded, run within a day, and answered in other files."""

import json
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from aia.core.errors import AiaError, UsageError
from aia.core.wording import message, option
from aia.paid.answers import Charge
from aia.paid.batches.log import BatchLog, SentBatch
from aia.paid.callers import Reply, failures, quotable
from aia.paid.callers.chat_request import ChatRequest
from aia.paid.callers.chat_response import read_response
from aia.paid.callers.endpoint import client_options
from aia.paid.callers.failures import KEY_VARIABLE, Meaning
from aia.paid.texts import Texts
from aia.runtime.atomic import write_errors
from aia.runtime.extras import require
from aia.runtime.progress import log

# OpenAI takes 50,000 lines and 200 MB in a file. It used to take 100 MB, and servers that copy it may still.
_MOST_LINES, _MOST_BYTES = 50_000, 100_000_000
_PATH = "/v1/chat/completions"
_ENDINGS = {
    "completed": failures.UNANSWERED,
    "expired": failures.EXPIRED,
    "failed": failures.BATCH_FAILED,
    "cancelled": failures.CANCELLED,
}
# The pause between two looks at a batch grows by half each time.
_FIRST_WAIT, _LONGEST_WAIT = 0.2, 60.0
# The failed looks in a row that stop the run, after about ten minutes, and the tries of any other request.
_MOST_FAILED_LOOKS, _TRIES = 24, 3
_NO_SUCH_PATH = (404, 405, 501)
# A batch that is refused in such words is too large for the account's queue. It is halved, down to this many texts.
_NO_ROOM = re.compile(r"queue|(token|request).limit|too (many (tokens|lines)|large)", re.IGNORECASE)
_SMALLEST_PART = 8


class BatchServer:
    """Sends each wave as batches. Every step is in the journal before it is taken, so none is taken twice."""

    def __init__(
        self, url: str, request: ChatRequest, timeout: float, texts: Texts, batches: BatchLog
    ) -> None:
        self._openai = require("openai", "openai", option("endpoint"))
        # A request that creates something is never repeated unseen. Any other may be.
        self._creator = self._openai.OpenAI(**client_options(url, timeout))
        self._client = self._creator.with_options(max_retries=_TRIES - 1)
        self._texts, self._log, self.has_adapted = texts, batches, False
        self._request = replace(request, **batches.request)
        if self._request.limit is None and request.needs_limit:
            self._request = request
        # The texts of this wave that wait for room in the server's queue, and how many it is given at once.
        self._unsent: list[int] = []
        self._part_size = sys.maxsize

    def close(self) -> None:
        self._creator.close()

    def pick_up(self) -> None:
        with self._errors():
            for batch in self._log.batches.values():
                if batch.id is None and not batch.is_done and not self._find(batch):
                    if batch.is_foreign:  # its own job may be creating it right now
                        batch.is_read = True
                    else:
                        self._log.note(batch, done=True)
                if batch.is_done and not batch.is_deleted:
                    self._delete(batch)

    def send(self, if_lost: dict[int, Charge]) -> None:
        self._unsent, self._part_size = list(if_lost), sys.maxsize
        self._send_part()

    def replies(self) -> Iterator[tuple[int, Reply]]:
        self.has_adapted, sent = False, self._request
        while self._log.under_way or self._unsent:
            if not self._log.under_way:
                self._send_part()
            for batch in self._log.under_way:
                yield from self._collect(batch, may_adapt=self._request == sent)

    def _send_part(self) -> None:
        """Sends as many of the wave's texts as the queue may take, in batches that run side by side."""
        room = self._part_size
        while room and self._unsent:
            with write_errors(tempfile.gettempdir()), tempfile.TemporaryFile() as file:
                count = 0
                for line in map(self._line, self._unsent[: min(room, _MOST_LINES)]):
                    if count and file.tell() + len(line) > _MOST_BYTES:
                        break
                    file.write(line)
                    count += 1
                batch, room = self._log.new_batch(self._unsent[:count]), room - count
                del self._unsent[:count]
                with self._errors():
                    try:
                        self._submit(batch, file)
                    except self._openai.APIStatusError as error:
                        if not (batch.is_done and self._puts_back(batch, error.response.text)):
                            raise
                        return

    def _puts_back(self, batch: SentBatch, complaint: str) -> bool:
        """Keeps a refused batch's texts for smaller batches, if its size was at fault. Returns whether it was."""
        if len(batch.numbers) <= _SMALLEST_PART or batch not in self._log.current:
            return False
        if not _NO_ROOM.search(complaint):
            return False
        self._log.note(batch, done=True, refused=True)
        self._unsent[:0] = batch.numbers
        self._part_size = min(self._part_size, (len(batch.numbers) + 1) // 2)
        log.info(f"The server's queue is too small, so the texts are sent {self._part_size:,} at a time.")
        return True

    def _collect(self, batch: SentBatch, may_adapt: bool) -> Iterator[tuple[int, Reply]]:
        """Waits for a batch, yields its replies, and then deletes its files."""
        with self._errors():
            if (found := self._wait_for(batch)) is None:
                self._log.note_read(batch, done=False)
                return
            has_not_run = found.status == "failed" and not (found.output_file_id or found.error_file_id)
            if has_not_run and self._puts_back(batch, _unanswered(found).words):
                self._delete(batch, found)
                return
            replies = self._read(batch, found)
        yield from replies.items()
        if may_adapt:
            self._adapt(list(replies.values()))
        if found.status in ("failed", "cancelled"):  # the rest of the wave is left to a later one
            unsent, self._unsent = self._unsent, []
            yield from dict.fromkeys(unsent, _unanswered(found)).items()
        state = {name: getattr(self._request, name) for name in ("is_structured", "has_temperature", "limit")}
        self._log.note_read(batch, done=not batch.has_others, request=state)
        if batch.is_done:
            self._delete(batch, found)

    def _line(self, number: int) -> bytes:
        name, body = self._texts.digests[number].decode(), self._request.body(self._texts[number])
        return json.dumps({"custom_id": name, "method": "POST", "url": _PATH, "body": body}).encode() + b"\n"

    def _submit(self, batch: SentBatch, file: Any) -> None:
        """Uploads the file and creates its batch. A failure leaves nothing on the server, unless it may have worked."""
        for attempt in range(1, _TRIES + 1):
            try:
                if batch.file is None:
                    file.seek(0)
                    uploaded = self._creator.files.create(file=(_file_name(batch), file), purpose="batch")
                    self._log.note(batch, file=_id_of(uploaded))
                created = self._creator.batches.create(
                    input_file_id=batch.file, endpoint=_PATH, completion_window="24h"
                )
                self._log.note(batch, id=_id_of(created))
                return
            except self._openai.APIStatusError as error:
                status = error.status_code
                is_unclear = (status >= 500 or status == 408) and status not in _NO_SUCH_PATH
                if is_unclear or status == 429:
                    time.sleep(_FIRST_WAIT * 4**attempt)
                if is_unclear and self._find(batch):
                    return
                if is_unclear and batch.file is None:
                    self._delete_by_name(batch)
                if attempt == _TRIES or not (is_unclear or status == 429):
                    self._log.note(batch, done=True)
                    self._delete(batch)
                    if status in _NO_SUCH_PATH:
                        raise _no_interface(f"HTTP {status}") from None
                    raise

    def _find(self, batch: SentBatch) -> bool:
        """Looks for a batch that may have been created although its id never reached the journal."""
        if batch.file is None:
            return False
        try:
            found = next(
                (own for own in self._client.batches.list(limit=100) if own.input_file_id == batch.file), None
            )
        except self._openai.APIStatusError as error:
            if error.status_code not in _NO_SUCH_PATH:
                raise
            raise AiaError(
                "The server does not list its batches, so aia cannot tell whether a batch was created from the file "
                f"{quotable(batch.file)}. If none was, delete the journal's lines that name {batch.name}."
            ) from None
        if found is not None:
            self._log.note(batch, id=_id_of(found))
        return found is not None

    def _wait_for(self, batch: SentBatch) -> Any:
        """Returns a batch once it has ended, or None if it is another job's and the server does not know it."""
        wait, failed_looks = _FIRST_WAIT, 0
        while True:
            try:
                found, failed_looks = self._creator.batches.retrieve(batch.id), 0
                if found.status in _ENDINGS:
                    return found
            except self._openai.APIError as error:
                status, failed_looks = getattr(error, "status_code", 500), failed_looks + 1
                if status == 404 and failed_looks >= _TRIES:
                    if batch.is_foreign:
                        log.warning(f"The server does not know {batch.name}, which another job has sent.")
                        return None
                    raise AiaError.of(
                        "The server does not know the batch {}. Use the {--endpoint} and {} that sent it. If it is "
                        "lost for good, delete the journal's lines that name {}.",
                        quotable(str(batch.id)),
                        KEY_VARIABLE,
                        batch.name,
                    ) from None
                if failed_looks >= _MOST_FAILED_LOOKS or (status < 500 and status not in (404, 408, 429)):
                    raise
            time.sleep(wait)
            wait = min(1.5 * wait, _LONGEST_WAIT)

    def _read(self, batch: SentBatch, found: Any) -> dict[int, Reply]:
        """Gives every text a reply, from the output file, the error file, or the way in which the batch ended."""
        unanswered = _unanswered(found)
        replies: dict[int, Reply | None] = dict.fromkeys(batch.numbers)
        for file in filter(None, [found.output_file_id, found.error_file_id]):
            try:
                lines = self._client.files.content(file).content.splitlines()
            except self._openai.NotFoundError:  # they have expired, or another job has read and deleted them
                self._log.take_late_answers(batch)
                lines, unanswered = [], Reply("its results are gone", failures.UNANSWERED)
            for line in lines:
                with suppress(ValueError, LookupError, TypeError, AttributeError):
                    result = json.loads(line)
                    number = self._texts.number_of(result["custom_id"])
                    if number is not None and ((known := replies[number]) is None or known.failure):
                        replies[number] = _read_line(result, self._texts[number], unanswered)
        return {number: reply or unanswered for number, reply in replies.items()}

    def _adapt(self, replies: list[Reply]) -> None:
        """Gives up a field of the request, if the server has rejected a whole batch for what may be that."""
        kinds = (failures.REJECTED, failures.BATCH_FAILED)
        rejections = [reply for reply in replies if reply.failure in kinds]
        if rejections and all(reply.failure for reply in replies):
            plainer = self._request.without_named(rejections[0].words)
            if plainer is None and not self._log.has_worked and rejections[0].failure is failures.REJECTED:
                plainer = replace(self._request, is_structured=False)
            if plainer is not None and plainer.settings != self._request.settings:
                self._request, self.has_adapted = plainer, True

    def _delete(self, batch: SentBatch, found: Any = None) -> None:
        """Deletes a batch's files, which hold the user's texts. If that fails, the next run tries again."""
        try:
            if batch.file is None:
                self._delete_by_name(batch)
            if found is None and batch.id is not None:
                with suppress(self._openai.NotFoundError):
                    found = self._client.batches.retrieve(batch.id)
            results = [] if found is None else [found.output_file_id, found.error_file_id]
            for file in filter(None, [batch.file, *results]):
                with suppress(self._openai.NotFoundError):
                    self._client.files.delete(file)
        except self._openai.APIError as error:
            said = quotable(self._reply_to(error).words)
            log.warning(f"The server still has the files of {batch.name}, with your texts ({said}).")
        else:
            self._log.note(batch, deleted=True)

    def _delete_by_name(self, batch: SentBatch) -> None:
        """Deletes a file whose upload may have worked although its id never reached the journal."""
        with suppress(self._openai.APIStatusError):
            for file in list(self._client.files.list(purpose="batch")):
                if file.filename == _file_name(batch):
                    self._client.files.delete(file.id)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except self._openai.APIError as error:
            reply = self._reply_to(error)
            failure = reply.failure or failures.REJECTED
            if failure.meaning is Meaning.TEXT:
                failure = failures.BATCH_FAILED
            raise AiaError.of(
                "A request to the batch interface failed: {} ({}). {}",
                failure.why,
                quotable(reply.words),
                failure.advice,
            ) from None

    def _reply_to(self, error: Any) -> Reply:
        if not isinstance(error, self._openai.APIStatusError):
            is_late = isinstance(error, self._openai.APITimeoutError)
            return Reply(
                str(error.__cause__ or error), failures.TIMED_OUT if is_late else failures.UNREACHABLE
            )
        reply = read_response(error.status_code, error.response.text, "")
        # Servers quote the key here, in part or whole.
        return (
            replace(reply, words=f"HTTP {error.status_code}") if reply.failure is failures.BAD_KEY else reply
        )


def _file_name(batch: SentBatch) -> str:
    return f"{batch.name}.jsonl"


def _id_of(created: Any) -> str:
    if not isinstance(name := getattr(created, "id", None), str):
        raise _no_interface("its response has no id")
    return name


def _no_interface(words: str) -> UsageError:
    advice = message("Leave out {--batch}, or check {--endpoint}, which often ends in /v1.", batch=True)
    return UsageError.of("The server has no batch interface ({}). {}", words, advice)


def _unanswered(found: Any) -> Reply:
    """Gives the reply of a text that a batch has ended without."""
    errors = getattr(getattr(found, "errors", None), "data", None) or []
    if found.status != "failed" or not errors:
        return Reply("", _ENDINGS[found.status])
    error = {"code": errors[0].code, "message": errors[0].message, "param": errors[0].param}
    reply = read_response(400, {"error": error}, "")
    is_set_up = reply.failure is not None and reply.failure.meaning is Meaning.SETUP
    return Reply(
        reply.words.removeprefix("HTTP 400: "), reply.failure if is_set_up else failures.BATCH_FAILED
    )


def _read_line(result: dict[str, Any], text: str, unanswered: Reply) -> Reply:
    """Reads one result. An error is in its response, or beside it if the request never ran."""
    response, error = result.get("response") or {}, result.get("error")
    if response.get("body"):
        return read_response(int(response.get("status_code") or 200), response["body"], text)
    if not error or (isinstance(error, dict) and str(error.get("code")).startswith("batch_")):
        return unanswered
    return read_response(int(response.get("status_code") or 400), {"error": error}, text)
