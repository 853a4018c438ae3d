"""Builds the paid model from the options."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from aia.core.errors import UsageError
from aia.options.labelling import AskingOptions, check_asking_options
from aia.paid import fingerprints
from aia.paid.batches.log import BatchLog
from aia.paid.batches.server import BatchServer
from aia.paid.callers import Caller
from aia.paid.callers.chat_request import ChatRequest, parse_fields, tokens_for
from aia.paid.callers.command import CommandCaller, WaveCommandCaller, command_words
from aia.paid.callers.endpoint import EndpointCaller, check_endpoint
from aia.paid.callers.function import FunctionCaller, Labeller
from aia.paid.prices import CallPrice, Prices, TokenPrice
from aia.paid.question import LabelSet, Prompt
from aia.paid.setups import CallSetup
from aia.paid.texts import Texts, digest

_CONCURRENCY, _TIMEOUT, _MAX_TOKENS = 8, 120.0, 256


@dataclass(frozen=True)
class PaidModel:
    """What a paid model is asked, how it is called and priced, and how the journal knows it."""

    labels: LabelSet
    prompt: Prompt | None
    setup: CallSetup
    prices: Prices
    concurrency: int
    connect: Callable[[], Caller]
    # With --batch the calls go in waves: to an endpoint's batch interface, or else through `connect`.
    in_waves: bool = False
    connect_for_batches: Callable[[Texts, BatchLog], BatchServer] | None = None

    @staticmethod
    def of(options: AskingOptions, labeller: Labeller | None = None) -> "PaidModel":
        check_asking_options(options, labeller is not None)
        labels = LabelSet.parse(options["labels"], options["multi_label"])
        prompt, name = None, options["model"]
        concurrency = options["concurrency"] or (_CONCURRENCY if labeller is None else 1)
        timeout = options["timeout"] or _TIMEOUT
        max_tokens = options["max_tokens"] or max(_MAX_TOKENS, tokens_for(labels) if labels.is_multi else 0)
        connect: Callable[[], Caller]
        fingerprint: Callable[[], fingerprints.Fingerprint]
        variant, in_waves, for_batches = "", bool(options["batch"]), None
        if labeller is not None:
            if not callable(labeller):
                raise UsageError("labeller must be a function from a list of texts to their labels.")
            own_name = f"function {getattr(labeller, '__qualname__', type(labeller).__qualname__)}"
            name, fingerprint = name or own_name, partial(fingerprints.of_function, labeller)
            variant = fingerprints.of_anonymous(labeller) if name == own_name else ""
            connect = partial(FunctionCaller, labeller, concurrency)
        elif options["command"] is not None:
            words = command_words(options["command"])
            name = name or f"command {digest(json.dumps(words).encode())}"  # its words may hold a key
            fingerprint = partial(fingerprints.of_command, words)
            connect = partial(CommandCaller, words, timeout)
            if in_waves:  # a wave may take a day
                connect = partial(WaveCommandCaller, words, options["timeout"] or math.inf)
        else:
            if (url := options["endpoint"]) is not None:
                check_endpoint(url)
            prompt = Prompt.read(options["prompt"], labels)
            fields, is_capped = parse_fields(options["request"]), options["max_bill"] is not None
            request = ChatRequest(
                name or "", prompt, max_tokens, fields, is_capped and options["price_out"] is not None
            )
            fingerprint = partial(fingerprints.of_endpoint, url or "", fields)
            connect = partial(EndpointCaller, url or "", request, timeout)
            for_batches = partial(BatchServer, url or "", request, timeout) if in_waves else None
        price, price_in, price_out = options["price"], options["price_in"], options["price_out"]
        # A function cannot state a cost.
        prices: Prices = CallPrice(price, is_tried=labeller is not None)
        if prompt is not None and price_in is not None and price_out is not None:
            cached = None if options["price_cached"] is None else options["price_cached"] / 1e6
            prices = TokenPrice(
                price_in / 1e6, price_out / 1e6, cached, prompt, max_tokens, request.extra_bytes
            )
        template, limit = (None, None) if prompt is None else (digest(prompt.template.encode()), max_tokens)
        is_named = options["model"] is not None
        setup = CallSetup(name or "", template, labels, limit, fingerprint, is_named, variant)
        return PaidModel(labels, prompt, setup, prices, concurrency, connect, in_waves, for_batches)
