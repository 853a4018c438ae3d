"""Builds the paid model from the options."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from aia.core.errors import UsageError
from aia.data.sources import Source
from aia.options.cheap import naming_cheap_options, split_options
from aia.options.declaration import Columns
from aia.options.labelling import AskingOptions, check_asking_options
from aia.paid import fingerprints, function_prints
from aia.paid.answers import Answers
from aia.paid.batches.log import BatchLog
from aia.paid.batches.server import BatchServer
from aia.paid.callers import Caller
from aia.paid.callers.chat_request import ChatRequest, parse_fields, tokens_for
from aia.paid.callers.command import CommandCaller, WaveCommandCaller, command_words
from aia.paid.callers.endpoint import EndpointCaller, cheap_key_variable, check_endpoint
from aia.paid.callers.failures import KEY_VARIABLE
from aia.paid.callers.function import FunctionCaller, Labeller
from aia.paid.prices import CallPrice, CallPricing, TokenPrice
from aia.paid.prompt import Prompt
from aia.paid.question import LabelSet
from aia.paid.sent_columns import SentColumns
from aia.paid.setups import CallSetup
from aia.paid.texts import Texts, digest

_CONCURRENCY, _TIMEOUT, _MAX_TOKENS = 8, 120.0, 256


@dataclass(frozen=True)
class PaidModel:
    """What a paid model is asked, how it is called and priced, and how the journal knows it."""

    labels: LabelSet
    prompt: Prompt | None
    setup: CallSetup
    prices: CallPricing
    concurrency: int
    connect: Callable[[], Caller]
    # With --batch the calls go in waves: to an endpoint's batch interface, or else through `connect`.
    in_waves: bool = False
    connect_for_batches: Callable[[Texts, BatchLog], BatchServer] | None = None
    # A cheaper model for the same question, whose answers help the local model.
    cheap: "PaidModel | None" = None

    @staticmethod
    def of(
        options: AskingOptions, labeller: Labeller | None = None, cheap_labeller: Labeller | None = None
    ) -> "PaidModel":
        for name, function in (("labeller", labeller), ("cheap_labeller", cheap_labeller)):
            if function is not None and not callable(function):
                raise UsageError(f"{name} must be a function from a list of texts to their labels.")
        dear, cheap = split_options(options, labeller is not None, cheap_labeller is not None)
        check_asking_options(dear, labeller is not None)
        labels = LabelSet.parse(options["labels"], options["multi_label"])
        prompt = Prompt.read(options["prompt"], labels)
        model = _built(dear, labeller, prompt)
        if cheap is None:
            return model
        with naming_cheap_options():
            check_asking_options(cheap, cheap_labeller is not None)
            return replace(model, cheap=_built(cheap, cheap_labeller, prompt, dear))

    def sent_columns(self, source: Source, text: Columns) -> SentColumns:
        """Finds the columns to send. The cheap model's prompt adds none, as that would make other texts of the rows."""
        if self.prompt is None and self.cheap is not None:
            return SentColumns.find(source, text, self.cheap.prompt, may_add=False)
        return SentColumns.find(source, text, self.prompt, may_add=True)

    def reordered(self, order: tuple[str, ...]) -> "PaidModel":
        """Returns the model with its answers coded by another order of the labels. The prompt keeps the given one."""
        cheap = self.cheap and self.cheap.reordered(order)
        return replace(self, labels=replace(self.labels, names=order), cheap=cheap)

    def is_priced(self, answers: Answers) -> bool:
        """Tells whether the bill for these answers is in money. With no price given or reported, it counts calls."""
        return self.prices.is_given or answers.is_in_money


def _built(
    options: AskingOptions, labeller: Labeller | None, prompt: Prompt, dear: AskingOptions | None = None
) -> PaidModel:
    """Builds one model. The cheap one is also given the options of the `dear` one."""
    labels, name, in_waves = prompt.labels, options["model"], bool(options["batch"])
    concurrency = options["concurrency"] or (_CONCURRENCY if labeller is None else 1)
    timeout = options["timeout"] or _TIMEOUT
    connect: Callable[[], Caller]
    fingerprint: Callable[[], fingerprints.Fingerprint]
    variant, request, for_batches = "", None, None
    if labeller is not None:
        own_name = f"function {getattr(labeller, '__qualname__', type(labeller).__qualname__)}"
        name, fingerprint = name or own_name, partial(function_prints.of_function, labeller)
        variant = function_prints.of_anonymous(labeller) if name == own_name else ""
        if dear is not None and variant:  # a job's cheap models share one journal, which knows them by name
            name += f" {variant}"
        connect = partial(FunctionCaller, labeller, concurrency)
    elif options["command"] is not None:
        words = command_words(options["command"])
        name = name or f"command {digest(json.dumps(words).encode())}"  # its words may hold a key
        fingerprint = partial(fingerprints.of_command, words)
        connect = partial(CommandCaller, words, timeout)
        if in_waves:  # a wave may take a day
            connect = partial(WaveCommandCaller, words, options["timeout"] or math.inf)
    else:
        if options["endpoint"] is not None:
            check_endpoint(options["endpoint"])
        url, request = options["endpoint"] or "", _request(options, prompt)
        key_variable = KEY_VARIABLE if dear is None else cheap_key_variable(url, dear["endpoint"] or "")
        fingerprint = partial(fingerprints.of_endpoint, url, request.fields)
        connect = partial(EndpointCaller, url, request, timeout, key_variable)
        for_batches = partial(BatchServer, url, request, timeout) if in_waves else None
    setup = CallSetup(
        model=name or "",
        prompt=None if request is None else digest(prompt.template.encode()),
        labels=labels,
        max_tokens=None if request is None else request.max_tokens,
        fingerprint=fingerprint,
        is_named=options["model"] is not None,
        variant=variant,
        is_cheap=dear is not None,
    )
    prices = _prices(options, request, is_function=labeller is not None, is_cheap=dear is not None)
    own_prompt = None if request is None else prompt
    return PaidModel(labels, own_prompt, setup, prices, concurrency, connect, in_waves, for_batches)


def _request(options: AskingOptions, prompt: Prompt) -> ChatRequest:
    usual = max(_MAX_TOKENS, tokens_for(prompt.labels)) if prompt.labels.is_multi else _MAX_TOKENS
    needs_limit = options["max_bill"] is not None and options["price_out"] is not None
    fields = parse_fields(options["request"])
    return ChatRequest(options["model"] or "", prompt, options["max_tokens"] or usual, fields, needs_limit)


def _prices(
    options: AskingOptions, request: ChatRequest | None, is_function: bool, is_cheap: bool
) -> CallPricing:
    price_in, price_out, cached = options["price_in"], options["price_out"], options["price_cached"]
    if request is None or price_in is None or price_out is None:
        return CallPrice(options["price"], is_tried=is_function)  # a function cannot state a cost
    if is_cheap:  # it has no price for cached tokens, which its warning would ask for
        cached = price_in
    of_cached = None if cached is None else cached / 1e6
    return TokenPrice(
        price_in / 1e6, price_out / 1e6, of_cached, request.prompt, request.max_tokens, request.extra_bytes
    )
