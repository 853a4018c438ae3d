"""The options of training, checked before any work is done."""

from collections.abc import Sequence
from numbers import Real
from typing import Annotated, Any, TypedDict

from aia.core.amounts import Amount
from aia.core.errors import UsageError
from aia.core.wording import option
from aia.options.declaration import Column, Option, checked, declared, listed
from aia.options.point import check_lambda
from aia.options.reading import LabelledReadOptions, SourceOptions, check_sizes
from aia.options.running import ClusterOptions, DeviceOptions, ResumeOptions

_LARGEST_SEED = 2**32 - 1


class TaskOptions(TypedDict, total=False):
    """The options that say how a record becomes priced parts."""

    task: Annotated[
        str | None,
        Option(
            "What is bought: sentences of a text, columns of a table, patches of an image or steps of a series.",
            usually="inferred",
            choices=("text", "table", "image", "series"),
        ),
    ]
    splitter: Annotated[
        str | None, Option("How texts are split into sentences.", usually="fast", choices=("fast", "punkt"))
    ]
    cost_unit: Annotated[
        str | None,
        Option(
            "How a sentence is priced. With parts, each costs 1. With encoder, reading the words is free, and a "
            "sentence costs the tokens that the encoder embeds. With --encoder auto, that is the default.",
            usually="parts",
            choices=("parts", "chars", "words", "tokens", "encoder"),
        ),
    ]
    tokenizer: Annotated[
        str | None, Option("For --cost-unit tokens: a Hugging Face name or a tokenizer.json.", "NAME|FILE")
    ]
    costs: Annotated[
        Any,
        Option(
            "The price of each column of a table, in a file with the header part,cost.",
            "FILE.csv",
            usually="1 per column",
        ),
    ]
    empty: Annotated[
        str | None,
        Option(
            "What an empty cell in a priced column means: it was bought but gave no result (missing), or it was "
            "never ordered (unmeasured). auto chooses unmeasured if empty cells predict the label.",
            usually="auto",
            choices=("auto", "missing", "unmeasured"),
        ),
    ]
    window: Annotated[
        int | None,
        Option(
            "How many steps of a series make one part.",
            "N",
            usually="chosen from the length of the series",
            at_least=1,
        ),
    ]
    channels: Annotated[
        int | None,
        Option(
            "How many values each step of a series has. Give 1 to read x_1, y_1, ... as a single channel.",
            "N",
            usually="inferred",
            at_least=1,
        ),
    ]
    encoder: Annotated[
        str | None,
        Option(
            "For text, a sentence encoder to use beside the words, or auto for the default one. For images, a timm "
            "model.",
            "NAME|DIR",
        ),
    ]
    part_type: Annotated[
        str | None,
        Option("What an image is divided into.", usually="patches", choices=("patches", "channels")),
    ]
    grid: Annotated[str | None, Option("The rows and columns of patches in an image.", "RxC", usually="5x5")]
    tune: Annotated[
        str | None,
        Option(
            "How much of the patch network is trained.",
            usually="last-layer",
            choices=("last-layer", "network"),
        ),
    ]


class ObjectiveOptions(TypedDict, total=False):
    target: Annotated[
        str | None,
        Option("Whether to predict a class or a number.", usually="inferred", choices=("class", "number")),
    ]
    loss: Annotated[
        Any,
        Option(
            "The loss to minimise: zero-one, balanced, absolute, squared, log, or a file with the header "
            "true,predicted,loss.",
            "NAME|FILE.csv",
            usually="zero-one, or balanced if a rare class needs it; for a number, squared",
        ),
    ]
    hierarchy: Annotated[
        Any,
        Option(
            "A tree of the labels, in a file with the header node,parent. --accuracy needs it.", "FILE.csv"
        ),
    ]
    lam: Annotated[
        float | Sequence[float] | None,
        Option(
            "Train only for this weight of cost: buying everything is as bad as L mistakes. Repeatable.",
            "L",
            usually="a sweep of twelve values",
            repeatable=True,
        ),
    ]


class MethodOptions(TypedDict, total=False):
    order: Annotated[
        str | None,
        Option(
            "Whether parts are bought in their own order, or the policy picks the next one.",
            usually="sequential for text and series, else free",
            choices=("sequential", "free"),
        ),
    ]
    method: Annotated[
        str | None,
        Option(
            "How the policy is learned. l2s is the learning to search of He et al. two-stage learns what to buy "
            "next, and then when to stop. anytime is the Q-learning of Karayev et al., for a fixed --budget.",
            usually="l2s when sequential, two-stage when free",
            choices=("l2s", "two-stage", "anytime"),
        ),
    ]
    predictor: Annotated[
        Any,
        Option(
            "The model that predicts the label from the parts. Tables: blend, trees, network, linear, logistic and "
            "others. Images: pooled. Series: kernel.",
            "NAME",
            usually="by task",
        ),
    ]
    engine: Annotated[
        str | None,
        Option(
            "For l2s: train Vowpal Wabbit's csoaa learner directly, or run inside its own search framework.",
            usually="csoaa",
            choices=("csoaa", "search"),
        ),
    ]
    rollin: Annotated[
        str | None,
        Option(
            "For l2s: the roll-in policy, which is the learned one or a mix of it and the reference.",
            usually="learn",
            choices=("learn", "mix"),
        ),
    ]
    rollout: Annotated[
        str | None,
        Option(
            "For l2s: the roll-out policy, which is the reference or the learned one.",
            usually="learn",
            choices=("ref", "learn"),
        ),
    ]
    paper: Annotated[
        bool,
        Option(
            "Use the settings of He et al. (2016), or of Karayev et al. (2014) with --method anytime, and never "
            "replace the learned policy with a baseline.",
            default=False,
        ),
    ]


class AnytimeOptions(TypedDict, total=False):
    budget: Annotated[
        str | float | None, Option("Train the policy for this cap on each row's cost.", "AMOUNT")
    ]
    gamma: Annotated[
        float | None,
        Option(
            "The discount of future rewards, from 0 (greedy) to 1. Training may lower it, except under --paper.",
            "G",
            usually="1",
        ),
    ]
    state: Annotated[
        str | None,
        Option(
            "Whether the policy sees the values that it has bought.",
            usually="dynamic",
            choices=("dynamic", "static"),
        ),
    ]
    exploration: Annotated[
        str | None,
        Option(
            "How training explores: as the paper describes it, or as its authors ran it.",
            usually="softmax",
            choices=("softmax", "epsilon-greedy"),
        ),
    ]
    setup_cost: Annotated[
        float | None,
        Option(
            "The policy is rewarded only for the answers that it has after spending this much.",
            "COST",
            usually="0",
        ),
    ]


class GroupOptions(TypedDict, total=False):
    group: Annotated[
        Column,
        Option(
            "Hold out together the rows that share this column, such as a patient id.",
            "COL",
            usually="any repeated id",
        ),
    ]
    no_group: Annotated[bool, Option("Do not group the rows, even if an id repeats.", default=False)]


class TrainOptions(
    LabelledReadOptions,
    GroupOptions,
    TaskOptions,
    ObjectiveOptions,
    MethodOptions,
    AnytimeOptions,
    ClusterOptions,
    DeviceOptions,
    ResumeOptions,
    total=False,
):
    """Every option of training. Where one is None, the task or the method decides."""

    seed: Annotated[
        int,
        Option(
            "The random seed. On one machine, the same seed gives the same model.", "N", default=0, at_least=0
        ),
    ]


def _as_in_training(name: str) -> Option:
    return declared(TrainOptions)[name][1]


class InspectOptions(SourceOptions, GroupOptions, total=False):
    """The options of training that decide how data is read."""

    label: Annotated[Column, _as_in_training("label")]
    strict: Annotated[bool, _as_in_training("strict")]
    task: Annotated[str | None, _as_in_training("task")]
    splitter: Annotated[str | None, _as_in_training("splitter")]
    costs: Annotated[Any, _as_in_training("costs")]
    empty: Annotated[str | None, _as_in_training("empty")]
    window: Annotated[int | None, _as_in_training("window")]
    channels: Annotated[int | None, _as_in_training("channels")]
    part_type: Annotated[str | None, _as_in_training("part_type")]
    grid: Annotated[str | None, _as_in_training("grid")]


def train_options(**given: Any) -> TrainOptions:
    """Checks the options of training, and fills in the defaults."""
    options = checked(TrainOptions, given)
    check_train_options(options)
    return options


def check_train_options(options: TrainOptions) -> None:
    """Checks the ranges that the options' declarations cannot state."""
    seed, gamma, setup_cost = options["seed"], options["gamma"], options["setup_cost"]
    check_sizes(options)
    if seed > _LARGEST_SEED:
        raise UsageError.of("{--seed} cannot be {}. Give a number up to {}.", seed, _LARGEST_SEED)
    for lam in lambdas_of(options):
        check_lambda(lam)
    if gamma is not None and not 0 <= gamma <= 1:
        raise UsageError.of("{--gamma} cannot be {}. Give a number from 0 (greedy) to 1.", gamma)
    if setup_cost is not None and not setup_cost >= 0:
        raise UsageError.of("{--setup-cost} cannot be {}. Give a cost, 0 or more.", setup_cost)
    if (budget := options["budget"]) is not None and not Amount.parse(budget, option("budget")).value:
        raise UsageError.of("{--budget 0} leaves nothing to learn. Give the most that an item may cost.")


def lambdas_of(options: TrainOptions) -> tuple[float, ...]:
    return tuple(float(lam) if isinstance(lam, Real) else lam for lam in listed(options["lam"]))


def calls_own_code(options: TrainOptions) -> bool:
    """Says whether training calls the user's own predictor or cost function, which may not work in another process."""
    return callable(options["costs"]) or not isinstance(options["predictor"], str | None)


def settings_files(options: TrainOptions) -> list[str]:
    """Returns the values of --costs, --hierarchy, --loss and --tokenizer that are strings, and so may be paths."""
    values = options["costs"], options["hierarchy"], options["loss"], options["tokenizer"]
    return [value for value in values if isinstance(value, str)]
