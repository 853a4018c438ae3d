"""The options of labelling with a paid model, checked before any call is made."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, TypedDict

from aia.core.amounts import parse_share
from aia.core.errors import UsageError
from aia.core.wording import option
from aia.options.declaration import Columns, Option, among
from aia.options.model_use import KeepOptions
from aia.options.reading import ReadOptions

PERIODS = ("day", "week", "month", "quarter", "year")
_ONLY_WITH_AN_ENDPOINT = ("prompt", "price_in", "price_out", "price_cached", "max_tokens", "request")


class PaidModelOptions(TypedDict, total=False):
    labels: Annotated[
        str | Sequence[str] | Sequence[int] | None,
        Option("The labels to choose from. Required.", "A,B,..."),
    ]
    multi_label: Annotated[
        bool, Option("Let each row have any number of the labels, or none.", default=False)
    ]
    endpoint: Annotated[str | None, Option("An OpenAI-compatible server. Set OPENAI_API_KEY for it.", "URL")]
    model: Annotated[
        str | None,
        Option("The model on that server, or a name for the command.", "NAME"),
    ]
    command: Annotated[
        str | Sequence[str] | None,
        Option(
            'A program to call in place of a server. It reads JSON lines of {"id", "text"} and writes '
            '{"id", "label"}.',
            "CMD",
        ),
    ]
    prompt: Annotated[
        str | Path | None,
        Option("Your own prompt. {text}, {labels} and any {COLUMN} are filled in.", "FILE"),
    ]


class AgreementOptions(TypedDict, total=False):
    agree: Annotated[
        str | None,
        Option(
            "Promise, with 95% confidence, that this share of the rows gets the paid model's label. --recall and "
            "--precision replace this promise, unless you also give --agree.",
            "SHARE",
            usually="95%",
        ),
    ]
    recall: Annotated[
        str | None, Option("Promise, with 95% confidence, to find this share of the positive rows.", "SHARE")
    ]
    precision: Annotated[
        str | None,
        Option(
            "Promise, with 95% confidence, that this share of the rows labelled positive is positive.",
            "SHARE",
        ),
    ]
    positive: Annotated[
        str | int | None,
        Option("The label that --recall and --precision are about.", "LABEL", usually="the rarer of two"),
    ]


class BillOptions(TypedDict, total=False):
    price: Annotated[float | None, Option("The price of a call.", "P", usually="1")]
    price_in: Annotated[float | None, Option("The price of a million input tokens.", "P")]
    price_out: Annotated[float | None, Option("The price of a million output tokens.", "P")]
    price_cached: Annotated[
        float | None, Option("The price of a million cached input tokens.", "P", usually="--price-in")
    ]
    max_bill: Annotated[
        float | None, Option("The most to pay, including earlier runs of the same job.", "AMOUNT")
    ]
    dry_run: Annotated[bool, Option("Make no call. Show the prompt and the likely bill.", default=False)]


class CallOptions(TypedDict, total=False):
    concurrency: Annotated[
        int | None,
        Option(
            "How many calls to make at the same time.", "N", usually="8; 1 for a Python function", at_least=1
        ),
    ]
    timeout: Annotated[
        float | None,
        Option("How long to wait for a response, or for a command's next line.", "SECONDS", usually="120"),
    ]
    max_tokens: Annotated[
        int | None,
        Option("The most tokens in a reply, including any reasoning.", "N", usually="256", at_least=1),
    ]
    request: Annotated[
        str | Mapping[str, Any] | None,
        Option("Fields to add to each request. A field set to null is removed.", "JSON"),
    ]
    batch: Annotated[
        bool,
        Option(
            "Send the calls through the server's batch interface, in at most six waves. Set the --price options to "
            "the batch prices.",
            default=False,
        ),
    ]


class CheapOptions(TypedDict, total=False):
    cheap_model: Annotated[
        str | None,
        Option(
            "A cheaper model, which is asked where its answer may save a call to the expensive one.", "NAME"
        ),
    ]
    cheap_endpoint: Annotated[
        str | None,
        Option(
            "The cheap model's server. For another host, set AIA_CHEAP_API_KEY.", "URL", usually="--endpoint"
        ),
    ]
    cheap_command: Annotated[
        str | Sequence[str] | None, Option("A program to call as the cheap model, as for --command.", "CMD")
    ]
    cheap_price: Annotated[float | None, Option("The price of a cheap call.", "P")]
    cheap_price_in: Annotated[
        float | None, Option("The cheap model's price for a million input tokens.", "P")
    ]
    cheap_price_out: Annotated[
        float | None, Option("The cheap model's price for a million output tokens.", "P")
    ]
    cheap_request: Annotated[
        str | Mapping[str, Any] | None, Option("Fields to add to each request to the cheap model.", "JSON")
    ]


class AskingOptions(PaidModelOptions, BillOptions, CallOptions, ReadOptions, total=False):
    """The options that `label` and `count` share."""

    journal: Annotated[
        str | Path | None,
        Option(
            "The file that keeps every paid answer, so that no answer is paid for twice.",
            "FILE",
            usually="one for each job, in ~/.local/state/aia/journals",
        ),
    ]
    from_: Annotated[
        str | Path | None,
        Option("Start from a saved model, which lowers the number of rows to pay for.", "MODEL"),
    ]
    encoder: Annotated[
        str | Path,
        Option(
            "The local model's sentence encoder: auto, none, a hub name or a folder.", "NAME", default="auto"
        ),
    ]
    cache_dir: Annotated[
        str | Path | None,
        Option(
            "The folder for temporary copies of the texts, and for cached embeddings.",
            "DIR",
            usually="the temp and cache folders",
        ),
    ]
    seed: Annotated[
        int, Option("The random seed. The same seed pays for the same texts.", "N", default=0, at_least=0)
    ]


class LabelOptions(AskingOptions, CheapOptions, AgreementOptions, KeepOptions, total=False):
    save: Annotated[
        str | Path | None,
        Option("Save the local model that labelled the unpaid rows, for aia predict or --from.", "MODEL"),
    ]
    summary: Annotated[str | Path | None, Option("Also write the summary as JSON.", "FILE")]
    report: Annotated[
        str | Path | None, Option("Also write the bill and the promise as a page for a browser.", "FILE.html")
    ]


class CountOptions(AskingOptions, total=False):
    within: Annotated[str, Option("The largest margin of error to allow.", "SHARE", default="2%")]
    by: Annotated[
        Columns,
        Option(
            "Also count for each value of this column, or for each day, week, month, quarter or year. Repeatable.",
            "COL",
            repeatable=True,
        ),
    ]
    per: Annotated[
        str | None,
        Option("With --by and a column of dates: the period to count by.", choices=PERIODS, usually="month"),
    ]
    plot: Annotated[str | Path | None, Option("Also draw the shares, as .png, .svg or .pdf.", "FILE.png")]


def check_count_options(options: CountOptions) -> float:
    """Returns the share that `--within` gives."""
    if not 0 <= (within := parse_share(options["within"], option("within"))) <= 0.5:
        raise UsageError.of(
            "{--within} is a margin on each side of a share, so it cannot be above 50%. Give less, such as 2%."
        )
    if options["per"] is not None and options["by"] in (None, (), []):
        raise UsageError.of("{--per} needs a column of dates. Name it with {--by}.")
    return within


def check_asking_options(options: AskingOptions, has_function: bool) -> None:
    ways = has_function + len(among(options, ("endpoint", "command")))
    if ways > 1 or not (ways or options["dry_run"]):
        raise UsageError.of(
            "Name the paid model in one way: {--endpoint URL} with {--model NAME}, {--command CMD}, or in "
            "Python, labeller=FUNCTION."
        )
    if options["endpoint"] is not None and options["model"] is None:
        raise UsageError.of("{--endpoint} needs the model's name. Give it with {--model}.")
    if has_function or options["command"] is not None:
        for name in among(options, _ONLY_WITH_AN_ENDPOINT):
            raise UsageError.of("{} applies only to {--endpoint}. Leave it out.", option(name))
    if options["batch"] and options["concurrency"] is not None:
        raise UsageError.of(
            "{--batch} sends a whole wave at once, so {--concurrency} has no effect. Leave it out.",
            batch=True,
        )
    if has_function and options["timeout"] is not None:
        raise UsageError("timeout cannot stop a Python function. Set one inside the function.")
    for name, value in among(
        options, ("price", "price_in", "price_out", "price_cached", "max_bill", "timeout")
    ).items():
        if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
            raise UsageError.of("{} cannot be {}. Give a number, 0 or more.", option(name), repr(value))
    if options["timeout"] == 0:
        raise UsageError.of("{--timeout 0} leaves no time for an answer. Give a number of seconds.")
    by_token = len(among(options, ("price_in", "price_out")))
    if by_token == 1 or (by_token and options["price"] is not None):
        raise UsageError.of("Give either {--price}, or both {--price-in} and {--price-out}.")
    if options["price_cached"] is not None and not by_token:
        raise UsageError.of("{--price-cached} also needs {--price-in} and {--price-out}.")


def check_bound(options: AskingOptions) -> None:
    """Refuses a `--max-bill` that cannot hold, since nothing bounds the cost of a call."""
    if not options["max_bill"] or among(options, ("price", "price_in")):
        return
    if options["command"] is not None:
        raise UsageError.of(
            "{--max-bill} needs to know what a call can cost. Give the most that one call can cost as {--price}. To "
            "limit the number of calls instead, give {--price 1}."
        )
    if options["endpoint"] is not None and options["max_bill"] < 1:
        raise UsageError.of(
            "{--max-bill} needs to know what a call can cost. Give the model's prices as {--price-in} and "
            "{--price-out}, or the most that one call can cost as {--price}."
        )
