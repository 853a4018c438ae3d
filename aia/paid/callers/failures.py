"""The reasons why a call gives no label, sorted by what they mean."""

from dataclasses import dataclass
from enum import Enum, auto

from aia.core.wording import message

KEY_VARIABLE, CHEAP_KEY_VARIABLE = "OPENAI_API_KEY", "AIA_CHEAP_API_KEY"


class Meaning(Enum):
    """What a failure says about asking again."""

    # This text cannot be answered, for as long as the failure's `Cause` stands.
    TEXT = auto()
    # This call may work later.
    LATER = auto()
    # The set-up is wrong, so no text can be answered.
    SETUP = auto()


class Cause(Enum):
    """What must stay the same for a text to stay unanswerable."""

    # The model and the prompt, which a journal never mixes.
    MODEL = auto()
    # The request's other fields: --max-tokens and --request.
    REQUEST = auto()
    # Something that can change unseen, such as a server's context size. So every run asks again.
    UNSEEN = auto()


@dataclass(frozen=True)
class Failure:
    """A reason why a call gave no label, and what follows from it. The journal knows it by `why`."""

    why: str
    advice: str
    meaning: Meaning
    # Whether the call was paid for, if its reply states no cost and no tokens. None where that cannot be known.
    charged: bool | None
    retries: int = 0
    cause: Cause = Cause.UNSEEN
    # Whether one text can bring this on all that are under way. Each is then asked again, alone.
    spreads: bool = False

    @property
    def is_of_the_text(self) -> bool:
        """Whether it is surely about this text alone, so that asking again at once cannot help."""
        return self.meaning is Meaning.TEXT and not self.spreads

    @property
    def settled(self) -> bool:
        """Whether a later run with the same request leaves the text alone."""
        return self.cause is not Cause.UNSEEN


_KNOWN: dict[str, Failure] = {}


def failure_named(why: str) -> Failure | None:
    """Finds the failure that a journal or a row names, for its advice and its cause."""
    return _KNOWN.get(why)


def _known(failure: Failure) -> Failure:
    _KNOWN[failure.why] = failure
    return failure


def _of_the_text(why: str, advice: str, charged: bool | None, cause: Cause) -> Failure:
    return _known(Failure(why, advice, Meaning.TEXT, charged, cause=cause))


def _crash(why: str, advice: str) -> Failure:
    return _known(Failure(why, advice, Meaning.TEXT, None, retries=1, spreads=True))


def _passing(why: str, advice: str, charged: bool | None, retries: int) -> Failure:
    return _known(Failure(why, advice, Meaning.LATER, charged, retries))


def _of_the_set_up(why: str, advice: str, retries: int = 0) -> Failure:
    return _known(Failure(why, advice, Meaning.SETUP, False, retries))


_OTHER_MODEL = message("Use another model or prompt, or lower {--agree}.")
_LARGER_CONTEXT = "Give the model a larger context or limit and run again, or shorten those texts."

NOT_A_LABEL = _of_the_text(
    "the reply is no label",
    message("Have the model reply with just one of {--labels}, and add a label for texts that fit none."),
    True,
    Cause.REQUEST,
)
NOT_A_LIST = _of_the_text(
    "the reply is no list of labels",
    message("Have the model reply with just a list of the {--labels} that apply, or [] if none does."),
    True,
    Cause.REQUEST,
)
CUT_OFF = _of_the_text(
    message("the reply was cut off at {--max-tokens}"), message("Raise {--max-tokens}."), True, Cause.REQUEST
)
REFUSED = _of_the_text("the model refused", _OTHER_MODEL, True, Cause.MODEL)
# Where this is charged, it is for the prompt alone.
FILTERED = _of_the_text("the server's filter refused the text", _OTHER_MODEL, None, Cause.MODEL)
TOO_LONG = _of_the_text("the text is too long", _LARGER_CONTEXT, None, Cause.UNSEEN)
TRUNCATED = _of_the_text("the server read only a part of the text", _LARGER_CONTEXT, True, Cause.UNSEEN)
ENDED = _crash("the command ended", "It must keep running until its input ends. Fix it, and run again.")
GARBLED = _crash(
    "the command wrote a line that is no answer",
    'Write only {"id": ..., "label": ...} lines to stdout, one for each id, and any log to stderr.',
)
BROKEN = _crash("the labeller failed", "It must return a label, or None, for each text.")

TIMED_OUT = _passing(
    "no answer came in time",
    message("Raise {--timeout}. If you use a command, have it flush each line."),
    None,
    1,
)
RATE_LIMITED = _passing(
    "the server's rate limit does not lift", message("Lower {--concurrency}, or run again later."), False, 7
)
SERVER_FAILED = _passing("the server failed", "Check the server, or run again later.", False, 3)
EMPTY = _passing("the reply was empty", "Check the server, or run again later.", None, 2)
BROKEN_OFF = _passing("the connection broke", message("Check {--endpoint}, or run again later."), None, 2)
NO_COMPLETION = _passing("the response is no chat completion", message("Check {--endpoint}."), None, 1)
# These two may be about one text or about all, which only other calls can show.
REJECTED = _passing(
    "the server rejected the request",
    message("Check {--model} and any {--request}, and run again."),
    False,
    1,
)
FORBIDDEN = _passing(
    "the server denies access", message("Check that {} may use {--model}.", KEY_VARIABLE), False, 0
)
UNANSWERED = _passing(
    "the batch has no result for the text", "Check the server, or run again later.", None, 0
)
EXPIRED = _passing(
    "the batch expired", message("Run again later, or leave out {--batch}.", batch=True), False, 0
)
BATCH_FAILED = _passing(
    "the server rejected the batch",
    message("Check that {--model} accepts batches, and check the account's limit on queued tokens."),
    False,
    0,
)

CANCELLED = _of_the_set_up("the batch was cancelled", "Run again to send the rest.")
BAD_KEY = _of_the_set_up("the server refused the key", f"Check {KEY_VARIABLE}.")
NO_CREDIT = _of_the_set_up("the account has no credit left", "Add some.")
NOT_FOUND = _of_the_set_up(
    "the server has no such model or path",
    message("Check {--model}, and {--endpoint}, which often ends in /v1."),
)
UNREACHABLE = _of_the_set_up("the server cannot be reached", message("Check {--endpoint}."), retries=3)
NO_LIST = _of_the_set_up(
    "the labeller returned no list", "It must take a list of texts, and return their labels."
)
