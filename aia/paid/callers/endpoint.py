"""A paid model behind an OpenAI-compatible server."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from threading import Thread
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from aia.core.errors import UsageError
from aia.core.wording import option
from aia.paid.callers import Deliver, Reply, failures, key_in
from aia.paid.callers.chat_request import ChatRequest
from aia.paid.callers.chat_response import read_response
from aia.paid.callers.failures import CHEAP_KEY_VARIABLE, KEY_VARIABLE
from aia.runtime.extras import require

# A rejection that names no field may be about one text. Plainer requests are tried on this many texts.
_BLIND_SEARCHES = 2
_SECONDS_TO_CONNECT = 30


def check_endpoint(url: str) -> None:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return
    raise UsageError.of("{--endpoint} needs a URL that starts with http:// or https://.")


def cheap_key_variable(url: str, dear_url: str) -> str:
    """Names the variable with a cheap endpoint's key. The dear endpoint's key goes to no other server."""
    cheap, dear = ((parts.scheme, parts.hostname, parts.port) for parts in map(urlsplit, (url, dear_url)))
    return KEY_VARIABLE if cheap == dear and not key_in(CHEAP_KEY_VARIABLE) else CHEAP_KEY_VARIABLE


def client_options(url: str, timeout: float, key_variable: str = KEY_VARIABLE) -> dict[str, Any]:
    """Returns the arguments of an `openai` client for an endpoint."""
    key, parts = key_in(key_variable), urlsplit(url)
    if not (key.isascii() and key.isprintable()):
        raise UsageError(
            f"{key_variable} holds a character that cannot be part of a key. Copy the key again."
        )
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return {
        "base_url": parts._replace(path=path, query="", fragment="").geturl(),
        "default_query": dict(parse_qsl(parts.query, keep_blank_values=True)),
        "api_key": key or "unset",  # a local server needs none, but the client does
        "timeout": timeout,
        # The client would repeat a call that timed out, unseen, and that may be paid for twice.
        "max_retries": 0,
    }


class EndpointCaller:
    """Makes each call a chat completion. They run in an event loop, where a deadline can end one at any point."""

    texts_in_a_call = 1

    def __init__(self, url: str, request: ChatRequest, timeout: float, key_variable: str) -> None:
        self._openai = require("openai", "openai", option("endpoint"))
        # Connecting gives up before the deadline does, since a call that was never sent cannot have been charged.
        limits = self._openai.Timeout(None, connect=min(0.9 * timeout, _SECONDS_TO_CONNECT))
        self._client = self._openai.AsyncOpenAI(
            **client_options(url, timeout, key_variable) | {"timeout": limits}
        )
        self._completions = self._client.chat.completions.with_raw_response
        self._timeout, self._key_variable = timeout, key_variable
        # The request as far as the server is known to take it.
        self.request = request
        self._searching, self._searches_left = asyncio.Lock(), _BLIND_SEARCHES
        self._found_blindly: list[ChatRequest] = []
        # Some servers take a schema and then say nothing. This counts empty replies by text, until one has a label.
        self._empty_replies: Counter[str] | None = Counter()
        self._plain_text_works = False
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def ask(self, texts: Mapping[int, str], deliver: Deliver) -> None:
        [(number, text)] = texts.items()

        async def call() -> None:
            try:
                reply = await self._reply(text)
            except Exception as error:  # a call that is never delivered would be waited for without end
                reply = Reply(type(error).__name__, failures.NO_COMPLETION)
            deliver(number, reply)

        asyncio.run_coroutine_threadsafe(call(), self._loop)

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._end_calls(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _end_calls(self) -> None:
        calls = asyncio.all_tasks() - {asyncio.current_task()}
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)
        await self._client.close()
        await self._loop.shutdown_asyncgens()

    async def _reply(self, text: str) -> Reply:
        """Asks about a text. One that has twice got an empty reply is asked for plain text."""
        empty, plain_text_worked = self._empty_replies, self._plain_text_works
        if empty is not None and empty[text] >= 2:
            reply = await self._send(replace(self.request, is_structured=False), text)
            self._plain_text_works |= reply.failure is None
            return reply
        reply = await self._accepted_reply(text)
        if reply.failure is None:
            self._empty_replies = None
        elif reply.failure is failures.EMPTY and self._empty_replies is not None:
            self._empty_replies[text] += 1
            if plain_text_worked:  # so it was no passing fault
                self.request = replace(self.request, is_structured=False)
        return reply

    async def _accepted_reply(self, text: str) -> Reply:
        """Sends the request, and gives up those of its fields that the server turns out to reject."""
        first = request = self.request
        reply = await self._send(request, text)
        while _may_be_about_a_field(reply) and (plainer := request.without_named(reply.words)):
            request, reply = plainer, await self._send(plainer, text)
        if reply.charged:
            self._searches_left = 0
            if request != first:
                self.request = request
        elif _may_be_about_a_field(reply):
            async with self._searching:
                if self._searches_left:
                    return await self._search(text, request) or reply
            if self.request not in (first, request):
                return await self._accepted_reply(text)
        return reply

    async def _search(self, text: str, rejected: ChatRequest) -> Reply | None:
        """Tries requests with fewer fields. One is adopted only once it has worked for two texts, in case of luck."""
        for request in (rejected, *rejected.plainer()):
            reply = await self._send(request, text)
            if _may_be_about_a_field(reply):
                if self._searches_left:
                    continue
                return None  # another call has been answered meanwhile
            if reply.charged and self._searches_left:
                if request == rejected or request in self._found_blindly:
                    self.request, self._searches_left = request, 0
                self._found_blindly.append(request)
            return reply
        self._searches_left = max(0, self._searches_left - 1)
        return None

    async def _send(self, request: ChatRequest, text: str) -> Reply:
        body = request.body(text)
        try:
            async with asyncio.timeout(self._timeout):
                response = await self._completions.create(
                    model=body.pop("model"), messages=body.pop("messages"), extra_body=body
                )
        except self._openai.APIStatusError as error:
            response = error.response
        except TimeoutError:
            return Reply("", failures.TIMED_OUT)
        except self._openai.APIConnectionError as error:
            cause = error.__cause__
            if type(cause).__name__ in ("ConnectError", "ProxyError"):
                return Reply(str(cause), failures.UNREACHABLE)
            if isinstance(error, self._openai.APITimeoutError):
                return Reply("it accepts no connection", failures.UNREACHABLE)
            return Reply("", failures.BROKEN_OFF)
        reply = read_response(response.status_code, response.text, text, response.headers)
        variable = self._key_variable
        if reply.failure is failures.BAD_KEY:  # servers quote the key here, in part or whole
            words = f"HTTP {response.status_code}" if key_in(variable) else f"{variable} is not set"
            reply = replace(reply, words=words)
        if variable != KEY_VARIABLE and reply.failure in (failures.BAD_KEY, failures.FORBIDDEN):
            reply = replace(reply, failure=replace(reply.failure, advice=f"Check {variable}."))
        return reply


def _may_be_about_a_field(reply: Reply) -> bool:
    """Returns whether a plainer request might work. Some servers fail on a field that they do not know."""
    if reply.tokens or reply.cost:  # it was paid for, so it must reach the bill before anything is sent again
        return False
    if reply.failure in (failures.SERVER_FAILED, failures.NOT_FOUND):
        return reply.words.startswith(("HTTP 500", "HTTP 501")) or "parameter" in reply.words
    return reply.failure is failures.REJECTED
