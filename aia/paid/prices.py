"""What a call costs: one price for any call, or a price for each token."""

import math
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.wording import message
from aia.paid.answers import COUNTED, STATED, Answers, Charge
from aia.paid.callers import Reply, Tokens
from aia.paid.callers.failures import FILTERED, TOO_LONG
from aia.paid.prompt import Prompt
from aia.runtime.progress import log

_BYTES_IN_A_TOKEN = 4
# The tokens that a server adds around a message: usually, and at most.
_FRAME_TOKENS, _MOST_FRAME_TOKENS = 8, 128
_REPLY_TOKENS = 3
_NO_TOKENS = "The server does not report its tokens, so the bill counts the most that each call can cost."
_NO_CACHED_PRICE = message(
    "The server reused cached prompt tokens, and the bill counts them at {--price-in}. They often cost far less, so "
    "give their price as {--price-cached}."
)


class CallPricing(Protocol):
    """Prices the calls of one model. A size is the bytes that a text adds to the prompt."""

    # Whether a reply has shown how stated costs compare with the prices.
    is_tried: bool

    @property
    def is_given(self) -> bool:
        """Whether the user has given a price."""

    def estimate(self, sizes: Ints) -> Floats:
        """Returns the likely cost of each call, by the given prices alone."""

    def at_most(self, size: int) -> float:
        """Returns the most that a call can cost."""

    def margin(self, sizes: Ints) -> float:
        """Returns by how much a call's bound usually exceeds its cost. Runs plan with it, so it must not change."""

    def unanswered(self, size: int) -> Charge:
        """Returns the charge for a call whose reply has not come."""

    def charge(self, reply: Reply, size: int) -> Charge:
        """Returns a call's real cost. A cost that its reply states wins over any price."""

    def note(self, cost: float, size: int) -> None:
        """Raises the bound, if a real cost has shown it to be too low."""


def note_earlier_costs(prices: CallPricing, answers: Answers, sizes: Ints) -> None:
    """Tells the prices what earlier calls have cost, so that their bound holds from the first call."""
    for number in np.flatnonzero(answers.settled & ~answers.delayed & (answers.costs > 0)).tolist():
        prices.note(float(answers.costs[number]), int(sizes[number]))


@dataclass
class CallPrice:
    """One price for any call. With none given, calls are counted as 1 each, unless their costs are stated."""

    given: float | None
    is_tried: bool = False
    # The range of the costs seen so far.
    lowest: float = np.inf
    highest: float = 0.0

    @property
    def is_given(self) -> bool:
        return self.given is not None

    def estimate(self, sizes: Ints) -> Floats:
        return np.full(len(sizes), self._usual)

    def at_most(self, size: int) -> float:
        if self.highest <= self._usual:
            return self._usual
        return self.highest * (1 if self.lowest == self.highest else 2)

    def margin(self, sizes: Ints) -> float:
        return 0.0

    def unanswered(self, size: int) -> Charge:
        return Charge(0.0, self.at_most(size), self._basis)

    def charge(self, reply: Reply, size: int) -> Charge:
        if not reply.charged:
            return self.unanswered(size) if reply.charged is None else Charge()
        self.is_tried = True
        if reply.cost is None:
            return Charge(self._usual, basis=self._basis)
        self.note(reply.cost, size)
        return Charge(reply.cost, basis=STATED)

    def note(self, cost: float, size: int) -> None:
        self.lowest, self.highest = min(self.lowest, cost), max(self.highest, cost)

    @property
    def _usual(self) -> float:
        return 1.0 if self.given is None else self.given

    @property
    def _basis(self) -> str:
        return COUNTED if self.given is None else ""


@dataclass
class TokenPrice:
    """A price for each token of the prompt and of the reply. A token is never less than a byte."""

    of_prompt: float
    of_reply: float
    of_cached: float | None
    prompt: Prompt
    max_tokens: int
    # The size of the request's other fields that a server may charge for as prompt.
    extra_bytes: int
    is_tried: bool = False
    # The highest ratio so far of a stated cost to the one by these prices, and of a prompt's tokens to its bytes.
    markup: float = 1.0
    tokens_in_a_byte: float = 0.0
    # The most by which a call has gone beyond what it should have been able to cost.
    excess: float = 0.0
    warned: set[str] = field(default_factory=set)
    is_given = True

    def estimate(self, sizes: Ints) -> Floats:
        tokens = (self.prompt.own_bytes + sizes) / _BYTES_IN_A_TOKEN + _FRAME_TOKENS
        costs: Floats = tokens * self.of_prompt + _REPLY_TOKENS * self.of_reply
        return costs

    def at_most(self, size: int) -> float:
        return self._prompt_at_most(size) + self.markup * self.max_tokens * self.of_reply + self.excess

    def margin(self, sizes: Ints) -> float:
        tokens = self._bytes(math.ceil(sizes.mean())) + _MOST_FRAME_TOKENS
        most = len(sizes) * (tokens * self.of_prompt + self.max_tokens * self.of_reply)
        return max(0.0, most - float(self.estimate(sizes).sum())) / len(sizes)

    def unanswered(self, size: int) -> Charge:
        return Charge(0.0, self.at_most(size))

    def charge(self, reply: Reply, size: int) -> Charge:
        if reply.cost is None and reply.tokens is None:
            return self._charge_unreported(reply, size)
        self.is_tried, listed = True, 0.0
        if (tokens := reply.tokens) is not None:
            listed = self._listed(tokens)
            self.tokens_in_a_byte = max(self.tokens_in_a_byte, tokens.prompt / self._bytes(size))
            if reply.cost is None and tokens.cached and self.of_cached is None:
                self._warn_once(_NO_CACHED_PRICE)
            if reply.cost is not None and listed:
                self.markup = max(self.markup, reply.cost / listed)
        charge = Charge(listed) if reply.cost is None else Charge(reply.cost, basis=STATED)
        self.note(charge.cost, size)
        return charge

    def note(self, cost: float, size: int) -> None:
        self.excess += max(0.0, cost - self.at_most(size))

    def _charge_unreported(self, reply: Reply, size: int) -> Charge:
        """Charges for a reply with no usage. A failure that is charged for has cost its prompt, and perhaps more."""
        if reply.failure is None:
            self._warn_once(_NO_TOKENS)
            self.is_tried = True
            return Charge(self.at_most(size))
        if reply.charged is False:
            return Charge()
        made_no_reply = reply.failure.why in (FILTERED.why, TOO_LONG.why)
        most = self._prompt_at_most(size) if made_no_reply else self.at_most(size)
        tokens = self._bytes(size) * (self.tokens_in_a_byte or 1 / _BYTES_IN_A_TOKEN)
        cost = min(most, self.markup * tokens * self.of_prompt) if reply.charged else 0.0
        return Charge(cost, most - cost)

    def _listed(self, tokens: Tokens) -> float:
        of_cached = self.of_prompt if self.of_cached is None else self.of_cached
        fresh = (tokens.prompt - tokens.cached) * self.of_prompt
        return fresh + tokens.cached * of_cached + tokens.completion * self.of_reply

    def _prompt_at_most(self, size: int) -> float:
        tokens = self._bytes(size) + self.extra_bytes + _MOST_FRAME_TOKENS
        return self.markup * tokens * max(self.of_prompt, self.of_cached or 0)

    def _bytes(self, size: int) -> int:
        return self.prompt.own_bytes + size

    def _warn_once(self, warning: str) -> None:
        if warning not in self.warned:
            self.warned.add(warning)
            log.warning(warning)
